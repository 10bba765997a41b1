"""Excel workbooks."""

import datetime
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.escape import unescape

from localjudge.tables.rows import (
    HEADER_WITHIN,
    Fault,
    Header,
    Required,
    Row,
    TableError,
    find_columns,
    find_header,
    no_header,
)

_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


def workbook_rows(path: Path, required: Required) -> Iterator[Row]:
    """The rows of the one visible sheet that has the required columns."""
    try:
        with ExitStack() as stack:
            # Only the second reading tells a formula that was never worked out from an empty cell.
            reader = _open(path, stack, data_only=True)
            values, formulas = reader.wb, _open(path, stack, data_only=False).wb
            name, header = _find_sheet(path, values, formulas, required)
            merged = _Merged(reader, name)
            for line, cells in _cells(values[name], formulas[name]):
                if line > header.line and not header.is_filler(cells):
                    where = f"{path}, sheet {name!r}, row {line}"
                    yield Row(header.cells(merged.fill(line, cells)), line, where, is_json=False)
    except TableError:
        raise
    except Exception as error:  # openpyxl lets out whatever its zip and XML readers raise.
        raise TableError(
            f"{path} is not a readable xlsx workbook ({type(error).__name__}: {error}). "
            "Save it again as xlsx or CSV."
        ) from error


def _open(path: Path, stack: ExitStack, data_only: bool) -> Any:
    file = stack.enter_context(path.open("rb"))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # About styles, which are not read.
        reader = ExcelReader(file, read_only=True, data_only=data_only)
        reader.read()
    return reader


def _find_sheet(path: Path, values: Any, formulas: Any, required: Required) -> tuple[str, Header]:
    headers = {}
    for sheet in values.worksheets:
        top = islice(_cells(sheet, formulas[sheet.title]), HEADER_WITHIN)
        rows = ((line, cells, "") for line, cells in top)
        if sheet.sheet_state == "visible" and (header := find_header(str(path), rows, required)):
            headers[sheet.title] = header
    complete = [name for name, header in headers.items() if not header.missing]
    # A sheet of expected answers may stand beside that of the texts.
    if "text" in required[0]:
        complete = [n for n in complete if find_columns(headers[n].names)["text"]] or complete
    if not complete:
        nearest = min(headers.values(), key=lambda header: header.rank, default=None)
        raise no_header(str(path), nearest, required)
    if len(complete) > 1:
        raise TableError(
            f"{path} has the columns on several sheets: {complete}. Hide all but one, "
            "or put the rows on one sheet."
        )
    return complete[0], headers[complete[0]]


def _cells(values: Any, formulas: Any) -> Iterator[tuple[int, list[Any]]]:
    # Some programs state too small a size, and the rows beyond it would be lost.
    values.reset_dimensions()
    formulas.reset_dimensions()
    for line, (shown, typed) in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        yield line, [_value(*pair) for pair in zip(shown, typed, strict=True)]


def _value(shown: Any, typed: Any) -> Any:
    value = shown.value
    never_run = value is None and typed.data_type == "f" and shown.data_type == "n"
    if shown.data_type == "e" or never_run:
        return Fault(
            f"cell {typed.coordinate} is a formula that gives {value or 'no value'}. If it is "
            "meant as text, type an apostrophe before it; otherwise mend it and save again."
        )
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return str(value).removesuffix(" 00:00:00")
    return unescape(value) if isinstance(value, str) else value


class _Merged:
    """A cell that is merged over several rows is stored in the first, and meant for all."""

    def __init__(self, reader: Any, name: str) -> None:
        self._last_rows: dict[tuple[int, int], int] = {}
        self._open: dict[int, tuple[int, Any]] = {}
        tail = b""
        # openpyxl offers merged ranges only when it holds the whole sheet in memory.
        parts = {sheet.name: part.target for sheet, part in reader.parser.find_sheets()}
        with reader.archive.open(parts[name]) as source:
            while chunk := source.read(2**20):
                for reference in _MERGED.findall(tail + chunk):
                    left, top, _, bottom = range_boundaries(reference.decode())
                    self._last_rows[top or 0, (left or 1) - 1] = bottom or 0
                tail = chunk[-64:]

    def fill(self, line: int, cells: list[Any]) -> list[Any]:
        """The row with the values of the merged cells that reach into it."""
        for column, value in enumerate(cells):
            if last := self._last_rows.get((line, column)):
                self._open[column] = last, value
        for column, (last, value) in self._open.items():
            if line <= last:
                cells += [None] * (column + 1 - len(cells))
                cells[column] = value
        return cells
