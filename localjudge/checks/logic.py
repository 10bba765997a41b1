"""Checks made of checks: ``all_of``, ``any_of``, ``not_`` and juries."""

import math
import numbers
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from localjudge.checks.base import Check, Target
from localjudge.checks.functions import function
from localjudge.checks.judged import criterion
from localjudge.judging.results import CheckResult
from localjudge.values.criteria import Criterion, check_threshold
from localjudge.values.verdicts import Status

CheckLike: TypeAlias = Check | str | Criterion | Callable[..., object]
Checks: TypeAlias = CheckLike | Iterable[CheckLike]

_ALL, _ANY = "all of", "any of"
_DECIDES_ALL: tuple[Status, ...] = ("error", "fail", "abstain", "pass")
_DECIDES_ANY: tuple[Status, ...] = ("pass", "error", "abstain", "fail")
_DECIDES_NOT_ALL: tuple[Status, ...] = ("error", "pass", "abstain", "fail")
_COUNTED = {"pass": "passed", "fail": "failed", "abstain": "abstained", "error": "could not run"}


def all_of(*checks: Checks, run_all: bool = False) -> Check:
    """Every check passes. A string is a criterion, and a function is a check too.

    Cheap checks run first, and after a failure the dearer ones are left out, unless ``run_all``.
    """
    return _Group(_ALL, read_checks(*checks), True, run_all)


def any_of(*checks: Checks, run_all: bool = False) -> Check:
    """At least one check passes. Cheap checks run first, until one passes, unless ``run_all``."""
    return _Group(_ANY, read_checks(*checks), False, run_all)


def not_(check: CheckLike) -> Check:
    """The opposite holds, as ``~check``. An abstention or an error stays what it is."""
    return ~as_check(check)


def as_check(item: object) -> Check:
    """A check as it is, a string or ``Criterion`` as a criterion, a function as a function."""
    if isinstance(item, Check):
        return item
    if isinstance(item, str | Criterion):
        return criterion(item)
    if not callable(item):
        raise TypeError(f"A check is a Check, a criterion or a function, not {item!r}.")
    if getattr(item, "__module__", None) in (
        "localjudge.checks.text",
        "localjudge.checks.retrieval",
    ):
        raise TypeError(f"{item!r} makes a check. Call it, with its arguments.")
    return function(item)


def read_checks(*checks: Checks) -> tuple[Check, ...]:
    """Validate checks, given one by one or in lists. There must be at least one."""
    items: list[object] = []
    for entry in checks:
        if isinstance(entry, set | frozenset):
            raise TypeError("Checks run and are weighted in order, so pass a list, not a set.")
        if isinstance(entry, Iterable) and not isinstance(entry, str | bytes | Mapping):
            items.extend(entry)
        else:
            items.append(entry)
    if not items:
        raise ValueError("There are no checks. Pass at least one.")
    return tuple(map(as_check, items))


def one_check(*checks: Checks) -> Check:
    """The only check, or ``all_of`` several."""
    listed = read_checks(*checks)
    return listed[0] if len(listed) == 1 else all_of(listed)


def tally(results: Iterable[CheckResult]) -> str:
    """As in "2 passed, 1 abstained"."""
    found: Counter[str] = Counter(result.status for result in results)
    return ", ".join(f"{found[key]} {word}" for key, word in _COUNTED.items() if found[key])


def conjunction(name: str, results: Sequence[CheckResult]) -> CheckResult:
    """Results that must all pass, as one. Its status and its score are the worst among them."""
    return _combined(name, results, _DECIDES_ALL, min)


def disjunction(name: str, results: Sequence[CheckResult]) -> CheckResult:
    """The negation of a conjunction, from its negated results: one must pass."""
    return _combined(name, results, _DECIDES_NOT_ALL, max)


def _combined(
    name: str,
    results: Sequence[CheckResult],
    order: tuple[Status, ...],
    pick: Callable[[list[float]], float],
) -> CheckResult:
    status = min((result.status for result in results), key=order.index)
    scores = [r.score for r in results if r.status == status and r.score is not None]
    score = pick(scores) if scores else None
    reasoning, needs_all = f"{tally(results)}.", order == _DECIDES_ALL
    return CheckResult(name, status, score, reasoning, tuple(results), needs_all=needs_all)


