"""Tables that are text: CSV and TSV whatever their separator, JSON Lines and JSON."""

import csv
import json
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, cast

from localjudge.tables.rows import (
    HEADER_WITHIN,
    USUAL,
    Fault,
    Header,
    Required,
    Row,
    TableError,
    column_name,
    find_header,
    is_empty,
    no_header,
)
from localjudge.values.errors import JudgeWarning
from localjudge.values.files import unique_keys

_QUOTING = "Put the cell in double quotes, and double each quote inside it."
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# Unlike a tab that indents a later line of code.
_TAB_IN_TEXT = re.compile(r"(?:\A|\S) *\t")
_SPACES = re.compile(" *")


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in _LINE.finditer(text))


def delimited_rows(path: Path, text: str, required: Required) -> Iterator[Row]:
    """The rows under the header. The separator is the one under which the header is found."""
    # The limit is the process's, and at 128 KiB by default it would refuse a long source.
    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
    top = list(islice(_lines(text), HEADER_WITHIN))
    separators = "\t,;|" if path.suffix.lower() in (".tsv", ".tab") else ",;\t|"
    # Line by line, so that a stray quote in a title cannot swallow the header.
    candidates = (
        (number, next(csv.reader([line], delimiter=mark, skipinitialspace=True), []), mark)
        for mark in separators
        for number, line in enumerate(top, 1)
    )
    header = find_header(str(path), candidates, required)
    if header is None or header.missing:
        raise no_header(str(path), header, required)
    mark, width = header.separator, len(header.names)
    quoted = mark != "\t" or _quotes_pair_up(path, text, header)
    # Spaces after a separator are layout only as far as the header has them too.
    margin = max(len(cell) - len(cell.lstrip(" ")) for cell in top[header.line - 1].split(mark))
    for line, values, written in _records(path, text, header, quoted):
        # Where there is only one column, pandas and the csv module write an empty text as "".
        is_empty_text = width == 1 and written.strip() == '""' and values == [""]
        if (written.strip() == "```") or (header.is_filler(values) and not is_empty_text):
            continue
        if margin < 2 and (written.startswith(" ") or f"{mark} " in written):
            values = list(_indented(values, written, quoted, margin))
        cause = f"there are {len(values)} cells for {width} columns, so a cell holds {mark!r}."
        fits = all(map(is_empty, values[width:]))
        cells = header.cells(values) if fits else Fault(f"{cause} {_QUOTING}")
        yield Row(cells, line, f"{path}, line {line}", is_json=False)


def _indented(values: list[str], written: str, quoted: bool, margin: int) -> Iterator[str]:
    """The cells with their leading spaces, which the csv module skips to find a quote."""
    at = 0
    for column, value in enumerate(values):
        start = cast(re.Match[str], _SPACES.match(written, at)).end()
        in_quotes = quoted and written.startswith('"', start)
        yield (
            value if in_quotes or not value else written[at + margin * bool(column) : start] + value
        )
        at = start + len(value) + 1 + (2 + value.count('"')) * in_quotes


def _quotes_pair_up(path: Path, text: str, header: Header) -> bool:
    """Spreadsheets quote the cells of a TSV file, while scripts leave quotes as plain text."""
    width = len(header.names)
    try:
        long = [
            r
            for r in _records(path, text, header, quoted=True)
            if "\n" in "".join(r[1]).replace("\r", "\n")
        ]
    except TableError:
        # A file that is not plain either, with cells of several lines, has a real fault.
        plain = (values for _, values, _ in _records(path, text, header, quoted=False))
        return any(len(values) < width and not header.is_filler(values) for values in plain)
    for line, values, written in long:
        lines = [part.strip("\r\n") for part in _lines(written) if part.strip()]
        rows = sum(2 <= len(part.rstrip().split("\t")) <= width for part in lines)
        has_columns = any(map(_TAB_IN_TEXT.search, values))
        cause = (
            f"{path}, line {line}: a quote opens here and closes on a later line, so these are "
            "either one row, or several with stray quotes. Save the file as CSV or JSON Lines."
        )
        if has_columns and 2 * rows > len(lines):
            raise TableError(cause)
        if width == 1:
            warnings.warn(f"{cause} They were read as one.", JudgeWarning, stacklevel=2)
            break
    return True


def _records(
    path: Path, text: str, header: Header, quoted: bool
) -> Iterator[tuple[int, list[str], str]]:
    """Each row under the header: its first line, its cells, and how it was written."""
    written: list[str] = []

    def lines() -> Iterator[str]:
        for line in islice(_lines(text), header.line, None):
            written.append(line)
            yield line

    line, quoting = header.line + 1, csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    options: dict[str, Any] = {"delimiter": header.separator, "quoting": quoting, "strict": True}
    try:
        for values in csv.reader(lines(), skipinitialspace=True, **options):
            yield line, values, "".join(written)
            line += len(written)
            written.clear()
    except csv.Error as error:
        # Where this row ends is unknown, so no later row can be trusted.
        raise TableError(
            f"{path}, line {line}: a quote is not closed, or text follows it ({error}). {_QUOTING}"
        ) from error


