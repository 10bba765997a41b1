"""Messages in one form, and the one reader of every provider's."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from localjudge.values.data import is_media_part, refuse_media, to_data
from localjudge.values.errors import UnreadableInputError
from localjudge.values.images import Image, check_count, embedded_image
from localjudge.values.providers import (
    BODIES,
    CALL,
    RESULT,
    SETTINGS,
    TEXTS,
    THOUGHTS,
    Fields,
    as_list,
    failed,
    fields_of,
    first_of,
    has_result,
    holds_text,
    image_in,
    in_reply,
    is_part,
    is_run,
    is_step_kind,
    joined_chunks,
    kind_of,
    message_fields,
    nested,
    role_of,
    typed,
    without_none,
)

IMAGE = "[image]"
"""The line that stands for an image in a message's content."""
_ARGUMENTS = ("arguments", "args", "input", "action", "actions", "operation", "queries", "code")
_OUTPUTS = ("content", "output", "outputs", "response", "result", "results", "error", "tools")
_THINK = re.compile(r"\s*<think>(.*?)(?:</think>\s*|\Z)", re.DOTALL)


@dataclass(frozen=True)
class ToolCall:
    """A tool that a message calls. ``arguments`` is JSON text, or a custom tool's own input."""

    name: str
    arguments: str
    id: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The call in OpenAI's form."""
        call = {"type": "function", "function": {"name": self.name, "arguments": self.arguments}}
        return call if self.id is None else {"id": self.id, **call}


@dataclass(frozen=True)
class Message:
    """One turn. A tool's result has the role "tool" and the id of the call that it answers."""

    role: str
    content: str
    name: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    # Not in the repr, by which calibrations know the examples that they were fitted on.
    is_error: bool = field(default=False, repr=False)
    """Whether this is the result of a tool that failed."""
    images: tuple[Image, ...] = field(default=(), repr=False, compare=False, kw_only=True)
    """One for each ``IMAGE`` line of the content. A state lists them, and ``to_dict`` does not."""

    def to_dict(self) -> dict[str, Any]:
        """The message in OpenAI's form, which ``read_conversation`` reads back unchanged."""
        optional = {
            "name": self.name,
            "tool_calls": [call.to_dict() for call in self.tool_calls],
            "tool_call_id": self.tool_call_id,
            "is_error": self.is_error,
        }
        return {"role": self.role, "content": self.content} | {
            key: value for key, value in optional.items() if value
        }


def numbered_calls(messages: Sequence[Message], start: int = 0) -> list[dict[str, Any]]:
    """The messages from ``start`` on as data, with numbers for the tool calls' random ids."""
    data = [message.to_dict() for message in messages[start:]]
    places = [(call, "id") for item in data for call in item.get("tool_calls", ()) if "id" in call]
    places += [(item, "tool_call_id") for item in data if "tool_call_id" in item]
    numbers: dict[str, str] = {}
    for message in messages if places else ():
        for name in [*(call.id for call in message.tool_calls), message.tool_call_id or None]:
            if name is not None and name not in numbers:
                numbers[name] = f"call_{len(numbers) + 1}"
    for holder, name in places:
        holder[name] = numbers[holder[name]]
    return data


def read_conversation(items: Iterable[object]) -> tuple[Message, ...]:
    """Validate messages and whole replies of any provider."""
    return MessageReader().conversation(items)


def _is_pillow(item: object) -> bool:
    return type(item).__module__.startswith("PIL.")


