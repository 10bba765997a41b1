"""Rows by column name, and the header that names them: what every format shares."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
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

    def reference(self, name: str) -> Any:
        """Like ``text``, but ``None`` if blank."""
        return None if is_empty(value := self.text(name)) else value

    def sources(self, name: str) -> Any:
        """Like ``data``. DeepEval saves the passages of its columns joined by bars."""
        value = self.data(name)
        joined = isinstance(value, str) and name in ("retrieval_context", "context")
        # The bars of a Markdown table enclose a line, or have a space on each side.
        table = joined and re.search(r"(?m)^\|.*\|\s*$|-\|-", value)
        return (
            re.split(r"(?<![ |])\|(?!\|)|(?<!\|)\|(?![ |])", value)
            if joined and not table
            else value
        )

    def images(self, name: str) -> Any:
        """A path or a data URL, or several: in a list, or parted by bars. ``None`` if blank."""
        value = self.data(name)
        return [item.strip() for item in value.split("|")] if isinstance(value, str) else value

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


_STRING = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""", re.DOTALL)


def _parse(cell: str) -> Any:
    """JSON, or a list as Python or NumPy prints it, which is how pandas writes it into a cell."""
    with suppress(ValueError):
        return json.loads(cell, strict=False)
    from ast import literal_eval

    outline = "".join(_STRING.sub("'", cell).split())
    if re.fullmatch(r"\['+\]", outline):
        return [literal_eval(item) for item in _STRING.findall(cell)]
    # Python would join two strings that no comma parts, and NumPy cuts a long list short.
    if "''" in outline or "..." in outline:
        raise ValueError(cell)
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
_TITLE_ROWS = 6
_NAME = re.compile(r"(?!.*\d{3})[^\W\d][\w.:()/#]{0,39}(?<!\.)")
_NUMBER = re.compile(r"-?\d[\d.,:/ -]*")

TEXT_COLUMNS = ("text", "output", "response", "actual_output", "answer")
IMAGE_COLUMNS = ("images", "image")
# Our name for each column of context, then those of Ragas and DeepEval.
_CONTEXT_COLUMNS = {
    "given": ("given", "user_input", "input", "question"),
    "sources": ("sources", "retrieved_contexts", "retrieval_context", "contexts", "context"),
    "reference": ("reference", "expected_output", "ground_truth"),
}
# These can mean other things, so they count only in a file that is known to be those tools'.
_VAGUE = {"answer", "input", "question", "context", "ground_truth"}
_THEIRS = {"actual_output"}.union(*(names[1:] for names in _CONTEXT_COLUMNS.values())) - _VAGUE
CONTEXT_NAMES = tuple(name for names in _CONTEXT_COLUMNS.values() for name in names)
USUAL = {"id", "name", "prompt", "query", *TEXT_COLUMNS, *IMAGE_COLUMNS, *CONTEXT_NAMES}


def find_columns(names: Collection[str]) -> dict[str, list[str]]:
    """Those of these names that may hold the text and each kind of context, best first."""
    roles = {"text": TEXT_COLUMNS, **_CONTEXT_COLUMNS, "images": IMAGE_COLUMNS}
    theirs = not _THEIRS.isdisjoint(names) or {"answer", "ground_truth"} <= set(names)
    return {
        role: [name for name in choices if name in names and (theirs or name not in _VAGUE)]
        for role, choices in roles.items()
    }


@dataclass(frozen=True)
class Header:
    """A row that may name the columns."""

    line: int
    names: tuple[str, ...]
    missing: Required
    known: int
    """How many of its names are required or usual."""
    numbered: bool
    """Whether one of its cells is a number or a date."""
    separator: str

    @property
    def rank(self) -> tuple[int, int, int]:
        """The best header has the lowest rank."""
        return len(self.missing), self.line, -sum(map(bool, self.names))

    @property
    def is_wordy(self) -> bool:
        """Whether each cell could be a name, unlike a number, a date or a sentence."""
        return not self.numbered and all(_NAME.fullmatch(name) for name in self.names if name)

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


def find_header(
    file: str, rows: Iterable[tuple[int, Sequence[Any], str]], required: Required
) -> Header | None:
    """The row that names the required columns, or else the one that comes nearest.

    Each row comes with its line, and with the separator that gave these cells.
    """
    headers, usual = [], USUAL.union(*required)
    for line, values, separator in rows:
        names = [column_name(value) if isinstance(value, str) else "" for value in values]
        while names and not names[-1]:
            names.pop()
        numbered = any(_NUMBER.fullmatch(str(value).strip()) for value in values)
        missing = [choices for choices in required if not set(choices) & set(names)]
        if not all(map(is_empty, values)):
            known = len(usual.intersection(names))
            headers.append(Header(line, tuple(names), missing, known, numbered, separator))
    best = min(headers, key=lambda header: header.rank, default=None)
    if best is None or best.missing or len(required) > 1:
        return best
    # One word is all that marks this row, and a title or a row of data may hold it too.
    best = _past_title(file, best, headers)
    alike = [header for header in headers if header.separator == best.separator]
    return next((row for row in alike if _heads(row, best, alike)), best)


def _past_title(file: str, first: Header, headers: list[Header]) -> Header:
    """A likelier header just below a row such as ``Format,text``, or else that row."""
    below = (row for row in headers if 0 < row.line - first.line <= _TITLE_ROWS)
    for row in sorted(below, key=lambda row: row.rank) if first.known == 1 else ():
        if not row.is_wordy or row.names == first.names:
            continue
        if row.missing:
            if row.known > 1 and len(first.names) == 2 and row.separator == first.separator:
                return row
        elif row.known > 1 or len(row.names) != len(first.names):
            return row
        elif row.separator == first.separator:
            raise TableError(
                f"{file}: either row {first.line} or row {row.line} could be the header. Remove "
                "any title, and give the rows a column named id."
            )
    return first


def _heads(row: Header, found: Header, alike: list[Header]) -> bool:
    """Whether an earlier row is the real header, and the one found is a row of its data."""
    if row.line >= found.line or not row.missing or len(row.names) < len(found.names):
        return False
    if found.numbered:
        return True
    if found.known == len(found.names) > 1:
        return False
    filled = {header.line for header in alike}
    set_off = found.line - 1 not in filled and found.line + 1 in filled
    plain = row.is_wordy and len(row.names) > 1 and found.known < 2
    return (bool(row.known) or plain) and not set_off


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
