"""Exact checks of a conversation: who took part, and which tools were called."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from localjudge.checks.base import (
    Check,
    ExactCheck,
    Finding,
    Need,
    NeitherError,
    Target,
    check_count,
    check_text,
)
from localjudge.values.data import Json, is_blank, to_data
from localjudge.values.messages import Message, ToolCall

_SHOWN_CALLS = 8
_SHOWN_ARGUMENTS = 200


def took_part(sender: str) -> Check:
    """The agent or role ``sender`` said something or called a tool."""
    return _TookPart(f"{check_text(sender, 'A sender')} took part", sender)


def called_tool(
    name: str,
    *,
    arguments: Mapping[str, object] | None = None,
    sender: str | None = None,
    times: int | None = None,
) -> Check:
    """The tool was called, with at least these ``arguments``, by ``sender``, exactly ``times``."""
    wording = f"calls {check_text(name, 'The name of a tool')}"
    wanted = to_data({} if arguments is None else arguments, "the arguments")
    if not isinstance(wanted, dict):
        raise TypeError(f"arguments is a mapping, not {arguments!r}.")
    if wanted:
        wording += f" with {json.dumps(wanted, ensure_ascii=False)}"
    if sender is not None:
        wording = f"{check_text(sender, 'A sender')} {wording}"
    if times is not None:
        wording += f" {check_count(times, 'times')} time{'s' * (times != 1)}"
    return _CalledTool(wording, name, wanted, sender, times)


def is_from(message: Message, sender: str | None) -> bool:
    """Whether ``sender`` is the message's name or its role, in any case. ``None`` is anyone."""
    known = (name.strip().casefold() for name in (message.name, message.role) if name)
    return sender is None or sender.strip().casefold() in known


def senders(messages: Iterable[Message]) -> str:
    """The senders in order of appearance, for a message."""
    return ", ".join(dict.fromkeys(message.name or message.role for message in messages))


def _messages(target: Target) -> tuple[Message, ...]:
    if not target.messages:
        raise NeitherError("The conversation has no messages.")
    return target.messages


@dataclass(frozen=True)
class _TookPart(ExactCheck):
    sender: str

    need: ClassVar[Need] = "messages"

    def _find(self, target: Target) -> Finding:
        active = [m for m in _messages(target) if m.tool_calls or not is_blank(m.content)]
        found = any(is_from(message, self.sender) for message in active)
        return Finding(found, f"Those who took part: {senders(active) or 'nobody'}.")


@dataclass(frozen=True)
class _CalledTool(ExactCheck):
    tool: str
    arguments: dict[str, Json]
    sender: str | None
    times: int | None

    need: ClassVar[Need] = "messages"

    def _find(self, target: Target) -> Finding:
        calls = [(message, call) for message in _messages(target) for call in message.tool_calls]
        matches = [
            self._matches(call)
            for message, call in calls
            if call.name == self.tool and is_from(message, self.sender)
        ]
        count = matches.count(True)
        if None in matches and (self.times is not None or not count):
            return Finding(None, f"The arguments of a call are no JSON object. {_listed(calls)}")
        return Finding(count > 0 if self.times is None else count == self.times, _listed(calls))

    def _matches(self, call: ToolCall) -> bool | None:
        if not self.arguments:
            return True
        try:
            passed = json.loads(call.arguments or "{}")
        except (ValueError, RecursionError):
            return None
        if not isinstance(passed, dict):
            return None
        return all(key in passed and _same(passed[key], v) for key, v in self.arguments.items())


def _same(found: Json, wanted: Json) -> bool:
    """Equality in JSON, where true is not 1."""
    if isinstance(found, dict) and isinstance(wanted, dict):
        return found.keys() == wanted.keys() and all(_same(found[k], wanted[k]) for k in found)
    if isinstance(found, list) and isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(_same, found, wanted))
    return found == wanted and isinstance(found, bool) == isinstance(wanted, bool)


def _listed(calls: list[tuple[Message, ToolCall]]) -> str:
    if not calls:
        return "No tool was called."
    lines = [
        f"{message.name or message.role} called {call.name}({call.arguments[:_SHOWN_ARGUMENTS]}"
        + (")" if len(call.arguments) <= _SHOWN_ARGUMENTS else "...)")
        for message, call in calls[:_SHOWN_CALLS]
    ]
    more = [f"and {len(calls) - _SHOWN_CALLS:,} more calls"] * (len(calls) > _SHOWN_CALLS)
    return "\n".join(lines + more)