class MessageReader:
    """Reads messages, and notes in ``warnings`` what it set aside that a user may not expect.

    A model's reasoning is no part of what it says, unless ``reasoning`` is set. Without ``images``,
    they are refused like other media.
    """

    def __init__(self, reasoning: bool = False, *, images: bool = True) -> None:
        if not isinstance(reasoning, bool):
            raise TypeError(f"reasoning is True or False, not {reasoning!r}.")
        self.warnings: list[str] = []
        self._reasoning = reasoning
        self._takes_images, self._seen = images, 0
        self._images: list[Image] = []
        self._where = ""
        self._instructions: object = None
        self._asked: set[str | None] = set()

    def conversation(
        self, items: Iterable[object], what: str = "the conversation"
    ) -> tuple[Message, ...]:
        """The messages in ``items``, each a message or a whole reply."""
        messages: list[Message] = []
        self._instructions, self._asked = None, set()
        for number, item in enumerate(joined_chunks(items), 1):
            self._where = f"message {number} of {what}"
            messages += self._item(item)
        return tuple(messages)

    def passage(self, document: object, where: str) -> str | None:
        """The text of a part, or of a document's ``content``. ``None`` if this is neither."""
        self._where = where
        fields = fields_of(document) or {}
        self._media(fields)
        content = document if holds_text(fields) else fields.get("content")
        return None if content is None else self._output(content)

    def speech(self, text: str, where: str) -> str:
        """A model's text without the ``<think>`` blocks that lead it."""
        if self._reasoning:
            return text
        thoughts, end = [], 0
        while found := _THINK.match(text, end):
            thoughts.append(found[1].strip())
            end = found.end()
        if any(thoughts):
            rest = "" if text[end:] else ", and nothing follows it"
            self.warnings.append(
                f"A leading <think> block in {where} was set aside as the model's reasoning{rest}. "
                "To judge it too, pass reasoning=True."
            )
        return text[end:]

    def _item(self, item: Any) -> list[Message]:
        if isinstance(item, Message):
            return [item]
        if is_run(item):
            return [one for turn in item.all_messages() for one in self._item(turn)]
        if (fields := message_fields(item)) is None:
            to_data(item, self._where)
            raise TypeError(
                f"Found {type(item).__name__} as {self._where}. Each message is a mapping such as "
                '{"role": "user", "content": "..."}; a lone message may be a plain string.'
            )
        if (inner := in_reply(fields, self._where)) is None:
            return self._message(fields)
        return [one for turn in inner for one in self._message(fields_of(turn) or {})]

    def _message(self, fields: Fields) -> list[Message]:
        kind, role = kind_of(fields), role_of(fields)
        if kind in SETTINGS:
            return []
        if kind in ("request", "response"):
            return self._exchange(fields)
        if role is None and (is_step_kind(kind) or "part_kind" in fields):
            return self._turn("assistant", [fields])
        # LangChain keeps there what it has no field for.
        fields = nested(fields, "additional_kwargs") | fields
        # Ollama's, each of which may be wrapped.
        attached = [getattr(item, "value", item) for item in as_list(fields.get("images"))]
        taken = {"images": None} if self._takes_images else {}
        self._media(fields | {"role": role} | taken, is_part=True)
        shown = [self._image((fields_of(item) or {}).get("value", item)) for item in attached]
        if role is None:
            found = f", and its type {kind!r} is not understood" if kind else ""
            raise ValueError(
                f'There is no role in {self._where}{found}. Add one, such as "role": "user".'
            )
        if not fields.keys() & BODIES:
            raise ValueError(
                f'There is no "content" or "tool_calls" in {self._where}: only {list(fields)}.'
            )
        content = first_of(fields, "content", "parts")
        name = self._name(fields, "name", "tool_name")
        if role in ("tool", "function") and not has_result(content):
            call = self._name(fields, "tool_call_id")
            said = "\n".join(filter(None, [self._output(content), *map(self._text, shown)]))
            return [Message(role, said, name, (), call, failed(fields), images=self._taken())]
        parts = [
            {"type": "thinking", "thinking": first_of(fields, *THOUGHTS)},
            *self._parts(content),
            fields.get("refusal"),
            *shown,
        ]
        if audio := fields_of(fields.get("audio")):
            parts.append(audio | {"type": "audio"})
        listed = as_list(fields.get("tool_calls") or fields.get("function_call"))
        calls = [self._call(call) for call in [*listed, *as_list(fields.get("invalid_tool_calls"))]]
        return self._turn(role, parts, name, calls) or [Message(role, "", name)]

    def _exchange(self, fields: Fields) -> list[Message]:
        """pydantic-ai's: each part of a request has its own speaker."""
        if fields["kind"] == "response":
            return self._turn("assistant", as_list(fields["parts"])) or [Message("assistant", "")]
        messages = []
        # Every request repeats them.
        if (told := fields.get("instructions")) and told != self._instructions:
            self._instructions = told
            messages += self._turn("system", [told])
        for part in as_list(fields["parts"]):
            inner = fields_of(part) or {}
            kind = kind_of(inner)
            if kind in ("system-prompt", "instruction-delta"):
                messages += self._turn("system", [inner.get("content")])
            elif kind == "user-prompt":
                messages += self._turn("user", self._parts(inner.get("content")))
            elif kind in ("retry-prompt", "retry-feedback") and not inner.get("tool_name"):
                said = self._output(inner.get("content"))
                messages.append(Message("user", said, images=self._taken()))
            else:
                messages += self._turn("user", [part])
        return messages

    def _parts(self, content: object) -> list[object]:
        if isinstance(content, list | tuple):
            return list(content)
        if content is None or isinstance(content, str) or is_part(content):
            return [content]
        return [self._json(content)]

    def _turn(
        self,
        role: str,
        parts: Iterable[object],
        name: str | None = None,
        listed: Iterable[ToolCall] = (),
    ) -> list[Message]:
        """One message, or several if the results of tools lie among its parts."""
        messages: list[Message] = []
        texts: list[str] = []
        calls: list[ToolCall] = []
        made: set[object] = set()
        read = [self._part(part) for part in parts]
        # A reply with citations comes in pieces that may end within a sentence.
        cited = role == "assistant" and any(fields.get("citations") for fields in read)

        def close() -> None:
            text = ("" if cited else "\n").join(filter(None, texts))
            text = self.speech(text, self._where) if role == "assistant" else text
            if text or calls:
                messages.append(Message(role, text, name, tuple(calls), images=self._taken()))
            made.update(call.id or call for call in calls)
            texts.clear()
            calls.clear()

        for fields in read:
            kind = kind_of(fields)
            is_call = bool(CALL.fullmatch(kind))
            # A call that had to be approved was counted when it was asked for.
            if is_call and fields.get("approval_request_id", "") not in self._asked:
                calls.append(self._call(fields))
                if kind == "mcp_approval_request":
                    self._asked.add(calls[-1].id)
            if RESULT.fullmatch(kind) or (is_call and first_of(fields, *_OUTPUTS) is not None):
                close()
                messages.append(self._result(fields))
            elif kind in THOUGHTS:
                if self._reasoning and (thought := self._thought(fields)):
                    texts.append(f"{thought}\n" if cited else thought)
            elif not is_call and kind not in SETTINGS:
                texts.append(self._text(fields))
        # LangChain lists a call beside the provider's own part for it.
        made.update(call.id or call for call in calls)
        calls += [call for call in listed if (call.id or call) not in made]
        close()
        return messages

    def _part(self, part: object) -> Fields:
        """The fields of a part, with its type. Media other than images is refused."""
        if part is None or isinstance(part, str):
            return {"type": "text", "text": part or ""}
        if self._takes_images and _is_pillow(part):
            return self._image(part)
        if (fields := fields_of(part)) is None:
            to_data(part, self._where)
            raise TypeError(f"A part of {self._where} is {type(part).__name__}, not text.")
        if fields.get("type") == "non_standard":
            fields = fields_of(fields.get("value")) or fields
        fields = typed(without_none(fields))
        if isinstance(transcript := fields.get("transcript"), str):
            return {"type": "text", "text": transcript}
        if self._takes_images and (payload := image_in(fields)) is not None:
            return self._image(payload)
        self._media(fields, is_part=True)
        return fields

    def _image(self, payload: object) -> Fields:
        """A part of text that stands for an image, and holds it."""
        self._seen += 1
        check_count(self._seen)
        image = embedded_image(payload, f"an image in {self._where}")
        return {"type": "text", "text": IMAGE, "seen": image}

    def _words(self, fields: Fields) -> object:
        """A part's text. If that stands for an image, the next message gets the image."""
        if isinstance(image := fields.get("seen"), Image):
            self._images.append(image)
        return fields.get("text")

    def _taken(self) -> tuple[Image, ...]:
        taken, self._images = tuple(self._images), []
        return taken

    def _is_image(self, item: object, fields: Fields) -> bool:
        """Whether what a tool returned is an image, and not its own data about one."""
        is_media = is_media_part(fields) and image_in(fields) is not None
        return self._takes_images and (is_media or _is_pillow(item))

    def _media(self, fields: Fields, *, is_part: bool = False) -> None:
        """Every message, part, document and result of a tool comes by here."""
        refuse_media(fields, self._where, is_part=is_part)

    def _text(self, fields: Fields) -> str:
        kind = kind_of(fields)
        source = fields_of(fields.get("source")) or {}
        found = None
        if kind in TEXTS:
            self._words(fields)
            found = first_of(fields, "text", "refusal", "content")
        elif kind == "document":
            found = first_of(source, "data", "content", "text")
        elif kind == "search_result":
            found = fields.get("content")
        elif kind == "json":
            return self._json(fields["json"])
        elif kind == "structured-content":
            return self._json(first_of(fields, "content", "value"))
        texts = self._pieces(found)
        if found is None or not all(isinstance(text, str) for text in texts):
            named = f"of type {kind!r}" if kind else f"with the keys {list(fields)[:8]}"
            raise UnreadableInputError(
                f"A part {named} in {self._where} is not understood, or holds no text. "
                "Pass what it says as text, or take it out."
            )
        return "\n".join(str(to_data(text, self._where)) for text in texts)

    def _thought(self, fields: Fields) -> str:
        found = first_of(fields, "thinking", "reasoning", "reasoning_text", "text")
        texts = self._pieces(found or fields.get("content") or fields.get("summary"))
        return "\n".join(text for text in texts if isinstance(text, str))

    def _pieces(self, found: object) -> list[object]:
        return [self._words(self._part(piece)) for piece in as_list(found)]

    def _call(self, call: object) -> ToolCall:
        outer = fields_of(call) or {}
        inner = fields_of(outer.get("function") or outer.get("custom")) or outer
        name, kind = self._name(inner, "name", "tool_name", "tool_type"), kind_of(outer)
        # A tool that the provider runs is named by its type, as in "web_search_call".
        unnamed = CALL.fullmatch(kind) and not re.search("function|tool[_-](use|call)", kind)
        if not name and unnamed:
            name = kind.removesuffix("_call")
        if not name:
            raise ValueError(
                f"A tool call in {self._where} has no name. Write it as "
                '{"id": "...", "function": {"name": "...", "arguments": "{...}"}}.'
            )
        given = first_of(inner, *_ARGUMENTS)
        return ToolCall(name, "" if given is None else self._json(given), self._id(outer))

    def _result(self, fields: Fields) -> Message:
        text = self._output(first_of(fields, *_OUTPUTS))
        # Gemini's place for a tool's media.
        media = [self._text(self._part(part)) for part in as_list(fields.get("parts"))]
        text = "\n".join([text, *media])
        name = self._name(fields, "name", "tool_name")
        return Message(
            "tool", text, name, (), self._id(fields), failed(fields), images=self._taken()
        )

    def _output(self, content: object) -> str:
        """What a tool returned: text, parts, or any data of its own."""
        texts = []
        for item in as_list(content):
            fields = without_none(fields_of(item) or {})
            if fields.keys() == {"json"}:
                texts.append(self._json(fields["json"]))
            elif holds_text(fields) or self._is_image(item, fields):
                texts.append(self._text(self._part(item)))
            elif "encrypted_content" in fields:
                del fields["encrypted_content"]
                texts.append(self._json(fields))
            elif item is not None:
                self._media(fields)
                texts.append(self._json(item))
        return "\n".join(texts)

    def _json(self, value: object) -> str:
        data = to_data(value, self._where)
        return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)

    def _name(self, fields: Fields, *keys: str) -> str | None:
        return next((self._json(fields[key]) for key in keys if fields.get(key)), None)

    def _id(self, fields: Fields) -> str | None:
        keys = ("call_id", "tool_use_id", "tool_call_id", "approval_request_id", "id")
        return self._name(fields, *keys)
