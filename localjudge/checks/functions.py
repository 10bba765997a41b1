"""A user's function as a check, and the decorator that puts their assertion in the report."""

import functools
import inspect
import numbers
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, cast, overload

from localjudge.checks.base import (
    Check,
    CheckAssertionError,
    CheckError,
    Cost,
    ExactCheck,
    Finding,
    Need,
    NeitherError,
    Target,
    check_text,
    error_result,
)
from localjudge.judging.assertion import JudgeAssertionError
from localjudge.judging.events import CheckEvent, Transcript, notify, within_check
from localjudge.judging.results import CheckResult
from localjudge.values.criteria import check_threshold
from localjudge.values.data import to_data
from localjudge.values.state import State

__tracebackhide__ = True
__unittest = True
F = TypeVar("F", bound=Callable[..., Any])


_ON_REQUEST = ("given", "sources", "reference", "messages", "workspace", "judge")
_KEYS = ("pass", "score", "reason")
_FORMS = 'Return a bool, a number from 0 to 1, or {"pass": ..., "score": ..., "reason": ...}.'


def function(test: Callable[..., object], *, threshold: float = 0.5) -> Check:
    """Call ``test(text)``, which returns a bool, a score, or ``{pass, score, reason}``.

    It also gets ``given``, ``sources``, ``reference``, ``messages``, ``workspace`` and ``judge``
    if it has parameters of those names. A score passes from ``threshold`` up. An
    ``AssertionError`` is a failure, and any other exception an error.
    """
    if not callable(test):
        raise TypeError(f"function() takes a function, not {test!r}.")
    if inspect.iscoroutinefunction(test):
        raise TypeError("A check cannot await a function. Wrap it in one that calls asyncio.run.")
    name = getattr(test, ASSERTION, None) or getattr(test, "__name__", type(test).__name__)
    takes_text, wanted = _parameters(test, name)
    return _Function(name, test, check_threshold(threshold) or 0.5, takes_text, wanted)


@dataclass(frozen=True)
class _Function(ExactCheck):
    test: Callable[..., object]
    threshold: float
    takes_text: bool
    wanted: tuple[tuple[str, bool], ...]
    """Each parameter to fill in, and whether it has no default."""

    own_cost: ClassVar[Cost] = Cost.WORKSPACE

    def _own_needs(self) -> tuple[Need, ...]:
        needs: tuple[Need, ...] = ("judge", "workspace", "messages", "reference")
        text: tuple[Need, ...] = ("text",) if self.takes_text else ()
        return text + tuple(need for need in needs if (need, True) in self.wanted)

    def _find(self, target: Target) -> Finding:
        arguments = []
        if self.takes_text:
            target.text()
            # A copy, so that a function that changes its argument changes no later check.
            arguments.append(to_data(target.state.text, "the text"))
        context = (target.state.to_dict() if self.wanted else {}) | {
            "reference": target.reference,
            "messages": target.messages and [message.to_dict() for message in target.messages],
            "workspace": target.workspace and target.folder(),
            "judge": target.judge,
        }
        named = {key: context[key] for key, must in self.wanted if must or context[key] is not None}
        try:
            # The checks and named assertions that it calls are parts of this one.
            with within_check():
                returned = self.test(*arguments, **named)
        except SystemExit as error:
            raise CheckError(f"The function called sys.exit({error.code!r}). {_FORMS}") from None
        except BaseException as error:
            if not is_failure(error):
                raise
            if isinstance(error, JudgeAssertionError | CheckAssertionError):
                # It may have abstained or just missed its threshold, which proves no opposite.
                raise NeitherError(str(error)) from None
            return Finding(False, str(error) or "An assertion in the function failed.")
        is_assertion = hasattr(self.test, ASSERTION)
        return finding_of_assertion(returned) if is_assertion else self._read(returned)

    def _read(self, returned: object) -> Finding:
        if isinstance(returned, Mapping):
            return self._read_mapping(returned)
        if isinstance(value := _plain(returned), bool):
            return Finding(value, f"It returned {value}.")
        score = _score(value)
        reasoning = f"It returned {score!r}; the threshold is {self.threshold:g}."
        return Finding(score >= self.threshold, reasoning, score)

    def _read_mapping(self, returned: Mapping[Any, object]) -> Finding:
        # With a misspelt "pass", the score alone would decide.
        if "pass" not in returned and ("score" not in returned or returned.keys() - set(_KEYS)):
            raise CheckError(f"The function returned the keys {list(returned)}. {_FORMS}")
        score = None if returned.get("score") is None else _score(_plain(returned["score"]))
        by_score = None if score is None else score >= self.threshold
        holds = _plain(returned.get("pass", by_score))
        if not isinstance(holds, bool):
            raise CheckError(f'The function returned {holds!r} as "pass". Use True or False.')
        return Finding(holds, str(returned.get("reason") or ""), score)


