"""A YAML suite or a file of outputs as cases. A mistake in one makes that case an error row."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from localjudge.checks import Check, all_of
from localjudge.checks.base import Need, Target
from localjudge.reports import Case
from localjudge.suites.document import Node, SuiteError, read_document, suggestion
from localjudge.suites.syntax import CheckReader
from localjudge.tables import Row, TableError, read_rows
from localjudge.tables.rows import (
    CONTEXT_NAMES,
    IMAGE_COLUMNS,
    TEXT_COLUMNS,
    column_name,
    find_columns,
)
from localjudge.values.criteria import check_threshold
from localjudge.values.errors import JudgeError
from localjudge.values.images import read_images
from localjudge.values.state import Message, State, make_state, read_given


@dataclass(frozen=True, kw_only=True)
class Request:
    """Which cases to read, and what to add to them."""

    checks: tuple[Check, ...] = ()
    """For every case, besides its own."""
    only: tuple[str, ...] = ()
    """The ids of the cases to run. Without any, all run."""
    allow_code: bool = False
    run_all: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    """In a file of outputs, the column that holds each of the ``ROLES``."""
    encoding: str | None = None
    reasoning: bool = False
    """Whether a reply's reasoning is judged too."""

    @cached_property
    def needs_text(self) -> bool:
        """Whether one of ``checks`` looks at the text."""
        return any("text" in check.needs() for check in self.checks)

    def wants(self, name: str) -> bool:
        """Whether the case with this id is to be run."""
        return not self.only or name in self.only


_LISTED_IDS = 8
_SUPPLIED_BY: dict[Need, str] = {
    "workspace": "a `workspace`",
    "messages": "a list of messages as `given`",
    "reference": "a `reference`",
}


@dataclass(frozen=True)
class SuiteCase:
    """A case that is ready to be judged, here or in another process."""

    id: str
    check: Check
    state: State
    workspace: Path | None = None


@dataclass(frozen=True)
class Suite:
    """The chosen cases of a file. One that cannot be read is already a report's error row."""

    path: Path
    name: str
    count: int
    cases: Callable[[], Iterable[SuiteCase | Case]]
    only: tuple[str, ...] = ()
    threshold: float | None = None
    min_pass_rate: float | None = None
    notes: tuple[str, ...] = ()


def make_case(
    name: str,
    checks: Sequence[Check],
    state: State,
    workspace: Path | None = None,
    run_all: bool = False,
) -> SuiteCase:
    """A case, or a ``ValueError`` if it lacks what one of its checks needs."""
    if not checks:
        raise ValueError("the case has no checks. Add `checks:` to it, or to the suite.")
    case = SuiteCase(name, all_of(checks, run_all=run_all), state, workspace)
    target = Target.of(state, None, workspace)
    for need, check in case.check.needs().items():
        if need in _SUPPLIED_BY and getattr(target, need) is None:
            raise ValueError(f"the check {check!r} needs {_SUPPLIED_BY[need]}. Add it to the case.")
    return case


def check_chosen(path: Path, ids: Collection[str], only: Iterable[str]) -> None:
    """Refuse a file without cases, and an id that it does not have: nothing would be judged."""
    if not ids:
        raise SuiteError(f"{path} has no cases, so there is nothing to judge. Add one.")
    for wanted in only:
        if wanted not in ids:
            listed = ", ".join(list(ids)[:_LISTED_IDS]) + ", ..." * (len(ids) > _LISTED_IDS)
            raise SuiteError(
                f"{path} has no case {wanted!r}.{suggestion(wanted, ids)} Its cases are {listed}."
            )


def check_rate(rate: float | None) -> float | None:
    """Validate a minimum pass rate."""
    if rate is not None and not 0 < rate <= 1:
        raise ValueError(
            f"A minimum pass rate is above 0 and at most 1, such as 0.9, not {rate:g}."
        )
    return rate


VERSION = 1

_SUITE_KEYS = (
    "version name threshold min_pass_rate workspace checks cases outputs columns reasoning anchors"
).split()
_CASE_KEYS = ("id", "text", "given", "sources", "reference", "images", "workspace", "checks")
_MESSAGE_KEYS = ("role", "content", "name", "tool_calls", "tool_call_id", "is_error")


