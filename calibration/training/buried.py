"""Rows like the windows of a long text: a fact among other matters, or other matters alone."""

import random
from collections.abc import Sequence

from calibration.rows import Row
from localjudge.readout.patterns.criteria import parse


def bury(rows: Sequence[Row], count: int, chance: random.Random) -> list[Row]:
    """Put replies from other domains round the text of ``count`` fact rows, or in its place."""
    plain = [row for row in rows if isinstance(row.fields["text"], str)]
    short = [row for row in plain if 60 < len(row.fields["text"]) < 260]
    facts = [row for row in short if row.fields.get("kind") == "fact" and reports(row)]
    buried = []
    for row in chance.sample(facts, count):
        others = [other for other in short if other.fields["domain"] != row.fields["domain"]]
        texts = [other.fields["text"] for other in chance.sample(others, chance.randint(3, 6))]
        label = False
        if chance.random() < 0.8:
            texts[chance.randrange(len(texts))], label = row.fields["text"], row.fields["label"]
        changed = {"text": " ".join(texts), "label": label, "kind": "buried"}
        buried.append(Row(row.fields | changed | {"given": None, "sources": None}))
    return buried


def reports(row: Row) -> bool:
    """Whether the criterion is one particular statement, which no other reply makes by chance."""
    wording = parse(str(row.question.instructions))
    plain = not wording.negated and not wording.clauses
    return plain and wording.positive.startswith(("says", "states")) and len(wording.positive) > 35
