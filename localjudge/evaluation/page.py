"""An evaluation as one HTML page, with no script and no other file."""

import os
from collections.abc import Iterable
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from localjudge import statistics
from localjudge.evaluation import wording
from localjudge.evaluation.comparison import Comparison
from localjudge.evaluation.figures import columns
from localjudge.evaluation.measuring import SHOWN_MISTAKES, Evaluation
from localjudge.evaluation.scoring import Scored, by_type
from localjudge.judging.results import as_text
from localjudge.statistics.metrics import Floats, passes
from localjudge.values.files import replace_text
from localjudge.values.printing import printable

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
        wording=wording,
        as_text=as_text,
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
