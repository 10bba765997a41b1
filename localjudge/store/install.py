"""Download, convert and try a model, and keep it in its slot in the home.

A model is built under ``staging/`` and enters ``models/`` by one rename, weights and manifest
together. So whatever stops an install, a reader sees a whole model or none.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

from localjudge.store import hashes
from localjudge.store.locations import home
from localjudge.store.progress import human_size, say
from localjudge.store.records import HubFile, HubSource, Manifest, check_gguf, parse
from localjudge.values.errors import ModelError

INT8 = "int8"
"""The quantization of a model that ONNX Runtime runs. Every other is a GGUF file."""
MANIFEST = "manifest.json"
PROJECTOR = "mmproj.gguf"


@dataclass(frozen=True)
class Slot:
    """One installed model's place in the home, and the only code that changes it."""

    key: str

    @classmethod
    def named(cls, name: str, digest: str) -> "Slot":
        readable = re.sub(r"[^A-Za-z0-9._-]+", "_", name)[-60:].lstrip(".")
        return cls(f"{readable}-{digest[:12]}")

    @classmethod
    def occupied(cls) -> list["Slot"]:
        return [cls(path.name) for path in sorted(home().glob("models/*")) if path.is_dir()]

    @property
    def folder(self) -> Path:
        return home() / "models" / self.key

    @property
    def weights(self) -> Path:
        return self.folder / (f"model.{INT8}" if self.key.endswith(INT8) else "model.gguf")

    @property
    def staging(self) -> Path:
        return home() / "staging" / self.key

    @property
    def downloads(self) -> Path:
        """Kept when an install fails, so that the next one resumes."""
        return self.staging / "downloads"

    @property
    def draft(self) -> Path:
        """Where an install writes the weights that it will publish."""
        return self.staging / "build" / self.weights.name

    def manifest(self) -> Manifest | None:
        path = self.folder / MANIFEST
        try:
            return parse(Manifest, path.read_bytes(), path)
        except (OSError, ValueError):
            return None

    def files(self, manifest: Manifest) -> dict[str, HubFile]:
        """The weights, and a vision model's projector, by their names."""
        files = {self.weights.name: HubFile(size=manifest.size, sha256=manifest.sha256)}
        return files | ({PROJECTOR: manifest.projector} if manifest.projector else {})

    def problem(self, *, reread: bool = False) -> str | None:
        """Why the model may not be loaded, or ``None`` if it may."""
        if (manifest := self.manifest()) is None:
            return "its manifest is missing or unreadable"
        try:
            for name, file in self.files(manifest).items():
                if (size := (self.folder / name).stat().st_size) != file.size:
                    return f"its file has {size:,} bytes instead of {file.size:,}"
                if hashes.remembered_sha256(self.folder / name, reread=reread) != file.sha256:
                    return "its file's hash has changed since it was installed"
        except OSError as error:
            return f"its file cannot be read ({error.strerror})"
        return None

    @contextmanager
    def changing(self, name: str) -> Iterator[None]:
        """Hold the slot's lock, clear unfinished work, and explain any failure of the disk."""
        from filelock import FileLock, Timeout

        try:
            (home() / "locks").mkdir(parents=True, exist_ok=True)
            lock = FileLock(home() / "locks" / f"{self.key}.lock", poll_interval=0.2)
            try:
                lock.acquire(timeout=0)
            except Timeout:
                say(f"Waiting for another process that is installing {name}.")
                lock.acquire()
            try:
                self._clear_unfinished()
                yield
            finally:
                self._clear_unfinished()
                lock.release()
        except OSError as error:
            raise ModelError(
                f"Cannot write {name} in {home()}: {error}. If the disk is full, free some space "
                "and try again; otherwise set LOCALJUDGE_HOME to a folder that you can write."
            ) from error

    def prepare(self, name: str, space: int) -> None:
        """Make the draft's folder, having checked that ``space`` more bytes will fit."""
        self.draft.parent.mkdir(parents=True, exist_ok=True)
        if (free := shutil.disk_usage(self.staging).free) < space:
            raise ModelError(
                f"Installing {name} needs {human_size(space)} of disk space, and {home()} has "
                f"{human_size(free)}. Free some, or set LOCALJUDGE_HOME to a larger disk."
            )

    def publish(self, manifest: Manifest) -> None:
        """Move the draft into place, over any model that is there. Needs the lock."""
        build = self.draft.parent
        content = manifest.model_dump_json(indent=2, exclude_none=True)
        (build / MANIFEST).write_text(content, encoding="utf-8")
        for name in (*self.files(manifest), MANIFEST):
            with (build / name).open("r+b") as file:
                os.fsync(file.fileno())
        # Afterwards nothing would come back for the downloads if this process were killed.
        shutil.rmtree(self.downloads, ignore_errors=True)
        self._withdraw()
        self.folder.parent.mkdir(exist_ok=True)
        build.rename(self.folder)
        hashes.remember(self.weights, manifest.sha256)

    def empty(self) -> int:
        """Delete the model and any partial download, and count the bytes. Needs the lock."""
        self._withdraw()
        freed = sum(path.stat().st_size for path in self.staging.rglob("*") if path.is_file())
        if self.staging.exists():
            shutil.rmtree(self.staging)
        return freed

    def _withdraw(self) -> None:
        if self.folder.exists():
            self.staging.mkdir(parents=True, exist_ok=True)
            self.folder.rename(self.staging / "old")

    def _clear_unfinished(self) -> None:
        for name in ("build", "old"):
            shutil.rmtree(self.staging / name, ignore_errors=True)
        if not any(self.downloads.glob("*")):
            shutil.rmtree(self.staging, ignore_errors=True)


