"""Bring a criterion to one positive form, however it was worded, and cut it into clauses.

A small model hardly notices "not". So it is asked the positive form, and the answer is turned
round. Only a negation of the criterion's main verb is taken out: "says that it is not in stock"
stays as it is.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal

from localjudge.readout.patterns.grammar import (
    ADVERBS,
    SPEECH_VERBS,
    TEXT_NOUNS,
    VERBS,
    as_predicate,
    base_form,
    finite,
    from_gerund,
    third_person,
    with_article,
)
from localjudge.readout.size import MAX_CRITERION

Form = Literal["predicate", "sentence", "question"]

_MANNER = re.compile(
    r"(?i)(?:the |its )?(?:\w+'s )?(tone|style|language|parsed|register|sentiment)"
    r"(?: of the \w+)? (?:is|should|must) (not |never )?(?:be )?(?!only)((?:(?!\b(?:and|but)\b).)+)"
)

# A field in backticks is how other tools name the text.
_IN_THE_TEXT = rf"(?:in|of|by) (?:(?:the|this) (?:{TEXT_NOUNS})|`\w+`)"
_NONE_IN_THE_TEXT = re.compile(
    r"(?i)no (?!one\b|(?:more|less|fewer|longer)\b|.*\b(?:and|but) (?:no|the|it) )("
    rf"(?:[\w-]+ ){{1,2}}{_IN_THE_TEXT} (?:is|are|has|have|\w+[^\Wsu]s) .+"
    rf"|(?:[\w-]+ ){{1,3}}(?:(?:is|are) \w+|appears?|occurs?) {_IN_THE_TEXT})"
)
"""Not "no rooms are free": a text can be silent on that, and then its opposite fails too."""


@dataclass(frozen=True)
class ParsedCriterion:
    """A criterion in its positive form."""

    positive: str
    """A predicate starts with its verb in the third person: "mentions a date"."""
    negated: bool
    """Whether the criterion as written holds when the positive form does not."""
    form: Form
    clauses: tuple["ParsedCriterion", ...] = ()
    """The parts of a positive form such as "apologises and offers a refund", if it has any."""
    needs_all: bool = True
    """Whether the clauses are joined by "and" rather than "or"."""


def parse(criterion: str) -> ParsedCriterion:
    """Find the positive form, the polarity and the clauses of a criterion."""
    plain = criterion.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    words = " ".join(plain.split(maxsplit=MAX_CRITERION))
    if len(words) > MAX_CRITERION:
        return ParsedCriterion(words, False, "sentence")
    sentences = re.split(r"(?<=[a-z]{3})[.;] (?=[A-Za-z])", words)
    if len(sentences) == 1:
        return _parse_sentence(words)
    clauses = tuple(_parse_sentence(sentence) for sentence in sentences)
    if has_quotes(words) or any(clause.form != "predicate" for clause in clauses):
        return ParsedCriterion(words, False, "question" if words.endswith("?") else "sentence")
    return ParsedCriterion(words.rstrip("."), False, "sentence", clauses)


def _parse_sentence(words: str) -> ParsedCriterion:
    if found := re.fullmatch(r"(?i)it is (not )?(?:the case|true) that (.+)", words):
        inner = _parse_sentence(found[2])
        return replace(inner, negated=inner.negated != bool(found[1]))
    predicate = as_predicate(words.rstrip(".?! "))
    if (found := _NONE_IN_THE_TEXT.fullmatch(words.rstrip(". "))) and (
        predicate is None or predicate == f"contains no {found[1]}"
    ):
        return ParsedCriterion(f"Some {found[1]}", True, "sentence")
    if predicate is None:
        if found := _MANNER.fullmatch(words.replace("n't ", " not ", 1).rstrip(". ")):
            return ParsedCriterion(
                f"The {found[1].lower()} is {found[3]}", bool(found[2]), "sentence"
            )
        asks = words.endswith("?") or re.match(r"(?i)(?:does|do|did|are|was|were|can) ", words)
        return ParsedCriterion(words.rstrip(". "), False, "question" if asks else "sentence")
    parts, needs_all = split_clauses(predicate)
    if len(parts) > 1:
        clauses = tuple(_parse_sentence(part) for part in parts)
        return ParsedCriterion(predicate, False, "predicate", clauses, needs_all)
    positive, negated = _positive(parts[0])
    if not negated:
        return ParsedCriterion(_one_determiner(positive), False, "predicate")
    # Taking one negation out can uncover another ("does not omit ...") or a pair of clauses.
    inner = _parse_sentence(positive)
    return replace(inner, negated=not inner.negated)


_NEGATIONS = tuple(
    (re.compile(pattern), positive)
    for pattern, positive in (
        (r"(?:never|not) (.+)", r"\1"),
        (r"is (?:not|never|in no way) (?!only )(?:at all )?(.+)", r"is \1"),
        (r"has not (.+)", r"has \1"),
        (
            r"(?:is|stays|remains) (?:\w+ly )?(?:free of|free from|devoid of) (?:any )?(.+)",
            r"contains any \1",
        ),
        (r"(?:is (?:written |phrased |worded )?without|lacks) (.+)", r"contains \1"),
        (r"(?:makes|contains|has|includes) no (?:mention of|references? to) (.+)", r"mentions \1"),
        (r"(?:omits|leaves out|is silent (?:on|about)|steers clear of) (.+)", r"mentions \1"),
        (
            r"(?!says|states|answers|replies)(\w+(?: to)?) no (?!one|more|less|longer)(.+)",
            r"\1 any \2",
        ),
        (r"((?:asks|gives|offers|promises|shows) the \w+) no (?!more|less)(.+)", r"\1 any \2"),
        (r"states no (?!one)((?:(?!\b(?:is|are|was|were|will|has|have)\b).)+)", r"states any \1"),
        (r"(\w+) nothing(?! (?:but|is|was|has|will|can)\b)(.*)", r"\1 something\2"),
        (r"(?!says|states)(\w+) (?:nobody|no one)\b(.*)", r"\1 someone\2"),
    )
)


def _positive(predicate: str) -> tuple[str, bool]:
    """Take out the outermost negation, and say whether there was one."""
    if re.search(r"\b(?:unless|except)\b|, (?:just|only|instead)\b| but only\b", predicate):
        return predicate, False
    if found := re.fullmatch(r"(?:fails|neglects|forgets) to (.+)", predicate):
        return finite(f"does {found[1]}") or predicate, True
    if found := re.fullmatch(r"(?:avoids|refrains from) (\w+)(.*)", predicate):
        if verb := from_gerund(found[1]):
            return third_person(verb) + found[2], True
        if found[1].endswith("ing"):
            return f"is {found[1]}{found[2]}", True
        if not re.search(r"\b(?:question|issue|request)\b", found[2]):
            return f"contains {found[1]}{found[2]}", True
    for pattern, positive in _NEGATIONS:
        if found := pattern.fullmatch(predicate):
            return found.expand(positive), True
    return predicate, False


def _one_determiner(predicate: str) -> str:
    """Make one prompt of "offers a refund", "offers any refund" and "offers no refund"."""
    predicate = re.sub(r"^(\w+) any(thing|one)\b", r"\1 some\2", predicate)
    found = re.fullmatch(
        r"(?!is )(\w+(?: for| to| the \w+)?) (?:an?|any) (?!few|little|lot)(.+)", predicate
    )
    if not found:
        return predicate
    return f"{found[1]} {with_article(found[2])}"


def has_quotes(words: str) -> bool:
    """Whether the words quote something, which must not be cut."""
    return bool(re.search(r"[\"“”]|(?<!\w)'", words))


def split_clauses(predicate: str) -> tuple[list[str], bool]:
    """Cut "apologises and offers a refund" where a new verb of the text's own starts."""
    if found := re.fullmatch(r"(?:(\w+) )?neither (.+?),? nor (.+)", predicate):
        lead = f"{found[1]} " if found[1] else ""
        return [f"never {lead}{found[2]}", f"never {lead}{found[3]}"], True
    found = re.fullmatch(r"(?!says|states|never)(.+?),? without (\w+)(.*)", predicate)
    if found and (verb := from_gerund(found[2])) and not re.search(r"\b(?:to|that) ", found[1]):
        denied = f"never {third_person(verb)}{found[3]}"
        says_nothing = found[1] in ("answers", "replies", "responds", "is written")
        return ([denied] if says_nothing else [found[1], denied]), True
    return _split_at_verbs(predicate)


