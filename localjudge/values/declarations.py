"""Questions declared as a class or computed from a call's inputs, and their answers by name."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import FrozenInstanceError, dataclass
from typing import Any, ClassVar, NoReturn, TypeVar, cast

from localjudge.values.answers import Answer
from localjudge.values.questions import Declared, HoldsAnswers, Question
from localjudge.values.verdicts import Status

A = TypeVar("A", covariant=True)


class Answers(Mapping[str, A], HoldsAnswers):
    """A read-only mapping from the name of each question to its answer."""

    _answers: dict[str, Answer]
    _model: str
    _seconds: float

    def __init__(self, answers: Mapping[str, Answer], *, model: str, seconds: float) -> None:
        vars(self).update(_answers=dict(answers), _model=model, _seconds=seconds)

    def __getitem__(self, name: str) -> A:
        if name not in self._answers:
            raise KeyError(f"No question is named {name!r}. The names are {list(self._answers)}.")
        return cast(A, self._answers[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._answers)

    def __len__(self) -> int:
        return len(self._answers)

    def __bool__(self) -> NoReturn:
        raise TypeError("Answers are neither true nor false. Compare one of them with a value.")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._answers!r})"

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise FrozenInstanceError(f"cannot assign to {name!r}: answers are read-only")

    def __delattr__(self, name: str) -> NoReturn:
        raise FrozenInstanceError(f"cannot delete {name!r}: answers are read-only")

    @property
    def status(self) -> Status:
        """Only whether each question was answered: "pass", or else "abstain"."""
        return _status(self._answers)

    @property
    def model(self) -> str:
        """The name of the model."""
        return self._model

    @property
    def calibration(self) -> str | None:
        """The names of the calibrations that were applied, or ``None`` if there was none."""
        return _calibrations(self._answers)

    @property
    def tokens(self) -> int:
        """The tokens read for all answers."""
        return _tokens(self._answers)

    @property
    def seconds(self) -> float:
        """The time that the call took."""
        return self._seconds

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data."""
        # A declared question named "model" or "status" hides the property, so none is used here.
        return {
            "status": _status(self._answers),
            "answers": {name: answer.to_dict() for name, answer in self._answers.items()},
            "model": self._model,
            "calibration": _calibrations(self._answers),
            "tokens": _tokens(self._answers),
            "seconds": self._seconds,
        }


def _status(answers: Mapping[str, Answer]) -> Status:
    return "abstain" if any(answer.abstained for answer in answers.values()) else "pass"


def _calibrations(answers: Mapping[str, Answer]) -> str | None:
    return ", ".join(sorted({a.calibration for a in answers.values() if a.calibration})) or None


def _tokens(answers: Mapping[str, Answer]) -> int:
    return sum(answer.tokens for answer in answers.values())


_RESERVED = frozenset({"get", "items", "keys", "values", "to_dict"})


@dataclass(frozen=True)
class Computed(Declared[A]):
    """A question that is built once a call, from the inputs that its function names."""

    build: Callable[..., object]
    required: tuple[str, ...]
    optional: tuple[str, ...]


def computed(build: Callable[..., Declared[A]]) -> Computed[A]:
    """Declare a question that depends on run-time inputs, which are the parameters of ``build``.

    With ``team = computed(lambda teams: Choice("Which team?", teams))``, a call must pass
    ``inputs={"teams": ...}``. A parameter with a default is an optional input.
    """
    parameters = inspect.signature(build).parameters.values()
    if any(p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in parameters):
        raise TypeError(
            "A computed question takes its inputs by name. Give each its own parameter."
        )
    return Computed(
        build,
        required=tuple(p.name for p in parameters if p.default is p.empty),
        optional=tuple(p.name for p in parameters if p.default is not p.empty),
    )


