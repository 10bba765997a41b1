"""A judge's answers to labelled examples, and the figures for a set of them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np

from localjudge import statistics
from localjudge.judging.judge import Judge
from localjudge.judging.message import counted
from localjudge.judging.route import Decided, Route, deciders
from localjudge.judging.rules import answer_by_rule, make_verdict
from localjudge.labels import Example, Labels
from localjudge.statistics import (
    Estimate,
    Floats,
    Ints,
    as_table,
    group_numbers,
    losses,
    squared_errors,
)
from localjudge.values.answers import Answer, ChoiceAnswer, YesNoAnswer
from localjudge.values.characters import as_text, printable
from localjudge.values.criteria import Criterion
from localjudge.values.data import is_blank
from localjudge.values.errors import InputTooLongError, JudgeError, UnreadableInputError
from localjudge.values.questions import ANSWER_TYPES, YesNo

Progress: TypeAlias = Callable[[int, int], object]

_BATCH = 2000
_SIDES = {"pass": 1, "fail": 0}
_SHOWN_WARNINGS = 3
_SHOWN_UNJUDGED = 5
TYPE_NAMES = {"yes_no": "Yes/no", "choice": "Choice", "score": "Score"}


@dataclass(frozen=True)
class Scored:
    """An example with the judge's answer."""

    example: Example
    answer: Answer
    said: int | None
    """The judge's answer in the terms of the label, or ``None`` if it abstains."""
    threshold: float | None = None

    @property
    def wording(self) -> str:
        """The criterion or question."""
        return as_text(self.example.question.instructions)

    @property
    def probabilities(self) -> float | tuple[float, ...]:
        """P(yes), or the probability of each option or level."""
        if isinstance(self.answer, YesNoAnswer):
            return self.answer.probability
        return tuple(self.answer.probabilities.values())

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data. ``probability`` is P(yes), or that of the judge's answer."""
        example, stated = self.example, self.probabilities
        return {
            "where": example.where,
            "criterion": self.wording,
            "label": example.answer_name(example.label),
            "said": None if self.said is None else example.answer_name(self.said),
            "probability": max(stated) if isinstance(stated, tuple) else stated,
        } | example.state.keyed()


@dataclass(frozen=True)
class Unjudged:
    """An example that the judge refused, as too long or unreadable."""

    example: Example
    error: str

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data."""
        return {"where": self.example.where, "error": self.error}


@dataclass(frozen=True)
class Scores:
    """All answers and refusals, in the order of the examples."""

    rows: tuple[Scored, ...]
    unjudged: tuple[Unjudged, ...]
    notes: tuple[str, ...]
    model: str
    """The names of the models that answered."""


def check_judge(judge: Judge | None) -> Judge:
    """The judge, or the project's own."""
    if not isinstance(judge, Judge | None):
        raise TypeError(f"Pass a Judge, as in Judge({judge!r:.40}).")
    return judge or Judge()


def score(
    labels: Labels,
    judge: Judge,
    progress: Progress | None = None,
    features_for: Collection[str] = (),
) -> Scores:
    """Answer each example as the judge would. No listener hears of it: these are not tests.

    The answers to the criteria in ``features_for`` come with the model's features.
    """
    route, rows, unjudged = Route(judge.settings), [], []
    criteria: dict[str, Criterion] = {}
    decided: list[Decided] = []
    for done, (example, known) in enumerate(_recalled(labels, route, features_for), 1):
        if isinstance(question := example.question, YesNo) and example.criterion not in criteria:
            criteria[example.criterion] = Criterion(as_text(question.instructions))
        criterion = criteria.get(example.criterion) if isinstance(question, YesNo) else None
        try:
            found = _answer(example, criterion, route, known, example.criterion in features_for)
            rows.append(_scored(example, criterion, found.answer, found.route, judge))
            decided.append(found)
        except (InputTooLongError, UnreadableInputError) as error:
            unjudged.append(Unjudged(example, str(error)))
        if progress:
            progress(done, len(labels))
    if not rows:
        first = unjudged[0]
        raise JudgeError(f"No row could be judged. {first.example.where}: {first.error}")
    return Scores(tuple(rows), tuple(unjudged), _warnings(rows), deciders(decided))