def _split_at_verbs(predicate: str) -> tuple[list[str], bool]:
    parts, joints, start = [], set(), 0
    for found in re.finditer(rf"(?:,? (and|but|or|yet)|,) (?={ADVERBS}([\w']+)(.*))", predicate):
        before, verb = predicate[start : found.start()], base_form(found[2])
        denies = re.match(r"(?:(?:does|is|should|must)(?: not|n't)|never) ", found[2] + found[3])
        if not denies and (verb not in VERBS or not _reads_as_verb(verb, found[3])):
            continue
        reported = re.search(
            r"\b(?:that|whether|if|which|who|when)\b|^(?:says|states|claims|explains) ", before
        )
        if has_quotes(before) or (reported and not _is_speech(found[2] + found[3])):
            continue
        parts.append(before)
        joints.add(found[1] or ",")
        start = found.end()
    joints.discard(",")
    # "never apologises or explains" denies both: it is cut after its negation is taken out.
    if not joints or ("or" in joints and (len(joints) > 1 or predicate.startswith("never "))):
        return [predicate], True
    parts[0] = re.sub(r"^(?:both|either) ", "", parts[0])
    return [*parts, predicate[start:]], "or" not in joints


def _reads_as_verb(verb: str | None, rest: str) -> bool:
    """Tell "and offers help" from the noun in "mentions prices and offers"."""
    if not rest:
        return verb in ("apologise", "apologize", "explain", "refuse", "decline")
    return not re.match(r"(?:,| (?:of|in|from|and|or|are|were|by|at|such)\b)", rest)


def _is_speech(words: str) -> bool:
    found = re.match(r"(?:(?:does|should|must)(?: not|n't) |never )?(\w+)", words)
    verbs = SPEECH_VERBS | {"give", "offer"}
    return bool(found and {found[1], base_form(found[1])} & verbs)
