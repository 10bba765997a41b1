"""Rows by column name, and the header that names them: what every format shares."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

from localjudge.values.characters import composed

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b"))


class TableError(ValueError):
    """A file of rows cannot be read. The message names the place, the cause and the remedy."""


@dataclass(frozen=True)
class Fault:
    """Stands for a cell or a row that cannot be read."""

    cause: str


@lru_cache(maxsize=1024)
def column_name(header: str) -> str:
    """A header in its usual spelling: " Satisfied When" is "satisfied_when"."""
    plain = unicodedata.normalize("NFKC", header).translate(_INVISIBLE)
    return re.sub(r"[\s_-]+", "_", plain.strip().casefold())


class Row(Mapping[str, Any]):
    """Values by ``column_name``. An empty cell is ``None``, and text is never trimmed.

    A row or cell that is damaged raises ``TableError`` only when it is looked at, so a caller
    can report one bad row and go on, and a column that nobody reads does no harm.
    """

    def __init__(
        self, cells: Iterable[tuple[str, Any]] | Fault, line: int, where: str, *, is_json: bool
    ) -> None:
        self.line = line
        """The line on which the row starts, or its number in a sheet."""
        self.where = where
        """The file and the line, for messages."""
        self.is_json = is_json
        """Whether values have the types that their writer gave them, unlike cells of text."""
        self._fault = cells if isinstance(cells, Fault) else None
        self._cells: dict[str, Any] = {}
        for name, value in () if isinstance(cells, Fault) else cells:
            if name in self._cells:
                value = Fault(f"two columns are named {name!r}. Rename one.")
            self._cells[name] = value

    def _whole(self) -> dict[str, Any]:
        if self._fault:
            raise self.error(self._fault.cause)
        return self._cells

    def __getitem__(self, name: str) -> Any:
        if isinstance(value := self._whole()[name], Fault):
            raise self.error(value.cause)
        return value

    def __contains__(self, name: object) -> bool:
        return name in self._whole()

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole())

    def __len__(self) -> int:
        return len(self._whole())

    def __repr__(self) -> str:
        return f"Row({self.where}: {self._fault or self._cells})"

    def error(self, cause: str) -> TableError:
        """An error about this row, to raise."""
        return TableError(f"{self.where}: {cause}")

    def word(self, name: str) -> str | None:
        """A name, label or criterion: a string with its white space tidied. ``None`` if blank."""
        value = self[name] if name in self else None  # noqa: SIM401 - get() is slow when absent.
        if isinstance(value, list | dict):
            raise self.error(f"{name} is {json.dumps(value)[:60]}. Give it one plain value.")
        if value is None:
            return None
        text = composed(_as_text(value)).translate(_INVISIBLE)
        return " ".join(text.split()) or None

    def text(self, name: str) -> Any:
        """A text to judge: a string, also for a number, or a JSON list or object as it is."""
        value = self[name] if name in self else None  # noqa: SIM401
        return _as_text(value) if isinstance(value, bool | int | float) else value

    def data(self, name: str) -> Any:
        """Like ``text``, but a cell may hold a list or an object as JSON. ``None`` if blank."""
        value = self.text(name)
        if not isinstance(value, str):
            return value
        if self.is_json or not re.match(r"""\s*(\[\s*["'{\]]|\{\s*["'])""", value):
            return value if value.strip() else None
        if not value.rstrip().endswith(("]", "}")):
            return value
        try:
            return _parse(value.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            raise self.error(
                f"{name} looks like a list or an object, but is not valid JSON: {value[:60]!r}. "
                'Write it as ["first", "second"].'
            ) from None


def _parse(cell: str) -> Any:
    try:
        return json.loads(cell, strict=False)
    except ValueError:
        # pandas writes a list into a cell as Python prints it.
        from ast import literal_eval

        return literal_eval(cell)


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


# A cell that already looks escaped is escaped again, or it would come back an apostrophe short.
_RISKY = re.compile(r"'*[\s=+\-@\uff1d\uff0b\uff0d\uff20]")


def escape_cell(text: str) -> str:
    """The text as a CSV cell that no spreadsheet runs. ``read_rows`` gives the text back."""
    return f"'{text}" if _RISKY.match(text) else text


def unescape_cell(cell: str) -> str:
    """The inverse of ``escape_cell``."""
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell) else cell


Required: TypeAlias = Sequence[tuple[str, ...]]
"""For each column that must be there, the names that it may have."""

HEADER_WITHIN = 50


@dataclass(frozen=True)
class Header:
    """A row that may name the columns."""

    line: int
    names: tuple[str, ...]
    missing: Required

    @property
    def rank(self) -> tuple[int, int, int]:
        """The best header has the lowest rank."""
        return len(self.missing), self.line, -sum(map(bool, self.names))

    def cells(self, values: Sequence[Any]) -> list[tuple[str, Any]]:
        """The values of a row by name."""
        padded = [*values, *[None] * (len(self.names) - len(values))]
        return [
            (name, (unescape_cell(value) or None) if isinstance(value, str) else value)
            for name, value in zip(self.names, padded, strict=False)
            if name
        ]

    def is_filler(self, values: Sequence[Any]) -> bool:
        """Whether a row is empty, or is the header again, as where two files were joined."""
        filled = [value for value in values if not is_empty(value)]
        if not filled:
            return True
        names = [name for name in self.names if name]
        return len(filled) == len(names) > 1 and all(
            isinstance(value, str) and len(value) < 100 and column_name(value) == name
            for value, name in zip(filled, names, strict=True)
        )


def is_empty(value: object) -> bool:
    """Whether a cell shows nothing."""
    return value is None or (isinstance(value, str) and not value.strip())


def best_header(rows: Iterable[tuple[int, Sequence[Any]]], required: Required) -> Header | None:
    """The first row that names every required column, or else the one that comes nearest."""
    headers = []
    for line, values in rows:
        if all(map(is_empty, values)):
            continue
        names = [column_name(value) if isinstance(value, str) else "" for value in values]
        while names and not names[-1]:
            names.pop()
        missing = [choices for choices in required if not set(choices) & set(names)]
        headers.append(Header(line, tuple(names), missing))
    return min(headers, key=lambda header: header.rank, default=None)


def no_header(file: str, nearest: Header | None, required: Required) -> TableError:
    """The error for a table whose columns were not found."""
    needed = ", ".join(map(" or ".join, required))
    if nearest is None:
        return TableError(f"{file} is empty. It needs a header row with the columns {needed}.")
    missing = " and no column ".join(map(" or ".join, nearest.missing))
    found = ", ".join(repr(name[:30]) for name in nearest.names[:12] if name)
    return TableError(
        f"{file} has no column {missing}. Row {nearest.line} comes nearest to a header, with "
        f"{found or 'no names'}. Name the columns {needed}."
    )
