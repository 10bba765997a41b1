"""The one thread that calls llama.cpp.

A context is not thread-safe, and OpenMP keeps a pool for each calling thread, which hangs that
thread in a forked child. With one thread of our own there is one pool, a child starts a new one,
and the caller stays free to take Ctrl-C.
"""

import atexit
import ctypes
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

from localjudge.values.errors import ModelError

T = TypeVar("T")

STOP = ctypes.create_string_buffer(2)
"""A C string that is empty unless the job in progress should stop."""

_EXIT_GRACE_SECONDS = 5
_SIGNAL_CHECK_SECONDS = 0.1


class _Worker:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        self._started = False
        self._exiting = False
        self._current: Future[Any] | None = None
        self._state = threading.Lock()
        self._busy = threading.RLock()
        # Whoever holds the turn is next to be busy, so a full queue cannot starve a fork.
        self._turn = threading.RLock()

    def run(self, job: Callable[[], T]) -> T:
        """Run ``job`` on the worker, after the jobs before it. A job must not call this."""
        future: Future[T] = Future()
        try:
            if self._submit(job, future):
                # A signal that lands just before a wait begins is not seen until that wait ends.
                while not future.done():
                    with suppress(TimeoutError):
                        future.exception(_SIGNAL_CHECK_SECONDS)
                return future.result()
        except BaseException:
            self._abandon(future)
            if not self._is_dismissed():
                raise
        # A daemon thread that prints a traceback during shutdown can abort the interpreter.
        time.sleep(_EXIT_GRACE_SECONDS)
        raise ModelError("The interpreter is exiting. Join the threads that judge before it does.")

    def pause(self) -> None:
        """Wait for the job in progress, so that a fork copies no half-made state."""
        self._turn.acquire()
        self._busy.acquire()

    def resume(self) -> None:
        self._turn.release()
        self._busy.release()

    def finish(self) -> None:
        """End daemon threads' jobs, which would crash once llama.cpp's globals are destroyed."""
        with self._state:
            self._exiting = True
            STOP.value = b"!"
        if self._started:
            self.run(lambda: None)

    def _is_dismissed(self) -> bool:
        return self._exiting and threading.current_thread() is not threading.main_thread()

    def _submit(self, job: Callable[[], T], future: Future[T]) -> bool:
        with self._state:
            if self._is_dismissed():
                return False
            if not self._started:
                try:
                    threading.Thread(target=self._serve, name="localjudge", daemon=True).start()
                except RuntimeError as error:
                    raise ModelError(f"The model's thread cannot start: {error}.") from error
                self._started = True
            self._jobs.put((job, future))
            return True

    def _abandon(self, future: Future[T]) -> None:
        with self._state:
            if not future.cancel() and self._current is future:
                STOP.value = b"!"

    def _serve(self) -> None:
        while True:
            self._work(*self._jobs.get())

    def _work(self, job: Callable[[], T], future: Future[T]) -> None:
        with self._turn:
            self._busy.acquire()
        try:
            with self._state:
                if not future.set_running_or_notify_cancel():
                    return
                self._current = future
                STOP.value = b""
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)
        finally:
            self._busy.release()


_worker = _Worker()
atexit.register(_worker.finish)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_worker.pause, after_in_parent=_worker.resume, after_in_child=_worker.reset
    )

run = _worker.run
