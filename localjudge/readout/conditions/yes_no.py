"""Read a criterion condition by condition, and come to one answer."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from localjudge.calibration import raw_logits, yes_no_answer
from localjudge.readout import by_rule, cannot_tell
from localjudge.readout.conditions import clock, exact, prompts
from localjudge.readout.conditions.context import PASSAGE, Context
from localjudge.readout.conditions.criterion import Criterion
from localjudge.readout.conditions.grounding import Grounding
from localjudge.readout.conditions.plan import (
    BY_CLAIMS,
    CITATIONS,
    CONTEXTS,
    CONTRADICTS,
    GROUNDED,
    Condition,
)
from localjudge.readout.conditions.session import SURE, Prompt, Session, all_of
from localjudge.readout.language import read_language
from localjudge.readout.passages import windows
from localjudge.readout.patterns import routes
from localjudge.readout.patterns.criteria import ParsedCriterion
from localjudge.readout.patterns.pooling import pool_yes_no
from localjudge.readout.render import render_message
from localjudge.values.answers import Part, RawLogits, YesNoAnswer
from localjudge.values.data import is_blank
from localjudge.values.state import State

WINDOW = 300
"""Tokens. Two windows and their context fit one prompt."""
LEAST_CONTEXT = 300
WHOLE_WEIGHT = 0.3
"""The share of the rubric's reading as it was written, beside that of its conditions."""
CLEAR = 2.0
"""The log-odds with which a condition must fail to settle a rubric that cannot all be told."""
_SAYS = re.compile(r"(?i)(?:says|states|mentions|conveys)\b")


