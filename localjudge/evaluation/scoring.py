"""A judge's answers to labelled examples."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

from localjudge.judging.judge import Judge
from localjudge.judging.results import as_text
from localjudge.judging.route import Route
from localjudge.judging.rules import answer_by_rule, make_verdict
from localjudge.labels import Example, Labels
from localjudge.values.answers import Answer, ChoiceAnswer, YesNoAnswer
from localjudge.values.criteria import Criterion
from localjudge.values.data import is_blank
from localjudge.values.errors import InputTooLongError, JudgeError, UnreadableInputError
from localjudge.values.questions import ANSWER_TYPES, YesNo

Progress: TypeAlias = Callable[[int, int], object]

_BATCH = 2000
_SIDES = {"pass": 1, "fail": 0}
_SHOWN_WARNINGS = 3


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
        } | example.state.to_dict()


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


def check_judge(judge: Judge | None) -> Judge:
    """The judge, or the project's own."""
    if not isinstance(judge, Judge | None):
        raise TypeError(f"Pass a Judge, as in Judge({judge!r:.40}).")
    return judge or Judge()


def score(
    labels: Labels,
    judge: Judge,
    progress: Progress | None = None,
    hidden_for: Collection[str] = (),
) -> Scores:
    """Answer each example as the judge would. No listener hears of it: these are not tests.

    The answers to the criteria in ``hidden_for`` come with the model's hidden state.
    """
    route, rows, unjudged = Route(judge.settings), [], []
    criteria: dict[str, Criterion] = {}
    for done, (example, known) in enumerate(_recalled(labels, route, hidden_for), 1):
        if isinstance(question := example.question, YesNo) and example.criterion not in criteria:
            criteria[example.criterion] = Criterion(as_text(question.instructions))
        criterion = criteria.get(example.criterion) if isinstance(question, YesNo) else None
        try:
            answer = _answer(example, criterion, route, known, example.criterion in hidden_for)
            rows.append(_scored(example, criterion, answer, route, judge))
        except (InputTooLongError, UnreadableInputError) as error:
            unjudged.append(Unjudged(example, str(error)))
        if progress:
            progress(done, len(labels))
    if not rows:
        first = unjudged[0]
        raise JudgeError(f"No row could be judged. {first.example.where}: {first.error}")
    return Scores(tuple(rows), tuple(unjudged), _warnings(rows))


def by_type(rows: Iterable[Scored]) -> dict[str, list[Scored]]:
    """The rows of each type that has any: yes/no, then choice, then score."""
    found: dict[str, list[Scored]] = {kind: [] for kind in ANSWER_TYPES}
    for row in rows:
        found[row.example.question.kind].append(row)
    return {kind: alike for kind, alike in found.items() if alike}


def _recalled(
    labels: Labels, route: Route, hidden_for: Collection[str]
) -> Iterator[tuple[Example, Answer | None]]:
    """Each example with its cached answer. Opening the cache for each would be most of the time."""
    for start in range(0, len(labels), _BATCH):
        batch = labels.examples[start : start + _BATCH]
        answers = route.recall([(example.state, example.question) for example in batch])
        for example, answer in zip(batch, answers, strict=True):
            yield example, None if example.criterion in hidden_for else answer


def _answer(
    example: Example, criterion: Criterion | None, route: Route, known: Answer | None, hidden: bool
) -> Answer:
    state = example.state
    if criterion and is_blank(state.text):
        known = answer_by_rule(state.text, criterion, route.name)
    if known is not None:
        return known
    return route.decide(state, {"label": example.question}, with_hidden=hidden)["label"]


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
