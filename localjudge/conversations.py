"""A conversation that checks each message as it is added, and itself as a whole."""

import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from types import TracebackType
from typing import Any, Self

from localjudge import hooks
from localjudge.checks import assertion, called_tool, took_part
from localjudge.checks.base import Check, Target, check_text, raise_unless_passed
from localjudge.checks.logic import Checks, all_of, conjunction, one_check, read_checks
from localjudge.checks.turns import is_from, senders
from localjudge.judging.events import CheckEvent, notify, warn
from localjudge.judging.judge import Judge
from localjudge.judging.results import CheckResult
from localjudge.readout.render import render_message
from localjudge.values.data import is_blank
from localjudge.values.messages import Message, ToolCall
from localjudge.values.state import State, make_state, read_reference, read_sources

__all__ = ["Conversation", "Message", "ToolCall", "assertion", "called_tool", "took_part"]

__tracebackhide__ = True
__unittest = True


_ROLES = ("user", "assistant", "system", "developer", "tool")


@dataclass
class _Attached:
    check: Check
    sender: str | None
    used: bool = False

    def applies_to(self, message: Message) -> bool:
        only_calls = bool(message.tool_calls) and is_blank(message.content)
        return is_from(message, self.sender) and (
            not only_calls or "messages" in self.check.needs()
        )