@dataclass(frozen=True)
class YesNoReader:
    """Reads criteria about one text."""

    session: Session
    context: Context
    state: State
    text: str
    """What the model is shown. Code counts the state's own text."""

    def prepare(self, criteria: Iterable[Criterion]) -> None:
        """Run together the first prompts that ``read`` will put."""
        asked = [
            (part, condition, criterion)
            for criterion in criteria
            for condition in filter(None, (*criterion.conditions, criterion.whole))
            if self._by_code(condition) is None and self._evidence(condition) is None
            for part in self.parts_of_text(self._needs(condition))
        ]
        self.context.prepare([(part, self._needs(c), self._words(part, c)) for part, c, _ in asked])
        self.session.prepare([self._prompt(*each) for each in asked])

    def read(self, criterion: Criterion) -> YesNoAnswer:
        """The raw answer, with a part for each condition if there are several."""
        conditions = criterion.conditions
        answers = [self._condition(condition, criterion) for condition in conditions]
        whole = self._condition(criterion.whole, criterion) if criterion.whole else None
        if len(conditions) == 1:
            return _alone(conditions[0], answers[0], whole)
        parts = tuple(
            Part(
                condition.name,
                condition.sign != "never",
                _with_line(answer, condition),
                condition.group if condition.sign == "any" else None,
            )
            for condition, answer in zip(conditions, answers, strict=True)
        )
        return _combined(parts, whole)

    def parts_of_text(self, needs: Sequence[str]) -> list[str]:
        """The text, or its windows if it leaves too little room for its context."""
        text = self.session.readable(self.text, "the text")
        context = "\n".join(d for name in needs for d in self.context.documents(name))
        least = min(self.session.count(context), LEAST_CONTEXT) + 32
        if self.session.count(text) + least <= prompts.SHARED_TOKENS:
            return [text]
        return windows(text, self.session.count, WINDOW)

    def _condition(self, condition: Condition, criterion: Criterion) -> YesNoAnswer:
        """The log-odds that the positive form is true of the text."""
        if (answer := self._by_code(condition)) is not None:
            return answer
        if (grounding := self._evidence(condition)) is not None:
            self.session.readable(self.text, "the text")
            ways = {CONTRADICTS: grounding.contradicted, CITATIONS: grounding.cited}
            return ways.get(condition.check, grounding.supported)(self.text)
        if "given" in condition.context and not self.context.has("given"):
            self.session.warn(
                f"{condition.words!r} may depend on what the text replies to. Pass that as `given`."
            )

        def odds(part: str) -> float:
            once = criterion.complete and condition is criterion.whole
            return self.session.odds(self._prompt(part, condition, criterion), once=once)

        parts = self.parts_of_text(self._needs(condition))
        if len(parts) > 1:
            return _in_windows(condition, parts, odds)
        found = odds(text := parts[0])
        sought = _SAYS.match(condition.words) and not condition.context
        if sought and -SURE < found < 0 and self.session.count(text) > WINDOW:
            # The model can overlook one sentence amid a long text.
            index = self.context.index((text,), PASSAGE)
            found = (found + odds(index.passages[index.rank(condition.words)[0]])) / 2
        return yes_no_answer(RawLogits((found,)))

    def _by_code(self, condition: Condition) -> YesNoAnswer | None:
        """The answer, where no model is needed or none could tell."""
        if is_blank(self.text):
            # Nothing is supported, and nothing is invented either.
            holds = condition.check == GROUNDED and condition.sign == "never"
            return by_rule(holds, "The text is empty.")
        if (answer := self._lacks_context(condition)) is not None:
            return answer
        if condition.by_code:
            text = self.state.text
            original = text if isinstance(text, str) else prompts.show_text(text)
            if (answer := exact.decide(condition.check, original)) is not None:
                return answer
            if not condition.check.startswith("language"):
                return None
        asked = condition.check.replace("language", "in", 1) or condition.words
        if (answer := read_language(asked, self.text, self.state.last_message)) is not None:
            return answer
        warning = routes.beyond_the_model(condition.words)
        return cannot_tell(warning) if warning else None

    def _lacks_context(self, condition: Condition) -> YesNoAnswer | None:
        """Even odds, where the criterion's own words name something that is not there."""
        has, line, check = self.context.has, condition.line, condition.check
        if "reference" in condition.context and routes.names_reference(line):
            return None if has("reference") or has("sources") else cannot_tell(_NO_REFERENCE)
        if check in BY_CLAIMS and self._evidence(condition) is None:
            needed = check == CITATIONS or routes.cannot_do_without_sources(_parsed(line))
            return cannot_tell(_NO_SOURCES) if needed or not has("given") else None
        if (
            check == CONTRADICTS
            and has("sources")
            and not "".join(self.state.sources or ()).strip()
        ):
            return cannot_tell("The sources are empty, so there is nothing to compare with.")
        named = "sources" in condition.context and routes.names_sources(line)
        return cannot_tell(_NO_SOURCES) if named and not any(map(has, CONTEXTS)) else None

    def _evidence(self, condition: Condition) -> Grounding | None:
        """What claims are held against: the sources, or else what stands in for them."""
        if condition.check not in BY_CLAIMS:
            return None
        state, line = self.state, condition.line
        needed = routes.cannot_do_without_sources(_parsed(line))
        documents = [*map(render_message, state.tool_results)]
        if state.reference is not None and "sources" not in condition.context:
            documents = [state.reference]
        elif state.sources is not None:
            return Grounding(self.session, self.context, state.sources, numbered=True)
        elif condition.check == CITATIONS:
            return None
        elif not documents and "source" not in line.lower():
            expected = [] if state.reference is None else [state.reference]
            documents = expected or (self.context.documents("given") if needed else [])
        return Grounding(self.session, self.context, documents, False) if documents else None

    def _needs(self, condition: Condition) -> list[str]:
        """The context to show. Where one kind is missing, the user may have put it in another."""
        stand_ins = {"sources": ("reference", "given"), "reference": ("sources", "given")}
        has, needs = self.context.has, []
        for name in condition.context:
            found = next((n for n in (name, *stand_ins.get(name, ())) if has(n)), None)
            needs.append(name if (name, found) == ("reference", "sources") else found)
        if not has("reference") and "sources" in needs:
            needs = [name for name in needs if name != "reference"]
        return [*dict.fromkeys(name for name in needs if name)]

    def _words(self, text: str, condition: Condition) -> str:
        words = self.session.readable(condition.words, "the question")
        return words if clock.ABOUT_NOTATION.search(condition.line) else clock.as_in(text, words)

    def _prompt(self, text: str, condition: Condition, criterion: Criterion) -> Prompt:
        words = self._words(text, condition)
        yes, no = (
            self.session.readable(side, "the question's descriptions")
            for side in (criterion.yes, criterion.no)
        )
        return self.context.view(text, self._needs(condition), words), prompts.yes_no(
            words, yes, no
        )


