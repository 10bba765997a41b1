"""What a judge needs from a model, what a model is shown, and the check of what it answers."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeAlias, runtime_checkable

from localjudge.backends.address import is_url, read_address
from localjudge.calibration import Calibration, ModelInfo
from localjudge.values.answers import Answer, ChoiceAnswer, ScoreAnswer
from localjudge.values.data import FrozenDict
from localjudge.values.errors import CalibrationError, JudgeError, ModelError
from localjudge.values.questions import ANSWER_TYPES, CONTEXTS, Choice, Question, Score, YesNo
from localjudge.values.state import State

__tracebackhide__ = True


@runtime_checkable
class DecisionModel(Protocol):
    """Anything that answers questions about a state.

    It may also have a ``name``, which results show, and an ``info()`` that returns the
    ``ModelInfo`` to which calibrations are tied. One that looks at ``state.images`` says so with
    ``reads_images = True``.
    """

    def decide(self, state: State, questions: Mapping[str, Question]) -> Mapping[str, Answer]:
        """One answer for each question, under the same name. Raise ``JudgeError`` if unable."""


ModelSpec: TypeAlias = str | os.PathLike[str] | DecisionModel


def check_spec(model: object) -> str | DecisionModel:
    """Validate what a user named as the model, without looking for it."""
    if isinstance(model, str | os.PathLike):
        if not (spec := os.fspath(model)).strip():
            raise ValueError("The name of the model is blank. Pass None for the default model.")
        if is_url(spec):
            read_address(spec)  # Now, before a password in it can reach a repr or a report.
        return spec
    if isinstance(model, DecisionModel) and not isinstance(model, type):
        return model
    raise TypeError(
        "A model is a name, a path, a URL, or an object with a decide(state, questions) method, "
        f"not {model!r}."
    )


def model_name(model: DecisionModel) -> str:
    """What results call the model."""
    name = getattr(model, "name", None)
    return name if isinstance(name, str) and name else type(model).__name__


def describe(model: DecisionModel) -> ModelInfo:
    """What a calibration for this model is tied to."""
    method = getattr(model, "info", None)
    info = method() if callable(method) else None
    return info if isinstance(info, ModelInfo) else ModelInfo(model_name(model))


def shipped_calibration(model: DecisionModel) -> Calibration | None:
    """The calibration that the model applies by itself, if it tells."""
    calibration = getattr(model, "calibration", None)
    return calibration if isinstance(calibration, Calibration) else None


def cached_answers(
    model: DecisionModel, requests: Sequence[tuple[State, Question]]
) -> list[Answer | None]:
    """For each request the answer that the model can give with no work, or ``None``."""
    method = getattr(model, "cached_answers", None)
    return list(method(requests)) if callable(method) else [None] * len(requests)


def read_features(model: DecisionModel, state: State, question: Question) -> tuple[float, ...]:
    """What a calibration's head reads. Only a local model has it, also if served or recorded."""
    if not callable(method := getattr(model, "read_features", None)):
        raise no_features(model)
    return tuple(method(shown_state(state, question), question))


def no_features(model: DecisionModel) -> CalibrationError:
    """The error for a head on a model that cannot feed it."""
    return CalibrationError(
        f"A head needs the features of a local model, and {model_name(model)} gives none. "
        "Use a local model, here or through `localjudge serve`, or calibrate without --head."
    )


class MissingContextError(JudgeError, ValueError):
    """A criterion names a context that the call lacks. In a table, that may be one row's fault."""


def shown_state(state: State, question: Question) -> State:
    """The state with just the context that the question names, if it names any."""
    if not isinstance(question, YesNo) or question.context is None:
        return state
    for name in question.context:
        if getattr(state, name) is None:
            raise MissingContextError(
                f"The criterion {question.instructions!r} names the context {name!r}, and the "
                f"call has none. Pass {name}=..., or take it out of context=[...]."
            )
    hidden: dict[str, Any] = {name: None for name in CONTEXTS if name not in question.context}
    return replace(state, **hidden)


def by_context(
    state: State, questions: Mapping[str, Question]
) -> list[tuple[State, dict[str, Question]]]:
    """The questions, grouped by the state that they are shown."""
    groups: dict[object, tuple[State, dict[str, Question]]] = {}
    for name, question in questions.items():
        if (context := question.context if isinstance(question, YesNo) else None) not in groups:
            groups[context] = shown_state(state, question), {}
        groups[context][1][name] = question
    return list(groups.values())


def decide_checked(
    model: DecisionModel, state: State, questions: Mapping[str, Question]
) -> dict[str, Answer]:
    """The model's answers to one group of ``by_context``. Any fault is a ``JudgeError``."""
    name = model_name(model)
    try:
        answers = model.decide(state, FrozenDict(questions))
    except (JudgeError, Warning):
        raise
    except Exception as error:
        # Left as it is, a model's own AssertionError would read as "the text failed".
        raise ModelError(f"The model {name} raised {type(error).__name__}: {error}") from error
    if not isinstance(answers, Mapping):
        raise ModelError(
            f"The model {name} returned {type(answers).__name__}. "
            "Its decide() must return a mapping from each question's name to an answer."
        )
    if answers.keys() != questions.keys():
        raise ModelError(
            f"The model {name} was asked {list(questions)}, but answered {list(answers)}. "
            "Its decide() must return one answer under each question's name."
        )
    if state.images and not getattr(model, "reads_images", False):
        unseen = f"The model {name} may have ignored the images: it lacks `reads_images = True`."
        answers = {
            key: replace(one, warnings=(*one.warnings, unseen)) if isinstance(one, Answer) else one
            for key, one in answers.items()
        }
    return {key: _fitted(name, key, question, answers[key]) for key, question in questions.items()}


def _fitted(model: str, key: str, question: Question, answer: Answer) -> Answer:
    def unfit(needed: str) -> ModelError:
        return ModelError(f"The model {model} answered {key!r} with {answer!r}, not {needed}.")

    if not isinstance(answer, wanted := ANSWER_TYPES[question.kind]):
        raise unfit(f"a {wanted.__name__}")
    if isinstance(question, Choice) and isinstance(answer, ChoiceAnswer):
        if answer.probabilities.keys() != question.options.keys():
            raise unfit(f"a probability for each of {list(question.options)}")
        ordered = {option: answer.probabilities[option] for option in question.options}
        answer = replace(answer, probabilities=ordered)
    if isinstance(question, Score) and isinstance(answer, ScoreAnswer):
        if len(answer.probabilities) != len(question.levels):
            raise unfit(f"a probability for each of {len(question.levels)} levels")
        answer = replace(answer, levels=question.levels)
    return answer if answer.model else replace(answer, model=model)
