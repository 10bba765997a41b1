"""Checks that ask a model: one criterion, and a cascade of two judges."""

import numbers
from dataclasses import dataclass, replace
from typing import ClassVar, TypeAlias

from localjudge.backends.protocol import DecisionModel, ModelSpec, check_spec
from localjudge.checks.base import Check, Cost, Need, Target
from localjudge.judging.events import IN_CHECK
from localjudge.judging.judge import Judge
from localjudge.judging.results import CheckResult
from localjudge.values.criteria import Criterion
from localjudge.values.state import State
from localjudge.values.verdicts import Verdict

Band: TypeAlias = tuple[float, float]


def criterion(
    text: str | Criterion,
    *,
    threshold: float | None = None,
    band: Band | None = None,
    by: Judge | ModelSpec | None = None,
) -> "CriterionCheck":
    """A model judges that the text satisfies the criterion.

    Args:
        band: If P(yes) lies from ``band[0]`` to ``band[1]``, the check abstains.
        by: Another judge or model than that of the run.
    """
    item = text if isinstance(text, Criterion) else Criterion(text)
    if item.threshold is None:
        item = replace(item, threshold=threshold)
    name = item.text if item.expected else f"not: {item.text}"
    chosen = by if isinstance(by, Judge | None) else check_spec(by)
    return CriterionCheck(name, item, _check_band(band), chosen)


def cascade(
    text: str | Criterion,
    *,
    to: Judge | ModelSpec,
    band: Band | None,
    threshold: float | None = None,
    by: Judge | ModelSpec | None = None,
) -> Check:
    """A criterion that goes ``to`` a second judge only if the first abstains.

    The second verdict is final, and has no band. With ``band=None``, the first judge abstains only
    where its calibration says so, or at exactly 0.5.
    """
    if to is None:
        raise TypeError("A cascade needs a second judge or model: pass to=.")
    first = criterion(text, threshold=threshold, band=band, by=by)
    return _Cascade(first.name, first, criterion(text, threshold=threshold, by=to))


@dataclass(frozen=True)
class CriterionCheck(Check):
    """One criterion, with the judge that it goes to."""

    criterion: Criterion
    band: Band | None
    by: Judge | DecisionModel | str | None

    own_cost: ClassVar[Cost] = Cost.MODEL

    def _own_needs(self) -> tuple[Need, ...]:
        return ("text",) if isinstance(self.by, Judge) else ("text", "judge")

    def _opposite(self, name: str) -> Check:
        turned = replace(self.criterion, expected=not self.criterion.expected)
        return replace(self, name=name, criterion=turned)

    def _verdicts(
        self, target: Target, state: State, asked: list[Criterion]
    ) -> tuple[Verdict, ...]:
        judge, model = (self.by, None) if isinstance(self.by, Judge) else (target.judge, self.by)
        assert judge is not None
        metadata = {IN_CHECK: self.name}
        return judge.evaluate_state(state, asked, model=model, metadata=metadata).verdicts

    def _evaluate(self, target: Target) -> CheckResult:
        if target.state.is_absent:
            target.text()
        (verdict,) = self._verdicts(target, target.state, [self.criterion])
        result = replace(CheckResult.from_verdict(verdict), name=self.name)
        if self.band is None or verdict.corrected:
            return result
        if not self.band[0] <= verdict.probability <= self.band[1]:
            return result
        unsure = f"P(yes) lies in the band from {self.band[0]:g} to {self.band[1]:g}."
        return replace(
            result,
            status="abstain",
            reasoning=f"{unsure} {result.reasoning}".rstrip(),
            verdict=replace(verdict, status="abstain"),
        )


@dataclass(frozen=True)
class _Cascade(Check):
    first: Check
    second: Check

    def _parts(self) -> tuple[Check, ...]:
        return (self.first, self.second)

    def _opposite(self, name: str) -> Check:
        return _Cascade(name, ~self.first, ~self.second)

    def _evaluate(self, target: Target) -> CheckResult:
        results = [self.first.evaluate(target)]
        reasoning = "The second judge was not asked."
        if results[0].status == "abstain":
            results.append(self.second.evaluate(target))
            reasoning = "The first judge was unsure, so the second was asked."
        last = results[-1]
        return CheckResult(self.name, last.status, last.score, reasoning, tuple(results))


def _check_band(band: object) -> Band | None:
    if band is None:
        return None
    if not isinstance(band, tuple | list) or len(band) != 2 or not all(map(_is_number, band)):
        raise TypeError(f"A band is two probabilities, such as (0.3, 0.7), not {band!r}.")
    low, high = map(float, band)
    if not 0 <= low < high <= 1:
        raise ValueError(f"A band rises from 0 or more to 1 or less, unlike {band!r}.")
    return low, high


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
