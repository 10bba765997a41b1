"""Structured data and conversations as plain lines, which small models read better than JSON."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from localjudge.values.messages import Message

_MAX_JSON_DEPTH = 50
_MAX_JSON_GROWTH = 50


def render(data: object) -> str:
    """Plain lines for a string or for JSON data. A string stays as it is."""
    return data if isinstance(data, str) else "\n".join(_lines(data, ""))


def renders_within(data: object, most: int) -> bool:
    """Whether ``render`` gives at most this many characters. It renders no more than that."""
    return all(size <= most + 1 for size in accumulate(len(line) + 1 for line in _lines(data, "")))


def render_inline(data: object) -> str:
    """The same on one line; nothing for ``None``."""
    return "" if data is None else " ".join(render(data).replace("\n", "; ").split())


def render_if_json(text: str) -> str:
    """Plain lines for a string that holds a JSON object or array, such as a tool's result."""
    if not text.lstrip().startswith(("{", "[")):
        return text
    try:
        # Numbers keep their spelling, and a repeated key keeps each of its values.
        data = json.loads(text, parse_float=str, parse_int=str, object_pairs_hook=_all_pairs)
    except (ValueError, RecursionError):
        return text
    if _too_deep(data, _MAX_JSON_DEPTH) or not renders_within(data, _MAX_JSON_GROWTH * len(text)):
        return text
    return render(data)


def render_message(message: Message) -> str:
    """One turn of a conversation, with its speaker and its tool calls."""
    speaker = "Tool result" if message.role in ("tool", "function") else message.role.capitalize()
    if message.is_error:
        speaker = "Tool error"
    if message.is_error:
        speaker = "Tool error"
    if message.name:
        speaker += f" ({message.name})"
    said = message.content.strip() or message.is_error
    lines = [f"{speaker}: {render_if_json(message.content)}"] if said else []
    lines += [
        f"{speaker} calls the tool {call.name} with {render_if_json(call.arguments)}"
        for call in message.tool_calls
    ]
    return "\n".join(lines)


def _all_pairs(pairs: list[tuple[str, object]]) -> object:
    data = dict(pairs)
    return data if len(data) == len(pairs) else [{key: value} for key, value in pairs]


def _too_deep(data: object, depth: int) -> bool:
    if not _is_nested(data):
        return False
    assert isinstance(data, Mapping | Sequence)
    children = data.values() if isinstance(data, Mapping) else data
    return depth == 0 or any(_too_deep(child, depth - 1) for child in children)


def _is_nested(data: object) -> bool:
    return isinstance(data, Mapping | list | tuple) and len(data) > 0


def _scalar(data: object) -> str:
    if isinstance(data, bool):
        return str(data).lower()
    return "none" if data is None or isinstance(data, Mapping | list | tuple) else str(data)


def _lines(data: object, path: str) -> Iterator[str]:
    """One line for each record, led by the keys above it, so that a window keeps its meaning."""
    lead = f"{path}: " if path else ""
    if isinstance(data, Mapping) and data:
        if set(data) == {"role", "content"} and all(isinstance(v, str) for v in data.values()):
            yield f"{lead}{data['role'].capitalize()}: {data['content']}"
            return
        fields = {str(key).replace("_", " "): value for key, value in data.items()}
        if len(fields) < len(data):
            fields = dict(data)
        flat = [
            f"{key}: {_scalar(value)}" for key, value in fields.items() if not _is_nested(value)
        ]
        if flat:
            yield lead + ", ".join(flat)
        for key, value in fields.items():
            if _is_nested(value):
                yield from _lines(value, f"{path} {key}".lstrip())
    elif isinstance(data, list | tuple) and any(_is_nested(item) for item in data):
        for item in data:
            yield from _lines(item, path)
    elif isinstance(data, list | tuple) and data:
        yield lead + ", ".join(_scalar(item) for item in data)
    else:
        yield lead + _scalar(data)
