"""Many rows through one judge, here or on an executor, with results streamed in order."""

import os
import pickle
import threading
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent import futures
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, InvalidStateError
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, Generic, ParamSpec, TypeAlias, TypeVar

from localjudge.engine.threads import usable_cores
from localjudge.judging.judge import Judge
from localjudge.values.criteria import Criteria, Criterion, check_threshold, read_criteria
from localjudge.values.data import check_whole
from localjudge.values.errors import JudgeError
from localjudge.values.verdicts import Judgment, Status

__all__ = ["BatchStoppedError", "Outcome", "RowResult", "dask_executor", "judge_batch", "map_rows"]

T = TypeVar("T")
R = TypeVar("R")


DEFAULT_WINDOW = 256

# What pickle raises for an object that it cannot write. Dask raises these from submit().
_UNSENDABLE = (pickle.PicklingError, TypeError, AttributeError, ValueError, RecursionError)


class BatchStoppedError(JudgeError):
    """The executor can run no more rows. Every row before ``index`` has been delivered."""

    index: int

    def __init__(self, message: str, index: int = 0) -> None:
        super().__init__(message)
        self.index = index


@dataclass(frozen=True)
class Outcome(Generic[T, R]):
    """What came of one row: the function's ``value``, or else the ``error`` that it raised."""

    index: int
    """The row's position, from 0."""
    row: T
    value: R | None = None
    error: Exception | None = None


class Job(Generic[T, R]):
    """Calls ``work``. An executor pickles it with every row, yet a process uses only one copy."""

    def __init__(self, work: Callable[[T], R]) -> None:
        self._work = work
        self._token = uuid.uuid4().hex
        self._travelled = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _travelled=True)
        self._work = _kept(self._token).setdefault("work", self._work)

    def __call__(self, row: T) -> R:
        try:
            return self._work(row)
        except Exception as error:
            # An error that cannot be unpickled would break a whole process pool.
            if self._travelled and not _survives_pickling(error):
                raise JudgeError(f"{type(error).__name__}: {error}") from error
            raise


def map_rows(
    work: Callable[[T], R],
    rows: Iterable[T],
    *,
    executor: Executor | None = None,
    window: int = DEFAULT_WINDOW,
) -> Generator[Outcome[T, R], None, None]:
    """One outcome for each row, in the order of the rows. A row that raises stops no other.

    Args:
        work: For processes or a cluster it must pickle, as must the rows and its values. Each
            worker process keeps its first copy, so what ``work`` loads is loaded once there.
        executor: Left open. Without one, each row is worked on when its outcome is asked for.
        window: The most rows that have been read but not yet delivered.

    Raises:
        BatchStoppedError: The executor broke or was shut down. If reading ``rows`` raises, that
            error is passed on. Either way, the outcomes before it are delivered first.
    """
    if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
        raise TypeError(f"The rows are a list or other iterable, not {type(rows).__name__}.")
    check_whole(window, "window", 1)
    if executor is None:
        return _here(work, rows)
    if not isinstance(executor, Executor):
        raise TypeError(
            f"An executor is a concurrent.futures.Executor, not {type(executor).__name__}. "
            "For a Dask client, pass client.get_executor(pure=False)."
        )
    return _in_order(_submitted(Job(work), rows, executor), window)


def _here(work: Callable[[T], R], rows: Iterable[T]) -> Generator[Outcome[T, R], None, None]:
    for index, row in enumerate(rows):
        try:
            outcome = Outcome(index, row, work(row))
        except Exception as error:
            outcome = Outcome(index, row, error=error)
        yield outcome


def _submitted(
    job: Job[T, R], rows: Iterable[T], executor: Executor
) -> Iterator[tuple[int, T, Future[R]]]:
    for index, row in enumerate(rows):
        try:
            future = executor.submit(job, row)
        except _UNSENDABLE as error:
            future = Future()
            future.set_exception(error)
        except Exception as error:
            raise _stopped(index, error) from error
        yield index, row, future


