"""Hold a plan against its criterion. The model that wrote it is small, and may have strayed."""

import re
from collections.abc import Sequence
from dataclasses import replace

from localjudge.readout.conditions import exact, signs
from localjudge.readout.conditions.plan import (
    BY_CLAIMS,
    CITATIONS,
    CONTRADICTS,
    GROUNDED,
    IS_SUPPORTED,
    Condition,
)
from localjudge.readout.patterns import routes
from localjudge.readout.patterns.criteria import ParsedCriterion

_RIGHT_CITATIONS = re.compile(
    r"(?i)(?=.*\bcit)(?=.*(?:right|correct|accura|match|support|each|\[))"
)
_WITH_A_SPEAKER = re.compile(
    r"\b(?:\w+ with|contradicts) (?:what )?the (?:user|customer|client|caller|guest|patient)\b"
)
_STEM = re.compile(r"\b\w{4}")


def reviewed(criterion: str, conditions: Sequence[Condition]) -> tuple[Condition, ...]:
    """The conditions in their positive forms. None at all, if one is not the criterion's own."""
    if not all(_is_own(condition, criterion) for condition in conditions):
        return ()
    # Code is sure of itself, so it decides only what the line really speaks of.
    checked = (c if exact.is_named(c.check, c.line) else replace(c, check="") for c in conditions)
    return tuple(_with_sources(_by_claims_if_general(c)) for c in signs.settled(criterion, checked))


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
