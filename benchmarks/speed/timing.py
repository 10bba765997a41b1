"""Time contenders in turn, each in a process of its own.

In one process their OpenMP pools would outnumber the cores, and slow each other down.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from multiprocessing import get_context
from threading import Event
from typing import Any, TypeVar

T = TypeVar("T")

_SETTLE_SECONDS = 0.25
"""Idle OpenMP threads spin for up to 0.2 seconds, on the cores that the next contender needs."""


@dataclass(frozen=True)
class Run:
    """What one timed call did."""

    probabilities: Sequence[float]
    tokens: int
    seconds: float = 0.0


class Contender:
    """A loaded model that is ready to be timed."""

    def forget(self) -> None:
        """Drop what is kept of earlier texts, so that the next call reads its own afresh."""

    def run(self, work: Any) -> Run:
        """Do the work."""
        raise NotImplementedError

    def timed(self, work: Any) -> Run:
        """Do the work as if for the first time."""
        self.forget()
        time.sleep(_SETTLE_SECONDS)
        started = time.perf_counter()
        run = self.run(work)
        return replace(run, seconds=time.perf_counter() - started)


_contender: Contender


def _start(kind: Callable[..., Contender], *arguments: object) -> None:
    global _contender
    _contender = kind(*arguments)


def _timed(work: object) -> Run:
    return _contender.timed(work)


def _repeat(work: object, stop: Event) -> None:
    while not stop.is_set():
        _contender.forget()
        _contender.run(work)


@dataclass(frozen=True)
class Process:
    """The process in which a contender lives."""

    pool: ProcessPoolExecutor

    def time(self, work: object) -> Run:
        """Have the contender do the work."""
        return self.call(_timed, work)

    @contextmanager
    def repeating(self, work: object) -> Iterator[None]:
        """Have the contender do the work again and again, until the block ends."""
        with get_context("spawn").Manager() as manager:
            loop = self.pool.submit(_repeat, work, stop := manager.Event())
            try:
                yield
            finally:
                stop.set()
                loop.result()

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """Call a function there."""
        return self.pool.submit(function, *arguments).result()


@contextmanager
def _process() -> Iterator[Process]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield Process(pool)


@contextmanager
def started(kind: Callable[..., Contender], *arguments: object) -> Iterator[Process]:
    """A new process that holds ``kind(*arguments)``."""
    with _process() as process:
        process.call(_start, kind, *arguments)
        yield process


def apart(function: Callable[..., T], *arguments: object) -> T:
    """Call a function in a new process, which takes its memory and threads with it."""
    with _process() as process:
        return process.call(function, *arguments)


def in_turns(tasks: Sequence[tuple[Process, object]], repeats: int) -> list[tuple[Run, ...]]:
    """The runs of each task. A first round, which sizes buffers and writes plans, is left out."""
    rounds = [[process.time(work) for process, work in tasks] for _ in range(1 + repeats)]
    return list(zip(*rounds[1:], strict=True))