_NO_REFERENCE = (
    "The criterion is about a reference, and none was given. Pass it with against(...) or "
    "reference=."
)
_NO_SOURCES = (
    "The criterion is about sources, and none were given. Pass them with based_on(...) or "
    "sources=[...]."
)


def _parsed(words: str) -> ParsedCriterion:
    return ParsedCriterion(words, False, "predicate")


def _odds(answer: YesNoAnswer) -> float:
    return raw_logits(answer).logits[0]


def _mixed(by_conditions: float, as_written: float) -> float:
    return (1 - WHOLE_WEIGHT) * by_conditions + WHOLE_WEIGHT * as_written


def _in_windows(
    condition: Condition, parts: Sequence[str], odds: Callable[[str], float]
) -> YesNoAnswer:
    if not condition.forbids:
        return pool_yes_no(parts, routes.scope(_parsed(condition.words)), odds)
    # One good window meets a requirement, but one bad window breaks a prohibition.
    if _odds(worst := pool_yes_no(parts, routes.Scope.EVERY, odds)) > 0:
        return worst
    if _odds(best := pool_yes_no(parts, routes.Scope.SOME, odds)) < 0:
        return best
    return cannot_tell(
        "The criterion is read whole, and holds of only some parts of this long text. Pass what "
        "it requires and what it forbids as criteria of their own."
    )


def _alone(condition: Condition, answer: YesNoAnswer, whole: YesNoAnswer | None) -> YesNoAnswer:
    """The answer to a criterion of one condition."""
    raw, sign = raw_logits(answer), -1 if condition.sign == "never" else 1
    if whole is not None and not (raw.certain or raw_logits(whole).certain):
        honoured = sign * _odds(answer)
        mixed = _mixed(honoured, _odds(whole))
        # It may not outweigh a claim that fails.
        raw = replace(raw, logits=(sign * (min(mixed, honoured) if answer.claims else mixed),))
    raw = replace(raw, negated=sign < 0)
    return replace(answer, raw=raw, probability=yes_no_answer(raw).probability)


def _with_line(answer: YesNoAnswer, condition: Condition) -> YesNoAnswer:
    if condition.name.lower() in condition.line.lower():
        return answer
    line = f"From the line {condition.line!r}."
    return replace(answer, explanation=" ".join(filter(None, (line, answer.explanation))))


def _combined(parts: tuple[Part, ...], whole: YesNoAnswer | None) -> YesNoAnswer:
    """Every part must be honoured, except that one of each group of alternatives is enough."""

    def honoured(part: Part) -> float:
        return _odds(part.answer) if part.expected else -_odds(part.answer)

    def is_untold(part: Part) -> bool:
        return raw_logits(part.answer).certain and not _odds(part.answer)

    needed = [(honoured(part), part) for part in parts if part.any_of is None]
    for group in sorted({part.any_of for part in parts if part.any_of is not None}):
        best = max((part for part in parts if part.any_of == group), key=honoured)
        needed.append((honoured(best), best))
    least, weakest = min(needed, key=lambda pair: pair[0])
    claims = next((p.answer.claims for p in sorted(parts, key=honoured) if p.answer.claims), ())
    details = {"parts": parts, "claims": claims, "sentence": weakest.answer.sentence}
    untold = [part.answer for _, part in needed if is_untold(part)]
    if untold and least > -CLEAR:
        return replace(untold[0], **details)  # type: ignore[arg-type]
    decided = [raw_logits(part.answer).certain for part in parts]
    if all(decided) or (least < 0 and raw_logits(weakest.answer).certain):
        return yes_no_answer(RawLogits((least,), "rule", certain=True), **details)
    odds = all_of(odds for odds, part in needed if not is_untold(part))
    if whole is not None and not raw_logits(whole).certain:
        # It may doubt a rubric whose parts all pass, but never outweigh one that fails.
        odds = min(_mixed(odds, _odds(whole)), least)
    # Claims are calibrated to be less sure, and a rubric may not be surer than its parts.
    readings = {raw_logits(part.answer).reading for part in parts}
    route = "support" if "support" in readings else "rubric"
    return yes_no_answer(RawLogits((odds,), route), **details)
