"""Fit a calibration to labelled examples, and say what came of it."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from localjudge import statistics
from localjudge.backends.protocol import describe, shipped_calibration, shown_state
from localjudge.calibration import Calibration, CertifiedThreshold, Head, raw_logits, recalibrate
from localjudge.evaluation import certifying
from localjudge.evaluation.certifying import Certificate
from localjudge.evaluation.fitting import (
    FOLDS,
    LABELS_FOR_HEAD,
    Sample,
    fits_that_saw,
    methods,
    select_and_check,
    with_fits,
)
from localjudge.evaluation.scoring import (
    PROMISING_AUROC,
    TYPE_NAMES,
    Progress,
    Scored,
    Unjudged,
    aligned,
    by_type,
    check_judge,
    columns,
    joined,
    mean_estimate,
    ranking_doubt,
    remarks,
    resamples_for,
    score,
    section,
    short_line,
)
from localjudge.judging.judge import Judge
from localjudge.judging.message import counted
from localjudge.judging.route import Route
from localjudge.labels import Example, Labels, LabelSource, read_labels
from localjudge.statistics import Estimate, Floats, Ints, losses
from localjudge.values.errors import CalibrationError

_ROWS_TO_TELL = 20
_CRITERIA_NAMED = 10


@dataclass(frozen=True, kw_only=True)
class Quality:
    """How good some probabilities are. Accuracy is at a threshold of 0.5."""

    n: int
    log_loss: float
    brier: float
    ece: float
    ece_floor: float
    accuracy: float

    @classmethod
    def of(cls, probabilities: Floats, labels: Ints) -> Self:
        """Measure these rows."""
        return cls(
            n=len(labels),
            log_loss=statistics.log_loss(probabilities, labels),
            brier=statistics.brier(probabilities, labels),
            ece=statistics.ece(probabilities, labels),
            ece_floor=statistics.ece_floor(probabilities),
            accuracy=statistics.accuracy(probabilities, labels),
        )


@dataclass(frozen=True, kw_only=True)
class FitOutcome:
    """The old fit against the new one, on rows that neither has seen."""

    type: str
    n: int
    method: str | None = None
    """``None`` if the old fit was kept."""
    reason: str | None = None
    """Why the old fit was kept."""
    before: Quality | None = None
    after: Quality | None = None
    change: Estimate | None = None
    """The new log loss less the old, with a 95% interval by group."""

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data."""
        return asdict(self)


def contrast(before: Floats, after: Floats, labels: Ints, groups: Ints) -> dict[str, Any]:
    """The fields of an outcome that compare two sets of probabilities for the same rows."""
    changes = losses(after, labels) - losses(before, labels)
    return {
        "before": Quality.of(before, labels),
        "after": Quality.of(after, labels),
        "change": mean_estimate(changes, groups, resamples_for(len(labels))),
    }


def badly_ranked(
    rows: Sequence[Scored], calibration: Calibration, heads_tried: Collection[str] = ()
) -> list[str]:
    """A map keeps the order of the probabilities, so it cannot mend a judge that is at chance."""
    headed = _headed(calibration)
    criteria: dict[str, list[Scored]] = defaultdict(list)
    for row in by_type(rows).get("yes_no", ()):
        criteria[row.example.criterion].append(row)
    notes = []
    for criterion, alike in criteria.items():
        if len(alike) >= _ROWS_TO_TELL and criterion not in headed:
            p, labels, groups = columns(alike)
            if statistics.auroc(p, labels) < PROMISING_AUROC:
                doubt = ranking_doubt(statistics.auroc_estimate(p, labels, groups, 200))
                notes.append(
                    f"{alike[0].wording}: {doubt or 'The judge ranks it badly.'} "
                    + _ranking_remedy(len(alike), criterion in heads_tried)
                )
    return notes


def beyond_calibration(rows: Sequence[Scored], calibration: Calibration) -> list[str]:
    """Name the criteria with mistakes that no map can mend, if the calibration mends none."""
    if not (rows := by_type(rows).get("yes_no", [])):
        return []
    before, labels, _ = columns(rows)
    p = columns([_under(calibration, row) for row in rows])[0]
    if statistics.accuracy(p, labels) > statistics.accuracy(before, labels):
        return []
    yes = labels == 1
    outranked = np.where(yes, p <= p[~yes].max(initial=-1), p >= p[yes].min(initial=2))
    wrong = outranked & np.where(yes, p < 0.5, p > 0.5)
    counts = Counter(row.wording for row, is_wrong in zip(rows, wrong, strict=True) if is_wrong)
    if not counts:
        return []
    sizes = Counter(row.wording for row in rows)
    lines = [
        f"{short_line(wording)} ({count:,} of {sizes[wording]:,} wrong)"
        for wording, count in counts.most_common(_CRITERIA_NAMED)
    ]
    more = [f"and {len(counts) - len(lines):,} more"] * (len(counts) > len(lines))
    title = (
        f"Calibration cannot mend {counted(counts.total(), 'verdict')}: the judge ranks a text "
        "labelled no above one labelled yes, and a calibration keeps that order. To overrule just "
        "these verdicts, use the labels as `corrections`. For new texts, reword:"
    )
    return [section(title, lines + more)]


