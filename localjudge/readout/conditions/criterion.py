"""What is read for a yes/no question: its conditions, its own words, or its definitions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from localjudge.readout.conditions.plan import (
    BY_CLAIMS,
    CONTEXTS,
    Condition,
    lines,
    passed_over,
)
from localjudge.readout.patterns import routes
from localjudge.readout.render import render_inline
from localjudge.values.questions import YesNo

REWORDED = 8
"""A lone condition that is this many words shorter than its criterion may have lost something."""
_FORBIDS = re.compile(
    r"(?i)\b(?:not?|never|none|neither|without|avoids?|fails?|free (?:of|from))\b|n't\b|-free\b"
)
_UNSPLIT = (
    "The judge could not split this rubric into conditions, and reads it whole, which is less "
    "accurate. Pass each line as a criterion of its own."
)


@dataclass(frozen=True)
class Criterion:
    """A yes/no question with its plan."""

    conditions: tuple[Condition, ...]
    whole: Condition | None = None
    """The criterion as it was written, where that is worth a reading too."""
    yes: str = ""
    no: str = ""
    """The user's definitions of the one condition that the model reads."""
    complete: bool = False
    """Whether several conditions stand for all its lines. One reading of the whole then does."""
    warning: str = ""
    passed_over: tuple[str, ...] = ()
    """The lines, titles apart, for which only ``whole`` stands."""


def planned(question: YesNo, plans: Mapping[str, tuple[Condition, ...]]) -> Criterion:
    """``plans`` holds the conditions of each criterion that is a string."""
    words, named = question.instructions, question.context
    conditions = plans[words] if isinstance(words, str) else ()
    rubric = isinstance(words, str) and len([*lines(words)]) > 1
    words = words if isinstance(words, str) else render_inline(words)
    if not conditions:
        context, (yes, no) = CONTEXTS if named is None else named, _sides(question)
        only = Condition("must", words, context, line=words, forbids=bool(_FORBIDS.search(words)))
        return Criterion((only,), None, yes, no, warning=_UNSPLIT * (rubric and not (yes or no)))
    if named is not None:
        conditions = tuple(replace(condition, context=named) for condition in conditions)
    # The model cannot read a count as it was written.
    rest = words
    for counted in (c.line for c in conditions if c.by_code):
        rest = rest.replace(counted, "").strip()
    needed = tuple(name for name in CONTEXTS if any(name in c.context for c in conditions))
    forbids = any(condition.sign == "never" for condition in conditions)
    whole = Condition("must", rest, needed, line=words, forbids=forbids)
    if question.yes is not None or question.no is not None:
        return _defined(question, conditions, whole)
    lost = len(words.split()) - len(conditions[0].words.split())
    left = passed_over(words, conditions)
    plain = len(conditions) == 1 and lost < REWORDED
    if not left and (plain or any(c.check for c in conditions)):
        return Criterion(conditions)
    complete = not left and len(conditions) > 1
    unread = tuple(line for line in left if not line.startswith("#"))
    return Criterion(conditions, whole, complete=complete, passed_over=unread)


def _defined(question: YesNo, conditions: tuple[Condition, ...], whole: Condition) -> Criterion:
    """A definition may bear on any condition, so the model reads them whole. Code still counts."""
    counts = [c for c in conditions if c.by_code]
    # A count is taken out only with a line of its own, and only if others remain.
    removed = [c.line for c in conditions if c.line not in whole.words]
    own_lines = [c.line for c in counts] == removed
    if not own_lines or counts == [*conditions] or any(c.sign == "any" for c in counts):
        counts, whole = [], replace(whole, words=whole.line)
    only = conditions[0] if len(conditions) == 1 else whole
    yes, no = _sides(question)
    shown = routes.compares_with_sources(f"{yes} {no}") and question.context is None
    only = replace(only, context=(*only.context, *["sources"] * shown))
    only = replace(only, check="") if only.check in BY_CLAIMS else only
    sides = (no, yes) if only.sign == "never" else (yes, no)
    return Criterion((*counts, only), None, *sides)


def _sides(question: YesNo) -> tuple[str, str]:
    return render_inline(question.yes), render_inline(question.no)
