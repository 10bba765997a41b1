"""Inspect AI: a scorer."""

from typing import Any

from inspect_ai.model import ChatMessage
from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, scorer, stderr
from inspect_ai.solver import TaskState

from localjudge.integrations.common import (
    CriteriaArgument,
    JudgeArgument,
    criteria_as_data,
    criteria_from_data,
    judge_as_data,
    open_judge,
    reason,
    score,
    sources_in,
)
from localjudge.judging.judge import Judge
from localjudge.readout.patterns.routes import names_reference
from localjudge.values.data import is_blank, refuse_media
from localjudge.values.images import embedded_image

__all__ = ["satisfies"]


def satisfies(
    criteria: CriteriaArgument | None = None,
    *,
    judge: JudgeArgument = None,
    sources: str | None = None,
) -> Scorer:
    """Scores a completion as correct if it passes every criterion, and keeps the probabilities.

    Args:
        criteria: One or several. A sample's target is then the reference of those that speak of
            one. Without them, it holds its criteria.
        judge: A ``Judge``, or a mapping of its arguments.
        sources: The key of each sample's metadata that holds its sources.
    """
    # Inspect logs a scorer's arguments, and of an object it would log only the name of its class.
    listed = None if criteria is None else criteria_as_data(criteria_from_data(criteria))
    return _satisfies(listed, _Logged(open_judge(judge)), sources)


class _Logged:
    def __init__(self, judge: Judge) -> None:
        self.judge = judge

    def _repr_params_(self) -> dict[str, Any]:
        return judge_as_data(self.judge)


@scorer(metrics=[accuracy(), stderr()], name="satisfies")
def _satisfies(
    criteria: CriteriaArgument | None = None,
    judge: _Logged | JudgeArgument = None,
    sources: str | None = None,
) -> Scorer:
    opened = judge.judge if isinstance(judge, _Logged) else open_judge(judge)

    async def score_sample(state: TaskState, target: Target) -> Score:
        """What cannot be judged raises, and so becomes the sample's error."""
        if criteria is None and not target.text.strip():
            raise ValueError("The sample has no target. Give it one, or pass criteria.")
        made = [image for choice in state.output.choices[:1] for image in _images(choice.message)]
        expected = "\n".join(target.target)  # `target.text` would run several together.
        listed = criteria_from_data(target.target if criteria is None else criteria)
        # A reference is part of what a recording is found by, so it is passed only where needed.
        wanted = any(names_reference(c.text) or "reference" in (c.context or ()) for c in listed)
        judgment = await opened.evaluate_async(
            state.output.completion,
            listed,
            _conversation(state),
            sources_in(state.metadata, sources),
            reference=expected
            if criteria is not None and wanted and not is_blank(expected)
            else None,
            images=[embedded_image(image, "an image of the completion") for image in made],
        )
        return Score(
            value=CORRECT if judgment.passed else INCORRECT,
            answer=state.output.completion,
            explanation=reason(judgment),
            metadata={
                "status": judgment.status,
                "probability": score(judgment.verdicts),
                "verdicts": [verdict.to_dict() for verdict in judgment.verdicts],
            },
        )

    return score_sample


def _conversation(state: TaskState) -> list[dict[str, Any]]:
    """The messages that led to the completion, with their tool calls and results."""
    messages = list(state.messages)
    if messages and messages[-1].role == "assistant":
        messages.pop()
    return [_message(message) for message in messages]


def _message(message: ChatMessage) -> dict[str, Any]:
    images = [{"type": "image", "url": image} for image in _images(message)]
    error = getattr(message, "error", None)
    text = f"Error: {error.message}" if error else message.text
    return {
        "role": message.role,
        "content": [{"type": "text", "text": text}, *images] if images else text,
        "name": getattr(message, "function", None),
        "tool_call_id": getattr(message, "tool_call_id", None) if message.role == "tool" else None,
        "tool_calls": [
            {"id": call.id, "name": call.function, "arguments": call.arguments}
            for call in getattr(message, "tool_calls", None) or ()
        ],
    }


def _images(message: ChatMessage) -> list[str]:
    """Other media is refused, since ``message.text`` leaves it out without a word."""
    parts = () if isinstance(message.content, str) else message.content
    for part in (part for part in parts if part.type != "image"):
        refuse_media(vars(part), f"a message from the {message.role}", is_part=True)
    return [part.image for part in parts if part.type == "image"]
