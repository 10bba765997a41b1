"""Fit a calibration to labelled examples, and certify its thresholds."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from localjudge.calibration import Calibration, recalibrate
from localjudge.evaluation import certifying, provenance
from localjudge.evaluation.candidates import LABELS_FOR_HEAD, methods
from localjudge.evaluation.certifying import Certificate
from localjudge.evaluation.figures import columns
from localjudge.evaluation.outcomes import FitOutcome, badly_ranked, contrast, missing_heads
from localjudge.evaluation.samples import Sample
from localjudge.evaluation.scoring import Progress, Scored, Unjudged, by_type, check_judge, score
from localjudge.evaluation.selection import FOLDS, select_and_check
from localjudge.evaluation.starting import find_start, merge_thresholds
from localjudge.evaluation.wording import TYPE_NAMES, describe_calibration
from localjudge.judging.judge import Judge
from localjudge.labels import Example, Labels, LabelSource, read_labels
from localjudge.values.errors import CalibrationError

_NO_BETTER = "the new one is not clearly better"


@dataclass(frozen=True, kw_only=True)
class CalibrationResult:
    """A calibration, and how it came about. ``print`` it for a summary."""

    calibration: Calibration = field(repr=False)
    labels: str
    outcomes: tuple[FitOutcome, ...]
    """One for each type of question in the labels."""
    certificates: tuple[Certificate, ...]
    unjudged: tuple[Unjudged, ...] = field(repr=False)
    notes: tuple[str, ...]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the calibration, for ``Judge(calibration=path)``."""
        self.calibration.save(path)

    def __str__(self) -> str:
        return describe_calibration(self)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, without the fits themselves."""
        return {
            "format": "localjudge-calibration-result",
            "version": 1,
            "labels": self.labels,
            "model": self.calibration.model.name,
            "calibration": self.calibration.name,
            "outcomes": [outcome.to_dict() for outcome in self.outcomes],
            "certificates": [certificate.to_dict() for certificate in self.certificates],
            "unjudged": [row.to_dict() for row in self.unjudged],
            "notes": list(self.notes),
        }


def calibrate(
    labels: LabelSource,
    judge: Judge | None = None,
    *,
    name: str = "custom",
    max_false_pass: float | None = None,
    max_false_fail: float | None = None,
    confidence: float = 0.95,
    head: bool = False,
    progress: Progress | None = None,
) -> CalibrationResult:
    """Fit the judge's probabilities to labels. The old fit stays unless a new one beats it.

    Args:
        labels: A file or a list of labels.
        judge: Gives the model, and the calibration to start from.
        name: What results call the calibration.
        max_false_pass: Certify a threshold that at most this share of bad texts reach.
        max_false_fail: Also certify one that at most this share of good texts fall below.
            Between the two a verdict abstains.
        confidence: The chance that a certified threshold keeps its bound.
        head: Also try a linear head on hidden states for each criterion with 100 rows or more.
        progress: Called with the number of rows judged and the number of all rows.

    Raises:
        CalibrationError: The labels have one class only, or are too few for a guarantee.
    """
    judge, read = check_judge(judge), read_labels(labels)
    bounds = certifying.read_bounds(max_false_pass, max_false_fail, confidence)
    # Before the model's work, which may take an hour, and again for the rows that it could read.
    _refuse_one_class(read.examples)
    certifying.plan(read.examples, bounds)
    start = find_start(judge, read, name)
    with_heads = _head_criteria(read) if head else set()
    scores = score(read, judge.using(calibration=start.calibration), progress, with_heads)
    examples = [row.example for row in scores.rows]
    _refuse_one_class(examples)
    sets = certifying.plan(examples, bounds)
    aside = certifying.set_aside(sets, bounds)

    calibration, outcomes, held = start.calibration, [], []
    for kind, rows in by_type(scores.rows).items():
        out = [row for row in rows if kind == "yes_no" and row.example.group in aside]
        usable = [row for row in rows if kind != "yes_no" or row.example.group not in aside]
        calibration, outcome = _fit(calibration, kind, usable, head)
        outcome = replace(outcome, n=len(rows))
        if out:
            held = [_under(calibration, row) for row in out]
            if outcome.method:
                outcome = replace(outcome, **contrast(columns(out)[0], *columns(held)))
        outcomes.append(outcome)

    certificates = certifying.certify(held, sets, bounds)
    thresholds, dropped = merge_thresholds(calibration, start.previous, certificates)
    free = [row for row in scores.rows if row.example.group not in aside]
    notes = [
        *read.notes,
        *start.notes,
        *scores.notes,
        *dropped,
        *missing_heads(free, with_heads, calibration, start.previous),
        *badly_ranked(scores.rows, calibration, with_heads),
    ]
    return CalibrationResult(
        calibration=replace(calibration, thresholds=thresholds),
        labels=read.name,
        outcomes=tuple(outcomes),
        certificates=certificates,
        unjudged=scores.unjudged,
        notes=tuple(notes),
    )


def _has_classes(examples: Sequence[Example]) -> bool:
    return len({example.answer_name(example.label) for example in examples}) > 1


def _refuse_one_class(examples: Sequence[Example]) -> None:
    kinds = {example.question.kind for example in examples}
    if not any(_has_classes([e for e in examples if e.question.kind == kind]) for kind in kinds):
        first = examples[0]
        raise CalibrationError(
            f"The labels have only one class: every {TYPE_NAMES[first.question.kind].lower()} row "
            f"is labelled {first.answer_name(first.label)!r}. Add rows with another answer."
        )


def _head_criteria(labels: Labels) -> set[str]:
    counts = Counter(e.criterion for e in labels if e.question.kind == "yes_no")
    if not (criteria := {name for name, count in counts.items() if count >= LABELS_FOR_HEAD}):
        raise CalibrationError(
            f"A head needs {LABELS_FOR_HEAD} rows for one yes/no criterion, and the most are "
            f"{max(counts.values(), default=0)}. Label more, or calibrate without a head."
        )
    return criteria


def _fit(
    start: Calibration, kind: str, rows: Sequence[Scored], head: bool
) -> tuple[Calibration, FitOutcome]:
    """The calibration with better fits for one type, if these rows give any."""
    examples = [row.example for row in rows]
    if len({example.group for example in examples}) < FOLDS:
        reason = f"fewer than {FOLDS} groups are free to fit on"
        return start, FitOutcome(type=kind, n=len(rows), reason=reason)
    if not _has_classes(examples):
        reason = "the rows that are free to fit on have only one class"
        return start, FitOutcome(type=kind, n=len(rows), reason=reason)
    sample = Sample(rows)
    old = {(fit.reading, fit.criterion): fit for fit in start.fits if fit.type == kind}
    chosen = select_and_check(sample, old, methods(sample, head))
    before, labels, groups = columns(rows)
    after = np.where(sample.negated, 1 - chosen.left_out.T, chosen.left_out.T).T
    figures = contrast(before, after, labels, groups)
    # A server's own calibration is not among the old fits, but it is in its answers.
    if chosen.method is None or figures["change"].value >= 0:
        return start, FitOutcome(type=kind, n=len(rows), reason=_NO_BETTER, **figures)
    calibration = provenance.with_fits(start, kind, chosen.fits.values(), examples)
    return calibration, FitOutcome(type=kind, n=len(rows), method=chosen.method, **figures)


def _under(calibration: Calibration, row: Scored) -> Scored:
    """The row as a judge with this calibration will answer it, to the last bit."""
    return replace(row, answer=recalibrate(row.example.question, row.answer, calibration))
