"""The llama.cpp library: its import, its log, and a GGUF file loaded with it.

A build from source is tuned to the CPU that built it, and CI carries builds between machines in
its caches. There the first missing instruction would kill the process, so the build is checked.
"""

import ctypes
import logging
import os
import re
import stat
import sys
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from localjudge.engine import SHARED_PREFIX_KEY
from localjudge.values.errors import JudgeWarning, ModelError

REBUILD = "`pip install --force-reinstall --no-cache-dir --no-deps llama-cpp-python==0.3.38`"

_SPINS = 1000
_T5_HEADER_BYTES = 4 * 2**20
_LINUX_NAMES = {
    **{name: name for name in ("avx", "avx2", "avx_vnni", "bmi2", "f16c", "fma", "sve")},
    **{name: name for name in ("avx512_vnni", "avx512_bf16", "amx_int8")},
    "avx512": "avx512f",
    "avx512_vbmi": "avx512vbmi",
    "dotprod": "asimddp",
    "matmul_int8": "i8mm",
}
"""For each instruction set that ggml may be built for, its name in ``/proc/cpuinfo``."""
_FAST_KERNELS = {"avx2": "AVX2", "asimddp": "dot-product"}
"""On x86 and on Arm, the instructions that ggml's fast 8-bit products need."""


def check_build(library: object, cpuinfo: Path = Path("/proc/cpuinfo")) -> None:
    """Refuse a build that this CPU cannot run, and warn of one that has no vector kernels."""
    built, offered = built_for(library), _offered(cpuinfo)
    if built is None or offered is None:
        return
    if missing := sorted(built - offered):
        raise ModelError(
            f"llama.cpp was built for another CPU: this one has no {', '.join(missing)}. Build it "
            f"again here with {REBUILD}, and keep it out of caches that machines share."
        )
    for flag in _FAST_KERNELS.keys() & (offered - built):
        warnings.warn(
            f"llama.cpp was built without the {_FAST_KERNELS[flag]} kernels that this CPU can run, "
            f"so judging will be slow. Build it again here with {REBUILD}.",
            JudgeWarning,
            stacklevel=2,
        )


def built_for(library: object) -> set[str] | None:
    """The instruction sets that the library uses, or None if it does not say."""
    try:
        return {
            flag
            for name, flag in _LINUX_NAMES.items()
            if getattr(library, f"ggml_cpu_has_{name}")()
        }
    except AttributeError:
        return None  # Such a build picks its kernels when it starts.


def _offered(cpuinfo: Path) -> set[str] | None:
    try:
        text = cpuinfo.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return None
    line = re.search(r"^(?:flags|Features)\s*:(.*)", text, re.MULTILINE)
    return set(line[1].split()) if line else None


