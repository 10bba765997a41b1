"""What all checks share: what they look at, and how they are run, named and negated."""

import enum
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Literal, NoReturn, Self, TypeAlias

from localjudge.judging.events import CheckEvent, notify, warn
from localjudge.judging.judge import Judge
from localjudge.judging.message import origin, result_text, state_text
from localjudge.judging.results import CheckResult
from localjudge.values.characters import as_text, printable
from localjudge.values.data import is_blank
from localjudge.values.errors import JudgeError, ModelNotInstalledError
from localjudge.values.messages import Message
from localjudge.values.state import State, make_state

__tracebackhide__ = True
__unittest = True


Need: TypeAlias = Literal["text", "judge", "workspace", "messages", "reference"]


class CheckAssertionError(AssertionError):
    """A check failed or abstained. ``result`` holds its sub-checks."""

    result: CheckResult | None

    def __init__(self, message: str, result: CheckResult | None = None) -> None:
        super().__init__(message)
        self.result = result


class NeitherError(Exception):
    """The check fails, and so does its negation, as where the text or the file is not there."""


class CheckError(Exception):
    """The check could not be carried out. Its message is the reasoning of an error result."""


@dataclass(frozen=True)
class Target:
    """A text with its context, a workspace, and the judge for model criteria."""

    state: State
    judge: Judge | None = None
    workspace: Path | None = None
    messages: tuple[Message, ...] | None = None
    """The conversation in which checks look for senders and tool calls."""

    @classmethod
    def of(
        cls,
        state: State,
        judge: Judge | None = None,
        workspace: str | os.PathLike[str] | None = None,
    ) -> "Target":
        """The target of one text. Its conversation is what it replies to, and the reply."""
        if workspace is not None and not os.fspath(workspace).strip():
            raise ValueError('The workspace is blank. For the current folder, pass ".".')
        folder = None if workspace is None else Path(workspace).absolute()
        earlier = state.given if isinstance(state.given, tuple) else ()
        return cls(state, judge, folder, (*earlier, *state.messages) or None)

    def __post_init__(self) -> None:
        if not isinstance(self.judge, Judge | None):
            raise TypeError(f"judge is a Judge, not {self.judge!r}.")

    @property
    def reference(self) -> str | None:
        """The expected answer."""
        return self.state.reference

    def text(self) -> str:
        """The text as a string. Structured data reads as JSON."""
        if self.state.text is None:
            raise NeitherError("There is no text to check.")
        return as_text(self.state.text)

    def folder(self) -> Path:
        """The workspace, with its links resolved."""
        if self.workspace is None or not self.workspace.is_dir():
            raise CheckError(f"The workspace {self.workspace} is not a folder.")
        return self.workspace.resolve()


_NOT = "not: "
_REMEDIES: dict[Need, str] = {
    "judge": "asks a model. Pass judge=Judge(), or in pytest the `judge` fixture",
    "workspace": "works in a folder. Pass workspace=",
    "messages": "looks at a conversation. Pass its messages as given=, or use a Conversation",
    "reference": "needs an expected answer. Pass reference=",
}


class Cost(enum.IntEnum):
    """The order in which checks run."""

    TEXT = 0
    # One rank for files, commands and functions, since a command may write what the next reads.
    WORKSPACE = 1
    MODEL = 2


@dataclass(frozen=True)
class Check(ABC):
    """A requirement, to ``run`` or ``require`` on any number of texts. ``~check`` negates it."""

    name: str

    own_cost: ClassVar[Cost] = Cost.TEXT

    def run(
        self,
        text: object = None,
        given: object = None,
        sources: object = None,
        *,
        judge: Judge | None = None,
        workspace: str | os.PathLike[str] | None = None,
        reference: object = None,
        images: object = None,
        reasoning: bool = False,
    ) -> CheckResult:
        """Check a text or a workspace. Only misuse raises: the rest is the result's status."""
        state = make_state(text, given, sources, reference, images=images, reasoning=reasoning)
        return self._run(Target.of(state, judge, workspace))

    def require(
        self,
        text: object = None,
        given: object = None,
        sources: object = None,
        *,
        judge: Judge | None = None,
        workspace: str | os.PathLike[str] | None = None,
        reference: object = None,
        images: object = None,
        reasoning: bool = False,
    ) -> CheckResult:
        """``run``, then raise ``JudgeError`` on an error or ``AssertionError`` unless it passed."""
        state = make_state(text, given, sources, reference, images=images, reasoning=reasoning)
        result = self._run(Target.of(state, judge, workspace))
        raise_unless_passed(result, state)
        return result

    def named(self, name: str) -> Self:
        """The same check under another name."""
        return replace(self, name=check_text(name, "A check's name"))

    def __invert__(self) -> "Check":
        # Negation goes down to the leaves and never flips a status, because not passing is not
        # the same as passing the opposite: 0.6 meets a threshold of 0.8 in neither direction.
        name = self.name.removeprefix(_NOT) if self.name.startswith(_NOT) else _NOT + self.name
        return self._opposite(name)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"The check {self.name!r} has not run, so it is neither true nor false. Call "
            ".require(text) or .run(text), and combine checks with all_of, any_of and not_."
        )

    @property
    def cost(self) -> Cost:
        """The cost of its dearest part."""
        return max(check.own_cost for check in self.walk())

    def walk(self) -> Iterator["Check"]:
        """This check, then every check below it."""
        yield self
        for part in self._parts():
            yield from part.walk()

    def needs(self) -> dict[Need, str]:
        """What must be supplied, each with the name of a check that needs it."""
        found = {need: name for part in self._parts() for need, name in part.needs().items()}
        return found | dict.fromkeys(self._own_needs(), self.name)

    def validate(self, target: Target) -> None:
        """Refuse a target that lacks what a part needs, before any part runs."""
        try:
            needs = self.needs()
        except RecursionError:
            raise ValueError(
                "The checks are nested too deeply. Pass them to one all_of or any_of, as a list."
            ) from None
        for need, name in needs.items():
            if need in _REMEDIES and getattr(target, need) is None:
                raise ValueError(f"The check {name!r} {_REMEDIES[need]}.")

    def evaluate(self, target: Target) -> CheckResult:
        """The result, with no event for observers. A check that breaks gives an error result."""
        try:
            return self._evaluate(target)
        except NeitherError as absent:
            return CheckResult(self.name, "fail", 0.0, str(absent))
        except Exception as error:
            return error_result(self.name, error)

    def _run(self, target: Target) -> CheckResult:
        self.validate(target)
        result = self.evaluate(target)
        if all(item.verdict is None for item in result.walk()):  # Otherwise the judge has warned.
            for message in target.state.warnings:
                warn(message)
        notify(CheckEvent(result, target.state))
        return result

    @abstractmethod
    def _evaluate(self, target: Target) -> CheckResult: ...

    @abstractmethod
    def _opposite(self, name: str) -> "Check": ...

    def _parts(self) -> tuple["Check", ...]:
        return ()

    def _own_needs(self) -> tuple[Need, ...]:
        return ()


