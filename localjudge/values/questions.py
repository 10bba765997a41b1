"""The three types of question. Each is checked and frozen when it is made."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeAlias, TypeVar, cast, overload

from localjudge.values.answers import ChoiceAnswer, ScoreAnswer, YesNoAnswer
from localjudge.values.data import FrozenDict, Json, is_blank, to_data

MAX_OPTIONS = 255
MAX_LEVELS = 10
CONTEXTS = ("given", "sources", "reference")

A = TypeVar("A", covariant=True)


class HoldsAnswers:
    """Marks the objects on which a declared question reads as its answer."""


class Declared(Generic[A]):
    """An attribute of a ``Questions`` class: a question on the class, its answer on a result."""

    @overload
    def __get__(self, instance: HoldsAnswers, owner: type) -> A: ...
    @overload
    def __get__(self, instance: object, owner: type) -> Self: ...
    def __get__(self, instance: object, owner: type) -> Self | A:
        # A result holds its answers in its own __dict__, where Python looks first.
        return cast(A, self)


@dataclass(frozen=True, init=False)
class YesNo(Declared[YesNoAnswer]):
    """A question whose answer is the probability of yes. ``yes`` and ``no`` define the sides."""

    kind: ClassVar[str] = "yes_no"
    instructions: Json
    yes: Json
    no: Json
    context: tuple[str, ...] | None
    """Which of "given", "sources" and "reference" to show. ``None``: the judge decides."""

    def __init__(
        self,
        instructions: object,
        yes: object = None,
        no: object = None,
        *,
        context: str | Iterable[str] | None = None,
    ) -> None:
        object.__setattr__(self, "context", read_context(context))
        object.__setattr__(self, "instructions", _wording(instructions, "the instructions"))
        object.__setattr__(self, "yes", _description(yes, "the description of yes"))
        object.__setattr__(self, "no", _description(no, "the description of no"))

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, which ``question_from_dict`` reads back."""
        named = {} if self.context is None else {"context": self.context}
        return _plain(self, yes=self.yes, no=self.no, **named)


@dataclass(frozen=True, init=False)
class Choice(Declared[ChoiceAnswer]):
    """A question with 2 to 255 options: a mapping from name to description, or a list of names."""

    kind: ClassVar[str] = "choice"
    instructions: Json
    options: Mapping[str, Json]

    def __init__(self, instructions: object, options: Mapping[str, object] | Iterable[str]) -> None:
        object.__setattr__(self, "instructions", _wording(instructions, "the instructions"))
        names = _listed(options, "options", MAX_OPTIONS)
        described: dict[str, Json] = {}
        for option in names:
            name = _wording(option, "the name of an option")
            if not isinstance(name, str):
                raise TypeError(f"The name of an option is a string, not {option!r}.")
            description = options[option] if isinstance(options, Mapping) else None
            described[name] = _description(description, f"the description of {name!r}")
        _refuse_duplicates([to_data(name, "the options") for name in names], "option")
        object.__setattr__(self, "options", FrozenDict(described))

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, which ``question_from_dict`` reads back."""
        return _plain(self, options=self.options)


@dataclass(frozen=True, init=False)
class Score(Declared[ScoreAnswer]):
    """A question with 2 to 10 ordered levels, the lowest first."""

    kind: ClassVar[str] = "score"
    instructions: Json
    levels: tuple[Json, ...]

    def __init__(self, instructions: object, levels: Iterable[object]) -> None:
        object.__setattr__(self, "instructions", _wording(instructions, "the instructions"))
        if isinstance(levels, Mapping | set | frozenset):
            raise TypeError("The levels are ordered. Pass a list, with the lowest level first.")
        checked = [_wording(level, "a level") for level in _listed(levels, "levels", MAX_LEVELS)]
        _refuse_duplicates(checked, "level")
        object.__setattr__(self, "levels", tuple(checked))

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, which ``question_from_dict`` reads back."""
        return _plain(self, levels=self.levels)


Question: TypeAlias = YesNo | Choice | Score

ANSWER_TYPES = {"yes_no": YesNoAnswer, "choice": ChoiceAnswer, "score": ScoreAnswer}

_FIELDS = {"yes_no": {"yes", "no", "context"}, "choice": {"options"}, "score": {"levels"}}


def question_from_dict(data: Mapping[str, Any]) -> Question:
    """The question that ``to_dict`` wrote."""
    kind = data.get("type")
    if not isinstance(kind, str) or kind not in _FIELDS:
        raise ValueError(f'The "type" of a question is one of {list(_FIELDS)}, not {kind!r}.')
    known = _FIELDS[kind] | {"type", "instructions"}
    if unknown := data.keys() - known:
        raise ValueError(f"A {kind} question has the keys {sorted(known)}, not {sorted(unknown)}.")
    if kind == "choice":
        return Choice(data.get("instructions"), data.get("options", ()))
    if kind == "score":
        return Score(data.get("instructions"), data.get("levels", ()))
    return YesNo(
        data.get("instructions"), data.get("yes"), data.get("no"), context=data.get("context")
    )


def read_context(context: object) -> tuple[str, ...] | None:
    """Validate the names of the context to show, and put them in one order."""
    if context is None:
        return None
    if isinstance(context, Mapping | bytes) or not isinstance(context, Iterable):
        raise TypeError(f'context is a list of names such as ["given"], not {context!r}.')
    names = [context] if isinstance(context, str) else list(context)
    if unknown := [name for name in names if name not in CONTEXTS]:
        raise ValueError(f"context names any of {list(CONTEXTS)}, not {unknown[0]!r}.")
    return tuple(name for name in CONTEXTS if name in names)


def _plain(question: Question, **fields: object) -> dict[str, Any]:
    named = {"type": question.kind, "instructions": question.instructions, **fields}
    return {name: to_data(value, name) for name, value in named.items()}


def _refuse_function(value: object, what: str) -> None:
    if callable(value) and not isinstance(value, Iterable):
        raise TypeError(
            f"Found a function as {what}. To build a question from run-time inputs, "
            'wrap all of it: computed(lambda teams: Choice("Which team?", teams)).'
        )


def _description(value: object, what: str) -> Json:
    _refuse_function(value, what)
    data = to_data(value, what)
    return None if is_blank(data) else data


def _wording(value: object, what: str) -> Json:
    data = _description(value, what)
    if data is None:
        raise ValueError(f"{what.capitalize()} may not be blank. Say it in words.")
    return data


def _listed(values: object, what: str, most: int) -> list[Any]:
    _refuse_function(values, f"the {what}")
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f'The {what} are a list such as ["low", "high"], not {values!r}.')
    listed = sorted(values, key=repr) if isinstance(values, set | frozenset) else list(values)
    if not 2 <= len(listed) <= most:
        raise ValueError(f"A question takes 2 to {most} {what}, and this one has {len(listed)}.")
    return listed


def _refuse_duplicates(values: list[Json], what: str) -> None:
    seen: list[Json] = []
    for value in values:
        plain = value.strip() if isinstance(value, str) else value
        if plain in seen:
            raise ValueError(f"Duplicate {what} {value!r}. List each {what} once.")
        seen.append(plain)
