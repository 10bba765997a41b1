"""The store's JSON formats: a built-in model's pins, and an installed model's manifest."""

import json
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from localjudge.store.locations import builtin_folder, builtin_names
from localjudge.values.errors import ModelError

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
        first = error.errors()[0]
        raise ValueError(f"at {'.'.join(map(str, first['loc']))}: {first['msg']}") from None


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
