"""Evaluations, comparisons and calibrations as plain text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from localjudge.judging.message import counted, origin
from localjudge.judging.results import as_text
from localjudge.values.printing import printable

if TYPE_CHECKING:
    from localjudge.evaluation.calibrating import CalibrationResult
    from localjudge.evaluation.certifying import Certificate
    from localjudge.evaluation.comparison import Comparison, Difference
    from localjudge.evaluation.figures import Figures
    from localjudge.evaluation.measuring import Evaluation
    from localjudge.evaluation.outcomes import FitOutcome
    from localjudge.evaluation.scoring import Scored, Unjudged

TYPE_NAMES = {"yes_no": "Yes/no", "choice": "Choice", "score": "Score"}
_SHOWN_UNJUDGED = 5


def figure_rows(figures: Figures) -> list[tuple[str, str, str]]:
    """Each figure's name, its value with its interval, and a remark."""
    rows = [("accuracy", f"{figures.accuracy:.1%}", "")]
    if rate := figures.false_pass:
        rows.append(("false passes", f"{rate:.1%}", f"of {rate.n:,} labelled no"))
    if rate := figures.false_fail:
        rows.append(("false fails", f"{rate:.1%}", f"of {rate.n:,} labelled yes"))
    if figures.unsure and figures.unsure.value:
        rows.append(("unsure", f"{figures.unsure:.1%}", ""))
    if figures.auroc:
        rows.append(("AUROC", f"{figures.auroc}", ""))
    return [
        *rows,
        ("Brier", f"{figures.brier}", ""),
        ("log loss", f"{figures.log_loss}", ""),
        ("ECE", f"{figures.ece}", f"noise floor {figures.ece_floor:.3f}"),
    ]


def heading(figures: Figures) -> str:
    """What a set of figures is about, and its size."""
    name = figures.criterion or f"{TYPE_NAMES[figures.type]} overall"
    return f"{_line(name)}: {counted(figures.n, 'row')} in {counted(figures.groups, 'group')}"


def own_figures(evaluation: Evaluation) -> list[Figures]:
    """The figures of each criterion, but for one that is the whole of its type."""
    whole = {(figures.type, figures.n) for figures in evaluation.overall}
    return [f for f in evaluation.criteria if (f.type, f.n) not in whole]


def doubts(evaluation: Evaluation) -> list[str]:
    """A line for each criterion, or else each type, on which the judge may be at chance."""
    named = {(figures.type, figures.n) for figures in evaluation.criteria}
    overall = [f for f in evaluation.overall if (f.type, f.n) not in named]
    return [
        f"{_line(figures.criterion or TYPE_NAMES[figures.type] + ' overall')}: {figures.doubt}"
        for figures in (*overall, *evaluation.criteria)
        if figures.doubt
    ]


def describe_evaluation(evaluation: Evaluation, mistakes: int) -> str:
    """The figures overall and by criterion, the doubts, and the worst mistakes."""
    parts = [
        f"{counted(len(evaluation.rows), 'row')} of {evaluation.labels}. "
        f"{origin(evaluation.model, evaluation.calibration)}.\nIntervals are 95%, by group."
    ]
    for figures in (*evaluation.overall, *own_figures(evaluation)):
        parts.append(_section(heading(figures), _table(figure_rows(figures))))
    if found := doubts(evaluation):
        parts.append(_section("Not shown to beat chance", found))
    if worst := evaluation.mistakes[:mistakes]:
        title = f"Worst mistakes ({len(worst)} of {len(evaluation.mistakes):,})"
        parts.append(_section(title, [line for row in worst for line in _mistake(row)]))
    return _joined([*parts, *_remarks(evaluation.unjudged, evaluation.notes)])


def difference_rows(difference: Difference) -> list[tuple[str, str, str]]:
    """Each difference's name, its value with its interval, and which way is better."""
    rows = [("accuracy", f"{difference.accuracy:+.1%}", "higher is better")]
    if difference.auroc:
        rows.append(("AUROC", f"{difference.auroc:+.3f}", "higher is better"))
    rows.append(("Brier", f"{difference.brier:+.3f}", "lower is better"))
    return [*rows, ("log loss", f"{difference.log_loss:+.3f}", "lower is better")]


def judge_names(comparison: Comparison) -> dict[str, str]:
    """What to call the "first" and the "second" judge."""
    judges = {"first": comparison.first, "second": comparison.second}
    if comparison.first.model != comparison.second.model:
        return {place: judge.model for place, judge in judges.items()}
    return {
        place: f"the {place} ({judge.calibration or 'uncalibrated'})"
        for place, judge in judges.items()
    }


def difference_words(difference: Difference, names: dict[str, str]) -> tuple[str, str]:
    """A heading for the differences, and what they show."""
    winner = difference.more_accurate
    finding = f"More accurate: {names[winner]}." if winner else "That could be chance."
    return (
        f"{TYPE_NAMES[difference.type]}, {names['second']} less {names['first']}, on the "
        f"{counted(difference.n, 'row')} that both judged",
        f"Only {names['first']} is right on {difference.only_first_right:,}, and only "
        f"{names['second']} on {difference.only_second_right:,}. {finding}",
    )


def describe_comparison(comparison: Comparison, mistakes: int) -> str:
    """Both evaluations, then their differences."""
    parts = [describe_evaluation(one, mistakes) for one in (comparison.first, comparison.second)]
    for difference in comparison.differences:
        title, finding = difference_words(difference, judge_names(comparison))
        parts.append(_section(title, [*_table(difference_rows(difference)), finding]))
    return _joined(parts)


def describe_calibration(result: CalibrationResult) -> str:
    """What was fitted and certified, with figures from rows that the fit did not see."""
    parts = [f"Calibrating {result.calibration.model.name} on {result.labels}."]
    parts += [_outcome(outcome) for outcome in result.outcomes]
    parts += [_certificate(certificate) for certificate in result.certificates]
    return _joined([*parts, *_remarks(result.unjudged, result.notes)])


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
    return _section(title, [*_table(rows), f"Log loss changes by {outcome.change:+.3f}."])


def _certificate(certificate: Certificate) -> str:
    entry, criteria = certificate.threshold, certificate.criteria
    scope = _line(criteria[0]) if len(criteria) == 1 else f"{len(criteria):,} criteria together"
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
    return _section(f"Certified at {100 * entry.confidence:g}% confidence for: {scope}", lines)


def _precise(probability: float) -> str:
    return f"{probability:.4f}" if 0.001 < probability < 0.999 else repr(probability)


def _mistake(row: Scored) -> list[str]:
    data = row.to_dict()
    return [
        f"{row.example.where}: {_line(row.wording)}",
        f"  labelled {data['label']}; the judge said {data['said']} ({data['probability']:.2f})",
        f"  {_line(as_text(row.example.state.text), 160) or '(empty)'}",
    ]


def _remarks(unjudged: Sequence[Unjudged], notes: Iterable[str]) -> list[str]:
    parts = []
    if unjudged:
        lines = [f"{row.example.where}: {row.error}" for row in unjudged[:_SHOWN_UNJUDGED]]
        parts.append(_section(f"Could not judge {counted(len(unjudged), 'row')}, left out", lines))
    return [*parts, "\n".join(f"Note: {note}" for note in notes)]


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _section(title: str, lines: Iterable[str]) -> str:
    return "\n  ".join([title, *lines])


def _joined(parts: Iterable[str]) -> str:
    return printable("\n\n".join(filter(None, parts)))


def _line(text: str, limit: int = 100) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[: limit - 3]}..."