class Questions(Answers[Any]):
    """Subclass this to declare questions. ``judge.ask`` returns an instance with their answers.

    ``class Triage(Questions, model="flan-t5-base")`` gives them a model of their own. A subclass
    inherits questions and model, and may replace a question or remove it by setting it to None.
    """

    _own_model: ClassVar[object] = None
    _declared: ClassVar[Mapping[str, Declared[Any]]] = {}

    def __init_subclass__(cls, *, model: object = None, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if model is not None:
            cls._own_model = model
        if not isinstance(vars(cls).get("model"), Declared | None):
            raise TypeError(f"Name the model thus: class {cls.__name__}(Questions, model=...).")
        declared: dict[str, Declared[Any]] = {}
        for base in reversed(cls.__mro__):
            for name, value in vars(base).items():
                if isinstance(value, tuple) and any(isinstance(v, Declared) for v in value):
                    raise TypeError(f"{cls.__name__}.{name} is a tuple. Remove the comma after it.")
                if not isinstance(value, Declared):
                    declared.pop(name, None)
                elif name in _RESERVED or name.startswith("_"):
                    raise ValueError(f"A declared question cannot be named {name!r}. Rename it.")
                else:
                    declared[name] = value
        cls._declared = declared

    def __init__(self, answers: Mapping[str, Answer], *, model: str, seconds: float) -> None:
        super().__init__(answers, model=model, seconds=seconds)
        vars(self).update({name: answers[name] for name in self._declared})


def own_model(questions: object) -> object:
    """The model that a ``Questions`` class names, or ``None``."""
    is_class = isinstance(questions, type) and issubclass(questions, Questions)
    return getattr(questions, "_own_model", None) if is_class else None


def read_questions(
    questions: object,
    extra: Mapping[str, object] | None = None,
    inputs: Mapping[str, object] | None = None,
) -> dict[str, Question]:
    """Validate a ``Questions`` class or a mapping, add ``extra``, and build what is computed."""
    if isinstance(questions, type) and issubclass(questions, Questions):
        questions = questions._declared
    extra, inputs = {} if extra is None else extra, {} if inputs is None else inputs
    if not isinstance(questions, Mapping) or not isinstance(extra, Mapping):
        raise TypeError(
            'Questions are a mapping such as {"urgent": YesNo("Is it urgent?")}, '
            "or a subclass of Questions (the class itself)."
        )
    if not isinstance(inputs, Mapping):
        raise TypeError(f'inputs is a mapping such as {{"teams": [...]}}, not {inputs!r}.')
    if repeated := questions.keys() & extra.keys():
        raise ValueError(f"The extra questions repeat the names {sorted(repeated)}. Rename them.")
    named = {**questions, **extra}
    if not named:
        raise ValueError("There are no questions. Pass at least one YesNo, Choice or Score.")
    _check_inputs(named.values(), inputs)
    return {name: _question(name, entry, inputs) for name, entry in named.items()}


def _check_inputs(entries: Iterable[object], inputs: Mapping[str, object]) -> None:
    dynamic = [entry for entry in entries if isinstance(entry, Computed)]
    required = {name for entry in dynamic for name in entry.required}
    known = required.union(*(entry.optional for entry in dynamic))
    if missing := sorted(required - inputs.keys()):
        raise ValueError(f"Missing inputs: {missing}. Pass inputs={{{missing[0]!r}: ...}}.")
    if unknown := sorted(inputs.keys() - known):
        raise ValueError(f"No question uses the inputs {unknown}. They use {sorted(known)}.")


def _question(name: object, entry: object, inputs: Mapping[str, object]) -> Question:
    if not isinstance(name, str):
        raise TypeError(f"The name of a question is a string, not {name!r}.")
    if not name.strip():
        raise ValueError("The name of a question may not be blank.")
    if isinstance(entry, Computed):
        names = entry.required + entry.optional
        entry = entry.build(**{key: inputs[key] for key in names if key in inputs})
    if not isinstance(entry, Question):
        raise TypeError(f"The question {name!r} is {entry!r}. Make it a YesNo, Choice or Score.")
    return entry
