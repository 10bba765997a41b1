"""Checks of an application whose output differs from run to run."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

from localjudge.checks.base import Check, Cost, Need, Target, error_result
from localjudge.checks.logic import Checks, one_check, tally
from localjudge.judging.results import CheckResult, Subject
from localjudge.values.data import check_whole
from localjudge.values.state import State, make_state
from localjudge.values.verdicts import Status

_OF_THE_CALLER = ("judge", "workspace")


def repeat(
    make: Callable[..., object], *checks: Checks, runs: int = 5, at_least: int | None = None
) -> Check:
    """Call ``make`` for an output ``runs`` times. The checks pass on ``at_least`` so many, or all.

    If ``make`` needs an argument, it gets ``given``. It returns the output, or a ``State`` that
    holds it with what belongs to that run, such as the sources that were retrieved.
    """
    if not callable(make):
        raise TypeError(f"repeat() first takes the function that makes an output, not {make!r}.")
    if inspect.iscoroutinefunction(make):
        raise TypeError("A check cannot await a function. Wrap it in one that calls asyncio.run.")
    needed = check_whole(runs, "runs") if at_least is None else check_whole(at_least, "at_least")
    if not 1 <= needed <= check_whole(runs, "runs"):
        raise ValueError(f"runs is 1 or more, and at_least from 1 to runs: not {needed} of {runs}.")
    name = f"passes in at least {needed} of {runs} runs"
    return _Repeat(name, make, _needs_argument(make), one_check(*checks), runs, needed)


def _needs_argument(make: Callable[..., object]) -> bool:
    try:
        inspect.signature(make).bind()
    except TypeError:
        return True
    except ValueError:  # Some built-in functions do not tell.
        pass
    return False


@dataclass(frozen=True)
class _Repeat(Check):
    make: Callable[..., object]
    takes_given: bool
    check: Check
    runs: int
    at_least: int

    own_cost: ClassVar[Cost] = Cost.WORKSPACE

    def needs(self) -> dict[Need, str]:
        """The rest may come with each output."""
        return {need: name for need, name in super().needs().items() if need in _OF_THE_CALLER}

    def validate(self, target: Target) -> None:
        if target.state.text is not None:
            raise ValueError(f"{self.name!r} makes its own texts. Pass the question as given=.")
        super().validate(target)

    def _parts(self) -> tuple[Check, ...]:
        return (self.check,)

    def _opposite(self, name: str) -> Check:
        return replace(self, name=name, check=~self.check, at_least=self.runs - self.at_least + 1)

    def _evaluate(self, target: Target) -> CheckResult:
        results = tuple(self._once(f"run {n}", target) for n in range(1, self.runs + 1))
        count = [result.status for result in results].count
        if count("error"):
            return CheckResult(self.name, "error", None, f"{tally(results)}.", results)
        status: Status = "pass" if count("pass") >= self.at_least else "fail"
        if status == "fail" and count("pass") + count("abstain") >= self.at_least:
            status = "abstain"
        return CheckResult(
            self.name, status, count("pass") / self.runs, f"{tally(results)}.", results
        )

    def _once(self, name: str, target: Target) -> CheckResult:
        try:
            state = self._output(target.state)
            self.check.validate(own := Target.of(state, target.judge, target.workspace))
        except Exception as error:
            return error_result(name, error)
        result = self.check.evaluate(own)
        shown = Subject(state.text)
        return CheckResult(name, result.status, checks=(result,), subject=shown, state=state)

    def _output(self, context: State) -> State:
        if self.takes_given and context.given is None:
            raise ValueError("The function takes an argument. Pass that as `given`.")
        made = self.make(*[context.keyed()["given"]] * self.takes_given)
        own = vars(made) if isinstance(made, State) else {"text": made}
        fields = vars(context) | {name: value for name, value in own.items() if value is not None}
        seen = context.images + (made.images if isinstance(made, State) else ())
        images = [image for image in seen if not image.given]
        shown = fields["given"], fields["sources"], fields["reference"]
        return make_state(own["text"], *shown, images=images, reasoning=context.reasoning)