def _parameters(
    test: Callable[..., object], name: str
) -> tuple[bool, tuple[tuple[str, bool], ...]]:
    try:
        signature = inspect.signature(test)
    except ValueError:  # Some built-in functions do not tell.
        return True, ()
    listed = list(signature.parameters.values())
    takes_text = bool(listed) and listed[0].name not in _ON_REQUEST
    wanted = tuple((p.name, p.default is p.empty) for p in listed if p.name in _ON_REQUEST)
    try:
        signature.bind(*[""] * takes_text, **dict(wanted))
    except TypeError as error:
        raise TypeError(
            f"Cannot call {name}: {error}. A function takes the text first, "
            f"and any of {', '.join(_ON_REQUEST)} by name."
        ) from None
    return takes_text, wanted


def _plain(value: Any) -> object:
    """NumPy's bool is no bool, so its scalars become Python's."""
    return value.item() if getattr(value, "shape", None) == () else value


def _score(value: object) -> float:
    if not isinstance(value, numbers.Real):
        if inspect.iscoroutine(value):
            value.close()
        found = "None" if value is None else f"a value of type {type(value).__name__}"
        raise CheckError(f"The function returned {found}. {_FORMS}")
    if not 0 <= float(value) <= 1:  # Also true of NaN.
        raise CheckError(f"The function returned the score {value}. {_FORMS}")
    return float(value)


ASSERTION = "__localjudge_assertion__"
"""The attribute that holds a decorated function's name."""


@overload
def assertion(name: F) -> F: ...
@overload
def assertion(name: str) -> Callable[[F], F]: ...
def assertion(name: str | Callable[..., Any]) -> Callable[..., Any]:
    """Name a function that asserts, and report each call with the text that it returns.

    It passes if it returns a string, ``None`` or ``True``. What it raises is reported and raised
    again, and ``False`` raises ``AssertionError``.
    """
    if callable(name):
        return _decorate(name.__name__, name)
    return functools.partial(_decorate, check_text(name, "An assertion's name"))


def is_failure(error: BaseException) -> bool:
    """Whether it says that the text failed. ``pytest.fail`` raises no ``AssertionError``."""
    kind = type(error)
    return isinstance(error, AssertionError) or (
        kind.__name__ == "Failed" and not isinstance(error, Exception)
    )


def finding_of_assertion(returned: object) -> Finding:
    """What an assertion meant by returning this."""
    if returned is None or isinstance(returned, str):
        return Finding(True, returned or "")
    if isinstance(returned, bool):
        return Finding(returned, f"It returned {returned}.")
    # A score or a failed result is no exception, and must not be reported as a pass.
    raise CheckError(
        f"The assertion returned a value of type {type(returned).__name__}. "
        "Assert on that value, and return a string or nothing."
    )


def _decorate(name: str, test: F) -> F:
    if inspect.isgeneratorfunction(test) or inspect.isasyncgenfunction(test):
        raise TypeError(f"{name!r} is a generator, so calling it would assert nothing.")

    @functools.wraps(test)
    def call(*args: Any, **kwargs: Any) -> Any:
        with _reported(name, [*args, *kwargs.values()]) as conclude:
            return conclude(test(*args, **kwargs))

    @functools.wraps(test)
    async def call_async(*args: Any, **kwargs: Any) -> Any:
        with _reported(name, [*args, *kwargs.values()]) as conclude:
            return conclude(await test(*args, **kwargs))

    wrapper = call_async if inspect.iscoroutinefunction(test) else call
    setattr(wrapper, ASSERTION, name)
    return cast(F, wrapper)


@contextmanager
def _reported(name: str, arguments: list[object]) -> Iterator[Callable[[object], object]]:
    conversation = next((item for item in arguments if isinstance(item, Transcript)), None)
    state = State(arguments[0]) if arguments and isinstance(arguments[0], str) else None

    def report(result: CheckResult) -> None:
        notify(CheckEvent(result, None if conversation is not None else state, conversation))

    def conclude(returned: object) -> object:
        try:
            finding = finding_of_assertion(returned)
        except CheckError as error:
            raise TypeError(str(error)) from None
        if not finding.holds:
            raise AssertionError(f"The assertion {name!r} returned False.")
        report(CheckResult(name, "pass", 1.0, finding.reasoning))
        return returned

    try:
        yield conclude
    except BaseException as error:
        if is_failure(error):
            report(CheckResult(name, "fail", 0.0, str(error)))
        elif isinstance(error, Exception):
            report(error_result(name, error))
        raise
