"""A conversation, read from the message formats of the common chat APIs."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from localjudge.values.data import Json, not_text, to_data

_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}
_TEXT_PARTS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}


@dataclass(frozen=True)
class ToolCall:
    """A tool that a message calls. ``arguments`` is JSON text."""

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
    is_error: bool = field(default=False, repr=False)
    """Whether this is the result of a tool that failed."""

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


def read_conversation(items: list[object]) -> tuple[Message, ...]:
    """Validate OpenAI-style messages. Anthropic's and LangChain's are understood too."""
    messages: list[Message] = []
    for number, item in enumerate(items, 1):
        where = f"message {number} of the conversation"
        fields = to_data(item.to_dict() if isinstance(item, Message) else item, where)
        if not isinstance(fields, dict):
            raise TypeError(
                f"Found {type(item).__name__} as {where}. Each message is a mapping such as "
                '{"role": "user", "content": "..."}; a lone message may be a plain string.'
            )
        messages.extend(_messages(fields, where))
    return tuple(messages)


def _messages(fields: dict[str, Json], where: str) -> Iterator[Message]:
    kind = str(fields.get("type"))
    if kind == "function_call":
        yield Message("assistant", "", tool_calls=(_tool_call(fields, where),))
        return
    if kind == "function_call_output":
        yield Message("tool", _text(fields.get("output")), tool_call_id=_id(fields))
        return
    role = fields.get("role") or _LANGCHAIN_ROLES.get(kind)
    if not isinstance(role, str) or not role.strip():
        raise ValueError(f'There is no role in {where}. Add one, such as "role": "user".')
    if not fields.keys() & {"content", "tool_calls", "function_call", "refusal"}:
        raise ValueError(f'There is no "content" or "tool_calls" in {where}: only {list(fields)}.')

    listed = fields.get("tool_calls") or fields.get("function_call") or []
    calls = [_tool_call(call, where) for call in (listed if isinstance(listed, list) else [listed])]
    content = fields.get("content")
    texts, results = [], []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, dict) and part.get("type") == "tool_use":
            if (call := _tool_call(part, where)) not in calls:
                calls.append(call)
        elif isinstance(part, dict) and part.get("type") == "tool_result":
            results.append(Message("tool", _text(part.get("content")), tool_call_id=_id(part)))
        elif isinstance(part, dict) and part.get("type") in ("file", "input_file"):
            raise not_text(where, "an attached file")
        else:
            texts.append(_text(part))
    text = "\n".join(filter(None, [*texts, _text(fields.get("refusal"))]))
    yield from results
    if text or calls or not results:
        name = _text(fields.get("name")) or None
        yield Message(role, text, name, tuple(calls), _text(fields.get("tool_call_id")) or None)


def _tool_call(call: Json, where: str) -> ToolCall:
    function = call.get("function", call) if isinstance(call, dict) else None
    if not (isinstance(call, dict) and isinstance(function, dict) and function.get("name")):
        raise ValueError(
            f"A tool call in {where} has no name. Write it as "
            '{"id": "...", "function": {"name": "...", "arguments": "{...}"}}.'
        )
    given = next((function[key] for key in ("arguments", "args", "input") if key in function), "")
    arguments = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    return ToolCall(_text(function["name"]), arguments, _id(call))


def _id(fields: dict[str, Json]) -> str | None:
    return _text(fields.get("call_id") or fields.get("tool_use_id") or fields.get("id")) or None


def _text(part: Json) -> str:
    if part is None or isinstance(part, str):
        return part or ""
    if isinstance(part, list):
        return "\n".join(_text(item) for item in part)
    if isinstance(part, dict) and (key := _TEXT_PARTS.get(str(part.get("type")), "")) in part:
        return _text(part[key])
    return json.dumps(part, ensure_ascii=False)
