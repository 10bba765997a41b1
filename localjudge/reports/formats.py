"""Write a report in the format that its extension names, with Markdown, JUnit XML and CSV."""

import csv
import html
import io
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

from localjudge.judging.message import causes, numbers, one_line
from localjudge.reports.model import Case, Comparison, Report, compare, image_files
from localjudge.reports.stored import to_html, to_json
from localjudge.reports.text import (
    case_text,
    change,
    changes,
    facts,
    headline,
    nearest,
    summary_text,
    to_text,
    troubled,
)
from localjudge.tables import TableError, escape_cell, read_rows
from localjudge.values.characters import as_text, shortened
from localjudge.values.files import check_writable, replace_text

_MOST_CASES = 50
# GitHub drops a job's summary if it is over 1 MiB.
_MOST_BYTES = 500_000
_CASE_LIMIT = 12_000
_OPEN_CASES = 5
# What may start emphasis, code, a link, a tag, a cell, a formula or a bare address.
_ACTIVE = re.compile(r"[\\`*\[\]<>&|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)


# JUnit knows no abstention, and a skip would leave the job green.
_TAGS = {"fail": "failure", "abstain": "failure", "error": "error", "skip": "skipped"}
# The rest of what XML forbids is already spelt out in a report's text.
_NOT_XML = re.compile("[\ufffe\uffff]")


# The judge's own answer is left out, since it would sway whoever labels.
COLUMNS = (
    "text",
    "criterion",
    "label",
    "given",
    "sources",
    "group",
    "satisfied_when",
    "not_satisfied_when",
    "structured",
    "reference",
    "context",
)


def check_report_path(path: str | os.PathLike[str]) -> Path:
    """Refuse a path with a ``ValueError`` before a long run, not after it."""
    file = Path(path)
    if file.suffix.lower() not in _FORMATS:
        raise ValueError(
            f"The extension picks a report's format, and {path} has none of {', '.join(_FORMATS)}."
        )
    check_writable(file)
    if file.suffix.lower() == ".csv" and holds_labels(file):
        raise ValueError(
            f"{path} holds labels or other data, which a new report would overwrite. "
            "Move it, or name another file."
        )
    return file


def write_report(
    report: Report, path: str | os.PathLike[str], *, earlier: Report | None = None
) -> None:
    """Write .html, .json, .xml, .md, .csv or .txt. ``earlier`` is a report to compare with."""
    file = check_report_path(path)
    replace_text(file, _FORMATS[file.suffix.lower()](report, earlier))


def to_markdown(report: Report, earlier: Report | None = None) -> str:
    """The counts, what flipped, the cases that did not pass and the closest verdicts."""
    blocks = [
        f"## {_escaped(report.title)}: {headline(report)}",
        # Behind a tag, a note cannot start a heading or a list of its own.
        "\n".join(f"- <span>{_escaped(fact)}</span>" for fact in facts(report, earlier)),
        *(_flips(compare(earlier, report)) if earlier is not None else ()),
        *_cases(troubled(report)),
    ]
    if close := nearest(report):
        rows = [
            (
                f"{c.margin:+.2f}",
                c.status,
                _code(c.title),
                _escaped(numbers(c)),
                _code(t.id),
            )
            for t, c in close
        ]
        head = ("Margin", "Status", "Criterion", "Verdict", "Case")
        blocks += ["### Nearest their threshold", _table(head, rows)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _cases(cases: list[Case]) -> Iterator[str]:
    if cases:
        yield "### Did not pass"
    size = shown = 0
    for case in cases[:_MOST_CASES]:
        body = html.escape(shortened(case_text(case), _CASE_LIMIT), quote=False)
        name = html.escape(shortened(one_line(case.id), 200), quote=False)
        # Markdown is not read inside an HTML block, and one that starts with <pre> outlasts
        # blank lines.
        block = (
            f"<details{' open' * (shown < _OPEN_CASES)}>"
            f"<summary><b>{case.status.upper()}</b> <code>{name}</code></summary>\n\n"
            f"<pre>\n{body}\n</pre>\n\n</details>"
        )
        if (size := size + len(block.encode())) > _MOST_BYTES:
            break
        shown += 1
        yield block
    if shown < len(cases):
        yield f"And {len(cases) - shown:,} more. The HTML and JSON reports have them all."


def _flips(comparison: Comparison) -> Iterator[str]:
    yield f"### {changes(comparison)}"
    rows = []
    for flip in comparison.flips[:_MOST_CASES]:
        checks = [
            f"{_code(after.title)}: {_escaped(change(before, after))}"
            for before, after in flip.checks[:3]
        ]
        checks += [f"and {len(flip.checks) - 3} more"] * (len(flip.checks) > 3)
        cells = (_code(flip.after.id), flip.before.status, flip.after.status, "<br>".join(checks))
        rows.append(cells)
    if rows:
        yield _table(("Case", "Was", "Is", "Checks"), rows)
    if len(rows) < len(comparison.flips):
        yield f"And {len(comparison.flips) - len(rows):,} more. The HTML report has them all."


def _table(head: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> str:
    lines = [head, ("---",) * len(head), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _code(text: str) -> str:
    """GitHub looks for no mentions, emoji or issue numbers inside code."""
    return f"<code>{_escaped(shortened(text, 200))}</code>"


def _escaped(text: str) -> str:
    escaped = _ACTIVE.sub(lambda match: f"&#{ord(match[0])};", one_line(text))
    # No escape stops GitHub from linking an email address, but a tag within it does.
    return escaped.replace("@", "<span>@</span>")


def to_junit(report: Report) -> str:
    """One test suite, as CI systems read it."""
    counts = report.counts()
    totals = {
        "name": one_line(report.title),
        "tests": str(len(report.cases)),
        "failures": str(counts["fail"] + counts["abstain"]),
        "errors": str(counts["error"]),
        "time": f"{report.seconds:.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(
        root, "testsuite", totals, skipped=str(counts["skip"]), timestamp=one_line(report.created)
    )
    suite.extend([_test_case(case, report.title) for case in report.cases])
    ElementTree.SubElement(suite, "system-out").text = summary_text(report)
    ElementTree.indent(root)
    body = ElementTree.tostring(root, encoding="unicode")
    body = _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], body)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{body}\n'


def _test_case(case: Case, title: str) -> ElementTree.Element:
    # A test's parameters, in brackets, may hold "::" too.
    head, bracket, parameters = one_line(case.id).partition("[")
    group, _, name = head.rpartition("::")
    element = ElementTree.Element(
        "testcase",
        classname=group or one_line(title),
        name=name + bracket + parameters,
        time=f"{case.seconds:.3f}",
    )
    if tag := _TAGS.get(case.status):
        child = ElementTree.SubElement(element, tag, message=_cause(case))
        if tag != "skipped":
            child.set("type", case.status)
    else:
        child = ElementTree.SubElement(element, "system-out")
    child.text = case_text(case)
    return element


def _cause(case: Case) -> str:
    if case.message and case.message.strip():
        return one_line(case.message.strip().splitlines()[0])
    failures = [
        ": ".join(filter(None, [check.title, numbers(check) or check.reasoning, *causes(check)]))
        for check in case.checks
        if check.status != "pass"
    ]
    return one_line("; ".join(failures)) or case.status


def to_csv(report: Report) -> str:
    """One row for each text and criterion that was judged, however often, with an empty label."""
    rows: dict[tuple[str, ...], tuple[str, ...]] = {}
    has_images = any(check.subject and check.subject.images for _, check in report.verdicts())
    for case, check in report.verdicts():
        if (subject := check.subject) is None or (subject.text is None and not subject.images):
            continue
        text = "" if subject.text is None else as_text(subject.text)
        context = _given(subject.given), _cell(subject.sources)
        sides = check.satisfied_when or "", check.not_satisfied_when or ""
        structured = "" if isinstance(subject.text, str | None) else "yes"
        rest: tuple[str, ...] = (*sides, structured, subject.reference or "", _cell(check.context))
        rest += (_cell(tuple(image_files(subject)) or None),) * has_images
        row = (text, check.name, "", *context, case.id, *rest)
        rows.setdefault((text, check.name, *context, *rest), row)
    # Without the byte-order mark, Excel does not read UTF-8.
    file = io.StringIO("\ufeff", newline="")
    file.seek(0, io.SEEK_END)
    # Quoted, a cell stays whole where a spreadsheet also splits at semicolons or tabs.
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow([*COLUMNS, *["images"] * has_images])
    writer.writerows(map(escape_cell, row) for row in rows.values())
    return file.getvalue()


def holds_labels(path: Path) -> bool:
    """Whether there is a file, and it is anything but a sheet that nobody has labelled yet."""
    if not path.exists() or not path.stat().st_size:
        return False
    try:
        return any(row.word("label") for row in read_rows(path, required=["text", "label"]))
    except TableError:
        # An earlier release's empty sheet has fewer columns.
        return not to_csv(Report("", ())).encode().startswith(path.read_bytes().rstrip())


def _given(given: object) -> str:
    if not isinstance(given, str):
        return _cell(given)
    # A string that looks like JSON would be read back as JSON. To a model it is one user message.
    ambiguous = given.lstrip().startswith(("[", "{"))
    return _cell([{"role": "user", "content": given}]) if ambiguous else given


def _cell(value: object) -> str:
    return "" if value is None else json.dumps(value, ensure_ascii=False)


_FORMATS: dict[str, Callable[[Report, Report | None], str]] = {
    ".html": to_html,
    ".json": lambda report, _: to_json(report),
    ".xml": lambda report, _: to_junit(report),
    ".md": to_markdown,
    ".csv": lambda report, _: to_csv(report),
    ".txt": to_text,
}
