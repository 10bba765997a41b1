"""The readout of a chat model for other languages: the patterns' prompts, with parts and claims."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from localjudge.calibration import Calibration, raw_logits, sigmoid
from localjudge.engine import Runtime
from localjudge.readout import ModelSetup
from localjudge.readout.clauses import parse_question, read_in_parts
from localjudge.readout.language import is_english
from localjudge.readout.passages import sentences
from localjudge.readout.patterns import PatternReadout, Reader
from localjudge.readout.patterns.context import Grounding, claims
from localjudge.readout.patterns.criteria import ParsedCriterion
from localjudge.readout.patterns.routes import Relation
from localjudge.readout.patterns.yes_no import Boundary, YesNoReader
from localjudge.readout.render import render_inline
from localjudge.values.answers import Answer, Claim, RawLogits, YesNoAnswer
from localjudge.values.questions import Question, YesNo
from localjudge.values.state import State


class MultilingualReadout(PatternReadout):
    """Reads a chat model. A criterion that is not in English is asked whole, as it is written."""

    def __init__(self, setup: ModelSetup) -> None:
        super().__init__(setup)
        self._calibration = setup.calibration

    def read(
        self, state: State, questions: Sequence[Question], *, features: bool = False
    ) -> Iterator[Answer]:
        """The raw answer to each question in turn."""
        reader = PartsReader(self._runtime, state, self._boundary, self._calibration, features)
        return map(reader.read, questions)


class PartsReader(Reader):
    """Reads questions about one state."""

    def __init__(
        self,
        runtime: Runtime,
        state: State,
        boundary: Boundary,
        calibration: Calibration | None,
        features: bool,
    ) -> None:
        super().__init__(runtime, state, boundary, features=features)
        self._calibration, self._sources = calibration, state.sources or ()

    def read(self, question: Question) -> Answer:
        """The raw answer to one question."""
        if not isinstance(question, YesNo):
            return super().read(question)
        parsed, words = parse_question(question), render_inline(question.instructions)
        # English patterns would take the "no" of "no menciona el precio" for their own.
        if not is_english(words):
            parsed = ParsedCriterion(
                words, False, "question" if words[-1] in "?\uff1f" else "sentence"
            )
        sides = render_inline(question.yes), render_inline(question.no)
        yes, no = sides[::-1] if parsed.negated else sides
        shared = self._session, self._prompts, self._context, self._boundary
        plain = _ClaimReader(*shared, yes, no, question.context, self._sources)

        def read(text: str) -> Answer:
            return read_in_parts(parsed, lambda part: plain.read(part, text), self._calibration)

        try:
            answer = self._guarded(question, read)
            raw = replace(raw_logits(answer), features=self._session.features())
        finally:
            tokens, warnings = self._session.settle()
        warnings = tuple(dict.fromkeys(answer.warnings + warnings))
        return replace(answer, raw=raw, tokens=tokens, warnings=warnings)

    def _says_yes(self, answer: YesNoAnswer) -> bool:
        return super()._says_yes(answer) != raw_logits(answer).negated


@dataclass(frozen=True)
class _ClaimReader(YesNoReader):
    sources: tuple[str, ...] = ()

    def _against(
        self, documents: list[str], asked: Relation, parsed: ParsedCriterion, text: str
    ) -> YesNoAnswer | None:
        answer = super()._against(documents, asked, parsed, text)
        if answer is None or raw_logits(answer).certain:
            return answer
        grounding, found = Grounding(self.session, self.prompts, self.context), []
        for claim in claims(text):
            # As a rule the session remembers the pass.
            _, odds = grounding.weakest([claim], documents, contradiction=False)
            raw = RawLogits((odds,), "support")
            place = self._evidence(claim.whole) if self.boundary.margin(raw) > 0 else (None, None)
            found.append(Claim(claim.sentence, sigmoid(odds), *place, raw=raw))
        return replace(answer, claims=tuple(found))

    def _evidence(self, claim: str) -> tuple[int | None, str | None]:
        """The sentence that shares the most pairs of characters: not all scripts part words."""
        wanted = _pairs(claim)
        found = [(n, one) for n, source in enumerate(self.sources) for one in sentences(source)]
        best = max(found, key=lambda place: len(wanted & _pairs(place[1])), default=None)
        return best if best and 4 * len(wanted & _pairs(best[1])) >= len(wanted) else (None, None)


def _pairs(text: str) -> set[str]:
    return {text[at : at + 2].casefold() for at in range(len(text) - 1)}
