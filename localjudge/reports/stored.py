"""A report as data: the JSON file, which is read back, and the page, which shows the same data."""

import base64
import functools
import hashlib
import html
import json
import math
import os
from dataclasses import MISSING, fields, replace
from importlib import resources
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

from localjudge.judging.message import one_line
from localjudge.judging.results import CheckResult, Subject
from localjudge.reports.model import Case, Report
from localjudge.reports.text import facts, headline, to_text
from localjudge.values.files import check_format, first_problem, unique_keys
from localjudge.values.sharing import Data, TableReader, TableWriter, Turn

if TYPE_CHECKING:
    from pydantic import TypeAdapter

FORMAT = "localjudge-report"
VERSION = 2

_NOT_STORED = ("verdict", "state", "error", "needs_all")
_DEFAULTS = {
    kind: {field.name: field.default for field in fields(kind) if field.default is not MISSING}
    for kind in (Case, CheckResult)
}
_COMPARED = frozenset({"id", "name", "status", "score", "expected", "turn", "checks"})


def to_json(report: Report, *, tables: bool = True) -> str:
    """The whole report. ``counts`` is there for other programs, and is not read back.

    Without ``tables``, each subject is written out in full where it is used.
    """
    writer = TableWriter() if tables else None
    head = {"format": FORMAT, "version": VERSION, "counts": report.counts()}
    data = head | vars(report) | {"cases": [_data(case, writer) for case in report.cases]}
    data |= writer.tables() if writer else {}
    return json.dumps(data, ensure_ascii=False, allow_nan=False) + "\n"


def to_html(report: Report, earlier: Report | None = None) -> str:
    """One page that needs no other file. Its script shows the report only ever as text."""
    writer = TableWriter()
    data = {
        "format": FORMAT,
        "version": VERSION,
        "created": report.created,
        "facts": facts(report, earlier),
        "cases": [_data(case, writer, for_page=True) for case in report.cases],
        "earlier": earlier
        and {"created": earlier.created, "cases": [_outline(case) for case in earlier.cases]},
    } | writer.tables()
    # Without a "<", no text can close the script element that holds it.
    packed = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    style, script = _asset("page.css"), _asset("compare.js") + _asset("page.js")
    return Template(_asset("page.html")).substitute(
        title=html.escape(one_line(report.title)),
        headline=headline(report),
        fallback=html.escape(to_text(report, earlier, most=50)),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        data=packed,
    )


def read_report(path: str | os.PathLike[str]) -> Report:
    """Read a JSON report. One that cannot be read is a ``ValueError`` that says why."""
    try:
        return from_json(Path(path).read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        cause = error.strerror if isinstance(error, OSError) else first_problem(error).rstrip(".")
        raise ValueError(
            f"Cannot read the report {path}: {cause}. A report to read is a .json file from "
            "`pytest --judge-report=FILE.json` or from `localjudge run`."
        ) from error


def from_json(content: str | bytes) -> Report:
    """The report that ``to_json`` wrote, in this version or an earlier one."""
    data = json.loads(
        content, parse_constant=_finite, parse_float=_finite, object_pairs_hook=unique_keys
    )
    check_format(data, FORMAT, VERSION, oldest=1)
    _read_subjects(data.get("cases"), TableReader(data), {})
    report: Report = _validator(Report).validate_python(data)
    return report


def _data(item: Case | CheckResult, writer: TableWriter | None, *, for_page: bool = False) -> Data:
    data = {name: value for name, value in vars(item).items() if name not in _NOT_STORED}
    if item.subject:
        shown = {name: one for name, one in vars(item.subject).items() if one or name != "images"}
        data["subject"] = writer.add(shown) if writer else shown
    if isinstance(item, CheckResult):
        data["parts"] = tuple(_data(part, writer, for_page=for_page) for part in item.parts)
        data["claims"] = tuple(
            {name: value for name, value in vars(claim).items() if name != "raw"}
            for claim in item.claims
        )
    if for_page:
        defaults = _DEFAULTS[type(item)]
        data = {name: value for name, value in data.items() if value != defaults.get(name)}
    return data | {"checks": [_data(check, writer, for_page=for_page) for check in item.checks]}


def _read_subjects(items: object, reader: TableReader, known: dict[Turn, tuple[Data, ...]]) -> None:
    """Make each subject first, since Pydantic would give each its own copy of a conversation."""
    for item in items if isinstance(items, list) else ():
        if not isinstance(item, dict):
            continue
        if isinstance(item.get("subject"), dict):
            item["subject"] = data = reader.read(item["subject"])
            if isinstance(turn := data.get("given"), Turn):
                subject = _validator(Subject).validate_python(data | {"given": None})
                if turn not in known:
                    known[turn] = turn.messages()
                item["subject"] = replace(subject, given=known[turn])
        _read_subjects(item.get("checks"), reader, known)


@functools.cache
def _validator(kind: type) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _finite(written: str) -> float:
    if not math.isfinite(number := float(written)):
        raise ValueError(f"{written} is not a number that a report may hold")
    return number


def _outline(item: Case | CheckResult) -> dict[str, Any]:
    data = {key: value for key, value in vars(item).items() if key in _COMPARED}
    return data | {"checks": [_outline(check) for check in item.checks]}


def _asset(name: str) -> str:
    return (resources.files("localjudge.reports") / "assets" / name).read_text(encoding="utf-8")


def _hash(content: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()