def _in_order(
    submitted: Iterator[tuple[int, T, Future[R]]], window: int
) -> Generator[Outcome[T, R], None, None]:
    pending: deque[tuple[int, T, Future[R]]] = deque()
    failure = None
    try:
        while True:
            try:
                pending.append(next(submitted))
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            # Finished rows go out early, so that a slow source of rows delays no outcome.
            while pending and (len(pending) >= window or pending[0][2].done()):
                yield _collect(*pending.popleft())
        while pending:
            yield _collect(*pending.popleft())
    finally:
        for _, _, future in pending:
            future.cancel()
    if failure is not None:
        raise failure


def _collect(index: int, row: T, future: Future[R]) -> Outcome[T, R]:
    try:
        return Outcome(index, row, future.result())
    except (BrokenExecutor, CancelledError) as error:
        raise _stopped(index, error) from error
    except Exception as error:
        return Outcome(index, row, error=error)


def _stopped(index: int, cause: Exception) -> BatchStoppedError:
    reason = f"{type(cause).__name__}: {cause}".removesuffix(": ").removesuffix(".")
    return BatchStoppedError(
        f"The executor stopped after {index:,} rows ({reason}). "
        "Those results stand. Run the remaining rows again.",
        index,
    )


@lru_cache(maxsize=8)
def _kept(token: str) -> dict[str, Any]:
    """What this process keeps for a batch. A worker that outlives many holds the latest few."""
    return {}


def _survives_pickling(error: Exception) -> bool:
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return False
    return True


Row: TypeAlias = str | Mapping[str, Any]

_KEYS = ("text", "given", "sources", "reference", "images", "criteria", "id")


@dataclass(frozen=True)
class RowResult:
    """A row's ``judgment``, or else the ``error`` that kept it from being judged."""

    index: int
    """The row's position, from 0."""
    row: Row = field(repr=False)
    judgment: Judgment | None
    error: Exception | None

    def __bool__(self) -> bool:
        return self.passed

    @property
    def id(self) -> Any:
        """The row's ``id``, or ``None`` if it has none."""
        return self.row.get("id") if isinstance(self.row, Mapping) else None

    @property
    def status(self) -> Status:
        """The judgment's status, or "error"."""
        return "error" if self.judgment is None else self.judgment.status

    @property
    def passed(self) -> bool:
        """Whether the row was judged and every verdict is a pass."""
        return self.status == "pass"

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, provided that the row's ``id`` is."""
        return {
            "index": self.index,
            "id": self.id,
            "status": self.status,
            "passed": self.passed,
            "judgment": None if self.judgment is None else self.judgment.to_dict(),
            "error": None if self.error is None else f"{type(self.error).__name__}: {self.error}",
        }


def judge_batch(
    judge: Judge,
    rows: Iterable[Row],
    criteria: Criteria | None = None,
    *,
    threshold: float | None = None,
    reasoning: bool = False,
    executor: Executor | None = None,
    window: int = DEFAULT_WINDOW,
) -> Generator[RowResult, None, None]:
    """One result for each row, in order. A bad row is an error result, and the rest go on.

    A row is a text, or a mapping with ``text`` and any of ``given``, ``sources``, ``reference``,
    ``images``, ``id`` and ``criteria``, which add to the batch's. ``reasoning`` is as in
    ``Judge.evaluate``, and ``executor`` and ``window`` as in ``map_rows``.
    """
    if not isinstance(judge, Judge):
        raise TypeError(f"The first argument is a Judge, not {type(judge).__name__}.")
    shared = () if criteria is None else read_criteria(criteria)
    work = partial(_judge_row, judge, shared, check_threshold(threshold), reasoning)
    return _results(map_rows(work, rows, executor=executor, window=window))


def _results(
    outcomes: Generator[Outcome[Row, Judgment], None, None],
) -> Generator[RowResult, None, None]:
    with closing(outcomes):
        for outcome in outcomes:
            yield RowResult(outcome.index, outcome.row, outcome.value, outcome.error)


