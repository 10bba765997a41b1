"""From the cells of one row to its state, its question and its label."""

import json
import re
from functools import lru_cache
from typing import Any

from localjudge.judging.results import as_text
from localjudge.tables import Row
from localjudge.values.questions import Choice, Question, Score, YesNo
from localjudge.values.state import State, make_state

_SIDES = dict.fromkeys(("yes", "y", "true", "pass", "passed", "1"), 1)
_SIDES |= dict.fromkeys(("no", "n", "false", "fail", "failed", "0"), 0)
_OUTCOMES = ("pass", "fail")
# A spreadsheet may show 1 as 1.0, 1,0 or 1.00E+00.
_WHOLE_NUMBER = re.compile(r"(\d{1,9})(?:[.,]0{1,2}|(?:\.0+)?[eE][+-]?0+)?")

# A large file asks a few questions over and over.
_yes_no = lru_cache(maxsize=1024)(YesNo)


def read_state(row: Row) -> State:
    """The text and its context. An empty cell is an empty text."""
    text = row.text("text")
    if text is None and row.is_json:
        raise row.error('there is no text. Put the judged text under "text".')
    # A string of JSON and the data in it are read differently, so a cell must say which it is.
    if _SIDES.get((row.word("structured") or "").lower()):
        text = json.loads(text) if isinstance(text, str) and not row.is_json else text
    return make_state("" if text is None else text, _given(row), row.data("sources"))


def read_question(row: Row) -> Question:
    """A choice if the row has options, a score if it has levels, and otherwise yes/no."""
    criterion, question = _wording(row, "criterion"), _wording(row, "question")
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
    return _yes_no(wording, *sides)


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


def _given(row: Row) -> Any:
    """A cell is a conversation if it names roles. Other JSON is what the user sent."""
    text = row.text("given")
    if isinstance(text, str) and not re.search(r"""["']role["']\s*:""", text):
        return text if text.strip() else None
    return row.data("given")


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