class Conversation(hooks.Pending):
    """Messages in order, with checks attached. As a ``with`` block, it ends with ``require()``."""

    def __init__(
        self,
        judge: Judge | None = None,
        *,
        name: str = "conversation",
        workspace: str | os.PathLike[str] | None = None,
        fail_fast: bool = True,
        reasoning: bool = False,
    ) -> None:
        """With ``fail_fast``, a message that does not pass raises as soon as it is added.

        Without it, failures are raised at the end of a ``with`` block, which is then required.
        With ``reasoning``, what a model thought is judged with what it said.
        """
        self._name = check_text(name, "A conversation's name")
        self._target = replace(Target.of(State(None), judge, workspace), messages=())
        self._fail_fast = fail_fast
        self._reasoning = reasoning
        self._lock = threading.Lock()
        self._messages: list[Message] = []
        self._attached: list[_Attached] = []
        self._results: list[CheckResult] = []
        self._in_block = False
        self._concluded = False
        notify(self)

    def __enter__(self) -> Self:
        self._in_block = True
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._in_block, self._concluded = False, True
        if error is None:
            self._conclude([])

    @property
    def name(self) -> str:
        """What a report calls it."""
        return self._name

    @property
    def messages(self) -> tuple[Message, ...]:
        """The messages so far. They can be passed to a judge as ``given``."""
        return tuple(self._messages)

    @property
    def results(self) -> tuple[CheckResult, ...]:
        """One result for each message that has been checked."""
        return tuple(self._results)

    @property
    def transcript(self) -> str:
        """The text that checks of the whole conversation read."""
        return "\n".join(filter(None, map(render_message, self.messages)))

    def check_each(self, *checks: Checks, sender: str | None = None) -> Self:
        """Apply the checks to each message that is added from now on, or only to ``sender``'s."""
        listed = read_checks(*checks)
        # Each message may bring its own reference.
        all_of(listed).validate(replace(self._target, state=State(None, reference="")))
        if sender is not None:
            check_text(sender, "A sender")
        self._attached += [_Attached(check, sender) for check in listed]
        return self

    def add(
        self,
        sender: str,
        text: str = "",
        *,
        role: str | None = None,
        tool_calls: Iterable[Mapping[str, Any]] = (),
        sources: object = None,
        reference: object = None,
    ) -> Self:
        """Add a message from a role, such as "user", or from an agent with that name.

        A tool call is ``{"name": ..., "arguments": {...}}``, or in OpenAI's form.
        """
        check_text(sender, "A sender")
        role = role or (sender if sender in _ROLES else "assistant")
        calls = [tool_calls] if isinstance(tool_calls, Mapping) else list(tool_calls)
        name = None if sender == role else sender
        message = {"role": role, "name": name, "content": text, "tool_calls": calls}
        return self.extend([message], sources=sources, reference=reference)

    def extend(self, messages: object, *, sources: object = None, reference: object = None) -> Self:
        """Add one or more messages or whole replies, in any form that ``given`` takes."""
        if not self._fail_fast and not self._in_block:
            raise ValueError(
                "With fail_fast=False, nothing would raise a message's failure. Add messages "
                "inside `with Conversation(...) as chat:`, whose end raises them all."
            )
        listed = [messages] if isinstance(messages, str | None) else messages
        context = make_state(None, listed, sources, reference, reasoning=self._reasoning)
        for warning in context.warnings:
            warn(warning)
        read, context = context.given, replace(context, warnings=())
        results = [self._append(item, context) for item in read or () if isinstance(item, Message)]
        # Only now, so that a failure loses none of the later messages.
        for result in results if self._fail_fast else ():
            if result is not None and not result.passed:
                self._concluded = True
                raise_unless_passed(result, result.state)
        return self

    def evaluate(
        self, *checks: Checks, sources: object = None, reference: object = None
    ) -> CheckResult:
        """Run checks on the whole conversation so far. One that fails raises nothing."""
        check = one_check(*checks)
        context = read_sources(sources), read_reference(reference)
        images = tuple(image for message in self.messages for image in message.images)
        state = State(self.transcript or None, None, *context, images=images)
        target = replace(self._target, state=state, messages=self.messages)
        check.validate(target)
        result = replace(check.evaluate(target), state=state)
        notify(CheckEvent(result, state, self))
        return result

    def require(self, *checks: Checks, sources: object = None, reference: object = None) -> None:
        """Raise unless every message passed, and the whole conversation passes these checks."""
        if not checks and not self._attached:
            raise ValueError("There are no checks. Pass some, or attach them with check_each().")
        self._conclude(
            [self.evaluate(*checks, sources=sources, reference=reference)] if checks else []
        )

    def _append(self, message: Message, context: State) -> CheckResult | None:
        with self._lock:
            earlier = self.messages
            self._messages.append(message)
        due = [attached for attached in self._attached if attached.applies_to(message)]
        if not due:
            return None
        for attached in due:
            attached.used = True
        state = replace(context, text=message.content, given=earlier or None, images=message.images)
        name = f"message {len(earlier) + 1}, from {message.name or message.role}"
        check = all_of(attached.check for attached in due).named(name)
        check.validate(target := replace(self._target, state=state, messages=(message,)))
        self._results.append(result := replace(check.evaluate(target), state=state))
        for part in result.checks:
            notify(CheckEvent(part, state, self, len(earlier)))
        return result

    def _loose_end(self) -> str | None:
        unused = [attached.check.name for attached in self._attached if not attached.used]
        if not unused or self._in_block or self._concluded:
            return None
        return (
            f"No message of {self._name!r} reached the check {unused[0]!r}. The senders are: "
            f"{senders(self.messages) or 'none'}. If more are to come, open it in a `with` block."
        )

    def _conclude(self, whole: list[CheckResult]) -> None:
        self._concluded = True
        unused = [self._never_ran(attached) for attached in self._attached if not attached.used]
        if problems := [result for result in (*self._results, *unused, *whole) if not result]:
            overall = replace(conjunction(self._name, problems), reasoning="")
            raise_unless_passed(overall, State(self.transcript))

    def _never_ran(self, attached: _Attached) -> CheckResult:
        """With a misspelt sender, a check would otherwise pass for ever."""
        source = "" if attached.sender is None else f" from {attached.sender!r}"
        result = CheckResult(
            attached.check.name,
            "fail",
            0.0,
            f"It never ran: no text{source} came after check_each(). "
            f"The senders are: {senders(self.messages) or 'none'}.",
        )
        notify(CheckEvent(result, None, self))
        return result
