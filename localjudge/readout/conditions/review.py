"""Hold a plan against its criterion. The model that wrote it is small, and may have strayed."""

import re
from collections.abc import Sequence
from dataclasses import replace

from localjudge.readout.conditions import exact
from localjudge.readout.conditions.plan import (
    BY_CLAIMS,
    CITATIONS,
    CONTRADICTS,
    GROUNDED,
    Condition,
    lines,
)
from localjudge.readout.patterns import routes
from localjudge.readout.patterns.criteria import ParsedCriterion, parse

IS_SUPPORTED = "is supported by the sources"
_RIGHT_CITATIONS = re.compile(
    r"(?i)(?=.*\bcit)(?=.*(?:right|correct|accura|match|support|each|\[))"
)
_NEGATIONS = {
    r"^(\w+) none of ": r"\1 one of ",
    r"^(\w+) neither (.+) nor ": r"\1 \2 or ",
    r"^(\w+ (?:in|up|out)) no (?!\w+ than)": r"\1 some ",
}
"""Those that ``parse`` passes over, and their positive forms."""
_WITH_A_SPEAKER = re.compile(
    r"\b(?:\w+ with|contradicts) (?:what )?the (?:user|customer|client|caller|guest|patient)\b"
)
_FILLER = "a an the it is does should must text reply response answer output".split()
_ONE_POINT = re.compile(
    r"(?:mention|include|contain|state|say|cover|convey|omit)s\b[^:]{0,30}: [A-Z].{30}"
)
_STEM = re.compile(r"\b\w{4}")


def reviewed(criterion: str, conditions: Sequence[Condition]) -> tuple[Condition, ...]:
    """The conditions in their positive forms. None at all, if one is not the criterion's own."""
    if not all(_is_own(condition, criterion) for condition in conditions):
        return ()
    # Code is sure of itself, so it decides only what the line really speaks of.
    checked = (c if exact.is_named(c.check, c.line) else replace(c, check="") for c in conditions)
    signed = [*map(_positive, checked)]
    if signed and len([*lines(criterion)]) == 1:
        signed = _by_grammar(criterion, signed)
    return tuple(_with_sources(_by_claims_if_general(c)) for c in signed)


def general_check(words: str) -> tuple[str, bool]:
    """The check for a general criterion about sources, and whether it asks for a fault."""
    parsed = ParsedCriterion(words, False, "predicate")
    if re.search(r"contradicts? the sources? or adds?", words):
        return GROUNDED, True
    # The patterns take "contradicts the height limits" for general too.
    named = routes.cannot_do_without_sources(parsed) or re.search(r"\bup\b|invent|fabricat", words)
    if not ((asked := routes.relation(parsed)) and asked.general and named):
        return "", False
    return (CONTRADICTS if asked.contradiction else GROUNDED), asked.fault


def _is_own(condition: Condition, criterion: str) -> bool:
    """Whether a good part of its words come from the criterion."""
    if condition.words == IS_SUPPORTED and routes.compares_with_sources(condition.line):
        return True
    written, stated = (set(_STEM.findall(each.lower())) for each in (condition.words, criterion))
    return 3 * len(written & stated) >= len(written)


def _positive(condition: Condition) -> Condition:
    """The model hardly notices a "not", in reading as in writing."""
    parsed, counted = parse(condition.words), condition.check not in ("", GROUNDED, CONTRADICTS)
    if not parsed.negated and re.match(r"\w+ any ", condition.words):
        # "mentions any date" is "mentions a date".
        return replace(condition, words=parsed.positive)
    if counted or condition.sign == "any":
        return condition
    if parsed.negated:
        return condition.opposite(parsed.positive)
    turned = (re.sub(*pair, condition.words) for pair in _NEGATIONS.items())
    return next((condition.opposite(w) for w in turned if w != condition.words), condition)


def _by_grammar(line: str, conditions: list[Condition]) -> list[Condition]:
    """A wrong sign turns a verdict round. In a single line, grammar is surer than the model."""
    parsed, first = parse(line), conditions[0]
    own = replace(first, sign="never" if parsed.negated else "must", words=parsed.positive)
    if line.endswith(".") and _ONE_POINT.match(own.words):
        # A plan would shorten the sentence, or take its clauses for conditions.
        return [_positive(replace(own, check=""))]
    if parsed.clauses or len(conditions) > 1:
        return _joined(line, parsed, conditions)
    if first.words == IS_SUPPORTED and (asked := routes.relation(parsed)):
        wrong = (first.sign == "never") != (asked.fault != parsed.negated)
    else:  # A word that the plan left out or changed may be a negation that grammar has missed.
        wrong = first.sign != own.sign and _stems(first.words) == _stems(own.words)
    return [own] if wrong and not first.by_code else conditions


def _joined(line: str, parsed: ParsedCriterion, conditions: list[Condition]) -> list[Condition]:
    """Clauses that "or" joins are alternatives, and a later "not" does not reach the first."""
    first, *others = conditions
    opens = re.match(rf"(?i){re.escape(first.words)}(?:, not|,? and|,? but) ", line)
    if opens and first.sign == "never":
        return [replace(first, sign="must"), *others]
    plain = [(clause.negated, "must") for clause in parsed.clauses]
    if not parsed.needs_all and plain == [(False, c.sign) for c in conditions]:
        return [replace(condition, sign="any") for condition in conditions]
    return conditions


def _stems(words: str) -> set[str]:
    return {
        word.rstrip("s")[:4] for word in re.findall(r"\w+", words.lower()) if word not in _FILLER
    }


def _by_claims_if_general(condition: Condition) -> Condition:
    """A reading claim by claim never sees the condition's words, so they may ask nothing else."""
    if condition.check == CITATIONS and _RIGHT_CITATIONS.match(condition.words):
        return condition
    if condition.by_code:
        return condition
    check, fault = general_check(condition.words)
    if check == GROUNDED and fault and condition.sign != "any":
        condition = condition.opposite(IS_SUPPORTED)
    elif check == GROUNDED and fault:
        check = ""
    return replace(condition, check=check)


def _with_sources(condition: Condition) -> Condition:
    """In doubt they are shown: needless sources cost time, but missing ones the verdict."""
    words, context = condition.words, condition.context
    # Beside sources, the model would read "agrees with the user" as "agrees with the sources".
    words = _WITH_A_SPEAKER.sub("", words) if "given" in context else words
    compares = routes.compares_with_sources(words) and "reference" not in context
    if "sources" not in context and (compares or condition.check in BY_CLAIMS):
        return replace(condition, context=(*context, "sources"))
    return condition
