"""A file of labels that grows a row at a time, and is whole after each."""

import csv
import io
import json
import os
from pathlib import Path
from typing import Any

from localjudge.labels import COLUMNS, key_of, read_question, read_state
from localjudge.tables import escape_cell, read_rows
from localjudge.values.characters import as_text
from localjudge.values.questions import YesNo
from localjudge.values.state import State

_FIELDS = (
    *("text", "criterion", "label", "given", "sources", "group"),
    *("satisfied_when", "not_satisfied_when", "structured", "reference", "context"),
)
_HEADERS = {",".join(fields): fields for fields in (_FIELDS, _FIELDS[:-2])}
_BOM = "\ufeff"


class Journal:
    """Appends to a JSON Lines or CSV file. What the file held before is never touched."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._is_csv = path.suffix.lower() == ".csv"
        if not self._is_csv and path.suffix.lower() not in (".jsonl", ".ndjson"):
            raise ValueError(f"Labels are saved as .jsonl or .csv, unlike {path}. Rename it.")
        if not path.parent.is_dir():
            raise ValueError(f"There is no folder {path.parent}. Create it first.")
        self._fields: tuple[str, ...] = _FIELDS
        self._sizes: list[int] = []
        self.labelled: set[str] = set()
        """The keys of the examples that had a label when the file was opened."""
        if path.exists() and path.stat().st_size:
            self._check_appendable()
            rows = (row for row in read_rows(path, COLUMNS) if row.word("label"))
            self.labelled = {
                key_of(read_state(row, path.parent), read_question(row)) for row in rows
            }

    def add(self, state: State, question: YesNo, label: bool, group: str) -> None:
        """Write one label through to the disk."""
        fields = state.to_dict() | {
            "criterion": question.instructions,
            "label": label,
            "group": group,
            "satisfied_when": question.yes,
            "not_satisfied_when": question.no,
            "reference": state.reference,
            "context": None if question.context is None else list(question.context),
        }
        if state.images:
            if self._is_csv:
                raise ValueError(f"{self.path} has no column for images. Name a .jsonl file.")
            fields["images"] = [image.path or image.file_url() for image in state.images]
        if lost := [n for n in _FIELDS if n not in self._fields and fields[n] is not None]:
            raise ValueError(f"{self.path} has no column for the {lost[0]}. Name another file.")
        with self.path.open("a+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(0, size - 1))
            start = "" if file.read(1) in (b"", b"\n") else "\n"
            if self._is_csv and not size:
                start = _BOM + _csv_line(list(_FIELDS))
            content = (start + self._line(fields)).encode(errors="backslashreplace")
            try:
                while content:
                    content = content[file.write(content) :]
                os.fsync(file.fileno())
            except OSError as error:
                file.truncate(size)  # Half a row would make the whole file unreadable.
                raise OSError(error.errno, error.strerror, str(self.path)) from error
        self._sizes.append(size)

    def undo(self) -> None:
        """Take back the last label that was added."""
        os.truncate(self.path, self._sizes.pop())

    def _line(self, fields: dict[str, Any]) -> str:
        if not self._is_csv:
            # Beside a reference, even an empty context is known to be the criterion's.
            kept = None if fields["context"] is None else "reference"
            present = {n: value for n, value in fields.items() if value is not None or n == kept}
            return json.dumps(present, ensure_ascii=False) + "\n"
        fields["label"] = "yes" if fields["label"] else "no"
        fields["structured"] = None if isinstance(fields["text"], str) else "yes"
        return _csv_line(
            ["" if fields[name] is None else as_text(fields[name]) for name in self._fields]
        )

    def _check_appendable(self) -> None:
        try:
            content = self.path.read_text(encoding="utf-8-sig")
        except UnicodeError:
            content = "["
        header = content.partition("\n")[0].replace('"', "")
        self._fields = _HEADERS.get(header, _FIELDS)
        if header not in _HEADERS if self._is_csv else not content.lstrip().startswith("{"):
            raise ValueError(
                f"{self.path} is not laid out as `localjudge label` writes it, so adding to it "
                "could damage it. Name another file."
            )


def _csv_line(cells: list[str]) -> str:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(map(escape_cell, cells))
    return line.getvalue()