def by_type(rows: Iterable[Scored]) -> dict[str, list[Scored]]:
    """The rows of each type that has any: yes/no, then choice, then score."""
    found: dict[str, list[Scored]] = {kind: [] for kind in ANSWER_TYPES}
    for row in rows:
        found[row.example.question.kind].append(row)
    return {kind: alike for kind, alike in found.items() if alike}


def _recalled(
    labels: Labels, route: Route, features_for: Collection[str]
) -> Iterator[tuple[Example, Answer | None]]:
    """Each example with its cached answer. Opening the cache for each would be most of the time."""
    for start in range(0, len(labels), _BATCH):
        batch = labels.examples[start : start + _BATCH]
        answers = route.recall([(example.state, example.question) for example in batch])
        for example, answer in zip(batch, answers, strict=True):
            yield example, None if example.criterion in features_for else answer


def _answer(
    example: Example,
    criterion: Criterion | None,
    route: Route,
    known: Answer | None,
    features: bool,
) -> Decided:
    state = example.state
    if criterion and is_blank(state.text):
        known = answer_by_rule(state, criterion, route.name)
    if known is not None:
        return Decided(known, route)
    return route.decide(state, {"label": example.question}, with_features=features)["label"]


def _scored(
    example: Example, criterion: Criterion | None, answer: Answer, route: Route, judge: Judge
) -> Scored:
    if isinstance(answer, YesNoAnswer):
        verdict = make_verdict(
            cast(Criterion, criterion),
            answer,
            threshold=judge.settings.threshold,
            certified=route.certified(example.question),
            fallback=judge.settings.project_threshold,
        )
        return Scored(example, answer, _SIDES.get(verdict.status), verdict.threshold)
    if len(set(answer.probabilities.values())) == 1:
        return Scored(example, answer, None)
    if isinstance(answer, ChoiceAnswer):
        return Scored(example, answer, list(answer.probabilities).index(answer.choice))
    return Scored(example, answer, answer.index)


def _warnings(rows: Sequence[Scored]) -> tuple[str, ...]:
    counts = Counter(warning for row in rows for warning in row.answer.warnings)
    notes = [
        f"The judge warned of {count:,} row{'s' * (count > 1)}: {warning}"
        for warning, count in counts.most_common(_SHOWN_WARNINGS)
    ]
    if (others := len(counts) - _SHOWN_WARNINGS) > 0:
        notes.append(f"The judge gave {others:,} other warnings.")
    return tuple(notes)


PROMISING_AUROC = 0.7
_PROMISING_LEAD = 0.2