def _ranking_remedy(rows: int, head_tried: bool) -> str:
    others = "reword it, or try another model."
    if head_tried:
        return f"Label more rows for a head, {others}"
    more = f"label {LABELS_FOR_HEAD} rows or more and " * (rows < LABELS_FOR_HEAD)
    return f"Only a head can change the ranking: {more}calibrate with --head. Or {others}"


def missing_heads(
    free: Sequence[Scored], asked: Collection[str], new: Calibration, previous: Calibration | None
) -> list[str]:
    """Why a criterion has no head, if one was asked for or it had one.

    ``free`` are the rows that the fit could use.
    """
    sizes = Counter(
        (row.example.criterion, raw.reading)
        for row in by_type(free).get("yes_no", ())
        if not (raw := raw_logits(row.answer)).certain
    )
    notes = []
    for criterion in sorted({*asked, *_headed(previous)} - _headed(new)):
        most = max((n for (name, _), n in sizes.items() if name == criterion), default=0)
        if criterion not in asked:
            why = "Its head had seen these rows, and is dropped. Give --head to fit it again."
        elif most < LABELS_FOR_HEAD:
            why = (
                f"A head needs {LABELS_FOR_HEAD} rows that are read in one way and not set aside "
                f"for a guarantee, and there are {most:,}."
            )
        else:
            why = "A head was tried, and did not win on rows left out."
        notes.append(f"{criterion}: {why}")
    return notes


def _headed(calibration: Calibration | None) -> set[str]:
    fits = calibration.fits if calibration else ()
    return {fit.criterion for fit in fits if fit.criterion and isinstance(fit.map, Head)}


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
        head: Also try a linear head on features for each criterion with 100 rows or more.
        progress: Called with the number of rows judged and the number of all rows.

    Raises:
        CalibrationError: The labels have one class only, or are too few for a guarantee.
    """
    judge, read = check_judge(judge), read_labels(labels)
    judge = _one_model(judge, read)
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
        *beyond_calibration(scores.rows, calibration),
    ]
    return CalibrationResult(
        calibration=replace(calibration, thresholds=thresholds),
        labels=read.name,
        outcomes=tuple(outcomes),
        certificates=certificates,
        unjudged=scores.unjudged,
        notes=tuple(notes),
    )


def _one_model(judge: Judge, labels: Labels) -> Judge:
    """A judge whose own model answers every row, since a calibration is for one model."""
    seen = {bool(shown_state(example.state, example.question).images) for example in labels}
    if True in seen and (vision := Route(judge.settings).vision):
        if False in seen:
            raise CalibrationError(
                f"The rows with images go to {vision.name} and the others do not, and a "
                "calibration is for one model. Calibrate on each kind apart."
            )
        judge = judge.using(model=vision.choice)
    return judge.using(fallback_model=False)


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
    calibration = with_fits(start, kind, chosen.fits.values(), examples)
    return calibration, FitOutcome(type=kind, n=len(rows), method=chosen.method, **figures)


def _under(calibration: Calibration, row: Scored) -> Scored:
    """The row as a judge with this calibration will answer it, to the last bit."""
    return replace(row, answer=recalibrate(row.example.question, row.answer, calibration))


@dataclass(frozen=True)
class Start:
    """Fits that have seen none of the labels, and the user's calibration that they come from."""

    calibration: Calibration
    previous: Calibration | None
    notes: tuple[str, ...]


