"""The calls into ggml that llama-cpp-python does not bind, and a device that computes graphs.

Handles and tensors are addresses.
"""

import ctypes
import mmap
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from localjudge.engine import worker
from localjudge.engine.native import REBUILD, Weights, failure, llama, logged_errors, should_stop
from localjudge.values.errors import ModelError

F32, F16, I32 = 0, 1, 26
CPU, GPU, INTEGRATED_GPU = 0, 1, 2


class ContextOptions(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("memory", c_void_p), ("no_alloc", c_bool))


class FileOptions(ctypes.Structure):
    _fields_ = (("no_alloc", c_bool), ("context", ctypes.POINTER(c_void_p)))


SetThreads = ctypes.CFUNCTYPE(None, c_void_p, c_int)
SetAbortCallback = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_void_p)

_P = c_void_p
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    # The result's type, and then the arguments'.
    "gguf_init_from_file": (_P, c_char_p, FileOptions),
    "gguf_free": (None, _P),
    "gguf_get_data_offset": (c_size_t, _P),
    "gguf_get_n_tensors": (c_int64, _P),
    "gguf_get_tensor_name": (c_char_p, _P, c_int64),
    "gguf_get_tensor_offset": (c_size_t, _P, c_int64),
    "ggml_init": (_P, ContextOptions),
    "ggml_free": (None, _P),
    "ggml_get_tensor": (_P, _P, c_char_p),
    "ggml_nbytes": (c_size_t, _P),
    "ggml_op_desc": (c_char_p, _P),
    "ggml_tensor_overhead": (c_size_t,),
    "ggml_graph_overhead_custom": (c_size_t, c_size_t, c_bool),
    "ggml_new_graph_custom": (_P, _P, c_size_t, c_bool),
    "ggml_build_forward_expand": (None, _P, _P),
    "ggml_graph_n_nodes": (c_int, _P),
    "ggml_graph_node": (_P, _P, c_int),
    "ggml_set_input": (None, _P),
    "ggml_set_output": (None, _P),
    "ggml_gallocr_new": (_P, _P),
    "ggml_gallocr_free": (None, _P),
    "ggml_gallocr_reserve": (c_bool, _P, _P),
    "ggml_gallocr_alloc_graph": (c_bool, _P, _P),
    "ggml_backend_init_by_type": (_P, c_int, c_char_p),
    "ggml_backend_free": (None, _P),
    "ggml_backend_get_device": (_P, _P),
    "ggml_backend_dev_backend_reg": (_P, _P),
    "ggml_backend_reg_get_proc_address": (_P, _P, c_char_p),
    "ggml_backend_get_default_buffer_type": (_P, _P),
    "ggml_backend_alloc_ctx_tensors": (_P, _P, _P),
    "ggml_backend_cpu_buffer_from_ptr": (_P, _P, c_size_t),
    "ggml_backend_buffer_free": (None, _P),
    "ggml_backend_tensor_alloc": (c_int, _P, _P, _P),
    "ggml_backend_tensor_set": (None, _P, _P, c_size_t, c_size_t),
    "ggml_backend_tensor_get": (None, _P, _P, c_size_t, c_size_t),
    "ggml_backend_supports_op": (c_bool, _P, _P),
    "ggml_backend_graph_compute": (c_int, _P, _P),
    # Each of the rest takes a context, and makes a tensor in it.
    "ggml_new_tensor_3d": (_P, _P, c_int, c_int64, c_int64, c_int64),
    "ggml_add": (_P, _P, _P, _P),
    "ggml_cast": (_P, _P, _P, c_int),
    "ggml_concat": (_P, _P, _P, _P, c_int),
    "ggml_cont": (_P, _P, _P),
    "ggml_cont_2d": (_P, _P, _P, c_int64, c_int64),
    "ggml_cpy": (_P, _P, _P, _P),
    "ggml_geglu_split": (_P, _P, _P, _P),
    "ggml_get_rows": (_P, _P, _P, _P),
    "ggml_mul": (_P, _P, _P, _P),
    "ggml_mul_mat": (_P, _P, _P, _P),
    "ggml_permute": (_P, _P, _P, c_int, c_int, c_int, c_int),
    "ggml_reshape_3d": (_P, _P, _P, c_int64, c_int64, c_int64),
    "ggml_rms_norm": (_P, _P, _P, c_float),
    "ggml_soft_max_ext": (_P, _P, _P, _P, c_float, c_float),
    "ggml_transpose": (_P, _P, _P),
    "ggml_view_3d": (_P, _P, _P, c_int64, c_int64, c_int64, c_size_t, c_size_t, c_size_t),
}