def _judge_row(
    judge: Judge, shared: tuple[Criterion, ...], threshold: float | None, reasoning: bool, row: Row
) -> Judgment:
    fields: Mapping[str, Any] = {"text": row} if isinstance(row, str) else row
    if not isinstance(fields, Mapping):
        raise TypeError(f'A row is a string or a mapping with "text", not {type(row).__name__}.')
    # With a misspelt "sources" or "criteria", the row could pass on less than was meant.
    if unknown := [key for key in fields if key not in _KEYS]:
        raise ValueError(f"The row has the unknown keys {unknown}. The keys are {list(_KEYS)}.")
    if "text" not in fields and not fields.get("images"):
        raise ValueError('The row has no "text". Put the text to judge under that key.')
    own = fields.get("criteria")
    return judge.evaluate(
        fields.get("text"),
        read_criteria(shared, () if own is None else own),
        fields.get("given"),
        fields.get("sources"),
        reference=fields.get("reference"),
        images=fields.get("images"),
        reasoning=reasoning,
        threshold=threshold,
    )


P = ParamSpec("P")

_LOST = "The connection to the Dask scheduler was lost."


@contextmanager
def dask_executor(address: str, *, timeout: float = 30) -> Iterator[Executor]:
    """An executor on the Dask scheduler at ``address``, such as ``tcp://127.0.0.1:8786``.

    Raises:
        JudgeError: Dask is not installed, or there is no scheduler or no worker after ``timeout``
            seconds, or one of them lacks localjudge.
    """
    # Without an address, Dask would start a cluster of its own.
    if not isinstance(address, str) or not address.strip():
        raise ValueError(f"A scheduler's address looks like tcp://127.0.0.1:8786, not {address!r}.")
    try:
        from distributed import Client
    except ImportError as error:
        raise JudgeError("Dask is not installed. Run: pip install distributed") from error

    with _explained(f"Cannot reach a Dask scheduler at {address}. Start one: dask scheduler"):
        client = Client(address, timeout=timeout, set_as_default=False)
    with client:
        with _explained(f"The Dask cluster has no workers. Start one: dask worker {address}"):
            client.wait_for_workers(1, timeout=timeout)
        with _explained("Install this release of localjudge on the Dask scheduler and all workers"):
            client.run_on_scheduler(usable_cores)
            client.run(usable_cores)
        executor = _Cluster(client)
        try:
            yield executor
        finally:
            executor.shutdown(cancel_futures=True)


@contextmanager
def _explained(problem: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise JudgeError(f"{problem}\n({type(error).__name__}: {error})") from error


class _Cluster(Executor):
    """Dask's own executor, except that no future waits for ever when the scheduler is lost."""

    def __init__(self, client: Any) -> None:
        self._client = client
        # Without pure=False, Dask would take equal rows for one task.
        self._executor = client.get_executor(pure=False)
        self._pending: set[Future[Any]] = set()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="localjudge-dask", daemon=True).start()

    def submit(self, fn: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Future[R]:
        if self._client.status != "running":
            raise BrokenExecutor(_LOST)
        task = self._executor.submit(_on_worker, fn, args, kwargs)
        future: Future[R] = Future()
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        # In a cycle, a finished task would stay on the cluster until Python's collector runs.
        future.add_done_callback(partial(_cancel, weakref.ref(task)))
        task.add_done_callback(partial(_pass_on, future))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if cancel_futures:
            for future in self._pending.copy():
                future.cancel()
        if wait:
            futures.wait(self._pending.copy())
        self._closed.set()

    def _watch(self) -> None:
        while not self._closed.wait(0.2):
            for future in self._pending.copy() if self._client.status != "running" else ():
                with suppress(InvalidStateError):
                    future.set_exception(BrokenExecutor(_LOST))


def _cancel(reference: Callable[[], Future[R] | None], future: Future[R]) -> None:
    if future.cancelled() and (task := reference()) is not None:
        task.cancel()


def _pass_on(future: Future[R], task: Future[R]) -> None:
    with suppress(InvalidStateError):
        if task.cancelled():
            future.set_exception(BrokenExecutor("Dask cancelled the work, or lost its scheduler."))
        elif (error := task.exception()) is not None:
            future.set_exception(error)
        else:
            future.set_result(task.result())


def _on_worker(function: Callable[..., R], args: tuple[Any, ...], kwargs: dict[str, Any]) -> R:
    from distributed import get_worker

    # Workers share a machine, and llama.cpp is many times slower if each takes every core.
    share = min(get_worker().state.nthreads, usable_cores())
    os.environ.setdefault("LOCALJUDGE_THREADS", str(share))
    return function(*args, **kwargs)
