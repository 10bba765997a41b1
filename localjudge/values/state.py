"""What a model is shown: the text to judge, what led to it, and its sources."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from localjudge.values.data import Json, is_blank, not_text, to_data
from localjudge.values.images import Image, read_images
from localjudge.values.messages import IMAGE, Message, MessageReader, ToolCall
from localjudge.values.providers import fields_of, is_message, is_part, is_run, is_step

__all__ = ["Message", "State", "ToolCall", "make_state", "read_given", "read_sources"]

_DOCUMENT_TEXTS = ("page_content", "text", "content")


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
    images: tuple[Image, ...] = field(default=(), kw_only=True)
    """Every image: those in ``given``, which are added here, and then the text's own."""
    reasoning: bool = field(default=False, compare=False, repr=False, kw_only=True)
    """Whether reasoning was kept, as it must then be in the texts that a check makes."""

    def __post_init__(self) -> None:
        own = [image for image in self.images if not image.given]
        turns = self.given if isinstance(self.given, tuple) else ()
        told = [replace(i, given=True) for turn in turns for i in turn.images if i not in own]
        object.__setattr__(self, "images", (*told, *own))

    @property
    def is_absent(self) -> bool:
        """Whether there is nothing to judge: no text, and no image in its place."""
        return self.text is None and all(image.given for image in self.images)

    @property
    def turns(self) -> tuple[Message, ...]:
        """The conversation that led to the text."""
        given = self.given or ()
        return (Message("user", given),) if isinstance(given, str) else given

    @property
    def last_message(self) -> str:
        """What the user said last."""
        return next((turn.content for turn in reversed(self.turns) if turn.role == "user"), "")

    @property
    def tool_results(self) -> list[Message]:
        """What the conversation's tools returned."""
        return [turn for turn in self.turns if turn.role in ("tool", "function")]

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data. ``make_state(**state.to_dict())`` gives an equal state."""
        files = [image.file_url() for image in self.images]
        return self.keyed() | ({"images": files} if files else {})

    def keyed(self) -> dict[str, Any]:
        """The same, with each image as its key."""
        given = self.given
        return {
            "text": to_data(self.text, "the text"),
            "given": [turn.to_dict() for turn in given] if isinstance(given, tuple) else given,
            "sources": None if self.sources is None else list(self.sources),
            # Only when set, as caches and recordings are keyed by this.
            **({} if self.reference is None else {"reference": self.reference}),
            **({"images": [image.key for image in self.images]} if self.images else {}),
        }


def make_state(
    text: object,
    given: object = None,
    sources: object = None,
    reference: object = None,
    *,
    images: object = None,
    reasoning: bool = False,
) -> State:
    """Validate and copy users' input. A text of ``None`` is kept for the caller to decide on.

    Of a message or an SDK's reply, the text is what it says. ``reasoning`` keeps what it thought.
    """
    reader = MessageReader(reasoning)
    data, messages = _text(text, "the text", reader)
    if isinstance(data, int | float):
        raise TypeError(
            f"The text is of type {type(text).__name__}. Pass a string, mapping, list, "
            "dataclass or Pydantic model."
        )
    context = _given(given, reader), read_sources(sources), read_reference(reference)
    shown = tuple(image for message in messages for image in message.images)
    if shown and isinstance(data, str):
        data = "\n".join(line for line in data.split("\n") if line != IMAGE) or None
    shown += read_images(images)
    return State(
        data, *context, messages, tuple(reader.warnings), images=shown, reasoning=reasoning
    )


def read_reference(reference: object) -> str | None:
    """Validate an expected answer."""
    if reference is None:
        return None
    data, _ = _text(reference, "the reference", MessageReader(images=False))
    if is_blank(data):
        raise ValueError("The reference is blank. Pass the expected answer, or None.")
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


def read_given(given: object) -> str | tuple[Message, ...] | None:
    """Validate what the text replies to: a string, one message, or a conversation."""
    return _given(given, MessageReader())


def read_sources(sources: object) -> tuple[str, ...] | None:
    """Validate sources: strings, documents or records, one or many."""
    if sources is None:
        return None
    return tuple(_source(item, number) for number, item in enumerate(_items(sources), 1))


def _text(text: Any, what: str, reader: MessageReader) -> tuple[Json, tuple[Message, ...]]:
    if isinstance(text, str):
        return reader.speech(str(to_data(text, what)), what), ()
    if is_run(text):
        return _text(text.output, what, reader)[0], reader.conversation(text.new_messages(), what)
    items = list(text) if isinstance(text, list | tuple) else [text]
    if isinstance(text, Message) or is_message(text):
        messages = reader.conversation([text], what)
        spoken = [message for message in messages if message.role == "assistant"] or messages
        return "\n".join(filter(None, map(_said, spoken))), messages
    if _all_of(items, is_part, lambda item: isinstance(item, Mapping) and set(item) == {"text"}):
        return _text({"role": "assistant", "type": "message", "content": items}, what, reader)
    if not _all_of(items, lambda item: isinstance(item, Message) or is_message(item), is_step):
        return to_data(text, what), ()
    messages = reader.conversation(items, what)
    if [message.role for message in messages] in ([], ["assistant"]):
        return "".join(map(_said, messages)), messages
    return [{"role": _speaker(turn), "content": _said(turn)} for turn in messages], messages


def _all_of(
    items: list[object], surely: Callable[[Any], bool], maybe: Callable[[Any], bool]
) -> bool:
    return all(surely(item) or maybe(item) for item in items) and any(map(surely, items))


def _said(message: Message) -> str:
    calls = (
        f"Calls the tool {call.name} with {call.arguments or '{}'}" for call in message.tool_calls
    )
    return "\n".join(filter(None, [message.content, *calls]))


def _speaker(message: Message) -> str:
    role = "tool error" if message.is_error else message.role
    return f"{role} ({message.name})" if message.name else role


def _given(given: object, reader: MessageReader) -> str | tuple[Message, ...] | None:
    if given is None:
        return None
    if isinstance(given, str):
        return str(to_data(given, "the given message"))
    return reader.conversation([given] if is_message(given) else _items(given)) or None


def _items(value: object) -> list[object]:
    # Mappings and Pydantic models iterate over their fields, yet each is one item.
    single = isinstance(value, str | bytes | bytearray | Mapping) or hasattr(value, "model_dump")
    if single or not isinstance(value, Iterable) or _document_text(value) is not None:
        return [value]
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return list(value)


def _field(item: object, name: str) -> object:
    return item.get(name) if isinstance(item, Mapping) else getattr(item, name, None)


def _document_text(item: object) -> str | None:
    texts = (_field(item, name) for name in _DOCUMENT_TEXTS)
    return next((text for text in texts if isinstance(text, str)), None)


def _source(item: object, number: int) -> str:
    where, reader = f"source {number}", MessageReader(images=False)
    # A message's own `text` leaves out its media without a word.
    if is_message(item) and not isinstance(item, tuple):
        return "\n".join(message.content for message in reader.conversation([item], where))
    text = item if isinstance(item, str) else _document_text(item)
    if text is not None:
        return str(to_data(text, where))
    if (text := reader.passage(item, where)) is not None:
        return text
    kind = type(item).__name__
    if isinstance(item, bytes | bytearray) or "image" in kind.lower():
        raise not_text(where, kind)
    # A document whose text is missing is no record: its metadata would stand in for the passage.
    if (fields := fields_of(item)) and fields.keys().isdisjoint(_DOCUMENT_TEXTS):
        return json.dumps(to_data(item, where), ensure_ascii=False)
    raise TypeError(
        f"Source {number} is of type {kind} and has no text. A source is a string, a "
        "document with a string in `page_content`, `text` or `content`, or a record without those."
    )
