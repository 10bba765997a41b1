"""Set rows aside before fitting, and certify thresholds on them afterwards."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from localjudge import statistics
from localjudge.calibration import CertifiedThreshold
from localjudge.evaluation.fitting import MANY_CRITERIA
from localjudge.evaluation.scoring import Scored, columns
from localjudge.labels import Example
from localjudge.statistics import Estimate, check_share, passes
from localjudge.values.errors import CalibrationError


@dataclass(frozen=True)
class Bounds:
    """The error rates to guarantee."""

    max_false_pass: float
    max_false_fail: float | None
    confidence: float

    def needed(self, label: int) -> int:
        """How many groups with this label must be set aside."""
        rate = self.max_false_fail if label else self.max_false_pass
        return 0 if rate is None else statistics.groups_needed(rate, self.confidence)


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """A threshold for some criteria together, and what it does to the rows set aside."""

    criteria: tuple[str, ...]
    threshold: CertifiedThreshold
    good_not_passed: Estimate | None
    """The cost: the share of good texts that fail or are unsure."""
    unsure: Estimate | None

    def entries(self) -> list[CertifiedThreshold]:
        """What is stored. A threshold that was measured on a few criteria is for those alone."""
        if len(self.criteria) >= MANY_CRITERIA:
            return [self.threshold]
        return [replace(self.threshold, criterion=name) for name in self.criteria]

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data."""
        fields = {name: v for name, v in vars(self.threshold).items() if name != "criterion"}
        return fields | {
            "criteria": list(self.criteria),
            "good_not_passed": self.good_not_passed and self.good_not_passed.to_dict(),
            "unsure": self.unsure and self.unsure.to_dict(),
        }


def read_bounds(
    max_false_pass: float | None, max_false_fail: float | None, confidence: float
) -> Bounds | None:
    """Validate what was asked for, which may be nothing."""
    check_share(confidence, "The confidence")
    if max_false_pass is None:
        if max_false_fail is not None:
            raise ValueError("A bound on false fails needs one on false passes. Give both.")
        return None
    check_share(max_false_pass, "The highest rate of false passes")
    if max_false_fail is not None:
        check_share(max_false_fail, "The highest rate of false fails")
    return Bounds(max_false_pass, max_false_fail, confidence)


def plan(examples: Sequence[Example], bounds: Bounds | None) -> list[list[Example]]:
    """The sets of yes/no examples that each get a threshold. It looks at no score.

    A criterion with enough examples is a set of its own, if those left still make one together.
    """
    if bounds is None:
        return []
    examples = [example for example in examples if example.question.kind == "yes_no"]
    if shortfall := _shortfall(examples, bounds):
        raise CalibrationError(shortfall)
    by_criterion: dict[str, list[Example]] = defaultdict(list)
    for example in examples:
        by_criterion[example.criterion].append(example)
    own: list[list[Example]] = []
    rest: list[Example] = []
    for alike in sorted(by_criterion.values(), key=len, reverse=True):
        if _shortfall(alike, bounds):
            rest += alike
        else:
            own.append(alike)
    while rest and _shortfall(rest, bounds):
        rest += own.pop()
    return [*own, rest] if rest else own


def set_aside(sets: Sequence[Sequence[Example]], bounds: Bounds | None) -> set[str]:
    """The groups that the fit may not see: half of each kind, or as many as are needed."""
    held: set[str] = set()
    for examples in sets:
        for label in (0, 1):
            groups = sorted(_groups(examples, label), key=_shuffled)
            held.update(groups[: max(bounds.needed(label) if bounds else 0, len(groups) // 2)])
    return held


def certify(
    rows: Sequence[Scored], sets: Sequence[Sequence[Example]], bounds: Bounds | None
) -> tuple[Certificate, ...]:
    """A threshold for each set, from its rows that were set aside, as the judge will answer."""
    by_criterion: dict[str, list[Scored]] = defaultdict(list)
    for row in rows:
        by_criterion[row.example.criterion].append(row)
    scopes = [sorted({example.criterion for example in examples}) for examples in sets]
    return tuple(
        _certify([row for name in names for row in by_criterion[name]], names, bounds)
        for names in scopes
        if bounds
    )


def _certify(rows: Sequence[Scored], criteria: Sequence[str], bounds: Bounds) -> Certificate:
    p, y, groups = columns(rows)
    bad, good, confidence = y == 0, y == 1, bounds.confidence
    least = statistics.pass_threshold(p[bad], bounds.max_false_pass, groups[bad], confidence)
    if least > 1:
        worst = rows[int(np.argmax(p * bad))].example.where
        raise CalibrationError(
            f"No threshold keeps false passes within {bounds.max_false_pass:.1%}: the judge gives "
            f"a probability of 1 to bad texts, such as {worst}. "
            "Check their labels, or reword the criterion."
        )
    # Raising the one and lowering the other keeps both bounds, and never passes a likelier no.
    threshold, fail_below, unsure = max(least, 0.5), None, None
    if (rate := bounds.max_false_fail) is not None:
        fail_below = min(statistics.fail_threshold(p[good], rate, groups[good], confidence), 0.5)
        unsure = statistics.rate((p >= fail_below) & ~passes(p, threshold), groups)
    cost = statistics.rate(~passes(p[good], threshold), groups[good]) if good.any() else None
    certified = CertifiedThreshold(
        threshold=threshold, n=len(np.unique(groups[bad])), fail_below=fail_below, **vars(bounds)
    )
    return Certificate(
        criteria=tuple(criteria), threshold=certified, good_not_passed=cost, unsure=unsure
    )


def _groups(examples: Sequence[Example], label: int) -> set[str]:
    return {example.group for example in examples if example.label == label}


def _shuffled(group: str) -> bytes:
    return hashlib.sha256(f"set aside {group}".encode(errors="surrogatepass")).digest()


def _shortfall(examples: Sequence[Example], bounds: Bounds) -> str | None:
    for label, rate, error, kind in (
        (0, bounds.max_false_pass, "passes", "bad examples (labelled no)"),
        (1, bounds.max_false_fail, "fails", "good examples (labelled yes)"),
    ):
        have, needed = len(_groups(examples, label)), bounds.needed(label)
        if rate is not None and have < needed:
            rows = sum(example.label == label for example in examples)
            grouped = f" ({rows} rows, but those that share a group or a text count once)"
            return (
                f"To bound false {error} by {100 * rate:g}% at {100 * bounds.confidence:g}% "
                f"confidence, {needed} {kind} are needed, and there are {have}"
                f"{grouped if rows > have else ''}. Label {needed - have} more, or allow a higher "
                "rate."
            )
    return None