def install_from_hub(
    slot: Slot, model: str, source: HubSource, quantization: str, adapter: Path | None = None
) -> None:
    from localjudge.store import hub

    files = hub.already_cached(source)
    cached = sum(source.files[name].size for name in files)
    missing = {name: file for name, file in source.files.items() if name not in files}
    to_fetch = sum(file.size for file in missing.values())
    if missing:
        say(f"Downloading {model}: {human_size(to_fetch)} from {source.repo} on Hugging Face.")
    else:
        say(f"Installing {model} from the {human_size(source.size)} in Hugging Face's cache.")
    kept = "It" if source.gguf else f"Only a smaller {quantization} file"
    say(f"This happens once. {kept} will be kept, in {slot.folder}.")

    partial = [slot.downloads / PurePosixPath(name).name for name in missing]
    to_fetch -= sum(path.stat().st_size for path in partial if path.exists())
    # The least that a conversion can add is Q8_0 from 32-bit weights. It checks again exactly.
    slot.prepare(model, to_fetch + (0 if source.gguf else source.size // 4))

    if ready := source.gguf:
        if ready in files:
            shutil.copyfile(files[ready], slot.draft)
        else:
            hub.download(source, ready, slot.downloads).rename(slot.draft)
        check_gguf(slot.draft)
        _publish(slot, model, source.origin, identity=None)
    else:
        _convert_from_hub(slot, model, source, files, quantization, adapter)
    # Our own downloads are gone by now. What lies in Hugging Face's cache is not ours to delete.
    if cached > source.size // 2:
        say(
            f"{model} no longer needs the {human_size(cached)} of {source.repo} in Hugging Face's "
            f"cache. If nothing else does, free it with: hf cache rm model/{source.repo}"
        )


def _convert_from_hub(
    slot: Slot,
    model: str,
    source: HubSource,
    files: dict[str, Path],
    quantization: str,
    adapter: Path | None,
) -> None:
    from localjudge.store import hub
    from localjudge.store.convert import check_supported

    files["config.json"] = files.get("config.json") or hub.download(
        source, "config.json", slot.downloads
    )
    check_supported(files["config.json"])
    for name in sorted(source.files.keys() - files.keys()):
        files[name] = hub.download(source, name, slot.downloads)
    identity = hashes.converted_identity(
        {name: file.sha256 or hashes.sha256(files[name]) for name, file in source.files.items()},
        quantization,
        hashes.sha256(adapter) if adapter else None,
    )
    install_checkpoint(slot, model, files, quantization, identity, source.origin, adapter)


def install_checkpoint(
    slot: Slot,
    model: str,
    files: Mapping[str, Path],
    quantization: str,
    identity: str,
    origin: str,
    adapter: Path | None = None,
) -> None:
    from localjudge.store.convert import Conversion

    say(f"Converting {model} to {quantization}.")
    if quantization == INT8:
        from localjudge.store.convert.int8 import Int8Conversion

        integers = Int8Conversion(files, adapter)
        slot.prepare(model, integers.size)
        integers.write(slot.draft)
        _publish(slot, model, origin, identity)
        return
    conversion = Conversion(files, adapter)
    if quantization == "Q8_0":
        # The gguf package gives the bytes of llama.cpp's quantizer, a tensor at a time. The
        # quantizer itself maps a whole unquantized copy, which for a large T5 is 3 GB.
        slot.prepare(model, conversion.size("Q8_0"))
        conversion.write(slot.draft, "Q8_0")
    else:
        from localjudge.engine.quantize import quantize

        slot.prepare(model, conversion.size(conversion.lossless) + conversion.size("Q8_0"))
        unquantized = slot.draft.with_name("unquantized.tmp")
        conversion.write(unquantized, conversion.lossless)
        say(f"Quantizing {model}.")
        quantize(unquantized, slot.draft, quantization)
        unquantized.unlink()
    if conversion.sees:
        projector = Conversion(files, projector=True)
        # On a tile's thousand patches, F16 is a fifth faster than Q8_0.
        slot.prepare(model, projector.size("F16"))
        projector.write(slot.draft.with_name(PROJECTOR), "F16")
    _publish(slot, model, origin, identity)


def check_adapter(path: Path, sha256: str) -> None:
    if not path.is_file() or hashes.sha256(path) != sha256:
        raise ModelError(f"The adapter {path} is missing or damaged. Reinstall localjudge.")


def _publish(slot: Slot, model: str, origin: str, identity: str | None) -> None:
    digest, size = hashes.sha256(slot.draft), slot.draft.stat().st_size
    manifest = Manifest(
        model=model, identity=identity or digest, sha256=digest, size=size, origin=origin
    )
    if (path := slot.draft.with_name(PROJECTOR)).exists():
        projector = HubFile(size=path.stat().st_size, sha256=hashes.sha256(path))
        manifest, size = manifest.model_copy(update={"projector": projector}), size + projector.size
    slot.publish(manifest)
    say(f"Installed {model} ({human_size(size)}).")


_PYTHON_ERROR, _REFUSED = 1, 64
_PROGRAM = f"""
import sys
from localjudge.engine import Prompt, load
from localjudge.values.errors import ModelError
try:
    runtime = load(sys.argv[1], threads=1) if len(sys.argv) == 2 else None
    if runtime is None:
        from localjudge.engine.vision import trial_runtime
        runtime = trial_runtime(*sys.argv[1:])
    runtime.read(Prompt("It is 12.", " Is it?", (("yes",), ("no",))))
except ModelError as error:
    sys.stdout.buffer.write(str(error).encode(errors="replace"))
    sys.exit({_REFUSED})
"""


@cache
def try_out(path: Path, identity: str, *projector: Path) -> None:
    """Run a model once in a process of its own, and raise if it is refused or kills that.

    llama.cpp aborts on some files that it cannot run, such as one with the same token twice.
    """
    note = home() / "tried" / f"{identity}-{_llama_version()}"
    # A frozen application's executable is the application, which must not be started again.
    if os.access(note, os.F_OK) or not sys.executable or getattr(sys, "frozen", False):
        return
    settings = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "GGML_NO_BACKTRACE": "1"}
    try:
        result = subprocess.run(
            [sys.executable, "-P", "-c", _PROGRAM, path, *projector],
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise ModelError(
            f"{path} cannot be tried, as no process can be started: {error}. Use a built-in "
            "model, which needs no trial."
        ) from error
    if result.returncode == 0:
        # A read-only home costs one trial a process, and nothing else.
        with contextlib.suppress(OSError):
            note.parent.mkdir(parents=True, exist_ok=True)
            note.touch()
    elif result.returncode == _REFUSED:
        raise ModelError(result.stdout)
    elif result.returncode != _PYTHON_ERROR:  # This process will meet that one with a traceback.
        reason = result.stderr.strip().rpartition("\n")[2] or "it gave no reason"
        raise ModelError(
            f"{path} crashes llama.cpp (status {result.returncode}: {reason}). If it is damaged, "
            "download it again. If it is too large for this machine's memory, use another model."
        )


def _llama_version() -> str:
    from importlib import metadata

    try:
        return metadata.version("llama-cpp-python")
    except metadata.PackageNotFoundError:
        return "unknown"
