"""The places that a model can come from, and which one a user means."""

import difflib
import hashlib
import os
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

# Importing its package also turns ONNX Runtime's telemetry off.
from localjudge.engine.onnx_t5.layout import LAYOUT
from localjudge.store import hashes
from localjudge.store.install import (
    INT8,
    Slot,
    check_adapter,
    install_checkpoint,
    install_from_hub,
    try_out,
)
from localjudge.store.locations import (
    DEFAULT_MODELS,
    builtin_folder,
    builtin_names,
    home,
    offline_variable,
)
from localjudge.store.progress import say
from localjudge.store.records import (
    check_gguf,
    checkpoint_files,
    gguf_parts,
    projector_beside,
    read_pins,
)
from localjudge.values.errors import ModelError, ModelNotInstalledError

USER_QUANTIZATION = "Q8_0"


class ModelSource(ABC):
    """A model that has been named, but perhaps not installed, and never loaded."""

    name: str
    """How results name the model."""
    builtin: bool = False

    @abstractmethod
    def identity(self) -> str:
        """A SHA-256 that stands for the weights, and is the same on every machine."""

    @abstractmethod
    def installed(self) -> bool:
        """Whether ``path`` has nothing to download or convert."""

    @abstractmethod
    def path(self) -> Path:
        """The GGUF file, installed now if it is missing or damaged."""

    def tried_path(self) -> Path:
        """``path``, once the model is known to run."""
        path = self.path()
        if not self.builtin:
            try_out(path, self.identity())
        return path

    def projector(self) -> Path | None:
        """The file through which the model sees images, if it has one."""
        return projector_beside(self.path())

    def tried_projector(self) -> Path | None:
        """``projector``, once it is known to run with the model."""
        if (path := self.projector()) and not self.builtin:
            try_out(self.path(), self.identity() + self.projector_identity(), path)
        return path

    def projector_identity(self) -> str:
        """What ``identity`` leaves out: the SHA-256 of a projector that is the user's own file."""
        return ""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"


class GgufFile(ModelSource):
    """A user's GGUF file, used where it lies."""

    def __init__(self, file: Path) -> None:
        self.name = file.name
        self._parts = gguf_parts(file)

    def identity(self) -> str:
        with _reading(self.path()):
            digests = [hashes.remembered_sha256(part) for part in self._parts]
        if len(digests) == 1:
            return digests[0]
        return hashlib.sha256("".join(digests).encode()).hexdigest()

    def projector_identity(self) -> str:
        with _reading(path := self.projector()):
            return hashes.remembered_sha256(path) if path else ""

    def installed(self) -> bool:
        return all(part.is_file() for part in self._parts)

    def path(self) -> Path:
        for part in self._parts:
            with _reading(part):
                check_gguf(part)
        return self._parts[0]


class StoredModel(ModelSource):
    """A model whose GGUF file the store keeps in the home."""

    spec: str
    """How commands name the model."""
    needs_network: bool = True

    @abstractmethod
    def slot(self) -> Slot:
        """Where it is kept."""

    @abstractmethod
    def _install(self, slot: Slot) -> None:
        """Fill the slot, whose lock is held."""

    def installed(self) -> bool:
        return self.slot().problem() is None

    def path(self) -> Path:
        slot = self.slot()
        if (problem := slot.problem()) is None:
            return slot.weights
        if self.needs_network and (variable := offline_variable()):
            state = f"is damaged ({problem})" if slot.folder.exists() else "is not installed"
            quoted = shlex.quote(self.spec)
            raise ModelNotInstalledError(
                f"The model {self.name} {state} in {home()}, and {variable} forbids downloads.\n"
                f"With a network, and {variable} unset, run: localjudge pull {quoted}\n"
                f"Or run `localjudge models export {quoted} FILE` on a machine that has one, "
                "and `localjudge models import FILE` here."
            )
        with slot.changing(self.name):
            # Another process may have installed it while this one waited for the lock.
            if problem := slot.problem():
                if slot.folder.exists():
                    say(f"{self.name} is damaged: {problem}. Installing it again.")
                self._install(slot)
        return slot.weights


class BuiltinModel(StoredModel):
    """A model pinned under ``models/``."""

    builtin = True

    def __init__(self, name: str) -> None:
        self.name = self.spec = name
        self.pins = read_pins(name)

    def identity(self) -> str:
        source, adapter = self.pins.source, self.pins.adapter
        digests = {name: file.sha256 for name, file in source.files.items()}
        if source.gguf:
            return str(digests[source.gguf])
        return hashes.converted_identity(
            digests, self.pins.quantization, adapter.sha256 if adapter else None
        )

    def slot(self) -> Slot:
        slot = Slot.named(self.name, self.identity())
        return Slot(f"{slot.key}-{LAYOUT}-{INT8}") if self.pins.quantization == INT8 else slot

    def _install(self, slot: Slot) -> None:
        adapter = None
        if self.pins.adapter:
            if self.pins.source.gguf:
                raise ModelError(f"{self.name} has an adapter, which needs a safetensors source.")
            adapter = builtin_folder(self.name) / self.pins.adapter.file
            check_adapter(adapter, self.pins.adapter.sha256)
        install_from_hub(slot, self.name, self.pins.source, self.pins.quantization, adapter)


