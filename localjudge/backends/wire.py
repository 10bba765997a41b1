"""The ``/v1/systemone`` protocol, for both of its ends: the remote model and the server.

The protocol has one state and no place for context, and its models expect a question where a
criterion may be a bare predicate. So context goes into the state under keys of its own, and a
criterion is put in a frame. Any server can read both; ours undoes both exactly.
"""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

from localjudge.backends import schema
from localjudge.calibration import ModelInfo
from localjudge.values.answers import (
    Answer,
    ChoiceAnswer,
    RawLogits,
    ScoreAnswer,
    YesNoAnswer,
    read_breakdown,
)
from localjudge.values.data import Json, is_blank
from localjudge.values.errors import UnreadableImageError
from localjudge.values.questions import CONTEXTS, Choice, Question, Score, YesNo
from localjudge.values.state import State, make_state

_FRAME = "Does the text satisfy this criterion: "


# Hosted servers round to two decimals.
_ROUNDING = 0.01


def write_state(state: State) -> Json:
    """The text alone, or with its context as ``{"text", "given", "sources", "reference"}``."""
    fields = state.keyed()
    fields.pop("images", None)  # They go beside the state.
    text: Json = fields.pop("text")
    if context := {key: value for key, value in fields.items() if value is not None}:
        return {"text": text} | context
    # A text that looks like a text with context must not be read as one.
    return {"text": text, "given": None} if text is None or _has_context(text) else text


def read_state(content: schema.Content, reasoning: bool = False) -> State:
    """The state that ``write_state`` wrote. Any other content is the text as a whole."""
    if isinstance(content, dict) and _has_context(content):
        try:
            return make_state(**content, reasoning=reasoning)
        except UnreadableImageError:
            raise
        except (TypeError, ValueError):
            pass  # Somebody's own data, which has these keys by chance.
    return make_state(content, reasoning=reasoning)


def _has_context(content: object) -> bool:
    if not isinstance(content, dict) or "text" not in content:
        return False
    others, sources = content.keys() - {"text"}, content.get("sources")
    plain = sources is None or (
        isinstance(sources, list)
        and all(isinstance(s, str) or (isinstance(s, dict) and "content" in s) for s in sources)
    )
    return bool(others) and others <= set(CONTEXTS) and plain


def write_question(question: Question, *, plain: bool = False) -> dict[str, Any]:
    """A question in the protocol's words. What is not set is left out: Ollama refuses null.

    With ``plain``, each description is a string, which is all that Ollama takes.
    """
    instructions = _content(question.instructions)
    if isinstance(question, Choice):
        options = {name: _content(meaning, plain) for name, meaning in question.options.items()}
        return {"type": "choice", "instructions": instructions, "criteria": options}
    if isinstance(question, Score):
        levels = [_content(level, plain) for level in question.levels]
        return {"type": "score", "instructions": instructions, "criteria": levels}
    if isinstance(instructions, str) and (
        not instructions.endswith("?") or instructions.startswith(_FRAME)
    ):
        instructions = _FRAME + instructions
    sides = {"true": question.yes, "false": question.no}
    criteria = {
        side: _content(meaning, plain) for side, meaning in sides.items() if meaning is not None
    }
    return {"type": "noul", "instructions": instructions} | (
        {"criteria": criteria} if criteria else {}
    )


def _content(value: Json, plain: bool = False) -> Json:
    """The protocol takes no bare numbers, such as the levels 1 to 5."""
    if plain and isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return str(value).lower() if isinstance(value, int | float) else value


def read_question(question: schema.WireQuestion, context: Iterable[str] | None = None) -> Question:
    """The question that was sent. Where it has no instructions, its criteria do the asking."""
    instructions = None if is_blank(question.instructions) else question.instructions
    if isinstance(question, schema.ChoiceQuestion):
        return Choice(instructions or "Which of these applies?", question.criteria)
    if isinstance(question, schema.ScoreQuestion):
        return Score(instructions or "Which of these applies?", question.criteria)
    sides = question.criteria or schema.NoulCriteria()
    if isinstance(instructions, str):
        instructions = instructions.removeprefix(_FRAME)
    elif instructions is None and not (is_blank(sides.true) and is_blank(sides.false)):
        instructions = "Going by these definitions, is the answer yes?"
    return YesNo(instructions, sides.true, sides.false, context=context)


def write_reply(answers: Mapping[str, Answer], model: str) -> dict[str, Any]:
    """The reply as the protocol has it, with nothing added."""
    tokens = sum(answer.tokens for answer in answers.values())
    return {
        "model": model,
        "answers": {name: _write_answer(answer) for name, answer in answers.items()},
        "usage": {"input_tokens": tokens, "output_tokens": 0},
    }


