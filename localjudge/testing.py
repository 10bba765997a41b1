"""A scripted model, for unit tests of code that uses a judge."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from localjudge.values.answers import Answer, ChoiceAnswer, Claim, Part, ScoreAnswer, YesNoAnswer
from localjudge.values.errors import ModelError
from localjudge.values.questions import Choice, Question, YesNo
from localjudge.values.state import State

__all__ = ["Call", "ScriptedModel"]


@dataclass(frozen=True)
class Call:
    """One ``decide`` call that a scripted model received."""

    state: State
    questions: Mapping[str, Question]


class ScriptedModel:
    """A ``DecisionModel`` that gives the answers it was handed, and records its ``calls``.

    The keys of ``script`` are criteria, the instructions of questions, or their names. A value is:

    - for yes/no, a probability or a bool;
    - for a choice, an option, or a probability for each option;
    - for a score, a level or its index, or a list of probabilities;
    - for a rubric, a list of ``Part``, and for grounding, a list of ``Claim``: the weakest decides;
    - a whole answer, an exception to raise, or a function of ``(state, question)`` that returns
      any of these.

    A question that is not in the script gets ``default``; without one it is an error.
    """

    reads_images = True

    name: str
    calls: list[Call]

    def __init__(
        self,
        script: Mapping[str, object] | None = None,
        *,
        default: object | Callable[[State, Question], object] = None,
        name: str = "scripted",
    ) -> None:
        if not isinstance(script, Mapping | None):
            raise TypeError('A script is a mapping such as {"is polite": 0.9}; or pass default=.')
        self.name = name
        self.calls = []
        self._script = dict(script or {})
        self._default = default

    def __repr__(self) -> str:
        return f"ScriptedModel(name={self.name!r})"

    def decide(self, state: State, questions: Mapping[str, Question]) -> dict[str, Answer]:
        """Look up each question in the script."""
        self.calls.append(Call(state, dict(questions)))
        return {name: self._answer(state, name, question) for name, question in questions.items()}

    def _answer(self, state: State, name: str, question: Question) -> Answer:
        wording = question.instructions
        key = wording if isinstance(wording, str) and wording in self._script else name
        entry: Any = self._script.get(key, self._default)
        if callable(entry):
            entry = entry(state, question)
        if entry is None:
            raise ModelError(f"The script has no answer for {wording!r}. Add one, or a default.")
        if isinstance(entry, BaseException):
            raise entry
        if isinstance(entry, Answer):
            return entry
        if isinstance(question, YesNo):
            return _weakest(entry) if isinstance(entry, list | tuple) else YesNoAnswer(entry)
        if isinstance(question, Choice):
            shares = entry if isinstance(entry, Mapping) else {entry: 1.0}
            return ChoiceAnswer(dict.fromkeys(question.options, 0.0) | dict(shares))
        if entry in question.levels:
            entry = question.levels.index(entry)
        if isinstance(entry, str):
            raise ModelError(f"The scripted {entry!r} is not one of {list(question.levels)}.")
        if isinstance(entry, int):
            entry = [float(index == entry) for index in range(len(question.levels))]
        return ScoreAnswer(entry, question.levels)


def _weakest(items: Sequence[Part | Claim]) -> YesNoAnswer:
    parts = tuple(item for item in items if isinstance(item, Part))
    claims = tuple(item for item in items if isinstance(item, Claim))
    if not items or len(parts) + len(claims) < len(items):
        raise ModelError("A scripted list for a yes/no question holds one or more Part or Claim.")
    best: dict[int, float] = {}
    for number, part in enumerate(parts, 1):
        group = -number if part.any_of is None else part.any_of
        honoured = part.answer.probability if part.expected else 1 - part.answer.probability
        best[group] = max(best.get(group, 0.0), honoured)
    probability = min([*best.values(), *(claim.probability for claim in claims)])
    return YesNoAnswer(probability, parts=parts, claims=claims)
