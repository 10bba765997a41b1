"""Choose a route for each question, and read it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from localjudge import engine
from localjudge.calibration import Platt, build_answer, raw_logits
from localjudge.engine import Runtime
from localjudge.readout import ModelSetup, even_odds
from localjudge.readout.injection import find_injection
from localjudge.readout.options import in_shown_order, option_logits, pool_options
from localjudge.readout.passages import windows
from localjudge.readout.patterns.context import Context
from localjudge.readout.patterns.criteria import ParsedCriterion, parse
from localjudge.readout.patterns.pooling import WHOLE_TEXT, WINDOW
from localjudge.readout.patterns.prompts import Prompts
from localjudge.readout.patterns.routes import beyond_the_model, names_reference, needs_sources
from localjudge.readout.patterns.yes_no import Boundary, YesNoReader
from localjudge.readout.render import render, render_inline
from localjudge.readout.session import Session
from localjudge.values.answers import Answer, RawLogits, YesNoAnswer
from localjudge.values.data import is_blank
from localjudge.values.questions import Choice, Question, Score, YesNo
from localjudge.values.state import State


class PatternReadout:
    """Reads any encoder-decoder or chat model that llama.cpp runs."""

    def __init__(self, setup: ModelSetup) -> None:
        self._runtime = engine.load(setup.path, threads=setup.threads, gpu_layers=setup.gpu_layers)
        fits = setup.calibration.fits if setup.calibration else ()
        maps = {fit.reading: fit.map for fit in fits if isinstance(fit.map, Platt)}
        self._boundary = Boundary({route: -m.intercept / m.slope for route, m in maps.items()})

    def read(
        self, state: State, questions: Sequence[Question], *, features: bool = False
    ) -> Iterator[Answer]:
        """The raw answer to each question in turn."""
        return map(Reader(self._runtime, state, self._boundary, features=features).read, questions)


class Reader:
    """Reads questions about one state. An answer never depends on the other questions asked."""

    def __init__(
        self,
        runtime: Runtime,
        state: State,
        boundary: Boundary | None = None,
        *,
        features: bool = False,
    ) -> None:
        self._boundary = boundary or Boundary()
        self._session = Session(runtime, features=features)
        self._prompts = Prompts(runtime.kind, "reply" if state.given else "text")
        self._context = Context(state, self._session, self._prompts)
        self._text = "" if is_blank(state.text) else render(state.text)

    def read(self, question: Question) -> Answer:
        """The raw answer to one question."""
        words, negated = render_inline(question.instructions), False
        try:
            if isinstance(question, YesNo):
                answer, negated = self._yes_no(question, words)
            else:
                answer = self._guarded(question, partial(self._lettered, question, words))
            raw = replace(raw_logits(answer), negated=negated, features=self._session.features())
        finally:
            tokens, warnings = self._session.settle()
        return build_answer(
            question,
            raw,
            explanation=answer.explanation,
            sentence=answer.sentence,
            warnings=tuple(dict.fromkeys(answer.warnings + warnings)),
            tokens=tokens,
        )

    def _yes_no(self, question: YesNo, instructions: str) -> tuple[Answer, bool]:
        """The answer to the positive form, and whether the question asks the opposite."""
        parsed = parse(instructions)
        if not isinstance(question.instructions, str):
            parsed = ParsedCriterion(instructions, False, "question")
        yes, no = render_inline(question.yes), render_inline(question.no)
        if parsed.negated:
            yes, no = no, yes
        reader = YesNoReader(
            self._session, self._prompts, self._context, self._boundary, yes, no, question.context
        )
        return self._guarded(question, partial(reader.read, parsed)), parsed.negated

    def _guarded(self, question: Question, read: Callable[[str], Answer]) -> Answer:
        """Read the text. Of one with a prompt injection, trust only what that does not change."""
        injection = find_injection(self._text, render_inline(question.instructions))
        if injection is None:
            return read(self._text)
        self._session.warn(injection.warning)
        return injection.read(question, read, self._says_yes)

    def _says_yes(self, answer: YesNoAnswer) -> bool:
        return self._boundary.margin(raw_logits(answer)) > 0

    def _lettered(self, question: Choice | Score, instructions: str, text: str) -> Answer:
        session, (shown, order) = self._session, in_shown_order(question)
        if is_blank(text):
            return even_odds(question, len(shown), "The text is empty.")
        if warning := beyond_the_model(instructions):
            session.warn(warning)
        sources = self._prompts.kind == "chat" or needs_sources(
            ParsedCriterion(instructions, False, "question"), " ".join(shown)
        )
        if not sources and names_reference(" ".join([instructions, *shown])):
            sources = bool(self._context.reference())
        instructions = session.readable(instructions, "the question")
        shown = [session.readable(option, "an option or level") for option in shown]

        def logits(part: str) -> tuple[float, ...]:
            view = self._context.view(part, instructions, given=True, sources=sources)

            def ask(options: Sequence[str]) -> tuple[float, ...]:
                return session.logits(self._prompts.lettered(view, instructions, options))

            return option_logits(question, shown, session.count, ask)

        text = session.readable(text, "the text")
        if session.count(text) <= WHOLE_TEXT:
            route, found, explanation = "direct", logits(text), None
        else:
            route = "windows"
            found, explanation = pool_options(windows(text, session.count, WINDOW), logits)
        raw = RawLogits(tuple(found[place] for place in order), route)
        return build_answer(question, raw, explanation=explanation)
