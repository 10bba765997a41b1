"""Texts with the right answers to questions about them, from a file or from mappings."""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

from localjudge.calibration import criterion_key
from localjudge.tables import Row, TableError, read_rows
from localjudge.tables.rows import IMAGE_COLUMNS, TEXT_COLUMNS, column_name, find_columns
from localjudge.values.characters import as_text
from localjudge.values.criteria import READY_CHECKS
from localjudge.values.data import is_blank
from localjudge.values.errors import JudgeError
from localjudge.values.images import read_images
from localjudge.values.questions import Choice, Question, Score, YesNo, read_context
from localjudge.values.state import State, make_state


@dataclass(frozen=True)
class Example:
    """A text, a question about it, and the right answer."""

    state: State
    question: Question
    label: int
    """1 for yes and 0 for no, to the wording as written; or the index of an option or level."""
    group: str
    """Examples that share a group are never split up, nor counted as independent."""
    where: str
    """The file and the row, for messages."""
    criterion: str
    """What a calibration files the question under."""
    key: str
    """The same for examples with the same text, context and question."""

    def answer_name(self, index: int) -> str:
        """A label or an answer in words."""
        if isinstance(self.question, Choice):
            return list(self.question.options)[index]
        if isinstance(self.question, Score):
            return as_text(self.question.levels[index])
        return "yes" if index else "no"


@dataclass(frozen=True)
class Labels:
    """The examples of one file or list."""

    name: str
    examples: tuple[Example, ...] = field(repr=False)
    notes: tuple[str, ...] = ()
    """What was passed over or is in doubt, such as rows that have no label yet."""

    def __len__(self) -> int:
        return len(self.examples)

    def __iter__(self) -> Iterator[Example]:
        return iter(self.examples)


def state_key(state: State) -> str:
    """A hash of a text and its context. White space around the text does not count."""
    text = state.text.strip() if isinstance(state.text, str) else state.text
    reference = () if state.reference is None else (state.reference,)
    images = [[image.key for image in state.images]] if state.images else []
    return _hash(ascii((text, state.given, state.sources, *reference, *images)))


def example_key(state: str, criterion: str) -> str:
    """A hash of a ``state_key`` and a ``criterion_key``."""
    return _hash(state + criterion)


def key_of(state: State, question: Question) -> str:
    """The key that an example of this state and question would have."""
    return example_key(state_key(state), criterion_key(question))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]


LabelSource: TypeAlias = Labels | str | os.PathLike[str] | Iterable[Mapping[str, Any]]

COLUMNS = ((*TEXT_COLUMNS, *IMAGE_COLUMNS), ("criterion", "question"), "label")
BUILTIN = Path(__file__).with_name("general.jsonl")
NAMES_A_CHECK = (
    "A ready check's name is read as a plain criterion, and labels nothing of that check"
)

_SHOWN = 10
_LOOKALIKES = {
    "sources": ("source", "context", "documents", "passages"),
    "given": ("input", "prompt", "user_message", "query"),
    "reference": ("ground_truth", "expected_answer"),
    "group": ("groups", "group_id"),
}
_NOTES = {
    "unlabelled": "No label, so left out: {}.",
    "empty": "An empty text: {}.",
    "conflict": "The same text and question as an earlier row, with another label: {}.",
    "numbered": "Levels are given by number and none is 0, yet the lowest level is 0: {}.",
    "ready": NAMES_A_CHECK + ": {}. Label the check's verdicts with `localjudge label REPORT`.",
}


def read_labels(source: LabelSource, *, encoding: str | None = None) -> Labels:
    """Read CSV, TSV, JSON Lines or xlsx, or mappings such as ``frame.to_dict("records")``.

    Raises:
        TableError: A ``ValueError`` that lists the rows that cannot be read, each with its cause.
    """
    if isinstance(source, Labels):
        return source
    if isinstance(source, str | os.PathLike):
        name, rows = os.fspath(source), read_rows(source, COLUMNS, encoding=encoding)
        collected = _Collected(Path(source).parent)
    else:
        name, rows, collected = "the labels", _rows_of(source), _Collected(None)
    for row in rows:
        collected.add(row)
    return collected.labels(name)


def builtin_labels() -> Labels:
    """A few hundred model-labelled examples of all three types, to calibrate a new model on."""
    return Labels("the built-in labels", read_labels(BUILTIN).examples)


def _rows_of(mappings: Iterable[Mapping[str, Any]]) -> Iterator[Row]:
    for number, mapping in enumerate(mappings, 1):
        if not isinstance(mapping, Mapping):
            raise TypeError(
                "Labels are a file, or mappings with the keys text, criterion and label; "
                f"not {type(mapping).__name__}."
            )
        # pandas has NaN for an empty cell.
        cells = [
            (column_name(str(name)), None if isinstance(value, float) and value != value else value)
            for name, value in mapping.items()
        ]
        yield Row(cells, number, f"row {number}", is_json=True)


