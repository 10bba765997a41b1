"""Measure a judge on labelled examples."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from localjudge.evaluation.figures import Figures, columns, measure
from localjudge.evaluation.provenance import fits_that_saw
from localjudge.evaluation.scoring import Progress, Scored, Unjudged, by_type, check_judge, score
from localjudge.evaluation.wording import describe_evaluation
from localjudge.judging.judge import Judge
from localjudge.judging.route import Route
from localjudge.labels import LabelSource, read_labels
from localjudge.statistics.metrics import losses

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
        model=route.name,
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
