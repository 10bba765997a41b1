"""The files that make up a model: its pins, its manifest, and its weights in either format."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from localjudge.store.locations import builtin_folder, builtin_names
from localjudge.values.errors import ModelError
from localjudge.values.files import first_problem

Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class NewerFormatError(ModelError):
    """A later release wrote this record. It is not damaged, so it must not be replaced."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class HubFile(Record):
    size: int
    sha256: Sha256 | None
    """The hub publishes none for small files, so only unpinned models can lack it."""


class HubSource(Record):
    """Files at one commit of a Hugging Face repository."""

    repo: str
    revision: str
    files: dict[str, HubFile]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values())

    @property
    def origin(self) -> str:
        return f"{self.repo}@{self.revision}"

    @property
    def gguf(self) -> str | None:
        """The file that needs no conversion, if there is one."""
        return next((name for name in self.files if name.lower().endswith(".gguf")), None)


class AdapterFile(Record):
    file: str
    sha256: Sha256


class ReadoutPin(Record):
    name: str
    version: int


class Pins(Record):
    """What a built-in name stands for."""

    version: Literal[1]
    description: str = ""
    license: str = ""
    measured: bool = True
    base: str | None = None
    quantization: str
    source: HubSource
    adapter: AdapterFile | None = None
    needs: tuple[str, ...] = ()
    """The modules that its runtime imports, such as onnxruntime, which not every Python has."""
    readout: ReadoutPin | None = None
    """How the model is prompted and read. ``None``: as any model of its architecture."""


class Manifest(Record):
    """What was installed, written beside the weights."""

    version: Literal[1] = 1
    model: str
    identity: str
    sha256: Sha256
    size: int
    origin: str
    projector: HubFile | None = None
    """The second file of a vision model."""


R = TypeVar("R", bound=Record)


def parse(kind: type[R], data: bytes, where: object, inherited: Record | None = None) -> R:
    """Read a record. Raises ``ValueError`` if it is malformed."""
    try:
        fields = json.loads(data)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(fields, dict):
        raise ValueError("it is not a JSON object")
    if isinstance(version := fields.get("version"), int) and version > 1:
        raise NewerFormatError(
            f"{where} has format version {version}, and this localjudge reads version 1. "
            "Upgrade localjudge."
        )
    if inherited is not None:
        fields = inherited.model_dump(include={"source", "quantization", "license"}) | fields
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise ValueError(first_problem(error)) from None


def read_pins(name: str) -> Pins:
    """A built-in model's pins, with what it takes from its base filled in."""
    path = builtin_folder(name) / "model.json"
    try:
        data = path.read_bytes()
        base = json.loads(data).get("base")
        if base is not None and (base == name or base not in builtin_names()):
            raise ValueError(f"its base {base!r} is not another built-in model")
        inherited = read_pins(base) if base else None
        if inherited and inherited.adapter:
            raise ValueError(f"its base {base!r} has an adapter, which would be left out")
        pins = parse(Pins, data, path, inherited)
        if any(file.sha256 is None for file in pins.source.files.values()):
            raise ValueError("a file has no hash")
    except (OSError, ValueError, AttributeError) as error:
        raise ModelError(f"Cannot read {path}: {error}. Reinstall localjudge.") from error
    return pins


SPLIT_GGUF = re.compile(r"-(\d{5})-of-(\d{5})\.gguf$")

_REQUIRED = ("config.json", "tokenizer.json")
_OPTIONAL = ("tokenizer_config.json", "chat_template.jinja")


def check_gguf(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(24)
    if start.startswith(b"version https://git-lfs"):
        raise ModelError(f"{path} is a Git LFS pointer, not a GGUF file. Run `git lfs pull`.")
    if not start.startswith(b"GGUF") or len(start) < 24:
        raise ModelError(
            f"{path} is not a GGUF file: it does not begin with a GGUF header. Download it again, "
            "or give a folder of safetensors or a built-in name (see `localjudge models list`)."
        )


def gguf_parts(path: Path) -> list[Path]:
    """The file, or every part if it is the start of a split model."""
    if not (split := SPLIT_GGUF.search(path.name)):
        return [path]
    stem, count = path.name[: split.start()], split[2]
    return [path.with_name(f"{stem}-{n:05}-of-{count}.gguf") for n in range(1, int(count) + 1)]


def projector_beside(path: Path) -> Path | None:
    """A GGUF file's projector: the mmproj file named after it, or the only one in its folder."""

    def family(file: Path) -> str:
        return re.sub(r"mmproj|[-_.](?:i?q\d|b?f\d\d)\w*|[\W_]", "", file.stem.lower())

    files = sorted(set(path.parent.glob("*.gguf")) - set(gguf_parts(path)))
    projectors = [file for file in files if "mmproj" in file.name.lower()]
    named = [file for file in projectors if family(file) == family(gguf_parts(path)[0])]
    return next(iter(named or (projectors if len(files) == 1 else [])), None)


def checkpoint_files(names: Iterable[str], where: object) -> list[str]:
    """Among a folder's or a repository's files, those that a conversion reads."""
    present = sorted(name for name in names if "/" not in name)
    weights = [name for name in present if name.endswith(".safetensors")]
    if not weights:
        ready = [name for name in present if name.endswith(".gguf")]
        remedy = f"Give the path of {ready[0]} itself." if ready else "Give a model's own folder."
        raise ModelError(f"{where} has no .safetensors file. {remedy}")
    if "model.safetensors" in weights:
        weights = ["model.safetensors"]
    elif shards := [name for name in weights if re.match(r"model-\d+-of-\d+\.", name)]:
        weights = shards
    if missing := [name for name in _REQUIRED if name not in present]:
        raise ModelError(
            f"{where} has no {' and no '.join(missing)}. Save the model and its tokenizer there "
            "with Transformers' save_pretrained."
        )
    return [*_REQUIRED, *(name for name in _OPTIONAL if name in present), *weights]
