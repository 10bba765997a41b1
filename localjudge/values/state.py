"""What a model is shown: the text to judge, what led to it, and its sources."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from localjudge.values.data import Json, is_blank, not_text, to_data
from localjudge.values.messages import Message, ToolCall, read_conversation

__all__ = ["Message", "State", "ToolCall", "make_state", "read_given", "read_sources"]


@dataclass(frozen=True)
class State:
    """A text and its context. ``make_state`` builds one from users' input."""

    text: Json
    given: str | tuple[Message, ...] | None = None
    sources: tuple[str, ...] | None = None
    """``None``: the text was not meant to rest on sources. Empty: it was, and there are none."""
    reference: str | None = None
    """An expected answer."""
    messages: tuple[Message, ...] = field(default=(), compare=False, repr=False)
    """What the text was read from, if it came as messages or as an SDK's reply."""
    warnings: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """What the user should be told about how their input was read."""

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data. ``make_state(**state.to_dict())`` gives an equal state."""
        given = self.given
        return {
            "text": to_data(self.text, "the text"),
            "given": [turn.to_dict() for turn in given] if isinstance(given, tuple) else given,
            "sources": None if self.sources is None else list(self.sources),
            # Only when set, as caches and recordings are keyed by this.
            **({} if self.reference is None else {"reference": self.reference}),
        }


def make_state(
    text: object,
    given: object = None,
    sources: object = None,
    reference: object = None,
    *,
    reasoning: bool = False,
) -> State:
    """Validate and copy users' input. A text of ``None`` is kept for the caller to decide on."""
    data = to_data(text, "the text")
    if isinstance(data, int | float):
        raise TypeError(
            f"The text is of type {type(text).__name__}. Pass a string, mapping, list, "
            "dataclass or Pydantic model."
        )
    return State(data, read_given(given), read_sources(sources), read_reference(reference))


def read_reference(reference: object) -> str | None:
    """Validate an expected answer."""
    if reference is None:
        return None
    data = to_data(reference, "the reference")
    if is_blank(data):
        raise ValueError("The reference is blank. Pass the expected answer, or None.")
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


def read_given(given: object) -> str | tuple[Message, ...] | None:
    """Validate what the text replies to: a string, one message, or a conversation."""
    if given is None:
        return None
    if isinstance(given, str):
        return str(to_data(given, "the given message"))
    return read_conversation(_items(given)) or None


def read_sources(sources: object) -> tuple[str, ...] | None:
    """Validate sources: strings or documents, one or many."""
    if sources is None:
        return None
    return tuple(_source(item, number) for number, item in enumerate(_items(sources), 1))


def _items(value: object) -> list[object]:
    # Mappings and Pydantic models iterate over their fields, yet each is one item.
    single = isinstance(value, str | bytes | bytearray | Mapping) or hasattr(value, "model_dump")
    if single or not isinstance(value, Iterable) or _document_text(value) is not None:
        return [value]
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return list(value)


def _document_text(item: object) -> str | None:
    for name in ("page_content", "text"):
        text = item.get(name) if isinstance(item, Mapping) else getattr(item, name, None)
        if isinstance(text, str):
            return text
    return None


def _source(item: object, number: int) -> str:
    text = item if isinstance(item, str) else _document_text(item)
    if text is not None:
        return str(to_data(text, f"source {number}"))
    kind = type(item).__name__
    if isinstance(item, bytes | bytearray) or "image" in kind.lower():
        raise not_text(f"source {number}", kind)
    raise TypeError(
        f"Source {number} is of type {kind} and has no text. A source is a string, or a "
        "document with a string in `page_content` or `text`."
    )
