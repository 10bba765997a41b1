"""Check a stated figure by having the model read it off the image, without being told it.

Asked whether a total is 59.68, a small model agrees when the receipt says 59.28.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from localjudge.engine import Prompt
from localjudge.engine.vision import VisionRuntime
from localjudge.readout.passages import sentences

UNLIKELY = -12.0
"""The least log-probability that a figure is given. Below it, all are alike."""
_OTHER = -1.0
"""The most that a figure is given if the model reads another."""

_FIGURE = re.compile(
    r"(?<![\w.,/:-])([$€£¥#] ?|(?:RM|Rp\.?) ?)?(\d[\d.,/:-]{0,22}\d)(?![\w.,/:-]*\d)"
)
"""A unit may follow, but no further digit: a piece of "12-Mar-2024" is no figure."""
_BOUND = re.compile(
    r"(?i)\b(?:than|over|under|above|below|least|most|up to|between|within|exceed\w*|about|around"
    r"|roughly|approximately|nearly|almost|before|after|since|not|never|no(?!\.)|or|unless|if)\b|n't|[<>~]"
)
"""With one of these, a sentence does not say that its figure is printed."""


@dataclass(frozen=True)
class Figure:
    """A number, date or code that a sentence states."""

    sentence: str
    blanked: str
    sign: str
    digits: str


def figures(statement: str) -> Iterator[Figure]:
    """Each figure of two digits or more that the statement gives as a fact."""
    for sentence in sentences(statement):
        for found in () if _BOUND.search(sentence) else _FIGURE.finditer(sentence):
            blanked = f"{sentence[: found.start()]}___{sentence[found.end() :]}"
            yield Figure(sentence, blanked, found[1] or "", found[2])


def read_figure(runtime: VisionRuntime, figure: Figure) -> tuple[float, str, int]:
    """The log-probability of the figure, what the model reads in its place, and the tokens."""
    prompt, lead = Prompt("", f"Fill in the blank: {figure.blanked}", ()), f" {figure.sign}"

    def done(text: str) -> bool:
        return len(text) > 30 or bool(re.search(r"[^\d.,/:-]", text))

    written = runtime.write(prompt, lead, "", done)
    if _value(read := _leading(written.text)) == _value(figure.digits):
        return 0.0, read, written.tokens
    forced = runtime.write(prompt, lead, figure.digits, done)
    # "13" is a likely start of "132.05".
    goes_on = _value(_leading(figure.digits + forced.text)) != _value(figure.digits)
    likelihood = UNLIKELY if goes_on else max(UNLIKELY, min(forced.likelihood, _OTHER))
    return likelihood, read, written.tokens + forced.tokens


def _leading(text: str) -> str:
    return found[0] if (found := re.match(r"[\d.,/:-]*\d", text)) else ""


def _value(figure: str) -> tuple[str, ...]:
    """The same for 1,200.50, 1.200,5 and 1200.50, and for 05/20 and 5-20."""
    if amount := re.fullmatch(r"(\d+(?:[.,]\d{3})*)(?:[.,](\d{1,2}))?", figure):
        return re.sub(r"\D", "", amount[1]), ".", (amount[2] or "").rstrip("0")
    return tuple(part.lstrip("0") for part in re.split(r"\D", figure))
