"""Draw the labels that the wheel carries, for calibrating a model that is not built in.

python -m calibration.builtin_labels
"""

import json
import random

from calibration.rows import DATA, read_rows
from localjudge.labels import BUILTIN

SEED = 0
ROWS = {"yes_no": 240, "choice": 60, "score": 60}
"""The most of each type."""
FIELDS = (
    "text",
    "given",
    "sources",
    "criterion",
    "question",
    "options",
    "levels",
    "label",
    "group",
)


def draw() -> str:
    """The content of the file. It comes from the development domains alone."""
    rows = [row.fields for row in read_rows(DATA / "assertions.jsonl", "development")]
    random.Random(SEED).shuffle(rows)
    chosen = []
    for kind, most in ROWS.items():
        chosen += [row for row in rows if row["type"] == kind][:most]
    # Rows about one text follow each other, so that a chat model reads it once.
    chosen.sort(key=lambda row: (row["group"], row["text"], row["id"]))
    kept = ({name: row[name] for name in FIELDS if name in row} for row in chosen)
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in kept)


if __name__ == "__main__":
    BUILTIN.write_text(draw(), encoding="utf-8", newline="\n")
