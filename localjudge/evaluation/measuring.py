"""Measure a judge on labelled examples, or compare two, as data, text or a page."""

import os
import sys
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from localjudge import statistics
from localjudge.evaluation.fitting import fits_that_saw
from localjudge.evaluation.scoring import (
    TYPE_NAMES,
    Figures,
    Progress,
    Scored,
    Unjudged,
    aligned,
    by_type,
    check_judge,
    columns,
    joined,
    mean_estimate,
    measure,
    remarks,
    resamples_for,
    score,
    section,
    short_line,
)
from localjudge.judging.judge import Judge
from localjudge.judging.message import counted, origin
from localjudge.judging.route import Route
from localjudge.labels import LabelSource, read_labels
from localjudge.statistics import Estimate, Floats, Ints, cumulative, losses, passes, squared_errors
from localjudge.values.characters import as_text, printable
from localjudge.values.files import replace_text
from localjudge.values.images import preview_url

# With more criteria than this, those that have only a few rows get no figures of their own.
_ALL_CRITERIA_UP_TO = 30
_FEW_ROWS = 10
SHOWN_MISTAKES = 10


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """How a judge did on labelled examples. ``print`` it for a summary."""

    labels: str
    model: str
    calibration: str | None
    overall: tuple[Figures, ...]
    """One for each type of question: yes/no first, then choice, then score."""
    criteria: tuple[Figures, ...]
    mistakes: tuple[Scored, ...] = field(repr=False)
    """The wrong answers, the most confident first."""
    unjudged: tuple[Unjudged, ...] = field(repr=False)
    """Rows that the judge refused. They are in no figure."""
    rows: tuple[Scored, ...] = field(repr=False)
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return describe_evaluation(self, SHOWN_MISTAKES)

    def to_dict(self, mistakes: int = SHOWN_MISTAKES) -> dict[str, Any]:
        """Plain JSON data, with the worst ``mistakes``."""
        return {
            "format": "localjudge-evaluation",
            "version": 1,
            "labels": self.labels,
            "model": self.model,
            "calibration": self.calibration,
            "n": len(self.rows),
            "overall": [figures.to_dict() for figures in self.overall],
            "criteria": [figures.to_dict() for figures in self.criteria],
            "mistakes": [row.to_dict() for row in self.mistakes[:mistakes]],
            "unjudged": [row.to_dict() for row in self.unjudged],
            "notes": list(self.notes),
        }


def evaluate(
    labels: LabelSource, judge: Judge | None = None, *, progress: Progress | None = None
) -> Evaluation:
    """Measure a judge, with its calibration and thresholds, on a file or a list of labels.

    ``progress`` is called with the number of rows done and the number of all rows.
    """
    judge, read = check_judge(judge), read_labels(labels)
    route, scores = Route(judge.settings), score(read, judge, progress)
    rows, notes = scores.rows, [*read.notes, *scores.notes]
    if route.calibration and fits_that_saw(route.calibration, read):
        notes.append(
            "The calibration was fitted on some of these rows, so these figures flatter it. "
            "`localjudge calibrate` prints figures from rows left out."
        )
    criteria = _by_criterion(rows)
    if len(criteria) > _ALL_CRITERIA_UP_TO:
        enough = [alike for alike in criteria if len(alike) >= _FEW_ROWS]
        if few := len(criteria) - len(enough):
            notes.append(f"{few:,} criteria have under {_FEW_ROWS} rows, and count only overall.")
        criteria = enough
    types = by_type(rows)
    names = sorted({row.answer.calibration for row in rows if row.answer.calibration})
    return Evaluation(
        labels=read.name,
        model=scores.model,
        calibration=", ".join(names) or None,
        overall=tuple(measure(alike) for alike in types.values()),
        criteria=tuple(measure(alike, alike[0].wording, len(criteria)) for alike in criteria),
        mistakes=_worst_first(list(types.values())),
        unjudged=scores.unjudged,
        rows=rows,
        notes=tuple(notes),
    )


def _by_criterion(rows: Sequence[Scored]) -> list[list[Scored]]:
    """The rows of each criterion, the commonest first."""
    found: dict[tuple[str, str], list[Scored]] = defaultdict(list)
    for row in rows:
        found[row.example.question.kind, row.example.criterion].append(row)
    return sorted(found.values(), key=len, reverse=True)


