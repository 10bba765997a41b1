"""Exact checks of a conversation: who took part, and which tools were called."""

import ast
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from localjudge.checks.base import (
    Check,
    CheckError,
    ExactCheck,
    Finding,
    Need,
    NeitherError,
    Target,
    check_text,
)
from localjudge.values.data import Json, check_whole, is_blank, to_data
from localjudge.values.messages import Message, ToolCall

_SHOWN_CALLS = 8
_SHOWN_ARGUMENTS = 200
_ERROR = re.compile(
    r"\s*(?:(?i:(?:an )?(?:error|exception)(?::| \d{3}\b"
    r"| (?:executing|invoking|calling|running|occurred)\b))"
    r"|[\w.]+(?:Error|Exception)[:(]|Traceback \()"
)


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
        wording += f" {check_whole(times, 'times')} time{'s' * (times != 1)}"
    return _CalledTool(wording, name, wanted, sender, times)


def called_in_order(*names: str) -> Check:
    """These tools were called in this order. Other calls may come before, between and after."""
    if len(tools := _tools(names)) < 2:
        raise ValueError("An order needs two tools or more. For one, use called_tool.")
    return _CalledInOrder(f"calls {', then '.join(tools)}", tools)


def called_only(*names: str) -> Check:
    """No tool but these was called. None of them has to be."""
    tools = _tools(names)
    return _CalledOnly(f"calls no tool{' but ' * bool(tools)}{', '.join(tools)}", tools)


def tool_failed(name: str | None = None) -> Check:
    """A call of this tool, or of any, failed: its result is marked as an error, or is one."""
    tool = "a tool" if name is None else check_text(name, "The name of a tool")
    return _ToolFailed(f"a call of {tool} failed", name)


def _tools(names: tuple[object, ...]) -> tuple[str, ...]:
    listed = names[0] if len(names) == 1 and isinstance(names[0], list | tuple) else names
    return tuple(check_text(name, "The name of a tool") for name in listed)


def is_from(message: Message, sender: str | None) -> bool:
    """Whether ``sender`` is the message's name or its role, in any case. ``None`` is anyone."""
    known = (name.strip().casefold() for name in (message.name, message.role) if name)
    return sender is None or sender.strip().casefold() in known


def senders(messages: Iterable[Message]) -> str:
    """The senders in order of appearance, for a message."""
    return ", ".join(dict.fromkeys(message.name or message.role for message in messages))


def _messages(target: Target) -> tuple[Message, ...]:
    text = target.state.text
    if isinstance(text, dict) and "messages" in text and not target.state.messages:
        raise CheckError('The text is data that holds messages. Pass its "messages" instead.')
    if not target.messages:
        raise NeitherError("The conversation has no messages.")
    return target.messages


def _calls(target: Target) -> list[tuple[Message, ToolCall]]:
    return [(message, call) for message in _messages(target) for call in message.tool_calls]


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
        calls = _calls(target)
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


@dataclass(frozen=True)
class _CalledInOrder(ExactCheck):
    tools: tuple[str, ...]

    need: ClassVar[Need] = "messages"

    def _find(self, target: Target) -> Finding:
        calls = _calls(target)
        later = (call.name for _, call in calls)
        for place, tool in enumerate(self.tools):
            if tool not in later:
                after = f" after {self.tools[place - 1]}" if place else ""
                return Finding(False, f"There is no call of {tool}{after}.\n{_listed(calls)}")
        return Finding(True, _listed(calls))


@dataclass(frozen=True)
class _CalledOnly(ExactCheck):
    tools: tuple[str, ...]

    need: ClassVar[Need] = "messages"

    def _find(self, target: Target) -> Finding:
        calls = _calls(target)
        others = [(message, call) for message, call in calls if call.name not in self.tools]
        return Finding(not others, _listed(others or calls))


@dataclass(frozen=True)
class _ToolFailed(ExactCheck):
    tool: str | None

    need: ClassVar[Need] = "messages"

    def _find(self, target: Target) -> Finding:
        messages = _messages(target)
        # Where each message is checked alone, the call that it answers is among the earlier ones.
        earlier = target.state.given if isinstance(target.state.given, tuple) else ()
        names = {c.id: c.name for m in (*earlier, *messages) for c in m.tool_calls if c.id}
        results = [
            (names.get(message.tool_call_id or "") or message.name, message)
            for message in messages
            if message.role in ("tool", "function")
        ]
        results = [pair for pair in results if self.tool is None or pair[0] in (self.tool, None)]
        failed = [(name, message) for name, message in results if _is_error(message)]
        for name, message in failed:
            if name or self.tool is None:
                said = message.content[:_SHOWN_ARGUMENTS]
                return Finding(True, f"{name or 'A tool'} failed: {said}")
        if failed:
            return Finding(None, "A call failed, but its result names neither a tool nor a call.")
        calls = [call for _, call in _calls(target) if self.tool in (None, call.name)]
        if len(calls) > len(results) and not (earlier and len(messages) == 1):
            return Finding(None, "A call has no result, so it may have failed.")
        return Finding(False, "No result is an error.")


def _is_error(result: Message) -> bool:
    """OpenAI's messages have no mark for an error, so applications put it in the content."""
    data = None
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        data = (ast.literal_eval if result.content.startswith("{'") else json.loads)(result.content)
    if isinstance(data, dict) and (
        any(data.get(key) for key in ("error", "isError", "is_error"))
        or (isinstance(data.get("errors"), list) and data["errors"])
        or data.get("status") == "error"
        # With other keys, it is the record of something else that failed.
        or (data.get("status") == "failed" and data.keys() <= {"status", "message", "reason"})
        or any(data.get(key) is False for key in ("ok", "success"))
    ):
        return True
    return result.is_error or bool(_ERROR.match(result.content))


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