def write_details(
    answers: Mapping[str, Answer], model: ModelInfo, *, with_features: bool = False
) -> dict[str, Any]:
    """What the protocol has no place for."""
    described = {name: answer.to_dict() for name, answer in answers.items()}
    for name, answer in answers.items():
        if answer.model == model.name:
            del described[name]["model"]
        if with_features and answer.raw:
            described[name]["raw"]["hidden"] = list(answer.raw.features)
    return {
        "version": schema.DETAILS_VERSION,
        "model": asdict(model),
        "reads": list(schema.ADDITIONS),
        "answers": {
            name: {key: fields[key] for key in schema.AnswerDetails.model_fields if key in fields}
            for name, fields in described.items()
        },
    }


def _write_answer(answer: Answer) -> dict[str, Any]:
    if isinstance(answer, YesNoAnswer):
        return {"type": "noul", "noul": answer.probability}
    # The protocol has no abstention, so even odds go out as a tie, to those who take them.
    answer = replace(answer, raw=None)
    fields = answer.to_dict()
    shared = {"probabilities": fields["probabilities"], "confidence": answer.confidence}
    if isinstance(answer, ChoiceAnswer):
        return {"type": "choice", "choice": answer.choice} | shared
    legend = {str(index): level for index, level in enumerate(answer.levels)}
    return {"type": "score", "score": answer.score, "legend": legend} | shared


def read_reply(
    reply: schema.DecideReply, questions: Mapping[str, Question], *, model: str, seconds: float
) -> dict[str, Answer]:
    """An answer for each question. The time is shared out, and so are tokens that are a sum."""
    for answered in (reply.answers, reply.localjudge.answers if reply.localjudge else questions):
        if answered.keys() != questions.keys():
            raise ValueError(f"it answers {list(answered)}, and was asked {list(questions)}")
    share, rest = divmod((reply.usage and reply.usage.input_tokens) or 0, len(questions))
    answers = {}
    for number, (name, question) in enumerate(questions.items()):
        details: dict[str, Any] = {"tokens": share + (number < rest)}
        if reply.localjudge:
            details = _read_details(reply.localjudge.answers[name], question)
        details |= {"model": details.get("model") or model, "seconds": seconds / len(questions)}
        answers[name] = _read_answer(reply.answers[name], question, details)
    return answers


def _read_details(details: schema.AnswerDetails, question: Question) -> dict[str, Any]:
    fields = dict(details) | {"warnings": tuple(details.warnings)}
    breakdown = {name: fields.pop(name) for name in ("parts", "claims")}
    if isinstance(question, YesNo):
        fields |= read_breakdown(breakdown)
    if raw := details.raw:
        if len(raw.logits) != (1 if isinstance(question, YesNo) else len(_labels(question))):
            raise ValueError(f"{len(raw.logits)} logits do not fit a {question.kind} question")
        features = tuple(raw.hidden or ())
        fields["raw"] = RawLogits(
            tuple(raw.logits), raw.reading, raw.negated, raw.certain, features
        )
    return fields


def _read_answer(sent: schema.WireAnswer, question: Question, details: dict[str, Any]) -> Answer:
    if isinstance(question, YesNo) and isinstance(sent, schema.NoulAnswer):
        return YesNoAnswer(sent.noul, **details)
    if isinstance(question, Choice) and isinstance(sent, schema.ChoiceAnswer):
        shares = _shares(sent.probabilities, question)
        if shares.get(sent.choice, -1) < max(shares.values()) - _ROUNDING:
            raise ValueError(f"its choice {sent.choice!r} is not the most probable option")
        return ChoiceAnswer(shares, **details)
    if isinstance(question, Score) and isinstance(sent, schema.ScoreAnswer):
        shares = _shares(sent.probabilities, question)
        ordered = list(shares.values())
        if abs(ScoreAnswer(ordered).score - sent.score) > _ROUNDING * len(shares) ** 2:
            raise ValueError(f"its score {sent.score} does not follow from its probabilities")
        return ScoreAnswer(ordered, question.levels, **details)
    raise ValueError(f"it gives a {sent.type} answer to a {question.kind} question")


def _labels(question: Choice | Score) -> list[str]:
    if isinstance(question, Choice):
        return list(question.options)
    return [str(index) for index in range(len(question.levels))]


def _shares(sent: Mapping[str, float], question: Choice | Score) -> dict[str, float]:
    labels = _labels(question)
    if sent.keys() != set(labels):
        raise ValueError(f"it has probabilities for {list(sent)}, not for {labels}")
    total = math.fsum(sent.values())
    # Each of many options may be rounded, which adds up to more than an answer would take.
    rounded = _ROUNDING < abs(total - 1) <= min(0.5, len(labels) * _ROUNDING / 2)
    return {label: sent[label] / total if rounded else sent[label] for label in labels}
