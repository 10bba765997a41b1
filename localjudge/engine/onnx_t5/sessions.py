"""Start ONNX Runtime's sessions, most of whose start goes into packing the weights."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from typing import Any

BRIEF_RUNS = 32
"""Unpacked weights slow each run a little. So many runs lose about what packing takes."""
_SPIN_MICROSECONDS = 30
"""It bridges two steps of a graph. 100 gains no more, and loses a quarter beside a busy process."""
_BOUNDS_SPINNING = (1, 26)
"""Earlier releases of ONNX Runtime ignore that limit."""


class Session:
    """One graph. Its integer products are exact, so packing changes no bit of a result.

    A ``brief`` one reads the weights from the mapped file, until it has run too often for that.
    One that ``hoards`` keeps the most memory that a run has needed, which spares page faults.
    """

    def __init__(
        self, graph: bytes, path: Path, threads: int, brief: bool = False, hoards: bool = False
    ) -> None:
        self._arguments = graph, path, threads, hoards
        self._unpacked_runs = BRIEF_RUNS * brief
        self._session = _open(*self._arguments, packed=not brief)

    def run(self, outputs: Sequence[str], inputs: Mapping[str, Any]) -> list[Any]:
        """These outputs of the graph."""
        if self._session is None:
            self._session = _open(*self._arguments, packed=True)
        found: list[Any] = self._session.run(outputs, inputs)
        if self._unpacked_runs == 1:
            self._session = None  # Freed first, or the weights would be in memory twice.
        self._unpacked_runs -= 1
        return found


def starting(graph: bytes, path: Path, threads: int, brief: bool, hoards: bool) -> Future[Session]:
    """A session starts on one core and without the GIL, so several can start at once."""
    session: Future[Session] = Future()

    def start() -> None:
        try:
            session.set_result(Session(graph, path, threads, brief, hoards))
        except BaseException as error:
            session.set_exception(error)

    # An executor would refuse the work once the main thread has ended.
    if threads > 1:
        Thread(target=start).start()
    else:
        start()
    return session


def _open(graph: bytes, path: Path, threads: int, hoards: bool, *, packed: bool) -> Any:
    import onnxruntime

    release = tuple(map(int, onnxruntime.__version__.split(".")[:2]))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.enable_mem_pattern = False
    options.enable_cpu_mem_arena = hoards
    options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED  # As the graph was written.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    for key, value in {
        "model_external_initializers_file_folder_path": str(path.parent),
        "disable_prepacking": "0" if packed else "1",
        "intra_op.allow_spinning": "1" if release >= _BOUNDS_SPINNING else "0",
        "intra_op.spin_duration_us": str(_SPIN_MICROSECONDS),
    }.items():
        options.add_session_config_entry(f"session.{key}", value)
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