def _worst_first(types: list[list[Scored]]) -> tuple[Scored, ...]:
    rows = [row for alike in types for row in alike]
    costs = np.concatenate([losses(*columns(alike)[:2]) for alike in types])
    ranked = (rows[place] for place in np.argsort(-costs, kind="stable"))
    return tuple(row for row in ranked if row.said not in (None, row.example.label))


@dataclass(frozen=True, kw_only=True)
class Difference:
    """The second judge's figures less the first's, on the rows of one type that both judged."""

    type: str
    n: int
    accuracy: Estimate
    auroc: Estimate | None
    brier: Estimate
    log_loss: Estimate
    only_first_right: int
    only_second_right: int
    more_accurate: str | None
    """Either "first" or "second", or ``None`` where the difference could be chance."""

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data."""
        return {
            name: value.to_dict() if isinstance(value, Estimate) else value
            for name, value in vars(self).items()
        }


@dataclass(frozen=True)
class Comparison:
    """Two evaluations, and their differences for each type of question."""

    first: Evaluation
    second: Evaluation
    differences: tuple[Difference, ...]

    def __str__(self) -> str:
        return describe_comparison(self, SHOWN_MISTAKES)

    def to_dict(self, mistakes: int = SHOWN_MISTAKES) -> dict[str, Any]:
        """Plain JSON data."""
        return {
            "format": "localjudge-comparison",
            "version": 1,
            "first": self.first.to_dict(mistakes),
            "second": self.second.to_dict(mistakes),
            "differences": [difference.to_dict() for difference in self.differences],
        }


def compare(first: Evaluation, second: Evaluation) -> Comparison:
    """Pair the rows of two evaluations of the same labels. Pairing narrows the intervals."""
    waiting: dict[tuple[str, int], deque[Scored]] = defaultdict(deque)
    for row in second.rows:
        waiting[row.example.key, row.example.label].append(row)
    ours, theirs = [], []
    for row in first.rows:
        if partners := waiting.get((row.example.key, row.example.label)):
            ours.append(row)
            theirs.append(partners.popleft())
    if not ours:
        raise ValueError("The evaluations share no row. Evaluate both judges on the same labels.")
    pairs = zip(by_type(ours).values(), by_type(theirs).values(), strict=True)
    return Comparison(first, second, tuple(_difference(*pair) for pair in pairs))


def _difference(first: list[Scored], second: list[Scored]) -> Difference:
    (p, y, groups), q = columns(first), columns(second)[0]
    draws = resamples_for(len(y))
    right = [[row.said == row.example.label for row in rows] for rows in (first, second)]
    gains = np.subtract(right[1], right[0], dtype=float)
    accuracy, auroc = mean_estimate(gains, groups, draws), None
    if p.ndim == 1 and y.any() and not y.all():
        auroc = statistics.bootstrap(_auroc_gain, p, q, y, groups=groups, resamples=draws)
    return Difference(
        type=first[0].example.question.kind,
        n=len(y),
        accuracy=accuracy,
        auroc=auroc,
        brier=mean_estimate(squared_errors(q, y) - squared_errors(p, y), groups, draws),
        log_loss=mean_estimate(losses(q, y) - losses(p, y), groups, draws),
        only_first_right=int(np.sum(gains < 0)),
        only_second_right=int(np.sum(gains > 0)),
        more_accurate=_winner(accuracy, gains, groups),
    )


def _auroc_gain(first: Floats, second: Floats, labels: Floats) -> float:
    return statistics.auroc(second, labels) - statistics.auroc(first, labels)


def _winner(accuracy: Estimate, gains: Floats, groups: Ints) -> str | None:
    """A bootstrap alone would name a winner after four rows, so a sign test must agree."""
    by_group = np.bincount(groups, gains) * np.sign(accuracy.value)
    against, differing = int(np.sum(by_group < 0)), int(np.sum(by_group != 0))
    if accuracy.low <= 0 <= accuracy.high or cumulative(against, differing, 0.5) > 0.025:
        return None
    return "second" if accuracy.value > 0 else "first"


_SIZE = 300
_THRESHOLDS = np.linspace(0, 1, 401)[1:]
_MARKED_THRESHOLDS = 6


def write_page(
    result: Evaluation | Comparison, path: str | os.PathLike[str], mistakes: int = SHOWN_MISTAKES
) -> None:
    """Write the figures, a reliability diagram, a threshold curve and the worst ``mistakes``."""
    from jinja2 import Environment, StrictUndefined

    source = (resources.files(__package__) / "page.html").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    comparison = result if isinstance(result, Comparison) else None
    judges = [result] if isinstance(result, Evaluation) else [result.first, result.second]
    page = environment.from_string(source).render(
        judges=judges,
        comparison=comparison,
        mistakes=mistakes,
        charts=_charts,
        wording=sys.modules[__name__],
        as_text=as_text,
        preview_url=preview_url,
        size=_SIZE,
    )
    replace_text(Path(path), printable(page))


def _charts(evaluation: Evaluation, kind: str) -> dict[str, Any]:
    rows = by_type(evaluation.rows)[kind]
    p, y, _ = columns(rows)
    bins = statistics.reliability(p, y)
    most = max(point.n for point in bins)
    dots = [
        {
            "x": round(_SIZE * point.stated, 1),
            "y": round(_SIZE * (1 - point.observed), 1),
            "radius": round(3 + 7 * (point.n / most) ** 0.5, 1),
            "title": f"{point.n:,} rows stated {point.stated:.2f}; {point.observed:.0%} came true",
        }
        for point in bins
    ]
    line = _points([point.stated for point in bins], [point.observed for point in bins])
    if p.ndim > 1:
        return {"dots": dots, "line": line, "curves": {}}
    passed = {"false-pass": p[y == 0], "false-fail": p[y == 1]}
    curves = {
        name: _curve(part, name == "false-pass") for name, part in passed.items() if part.size
    }
    return {"dots": dots, "line": line, "curves": curves, "thresholds": _in_force(rows)}


def _curve(probabilities: Floats, passing: bool) -> str:
    """The share of these rows that pass, or that do not, at each threshold."""
    shares = [np.mean(passes(probabilities, threshold) == passing) for threshold in _THRESHOLDS]
    return _points(_THRESHOLDS, shares)


def _in_force(rows: list[Scored]) -> list[float]:
    thresholds = sorted({row.threshold for row in rows if row.threshold})
    return thresholds if len(thresholds) <= _MARKED_THRESHOLDS else []


def _points(xs: Iterable[float], ys: Iterable[float]) -> str:
    return " ".join(f"{_SIZE * x:.1f},{_SIZE * (1 - y):.1f}" for x, y in zip(xs, ys, strict=True))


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
    return f"{short_line(name)}: {counted(figures.n, 'row')} in {counted(figures.groups, 'group')}"


def own_figures(evaluation: Evaluation) -> list[Figures]:
    """The figures of each criterion, but for one that is the whole of its type."""
    whole = {(figures.type, figures.n) for figures in evaluation.overall}
    return [f for f in evaluation.criteria if (f.type, f.n) not in whole]


def doubts(evaluation: Evaluation) -> list[str]:
    """A line for each criterion, or else each type, on which the judge may be at chance."""
    named = {(figures.type, figures.n) for figures in evaluation.criteria}
    overall = [f for f in evaluation.overall if (f.type, f.n) not in named]
    return [
        f"{short_line(figures.criterion or TYPE_NAMES[figures.type] + ' overall')}: {figures.doubt}"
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
        parts.append(section(heading(figures), aligned(figure_rows(figures))))
    if found := doubts(evaluation):
        parts.append(section("Not shown to beat chance", found))
    if worst := evaluation.mistakes[:mistakes]:
        title = f"Worst mistakes ({len(worst)} of {len(evaluation.mistakes):,})"
        parts.append(section(title, [line for row in worst for line in _mistake(row)]))
    return joined([*parts, *remarks(evaluation.unjudged, evaluation.notes)])


def _mistake(row: Scored) -> list[str]:
    data, state = row.to_dict(), row.example.state
    text = [] if state.text is None else [short_line(as_text(state.text), 160) or "(empty)"]
    images = [f"Image: {image.path or image.key[:12]}" for image in state.images]
    return [
        f"{row.example.where}: {short_line(row.wording)}",
        f"  labelled {data['label']}; the judge said {data['said']} ({data['probability']:.2f})",
        *(f"  {line}" for line in text + images),
    ]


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
        parts.append(section(title, [*aligned(difference_rows(difference)), finding]))
    return joined(parts)