def _bind() -> SimpleNamespace:
    path = Path(llama.llama_cpp._lib._name)
    # Except on Windows, a library's handle also finds the names in those that it links to.
    libraries = [ctypes.CDLL(str(file)) for file in (path, *path.parent.glob("ggml*.dll"))]
    functions = {}
    for name, (result, *arguments) in _SIGNATURES.items():
        library = next((library for library in libraries if hasattr(library, name)), None)
        if library is None:
            raise ModelError(f"This build of llama.cpp lacks {name}. Reinstall it with {REBUILD}.")
        function = functions[name.removeprefix("ggml_")] = library[name]
        function.restype, function.argtypes = result, arguments
    return SimpleNamespace(**functions)


ggml = _bind()
"""The functions, without the ``ggml_`` in their names."""


Tensor = int
Shape = tuple[int, int, int]
"""In ggml's order: the axis along which values are adjacent comes first."""


@dataclass(frozen=True)
class Graph:
    """A computation while it is being described."""

    context: int
    handle: int
    inputs: dict[Tensor, NDArray[Any]] = field(default_factory=dict)

    def input(self, values: NDArray[np.float32] | NDArray[np.int32]) -> Tensor:
        """A tensor that will hold these values."""
        kind = I32 if values.dtype == np.int32 else F32
        tensor: Tensor = ggml.new_tensor_3d(self.context, kind, *(*values.shape[::-1], 1, 1)[:3])
        # A tensor outside the graph would get no memory to hold them.
        ggml.set_input(self.need(tensor))
        self.inputs[tensor] = np.ascontiguousarray(values)
        return tensor

    def need(self, tensor: Tensor) -> Tensor:
        """Have a tensor computed."""
        ggml.build_forward_expand(self.handle, tensor)
        return tensor


