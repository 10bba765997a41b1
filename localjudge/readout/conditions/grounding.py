"""Hold each claim of a text against its sources."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from localjudge.calibration import sigmoid, yes_no_answer
from localjudge.engine.spans import Spans
from localjudge.readout import SURE, by_rule, cannot_tell
from localjudge.readout.conditions import clock, prompts
from localjudge.readout.conditions.context import PASSAGE, Context
from localjudge.readout.conditions.prompts import CONTRADICTED, NO_CLAIM, SUPPORTED, UNSUPPORTED
from localjudge.readout.conditions.session import Prompt, Session, all_of, any_of
from localjudge.readout.passages import Index, pieces
from localjudge.readout.render import render_if_json
from localjudge.readout.session import label_odds
from localjudge.readout.statements import Statement, statements
from localjudge.values.answers import Claim, RawLogits, YesNoAnswer

LONGEST_CLAIM = 120
LONGEST_MESSAGE = 80
WHOLE = prompts.SHARED_TOKENS - LONGEST_MESSAGE - 16
"""Tokens. Sources up to this length are shown whole."""
BLOCK = 220
"""Of longer ones, a claim is first held against the block that shares most of its words."""
SELECTION = 520
"""Unless that settles it, it is then held against this much of the best passages."""
SETTLED = 2.5
_SOUND = SUPPORTED, NO_CLAIM
_NO_WORD = "The text has no word to hold against the sources, though a sign may say yes or no."


@dataclass(frozen=True)
class _Reading:
    statement: Statement
    logits: tuple[float, ...]

    @property
    def label(self) -> int:
        return self.logits.index(max(self.logits))

    @property
    def sound(self) -> float:
        return label_odds(self.logits, *_SOUND)


@dataclass(frozen=True)
class Grounding:
    """Reads claims against one list of documents."""

    session: Session
    context: Context
    documents: Sequence[str]
    """As the user gave them."""
    numbered: bool
    """Whether they are the state's sources, to which a claim can point."""

    def supported(self, text: str) -> YesNoAnswer:
        """Whether the documents support every claim."""
        readings = self._read([(statement, self._shown) for statement in statements(text)])
        if not any(self._shown) and (made := [r for r in readings if r.label != NO_CLAIM]):
            claims = tuple(_by_rule(reading.statement) for reading in made)
            why = "The sources are empty, so they support nothing."
            return by_rule(False, why, sentence=claims[0].sentence, claims=claims)
        return self._all_sound(readings, "support", "least supported")

    def contradicted(self, text: str) -> YesNoAnswer:
        """Whether the documents contradict any claim."""
        if not (readings := self._read([(each, self._shown) for each in statements(text)])):
            return cannot_tell(_NO_WORD)
        odds = [label_odds(reading.logits, CONTRADICTED) for reading in readings]
        worst = readings[odds.index(max(odds))].statement.sentence
        return yes_no_answer(
            RawLogits((any_of(odds),), "contradiction"),
            explanation=f"The sentence most at odds with the sources: {worst!r}",
            sentence=worst,
            claims=self._claims([r for r in readings if r.label == CONTRADICTED]),
        )

    def cited(self, text: str) -> YesNoAnswer:
        """Whether each citation mark points to a source that exists and supports its sentence."""
        if not (citing := [statement for statement in statements(text) if statement.cited]):
            return by_rule(False, "The text has no citation mark, such as [1].")
        sources: dict[int, list[str]] = {}
        for shown in filter(None, self._shown):
            number = prompts.OWN_NUMBER.match(shown)
            sources.setdefault(int(number[1]) if number else 0, []).append(shown)
        if wrong := [statement for statement in citing if set(statement.cited) - set(sources)]:
            why = f"There is no source [{min(set(wrong[0].cited) - set(sources))}]."
            claims = tuple(map(_by_rule, wrong))
            return by_rule(False, why, sentence=wrong[0].sentence, claims=claims)
        weakest: dict[Statement, _Reading] = {}
        for reading in self._read([(s, shown) for s in citing for shown in _cited_by(s, sources)]):
            before = weakest.setdefault(reading.statement, reading)
            weakest[reading.statement] = min(before, reading, key=lambda each: each.sound)
        if all(reading.label == NO_CLAIM for reading in weakest.values()):
            return by_rule(False, "No citation mark stands beside a claim.")
        return self._all_sound([*weakest.values()], "citations", "least supported by what it cites")

    @cached_property
    def _shown(self) -> list[str]:
        return self.context.checked(prompts.show_sources(self.documents), "the sources")

    def _all_sound(self, readings: list[_Reading], route: str, how: str) -> YesNoAnswer:
        if not readings:
            return cannot_tell(_NO_WORD)
        raw = RawLogits((all_of(reading.sound for reading in readings),), route)
        if not (made := [reading for reading in readings if reading.label != NO_CLAIM]):
            if raw.logits[0] > 0:
                return yes_no_answer(raw, explanation="The text makes no claim.")
            made = readings
        worst = min(made, key=lambda reading: reading.sound).statement.sentence
        explanation = f"The sentence {how}: {worst!r}"
        return yes_no_answer(
            raw, explanation=explanation, sentence=worst, claims=self._claims(made)
        )

    def _read(self, asked: Sequence[tuple[Statement, Sequence[str]]]) -> list[_Reading]:
        """Each statement against its documents. A very long one is as sound as its worst piece."""
        session, work = self.session, []
        for statement, documents in asked:
            words, lead = session.spell(statement.words), session.spell(statement.lead)
            whole = "\n".join(filter(None, documents)) or prompts.NO_SOURCES
            parts = [words]
            if session.count(words) > LONGEST_CLAIM:
                parts = pieces(words, session.count, LONGEST_CLAIM)
            work.append([self._first(whole, part, lead) for part in parts])
        session.prepare(prompt for parts in work for prompt, _, _ in parts)
        return [
            min((_Reading(statement, self._logits(*p)) for p in parts), key=lambda r: r.sound)
            for (statement, _), parts in zip(asked, work, strict=True)
        ]

    def _first(self, whole: str, words: str, lead: str) -> tuple[Prompt, str, str]:
        """A claim's first prompt, and for long sources what a second one is chosen from and by."""
        question = prompts.claim(clock.as_in(whole, words), lead)
        if self.session.count(whole) <= WHOLE:
            return (self._shared(whole), question), "", ""
        # "It costs 40" and "No." are looked up with the words that say what they are about.
        leans = len(words.split()) < 8 or re.match(r"(?:It|They|Th[ai][ts]|These|He|She)\b", words)
        query = f"{words} {lead or self._message}" if leans else words
        blocks = self.context.index((whole,), BLOCK)
        return (self._shared(blocks.passages[blocks.rank(query)[0]]), question), whole, query

    def _logits(self, prompt: Prompt, whole: str, query: str) -> tuple[float, ...]:
        if not whole:
            return self.session.logits(prompt, _SOUND)
        first = self.session.first(prompt)
        # One block cannot show that the sources are silent, as "I don't know" says they are.
        if first[SUPPORTED] > first[NO_CLAIM] and label_odds(first, *_SOUND) >= SETTLED:
            return first
        index = self.context.index((whole,), PASSAGE)
        selection = self.context.fill(index.passages, index.rank(query), SELECTION)
        return self.session.joint((self._shared(selection), prompt[1]))

    def _shared(self, sources: str) -> Spans:
        return prompts.shared(sources=sources, given=self._message and f"User: {self._message}")

    @cached_property
    def _message(self) -> str:
        """The end of the user's question, without which "Yes, it is" claims nothing."""
        message = self.context.state.last_message.strip()[-16 * LONGEST_MESSAGE :]
        message = self.session.spell(message) if self.session.can_spell(message) else ""
        if self.session.count(message) > LONGEST_MESSAGE:
            return pieces(message, self.session.count, LONGEST_MESSAGE)[-1]
        return message

    def _claims(self, readings: Sequence[_Reading]) -> tuple[Claim, ...]:
        return tuple(map(self._claim, readings))

    def _claim(self, reading: _Reading) -> Claim:
        statement, raw = reading.statement, RawLogits((reading.sound,), "claim")
        claim = Claim(statement.sentence, sigmoid(reading.sound), raw=raw)
        quotations, by_quotation, by_source = self._quotations
        if reading.label in (UNSUPPORTED, NO_CLAIM) or not quotations:
            return claim
        # The claim's own words count for more than those round it.
        queries = statement.words, f"{statement.lead} {self._message}"
        own, near = (by_quotation.scores(query) for query in queries)
        whole = by_source.scores(statement.words)
        scores = [own[n] + near[n] / 8 + whole[at] / 2 for n, (at, _) in enumerate(quotations)]
        source, evidence = quotations[scores.index(max(scores))]
        return replace(claim, source=source if self.numbered else None, evidence=evidence)

    @cached_property
    def _quotations(self) -> tuple[list[tuple[int, str]], Index, Index]:
        found = [
            (number, piece)
            for number, document in enumerate(self.documents)
            for piece in pieces(document, lambda words: len(words) // 4, PASSAGE)
        ]
        sources = [prompts.with_dates(render_if_json(document)) for document in self.documents]
        return found, Index([prompts.with_dates(piece) for _, piece in found]), Index(sources)


def _cited_by(statement: Statement, sources: Mapping[int, list[str]]) -> list[list[str]]:
    """Its passages together, since it may join them. One that shares no word must hold alone."""
    own = [sources[number] for number in statement.cited]
    telling = " ".join(re.findall(r"[^\W\d_]{4,}|\d+", statement.words))
    shared = Index([prompts.OWN_NUMBER.sub("", " ".join(each)) for each in own]).scores(telling)
    apart = [each for each, score in zip(own, shared, strict=True) if not score and len(own) > 1]
    return [[passage for each in own for passage in each], *apart]


def _by_rule(statement: Statement) -> Claim:
    return Claim(statement.sentence, sigmoid(-SURE), raw=RawLogits((-SURE,), "rule", certain=True))