def find_start(judge: Judge, labels: Labels, name: str) -> Start:
    """The model's shipped fits, under those of the judge's own calibration.

    A fit that has seen any of these labels would beat every honest rival, so it is made anew.
    """
    shipped = shipped_calibration(judge.model)
    fits = list(shipped.fits) if shipped else []
    previous, notes = None, []
    try:
        previous = Route(judge.settings).calibration
    except CalibrationError:
        chosen = judge.settings.calibration
        if isinstance(chosen, Calibration) or (not isinstance(chosen, bool) and chosen.exists()):
            notes.append("The earlier calibration does not suit this model, and was not built on.")
    if previous:
        seen = fits_that_saw(previous, labels)
        fits += [fit for fit in previous.fits if fit not in seen]
        if seen:
            notes.append(
                "The earlier calibration has seen some of these rows, so they were fitted anew."
            )
    latest = {(fit.type, fit.reading, fit.criterion): fit for fit in fits}
    start = Calibration(name, describe(judge.model), list(latest.values()))
    return Start(replace(start, notes=previous.notes if previous else {}), previous, tuple(notes))


def merge_thresholds(
    new: Calibration, previous: Calibration | None, certificates: Sequence[Certificate]
) -> tuple[list[CertifiedThreshold], list[str]]:
    """The new thresholds, and the earlier ones whose probabilities have not changed."""
    entries = {entry.criterion: entry for one in certificates for entry in one.entries()}
    covered = {criterion for one in certificates for criterion in one.criteria}
    dropped = []
    for entry in previous.thresholds if previous else ():
        if previous and entry.criterion not in covered and entry.criterion not in entries:
            if _maps(previous, entry.criterion) == _maps(new, entry.criterion):
                entries[entry.criterion] = entry
            else:
                dropped.append(
                    f"The threshold certified for {entry.criterion or 'all criteria'} is dropped, "
                    "as its probabilities have changed. Certify it again with --max-false-pass."
                )
    return list(entries.values()), dropped


def _maps(calibration: Calibration, criterion: str | None) -> dict[object, object]:
    """The maps that may apply to a criterion, or to any."""
    return {
        (fit.reading, fit.criterion): fit.map
        for fit in calibration.fits
        if fit.type == "yes_no" and (criterion is None or fit.criterion in (None, criterion))
    }


def describe_calibration(result: CalibrationResult) -> str:
    """What was fitted and certified, with figures from rows that the fit did not see."""
    parts = [f"Calibrating {result.calibration.model.name} on {result.labels}."]
    parts += [_outcome(outcome) for outcome in result.outcomes]
    parts += [_certificate(certificate) for certificate in result.certificates]
    return joined([*parts, *remarks(result.unjudged, result.notes)])


def _outcome(outcome: FitOutcome) -> str:
    title = f"{TYPE_NAMES[outcome.type]}, {counted(outcome.n, 'row')}: "
    if outcome.method is None:
        title += f"kept the old fit, as {outcome.reason}."
    else:
        title += f"fitted by {outcome.method}."
    before, after = outcome.before, outcome.after
    if not (before and after):
        return title
    rows = [
        (
            f"on {counted(before.n, 'row')} left out",
            "before",
            "after" if outcome.method else "new fit",
        ),
        ("log loss", f"{before.log_loss:.3f}", f"{after.log_loss:.3f}"),
        ("Brier", f"{before.brier:.3f}", f"{after.brier:.3f}"),
        ("ECE (noise floor)", *(f"{q.ece:.3f} ({q.ece_floor:.3f})" for q in (before, after))),
        ("accuracy", f"{before.accuracy:.1%}", f"{after.accuracy:.1%}"),
    ]
    return section(title, [*aligned(rows), f"Log loss changes by {outcome.change:+.3f}."])


def _certificate(certificate: Certificate) -> str:
    entry, criteria = certificate.threshold, certificate.criteria
    scope = (
        short_line(criteria[0]) if len(criteria) == 1 else f"{len(criteria):,} criteria together"
    )
    lines = [
        f"Pass from {_precise(entry.threshold)}: at most {100 * entry.max_false_pass:g}% of bad "
        f"texts pass, going by {entry.n:,} that the fit did not see."
    ]
    if cost := certificate.good_not_passed:
        lost = round(cost.value * cost.n)
        lines.append(f"Cost: {lost:,} of {cost.n:,} good texts do not pass, {cost:.1%}.")
    if entry.fail_below is not None and entry.max_false_fail is not None:
        lines.append(
            f"Fail below {_precise(entry.fail_below)}: at most {100 * entry.max_false_fail:g}% of "
            f"good texts fail. In between, {certificate.unsure:.1%} of all texts are unsure."
        )
    return section(f"Certified at {100 * entry.confidence:g}% confidence for: {scope}", lines)


def _precise(probability: float) -> str:
    return f"{probability:.4f}" if 0.001 < probability < 0.999 else repr(probability)
