"""A model's raw logits on labelled rows, kept in a file so that a stopped run goes on."""

import json
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from calibration.rows import Row
from localjudge import Judge, JudgeWarning
from localjudge.calibration import raw_logits
from localjudge.values.answers import RawLogits
from localjudge.values.errors import InputTooLongError, UnreadableInputError
from localjudge.values.files import replace_text


@dataclass(frozen=True)
class Reading:
    """What a model made of one row. Where it refused the row, there are no logits."""

    row: Row
    raw: RawLogits | None


def read_all(judge: Judge, rows: Sequence[Row], path: Path) -> list[Reading]:
    """Judge the rows that the file lacks. After a change to the readout, delete the file."""
    # A killed run may have left half a line.
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    replace_text(path, "".join(f"{line}\n" for line in lines))
    stored = dict(json.loads(line) for line in lines)
    missing = [row for row in rows if row.fields["id"] not in stored]
    # Rows about one text follow each other, so that a chat model reads it once.
    missing.sort(key=lambda row: (row.fields["group"], row.fields["text"]))
    with path.open("a", buffering=1) as file:
        for number, row in enumerate(missing, 1):
            stored[row.fields["id"]] = raw = _read(judge, row)
            print(json.dumps([row.fields["id"], raw]), file=file)
            if number % 50 == 0:
                print(f"{path}: {number} of {len(missing)}", file=sys.stderr)
    found = [stored[row.fields["id"]] for row in rows]
    return [Reading(row, raw and RawLogits(**raw)) for row, raw in zip(rows, found, strict=True)]


def _read(judge: Judge, row: Row) -> dict[str, object] | None:
    try:
        with warnings.catch_warnings(action="ignore", category=JudgeWarning):
            answers = judge.ask_state(row.state, {"q": row.question})
    except (InputTooLongError, UnreadableInputError):
        return None
    return raw_logits(answers["q"]).to_dict()
