"""The rows of a CSV, TSV, JSON or xlsx file, as people save them, one at a time."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from localjudge.tables.rows import Row, TableError, escape_cell
from localjudge.tables.text import delimited_rows, json_rows
from localjudge.values.files import WESTERN, decode, encoding_named

__all__ = ["Row", "TableError", "escape_cell", "read_rows"]

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_REMEDY = 'Save it as UTF-8 (in Excel, "CSV UTF-8"), or name its encoding, as in --encoding cp1251.'


def read_rows(
    path: str | os.PathLike[str],
    required: Sequence[str | tuple[str, ...]],
    *,
    encoding: str | None = None,
) -> Iterator[Row]:
    """The rows of a file, without its title rows and empty rows.

    Args:
        path: CSV, TSV, JSON Lines, JSON or xlsx.
        required: The columns by which the header is known, in lower case. A tuple lists the
            names that one column may have. JSON has no header, so check each row's values too.
        encoding: For text without a byte-order mark that is not UTF-8.

    Raises:
        TableError: The file as a whole cannot be read. A bad row raises when it is looked at.
    """
    file = Path(path)
    columns = [(names,) if isinstance(names, str) else names for names in required]
    try:
        if file.exists() and not file.is_file():
            raise TableError(f"{file} is a folder or a pipe. Name a CSV, JSON Lines or xlsx file.")
        with file.open("rb") as content:
            start = content.read(4)
        if start == _OLD_EXCEL:
            raise TableError(f"{file} is an old or encrypted workbook. Save it as xlsx or CSV.")
        if start == _ZIP:
            from localjudge.tables.workbook import workbook_rows

            yield from workbook_rows(file, columns)
            return
        text = _text(file, encoding)
        yield from (json_rows if _is_json(file, text) else delimited_rows)(file, text, columns)
    except OSError as error:
        raise TableError(f"Cannot read {file}: {error.strerror}. Check the path.") from error


def _text(path: Path, encoding: str | None) -> str:
    try:
        encodings = [encoding_named(encoding)] if encoding else ["utf-8", WESTERN]
        return decode(path.read_bytes(), str(path), encodings, _REMEDY)
    except ValueError as error:
        raise TableError(str(error)) from error


def _is_json(path: Path, text: str) -> bool:
    named = path.suffix.lower() in (".jsonl", ".ndjson", ".json")
    return named or "".join(text[:200].split()).startswith(('{"', '[{"'))
