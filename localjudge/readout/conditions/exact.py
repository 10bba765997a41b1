"""Conditions that code decides: counts, and valid JSON. The plan names them in a few words."""

import json
import operator
import re
from collections.abc import Callable

from localjudge.readout import by_rule
from localjudge.readout.passages import sentences
from localjudge.values.answers import YesNoAnswer

_ITEM = re.compile(r"([ \t]*)(?:[-*+•]|\d+[.)]|\*\*\d+[.)]) +\S")
_HEADING = re.compile(r"(?m)^ {0,3}(?:#{1,6} +\S|\*\*[^*\n.!]+\*\*:? *$)")
_CODE = re.compile(r"(?ms)^ *```.*?(?:^ *``` *$|\Z)")
_EMOJI = re.compile(
    "[\U0001f1e6-\U0001f1ff]{2}|(?<!\u200d)[\U0001f000-\U0001f3fa\U0001f400-\U0001faff"
    "\u2600-\u2712\u2714\u2716\u2728-\u2767\u2795-\u2797\u2b50\u2b55\u231a\u231b\u23e9-\u23f3]"
)
_CALL = re.compile(r"(?im)^\W*(?:tool[ _]call\b|action:)|^(?:\w+ )?calls the tool \S")


def _prose(text: str) -> str:
    return _CODE.sub("", text)


def _words(text: str) -> int:
    return sum(any(map(str.isalnum, word)) for word in text.split())


def _sentences(text: str) -> int:
    return sum(map(bool, map(_words, sentences(_prose(text)))))


def _items(text: str) -> list[int]:
    """The outer items of each list, and of all lists together: either may be what is meant."""
    lines = [(line, _ITEM.match(line)) for line in _prose(text).splitlines() if line.strip()]
    outer = min((len(item[1]) for _, item in lines if item), default=0)
    lists = [0]
    for line, item in lines:
        if item and len(item[1]) == outer:
            lists[-1] += 1
        elif lists[-1] and not item and not line[0].isspace():
            lists.append(0)
    return [count for count in (*lists, sum(lists)) if count]


COUNTS: dict[str, Callable[[str], list[int]]] = {
    "words": lambda text: [_words(text)],
    "characters": lambda text: [len(text.strip())],
    "sentences": lambda text: [_sentences(text)],
    "paragraphs": lambda text: [len(re.findall(r"(?:\A|\n\s*\n)\s*\S", _CODE.sub("code", text)))],
    "lines": lambda text: [sum(bool(line.strip()) for line in text.splitlines())],
    "items": _items,
    "headings": lambda text: [len(_HEADING.findall(_prose(text)))],
    "questions": lambda text: [len(re.findall(r"\?+(?![\w=])", _prose(text)))],
    "exclamations": lambda text: [len(re.findall(r"!+(?![\w=\[])", _prose(text)))],
    "emoji": lambda text: [len(_EMOJI.findall(text))],
    "code blocks": lambda text: [len(_CODE.findall(text))],
    "tool calls": lambda text: [len(_CALL.findall(text))] if _CALL.search(text) else [],
}
"""By unit, each count that a reader could mean. None, where the layout does not show it."""

_COMPARISONS = {
    "under": operator.lt,
    "over": operator.gt,
    "at most": operator.le,
    "at least": operator.ge,
    "exactly": operator.eq,
}
COUNT = re.compile(
    rf"({'|'.join(COUNTS)}) (?:({'|'.join(_COMPARISONS)}) (\d+)|between (\d+) and (\d+))"
)

_SIGNS = {
    "<=": "at most",
    ">=": "at least",
    "≤": "at most",
    "≥": "at least",
    "<": "under",
    ">": "over",
}
_SIGNED = re.compile(
    rf"(?<![^\s(\[])({'|'.join(_SIGNS)}) ?"
    rf"(?=\d[\d,]* ?(?:char|bullet|{'|'.join(unit.removesuffix('s') for unit in COUNTS)}))"
)

_NAMED_BY = {
    "characters": "char|letter",
    "items": r"item|bullet|list|step|point|\d"
    r"|\b(?:one|two|three|four|five|six|seven|eight|nine|ten)\b",
    "headings": "head|section|title",
    "questions": r"question|ask|\?",
    "exclamations": "exclam|!",
    "code blocks": "code|fence",
    "tool calls": "tool|call",
}


def in_words(criterion: str) -> str:
    """Write "<30 words" as "under 30 words". The model mistakes one such sign for another."""
    return _SIGNED.sub(lambda found: f"{_SIGNS[found[1]]} ", criterion)


def is_named(check: str, words: str) -> bool:
    """Whether these words speak of what the check would count or parse."""
    unit = found[1] if (found := COUNT.fullmatch(check)) else check
    if not found and check != "json":
        return True
    return bool(re.search(_NAMED_BY.get(unit, unit.removesuffix("s")), words.lower()))


def decide(check: str, text: str) -> YesNoAnswer | None:
    """The answer to a check such as "words under 30", or ``None`` if code cannot tell."""
    if check == "json":
        return _valid_json(text)
    if not (found := COUNT.fullmatch(check)):
        return None
    unit, comparison, number, least, most = found.groups()

    def holds(count: int) -> bool:
        if comparison:
            return bool(_COMPARISONS[comparison](count, int(number)))
        return int(least) <= count <= int(most)

    counts = COUNTS[unit](text)
    if len({holds(count) for count in counts}) != 1:
        return None
    wanted = check.removeprefix(unit).strip()
    return by_rule(holds(counts[-1]), f"Counted {unit}: {counts[-1]}, against {wanted}.")


def _valid_json(text: str) -> YesNoAnswer:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not JSON")

    try:
        json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        return by_rule(False, f"The text does not parse as JSON: {error}.")
    return by_rule(True, "The text parses as JSON.")
