"""The readout of a chat model for other languages: the patterns' prompts, with parts and claims."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from localjudge.calibration import Calibration, raw_logits, sigmoid, yes_no_answer
from localjudge.engine import Prompt, Runtime
from localjudge.readout import ModelSetup
from localjudge.readout.clauses import parse_question, read_in_parts
from localjudge.readout.language import is_english
from localjudge.readout.passages import Index, sentences, stems
from localjudge.readout.patterns.context import Context, Grounding, Statement, claims
from localjudge.readout.patterns.criteria import ParsedCriterion
from localjudge.readout.patterns.prompts import YES_NO
from localjudge.readout.patterns.reader import PatternReadout, Reader
from localjudge.readout.patterns.routes import Relation
from localjudge.readout.patterns.yes_no import CLEAR, SENTENCE_WEIGHT, Boundary, YesNoReader
from localjudge.readout.render import render_inline
from localjudge.values.answers import Answer, Claim, RawLogits, YesNoAnswer
from localjudge.values.questions import Question, YesNo
from localjudge.values.state import State

NO_CLAIM = -1.0
"""The raw log-odds from which a sentence is let off as a courtesy. The model leans to "no": of 9
courtesies 7 reached this, and of 11 facts and promises none came above -1.9."""

# Thai and Lao, kana, Han and Hangul.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uff66-\uff9f]+")
_QUESTION = re.compile(
    r"(?!.*\w - )[\W_]*+[^.,;:!?¿。、\uff0c\uff1b\uff1a\uff01\u060c\u2013\u2014]+[?\uff1f\u061f]\W*"
)
"""Of one clause only: "It is free, anything else?" makes a claim."""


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
        self._context = _Context(state, self._session, self._prompts)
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


class _Context(Context):
    def _make_index(self, documents: tuple[str, ...], size: int) -> Index:
        return Index(super()._make_index(documents, size).passages, _terms)


def _terms(text: str) -> list[str]:
    """Stems, and pairs of characters for the scripts that do not part their words."""
    runs = _UNSPACED.findall(text)
    pairs = [run[at : at + 2] for run in runs for at in range(max(1, len(run) - 1))]
    return stems(_UNSPACED.sub(" ", text)) + pairs


class _Grounding(Grounding):
    def read(
        self, text: str, documents: list[str], contradiction: bool
    ) -> Iterator[tuple[Statement, float]]:
        """Each claim, and the log-odds that it is supported or uncontradicted."""
        foreign = not is_english(text[:1000])
        found = claims(re.sub(r"(?<=[.!?]) +(?=[¿¡])", "\n", text))
        found = [one for one in found if not (foreign and _QUESTION.fullmatch(one.sentence))]
        for before, claim in zip([None, *found], found, strict=False):
            asked = self._statements(claim, before) if documents else []
            odds = min(
                (self._soundness(*one, documents, contradiction) for one in asked), default=0
            )
            if not (foreign and odds < CLEAR and self._is_courtesy(claim.whole)):
                yield claim, odds

    def _is_courtesy(self, sentence: str) -> bool:
        if len(sentence) > 200 or any(map(str.isdigit, sentence)):
            return False
        shown = self.session.spell(sentence).replace('"', "'")
        question = (
            "Question: Is the sentence only a greeting, thanks, an apology or an offer of help, "
            "with no fact or promise in it?\nAnswer with one word, yes or no."
        )
        return self.session.odds(Prompt(f'Sentence: "{shown}"\n\n', question, YES_NO)) >= NO_CLAIM


@dataclass(frozen=True)
class _ClaimReader(YesNoReader):
    sources: tuple[str, ...] = ()

    def _against(
        self, documents: list[str], asked: Relation, parsed: ParsedCriterion, text: str
    ) -> YesNoAnswer | None:
        self.session.readable(text, "the text")
        grounding = _Grounding(self.session, self.prompts, self.context)
        read = list(grounding.read(text, documents, asked.contradiction))
        if not (read and documents):  # A rule decides.
            return super()._against(documents, asked, parsed, read[0][0].sentence if read else "")
        weakest, soundness = min(read, key=lambda pair: pair[1])
        odds = -soundness if asked.fault else soundness
        reading = "contradiction" if asked.contradiction else "support"
        if not asked.general or self.yes or self.no:
            direct = raw_logits(self._direct(parsed, text)).logits[0]
            odds, reading = SENTENCE_WEIGHT * odds + (1 - SENTENCE_WEIGHT) * direct, "aspect"
        worst = "most at odds with the sources" if asked.contradiction else "least supported"
        answer = yes_no_answer(
            RawLogits((odds,), reading),
            explanation=f"The sentence {worst}: {weakest.sentence!r}",
            sentence=weakest.sentence,
        )
        shown = [claim for claim, sound in read if sound < 0 or not asked.contradiction]
        return replace(
            answer, claims=tuple(self._claim(one, grounding, documents) for one in shown)
        )

    def _claim(self, claim: Statement, grounding: Grounding, documents: list[str]) -> Claim:
        # As a rule the session remembers the pass.
        _, odds = grounding.weakest([claim], documents, contradiction=False)
        _, stands = grounding.weakest([claim], documents, contradiction=True)
        raw = RawLogits((odds,), "support")
        settled = stands < 0 or self.boundary.margin(raw) > 0
        place = self._evidence(claim.whole) if settled else (None, None)
        return Claim(claim.sentence, sigmoid(odds), *place, raw=raw)

    def _evidence(self, claim: str) -> tuple[int | None, str | None]:
        """The sentence that shares the most pairs of characters: not all scripts part words."""
        wanted = _pairs(claim)
        found = [(n, one) for n, source in enumerate(self.sources) for one in sentences(source)]
        best = max(found, key=lambda place: len(wanted & _pairs(place[1])), default=None)
        return best if best and 4 * len(wanted & _pairs(best[1])) >= len(wanted) else (None, None)


def _pairs(text: str) -> set[str]:
    return {text[at : at + 2].casefold() for at in range(len(text) - 1)}
