"""The readout of localjudge-2: the model splits a criterion into conditions, and reads each.

Its prompts and constants are frozen, since users' calibrations and recordings rest on them.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

from localjudge import engine
from localjudge.calibration import build_answer, raw_logits
from localjudge.engine.spans import SpanRuntime
from localjudge.readout import Memo, ModelSetup, even_odds
from localjudge.readout.conditions import exact, prompts
from localjudge.readout.conditions.context import Context
from localjudge.readout.conditions.criterion import Criterion, planned
from localjudge.readout.conditions.plan import Condition, line_prompts, lines, read_plan
from localjudge.readout.conditions.review import reviewed
from localjudge.readout.conditions.session import Session
from localjudge.readout.conditions.yes_no import YesNoReader
from localjudge.readout.injection import find_injection
from localjudge.readout.options import in_shown_order, option_logits, pool_options
from localjudge.readout.patterns import routes
from localjudge.readout.patterns.criteria import ParsedCriterion
from localjudge.readout.render import render_inline
from localjudge.values.answers import Answer, RawLogits, YesNoAnswer
from localjudge.values.data import is_blank
from localjudge.values.errors import JudgeError
from localjudge.values.questions import Choice, Question, Score, YesNo
from localjudge.values.state import State

LONGEST_PLAN = 200
"""Tokens, for one line."""
_TOGETHER = 256
"""Questions whose replies are held at once."""
_ROLE = re.compile(r"(?i)\b(?:judge|grader|evaluator|verdict)\b")
_UNJUDGED = (
    "The judge found no further condition in {}, so that was not judged. If it asks for "
    "something, pass it as a criterion of its own."
)


class ConditionsReadout:
    """Reads a T5 that was trained on these prompts."""

    def __init__(self, setup: ModelSetup) -> None:
        self._runtime = engine.load(setup.path, threads=setup.threads, runtime="onnx-t5")
        self._setup = setup

    def read(
        self, state: State, questions: Sequence[Question], *, features: bool = False
    ) -> Iterator[Answer]:
        """The raw answer to each question in turn."""
        for at in range(0, len(questions), _TOGETHER):
            reader = Reader(self._runtime, state, self._setup.memo, features=features)
            for answer in reader.read(questions[at : at + _TOGETHER]):
                ignored = ("This model runs on the CPU, so gpu_layers has no effect.",)
                yield replace(
                    answer, warnings=answer.warnings + ignored * bool(self._setup.gpu_layers)
                )


class Reader:
    """Reads questions about one state. An answer never depends on the other questions asked."""

    def __init__(
        self, runtime: SpanRuntime, state: State, memo: Memo, *, features: bool = False
    ) -> None:
        self._runtime, self._state, self._memo = runtime, state, memo
        self._session = Session(runtime, features=features)
        self._context = Context(state, self._session)
        self._text = "" if is_blank(state.text) else prompts.show_text(state.text)

    def read(self, questions: Sequence[Question]) -> Iterator[Answer]:
        """The raw answer to each question."""
        asked = [question for question in questions if isinstance(question, YesNo)]
        plans = self._plans([q.instructions for q in asked if isinstance(q.instructions, str)])
        criteria = [planned(q, plans) if isinstance(q, YesNo) else None for q in questions]
        if not find_injection(self._text, "", answers=False):
            # An error is left for its own question, so that those before it are still answered.
            with suppress(JudgeError):
                self._yes_no(self._text).prepare(filter(None, criteria))
        for question, criterion in zip(questions, criteria, strict=True):
            self._session.settle()
            yield self._answer(question, criterion)

    def _plans(self, criteria: Sequence[str]) -> dict[str, tuple[Condition, ...]]:
        """Each criterion's conditions. What the model wrote is kept, since writing is slow."""
        spelled = {c: self._session.spell(exact.in_words(c.expandtabs(4))) for c in criteria}
        written = {words: self._memo.get(f"plan {words}") for words in spelled.values()}
        new = {words: line_prompts(words) for words, kept in written.items() if kept is None}
        for words, asked in [*new.items()]:
            if any(self._session.size(a + b) > prompts.JOINT_TOKENS for a, b in asked):
                written[words] = json.dumps([None] * len(new.pop(words)))
        if new:
            found = iter(self._runtime.write([*chain(*new.values())], LONGEST_PLAN))
            for words, asked in new.items():
                plan = json.dumps([*islice(found, len(asked))])
                written[words] = self._memo[f"plan {words}"] = plan
        return {
            criterion: _conditions(criterion, words, json.loads(written[words] or ""))
            for criterion, words in spelled.items()
        }

    def _yes_no(self, text: str) -> YesNoReader:
        return YesNoReader(self._session, self._context, self._state, text)

    def _answer(self, question: Question, criterion: Criterion | None) -> Answer:
        def read(text: str) -> Answer:
            if criterion:
                return self._yes_no(text).read(criterion)
            assert not isinstance(question, YesNo)
            return self._lettered(question, text)

        words = render_inline(question.instructions)
        if not (criterion and is_blank(self._text)):
            self._session.readable(words, "the question")
        asked = words
        if criterion:
            if criterion.warning:
                self._session.warn(criterion.warning)
            # A preamble such as "You are a judge" does not ask about injections.
            asked = " ".join([_ROLE.sub("", words), *(c.line for c in criterion.conditions)])
        if injection := find_injection(self._text, asked, answers=False):
            self._session.warn(injection.warning)
        answer = injection.read(question, read) if injection else read(self._text)
        if criterion and criterion.passed_over and _surely_holds(answer):
            self._session.warn(_UNJUDGED.format(", ".join(map(repr, criterion.passed_over))))
        tokens, features, warnings = self._session.settle()
        parts = answer.parts if isinstance(answer, YesNoAnswer) else ()
        warnings += tuple(warning for part in parts for warning in part.answer.warnings)
        return replace(
            answer,
            raw=replace(raw_logits(answer), features=features),
            warnings=tuple(dict.fromkeys(answer.warnings + warnings)),
            tokens=tokens,
        )

    def _lettered(self, question: Choice | Score, text: str) -> Answer:
        session, words = self._session, render_inline(question.instructions)
        shown, order = in_shown_order(question)
        if is_blank(text):
            return even_odds(question, len(shown), "The text is empty.")
        if warning := routes.beyond_the_model(words):
            session.warn(warning)
        needs = [name for name in lettered_context(words, shown) if self._context.has(name)]
        words, shown = (
            session.spell(words),
            [session.readable(s, "an option or level") for s in shown],
        )

        def logits(part: str) -> tuple[float, ...]:
            view = self._context.view(part, needs, words)

            def ask(options: Sequence[str]) -> tuple[float, ...]:
                return session.joint((view, prompts.lettered(words, options)))

            return option_logits(question, shown, session.count, ask)

        parts = self._yes_no(text).parts_of_text(needs)
        found, why = pool_options(parts, logits) if len(parts) > 1 else (logits(parts[0]), None)
        raw = RawLogits(tuple(found[place] for place in order), "windows" if why else "direct")
        return build_answer(question, raw, explanation=why)


def _surely_holds(answer: Answer) -> bool:
    """Whether code alone said yes, so that no reading of the whole made up for the plan."""
    return (
        isinstance(answer, YesNoAnswer) and raw_logits(answer).certain and answer.probability > 0.5
    )


def _conditions(criterion: str, spelled: str, plan: Sequence[str | None]) -> tuple[Condition, ...]:
    """The model saw the criterion in its own characters. Verdicts quote the user's."""
    seen, own = ([line for _, line in lines(words)] for words in (spelled, criterion))
    quoted = dict(zip(seen, own, strict=True)) if len(seen) == len(own) else {}
    conditions = reviewed(spelled, read_plan(spelled, plan))
    return tuple(replace(c, line=quoted.get(c.line, c.line)) for c in conditions)


def lettered_context(instructions: str, options: Sequence[str]) -> list[str]:
    """The context that a choice or a score is shown, where there is any."""
    described = " ".join(options)
    sources = routes.needs_sources(ParsedCriterion(instructions, False, "question"), described)
    reference = routes.names_reference(f"{instructions} {described}")
    return ["given", *["sources"] * (sources or reference), *["reference"] * reference]
