"""Read a criterion in the parts that its syntax shows, for a model that writes no plans."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from localjudge.calibration import Calibration, Platt, raw_logits, yes_no_answer
from localjudge.readout.patterns.criteria import ParsedCriterion, parse
from localjudge.readout.patterns.grammar import VERBS, base_form
from localjudge.readout.render import render_inline
from localjudge.values.answers import Part, YesNoAnswer
from localjudge.values.questions import YesNo

_BULLET = re.compile(r"(?m)^[ \t]*(?:[-*+•]|\d{1,2}[.)])[ \t]+(?:\[.\][ \t]+)?(\S.*)$")
_ALL_OF = re.compile(
    r"(?i)(?:(?:the|reply|response|text|answer|image|it|must|should|all|of|meet|"
    r"satisfy|do|these|following|criteria|requirements|checklist|pass|if|only|meets|satisfies|"
    r"does|output|summary|assistant|an? (?:good|correct|ideal|acceptable)|check|ensure|verify|"
    r"make sure|that|whether)\b|\W)*"
)
"""Words round a list which surely say that each item is required."""
_OPENERS = frozenset({"should", "must", "never", "no", "do", "don't", "it", "the", *VERBS})
_LEANS = re.compile(r"(?i)^fail|\beither\b|(?:[,:]|\b(?:or|and|not|never|must|should))$")
"""A line that is no demand by itself."""

ReadPlain = Callable[[ParsedCriterion], YesNoAnswer]
"""Gives the uncalibrated answer to a positive form that has no clauses."""


def parse_question(question: YesNo) -> ParsedCriterion:
    """A question's positive form and its clauses. One with definitions is kept whole."""
    words = question.instructions
    if not isinstance(words, str):
        return ParsedCriterion(render_inline(words), False, "question")
    if question.yes is not None or question.no is not None:
        return replace(parse(words), clauses=())
    if len(items := _items(words)) > 1:
        goes_on = re.search(r"(?im)\b(?:must|should):?[ \t]*$", words)
        clauses = tuple(map(_after_must if goes_on else parse, items))
        return ParsedCriterion(render_inline(words), False, "sentence", clauses)
    return parse(words)


def _items(words: str) -> list[str]:
    """The items of a list that requires them all, with marks or one to a line."""
    if items := _BULLET.findall(words):
        return items if _ALL_OF.fullmatch(_BULLET.sub("", words)) else []
    lines = [line.strip() for line in words.splitlines() if line.strip()]
    if lines and lines[0].endswith(":") and _ALL_OF.fullmatch(lines[0]):
        del lines[0]
    firsts = [line.split()[0] for line in lines]
    # Otherwise the lines may be one sentence that was wrapped.
    listed = len(set(firsts)) == 1 or all(
        first[0].isupper() and {first.lower(), base_form(first.lower())} & _OPENERS
        for first in firsts[1:]
    )
    alone = (parse(line).form == "predicate" and not _LEANS.search(line) for line in lines)
    return lines if listed and all(alone) else []


def _after_must(words: str) -> ParsedCriterion:
    """An item that may go on from the "must:" above it."""
    first = words.split()[0].lower()
    goes_on = first in {"not", "never", "be", *VERBS}
    return parse(f"must {first}{words[len(first) :]}" if goes_on else words)


def read_in_parts(
    parsed: ParsedCriterion, read: ReadPlain, calibration: Calibration | None
) -> YesNoAnswer:
    """The answer to the criterion as written. The weakest clause decides "and", the best "or"."""
    if not parsed.clauses:
        return turned(read(parsed), parsed.negated)
    answers = [read_in_parts(replace(c, negated=False), read, calibration) for c in parsed.clauses]
    honoured = [turned(a, c.negated) for a, c in zip(answers, parsed.clauses, strict=True)]
    deciding = (min if parsed.needs_all else max)(honoured, key=lambda a: margin(a, calibration))
    whole = replace(
        deciding,
        parts=tuple(_parts(parsed, answers)),
        warnings=tuple(dict.fromkeys(text for one in answers for text in one.warnings)),
    )
    return turned(whole, parsed.negated)


def _parts(parsed: ParsedCriterion, answers: list[YesNoAnswer]) -> Iterator[Part]:
    # Not "a or b" forbids each, and not "a and b" is met by leaving out either.
    any_of = None if parsed.needs_all != parsed.negated else 0
    for clause, answer in zip(parsed.clauses, answers, strict=True):
        yield Part(clause.positive, clause.negated == parsed.negated, answer, any_of)


def turned(answer: YesNoAnswer, turn: bool = True) -> YesNoAnswer:
    """The answer to the opposite question."""
    raw = raw_logits(answer)
    raw = replace(raw, negated=raw.negated != turn)
    return replace(answer, probability=yes_no_answer(raw).probability, raw=raw)


def margin(answer: YesNoAnswer, calibration: Calibration | None) -> float:
    """The log-odds of yes under the model's own calibration, by which routes can be compared."""
    raw = raw_logits(answer)
    odds = raw.logits[0]
    if calibration and not raw.certain:
        fit = calibration.route_fit(raw.reading) or calibration.route_fit("direct")
        if fit and isinstance(fit.map, Platt):
            odds = fit.map.slope * odds + fit.map.intercept
    return -odds if raw.negated else odds
