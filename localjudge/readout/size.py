"""Refuse at once what is far too long, before anything hashes or tokenizes it."""

from collections.abc import Iterable, Mapping

from localjudge.readout.render import renders_within
from localjudge.values.errors import InputTooLongError
from localjudge.values.messages import Message, ToolCall
from localjudge.values.questions import Choice, Question, Score
from localjudge.values.state import State

MAX_CRITERION = 2_000
"""Characters."""
MAX_TOKENS = 32_000
"""For each of the text, the sources and the conversation."""
MAX_CHARACTERS = 12 * MAX_TOKENS
"""No ordinary text of this length fits the limit in tokens, so it is refused without a model."""


def check_size(state: State, questions: Iterable[Question]) -> None:
    """Raise ``InputTooLongError`` for a part that no local model could read."""
    for what, size in (
        ("The text", _excess(state.text, MAX_CHARACTERS)),
        ("The conversation", _excess_of_strings(state.given, MAX_CHARACTERS)),
        ("The reference", _excess_of_strings(state.reference, MAX_CHARACTERS)),
        ("The list of sources", _excess_of_strings(state.sources, MAX_CHARACTERS)),
    ):
        if size:
            raise InputTooLongError(
                f"{what} is too long: {size} characters, and the judge reads {MAX_TOKENS:,} "
                "tokens. Nothing is truncated: judge it in parts."
            )
    for question in questions:
        if size := _excess(question.instructions, MAX_CRITERION):
            raise InputTooLongError(
                f"A criterion or question is too long: {size} characters, and the judge reads "
                f"{MAX_CRITERION:,}. Split it into several, and pass documents as sources."
            )
        if size := _excess(_descriptions(question), MAX_CHARACTERS):
            raise InputTooLongError(
                f"The definitions, options or levels of a question are too long: {size} "
                "characters. Shorten them, and pass documents as sources."
            )


def _descriptions(question: Question) -> object:
    if isinstance(question, Choice):
        return question.options
    return question.levels if isinstance(question, Score) else (question.yes, question.no)


def _excess(data: object, most: int) -> str | None:
    """The size in words, if the model would be shown over ``most`` characters."""
    # Rendering repeats a key on each line below it, so it can be far longer than the strings.
    return _excess_of_strings(data, most) or (
        None if renders_within(data, most) else f"over {most:,}"
    )


def _excess_of_strings(data: object, most: int) -> str | None:
    return f"{size:,}" if (size := _characters(data)) > most else None


def _characters(data: object) -> int:
    match data:
        case str():
            return len(data)
        case Message():
            return _characters([data.role, data.name, data.content, data.tool_calls])
        case ToolCall():
            return len(data.name) + len(data.arguments)
        case Mapping():
            return sum(map(_characters, data.items()))
        case list() | tuple():
            return sum(map(_characters, data))
    return 0
