"""List, verify and remove what is in the home, and carry a model elsewhere as a tar file."""

import shutil
import tarfile
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal
from zipfile import BadZipFile, ZipFile

from localjudge.engine.onnx_t5.layout import described
from localjudge.store import hashes
from localjudge.store.install import MANIFEST, Slot
from localjudge.store.locations import DEFAULT_MODEL, builtin_names
from localjudge.store.records import Manifest, check_gguf, parse
from localjudge.store.sources import BuiltinModel, StoredModel, local_path, resolve
from localjudge.values.errors import ModelError, ModelNotInstalledError

Status = Literal["installed", "damaged", "partly downloaded", "not installed"]


@dataclass(frozen=True)
class Entry:
    """One model, as the commands report it."""

    name: str
    status: Status
    installed: bool
    problem: str | None
    path: str | None
    size: int | None
    identity: str | None
    builtin: bool
    default: bool
    download_size: int | None
    measured: bool
    description: str


def list_models() -> list[Entry]:
    """Every built-in model, then whatever else is installed."""
    return [_entry(slot, source) for slot, source in _all_slots().items()]


def verify(spec: str | None = None) -> list[Entry]:
    """Hash the named model's file again, or that of every installed model."""
    slots = _all_slots()
    chosen = [slot for slot in (slots if spec is None else _named(spec)) if slot.folder.exists()]
    if spec is not None and not chosen:
        raise _absent(spec)
    return [_entry(slot, slots.get(slot), reread=True) for slot in chosen]


def remove(spec: str) -> int:
    """Delete every copy of a model that the store made, and count the bytes freed."""
    slots = [slot for slot in _named(spec) if slot.folder.exists() or slot.staging.exists()]
    if not slots:
        raise _absent(spec)
    freed = 0
    for slot in slots:
        with slot.changing(spec):
            freed += slot.empty()
    return freed


def _all_slots() -> dict[Slot, BuiltinModel | None]:
    builtins = [BuiltinModel(name) for name in builtin_names()]
    slots: dict[Slot, BuiltinModel | None] = {source.slot(): source for source in builtins}
    return slots | {slot: None for slot in Slot.occupied() if slot not in slots}


def _named(spec: str) -> list[Slot]:
    # By manifest first: a converted folder may since have been changed or deleted.
    names = {spec} if spec in builtin_names() else {spec, str(local_path(spec))}
    slots = [slot for slot in Slot.occupied() if {_name(slot), slot.key} & names]
    try:
        source = resolve(spec)
    except ModelError:
        if slots:
            return slots
        raise
    if not isinstance(source, StoredModel):
        raise ModelError(
            f"{spec} is your own file: localjudge keeps no copy or hash of it, and never deletes "
            "it. See `localjudge models list` for the models that it keeps."
        )
    return list(dict.fromkeys([source.slot(), *slots]))


def _name(slot: Slot) -> str:
    manifest = slot.manifest()
    return manifest.model if manifest else slot.key


def _absent(spec: str) -> ModelError:
    return ModelNotInstalledError(f"{spec} is not installed. See `localjudge models list`.")


def _entry(slot: Slot, builtin: BuiltinModel | None, *, reread: bool = False) -> Entry:
    manifest, present = slot.manifest(), slot.folder.exists()
    problem = slot.problem(reread=reread) if present else None
    status: Status
    if present:
        status = "damaged" if problem else "installed"
    else:
        status = "partly downloaded" if slot.downloads.exists() else "not installed"
    origin = f"From {manifest.origin}." if manifest else ""
    return Entry(
        name=builtin.name if builtin else _name(slot),
        status=status,
        installed=status == "installed",
        problem=problem,
        path=str(slot.weights) if present else None,
        size=sum(file.size for file in slot.files(manifest).values()) if manifest else None,
        identity=builtin.identity() if builtin else manifest.identity if manifest else None,
        builtin=builtin is not None,
        default=builtin is not None and builtin.name == DEFAULT_MODEL,
        download_size=builtin.pins.source.size if builtin else None,
        measured=builtin is not None and builtin.pins.measured,
        description=builtin.pins.description if builtin else origin,
    )


def export_model(spec: str, target: Path, *, overwrite: bool = False) -> None:
    """Write a model's bundle, installing the model first if need be."""
    source = resolve(spec)
    if not isinstance(source, StoredModel) or not source.needs_network:
        raise ModelError(f"{spec} needs no network. Copy it to the other machine as it is.")
    if target.is_dir():
        raise ModelError(f"{target} is a folder. Name a file, such as {target / 'model.tar'}.")
    if target.exists() and not overwrite:
        raise ModelError(f"{target} exists. Name another file, or pass --force to replace it.")
    weights, projector = source.path(), source.projector()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with tarfile.open(draft, "w", dereference=True) as bundle:
                for name in (MANIFEST, weights.name, *([projector.name] if projector else [])):
                    bundle.add(weights.with_name(name), name)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ModelError(f"Cannot write {target}: {error}. Choose another place.") from error


def import_model(path: Path) -> StoredModel:
    """Install a bundle. A bad one changes nothing."""
    try:
        with tarfile.open(path, "r:") as bundle:
            manifest = parse(Manifest, _member(bundle, MANIFEST).read(2**20), path)
            source = _destination(manifest, path)
            slot = source.slot()
            files = slot.files(manifest)
            if any(bundle.getmember(name).size != file.size for name, file in files.items()):
                raise ValueError("its weights do not have the size that its manifest states")
            with slot.changing(source.name):
                slot.prepare(source.name, sum(file.size for file in files.values()))
                # Members are copied to names of our own, so no path in a bundle is followed.
                for name, file in files.items():
                    with slot.draft.with_name(name).open("wb") as draft:
                        shutil.copyfileobj(_member(bundle, name), draft, 2**20)
                    if hashes.sha256(slot.draft.with_name(name)) != file.sha256:
                        raise ValueError("its weights do not match their hash")
                if slot.draft.suffix == ".gguf":
                    check_gguf(slot.draft)
                else:
                    with ZipFile(slot.draft) as archive:
                        described(archive, path)
                slot.publish(manifest)
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (tarfile.TarError, BadZipFile, KeyError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise ModelError(
            f"{path} is damaged or is not a model bundle ({reason}). Make one with "
            "`localjudge models export MODEL FILE` and copy it again, without compression. "
            "A .gguf file needs no import: give its path as the model."
        ) from error
    return source


def _member(bundle: tarfile.TarFile, name: str) -> IO[bytes]:
    if not bundle.getmember(name).isfile() or (file := bundle.extractfile(name)) is None:
        raise ValueError(f"{name} is not a file")
    return file


def _destination(manifest: Manifest, path: Path) -> StoredModel:
    if manifest.model in builtin_names() or manifest.model.startswith("hf:"):
        try:
            source = resolve(manifest.model)
        except ModelError as error:
            raise ValueError(f"{manifest.model!r} names no model") from error
        same_pins = not source.builtin or source.identity() == manifest.identity
        if isinstance(source, StoredModel) and same_pins:
            return source
    raise ModelError(
        f"{path} holds a {manifest.model} that this release of localjudge does not pin. "
        "Install the same release on both machines and export it again."
    )
