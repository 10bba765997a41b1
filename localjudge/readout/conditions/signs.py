"""Whether a condition is required, forbidden or an alternative. A wrong sign inverts a verdict."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

from localjudge.readout.conditions.plan import (
    CONTRADICTS,
    GROUNDED,
    IS_SUPPORTED,
    Condition,
    is_heading,
    is_item,
    lines,
)
from localjudge.readout.patterns import routes
from localjudge.readout.patterns.criteria import ParsedCriterion, parse
from localjudge.readout.patterns.grammar import VERBS, base_form

_NEGATIONS = {
    r"^(\w+) none of ": r"\1 one of ",
    r"^(\w+) neither (.+) nor ": r"\1 \2 or ",
    r"^(\w+ (?:in|up|out)) no (?!\w+ than)": r"\1 some ",
}
"""Those that ``parse`` passes over, and their positive forms."""
_FILLER = "a an the it is does should must text reply response answer output".split()
_ONE_POINT = re.compile(
    r"(?:mention|include|contain|state|say|cover|convey|omit)s\b[^:]{0,30}: [A-Z].{30}"
)

_ANY_OF = re.compile(r"(?i)\b(?:(?:any|one)(?: or more)? of|either|at least one)\b")
_GOES_ON = re.compile(
    r"(?i)^\W*(?:or|alternatively|otherwise)\b|\balso (?:pass|accept|count)|\btoo\W*$"
)
_LACKING = re.compile(r"(?i)\b(?:not?|none|neither|missing|lacks?|omits?|without|unless)\b|n't")

_FAILS = re.compile(
    r"(?i)\W*(?:fail(?:s|ed)?|(?:(?:score|give) )?0(?:\.0)?)\W*(?:[=:]|if\b|when\b)"
)
_OR_IT = re.compile(r", or (?:(?:if|when) it )?([a-z]+s [^,;]+?)(?=[,;]|\.?$)")


def settled(criterion: str, planned: Iterable[Condition]) -> list[Condition]:
    """The conditions in their positive forms, with the signs that the criterion gives them."""
    conditions = [*map(_positive, planned)]
    single = conditions and len([*lines(criterion)]) == 1
    if single:
        return _by_grammar(criterion, conditions)
    headings = _headings(criterion, conditions)
    by_line = groupby(conditions, lambda condition: condition.at)
    signed = [c for at, own in by_line for c in _faults([*own], conditions, headings[at][1])]
    # "0 if it is missing" mirrors a requirement, and a plan may repeat that with either sign.
    required = {c.words for c in signed if c.sign == "must" and not _FAILS.match(c.line)}
    kept = [c for c in signed if not (_FAILS.match(c.line) and c.words in required)]
    return _grouped(kept, headings)


def _headings(criterion: str, conditions: list[Condition]) -> dict[int, tuple[int, str]]:
    """The place and words of the heading above each line. Prose after a list is under none."""
    used = {condition.line for condition in conditions}
    found, heading, listed = {}, (-1, ""), False
    for at, line in lines(criterion):
        # A later sentence of an item, or an indented line below it, is still that item.
        row = criterion[criterion.rfind("\n", 0, at) + 1 :]
        item = is_item(row.lstrip()) or (listed and row.startswith(" "))
        aside = not (item or line in used)
        remark = _ANY_OF.search(heading[1]) and not _ANY_OF.search(line)
        if is_heading(line) or (aside and not remark):
            heading = at, line
        elif listed and not (item or aside):
            heading = at, ""
        found[at], listed = heading, item or (aside and listed and heading[0] != at)
    return found


def _faults(own: list[Condition], plan: list[Condition], heading: str) -> list[Condition]:
    """A line that says what fails offers no alternatives, and each of its clauses counts."""
    # "FAIL if it has none of these:" lists alternatives after all.
    lists = _FAILS.match(heading) and is_heading(heading) and not _LACKING.search(heading)
    if not (_FAILS.match(line := own[0].line) or (lists and is_item(line))):
        return own
    known = set().union(*(_stems(condition.words) for condition in plan))
    lost = [
        replace(own[0], sign="never", words=clause, check="")
        for clause in _OR_IT.findall(line)
        if base_form(clause.split()[0]) in VERBS and len(_stems(clause) - known) >= 2
    ]
    return [_positive(replace(c, sign="never") if c.sign == "any" else c) for c in own + lost]


def _grouped(conditions: list[Condition], headings: dict[int, tuple[int, str]]) -> list[Condition]:
    """Alternatives begin a new list after a heading, or in a line that is a list of its own."""
    listed = groupby((c for c in conditions if c.sign == "any"), lambda c: (c.at, c.line))
    sizes = {place: len([*alike]) for place, alike in listed}
    groups: dict[int, int] = {}
    group, members, last = 0, 0, -1
    for at, line in [*sizes]:
        size, (above, heading) = sizes.pop((at, line)), headings[at]
        new = above != last and not _GOES_ON.search(heading or line)
        own = size > 1 and not (_ANY_OF.search(heading) or _GOES_ON.search(line))
        if (new or own) and members > 1 and size + sum(sizes.values()) > 1:
            group, members = group + 1, 0
        groups[at], members, last = group, members + size, above
    return [replace(condition, group=groups.get(condition.at, 0)) for condition in conditions]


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
    """In a single line, grammar is surer than the model."""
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