_ONE_A_LINE = "Write one JSON object on each line."
_BETWEEN = re.compile(r"[\s,]*")


# Python writes a missing number as NaN.
_DECODER = json.JSONDecoder(
    object_pairs_hook=unique_keys, parse_constant=lambda _: None, strict=False
)


def json_rows(path: Path, text: str, required: Required) -> Iterator[Row]:
    """A row for each object. Empty lines, comments and code fences are passed over."""
    lines = [
        (number, line)
        for number, written in enumerate(_lines(text), 1)
        if (line := written.strip().lstrip("\ufeff")) and not line.startswith(("//", "#", "```"))
    ]
    if not lines:
        raise TableError(f"{path} is empty. {_ONE_A_LINE}")
    first, opening = lines[0]
    rest = re.sub("\r\n?", "\n", "".join(islice(_lines(text), first - 1, None)))
    if opening.startswith("["):
        yield from _array_rows(path, rest, first)
    elif isinstance(whole := _parsed(rest.strip().lstrip("\ufeff").removesuffix("```")), dict):
        records = _records_in(path, whole, set().union(*required))
        if records is None:
            yield _row(path, first, whole)
        for number, record in enumerate(records or (), 1):
            yield _row(path, number, record, "row")
    else:
        yield from (_row(path, number, _parsed(line)) for number, line in lines)


def _parsed(text: str) -> object:
    try:
        return _DECODER.decode(text.removesuffix(","))
    except (ValueError, RecursionError) as error:
        return Fault(f"this is not valid JSON ({_cause(error)}). {_ONE_A_LINE}")


def _records_in(path: Path, data: dict[str, Any], wanted: set[str]) -> list[Any] | None:
    """The rows of a file that is one object, as pandas writes it. ``None`` if it is one row."""
    parts, by_line = list(data.values()), path.suffix.lower() in (".jsonl", ".ndjson")

    def names_a_column(value: object) -> bool:
        return isinstance(value, dict) and not wanted.isdisjoint(map(column_name, value))

    match data:
        case {"schema": dict(), "data": list(records)}:
            return records
        case {"columns": list(names), "data": list(rows)}:
            fault = Fault(f"this is not a list of {len(names)} values, one for each column.")
            fitting = (isinstance(row, list) and len(row) == len(names) for row in rows)
            if len(set(map(str, names))) < len(names):
                raise TableError(f"{path} has two columns of one name. Rename one.")
            return [
                dict(zip(map(str, names), row, strict=True)) if fits else fault
                for row, fits in zip(rows, fitting, strict=True)
            ]
    if parts and not names_a_column(data) and all(map(names_a_column, parts)):
        return parts
    for name, part in data.items():
        if isinstance(part, list) and part and isinstance(part[0], dict):
            beside = not by_line and column_name(name) not in USUAL and names_a_column(part[0])
            if beside or not names_a_column(data):
                raise TableError(
                    f"{path} is one object with a list under {name!r}. If those are the rows, "
                    "save that list as the whole file."
                )
    labels = [_labels(part) for part in parts]
    index = max(labels, key=len, default=())
    numbered = [
        all(str(label).isdigit() for label in part)
        for part in parts
        if part and isinstance(part, dict)
    ]
    even = all(set(own) == set(index) for own in labels) and "role" not in index
    if index and even and (any(numbered) or (len(parts) > 1 and not by_line)):
        return [{name: part[label] for name, part in data.items()} for label in index]
    uneven = sum(numbered) > 1 or (any(numbered) and "0" in index)
    if uneven or (even and len(index) > 1 and (len(parts) > 1 or not by_line)):
        raise TableError(
            f"{path} could be one row, or columns of {len(index)} rows. Write a JSON list of "
            'objects, as pandas does with to_json(orient="records").'
        )
    return None


def _labels(column: object) -> tuple[Any, ...]:
    """What a value would call its rows, if it were a whole column."""
    if isinstance(column, list) and not any(isinstance(v, dict) and "role" in v for v in column):
        return tuple(range(len(column)))
    return tuple(column) if isinstance(column, dict) else ()


def _array_rows(path: Path, text: str, line: int) -> Iterator[Row]:
    counted, end = 0, text.index("[") + 1
    while True:
        between = _BETWEEN.match(text, end)
        start = between.end() if between else end
        line, counted = line + text.count("\n", counted, start), start
        if text.startswith("]", start) and text[start + 1 :].strip() in ("", "```"):
            return
        try:
            value, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise TableError(
                f"{path}, line {line}: this is not a valid JSON array ({_cause(error)}). "
                f"{_ONE_A_LINE}"
            ) from error
        yield _row(path, line, value)


def _row(path: Path, line: int, value: object, unit: str = "line") -> Row:
    where = f"{path}, {unit} {line}"
    if isinstance(value, dict):
        return Row(((column_name(k), v) for k, v in value.items()), line, where, is_json=True)
    fault = value if isinstance(value, Fault) else Fault(f"this is not an object. {_ONE_A_LINE}")
    return Row(fault, line, where, is_json=True)


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg}: column {error.colno}"
    return str(error)
