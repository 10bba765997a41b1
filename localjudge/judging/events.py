"""What judges and checks tell their listeners, all through ``notify``."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any, Protocol, TypeAlias, runtime_checkable

from localjudge import hooks
from localjudge.judging.results import CheckResult
from localjudge.values.declarations import Answers
from localjudge.values.errors import JudgeWarning
from localjudge.values.questions import Question
from localjudge.values.state import Message, State
from localjudge.values.verdicts import Judgment

IN_CHECK = "localjudge.check"
"""A key in the metadata of each judge call that a check makes.

Whoever both listens to a judge and observes checks gets that verdict twice, and skips it by this.
"""

_PACKAGE = Path(__file__).parent.parent
_outermost = ContextVar("outermost", default=True)


@dataclass(frozen=True, eq=False)
class RequestEvent:
    """A call was found valid and is about to be answered."""

    state: State
    questions: Mapping[str, Question]
    metadata: Mapping[str, Any]
    """Whatever the caller passed as ``metadata``. The model never sees it."""
    description: str | None = None


@dataclass(frozen=True, eq=False)
class ResultEvent:
    """A request was answered: ``ask`` gives answers, and the other calls a judgment."""

    request: RequestEvent
    result: Judgment | Answers[Any]


@dataclass(frozen=True, eq=False)
class ErrorEvent:
    """A request could not be answered. The error is raised to the caller next."""

    request: RequestEvent
    error: Exception


@runtime_checkable
class Transcript(Protocol):
    """A conversation, as an observer sees it. It may grow after the event."""

    @property
    def name(self) -> str:
        """What a report calls it."""

    @property
    def messages(self) -> tuple[Message, ...]:
        """The messages so far. The sender of each is ``message.name or message.role``."""


@dataclass(frozen=True, eq=False)
class CheckEvent:
    """An outermost check has run. Its sub-checks are inside the result and get no event."""

    result: CheckResult
    state: State | None = None
    """The text and its context, where there was one text."""
    conversation: Transcript | None = None
    """The same object in every event of one conversation."""
    message: int | None = None
    """The index of the message that was checked, or ``None`` for the whole conversation."""


Event: TypeAlias = RequestEvent | ResultEvent | ErrorEvent
Listener: TypeAlias = Callable[[Event], object]


@contextmanager
def observe(observer: Callable[[CheckEvent], object]) -> Iterator[None]:
    """Within the block, call ``observer`` with each ``CheckEvent`` of this process."""

    def listener(event: object) -> None:
        if isinstance(event, CheckEvent):
            observer(event)

    (listeners := hooks.listeners).append(listener)
    try:
        yield
    finally:
        listeners.remove(listener)


@contextmanager
def within_check() -> Iterator[None]:
    """Within the block, this thread's checks are parts of another, and give no event."""
    token = _outermost.set(False)
    try:
        yield
    finally:
        _outermost.reset(token)


def notify(event: Event | CheckEvent | hooks.Pending, own: Iterable[Listener] = ()) -> None:
    """Call a judge's own listeners, then the process's. One that fails changes no result."""
    if isinstance(event, CheckEvent) and not _outermost.get():
        return
    listeners: list[Callable[[Any], object]] = [*own, *hooks.listeners]
    for listener in listeners:
        try:
            listener(event)
        except Exception as error:
            warn(f"The listener {listener!r} raised {type(error).__name__}: {error}")


def warn(message: str) -> None:
    """Issue a ``JudgeWarning`` that points at the user's line, not at one of ours."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and Path(frame.f_code.co_filename).is_relative_to(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, JudgeWarning, stacklevel=level)
