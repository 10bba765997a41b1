"""The words put to the model. It was trained on exactly these, so a change needs a new model."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from localjudge.engine.onnx_t5.tokens import Role, Spans
from localjudge.readout.render import render, render_if_json

SHARED_TOKENS = 960
"""The most that a text and its context take in one prompt."""
QUESTION_TOKENS = 640

YES_NO = ("yes", "no")
LETTERS = tuple("ABCDEFGHIJKL")
CLAIM_LABELS = ("yes", "maybe", "no", "none")
SUPPORTED, UNSUPPORTED, CONTRADICTED, NO_CLAIM = range(4)

_ISO_DATE = re.compile(r"\b(\d{4})-(\d\d)-(\d\d)(?=\b|T\d)")
_MONTHS = """January February March April May June July August September October November
December""".split()
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()


@dataclass(frozen=True)
class Question:
    """What follows a shared part, and the first words of its possible answers."""

    spans: Spans
    labels: tuple[str, ...] = YES_NO


def show_text(text: object) -> str:
    """A judged text. Data keeps its JSON, since criteria speak of its keys and types."""
    turns = isinstance(text, list | tuple) and all(
        isinstance(turn, dict) and set(turn) == {"role", "content"} for turn in text
    )
    return render(text) if isinstance(text, str) or turns else json.dumps(text, ensure_ascii=False)


def show_source(source: str, number: int) -> str:
    """A source with the number that a text would cite it by, unless it brings its own."""
    shown = with_dates(render_if_json(source)).strip()
    return shown if re.match(r"\[\d+\]", shown) else f"[{number}] {shown}"


def with_dates(text: str) -> str:
    """Spell out each ISO date beside itself: the model cannot tell its month from its day."""

    def spelled(found: re.Match[str]) -> str:
        try:
            day = date(*map(int, found.groups()))
        except ValueError:
            return found[0]
        return f"{found[0]} ({_WEEKDAYS[day.weekday()]} {day.day} {_MONTHS[day.month - 1]}) "

    return _ISO_DATE.sub(spelled, text)


def shared(text: str = "", *, given: str = "", sources: str = "", reference: str = "") -> Spans:
    """A text after its context. ``given`` is lines that each name their speaker."""
    sections = (
        ("Sources:", Role.SOURCES, sources),
        ("Conversation:", Role.GIVEN, given),
        ("Reference answer:", Role.REFERENCE, reference),
        ("Text:", Role.TEXT, text),
    )
    return tuple(
        span
        for title, role, words in sections
        if words
        for span in ((Role.PROMPT, title), (role, words.strip("\n") + "\n"))
    )


def yes_no(criterion: str, yes: str = "", no: str = "") -> Question:
    """Ask for one condition, or for a whole criterion as it was written."""
    spans = [(Role.PROMPT, "True of the text:"), (Role.ASKED, criterion.strip())]
    for title, words in (("\nYes if:", yes), ("\nNo if:", no)):
        spans += [(Role.PROMPT, title), (Role.ASKED, words)] if words else []
    return Question((*spans, (Role.PROMPT, "Yes or no?")))


def helps(question: str) -> Question:
    """Ask whether a passage, shown as the text, bears on a question."""
    return yes_no(f"helps to answer: {question}")


def lettered(instructions: str, options: Sequence[str]) -> Question:
    """Ask for one of several options or levels, by its letter."""
    spans = [(Role.PROMPT, "Question:"), (Role.ASKED, instructions)]
    for letter, option in zip(LETTERS, options, strict=False):
        spans += [(Role.PROMPT, f"\n{letter}."), (Role.ASKED, option)]
    return Question((*spans, (Role.PROMPT, "\nAnswer:")), LETTERS[: len(options)])


def claim(statement: str, lead: str = "") -> Question:
    """Ask how the sources bear on one statement. ``lead`` is what it follows in its text."""
    before = ((Role.PROMPT, "After:"), (Role.TEXT, lead + "\n")) if lead else ()
    asked = (Role.PROMPT, "Claim:"), (Role.ASKED, with_dates(statement))
    return Question((*before, *asked, (Role.PROMPT, "Supported by the sources?")), CLAIM_LABELS)


def plan(before: str, line: str, after: str) -> tuple[Spans, Spans]:
    """Ask for the conditions that one line of a rubric sets."""
    rubric = (Role.GIVEN, before), (Role.ASKED, line), (Role.GIVEN, after)
    return ((Role.PROMPT, "Rubric:"), *rubric), ((Role.PROMPT, "Conditions in:"), (Role.TEXT, line))
