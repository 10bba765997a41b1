"""Cut a text into statements that can each be held against sources. Markdown is understood."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from localjudge.readout.passages import sentences

_NOUN = "(?:source|doc(?:ument)?|passage)s?[:_# ]{0,2}"
_PAGE = r", pp?\. ?\d+(?:[\u2013-]\d+)?"
_MARK = (
    rf"(?:\[\^?(?:{_NOUN})?\d{{1,3}}(?: ?[,;\u2013-] ?(?:{_NOUN})?\d{{1,3}})*(?:{_PAGE})?\]"
    rf"|\({_NOUN}\d{{1,3}}(?:(?:,| and) (?:{_NOUN})?\d{{1,3}})*(?:{_PAGE})?\)"
    rf"|【\d{{1,3}}[^】\n]{{0,30}}】)"
)
_NO_MARK = (
    r"`[^`\n]+`|\[\d{1,3} ?[\u2013-] ?(?:[3-9]\d|\d{3})\]"
    r"|(?:[\"']:|=) ?\[[\d ,]+\]"
    r"|\b(?:is|are|was|were|be|returns?|prints?|equals?|range|list|array) \[\d+(?:(?:, ?|-)\d+)+\]"
    r"|\b(?:is|are|was|were|has|have|had|costs?|takes?) \[\d{2,3}\](?= \w)"
)
"""Code, a wide range, and brackets that stand where a value does."""
_CITATION = re.compile(rf"(?i)(?P<kept> ?(?:{_NO_MARK}))|( ?{_MARK}(?:\(http[^)\s]*\))?)")
_CITED_END = re.compile(rf"(?i)[.!?](?: ?{_MARK})+(?= +\S)")
_LINK = re.compile(r"\[([^\]\[\n]+)\]\((\S{1,300}?)\)")
_ITEM = re.compile(r"\s*(?:[-*+•>]|\d{1,3}[.)]) +")
_NUMBERED = re.compile(r"\s*(\d{1,3})[.)] +")
_RULE = re.compile(r"[\s|:-]*-[\s|:-]*")
_LEAD = 160
"""Characters, of the heading and of the sentence before."""


@dataclass(frozen=True)
class Statement:
    """A sentence, item or table row."""

    sentence: str
    """Exactly as it stands in the text."""
    words: str
    """Without its markup, and for a table's row with the names of the columns."""
    lead: str
    """The heading and the sentence before it, which say what "it" is."""
    cited: tuple[int, ...]


def statements(text: str) -> list[Statement]:
    """Everything in a text that holds a word, in order. The model says which claim nothing."""
    found: list[Statement] = []
    heading, before, in_code = "", "", False
    columns: list[str] = []
    lines = [*_lines(text), "", ""]
    for line, following, third in zip(lines, lines[1:], lines[2:], strict=False):
        if line.lstrip().startswith("```") and line.count("```") == 1:
            in_code = not in_code
        elif "|" in line and "|" in following and _RULE.fullmatch(following) and "|" in third:
            columns = _cells(line)
        elif columns and "|" in line:
            if not _RULE.fullmatch(line):
                found.append(Statement(line.strip(), _row(columns, line), heading, _cited(line)))
        elif found and not in_code and _cited(line) and not any(map(str.isalnum, _plain(line))):
            found[-1] = replace(found[-1], cited=(*dict.fromkeys(found[-1].cited + _cited(line)),))
        else:
            columns, before = [], "" if _ITEM.match(line) else before
            for sentence in _sentences(line):
                words, cited = (sentence, ()) if in_code else (_plain(sentence), _cited(sentence))
                if any(map(str.isalnum, words)):
                    lead = "\n".join(dict.fromkeys(filter(None, (heading, before))))
                    found.append(Statement(sentence, words, lead, cited))
                    before = words[-_LEAD:]
            if _is_heading(line):
                heading = before
            elif not _ITEM.match(line) and heading.endswith(":"):
                heading = ""
    return found


def _lines(text: str) -> list[str]:
    """Those with content. An opening number that starts no list is an answer: "250. Enjoy!"."""
    lines = [line for line in text.splitlines() if line.strip()]
    numbers = {int(item[1]) for item in map(_NUMBERED.match, lines) if item}
    item = _NUMBERED.match(lines[0]) if lines else None
    if item and (first := int(item[1])) != 1 and first + 1 not in numbers:
        lines[:1] = filter(None, (item[0].strip(), lines[0][item.end() :]))
    return lines


def _sentences(line: str) -> Iterator[str]:
    """A citation mark after a full stop belongs to the sentence before it."""
    start = 0
    for end in [found.end() for found in _CITED_END.finditer(line)] + [len(line)]:
        # The full stop of a page's "p." ends nothing.
        joined = re.sub(_PAGE, lambda page: page[0].replace(". ", ".\0"), line[start:end])
        yield from (sentence.replace(".\0", ". ") for sentence in sentences(joined))
        start = end


def _is_heading(line: str) -> bool:
    line = line.strip()
    bold = re.fullmatch(r"\*\*[^*.!]+\*\*", _ITEM.sub("", line, count=1))
    return line.startswith("#") or line.rstrip("*").endswith(":") or bool(bold)


def _plain(words: str) -> str:
    item = _ITEM.match(words)
    words = _LINK.sub(r"\1 (\2)", _CITATION.sub(r"\g<kept>", words[item.end() if item else 0 :]))
    return re.sub(r"^#+ |\*\*", "", words).strip()


def _cells(line: str) -> list[str]:
    return [_plain(cell.strip()) for cell in line.strip().strip("|").split("|")]


def _row(columns: list[str], line: str) -> str:
    cells = _cells(line)
    names = columns + [""] * len(cells)
    return "; ".join(
        f"{name}: {cell}" if name else cell for name, cell in zip(names, cells, strict=False)
    )


def _cited(words: str) -> tuple[int, ...]:
    numbers: list[int] = []
    for _, mark in _CITATION.findall(words):
        inside = re.split(rf"\]\(|†|(?<=\d):|{_PAGE}", mark)[0]
        for first, last in re.findall(r"(\d+)(?: ?[\u2013-] ?(\d+))?", inside):
            numbers += range(int(first), max(int(first), int(last or 0)) + 1)
    return tuple(dict.fromkeys(numbers))
