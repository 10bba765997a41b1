"""Figures with 95% intervals by group, as Markdown tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from calibration.readings import Reading
from calibration.rows import (
    REAL_TASKS,
    REAL_TEST_ONLY_TASKS,
    REAL_TRAINING_TASKS,
    STRESS_TASKS,
    TEST_ONLY_TASKS,
    TRAINING_TASKS,
)
from localjudge import YesNoAnswer
from localjudge.calibration import Calibration, build_answer
from localjudge.statistics import (
    Estimate,
    as_table,
    auroc_estimate,
    bootstrap,
    brier,
    ece,
    ece_floor,
    rate,
)
from localjudge.values.answers import RawLogits

SURE = 0.9
TASK_SETS = {
    "real-trained": REAL_TRAINING_TASKS,
    "real-test-only": REAL_TEST_ONLY_TASKS,
    "trained": TRAINING_TASKS,
    "test-only": TEST_ONLY_TASKS,
    "stress": STRESS_TASKS,
}


@dataclass(frozen=True)
class Scored:
    """A row's probabilities. For yes/no, those of no and of yes."""

    fields: dict[str, Any]
    label: int
    shares: tuple[float, ...]

    @property
    def undecided(self) -> bool:
        """Whether the model refused the row or could not tell."""
        return len(set(self.shares)) == 1

    @property
    def right(self) -> bool:
        """An undecided row is never right."""
        return not self.undecided and self.shares[self.label] == max(self.shares)


def score(reading: Reading, calibration: Calibration | None) -> Scored:
    """A refused row gets even odds."""
    row = reading.row
    even = (0.0,) * len(row.fields.get("options") or row.fields.get("levels") or [0])
    answer = build_answer(row.question, reading.raw or RawLogits(even, certain=True), calibration)
    if isinstance(answer, YesNoAnswer):
        return Scored(row.fields, row.label, (1 - answer.probability, answer.probability))
    return Scored(row.fields, row.label, tuple(answer.probabilities.values()))


def _slices(rows: Sequence[Scored]) -> Iterator[tuple[str, list[Scored]]]:
    slices = defaultdict(list)
    for row in rows:
        task, kind = row.fields["task"], row.fields["type"]
        names = [f"{task}, {kind}"]
        if kind == "yes_no" and task not in REAL_TASKS:
            names += [f"{task}, {kind}, negated"] if row.fields.get("negated") else []
            names += [
                f"{task}, {kind}, {row.fields[k]}" for k in ("kind", "form") if k in row.fields
            ]
        names += [f"all {name} tasks, {kind}" for name, tasks in TASK_SETS.items() if task in tasks]
        for name in names:
            slices[name].append(row)
    for name, chosen in sorted(slices.items()):
        yield name, chosen
        plain = [row for row in chosen if not row.fields.get("negated")]
        if (
            name.endswith("yes_no")
            and chosen[0].fields["task"] not in REAL_TASKS
            and 0 < len(plain) < len(chosen)
        ):
            yield f"{name}, not negated", plain


def _shown(figure: Estimate | None) -> str:
    return f"{figure.value:.3f} ({figure.low:.2f}-{figure.high:.2f})" if figure else ""


def _line(name: str, rows: Sequence[Scored]) -> list[str]:
    binary = rows[0].fields["type"] == "yes_no"
    shares = as_table([row.shares for row in rows])
    p, labels = shares[:, 1] if binary else shares, np.array([row.label for row in rows])
    groups = np.array([row.fields["group"] for row in rows])
    right, sure = np.array([row.right for row in rows]), shares.max(axis=1) >= SURE
    bad = labels == 0
    return [
        name,
        str(len(rows)),
        _shown(rate(right, groups)),
        _shown(auroc_estimate(p, labels, groups) if binary else None),
        _shown(bootstrap(brier, p, labels, groups=groups)),
        f"{_shown(bootstrap(ece, p, labels, groups=groups))}, {ece_floor(p):.3f}",
        _shown(rate(sure, groups)),
        _shown(rate(right[sure], groups[sure]) if sure.any() else None),
        _shown(rate(p[bad] > 0.5, groups[bad]) if binary and bad.any() else None),
        str(sum(row.undecided for row in rows)),
    ]


def print_tables(rows: Sequence[Scored]) -> None:
    """A line for each task and type of question, and for each kind and polarity of criterion."""
    head = ["Rows", "n", "Accuracy", "AUROC", "Brier", "ECE, its floor"]
    head += [f"Sure (at least {SURE})", "Right when sure", "Bad texts that pass", "Undecided"]
    for cells in (head, ["---"] * len(head), *(_line(*pair) for pair in _slices(rows))):
        print(f"| {' | '.join(cells)} |")