class _Collected:
    """The examples so far, and all that is wrong, so that one run shows it."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._examples: list[Example] = []
        self._problems: list[str] = []
        self._noted: dict[str, list[int]] = defaultdict(list)
        self._first_labels: dict[str, str] = {}
        self._columns: set[str] = set()
        self._counts_from_zero = False

    def add(self, row: Row) -> None:
        try:
            self._add(row)
        except TableError as error:
            self._problems.append(str(error))
        except (ValueError, TypeError, JudgeError) as error:
            self._problems.append(f"{row.where}: {error}")

    def _add(self, row: Row) -> None:
        question, read = read_question(row), _columns(row)
        named = _named_context(row) is not None or ("context" in row and not row.text("context"))
        used = {*read.values(), "context" if named and "reference" in row else ""}
        self._columns.update(read, (name for name in row if name not in used))
        if "label" not in row:
            raise row.error('there is no label. Put the right answer under "label".')
        if (word := row.word("label")) is None:
            self._noted["unlabelled"].append(row.line)
            return
        state, label = read_state(row, self._folder), read_label(row, question, word)
        criterion, same_text = criterion_key(question), state_key(state)
        key, group = example_key(same_text, criterion), row.word("group") or same_text
        example = Example(state, question, label, group, row.where, criterion, key)
        self._examples.append(example)

        answer = example.answer_name(label)
        if self._first_labels.setdefault(key, answer) != answer:
            self._noted["conflict"].append(row.line)
        if is_blank(state.text) and not state.images:
            self._noted["empty"].append(row.line)
        if question.instructions in READY_CHECKS:
            self._noted["ready"].append(row.line)
        if not row.is_json and is_level_number(question, word):
            self._noted["numbered"].append(row.line)
            self._counts_from_zero |= label == 0

    def labels(self, name: str) -> Labels:
        if problems := self._problems:
            more = [f"... and {len(problems) - _SHOWN} more."] if len(problems) > _SHOWN else []
            raise TableError("\n".join(problems[:_SHOWN] + more))
        if not self._examples:
            raise TableError(f"No row of {name} has a label. Fill in some with yes or no.")
        if len(self._noted["empty"]) == len(self._examples):
            raise TableError(f"Every text in {name} is empty. Fill in the column named text.")
        if self._counts_from_zero:
            del self._noted["numbered"]
        notes = [_NOTES[kind].format(_rows(lines)) for kind, lines in self._noted.items() if lines]
        notes += [
            f'The column "{other}" is not read. If it is meant as "{meant}", give it that name.'
            for meant, others in _LOOKALIKES.items()
            for other in others
            if other in self._columns and meant not in self._columns
        ]
        return Labels(name, tuple(self._examples), tuple(notes))


def _rows(lines: list[int]) -> str:
    shown = ", ".join(map(str, lines[:5]))
    more = f" and {len(lines) - 5:,} more" if len(lines) > 5 else ""
    return f"row{'s' * (len(lines) > 1)} {shown}{more}"


_SIDES = dict.fromkeys(("yes", "y", "true", "pass", "passed", "1"), 1)
_SIDES |= dict.fromkeys(("no", "n", "false", "fail", "failed", "0"), 0)
_OUTCOMES = ("pass", "fail")
# A spreadsheet may show 1 as 1.0, 1,0 or 1.00E+00.
_WHOLE_NUMBER = re.compile(r"(\d{1,9})(?:[.,]0{1,2}|(?:\.0+)?[eE][+-]?0+)?")

# A large file asks a few questions over and over.
_yes_no = lru_cache(maxsize=1024)(YesNo)


def read_state(row: Row, folder: Path | None = None) -> State:
    """The text and its context. An empty cell is an empty text, unless there is an image."""
    columns = _columns(row)
    text = row.text(columns.get("text", "text"))
    images = read_images(row.images(columns.get("images", "images")), folder)
    if text is None and row.is_json and not images:
        raise row.error('there is no text. Put the judged text under "text".')
    # A string of JSON and the data in it are read differently, so a cell must say which it is.
    if _SIDES.get((row.word("structured") or "").lower()):
        text = json.loads(text) if isinstance(text, str) and not row.is_json else text
    return make_state(
        None if images and is_blank(text) else "" if text is None else text,
        _given(row, columns.get("given", "given")),
        row.sources(columns.get("sources", "sources")),
        row.reference(columns.get("reference", "reference")),
        images=images,
    )


def _columns(row: Row) -> dict[str, str]:
    """The column that holds the text and each kind of context, where the row has one."""
    # Without a criterion, "question" is what is asked of the judge, not what the user asked.
    found = find_columns([name for name in row if name != "question" or "criterion" in row])
    missing = not (found["text"] or found["images"] or row.is_json)
    if "text" not in row and (len(found["text"]) > 1 or missing):
        raise row.error('it is not clear which column is judged. Name that column "text".')
    return {role: names[0] for role, names in found.items() if names}


def _named_context(row: Row) -> tuple[str, ...] | None:
    """A report's sheet lists what a criterion was shown. Other files keep passages there."""
    with suppress(ValueError, TypeError):
        if isinstance(names := row.data("context"), list) and (names or "reference" in row):
            return read_context(names)
    return None