@dataclass(frozen=True)
class Finding:
    """What an exact check saw. ``holds`` is ``None`` if it cannot tell."""

    holds: bool | None
    reasoning: str = ""
    score: float | None = None


@dataclass(frozen=True)
class ExactCheck(Check):
    """A check that needs no model: what it looks for is so, or is not."""

    expected: bool = field(default=True, kw_only=True)

    need: ClassVar[Need] = "text"

    @abstractmethod
    def _find(self, target: Target) -> Finding: ...

    def _evaluate(self, target: Target) -> CheckResult:
        found = self._find(target)
        if found.holds is None:
            return CheckResult(self.name, "abstain", None, found.reasoning)
        score = float(found.holds) if found.score is None else found.score
        return CheckResult(
            self.name,
            "pass" if found.holds == self.expected else "fail",
            score if self.expected else 1 - score,
            found.reasoning,
            warnings=target.state.warnings if "text" in self._own_needs() else (),
        )

    def _opposite(self, name: str) -> Check:
        return replace(self, name=name, expected=not self.expected)

    def _own_needs(self) -> tuple[Need, ...]:
        return (self.need,)


def error_result(name: str, error: BaseException) -> CheckResult:
    """The result of a check that raised."""
    ours = isinstance(error, CheckError | JudgeError)
    reasoning = str(error) if ours else f"{type(error).__name__}: {error}"
    return CheckResult(name, "error", None, reasoning, error=error)


def check_text(value: object, what: str) -> str:
    """Validate a string that may not be blank."""
    if not isinstance(value, str):
        raise TypeError(f"{what} is a string, not {value!r}.")
    if is_blank(value):
        raise ValueError(f"{what} may not be blank.")
    return value


_INDENT = " " * 6


def check_timeout(timeout: object) -> float:
    """Validate a time limit."""
    if isinstance(timeout, bool) or not isinstance(timeout, int | float):
        raise TypeError(f"timeout is a number of seconds, not {timeout!r}.")
    if not 0 < timeout < math.inf:
        raise ValueError(f"timeout is a finite number of seconds above 0, not {timeout!r}.")
    return timeout


def raise_unless_passed(result: CheckResult, state: State | None = None) -> None:
    """Raise ``JudgeError`` for an error, and ``AssertionError`` for a failure or an abstention."""
    if result.passed:
        return
    parts = [result_text(result)]
    if state is not None and state != State(None):
        parts.append(state_text(state))
    verdicts = [item.verdict for item in result.walk() if item.verdict is not None]
    parts += dict.fromkeys(origin(str(item.model), item.calibration) for item in verdicts)
    details = printable("\n\n".join(parts))
    if result.status != "error":
        raise CheckAssertionError(f"The check did not pass.\n\n{details}", result)
    causes = [item.error for item in result.walk() if item.error is not None]
    missing = causes and all(isinstance(cause, ModelNotInstalledError) for cause in causes)
    # pytest may be told to skip this error, so it is raised only if the check might have passed.
    if missing and not _bound_to_fail(result):
        headline = printable(str(causes[0]).partition("\n")[0])
        raise ModelNotInstalledError(f"{headline}\n\n{details}") from causes[0]
    cause = next(iter(causes), None)
    raise JudgeError(f"The check could not be carried out.\n\n{details}") from cause


def _bound_to_fail(result: CheckResult) -> bool:
    """Whether it would not pass even if the checks that broke had."""
    if result.status != "error":
        return not result.passed
    return result.needs_all and any(map(_bound_to_fail, result.checks))