@dataclass(frozen=True)
class _Group(Check):
    checks: tuple[Check, ...]
    needs_all: bool
    run_all: bool
    negated: bool = False

    def _parts(self) -> tuple[Check, ...]:
        return self.checks

    def _opposite(self, name: str) -> Check:
        name = {_ALL: _ANY, _ANY: _ALL}.get(self.name, name)
        opposites = tuple(~check for check in self.checks)
        return _Group(name, opposites, not self.needs_all, self.run_all, not self.negated)

    def _evaluate(self, target: Target) -> CheckResult:
        ordered = sorted(self.checks, key=lambda check: check.cost)
        results: list[CheckResult] = []
        for index, check in enumerate(ordered):
            if index and not self.run_all and self._settled(results, ordered[index - 1], check):
                break
            results.append(check.evaluate(target))
        # An error makes `all_of` an error, and negating it may not turn that into a pass.
        decides_any = _DECIDES_NOT_ALL if self.negated else _DECIDES_ANY
        order, pick = (_DECIDES_ALL, min) if self.needs_all else (decides_any, max)
        skipped = tuple(check.name for check in ordered[len(results) :])
        return replace(_combined(self.name, results, order, pick), skipped=skipped)

    def _settled(self, results: list[CheckResult], last: Check, following: Check) -> bool:
        if not self.needs_all and not self.negated:
            return results[-1].passed
        decisive = ("fail" if self.needs_all else "pass", "error")
        # Checks of one cost all run, so that a failure lists everything that is as cheap to know.
        return following.cost > last.cost and any(r.status in decisive for r in results)


Rule: TypeAlias = Literal["majority", "consensus", "weighted mean", "median"]

# Enough to keep every real difference, and to let the mean of 0.7 and 0.9 reach 0.8.
_DIGITS = 12


def majority(*checks: Checks, weights: Sequence[float] | None = None) -> Check:
    """More than half of the members pass, or of their weight."""
    return _jury("majority", checks, weights)


def consensus(*checks: Checks) -> Check:
    """Passes if all members pass, fails if all fail, and abstains if they differ."""
    return _jury("consensus", checks)


def weighted_mean(
    *checks: Checks, weights: Sequence[float] | None = None, threshold: float = 0.5
) -> Check:
    """The weighted mean of the members' scores reaches ``threshold``."""
    return _jury("weighted mean", checks, weights, threshold)


def median(*checks: Checks, threshold: float = 0.5) -> Check:
    """The median of the members' scores reaches ``threshold``."""
    return _jury("median", checks, None, threshold)


def _jury(
    rule: Rule,
    checks: tuple[Checks, ...],
    weights: Sequence[float] | None = None,
    threshold: float = 0.5,
) -> Check:
    members = read_checks(*checks)
    weights = [1.0] * len(members) if weights is None else list(weights)
    if len(weights) != len(members):
        raise ValueError(f"There are {len(members)} checks, but {len(weights)} weights.")
    for weight in weights:
        if isinstance(weight, bool) or not isinstance(weight, numbers.Real):
            raise TypeError(f"A weight is a number, not {weight!r}.")
        if not 0 < float(weight) < math.inf:
            raise ValueError(f"A weight is a finite number above 0, not {weight!r}.")
    shares = tuple(float(weight / max(weights)) for weight in weights)
    return _Jury(rule, members, rule, shares, check_threshold(threshold) or 0.5)


@dataclass(frozen=True)
class _Jury(Check):
    """Several checks decide one matter, and all of them run.

    One error makes the result an error. A member that abstains might have gone either way, so the
    jury decides only if it would decide the same in both cases. A tie abstains.
    """

    members: tuple[Check, ...]
    rule: Rule
    weights: tuple[float, ...]
    threshold: float
    negated: bool = False

    def _parts(self) -> tuple[Check, ...]:
        return self.members

    def _opposite(self, name: str) -> Check:
        opposites = tuple(~member for member in self.members)
        return replace(self, name=name, members=opposites, negated=not self.negated)

    def _evaluate(self, target: Target) -> CheckResult:
        results = tuple(member.evaluate(target) for member in self.members)
        counted = f"{tally(results)}."
        if any(result.status == "error" for result in results):
            return CheckResult(self.name, "error", None, counted, results)
        low, high = (self._pooled(results, unknown) for unknown in (0.0, 1.0))
        worst, best = self._status(low), self._status(high)
        status = worst if worst == best else "abstain"
        if worst != best:
            counted += " The outcome hangs on those that abstained."
        elif status == "abstain":
            counted += " They do not agree." if self.rule == "consensus" else " It is a tie."
        if self.rule in ("weighted mean", "median"):
            value = f"{low:.4g}" if low == high else f"between {low:.4g} and {high:.4g}"
            counted += f" The {self.rule} is {value}; the threshold is {self.threshold:g}."
        return CheckResult(self.name, status, low, counted, results)

    def _pooled(self, results: Sequence[CheckResult], unknown: float) -> float:
        """The members' votes or scores as one number, with ``unknown`` for each abstention."""
        votes = self.rule in ("majority", "consensus")
        values = [
            unknown if r.status == "abstain" else float(r.passed) if votes else r.score or 0.0
            for r in results
        ]
        if self.rule == "median":
            return round(statistics.median(values), _DIGITS)
        return round(statistics.fmean(values, self.weights), _DIGITS)

    def _status(self, value: float) -> Status:
        if self.rule == "consensus":
            return "pass" if value == 1 else "fail" if value == 0 else "abstain"
        if value == self.threshold == 0.5:
            return "abstain"
        # Under a threshold below 0.5, a jury and its negation would otherwise both pass.
        opposed = self.negated and round(1 - value, _DIGITS) >= self.threshold
        return "pass" if value >= self.threshold and not opposed else "fail"
