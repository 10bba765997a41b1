"""The one way from questions to answers: a model, then the judge's calibration."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from localjudge import hooks
from localjudge.backends import open_model
from localjudge.backends.protocol import (
    DecisionModel,
    cached_answers,
    decide_checked,
    describe,
    model_name,
    read_features,
    shipped_calibration,
)
from localjudge.calibration import Calibration, CertifiedThreshold, raw_logits, recalibrate
from localjudge.judging.events import warn
from localjudge.judging.settings import Settings
from localjudge.values.answers import Answer
from localjudge.values.errors import CalibrationError
from localjudge.values.questions import Question
from localjudge.values.state import State

__tracebackhide__ = True


class Route:
    """A model with its calibration. Each is opened on first use."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @property
    def model(self) -> DecisionModel:
        """The backend, or the recording that a test runner has put in its place."""
        model: DecisionModel = hooks.current.model(self._spec, lambda: self._opened)
        return model

    @cached_property
    def _spec(self) -> str | DecisionModel | None:
        """The model that was named, or else the default model that the calibration is for."""
        with suppress(CalibrationError):  # It is raised when the calibration is used.
            if self._settings.model is None and (loaded := self._loaded):
                from localjudge.store.locations import DEFAULT_MODELS

                return loaded.model.name if loaded.model.name in DEFAULT_MODELS else None
        return self._settings.model

    @cached_property
    def choice(self) -> str | DecisionModel | None:
        """The model to open. ``None`` is the default; if an earlier one stands in, this warns."""
        if self._spec is not None:
            return self._spec
        from localjudge.store import default_model

        name, warning = default_model()
        if warning is None:
            return None
        warn(warning)
        return name

    @cached_property
    def _opened(self) -> DecisionModel:
        chosen = self._settings
        return open_model(
            self.choice, cache=chosen.cache, threads=chosen.threads, gpu_layers=chosen.gpu_layers
        )

    @property
    def name(self) -> str:
        """What results call the model."""
        return model_name(self.model)

    @cached_property
    def _loaded(self) -> Calibration | None:
        chosen = self._settings.calibration
        if isinstance(chosen, bool):
            return None
        return Calibration.load(chosen) if isinstance(chosen, Path) else chosen

    @cached_property
    def calibration(self) -> Calibration | None:
        """The user's calibration, checked against the model."""
        if (calibration := self._loaded) is None:
            return None
        spec = self._settings.model
        # An address is left out of the message, since it may hold a key.
        typed = spec if isinstance(spec, str) and "://" not in spec else None
        calibration.check_fitted_for(describe(self.model), typed)
        return calibration

    def certified(self, question: Question) -> CertifiedThreshold | None:
        """The threshold that the calibration in force certifies for this question."""
        calibration = self.calibration
        if self._settings.calibration is True:
            calibration = shipped_calibration(self.model)
        return calibration.threshold_for(question) if calibration else None

    def decide(
        self, state: State, questions: Mapping[str, Question], *, with_features: bool = False
    ) -> dict[str, Answer]:
        """Checked and calibrated answers, in the order of the questions."""
        calibration, model = self.calibration, self.model
        # First, since the pass that gives features leaves the answer in the cache.
        features = {
            name: read_features(model, state, question)
            for name, question in questions.items()
            if with_features or (calibration and calibration.has_head(question))
        }
        answers = decide_checked(model, state, questions)
        for name, values in features.items():
            raw = replace(raw_logits(answers[name]), features=values)
            answers[name] = replace(answers[name], raw=raw)
        return {name: self._calibrated(questions[name], answer) for name, answer in answers.items()}

    def recall(self, requests: Sequence[tuple[State, Question]]) -> list[Answer | None]:
        """For each request what ``decide`` would answer, if the model has it cached."""
        calibration, known = self.calibration, cached_answers(self.model, requests)
        return [
            None
            if answer is None or (calibration and calibration.has_head(question))
            else self._calibrated(question, answer)
            for (_, question), answer in zip(requests, known, strict=True)
        ]

    def _calibrated(self, question: Question, answer: Answer) -> Answer:
        if self._settings.calibration is True:
            return answer
        return recalibrate(question, answer, self.calibration)
