"""The rows of a CSV, TSV, JSON or xlsx file, as people save them, one at a time."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from localjudge.tables.rows import Row, TableError, escape_cell
from localjudge.tables.text import delimited_rows, find_encoding, json_rows

__all__ = ["Row", "TableError", "escape_cell", "read_rows"]

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_rows(
    path: str | os.PathLike[str],
    required: Sequence[str | tuple[str, ...]],
    *,
    encoding: str | None = None,
) -> Iterator[Row]:
    """Stream the rows of a file, without its title rows and empty rows.

    Args:
        path: CSV, TSV, JSON Lines, a JSON array or xlsx.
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
        encoding = find_encoding(file, encoding)
        if _is_json(file, encoding):
            yield from json_rows(file, encoding)
        else:
            yield from delimited_rows(file, encoding, columns)
    except OSError as error:
        raise TableError(f"Cannot read {file}: {error.strerror}. Check the path.") from error


def _is_json(path: Path, encoding: str) -> bool:
    if path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        return True
    with path.open(encoding=encoding) as file:
        return "".join(file.read(200).split()).startswith(('{"', '[{"'))
