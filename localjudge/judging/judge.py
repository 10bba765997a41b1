"""The judge that users hold: assertions and ``evaluate`` for criteria, ``ask`` for questions."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self, TypedDict, TypeVar, Unpack, cast, overload

from localjudge.backends.protocol import DecisionModel, ModelSpec, check_spec
from localjudge.calibration import Calibration
from localjudge.judging.assertion import Assertion, SoftAssertions
from localjudge.judging.events import (
    IN_CHECK,
    CheckEvent,
    ErrorEvent,
    Listener,
    RequestEvent,
    ResultEvent,
    notify,
    warn,
)
from localjudge.judging.preference import Preference
from localjudge.judging.results import CheckResult
from localjudge.judging.route import Decided, Route, deciders
from localjudge.judging.rules import answer_by_rule, make_verdict
from localjudge.judging.settings import Settings, change_settings, read_settings
from localjudge.values.answers import Answer, YesNoAnswer
from localjudge.values.criteria import (
    Criteria,
    Criterion,
    check_threshold,
    names_ready_check,
    read_criteria,
)
from localjudge.values.data import FrozenDict
from localjudge.values.declarations import Answers, Questions, own_model, read_questions
from localjudge.values.images import read_images
from localjudge.values.questions import Declared
from localjudge.values.state import State, make_state
from localjudge.values.verdicts import Judgment

__tracebackhide__ = True

Q = TypeVar("Q", bound=Questions)
Named = Mapping[str, Declared[Any]]


class EvaluateOptions(TypedDict, total=False):
    """The keyword options of ``evaluate``."""

    reference: object
    images: object
    reasoning: bool | None
    threshold: float | None
    model: ModelSpec | None
    description: str | None
    metadata: Mapping[str, Any] | None


class AskOptions(TypedDict, total=False):
    """The keyword options of ``ask``."""

    reference: object
    images: object
    reasoning: bool | None
    inputs: Mapping[str, object] | None
    extra: Named | None
    model: ModelSpec | None
    metadata: Mapping[str, Any] | None


class Judge:
    """Judges texts by criteria and answers questions about them. Safe under threads."""

    def __init__(
        self,
        model: ModelSpec | None = None,
        *,
        threshold: float | None = None,
        calibration: Calibration | str | os.PathLike[str] | bool | None = None,
        cache: bool | str | os.PathLike[str] | None = None,
        threads: int | None = None,
        gpu_layers: int | None = None,
        listeners: Iterable[Listener] = (),
        corrections: str | os.PathLike[str] | None = None,
        vision_model: ModelSpec | None = None,
        fallback_model: ModelSpec | Literal[False] | None = None,
    ) -> None:
        """Check the settings. The model is found and loaded on first use.

        What is ``None`` comes from the environment, then from ``[tool.localjudge]``.
        ``calibration=False`` gives raw probabilities. The cache is on unless it is turned off;
        a path is the folder to keep it in. ``corrections`` is a file of labels that overrule
        the verdicts which they contradict. ``vision_model`` takes the requests with images, and
        ``fallback_model`` the questions that ``model`` cannot read, and from a default model
        those that are not in English.
        """
        settings = read_settings(
            model=model,
            threshold=threshold,
            calibration=calibration,
            cache=cache,
            threads=threads,
            gpu_layers=gpu_layers,
            vision_model=vision_model,
            fallback_model=fallback_model,
            corrections=corrections,
        )
        self._start(settings, listeners)

    def _start(self, settings: Settings, listeners: Iterable[Listener]) -> None:
        self._settings = settings
        self._listeners = tuple(listeners)
        if not all(map(callable, self._listeners)):
            raise TypeError("A listener is a function that takes one event.")
        self._route = Route(settings)
        self._other_routes: dict[str, Route] = {}

    def __getstate__(self) -> Settings:
        """A judge pickles as its settings. Its listeners stay in this process."""
        return self._settings

    def __setstate__(self, settings: Settings) -> None:
        self._start(settings, ())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._settings.model!r})"

    @property
    def settings(self) -> Settings:
        """The settings, as resolved when the judge was made."""
        return self._settings

    @property
    def model(self) -> DecisionModel:
        """The backend that answers. Getting it loads no weights."""
        return self._route.model

    def using(self, *, listeners: Iterable[Listener] = (), **settings: object) -> Self:
        """A judge like this one, with the given settings changed and these listeners added."""
        other = object.__new__(type(self))
        changed = change_settings(self._settings, **settings)
        other._start(changed, (*self._listeners, *listeners))
        return other

    def assert_that(
        self,
        text: object,
        description: str | None = None,
        *,
        threshold: float | None = None,
        metadata: Mapping[str, Any] | None = None,
        reasoning: bool = False,
    ) -> Assertion:
        """Start an assertion. ``description`` names the text in a failure."""
        state = make_state(text, reasoning=reasoning)
        return Assertion(
            self.evaluate_state, state, description, threshold, metadata, reasoning=reasoning
        )

    def soft_assertions(self) -> SoftAssertions:
        """``with judge.soft_assertions() as soft:`` raises all its failures at its end."""
        return SoftAssertions(self.evaluate_state)

    def evaluate(
        self,
        text: object,
        criteria: Criteria,
        given: object = None,
        sources: object = None,
        *,
        reference: object = None,
        images: object = None,
        reasoning: bool | None = False,
        threshold: float | None = None,
        model: ModelSpec | None = None,
        description: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Judgment:
        """Judge a text by one or more criteria. A text that fails raises nothing.

        ``reference`` is an expected answer. With ``reasoning``, a reply's reasoning is judged too.
        ``images`` are paths, bytes, data URLs or Pillow images; with them, the text may be None.
        """
        return self.evaluate_state(
            make_state(text, given, sources, reference, images=images, reasoning=bool(reasoning)),
            read_criteria(criteria),
            threshold=threshold,
            model=model,
            description=description,
            metadata=metadata,
        )

    def evaluate_state(
        self,
        state: State,
        criteria: Sequence[Criterion],
        *,
        threshold: float | None = None,
        model: ModelSpec | None = None,
        description: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Judgment:
        """``evaluate``, for input that has been read. Assertions and checks come in here."""
        listed = {f"criterion_{i}": item for i, item in enumerate(criteria, 1)}
        threshold = check_threshold(threshold) or self._settings.threshold
        if not isinstance(description, str | None):
            raise TypeError(f"A description is a string, not {description!r}.")
        for item in criteria:
            if names_ready_check(check := item.text.lower().replace("-", "_")):
                warn(f"{item.text!r} is judged as mere words. The check is checks.{check}().")
        route = self._route_to(model)
        questions = FrozenDict({name: item.to_question() for name, item in listed.items()})
        request = RequestEvent(state, questions, _frozen(metadata), description)
        with self._announced(request):
            started = time.perf_counter()
            decided = {
                name: Decided(answer, route)
                for name, item in listed.items()
                if (answer := answer_by_rule(state, item, route.name)) is not None
            }
            if rest := {name: questions[name] for name in listed if name not in decided}:
                decided |= route.decide(state, rest)
            answers = _with_warnings(state, decided)
            verdicts = tuple(
                make_verdict(
                    item,
                    cast(YesNoAnswer, answers[name]),
                    threshold=threshold,
                    certified=decided[name].route.certified(questions[name]),
                    fallback=self._settings.project_threshold,
                    has_text=not state.is_absent,
                )
                for name, item in listed.items()
            )
        if corrections := self._settings.corrections:
            verdicts = tuple(map(partial(corrections.apply, state), questions.values(), verdicts))
        seconds = time.perf_counter() - started
        result = Judgment(verdicts, state, deciders(decided.values()), seconds, description)
        notify(ResultEvent(request, result), self._listeners)
        return result

    def probability(
        self,
        text: object,
        criterion: str | Criterion,
        given: object = None,
        sources: object = None,
        **options: Unpack[EvaluateOptions],
    ) -> float:
        """P(the text satisfies the criterion)."""
        if text is None and not options.get("images"):
            raise TypeError("The text is None, so it has no probability. Pass a text.")
        criteria = read_criteria(criterion)
        if len(criteria) > 1:
            raise TypeError("probability() takes one criterion. For several, use evaluate().")
        return self.evaluate(text, criteria, given, sources, **options).verdicts[0].probability

    def compare(
        self,
        a: object,
        b: object,
        criterion: str | Criterion,
        given: object = None,
        sources: object = None,
        *,
        reference: object = None,
        images: object = None,
        reasoning: bool = False,
        model: ModelSpec | None = None,
    ) -> Preference:
        """Which text meets the criterion better. Each is judged alone, so order cannot matter."""
        if a is None or b is None:
            raise TypeError("A text is None, so there is nothing to compare. Pass two texts.")
        if len(criteria := read_criteria(criterion)) > 1:
            raise TypeError("compare() takes one criterion. Write several as one rubric.")
        context, images = (given, sources, reference), read_images(images)
        states = [make_state(t, *context, images=images, reasoning=reasoning) for t in (a, b)]
        name = f"a is better than b: {criteria[0]}"
        verdicts = [
            self.evaluate_state(state, criteria, model=model, metadata={IN_CHECK: name}).verdicts[0]
            for state in states
        ]
        preference = Preference(*verdicts)
        sides = tuple(
            replace(CheckResult.from_verdict(verdict), name=f"text {side}", state=state)
            for side, verdict, state in zip("ab", verdicts, states, strict=True)
        )
        notify(CheckEvent(CheckResult(name, preference.status, preference.probability, "", sides)))
        return preference

    @overload
    def ask(
        self,
        text: object,
        questions: type[Q],
        given: object = None,
        sources: object = None,
        **options: Unpack[AskOptions],
    ) -> Q: ...
    @overload
    def ask(
        self,
        text: object,
        questions: Named,
        given: object = None,
        sources: object = None,
        **options: Unpack[AskOptions],
    ) -> Answers[Any]: ...
    def ask(
        self,
        text: object,
        questions: type[Questions] | Named,
        given: object = None,
        sources: object = None,
        **options: Unpack[AskOptions],
    ) -> Answers[Any]:
        """Answer questions about a string, mapping, list, dataclass or Pydantic model.

        ``inputs`` feeds computed questions, ``extra`` adds questions for this call, ``model``
        names another model, and ``metadata`` goes to the listeners.
        """
        if unknown := options.keys() - AskOptions.__optional_keys__:
            known = sorted(AskOptions.__optional_keys__)
            raise TypeError(f"ask() has no option {sorted(unknown)}. Its options are {known}.")
        context = given, sources, options.get("reference")
        reasoning = bool(options.get("reasoning"))
        state = make_state(text, *context, images=options.get("images"), reasoning=reasoning)
        if state.is_absent:
            raise TypeError("The text is None, so there is nothing to ask about. Pass a text.")
        return self.ask_state(state, questions, **options)

    def ask_state(
        self, state: State, questions: type[Questions] | Named, **options: Unpack[AskOptions]
    ) -> Answers[Any]:
        """``ask``, for input that has been read."""
        named = FrozenDict(read_questions(questions, options.get("extra"), options.get("inputs")))
        model = options.get("model")
        route = self._route_to(own_model(questions) if model is None else model)
        result_type = questions if isinstance(questions, type) else Answers
        request = RequestEvent(state, named, _frozen(options.get("metadata")))
        with self._announced(request):
            started = time.perf_counter()
            decided = route.decide(state, named)
            answers = _with_warnings(state, decided)
        seconds = time.perf_counter() - started
        result = result_type(answers, model=deciders(decided.values()), seconds=seconds)
        notify(ResultEvent(request, result), self._listeners)
        return result

    async def evaluate_async(
        self,
        text: object,
        criteria: Criteria,
        given: object = None,
        sources: object = None,
        **options: Unpack[EvaluateOptions],
    ) -> Judgment:
        """``evaluate`` in a worker thread, which leaves the event loop free."""
        from asyncio import to_thread

        return await to_thread(self.evaluate, text, criteria, given, sources, **options)

    @overload
    async def ask_async(
        self,
        text: object,
        questions: type[Q],
        given: object = None,
        sources: object = None,
        **options: Unpack[AskOptions],
    ) -> Q: ...
    @overload
    async def ask_async(
        self,
        text: object,
        questions: Named,
        given: object = None,
        sources: object = None,
        **options: Unpack[AskOptions],
    ) -> Answers[Any]: ...
    async def ask_async(
        self,
        text: object,
        questions: type[Questions] | Named,
        given: object = None,
        sources: object = None,
        **options: Unpack[AskOptions],
    ) -> Answers[Any]:
        """``ask`` in a worker thread, which leaves the event loop free."""
        from asyncio import to_thread

        return await to_thread(lambda: self.ask(text, questions, given, sources, **options))

    def _route_to(self, model: object) -> Route:
        if model is None or (spec := check_spec(model)) == self._settings.model:
            return self._route
        if self._settings.model is None and spec == self._route.name:
            return self._route
        # The judge's calibration was fitted for the judge's model, so another uses its own.
        calibration = self._settings.calibration is not False
        route = Route(replace(self._settings, model=spec, calibration=calibration))
        return self._other_routes.setdefault(spec, route) if isinstance(spec, str) else route

    @contextmanager
    def _announced(self, request: RequestEvent) -> Iterator[None]:
        notify(request, self._listeners)
        try:
            yield
        except Exception as error:
            notify(ErrorEvent(request, error), self._listeners)
            raise


def _frozen(metadata: object) -> Mapping[str, Any]:
    if not isinstance(metadata, Mapping | None):
        raise TypeError(f"metadata is a mapping, not {metadata!r}.")
    return FrozenDict(metadata or {})


def _with_warnings(state: State, decided: Mapping[str, Decided]) -> dict[str, Answer]:
    """Issue the warnings about the input and the answers, and keep both in the answers."""
    answers = {name: one.answer for name, one in decided.items()}
    if state.warnings:
        answers = {
            name: replace(answer, warnings=(*state.warnings, *answer.warnings))
            for name, answer in answers.items()
        }
    for message in dict.fromkeys(text for answer in answers.values() for text in answer.warnings):
        warn(message)
    return answers