@contextmanager
def _brief_spinning() -> Iterator[None]:
    """Have OpenMP's threads soon sleep at a barrier, unless the user has chosen otherwise.

    By default they spin for milliseconds, and on a busy machine keep the very thread that they
    wait for off its core. The setting is read as the library loads, and is not left for children.
    """
    if {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys():
        yield
        return
    os.environ["GOMP_SPINCOUNT"] = str(_SPINS)
    try:
        yield
    finally:
        del os.environ["GOMP_SPINCOUNT"]


try:
    with _brief_spinning():
        import llama_cpp
except (ImportError, OSError, RuntimeError) as error:
    raise ModelError(
        f"llama.cpp cannot be loaded: {error}. Reinstall it with {REBUILD}."
    ) from error

llama: Any = llama_cpp
"""The low-level bindings. Their annotations do not match what ctypes accepts and returns."""

# llama.cpp asks after each of a pass's thousands of operations whether to stop. A Python callback
# would wait for the GIL each time, so C's strlen answers, from a string that is empty until then.
_libc = ctypes.CDLL("msvcrt" if sys.platform == "win32" else None)
should_stop = ctypes.cast(_libc.strlen, llama.ggml_abort_callback)

_ERROR_LEVEL = 4  # As in ggml.h. The bindings' own table of levels is out of date.
_logger = logging.getLogger("localjudge.engine")
_errors: deque[str] = deque(maxlen=3)


def _record(level: int, text: bytes, _: object) -> None:
    line = text.decode(errors="replace").strip()
    if level == _ERROR_LEVEL and line:
        _errors.append(line)
    _logger.debug("%s", line)


log_callback = llama.llama_log_callback(_record)
llama.llama_log_set(log_callback, None)
check_build(llama.llama_cpp._lib)
llama.llama_backend_init()


def logged_errors() -> str:
    """What llama.cpp has complained of since this was last called."""
    lines = list(_errors)
    _errors.clear()
    return "; ".join(lines) or "no reason given"


def failure(model: Path, action: str) -> ModelError:
    """The error for a call into a loaded model that did not succeed."""
    return ModelError(
        f"{model} failed to {action} (llama.cpp: {logged_errors()}). "
        "If memory is short, use a smaller model."
    )


USE_ANOTHER = "Use a chat (instruct) model or a Flan-T5 model; `localjudge models` lists some."

_NO_DEVICES = (ctypes.c_void_p * 1)()


@dataclass(frozen=True)
class FileVersion:
    """What tells a file from one that has taken its place, or from itself rewritten."""

    inode: tuple[int, int]
    size: int
    modified: int

    @classmethod
    def of(cls, status: os.stat_result) -> "FileVersion":
        return cls((status.st_dev, status.st_ino), status.st_size, status.st_mtime_ns)


def gguf_version(path: Path) -> FileVersion:
    """The version of the file at ``path``."""
    try:
        status = path.stat()
    except (OSError, ValueError) as error:
        raise _unopened(path, error) from error
    if not stat.S_ISREG(status.st_mode):
        raise ModelError(f"{path} is not a file. Give the path of a .gguf file.")
    return FileVersion.of(status)


def _start_of(path: Path, size: int) -> bytes:
    """The first bytes of a file, which must begin as a GGUF file does."""
    try:
        with path.open("rb") as file:
            start = file.read(size)
    except OSError as error:
        raise _unopened(path, error) from error
    if start.startswith(b"version https://git-lfs"):
        raise ModelError(f"{path} is a Git LFS pointer, not a GGUF file. Run `git lfs pull`.")
    if not start.startswith(b"GGUF"):
        raise ModelError(
            f"{path} is not a GGUF file: it starts with {start[:8]!r}. "
            "Give the path of a .gguf file, or download it again."
        )
    return start


def _unopened(path: Path, error: Exception) -> ModelError:
    return ModelError(f"The model {path} cannot be opened: {error}. Check the path.")


class Weights:
    """A llama.cpp model that predicts tokens."""

    def __init__(self, path: Path, version: FileVersion, gpu_layers: int) -> None:
        self.path = path
        self.on_gpu = gpu_layers != 0
        self._version = version
        self._process = os.getpid()
        if self.on_gpu and not llama.llama_supports_gpu_offload():
            raise ModelError(
                f"gpu_layers is {gpu_layers}, but llama.cpp finds no GPU. Use gpu_layers=0, or "
                "install a build of llama-cpp-python for your GPU."
            )
        # Our own graphs map the tensors of a shared-prefix model, so llama.cpp only checks them.
        # A look at the file's start spares it a second load, unless that look misleads.
        expected = SHARED_PREFIX_KEY.encode() in _start_of(path, _T5_HEADER_BYTES)
        self.handle = self._load(gpu_layers, check_only=expected)
        self.architecture = self.metadata("general.architecture")
        layers = self.metadata(SHARED_PREFIX_KEY) if self.architecture == "t5" else ""
        self.prefix_layers = int(layers) if layers.isdecimal() else 0
        if expected != bool(self.prefix_layers):
            self.free()
            self.handle = self._load(gpu_layers, check_only=not expected)

    def _load(self, gpu_layers: int, *, check_only: bool) -> Any:
        parameters = llama.llama_model_default_params()
        parameters.n_gpu_layers = 0 if check_only else gpu_layers
        if check_only or not self.on_gpu:
            parameters.load_mode = llama.LLAMA_LOAD_MODE_MMAP
            # Otherwise a GPU build still sends large batches to the GPU, which changes logits.
            parameters.devices = ctypes.addressof(_NO_DEVICES)
        if check_only:
            parameters.no_alloc, parameters.load_mode = True, llama.LLAMA_LOAD_MODE_NONE
        logged_errors()
        if handle := llama.llama_model_load_from_file(os.fsencode(self.path), parameters):
            return handle
        raise ModelError(
            f"{self.path} cannot be loaded (llama.cpp: {logged_errors()}). If it is damaged or "
            "incomplete, download it again. If llama.cpp does not know it, use another model."
        )

    def check_predicts_tokens(self) -> None:
        """Refuse models that give no next token, before a context for one can abort."""
        if self.architecture != "t5" and (
            llama.llama_model_has_encoder(self.handle)
            or llama.llama_model_is_diffusion(self.handle)
            or self.metadata(f"{self.architecture}.attention.causal") == "false"
            or self.metadata(f"{self.architecture}.pooling_type") not in {"", "0"}
        ):
            raise ModelError(
                f"{self.path} is an embedding, reranking or diffusion model "
                f"({self.architecture}), which predicts no next token. {USE_ANOTHER}"
            )

    def check_usable(self) -> None:
        """Refuse to touch memory that is no longer the model."""
        if not self.handle:
            raise ModelError(f"{self.path} was unloaded, as the interpreter is exiting.")
        if self.on_gpu and self.inherited:
            raise ModelError(
                f"{self.path} was put on the GPU before this process forked, and a GPU does not "
                "survive a fork. Use the 'spawn' start method, or gpu_layers=0."
            )
        try:
            now = FileVersion.of(self.path.stat())
        except OSError:
            return  # A mapping outlives its file's name.
        if now.inode == self._version.inode and now != self._version:
            raise ModelError(f"{self.path} was overwritten while in use. Load the model again.")

    def check_is(self, status: os.stat_result) -> None:
        """Refuse a file that is not the one that was loaded."""
        if FileVersion.of(status) != self._version:
            raise ModelError(f"{self.path} was replaced while it was loaded. Load it again.")

    @property
    def inherited(self) -> bool:
        """Whether the model was loaded by a process that this one was forked from."""
        return self._process != os.getpid()

    def free(self) -> None:
        """Give the memory back. Free the model's context first."""
        llama.llama_model_free(self.handle)
        self.handle = None

    def metadata(self, key: str) -> str:
        """A setting of the file as text, or nothing if it has none."""
        value = ctypes.create_string_buffer(256)
        found = llama.llama_model_meta_val_str(self.handle, key.encode(), value, len(value)) >= 0
        return value.value.decode(errors="replace") if found else ""