@dataclass(frozen=True, kw_only=True)
class Figures:
    """Each estimate has a 95% interval by group. What the rows cannot show is ``None``."""

    type: str
    """One of "yes_no", "choice" and "score"."""
    criterion: str | None
    """``None`` for all rows of the type."""
    n: int
    groups: int
    accuracy: Estimate
    """An abstention is never right."""
    false_pass: Estimate | None = None
    """The share of rows labelled no that pass."""
    false_fail: Estimate | None = None
    """The share of rows labelled yes that fail."""
    unsure: Estimate | None = None
    """The share of all rows that abstain."""
    auroc: Estimate | None = None
    brier: Estimate
    log_loss: Estimate
    ece: Estimate
    ece_floor: float
    """The ECE that exactly right probabilities would show on this many rows."""
    doubt: str | None
    """Says so where the judge is not shown to be better than chance."""

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data."""
        return {
            name: value.to_dict() if isinstance(value, Estimate) else value
            for name, value in vars(self).items()
        }


def columns(rows: Sequence[Scored]) -> tuple[Floats, Ints, Ints]:
    """The probabilities, labels and groups of rows of one type."""
    labels = np.array([row.example.label for row in rows])
    groups = group_numbers([row.example.group for row in rows], len(rows))
    return as_table([row.probabilities for row in rows]), labels, groups


def resamples_for(n: int, sets: int = 1) -> int:
    """Fewer draws for many rows, where intervals are narrow, and for many sets of rows."""
    return int(np.clip(min(10_000_000 // (n * sets), 10_000 // sets), 200, 1000))


def mean_estimate(values: Floats, groups: Ints, resamples: int) -> Estimate:
    """The mean of a value for each row."""
    return statistics.bootstrap(
        lambda x: x.sum() / len(x), values, groups=groups, resamples=resamples
    )


def measure(rows: Sequence[Scored], criterion: str | None = None, sets: int = 1) -> Figures:
    """The figures of rows of one type. ``sets`` is how many such sets are being measured."""
    (p, y, groups), draws = columns(rows), resamples_for(len(rows), sets)
    said = np.array([-1 if row.said is None else row.said for row in rows])
    accuracy = statistics.rate(said == y, groups)

    def share(answer: int, among: Any) -> Estimate | None:
        if p.ndim > 1 or not among.any():
            return None
        return statistics.rate(said[among] == answer, groups[among])

    auroc = statistics.auroc_estimate(p, y, groups, draws) if p.ndim == 1 else None
    return Figures(
        type=rows[0].example.question.kind,
        criterion=criterion,
        n=len(rows),
        groups=int(groups.max()) + 1,
        accuracy=accuracy,
        false_pass=share(1, y == 0),
        false_fail=share(0, y == 1),
        unsure=share(-1, y >= 0),
        auroc=auroc,
        brier=mean_estimate(squared_errors(p, y), groups, draws),
        log_loss=mean_estimate(losses(p, y), groups, draws),
        ece=statistics.bootstrap(statistics.ece, p, y, groups=groups, resamples=draws),
        ece_floor=statistics.ece_floor(p),
        doubt=ranking_doubt(auroc) if p.ndim == 1 else _choosing_doubt(accuracy, rows),
    )


def ranking_doubt(auroc: Estimate | None) -> str | None:
    """What to say of a judge that is not shown to rank yes rows above no rows."""
    if auroc is None:
        return "The labels are all the same, so they cannot show that the judge beats chance."
    if auroc.low > 0.5:
        return None
    if auroc.value >= PROMISING_AUROC:
        return f"Too few rows to show that the judge beats chance: AUROC {auroc:.2f}."
    reversed_labels = " It is worse: are the labels the right way round?" * (auroc.high < 0.5)
    return f"The judge is no better than chance: AUROC {auroc:.2f}.{reversed_labels}"


def _choosing_doubt(accuracy: Estimate, rows: Sequence[Scored]) -> str | None:
    """Chance is a blind guess, or the same answers dealt out to other rows if that does better."""
    said = [row.example.answer_name(row.said) for row in rows if row.said is not None]
    right = [row.example.answer_name(row.example.label) for row in rows]
    numbers = group_numbers(said + right, len(said) + len(right))
    counts = (np.bincount(part, minlength=len(numbers)) for part in np.split(numbers, [len(said)]))
    blind = np.mean([1 / np.size(row.probabilities) for row in rows])
    chance = max(float(blind), float(np.dot(*counts)) / len(rows) ** 2)
    if accuracy.low > chance:
        return None
    figures = f"accuracy {accuracy:.2f}, against {chance:.2f} by chance"
    if accuracy.value >= chance + _PROMISING_LEAD:
        return f"Too few rows to show that the judge beats chance: {figures}."
    return f"The judge is no better than chance: {figures}."


def remarks(unjudged: Sequence[Unjudged], notes: Iterable[str]) -> list[str]:
    parts = []
    if unjudged:
        lines = [f"{row.example.where}: {row.error}" for row in unjudged[:_SHOWN_UNJUDGED]]
        parts.append(section(f"Could not judge {counted(len(unjudged), 'row')}, left out", lines))
    return [*parts, "\n".join(f"Note: {note}" for note in notes)]


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def section(title: str, lines: Iterable[str]) -> str:
    return "\n  ".join([title, *lines])


def joined(parts: Iterable[str]) -> str:
    return printable("\n\n".join(filter(None, parts)))


def short_line(text: str, limit: int = 100) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[: limit - 3]}..."
