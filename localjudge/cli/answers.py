"""Answers as plain text."""

import textwrap
from collections.abc import Mapping

from localjudge.judging.message import bar, origin, reasons
from localjudge.judging.results import as_text, shares
from localjudge.values.answers import Answer, ChoiceAnswer, YesNoAnswer
from localjudge.values.questions import Question
from localjudge.values.results import Answers


def answers_text(questions: Mapping[str, Question], answers: Answers[Answer]) -> str:
    """Each question with its answer and a bar for each probability, then the model."""
    parts = []
    for name, question in questions.items():
        answer = answers[name]
        lines = [*_lines(answer), *reasons(answer.explanation, answer.sentence)]
        body = textwrap.indent("\n".join(lines), "  ")
        parts.append(f"{name}: {as_text(question.instructions)}\n{body}")
    return "\n\n".join([*parts, origin(answers.model, answers.calibration)])


def _lines(answer: Answer) -> list[str]:
    rows = list(shares(answer).items())
    if isinstance(answer, ChoiceAnswer):
        rows.sort(key=lambda row: -row[1])
    best = "cannot tell" if len({share for _, share in rows}) == 1 else _best(answer)
    return [f"answer: {best}", *(f"{bar(p)} {p:.2f}  {label}" for label, p in rows)]


def _best(answer: Answer) -> str:
    if isinstance(answer, YesNoAnswer):
        return "yes" if answer.probability > 0.5 else "no"
    confidence = f"confidence {answer.confidence:.2f}"
    if isinstance(answer, ChoiceAnswer):
        return f"{answer.choice} ({confidence})"
    return f"{as_text(answer.level)} (score {answer.score:.2f}, {confidence})"