class Device:
    """The CPU, with the weights mapped from their file, or a GPU with a copy of all of them."""

    def __init__(self, weights: Weights, owner: ExitStack) -> None:
        self._path, self._on_gpu = weights.path, weights.on_gpu
        self._backend = self._held(_start(weights.on_gpu), ggml.backend_free, owner)
        memory = ggml.backend_get_default_buffer_type(self._backend)
        self._allocator = self._held(ggml.gallocr_new(memory), ggml.gallocr_free, owner)
        # As a GPU has no threads to set, a back end offers these two only by name.
        registry = ggml.backend_dev_backend_reg(ggml.backend_get_device(self._backend))
        self._set_threads, set_abort = (
            ggml.backend_reg_get_proc_address(registry, b"ggml_backend_set_" + name)
            for name in (b"n_threads", b"abort_callback")
        )
        if set_abort:
            stop = ctypes.cast(should_stop, ctypes.c_void_p), ctypes.addressof(worker.STOP)
            SetAbortCallback(set_abort)(self._backend, *stop)
        self._weights = self._load(weights, owner)

    def weight(self, name: str) -> Tensor:
        """One of the file's tensors."""
        if name not in self._weights:
            raise ModelError(f"{self._path} has no tensor {name}. Convert it again.")
        return self._weights[name]

    def use_threads(self, threads: int) -> None:
        """Compute the next graphs with this many threads."""
        if self._set_threads:
            SetThreads(self._set_threads)(self._backend, threads)

    def allocate(self, kinds: list[tuple[int, Shape]], owner: ExitStack) -> list[Tensor]:
        """Tensors that outlive a graph, until their owner is closed."""
        context = self._context(len(kinds) * ggml.tensor_overhead(), owner)
        tensors = [ggml.new_tensor_3d(context, kind, *shape) for kind, shape in kinds]
        buffer = ggml.backend_alloc_ctx_tensors(context, self._backend)
        self._held(buffer, ggml.backend_buffer_free, owner)
        return tensors

    @contextmanager
    def graph(self, room: int) -> Iterator[Graph]:
        """An empty graph with room for this many tensors."""
        with ExitStack() as owner:
            size = room * ggml.tensor_overhead() + ggml.graph_overhead_custom(room, False)
            context = self._context(size, owner)
            yield Graph(context, ggml.new_graph_custom(context, room, False))

    def compute(self, graph: Graph) -> None:
        """Run a graph."""
        if self._on_gpu:
            self._check_supported(graph)
        logged_errors()
        if not (
            ggml.gallocr_reserve(self._allocator, graph.handle)
            and ggml.gallocr_alloc_graph(self._allocator, graph.handle)
        ):
            raise failure(self._path, "find memory for a pass")
        for tensor, values in graph.inputs.items():
            ggml.backend_tensor_set(tensor, values.ctypes.data, 0, values.nbytes)
        if status := ggml.backend_graph_compute(self._backend, graph.handle):
            raise failure(self._path, f"finish a pass, with status {status}")

    def values(self, tensor: Tensor) -> NDArray[np.float32]:
        """A copy of a tensor of floats, as one row."""
        values = np.empty(ggml.nbytes(tensor) // 4, np.float32)
        ggml.backend_tensor_get(tensor, values.ctypes.data, 0, ggml.nbytes(tensor) // 4 * 4)
        return values

    def _load(self, weights: Weights, owner: ExitStack) -> dict[str, Tensor]:
        context = ctypes.c_void_p()
        options = FileOptions(True, ctypes.pointer(context))
        file = ggml.gguf_init_from_file(os.fsencode(self._path), options)
        with ExitStack() as brief:
            self._held(file, ggml.gguf_free, brief)
            self._held(context.value, ggml.free, owner)
            self._mapping = np.frombuffer(_map(weights), np.uint8)
            start = self._mapping.ctypes.data + ggml.gguf_get_data_offset(file)
            buffer = (
                ggml.backend_alloc_ctx_tensors(context, self._backend)
                if self._on_gpu
                else ggml.backend_cpu_buffer_from_ptr(self._mapping.ctypes.data, self._mapping.size)
            )
            self._held(buffer, ggml.backend_buffer_free, owner)
            tensors = {}
            for number in range(ggml.gguf_get_n_tensors(file)):
                name = ggml.gguf_get_tensor_name(file, number)
                tensor = tensors[name.decode()] = ggml.get_tensor(context, name)
                address = start + ggml.gguf_get_tensor_offset(file, number)
                if self._on_gpu:
                    ggml.backend_tensor_set(tensor, address, 0, ggml.nbytes(tensor))
                elif ggml.backend_tensor_alloc(buffer, tensor, address):
                    raise failure(self._path, "map its weights")
        return tensors

    def _check_supported(self, graph: Graph) -> None:
        """A back end aborts the process when it meets an operation that it lacks."""
        for number in range(ggml.graph_n_nodes(graph.handle)):
            node = ggml.graph_node(graph.handle, number)
            if not ggml.backend_supports_op(self._backend, node):
                raise ModelError(
                    f"This GPU cannot run {self._path}: llama.cpp has no "
                    f"{ggml.op_desc(node).decode()} for it. Use gpu_layers=0."
                )

    def _context(self, size: int, owner: ExitStack) -> int:
        return self._held(ggml.init(ContextOptions(size, None, True)), ggml.free, owner)

    def _held(self, handle: int | None, free: Any, owner: ExitStack) -> int:
        if not handle:
            raise failure(self._path, "start or to find memory")
        owner.callback(free, handle)
        return handle


def _start(on_gpu: bool) -> int | None:
    kinds = (GPU, INTEGRATED_GPU) if on_gpu else (CPU,)
    return next(filter(None, (ggml.backend_init_by_type(kind, None) for kind in kinds)), None)


def _map(weights: Weights) -> mmap.mmap:
    try:
        with weights.path.open("rb") as file:
            # llama.cpp checked the shapes and sizes in the file that it loaded.
            weights.check_is(os.fstat(file.fileno()))
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise ModelError(f"{weights.path} cannot be mapped into memory: {error}.") from error
