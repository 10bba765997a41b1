"""The share of a batch that is really good, given how often the judge errs."""

from collections.abc import Iterable, Sequence

from localjudge import statistics
from localjudge.calibration import criterion_key
from localjudge.evaluation.measuring import Evaluation
from localjudge.evaluation.scoring import Scored, columns
from localjudge.statistics import Estimate, check_share, passes
from localjudge.values.errors import CalibrationError
from localjudge.values.questions import YesNo
from localjudge.values.verdicts import Judgment, Verdict

__tracebackhide__ = True


def pass_rate(
    batch: Iterable[Judgment | Verdict],
    measured: Evaluation,
    *,
    groups: Sequence[object] | None = None,
    confidence: float = 0.95,
) -> Estimate:
    """The share of texts that truly meet a requirement, corrected for the judge's errors.

    Args:
        batch: For each text, a verdict or a judgment on one and the same criterion.
        measured: The same judge's evaluation on labels for that criterion.
        groups: For each text its group, where texts are not independent.
        confidence: Of the interval, which carries the noise of the batch and of the labels.

    Raises:
        CalibrationError: The labels do not show that the judge tells good texts from bad.
    """
    return _rates(batch, measured, groups, confidence)[0]


def assert_pass_rate(
    batch: Iterable[Judgment | Verdict],
    measured: Evaluation,
    *,
    at_least: float,
    groups: Sequence[object] | None = None,
    confidence: float = 0.95,
) -> Estimate:
    """Assert that the whole interval of ``pass_rate`` is ``at_least`` or more, and return it."""
    check_share(at_least, "at_least")
    true, observed, good, bad = _rates(batch, measured, groups, confidence)
    if true.low >= at_least:
        return true
    finding = "is below" if true.high < at_least else "is not shown to reach"
    remedy = "\nMore texts or more labels would narrow the interval." * (true.value >= at_least)
    raise AssertionError(
        f"The pass rate {finding} {at_least:.1%}: corrected for the judge's errors, it is "
        f"{true:.1%} at {confidence:.0%} confidence.\n"
        f"The judge passed {observed.value:.1%} of these {observed.n:,} texts. "
        f"On {measured.labels} it passes {good.value:.1%} of {good.n:,} good texts and "
        f"{bad.value:.1%} of {bad.n:,} bad ones.{remedy}"
    )


def _rates(
    batch: Iterable[Judgment | Verdict],
    measured: Evaluation,
    groups: Sequence[object] | None,
    confidence: float,
) -> tuple[Estimate, Estimate, Estimate, Estimate]:
    """The true rate, then the rates at which the batch, good texts and bad texts passed."""
    verdicts = _verdicts(batch)
    first = verdicts[0]
    p, y, labelled_groups = columns(_rows_for(verdicts, measured))
    # The batch's own threshold and direction, whichever the labels were measured with.
    passed = passes(p if first.expected else 1 - p, first.threshold)
    is_good = y == int(first.expected)
    if is_good.all() or not is_good.any():
        raise CalibrationError(
            f"The labels for {first.criterion!r} have only one class. Add rows for both yes and no."
        )
    names = None if groups is None else [str(group) for group in groups]
    observed = statistics.rate([verdict.passed for verdict in verdicts], names, confidence)
    good, bad = (
        statistics.rate(passed[rows], labelled_groups[rows], confidence)
        for rows in (is_good, ~is_good)
    )
    if (true := statistics.corrected_rate(observed, good, bad)) is None:
        raise CalibrationError(
            f"The judge is not shown to be better than chance on {first.criterion!r}: it passes "
            f"{good:.0%} of good texts and {bad:.0%} of bad ones. Label more rows, or reword it."
        )
    return true, observed, good, bad


def _verdicts(batch: Iterable[Judgment | Verdict]) -> list[Verdict]:
    verdicts: list[Verdict] = []
    for item in batch:
        if not isinstance(item, Judgment | Verdict):
            raise TypeError(f"A batch holds results of judge.evaluate(), not {item!r:.60}.")
        verdicts += item.verdicts if isinstance(item, Judgment) else [item]
    # The error rates are the judge's own, so they apply to its own verdicts.
    verdicts = [verdict if verdict.overruled is None else verdict.overruled for verdict in verdicts]
    if not verdicts:
        raise ValueError("The batch is empty, so it has no pass rate.")
    kinds = {(_criterion(verdict), verdict.expected, verdict.threshold) for verdict in verdicts}
    if len(kinds) > 1:
        raise ValueError(
            "A batch has one criterion and one threshold. For several, take each in turn, "
            "as in [judgment.verdicts[0] for judgment in judgments]."
        )
    return verdicts


def _criterion(verdict: Verdict) -> str:
    sides = verdict.satisfied_when, verdict.not_satisfied_when
    return criterion_key(YesNo(verdict.criterion, *sides, context=verdict.context))


def _rows_for(verdicts: list[Verdict], measured: Evaluation) -> list[Scored]:
    """The labelled rows that show how this judge errs on this criterion."""
    if not isinstance(measured, Evaluation):
        raise TypeError(f"Pass the result of evaluate(labels, judge), not {measured!r:.60}.")
    wanted = "yes_no", _criterion(verdicts[0])
    rows = [r for r in measured.rows if (r.example.question.kind, r.example.criterion) == wanted]
    if not rows:
        raise ValueError(
            f"There are no rows for {verdicts[0].criterion!r} in {measured.labels}. "
            "Label some texts under exactly that wording."
        )
    known = {(row.answer.model, row.answer.calibration) for row in rows}
    used = {
        (v.model, v.calibration) for v in verdicts if not (v.answer.raw and v.answer.raw.certain)
    }
    if not used <= known:
        raise ValueError(
            "The batch was judged with another model or calibration than the labels were. "
            "Pass the same judge to evaluate(labels, judge)."
        )
    return rows
