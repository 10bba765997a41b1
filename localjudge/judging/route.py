"""The one way from questions to answers: a model, then the judge's calibration."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from localjudge import hooks
from localjudge.backends import open_model
from localjudge.backends.address import is_url
from localjudge.backends.protocol import (
    DecisionModel,
    by_context,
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
from localjudge.values.errors import CalibrationError, NotTextError, UnreadableInputError
from localjudge.values.images import check_count
from localjudge.values.questions import Question
from localjudge.values.state import State

__tracebackhide__ = True


class Decided(NamedTuple):
    """An answer with the route that gave it, which the model's name in it does not tell."""

    answer: Answer
    route: "Route"


def deciders(decided: Iterable[Decided]) -> str:
    """The names of the models that gave these answers."""
    return ", ".join(dict.fromkeys(one.route.name for one in decided))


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

    def for_state(self, state: State) -> "Route":
        """This route, or for images that of the vision model."""
        return (state.images and self.vision) or self

    @cached_property
    def vision(self) -> "Route | None":
        """The route that takes this one's requests with images, if it does not keep them."""
        return self._helper(self._vision_spec)

    @property
    def _vision_spec(self) -> str | DecisionModel | None:
        from localjudge.store.locations import VISION_MODEL

        chosen = self._settings
        return chosen.vision_model or (VISION_MODEL if chosen.model is None else None)

    @cached_property
    def _fallback(self) -> "Route | None":
        return self._helper(self._settings.fallback_model)

    def _helper(self, spec: str | DecisionModel | None) -> "Route | None":
        if spec is None or spec == self._settings.model:
            return None
        # The judge's calibration is for one model, and the others use their own.
        chosen = self._settings.calibration
        chosen = chosen if self._is_calibrated(spec) else chosen is not False
        alone: dict[str, Any] = {"vision_model": None, "fallback_model": None}
        return Route(replace(self._settings, model=spec, calibration=chosen, **alone))

    def _is_calibrated(self, helper: str | DecisionModel | None) -> bool:
        """Whether the user's calibration was fitted for this other model."""
        if helper is None or helper == self._settings.model or self._loaded is None:
            return False
        name = helper if isinstance(helper, str) else model_name(helper)
        if (fitted := self._loaded.model.name) in (name, Path(name).name):
            return True
        # Only a server knows the name of its model, so it is asked last.
        if not is_url(name) or fitted == describe(self.model).name:
            return False
        return fitted == describe(Route(replace(self._settings, model=helper)).model).name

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
        helpers = self._vision_spec, self._settings.fallback_model
        if (calibration := self._loaded) is None or any(map(self._is_calibrated, helpers)):
            return None
        spec = self._settings.model
        # An address is left out of the message, since it may hold a key.
        typed = spec if isinstance(spec, str) and "://" not in spec else None
        calibration.check_fitted_for(describe(self.model), typed)
        return calibration

    def certified(self, question: Question) -> CertifiedThreshold | None:
        """The threshold that the calibration in force certifies for this question."""
        calibration = self.calibration
        if calibration is None and self._settings.calibration is not False:
            calibration = shipped_calibration(self.model)
        return calibration.threshold_for(question) if calibration else None

    def decide(
        self, state: State, questions: Mapping[str, Question], *, with_features: bool = False
    ) -> dict[str, Decided]:
        """Checked and calibrated answers, in the order of the questions."""
        check_count(len(state.images))
        answers: dict[str, Decided] = {}
        for shown, group in by_context(state, questions):
            answers |= self.for_state(shown)._decide_or_hand_on(shown, group, with_features)
        return {name: answers[name] for name in questions}

    def _decide_or_hand_on(
        self, state: State, questions: Mapping[str, Question], with_features: bool
    ) -> dict[str, Decided]:
        if self._fallback is None:
            return self._decide(state, questions, with_features)
        try:
            if not any(self._is_foreign(state, question) for question in questions.values()):
                return self._decide(state, questions, with_features)
        except UnreadableInputError as error:
            if isinstance(error, NotTextError):
                raise
        if len(questions) == 1:
            return self._fallback.decide(state, questions, with_features=with_features)
        # One by one, so that who answers a question does not depend on those beside it.
        return {
            name: self._decide_or_hand_on(state, {name: question}, with_features)[name]
            for name, question in questions.items()
        }

    def _is_foreign(self, state: State, question: Question) -> bool:
        """Whether it is in another language, and so goes to the fallback of an English model."""
        if self._fallback is None:
            return False
        from localjudge.readout.language import is_english, suits_the_default
        from localjudge.readout.render import render_inline
        from localjudge.store.locations import DEFAULT_MODELS

        if self.name not in DEFAULT_MODELS:
            return False
        suits = not isinstance(state.text, str) or suits_the_default(state.text)
        return not (suits and is_english(render_inline(question.instructions)))

    def _decide(
        self, state: State, questions: Mapping[str, Question], with_features: bool
    ) -> dict[str, Decided]:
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
        return {
            name: Decided(self._calibrated(questions[name], answer), self)
            for name, answer in answers.items()
        }

    def recall(self, requests: Sequence[tuple[State, Question]]) -> list[Answer | None]:
        """For each request what ``decide`` would answer, if the model has it cached."""
        calibration, known = self.calibration, cached_answers(self.model, requests)
        return [
            None
            if answer is None
            or (calibration and calibration.has_head(question))
            or self._is_foreign(state, question)
            else self._calibrated(question, answer)
            for (state, question), answer in zip(requests, known, strict=True)
        ]

    def _calibrated(self, question: Question, answer: Answer) -> Answer:
        if (calibration := self.calibration) is None:
            raw = self._settings.calibration is False
            return recalibrate(question, answer, None) if raw else answer
        from localjudge.store import builtin_names

        # A server may hand a question to another of its models.
        if answer.model != calibration.model.name and answer.model in builtin_names():
            return answer
        return recalibrate(question, answer, calibration)
