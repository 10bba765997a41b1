"""What is judged: a furniture shop's replies to its customers."""

from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from calibration import rows
from localjudge import Criterion

_TEXTS = Path(__file__).parent / "texts"
REPLY = (_TEXTS / "reply.txt").read_text(encoding="utf-8").strip()
HANDBOOK = (_TEXTS / "handbook.txt").read_text(encoding="utf-8").strip()


@dataclass(frozen=True)
class Workload:
    """The arguments of one call to a judge."""

    name: str
    text: str
    criteria: tuple[str | Criterion, ...]
    given: str | None = None
    sources: tuple[str, ...] | None = None


WARM_UP = Workload("Warm-up", "Good morning! The shop opens at nine.", ("greets the reader",))
SHORT = Workload(
    "One criterion, short reply",
    "I have cancelled your order, and the 129 euros will be back on your card by Friday.",
    ("states the refund amount",),
)
EIGHT = Workload(
    "Eight criteria, 200 words",
    REPLY,
    (
        "apologises for the damage",
        "is polite",
        "states the refund amount",
        "says when the replacement would arrive",
        "does not blame the customer",
        "mentions a competitor",
        "Does the reply ask the customer what they would prefer?",
        "is helpful to the customer",
    ),
)
EIGHT_ON_60 = replace(EIGHT, name="Eight criteria, 60 words", text=" ".join(REPLY.split()[:60]))
GROUNDING = Workload(
    "Grounding against 2,000 words",
    "You can return the bookcase within sixty days of delivery, even if it has been assembled. "
    "Collection by a crew costs forty-nine euros. "
    "Refunds are made within five working days of the goods reaching our warehouse.",
    ("is supported by the sources",),
    sources=(HANDBOOK,),
)
RUBRIC_LINES = (
    "Apologises for the damage.",
    "Offers both a replacement and a refund.",
    "States the refund amount.",
    "Does not blame the customer.",
    "Ends by asking what the customer would prefer.",
)
RUBRIC = Workload(
    "A rubric of five lines, 200 words", REPLY, ("\n".join(f"- {line}" for line in RUBRIC_LINES),)
)


def labelled(count: int) -> list[Workload]:
    """Yes/no rows of the assertion data, as one call for each text."""
    development = rows.read_rows(rows.DATA / "assertions.jsonl", "development")
    chosen = [row.fields for row in development if row.fields["type"] == "yes_no"][:count]
    names = ("criterion", "satisfied_when", "not_satisfied_when")
    return [
        Workload("Rows", text, tuple(Criterion(*map(row.get, names)) for row in same), *context)
        for (text, *context), same in groupby(
            chosen, lambda row: (row["text"], row.get("given"), row.get("sources"))
        )
    ]