class HubModel(StoredModel):
    """A repository on the hub. It stays at the commit first installed, until it is removed."""

    def __init__(self, spec: str, repo: str, revision: str | None, file: str | None) -> None:
        self.name = self.spec = spec
        self._address = repo, revision, file

    def identity(self) -> str:
        """Nothing is pinned, so this installs the model if it is missing."""
        self.path()
        if (manifest := self.slot().manifest()) is None:
            raise ModelError(f"{self.name} was removed while it was in use. Try again.")
        return manifest.identity

    def slot(self) -> Slot:
        return Slot.named(self.name, hashlib.sha256(self.spec.encode()).hexdigest())

    def _install(self, slot: Slot) -> None:
        from localjudge.store.hub import look_up

        repo, revision, file = self._address
        if damaged := slot.manifest():
            revision = damaged.origin.rpartition("@")[2]
        install_from_hub(slot, self.spec, look_up(repo, revision, file), USER_QUANTIZATION)


class CheckpointFolder(StoredModel):
    """A user's folder of safetensors. It is only read: the converted file goes in the home."""

    needs_network = False

    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self.spec = str(folder)
        with _reading(folder):
            names = checkpoint_files((path.name for path in folder.iterdir()), folder)
        self._files = {name: folder / name for name in names}

    def identity(self) -> str:
        with _reading(self.spec):
            digests = {name: hashes.remembered_sha256(path) for name, path in self._files.items()}
        return hashes.converted_identity(digests, USER_QUANTIZATION)

    def slot(self) -> Slot:
        return Slot.named(self.name, self.identity())

    def _install(self, slot: Slot) -> None:
        install_checkpoint(
            slot, self.spec, self._files, USER_QUANTIZATION, self.identity(), origin=self.spec
        )


@contextmanager
def _reading(where: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelError(
            f"Cannot read {error.filename or where}: {error.strerror}. "
            "Check the path and its permissions."
        ) from error


_HUB = re.compile(
    r"hf:(?P<repo>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>\w[\w.-]*))?(/(?P<file>.+\.(?i:gguf)))?",
    re.ASCII,
)
_FORMS = "a built-in name, a .gguf file, a folder of safetensors or hf:owner/repo[/file.gguf]"


def resolve(spec: str | os.PathLike[str]) -> ModelSource:
    """Find what ``spec`` names. Nothing is downloaded, converted or loaded.

    A built-in name wins over a folder of the same name; write ``./name`` for the folder.
    """
    if isinstance(spec, str):
        if spec in builtin_names():
            return BuiltinModel(spec)
        if spec.startswith("hf:"):
            if not (match := _HUB.fullmatch(spec)):
                raise ModelError(
                    f"{spec!r} is not a hub address. Write hf:owner/repo or "
                    "hf:owner/repo/file.gguf, with @revision after the repo if you want one."
                )
            return HubModel(spec, match["repo"], match["revision"], match["file"])
        if not spec.strip():
            raise ValueError(f"The model is blank. Give {_FORMS}.")
    elif not isinstance(spec, os.PathLike):
        raise TypeError(f"The model must be {_FORMS}, not {type(spec).__name__}.")
    try:
        path = local_path(spec)
        if path.is_dir():
            return CheckpointFolder(path)
        if path.is_file() and path.suffix == ".safetensors":
            raise ModelError(f"{path} is only the weights. Give its folder, {path.parent}.")
        if path.is_file():
            return GgufFile(path)
    except (OSError, RuntimeError) as error:
        raise ModelError(f"Cannot read the model {spec}: {error}. Check the path.") from error
    raise (ModelNotInstalledError if _is_path(spec) else ModelError)(_not_found(spec))


def default_model() -> tuple[str, str | None]:
    """The model for a user who names none, and a warning if that is an earlier default.

    An earlier one stands in only when the newest cannot be run, or cannot be had.
    """
    newest, *earlier = DEFAULT_MODELS
    if earlier and (why := _unusable(newest)):
        # If none can be had, the error to show is that of the newest one that could run.
        runnable = [name for name in DEFAULT_MODELS if not _missing_module(name)]
        name = next((name for name in runnable if not _unusable(name)), [*runnable, newest][0])
        if name != newest:
            return name, (
                f"Using {name}, since the default model {newest} {why}. "
                f"To stay with {name}, set LOCALJUDGE_MODEL={name}."
            )
    return newest, None


def _unusable(name: str) -> str | None:
    if module := _missing_module(name):
        return (
            f"needs {module}, which cannot be imported. To upgrade, run `pip install {module}` on "
            "a Python that it supports, then `localjudge pull`"
        )
    if (variable := offline_variable()) and not BuiltinModel(name).installed():
        return (
            f"is not installed and {variable} forbids downloads. To upgrade, run "
            f"`localjudge pull` with a network and {variable} unset"
        )
    return None


def _missing_module(name: str) -> str | None:
    for module in read_pins(name).needs:
        try:
            import_module(module)
        except ImportError:
            return module
    return None


def local_path(spec: str | os.PathLike[str]) -> Path:
    # Links are not followed: in Hugging Face's cache they lead to files named by their hash.
    return Path(os.path.normpath(Path(spec).expanduser().absolute()))


def _is_path(spec: str | os.PathLike[str]) -> bool:
    if not isinstance(spec, str):
        return True
    return "://" not in spec and (spec.lower().endswith(".gguf") or spec[0] in "./~")


def _not_found(spec: str | os.PathLike[str]) -> str:
    text = os.fspath(spec)
    if "://" in text:
        return f"{text} is a URL, which has no files to install. Give {_FORMS}."
    if _is_path(spec):
        return f"The model {local_path(spec)} does not exist. Give {_FORMS}."
    names = builtin_names()
    close = difflib.get_close_matches(text.rpartition("/")[2].strip().lower(), names, n=2)
    if _HUB.fullmatch(f"hf:{text}"):
        close.append(f"hf:{text}")
    hint = f" Did you mean {' or '.join(close)}?" if close else ""
    return (
        f"There is no model named {text!r}.{hint} Give {_FORMS}. "
        f"The built-in names are {', '.join(names)}."
    )
