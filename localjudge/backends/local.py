"""A model on this machine: look in the cache, and hand what is missing to the model's readout."""

import functools
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from localjudge import store
from localjudge.backends.cache import Cache, CachedStrings, digest
from localjudge.backends.protocol import by_context, shown_state
from localjudge.calibration import Calibration, ModelInfo, build_answer, raw_logits
from localjudge.readout import (
    DEFAULT_READOUT,
    VISION_READOUT,
    ModelSetup,
    Readout,
    open_readout,
    prompt_version,
)
from localjudge.readout.size import check_size
from localjudge.store.locations import VISION_MODEL
from localjudge.store.sources import BuiltinModel
from localjudge.values.answers import Answer, RawLogits, read_breakdown, write_breakdown
from localjudge.values.errors import UnreadableImageError
from localjudge.values.questions import Question
from localjudge.values.state import State


class LocalModel:
    """A ``DecisionModel`` that runs here. It is loaded when an answer is not in the cache."""

    reads_images = True
    """Or refuses them."""

    def __init__(
        self,
        spec: str | None = None,
        *,
        cache: bool | Path = True,
        threads: int | None = None,
        gpu_layers: int = 0,
    ) -> None:
        self._source = source = store.resolve(spec or store.DEFAULT_MODEL)
        pin = source.pins.readout if isinstance(source, BuiltinModel) else None
        self._readout = (pin.name, pin.version) if pin else DEFAULT_READOUT
        self._threads = threads
        self._gpu_layers = gpu_layers
        folder = store.home() / "cache" if cache is True else cache
        self._cache = Cache(folder) if folder else None
        self._memos: dict[str, CachedStrings] = {}
        self.name = source.name

    def info(self) -> ModelInfo:
        """The weights and prompts to which a calibration is tied."""
        return ModelInfo(self.name, prompt_version(self._readout), self._source.identity())

    @functools.cached_property
    def calibration(self) -> Calibration | None:
        """The calibration that is shipped for this model, if there is one."""
        if not self._source.builtin:
            return None
        path = store.builtin_folder(self.name) / "calibration.json"
        if not path.exists():
            return None
        shipped = Calibration.load(path)
        shipped.check_fitted_for(self.info())
        return shipped

    def decide(self, state: State, questions: Mapping[str, Question]) -> dict[str, Answer]:
        """Answer each question from the model's logits, under its shipped calibration."""
        answers: dict[str, Answer] = {}
        for shown, group in by_context(state, questions):
            answers |= self._decide(shown, group)
        return {name: answers[name] for name in questions}

    def cached_answers(self, requests: Sequence[tuple[State, Question]]) -> list[Answer | None]:
        """For each request the answer that is in the cache, or ``None``: many in one look."""
        scope = self._scope()
        keys = [_key(self._context(scope, shown_state(state, q)), q) for state, q in requests]
        stored = self._cache.get(keys) if self._cache else {}
        return [
            self._answer(question, stored[key], cached=True) if key in stored else None
            for key, (_, question) in zip(keys, requests, strict=True)
        ]

    def read_features(self, state: State, question: Question) -> tuple[float, ...]:
        """The features that a calibration's head reads. The same pass caches the answer."""
        check_size(state := shown_state(state, question), [question])
        key = _key(self._context(self._scope(), state), question)
        own_key = digest(key.hex(), "features")
        if self._cache and (stored := self._cache.get([own_key])):
            return tuple(stored[own_key])
        (answer,) = self._open(state).read(state, [question], features=True)
        features = raw_logits(answer).features
        if self._cache:
            self._cache.put(key, _entry(answer))
            self._cache.put(own_key, features)
        return features

    def _decide(self, state: State, questions: Mapping[str, Question]) -> dict[str, Answer]:
        check_size(state, questions.values())
        context = self._context(self._scope(), state)
        keys = {name: _key(context, question) for name, question in questions.items()}
        stored = self._cache.get(keys.values()) if self._cache else {}
        answers = {
            name: self._answer(question, stored[keys[name]], cached=True)
            for name, question in questions.items()
            if keys[name] in stored
        }
        if missing := {name: questions[name] for name in questions if name not in answers}:
            readout = self._open(state)
            started = time.perf_counter()  # Loading the model is no part of one answer.
            for name, raw in zip(missing, readout.read(state, [*missing.values()]), strict=True):
                entry, seconds = _entry(raw), time.perf_counter() - started
                if self._cache:
                    self._cache.put(keys[name], entry)
                # Built from the entry, so that a cached answer is the same to the last bit.
                answers[name] = self._answer(missing[name], entry, seconds=seconds)
                started = time.perf_counter()
        return answers

    def _answer(self, question: Question, entry: Mapping[str, Any], **details: Any) -> Answer:
        return restore_entry(question, entry, self.calibration, model=self.name, **details)

    def _open(self, state: State) -> Readout:
        readout, source = VISION_READOUT if state.images else self._readout, self._source
        # A built-in model that is blind need not be downloaded to say so.
        may_see = readout == VISION_READOUT and (self._readout == readout or not source.builtin)
        if not (projector := source.tried_projector() if may_see else None) and state.images:
            raise UnreadableImageError(
                f"The model {self.name} reads only text, and there is an image. Name no model, or "
                f'add vision_model="{VISION_MODEL}". A GGUF needs its mmproj file, which an hf: '
                "name does not bring: download both into one folder, and pass the GGUF's path."
            )
        path, model = source.tried_path(), self._computation()
        memo = self._memos.setdefault(model, CachedStrings(self._cache, model))
        setup = ModelSetup(path, self._threads, self._gpu_layers, self.calibration, memo, projector)
        return open_readout(readout, setup)

    def _context(self, scope: str, state: State) -> str:
        seen = [VISION_READOUT, self._source.projector_identity()] if state.images else []
        return digest(scope, state.keyed(), *seen).hex()

    def _computation(self) -> str:
        """Stands for the weights, and for the code and the device that run them."""
        # The identity is asked for each time, since a user may write over a model's file.
        return digest(self._source.identity(), self._readout, _versions(), self._gpu_layers).hex()

    def _scope(self) -> str:
        """Stands for all that an answer depends on, apart from the state and the question."""
        fits = [fit.to_dict() for fit in self.calibration.fits] if self.calibration else []
        return digest(self._computation(), fits).hex()


def restore_entry(
    question: Question, entry: Mapping[str, Any], calibration: Calibration | None, **details: Any
) -> Answer:
    """The answer that an entry of the cache stands for."""
    raw = RawLogits(tuple(entry["logits"]), entry["reading"], entry["negated"], entry["certain"])
    details |= {name: entry[name] for name in ("explanation", "sentence", "tokens")}
    details |= {"warnings": tuple(entry["warnings"]), **read_breakdown(entry)}
    return build_answer(question, raw, calibration, **details)


def _entry(answer: Answer) -> dict[str, Any]:
    names = ("explanation", "sentence", "tokens", "warnings")
    details = {name: getattr(answer, name) for name in names}
    return raw_logits(answer).to_dict() | details | write_breakdown(answer)


def _key(context: str, question: Question) -> bytes:
    return digest(context, question.to_dict())


@functools.cache
def _versions() -> dict[str, str]:
    """The releases of the code behind a logit."""
    from importlib import metadata

    versions = {}
    for package in ("localjudge-llm", "llama-cpp-python", "onnxruntime"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
