"""DeepEval: a System One model, on which its metrics run with ``eval_mode="system_one"``.

DeepEval sends one record, and questions that name its fields in backticks. With each field in its
place, grounding is read sentence by sentence, and the user's words are not taken for the reply.
"""

import asyncio
import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from deepeval.models import DeepEvalBaseSystemOneModel
from deepeval.models.system_one import schema

from localjudge.backends.protocol import model_name
from localjudge.integrations.common import JudgeArgument, open_judge
from localjudge.judging.judge import Judge
from localjudge.values.answers import Answer, ChoiceAnswer, ScoreAnswer, YesNoAnswer
from localjudge.values.characters import as_text
from localjudge.values.errors import JudgeError
from localjudge.values.questions import Choice, Question, Score, YesNo
from localjudge.values.state import State, make_state

__all__ = ["LocalJudgeModel"]


class LocalJudgeModel(DeepEvalBaseSystemOneModel):
    """Pass it to a metric as ``system_one_model``. ``judge`` is a ``Judge`` or its arguments."""

    def __init__(self, judge: JudgeArgument = None) -> None:
        self._judge = open_judge(judge)
        super().__init__(_name(self._judge))

    def load_model(self) -> Judge:
        """The judge. Its weights are loaded on first use."""
        return self._judge

    def get_model_name(self) -> str:
        """What DeepEval's reports call the model."""
        return str(self.name)

    def decide(
        self, state: Any, questions: Mapping[str, schema.SystemOneQuestion]
    ) -> tuple[schema.SystemOneAnswers, float]:
        """The answers, and their cost in dollars."""
        # Questions that read the same fields are asked together. A state may not be hashable.
        groups: list[tuple[State, dict[str, Question]]] = []
        for name, question in questions.items():
            shown, instructions = _recast(state, question.instructions)
            if not groups or groups[-1][0] != shown:
                groups.append((shown, {}))
            groups[-1][1][name] = _question(question, instructions)

        answers = schema.SystemOneAnswers()
        for shown, asked in groups:
            for name, answer in self._judge.ask_state(shown, asked).items():
                _refuse_abstention(answer, questions[name].instructions)
                _add(answers, name, answer)
        return answers, 0.0

    async def a_decide(
        self, state: Any, questions: Mapping[str, schema.SystemOneQuestion]
    ) -> tuple[schema.SystemOneAnswers, float]:
        """``decide`` in a worker thread."""
        return await asyncio.to_thread(self.decide, state, questions)


def _name(judge: Judge) -> str:
    """DeepEval puts the questions of all models with one name to the first of them."""
    model, calibration = judge.settings.model, judge.settings.calibration
    name = model_name(judge.model)
    if model in (None, name) and calibration is True:
        return f"localjudge ({name})"
    parts = [
        part if isinstance(part, str | Path | bool | None) else id(part)
        for part in (model, calibration)
    ]
    return f"localjudge ({name}, {hashlib.sha256(repr(parts).encode()).hexdigest()[:8]})"


def _question(question: schema.SystemOneQuestion, instructions: object) -> Question:
    if isinstance(question, schema.ChoiceQuestion):
        return Choice(instructions, question.options)
    if isinstance(question, schema.ScoreQuestion):
        return Score(instructions, question.levels)
    return YesNo(instructions, question.true, question.false)


def _refuse_abstention(answer: Answer, instructions: object) -> None:
    """DeepEval has no abstention: it would average even odds into a score that passes at 0.5."""
    if isinstance(answer, YesNoAnswer):
        even = answer.probability == 0.5
    else:
        even = len(set(answer.probabilities.values())) == 1
    if even:
        raise JudgeError(
            f"The judge cannot tell, which is never a pass. It was asked: {instructions}\n"
            f"{answer.explanation or ''}".strip()
        )


def _add(answers: schema.SystemOneAnswers, name: str, answer: Answer) -> None:
    if isinstance(answer, ChoiceAnswer):
        answers.choices[name] = schema.ChoiceAnswer(
            choice=answer.choice,
            probabilities=dict(answer.probabilities),
            confidence=answer.confidence,
        )
    elif isinstance(answer, ScoreAnswer):
        answers.scores[name] = schema.ScoreAnswer(
            score=answer.score,
            probabilities=dict(answer.probabilities),
            confidence=answer.confidence,
        )
    else:
        answers.nouls[name] = schema.NoulAnswer(probability=answer.probability)


_FIELD = re.compile(r"`(\w+)`")
_SOURCES = ("retrieval_context", "context")
# The first of these that a question names is what it is about.
_SUBJECTS = ("actual_output", "expected_output", "retrieval_context")


def _recast(state: Any, instructions: object) -> tuple[State, object]:
    """The state to show for one question, and its instructions in the words of that state."""
    case = state.get("test_case") if isinstance(state, Mapping) and "turns" not in state else None
    if not isinstance(instructions, str) or not isinstance(case, Mapping):
        return make_state(state), instructions

    # A question that names no field may be about any of them.
    named = set(_FIELD.findall(instructions)) or {*case, *state} - {"test_case"}
    subject = next((name for name in _SUBJECTS if name in named), None)
    reference = "expected_output" if subject == "actual_output" else None
    others = named - {subject, reference, "input"}
    if subject is None or len(others) > 1 or not others <= set(_SOURCES):
        return make_state(state), instructions

    # DeepEval leaves out a field that is empty, and "contains no insults" would then pass.
    for name in (subject, reference):
        if name in named and name not in case:
            raise JudgeError(
                f"The question is about `{name}`, which is empty or is not among the metric's "
                f"evaluation_params: {instructions}"
            )
    places = {
        subject: "the text",
        reference: "the reference",
        "input": "the user's request",
    } | dict.fromkeys(others, "the sources")
    words = _FIELD.sub(lambda field: places[field[1]], instructions)
    # Otherwise "document" would be taken for the one aspect of the text that is to be checked.
    words = re.sub(r"\b(with|contradicts) (?:every|a) document in (?=the sources)", r"\1 ", words)
    sources = [as_text(item) for name in others for item in case.get(name, ())] if others else None
    shown = make_state(
        case[subject], case.get("input"), sources, case[reference] if reference in named else None
    )
    return shown, words[:1].upper() + words[1:]