def read_suite(path: Path, request: Request) -> Suite:
    """A file whose name ends in .yaml or .yml is a suite, and any other is a file of outputs."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        return read_outputs(path, request)
    root = read_document(path, request.encoding)
    _check_version(root)
    fields = root.fields(_SUITE_KEYS)
    reader = CheckReader(path.parent, request.allow_code)
    shared = reader.read_all(fields["checks"]) if "checks" in fields else []
    reasoning = request.reasoning or ("reasoning" in fields and fields["reasoning"].flag())
    request = replace(request, checks=(*shared, *request.checks), reasoning=reasoning)
    workspace = _workspace(fields, path.parent, None)
    if "outputs" in fields:
        suite = _with_outputs(root, path, request, workspace)
    else:
        suite = _with_cases(root, path, request, reader, workspace)
    numbers = {}
    for key, check in (("threshold", check_threshold), ("min_pass_rate", check_rate)):
        if key in fields:
            with fields[key].blamed():
                numbers[key] = check(fields[key].number())
    return replace(
        suite,
        path=path,
        name=fields["name"].text() if "name" in fields else path.name,
        threshold=numbers.get("threshold"),
        min_pass_rate=numbers.get("min_pass_rate"),
    )


def _check_version(root: Node) -> None:
    version = root.value.get("version") if isinstance(root.value, dict) else None
    if version is not None and version.whole() != VERSION:
        raise version.error(
            f"the suite has version {version.whole()}, and this localjudge reads version "
            f"{VERSION}. If it is newer, upgrade localjudge."
        )


def _with_outputs(root: Node, path: Path, request: Request, workspace: Path | None) -> Suite:
    fields = root.fields()
    if "cases" in fields:
        raise root.keys["outputs"].error("a suite has `cases` or `outputs`, not both.")
    if not request.checks:
        raise root.keys["outputs"].error("the outputs have no checks. Add `checks:` to the suite.")
    named = fields["columns"].fields(ROLES) if "columns" in fields else {}
    columns = {role: name.text() for role, name in named.items()} | dict(request.columns)
    file = path.parent / fields["outputs"].text()
    return read_outputs(file, replace(request, columns=columns), workspace)


def _with_cases(
    root: Node, path: Path, request: Request, reader: CheckReader, workspace: Path | None
) -> Suite:
    fields = root.fields()
    if "columns" in fields or request.columns:
        raise SuiteError(f"Columns are named, but {path} has no `outputs`. Leave them out.")
    entries = list(_entries(fields["cases"])) if "cases" in fields else []
    check_chosen(path, dict.fromkeys(name for name, _, _ in entries), request.only)
    first: dict[str, Node] = {}
    cases: list[SuiteCase | Case] = []
    for name, node, problem in entries:
        if not request.wants(name):
            continue
        if name in first:
            line = first[name].where.rpartition(", ")[2]
            problem = node.error(f"the id {name!r} is already that of the case on {line}.")
            name = f"{name} ({node.where.rpartition(', ')[2]})"
        first.setdefault(name, node)
        try:
            if problem is not None:
                raise problem
            cases.append(_case(name, node, request, reader, workspace))
        except SuiteError as error:
            cases.append(Case(name, "error", message=str(error)))
    return Suite(path, path.name, len(cases), cases.copy, request.only)


def _entries(cases: Node) -> Iterator[tuple[str, Node, SuiteError | None]]:
    """Each case with its id, or with a stand-in for it and the reason."""
    if isinstance(cases.value, dict):
        yield from ((name, node, None) for name, node in cases.value.items())
        return
    for number, node in enumerate(() if cases.is_null else cases.items(), 1):
        try:
            if "id" not in node.fields():
                node.fields(_CASE_KEYS)
                raise node.error("the case has no id. Add one, such as `id: refund`.")
            if not (name := node.fields()["id"].text().strip()):
                raise node.error("the id is blank. Write one, such as `id: refund`.")
            yield name, node, None
        except SuiteError as error:
            yield f"case {number}", node, error


def _case(
    name: str, node: Node, request: Request, reader: CheckReader, workspace: Path | None
) -> SuiteCase:
    fields = node.fields(_CASE_KEYS)
    if "id" in fields and fields["id"].text().strip() != name:
        raise fields["id"].error(f"this case already has the id {name!r}. Remove one.")
    own = reader.read_all(fields["checks"]) if "checks" in fields else []
    text, reference = (fields[k].text() if k in fields else None for k in ("text", "reference"))
    given = _given(fields["given"]) if "given" in fields else None
    sources = [item.text() for item in fields["sources"].items()] if "sources" in fields else None
    folder = _workspace(fields, reader.folder, workspace)
    files = [item.text() for item in fields["images"].items()] if "images" in fields else None
    with node.blamed():
        images = read_images(files, reader.folder)
        state = make_state(
            text, given, sources, reference, images=images, reasoning=request.reasoning
        )
        case = make_case(name, [*request.checks, *own], state, folder, request.run_all)
    if state.is_absent and (check := case.check.needs().get("text")):
        raise node.error(f"the check {check!r} needs a `text`. Add it to the case.")
    return case


def _given(node: Node) -> str | tuple[Message, ...] | None:
    if isinstance(node.value, str):
        return node.text()
    messages = []
    for item in node.items():
        fields = item.fields(_MESSAGE_KEYS)
        # A message that says 1.10 must still say so.
        messages.append(
            {
                key: part.text()
                if isinstance(part.value, str) and not part.is_null
                else part.data()
                for key, part in fields.items()
            }
        )
    with node.blamed():
        return read_given(messages)


def _workspace(fields: dict[str, Node], folder: Path, default: Path | None) -> Path | None:
    if (node := fields.get("workspace")) is None:
        return default
    workspace = (folder / node.text()).absolute()
    if not node.text().strip() or not os.path.isdir(workspace):  # noqa: PTH112 - it never raises.
        raise node.error(f"the workspace {node.text()!r} is not a folder. It starts at {folder}.")
    return workspace


ROLES = ("id", "text", "given", "sources", "reference", "images")
_LISTED_COLUMNS = 12


def read_outputs(path: Path, request: Request, workspace: Path | None = None) -> Suite:
    """Count the rows and check the columns now. The rows are read again as they are judged."""
    if not request.checks:
        raise SuiteError(
            f'{path} is read as a file of outputs, which needs criteria: add -c "is polite". '
            "The name of a suite ends in .yaml."
        )
    named = {role: column_name(name) for role, name in request.columns.items()}
    required: list[tuple[str, ...]] = [
        (named["text"],) if "text" in named else (*TEXT_COLUMNS, *IMAGE_COLUMNS)
    ]
    required[0] += (named["images"],) if "images" in named and "text" not in named else ()
    if not request.needs_text and "text" not in named:
        required[0] += (*CONTEXT_NAMES, *named.values())
    id_column = named.get("id", None if "id" in named.values() else "id")

    def rows() -> Iterator[tuple[str, Row]]:
        for number, row in enumerate(read_rows(path, required, encoding=request.encoding), 1):
            yield _id(row, id_column) or f"row {number}", row

    ids: Counter[str] = Counter()
    found: dict[str, None] = {}
    for name, row in rows():
        ids[name] += 1
        with suppress(TableError):
            found |= dict.fromkeys(row)
    check_chosen(path, ids, request.only)
    columns = _columns(path, found, named, request.needs_text)
    columns |= {"id": id_column} if id_column else {}

    def cases() -> Iterator[SuiteCase | Case]:
        seen: Counter[str] = Counter()
        for name, row in rows():
            seen[name] += 1
            if request.wants(name):
                unique = name if seen[name] == 1 else f"{name} (line {row.line})"
                yield _row_case(unique, row, columns, request, workspace, path.parent)

    count = sum(times for name, times in ids.items() if request.wants(name))
    notes = _notes(path, [name for name in found if name not in columns.values()], ids)
    return Suite(path, path.name, count, cases, request.only, notes=notes)


def _id(row: Row, column: str | None) -> str | None:
    try:
        return row.word(column) if column else None
    except TableError:  # It is raised again when the row is read as a case.
        return None


def _columns(
    path: Path, found: Mapping[str, None], named: Mapping[str, str], needs_text: bool
) -> dict[str, str]:
    """The column that holds each role: the one that the user named, or one with a known name."""
    has = f"It has {_listed(list(found))}." if found else "None of its rows can be read."
    if missing := [name for name in named.values() if name not in found]:
        raise SuiteError(f"{path} has no column {missing[0]!r}. {has}")
    free = {
        role: [name for name in names if name not in named.values()]
        for role, names in find_columns(found).items()
    }
    texts = [name for name in free["text"] if name in TEXT_COLUMNS[:3]] or free["text"]
    textless = not texts and (free["images"] or "images" in named or not needs_text)
    if "text" not in named and len(texts) != 1 and found and not textless:
        raise SuiteError(f"Which column of {path} is to be judged? {has} Pass --text-column NAME.")
    return (
        {"text": "text"} | {role: names[0] for role, names in free.items() if names} | dict(named)
    )


def _row_case(
    name: str,
    row: Row,
    columns: Mapping[str, str],
    request: Request,
    workspace: Path | None,
    folder: Path,
) -> SuiteCase | Case:
    try:
        if "id" in columns:
            row.word(columns["id"])
        images = read_images(row.images(columns["images"]) if "images" in columns else None, folder)
        if columns["text"] not in row and not images and request.needs_text:
            raise row.error(f"there is no {columns['text']!r}. Put the text under that key.")
        readers = {"given": row.data, "sources": row.sources, "reference": row.reference}
        context = [read(columns[key]) if key in columns else None for key, read in readers.items()]
        state = make_state(
            row.text(columns["text"]), *context, images=images, reasoning=request.reasoning
        )
        return make_case(name, request.checks, state, workspace, request.run_all)
    except (ValueError, TypeError, JudgeError) as error:
        located = error if isinstance(error, TableError) else row.error(str(error))
        return Case(name, "error", message=str(located))


def _notes(path: Path, unread: list[str], ids: Counter[str]) -> tuple[str, ...]:
    notes = []
    if unread:
        notes.append(
            f"Columns of {path.name} that were not read: {_listed(unread)}. "
            "If the criteria need one, pass --given-column, --sources-column or --reference-column."
        )
    if repeats := ids.total() - len(ids):
        notes.append(f"Rows that repeat an earlier id, and are named with their line: {repeats:,}.")
    return tuple(notes)


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:_LISTED_COLUMNS])) + ", ..." * (len(names) > _LISTED_COLUMNS)
