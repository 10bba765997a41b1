"""Tables that are text: CSV and TSV whatever their separator, JSON Lines and JSON."""

import codecs
import csv
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from localjudge.tables.rows import (
    HEADER_WITHIN,
    Fault,
    Header,
    Required,
    Row,
    TableError,
    best_header,
    column_name,
    is_empty,
    no_header,
)
from localjudge.values.errors import JudgeWarning
from localjudge.values.files import marked_encoding

# Read as Windows-1252, other scripts give runs of accents, or signs in the middle of words.
_NOT_WESTERN = re.compile(
    rb"[\x80-\x9f\xa1-\xff]{3}|[\x81-\x83\x8d\x8f\x90\x9d]|[a-z][\xa3\xa5\xb3\xb9\xbf][a-z]"
    rb"|[\xc2-\xf4][\x80-\x84\x86-\x91\x95\x98-\x9f\xa1-\xba\xbc-\xbf]"
)
_REMEDY = 'Save it as UTF-8 (in Excel, "CSV UTF-8"), or name its encoding, as in --encoding cp1251.'


def find_encoding(path: Path, named: str | None) -> str:
    """The encoding that reads the whole file: its mark's, the named one, UTF-8 or Windows-1252."""
    with path.open("rb") as file:
        start = file.read(4)
    known = marked_encoding(start) or named
    if known is None and b"\0" in start:
        raise TableError(f"{path} is not text, or is UTF-16 without a byte-order mark. {_REMEDY}")
    try:
        line = _first_bad_line(path, known or "utf-8")
    except LookupError:
        raise TableError(f"There is no text encoding {known!r}. {_REMEDY}") from None
    if line is None:
        return known or "utf-8"
    if known is None and _is_western(path):
        warnings.warn(
            f"{path} is not UTF-8, and was read as Windows-1252. Check the letters on line {line}. "
            f"{_REMEDY}",
            JudgeWarning,
            stacklevel=2,
        )
        return "cp1252"
    raise TableError(f"{path}, line {line}: the encoding is not {known or 'UTF-8'}. {_REMEDY}")


def _first_bad_line(path: Path, encoding: str) -> int | None:
    "".encode(encoding)
    decoder = codecs.getincrementaldecoder(encoding)()
    number = 0
    with path.open("rb") as file:
        try:
            for line in file:
                number += 1
                decoder.decode(line)
            decoder.decode(b"", final=True)
        except UnicodeError:
            return number
    return None


def _is_western(path: Path) -> bool:
    with path.open("rb") as file:
        return not any(map(_NOT_WESTERN.search, file))


_QUOTING = "Put the cell in double quotes, and double each quote inside it."


def delimited_rows(path: Path, encoding: str, required: Required) -> Iterator[Row]:
    """The rows under the header. The separator is the one under which the header is found."""
    # The limit is the process's, and at 128 KiB by default it would refuse a long source.
    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
    separator, header = _find_header(path, encoding, required)
    quoted = separator != "\t" or _quotes_pair_up(path, encoding, header)
    for line, values in _records(path, encoding, separator, header.line, quoted):
        # Where there is only one column, pandas and the csv module write an empty text as "".
        is_empty_text = values == [""] and len(header.names) == 1
        is_fence = [value.strip() for value in values] == ["```"]
        if is_fence or (header.is_filler(values) and not is_empty_text):
            continue
        overflows = not all(map(is_empty, values[len(header.names) :]))
        cause = f"there are {len(values)} cells for {len(header.names)} columns, so a cell holds"
        cells = Fault(f"{cause} {separator!r}. {_QUOTING}") if overflows else header.cells(values)
        yield Row(cells, line, f"{path}, line {line}", is_json=False)


def _find_header(path: Path, encoding: str, required: Required) -> tuple[str, Header]:
    with path.open(encoding=encoding) as file:
        lines = list(enumerate(islice(file, HEADER_WITHIN), 1))
    found = []
    for separator in "\t,;|" if path.suffix.lower() in (".tsv", ".tab") else ",;\t|":
        # Line by line, so that a stray quote in a title cannot swallow the header.
        rows = (
            (number, next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
            for number, line in lines
        )
        if header := best_header(rows, required):
            found.append((separator, header))
    best = min(found, key=lambda pair: pair[1].rank, default=None)
    if best is None or best[1].missing:
        raise no_header(str(path), best[1] if best else None, required)
    return best


def _quotes_pair_up(path: Path, encoding: str, header: Header) -> bool:
    """Spreadsheets quote the cells of a TSV file, while scripts leave quotes as plain text."""
    try:
        for _ in _records(path, encoding, "\t", header.line, quoted=True):
            pass
    except TableError:
        # A file that is not plain either, with cells of several lines, has a real fault.
        return any(
            len(values) < len(header.names) and not header.is_filler(values)
            for _, values in _records(path, encoding, "\t", header.line, quoted=False)
        )
    return True


def _records(
    path: Path, encoding: str, separator: str, after: int, quoted: bool
) -> Iterator[tuple[int, list[str]]]:
    with path.open(encoding=encoding, newline="") as file:
        last = ""
        reader = csv.reader(
            (last := text for text in islice(file, after, None)),
            delimiter=separator,
            skipinitialspace=True,
            strict=True,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        )
        line = after + 1
        try:
            for values in reader:
                yield line, values if last.strip() else []
                line = after + reader.line_num + 1
        except csv.Error as error:
            # Where this row ends is unknown, so no later row can be trusted.
            raise TableError(
                f"{path}, line {line}: a quote is not closed, or text follows it ({error}). "
                f"{_QUOTING}"
            ) from error


_ONE_A_LINE = "Write one JSON object on each line."
_BETWEEN = re.compile(r"[\s,]*")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(data := dict(pairs)) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"the key {name!r} stands twice")
    return data


# Python writes a missing number as NaN.
_DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=lambda _: None, strict=False)


def json_rows(path: Path, encoding: str) -> Iterator[Row]:
    """A row for each object. Empty lines, comments and code fences are passed over."""
    first = True
    with path.open(encoding=encoding) as file:
        for number, line in enumerate(file, 1):
            text = line.strip().lstrip("\ufeff")
            if not text or text.startswith(("//", "#", "```")):
                continue
            if first and text.startswith("["):
                yield from _array_rows(path, line + file.read(), number)
                return
            first = False
            try:
                value = _DECODER.decode(text.removesuffix(","))
            except (ValueError, RecursionError) as error:
                value = Fault(f"this is not valid JSON ({_cause(error)}). {_ONE_A_LINE}")
            yield _row(path, number, value)
    if first:
        raise TableError(f"{path} is empty. {_ONE_A_LINE}")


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


def _row(path: Path, line: int, value: object) -> Row:
    where = f"{path}, line {line}"
    if isinstance(value, dict):
        return Row(((column_name(k), v) for k, v in value.items()), line, where, is_json=True)
    fault = value if isinstance(value, Fault) else Fault(f"this is not an object. {_ONE_A_LINE}")
    return Row(fault, line, where, is_json=True)


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg}: column {error.colno}"
    return str(error)
