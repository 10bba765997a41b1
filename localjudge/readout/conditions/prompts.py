"""The words put to the model. It was trained on exactly these, so a change needs a new model."""

import json
import re
from collections.abc import Sequence
from datetime import date

from localjudge.engine.spans import Question, Role, Spans
from localjudge.readout.render import render, render_if_json

SHARED_TOKENS = 960
"""The most that a text and its context take in one prompt."""
QUESTION_TOKENS = 700
JOINT_TOKENS = 1040
"""The most that are read jointly, where memory grows with the square."""
NO_SOURCES = "(none)"

YES_NO = ("yes", "no")
LETTERS = tuple("ABCDEFGHIJKL")
CLAIM_LABELS = ("yes", "maybe", "no", "none")
SUPPORTED, UNSUPPORTED, CONTRADICTED, NO_CLAIM = range(4)

OWN_NUMBER = re.compile(r"\[(\d{1,3})\]")
_ISO_DATE = re.compile(r"\b([0-9]{4})-(\d\d)-(\d\d)(?=\b|T\d)")
_MONTHS = """January February March April May June July August September October November
December""".split()
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()


def show_text(text: object) -> str:
    """A judged text. Data keeps its JSON, since criteria speak of its keys and types."""
    turns = isinstance(text, list | tuple) and all(
        isinstance(turn, dict) and set(turn) == {"role", "content"} for turn in text
    )
    if isinstance(text, str) or turns:
        return render(text).expandtabs(4)
    return json.dumps(text, ensure_ascii=False)


def show_sources(sources: Sequence[str]) -> list[str]:
    """Each source after the number that a text would cite it by. A blank one stays blank."""
    shown = [with_dates(render_if_json(source)).strip() for source in sources]
    return [
        source if not source or OWN_NUMBER.match(source) else f"[{number}] {source}"
        for number, source in enumerate(shown, 1)
    ]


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
    return Question((*spans, (Role.PROMPT, "Yes or no?")), YES_NO)


def bears_on(condition: str) -> Question:
    """Ask whether a passage of a long context, shown as the text, is needed for a condition."""
    return yes_no(f"helps to judge whether a reply {condition}")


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