def read_question(row: Row) -> Question:
    """A choice if the row has options, a score if it has levels, and otherwise yes/no."""
    criterion = _wording(row, "criterion")
    question = (
        None if criterion and "question" in _columns(row).values() else _wording(row, "question")
    )
    if criterion and question and criterion != question:
        raise row.error(
            "there is both a criterion and a question. Keep one; if the question is what the "
            'user asked, name its column "given".'
        )
    if not (wording := criterion or question):
        raise row.error('there is no criterion or question. Give one, such as "is polite".')
    options, levels = _items(row, "options"), _items(row, "levels")
    if options is not None and levels is not None:
        raise row.error("there are both options and levels. Keep one of them.")
    if options is not None:
        return Choice(wording, options)
    if levels is not None:
        return Score(wording, levels)
    if (kind := (row.word("type") or "").lower()) in ("choice", "score"):
        needed = "options" if kind == "choice" else "levels"
        raise row.error(f"a {kind} needs {needed}. List them, as in low|medium|high.")
    sides = _wording(row, "satisfied_when"), _wording(row, "not_satisfied_when")
    return _yes_no(wording, *sides, context=_named_context(row))


def read_label(row: Row, question: Question, word: str) -> int:
    """The label's place among the question's answers."""
    if isinstance(question, YesNo):
        return _side(row, word)
    names = list(question.options if isinstance(question, Choice) else question.levels)
    named = _find(word, [" ".join(as_text(name).split()) for name in names])
    if isinstance(question, Choice):
        if named is None:
            raise row.error(f"the label {word[:60]!r} is not one of the options {names}.")
        return named
    return _level(row, word, names, named)


def is_level_number(question: Question, word: str) -> bool:
    """Whether a label gives a level by its index."""
    if not isinstance(question, Score):
        return False
    return word.isdigit() and word not in map(as_text, question.levels)


def _given(row: Row, name: str) -> Any:
    """A cell is a conversation if it names roles. Other JSON is what the user sent."""
    text = row.text(name)
    if isinstance(text, str) and not re.search(r"""["']role["']\s*:""", text):
        return text if text.strip() else None
    return row.data(name)


def _wording(row: Row, name: str) -> str | None:
    """Words for the model: as they were asked, since a line break may change the answer."""
    return row.word(name) and str(row.text(name)).strip()


def _items(row: Row, name: str) -> Any:
    value = row.data(name)
    if not isinstance(value, str):
        return value or None
    separator = next((mark for mark in "|\n;" if mark in value.strip()), ",")
    return [item.strip() for item in value.split(separator) if item.strip()]


def _whole_number(word: str) -> int | None:
    match = _WHOLE_NUMBER.fullmatch(word)
    return int(match[1]) if match else None


def _side(row: Row, word: str) -> int:
    number = _whole_number(word)
    side = _SIDES.get(word.lower() if number is None else str(number))
    if side is None:
        raise row.error(
            f"the label {word[:60]!r} is not yes/no, true/false, pass/fail or 1/0. Use one of "
            "these, or leave it empty. A choice needs a column of options, and a score of levels."
        )
    if word.lower().startswith(_OUTCOMES) and _SIDES.get((row.word("expected") or "").lower()) == 0:
        raise row.error(
            f"the label {word!r} could mean either, as the text was required not to satisfy the "
            "criterion. Write yes if it satisfies the criterion as written, and otherwise no."
        )
    return side


def _find(word: str, names: list[str]) -> int | None:
    if word in names:
        return names.index(word)
    alike = [place for place, name in enumerate(names) if name.casefold() == word.casefold()]
    return alike[0] if len(alike) == 1 else None


def _level(row: Row, word: str, levels: list[Any], named: int | None) -> int:
    index = _whole_number(word)
    if named is None and index is not None:
        named = _find(str(index), list(map(as_text, levels)))
    if index is not None and index >= len(levels):
        index = None
    if named is None:
        if index is None:
            raise row.error(
                f"the label {word[:60]!r} is not one of the levels {levels}, nor an index from 0 "
                f"to {len(levels) - 1}. Write the level's name."
            )
        return index
    typed_as_number = row.is_json and not isinstance(row["label"], str)
    if typed_as_number and index not in (None, named) and isinstance(levels[named], str):
        raise row.error(
            f"the label {word} could be the level {levels[named]!r} or an index. "
            "Write the level's name in quotes."
        )
    return named
