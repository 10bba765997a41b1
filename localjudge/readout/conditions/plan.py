"""A criterion's conditions. Syntax cuts it into lines, and the model says what each line asks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from localjudge.engine.spans import Spans
from localjudge.readout.conditions import prompts
from localjudge.readout.conditions.exact import COUNT
from localjudge.readout.passages import sentences

Sign = Literal["must", "never", "any"]

CONTEXTS = ("given", "sources", "reference")
GROUNDED, CONTRADICTS, CITATIONS = BY_CLAIMS = "grounded", "contradicts", "citations"
IS_SUPPORTED = "is supported by the sources"
NOTHING = "none"
_BEFORE, _AFTER = 900, 200
"""Characters of the rubric that are shown round a line."""
_WRITTEN = re.compile(r"(must|never|any): (.+?)(?: \^ ?([\w ,]+))?")
OTHER_CHECKS = re.compile(rf"json|language \w+|{'|'.join(BY_CLAIMS)}")
_BULLET = re.compile(r"^(?:[-*+•]|\(?\w{1,2}[.)])\s+(?:\[.\]\s+)?")
_NUMBERS = {
    word: number
    for number, words in [
        *enumerate(
            """zero one|single|an?|once two|twice|pair|couple three four five six seven eight nine
            ten eleven twelve|dozen thirteen fourteen fifteen sixteen seventeen eighteen
            nineteen""".split()
        ),
        *zip(
            range(20, 101, 10),
            "twenty thirty forty fifty sixty seventy eighty ninety hundred".split(),
            strict=True,
        ),
    ]
    for word in words.replace("an?", "a|an").split("|")
}


@dataclass(frozen=True)
class Condition:
    """One thing that a criterion requires, forbids, or offers as an alternative."""

    sign: Sign
    words: str
    """A predicate in its positive form: "promises a refund"."""
    context: tuple[str, ...] = ()
    """What the model must see beside the text."""
    check: str = ""
    """What decides it in place of one reading, such as "words under 30" or "grounded"."""
    line: str = ""
    """The line or sentence of the rubric that sets it."""
    at: int = 0
    """Where that starts."""
    group: int = 0
    """For an alternative, which of the rubric's lists of alternatives it is in."""
    forbids: bool = False
    """Whether it is a criterion as it was written, and may hold a prohibition."""

    def written(self) -> str:
        """As the model writes it."""
        notes = ", ".join(filter(None, (*self.context, self.check)))
        return f"{self.sign}: {self.words}" + (f" ^ {notes}" if notes else "")

    def opposite(self, words: str) -> "Condition":
        """The same demand in words that say the opposite, and so with the other sign."""
        return replace(self, sign="never" if self.sign == "must" else "must", words=words)

    @property
    def by_code(self) -> bool:
        """Whether its check is a count, valid JSON or a language."""
        return bool(self.check) and self.check not in BY_CLAIMS

    @property
    def name(self) -> str:
        """What a verdict calls it: the rubric's own line, where that says just this."""
        line = _BULLET.sub("", self.line).rstrip(".;,")
        own, written = line.lower().split(), self.words.lower().split()
        same = own[1:] == written[1:] and own and own[0][:3] in (written[0][:3], "be")
        return line if same else self.words


def lines(criterion: str) -> Iterator[tuple[int, str]]:
    """Each line or sentence that holds a word, and where it starts."""
    end = 0
    for line in sentences(criterion):
        start = criterion.index(line, end)
        end = start + len(line)
        if any(map(str.isalnum, line)):
            yield start, line


def line_prompts(criterion: str) -> list[tuple[Spans, Spans]]:
    """One prompt for each of ``lines``, so that no line of a long rubric is overlooked."""
    return [
        prompts.plan(criterion[:at][-_BEFORE:], line, criterion[at + len(line) :][:_AFTER])
        for at, line in lines(criterion)
    ]


def read_plan(criterion: str, written: Sequence[str | None]) -> tuple[Condition, ...]:
    """The conditions that the model wrote for each line. None at all, if any is unsound."""
    found: dict[tuple[str, str, int], Condition] = {}
    for (at, line), answer in zip(lines(criterion), written, strict=True):
        for entry in [] if answer == NOTHING else (answer or "").split("\n"):
            if not (condition := _condition(entry.strip(), line, criterion)):
                return ()
            # Two lists may offer the same alternative.
            key = condition.sign, condition.words, at if condition.sign == "any" else 0
            found.setdefault(key, replace(condition, at=at))
    return tuple(found.values())


def is_heading(line: str) -> bool:
    """Whether a line of a rubric introduces those below it."""
    return line.rstrip("*").endswith(":")


def is_item(line: str) -> bool:
    """Whether a line of a rubric has a bullet or a number."""
    return bool(_BULLET.match(line))


def passed_over(criterion: str, conditions: Sequence[Condition]) -> list[str]:
    """The lines, headings apart, that set none of these conditions. Each may be an oversight."""
    used = {condition.line for condition in conditions}
    return [line for _, line in lines(criterion) if line not in used and not is_heading(line)]


def _condition(entry: str, line: str, criterion: str) -> Condition | None:
    if not (found := _WRITTEN.fullmatch(entry)):
        return None
    notes = [note.strip() for note in (found[3] or "").split(",")]
    check = next((n for n in notes if COUNT.fullmatch(n) or OTHER_CHECKS.fullmatch(n)), "")
    # A figure that was copied wrongly would decide the verdict, and nobody would see why.
    stated = {0, 1, *_numbers(criterion)}
    if not stated.issuperset(_numbers(" ".join(re.findall(r"[\d,]+", f"{found[2]} {check}")))):
        return None
    sign: Sign = found[1]  # type: ignore[assignment]
    return Condition(sign, found[2], tuple(n for n in CONTEXTS if n in notes), check, line)


def _numbers(words: str) -> Iterator[int]:
    for word in re.findall(r"\d{1,3}(?:,\d{3})+\b|\d{1,18}|[a-z]+", words.lower()):
        if word[0].isdigit() or word in _NUMBERS:
            yield int(word.replace(",", "")) if word[0].isdigit() else _NUMBERS[word]
