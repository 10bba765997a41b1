"""Maia: assertions on a message and on a session, and a judge agent."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from maia_test_framework.core.judge_agent import JudgeAgent
from maia_test_framework.core.message import Message
from maia_test_framework.core.session import Session
from maia_test_framework.core.types.judge_result import JudgeResult, RequirementResult
from maia_test_framework.testing.assertions.base import as_assertion_factory

from localjudge.integrations.common import (
    CriteriaArgument,
    CriterionArgument,
    JudgeArgument,
    criteria_from_data,
    open_judge,
    reason,
    requirement,
    score,
)
from localjudge.judging.assertion import Assertion
from localjudge.values.characters import as_text
from localjudge.values.state import State, make_state
from localjudge.values.verdicts import Judgment, Verdict

__all__ = ["LocalJudgeAgent", "assert_satisfies", "assert_session_satisfies"]

_TOOLS = ("tool", "mcp_server")


@as_assertion_factory
def assert_satisfies(
    message: Message,
    criteria: CriteriaArgument,
    *,
    judge: JudgeArgument = None,
    given: object = None,
    sources: object = None,
    reference: object = None,
    reasoning: bool = False,
) -> str:
    """Require the message to pass each criterion. An agent's response may stand for a message."""
    state = make_state(message.content, given, sources, reference, reasoning=reasoning)
    return _require(state, criteria, judge)


@as_assertion_factory
def assert_session_satisfies(
    session: Session,
    criteria: CriteriaArgument,
    *,
    judge: JudgeArgument = None,
    agent: str | None = None,
    sources: object = None,
    reference: object = None,
    reasoning: bool = False,
) -> str:
    """Require the replies of all agents, or of one ``agent``, together to pass each criterion."""
    return _require(_state(session, agent, sources, reference, reasoning), criteria, judge)


class LocalJudgeAgent(JudgeAgent):
    """Judges the agents' replies by ``overall`` and by each requirement. It needs no provider."""

    def __init__(
        self,
        requirements: CriteriaArgument = (),
        *,
        judge: JudgeArgument = None,
        overall: CriterionArgument | None = "fulfils the user's request",
        name: str = "Judge",
    ) -> None:
        self._judge = open_judge(judge)
        self._overall = () if overall is None else criteria_from_data([overall])
        required = criteria_from_data(requirements) if requirements or overall is None else ()
        self._criteria = (*self._overall, *required)
        super().__init__(None, name=name, requirements=[item.text for item in required])

    async def judge_session(self, session: Session) -> JudgeResult:
        """A success if every verdict is a pass. What cannot be judged raises ``JudgeError``."""
        state = _state(session)
        judgment = await asyncio.to_thread(self._judge.evaluate_state, state, self._criteria)
        requirements = [
            RequirementResult(requirement(verdict), *_result(judgment, [verdict]))
            for verdict in judgment.verdicts[len(self._overall) :]
        ]
        return JudgeResult(*_result(judgment, judgment.verdicts), requirements)


def _require(state: State, criteria: CriteriaArgument, judge: JudgeArgument) -> str:
    """Raises if the text fails. What it returns is the description in Maia's report."""
    assertion = Assertion(open_judge(judge).evaluate_state, state, None, None, None)
    return reason(assertion.satisfies(criteria_from_data(criteria)).judgments[0])


def _result(judgment: Judgment, verdicts: Sequence[Verdict]) -> tuple[str, float, str]:
    """Maia's verdict, score from 0 to 10, and reasoning."""
    verdict = "SUCCESS" if all(verdicts) else "FAILURE"
    return verdict, 10 * score(verdicts), reason(judgment, verdicts)


def _state(
    session: Session,
    agent: str | None = None,
    sources: object = None,
    reference: object = None,
    reasoning: bool = False,
) -> State:
    """Only replies are the text, so that the user's own words cannot meet a requirement."""
    history: list[Message] = session.message_history
    replies = [m for m in history if m.sender_type == "agent" and m.receiver_type not in _TOOLS]
    if agent is not None:
        if agent not in session.bus.agents and all(m.sender != agent for m in replies):
            raise ValueError(
                f"The session has no agent {agent!r}, only {list(session.bus.agents)}."
            )
        replies = [message for message in replies if message.sender == agent]
    if not replies:
        return make_state(None)  # It fails every criterion, negative ones too.
    given = [_turn(message) for message in history if message is not replies[-1]]
    several = len({message.sender for message in replies}) > 1
    said = [make_state(message.content, reasoning=reasoning) for message in replies]
    text = "\n\n".join(
        f"{message.sender}: " * several + as_text(one.text or "")
        for message, one in zip(replies, said, strict=True)
    )
    warnings = tuple(dict.fromkeys(warning for one in said for warning in one.warnings))
    images = [image for one in said for image in one.images]
    context = make_state(None, given, sources, reference, images=images)
    return replace(context, text=text, warnings=warnings)


def _turn(message: Message) -> dict[str, str]:
    if message.sender_type == "user":
        return {"role": "user", "content": message.content}
    role = "tool" if message.sender_type in _TOOLS else "assistant"
    return {"role": role, "name": message.sender, "content": message.content}
