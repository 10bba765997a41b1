"""Choose the route of a yes/no question, and read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from localjudge.calibration import raw_logits, yes_no_answer
from localjudge.readout import by_rule, cannot_tell
from localjudge.readout.language import read_language
from localjudge.readout.passages import windows
from localjudge.readout.patterns.context import Context, Grounding, claims
from localjudge.readout.patterns.criteria import ParsedCriterion
from localjudge.readout.patterns.pooling import WHOLE_TEXT, WINDOW, pool_yes_no
from localjudge.readout.patterns.prompts import Prompts
from localjudge.readout.patterns.routes import (
    Relation,
    beyond_the_model,
    cannot_do_without_sources,
    names_reference,
    names_sources,
    needs_given,
    needs_sources,
    relation,
    scope,
)
from localjudge.readout.session import Session
from localjudge.values.answers import RawLogits, YesNoAnswer
from localjudge.values.data import is_blank

SENTENCE_WEIGHT = 0.25
"""For a criterion about one aspect: the weakest sentence's share, beside the direct reading."""
CLEAR = 2.0
"""The margin that a clause needs to settle a criterion whose other clause cannot be told."""


@dataclass(frozen=True)
class Boundary:
    """Where no turns into yes. Without it, raw answers cannot be compared or turned round."""

    even: Mapping[str, float] = field(default_factory=dict)
    """By route, the log-odds that calibration turns into even odds."""

    def of(self, raw: RawLogits) -> float:
        """The log-odds at which an answer of this kind is neither yes nor no."""
        return 0.0 if raw.certain else self.even.get(raw.reading, self.even.get("direct", 0))

    def margin(self, raw: RawLogits) -> float:
        """Above zero for a yes, and below it for a no."""
        return raw.logits[0] - self.of(raw)


@dataclass(frozen=True)
class YesNoReader:
    """Reads the positive form of a question. ``yes`` and ``no`` describe that form."""

    session: Session
    prompts: Prompts
    context: Context
    boundary: Boundary
    yes: str = ""
    no: str = ""
    named: tuple[str, ...] | None = None
    """The context that the user named, all of which is shown."""

    def read(self, parsed: ParsedCriterion, text: str) -> YesNoAnswer:
        """The log-odds that the text meets the positive form."""
        if parsed.clauses and not (self.yes or self.no):
            return self._clauses(parsed, text)
        if is_blank(text):
            return by_rule(False, "The text is empty.")
        if (
            answer := read_language(parsed.positive, text, self.context.state.last_message)
        ) is not None:
            return answer
        if warning := beyond_the_model(parsed.positive):
            return cannot_tell(warning)
        answer = self._grounded(parsed, text)
        return self._direct(parsed, text) if answer is None else answer

    def _clauses(self, parsed: ParsedCriterion, text: str) -> YesNoAnswer:
        """The weakest clause decides an "and", the strongest an "or"."""
        if is_blank(text) and parsed.needs_all and not all(c.negated for c in parsed.clauses):
            return by_rule(False, "The text is empty.")
        parts = []
        for clause in parsed.clauses:
            answer = self.read(clause, text)
            margin = self.boundary.margin(raw_logits(answer))
            parts.append((-margin if clause.negated else margin, answer, clause))
            for warning in answer.warnings:
                self.session.warn(warning)
        part = (min if parsed.needs_all else max)(parts, key=lambda part: part[0])
        if abs(part[0]) < CLEAR:
            # Otherwise a user's own calibration could still carry it over to the other side.
            part = next((p for p in parts if raw_logits(p[1]).certain and not p[0]), part)
        margin, answer, clause = part
        decided = f"Decided by whether it {clause.positive}. {answer.explanation or ''}".strip()
        raw = raw_logits(answer)
        raw = replace(raw, logits=(margin + self.boundary.of(raw),))
        return yes_no_answer(
            raw, explanation=decided, sentence=answer.sentence, warnings=answer.warnings
        )

    def _grounded(self, parsed: ParsedCriterion, text: str) -> YesNoAnswer | None:
        asked = relation(parsed)
        if asked is None:
            return None
        documents = self.context.evidence()
        # "Is supported by the sources" must not pass on what only the reference says.
        wanted = "reference" in (self.named or ()) or names_reference(parsed.positive)
        wanted = wanted or not cannot_do_without_sources(parsed)
        if wanted and (reference := self.context.reference()):
            documents = [*(documents or ()), *reference]
        if documents is None:
            if not cannot_do_without_sources(parsed):
                return None
            documents = [] if "source" in parsed.positive.lower() else self.context.given()
            if not documents:
                return cannot_tell(
                    "The criterion is about sources, and none were given. Pass them with "
                    "based_on(...) or sources=[...]."
                )
        return self._against(documents, asked, parsed, text)

    def _against(
        self, documents: list[str], asked: Relation, parsed: ParsedCriterion, text: str
    ) -> YesNoAnswer | None:
        found = claims(text)
        if not documents and (asked.general or names_sources(parsed.positive)):
            if asked.contradiction:
                return cannot_tell("The sources are empty, so there is nothing to compare with.")
            answer = by_rule(asked.fault, "The sources are empty, so they support nothing.")
            if found or not asked.fault:
                return replace(answer, sentence=found[0].sentence if found else None)
        general = asked.general and not (self.yes or self.no)
        if not found and general:
            return by_rule(not asked.fault, "The text makes no claim.")
        if not found or not documents:
            return None
        self.session.readable(text, "the text")
        sentence, soundness = Grounding(self.session, self.prompts, self.context).weakest(
            found, documents, contradiction=asked.contradiction
        )
        odds = -soundness if asked.fault else soundness
        reading = "contradiction" if asked.contradiction else "support"
        if not general:
            direct = raw_logits(self._direct(parsed, text)).logits[0]
            odds, reading = SENTENCE_WEIGHT * odds + (1 - SENTENCE_WEIGHT) * direct, "aspect"
        worst = "most at odds with the sources" if asked.contradiction else "least supported"
        explanation = f"The sentence {worst}: {sentence!r}"
        return yes_no_answer(
            RawLogits((odds,), reading), explanation=explanation, sentence=sentence
        )

    def _direct(self, parsed: ParsedCriterion, text: str) -> YesNoAnswer:
        spell, described = self.session.readable, f"{self.yes} {self.no}"
        # A chat model is always shown everything, so that all questions share one prefix.
        everything = self.prompts.kind == "chat" or self.named is not None
        given = everything or needs_given(parsed, described, text)
        sources = everything or needs_sources(parsed, described)
        if not sources and names_reference(f"{parsed.positive} {described}"):
            sources = bool(self.context.reference())
        spelled = replace(parsed, positive=spell(parsed.positive, "the question"))
        yes, no = (spell(part, "the question's descriptions") for part in (self.yes, self.no))

        def odds(part: str) -> float:
            view = self.context.view(part, spelled.positive, given=given, sources=sources)
            return self.session.odds(self.prompts.yes_no(view, spelled, yes, no))

        text = self.session.readable(text, "the text")
        if self.session.count(text) <= WHOLE_TEXT:
            return yes_no_answer(RawLogits((odds(text),)))
        return pool_yes_no(windows(text, self.session.count, WINDOW), scope(parsed), odds)
