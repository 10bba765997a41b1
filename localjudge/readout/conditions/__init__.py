"""The readout of localjudge-2: the model splits a criterion into conditions, and reads each.

Its prompts and constants are frozen, since users' calibrations and recordings rest on them.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from localjudge import engine
from localjudge.calibration import build_answer, raw_logits
from localjudge.engine.spans import SpanRuntime
from localjudge.readout import Memo, ModelSetup, even_odds
from localjudge.readout.conditions import prompts
from localjudge.readout.conditions.context import Context
from localjudge.readout.conditions.plan import (
    BY_CLAIMS,
    CONTEXTS,
    Condition,
    line_prompts,
    passes_over_a_line,
    read_plan,
)
from localjudge.readout.conditions.review import reviewed
from localjudge.readout.conditions.session import Session
from localjudge.readout.conditions.yes_no import Criterion, YesNoReader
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
REWORDED = 8
"""A lone condition that is this many words shorter than its criterion may have lost something."""
_TOGETHER = 256
"""Questions whose replies are held at once."""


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
        criteria = [_criterion(q, plans) if isinstance(q, YesNo) else None for q in questions]
        if not find_injection(self._text, "", answers=False):
            # An error is left for its own question, so that those before it are still answered.
            with suppress(JudgeError):
                self._yes_no(self._text).prepare(filter(None, criteria))
        for question, criterion in zip(questions, criteria, strict=True):
            self._session.settle()
            yield self._answer(question, criterion)

    def _plans(self, criteria: Sequence[str]) -> dict[str, tuple[Condition, ...]]:
        """Each criterion's conditions. What the model wrote is kept, since writing is slow."""
        spelled = {c: self._session.spell(c.expandtabs(4)) for c in criteria}
        written = {words: self._memo.get(f"plan {words}") for words in spelled.values()}
        for words in [words for words, kept in written.items() if kept is None]:
            # One criterion at a time: its plan must not depend on those beside it.
            lines = self._runtime.write(line_prompts(words), LONGEST_PLAN)
            written[words] = self._memo[f"plan {words}"] = json.dumps(lines)
        return {
            criterion: reviewed(words, read_plan(words, json.loads(written[words] or "")))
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
        if injection := find_injection(self._text, words, answers=False):
            self._session.warn(injection.warning)
        answer = injection.read(question, read) if injection else read(self._text)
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


def lettered_context(instructions: str, options: Sequence[str]) -> list[str]:
    """The context that a choice or a score is shown, where there is any."""
    described = " ".join(options)
    sources = routes.needs_sources(ParsedCriterion(instructions, False, "question"), described)
    reference = routes.names_reference(f"{instructions} {described}")
    return ["given", *["sources"] * (sources or reference), *["reference"] * reference]


def _criterion(question: YesNo, plans: dict[str, tuple[Condition, ...]]) -> Criterion:
    words, named = question.instructions, question.context
    conditions = plans[words] if isinstance(words, str) else ()
    words = words if isinstance(words, str) else render_inline(words)
    if named is not None:
        conditions = tuple(replace(condition, context=named) for condition in conditions)
    needed = tuple(name for name in CONTEXTS if any(name in c.context for c in conditions))
    whole = Condition("must", words, needed, line=words)
    if not conditions:
        return Criterion(
            (replace(whole, context=CONTEXTS if named is None else named),), None, *_sides(question)
        )
    rest = words
    for counted in (c.line for c in conditions if c.by_code):
        rest = rest.replace(counted, "").strip()
    if question.yes is not None or question.no is not None:
        # A definition may bear on any condition, so the model reads them whole. Code still counts.
        counts = [c for c in conditions if c.by_code]
        # A count is taken out only with a line of its own, and only if others remain.
        own_lines = [c.line for c in counts] == [c.line for c in conditions if c.line not in rest]
        if not own_lines or counts == [*conditions] or any(c.sign == "any" for c in counts):
            counts, rest = [], words
        only = conditions[0] if len(conditions) == 1 else replace(whole, words=rest)
        yes, no = _sides(question)
        shown = routes.compares_with_sources(f"{yes} {no}") and named is None
        only = replace(only, context=(*only.context, *["sources"] * shown))
        only = replace(only, check="") if only.check in BY_CLAIMS else only
        sides = (no, yes) if only.sign == "never" else (yes, no)
        return Criterion((*counts, only), None, *sides)
    lost = len(words.split()) - len(conditions[0].words.split())
    plain = len(conditions) == 1 and lost < REWORDED
    # The model cannot read a count as it was written, but no line may go unread.
    checked = any(c.check for c in conditions) and not passes_over_a_line(words, conditions)
    return Criterion(conditions, None if plain or checked else replace(whole, words=rest))


def _sides(question: YesNo) -> tuple[str, str]:
    return render_inline(question.yes), render_inline(question.no)
