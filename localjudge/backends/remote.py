"""A model behind a ``/v1/systemone`` server: ours, Ollama, llama-server or TypeSafe."""

import re
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from localjudge.backends import schema
from localjudge.backends.address import read_address
from localjudge.backends.endpoint import Endpoint, Reply
from localjudge.backends.protocol import by_context, no_features, shown_state
from localjudge.backends.wire import read_reply, write_question, write_state
from localjudge.calibration import ModelInfo, raw_logits
from localjudge.values.answers import Answer
from localjudge.values.data import Json
from localjudge.values.files import first_problem
from localjudge.values.questions import Question
from localjudge.values.state import State

__tracebackhide__ = True

MAX_QUESTIONS = 64
"""In one request. Ollama takes no more."""


class RemoteModel:
    """A ``DecisionModel`` on a server. ``Judge(url)`` makes one with the defaults."""

    reads_images = True

    def __init__(
        self,
        url: str,
        model: str | None = None,
        *,
        api_key: str | None = None,
        timeout: float | None = None,
        retries: int | None = None,
    ) -> None:
        """Nothing is sent yet. What is ``None`` comes from the URL's query, or is the default."""
        at = read_address(url)
        self._model = at.model if model is None else model
        if at.chat:
            raise ValueError("A chat+http URL is for ChatModel. Leave out chat+.")
        if self._model is not None and not (isinstance(self._model, str) and self._model.strip()):
            raise ValueError(f"model is the name of a model on the server, not {self._model!r}.")
        self._endpoint = Endpoint(at, api_key, timeout, retries)
        self._root = at.base.removesuffix(schema.DECIDE_PATH).removesuffix("/v1")
        self._info: ModelInfo | None = None
        self._served: ModelInfo | None = None
        self.name = self._root + (f"?model={self._model}" if self._model else "")

    def __repr__(self) -> str:
        return f"RemoteModel({self.name!r})"

    def info(self) -> ModelInfo:
        """What a calibration is tied to. A localjudge server tells its weights and prompts."""
        if self._info is None:
            reply = self._endpoint.send(self._root + schema.MODELS_PATH, details=True)
            # Another server need not have this route.
            if reply.status == 401 or reply.transient or b'"localjudge"' in reply.content:
                self._served = self._served_model(self._endpoint.json(reply))
            self._info = self._served or ModelInfo(self._model or self._root)
        return self._info

    def decide(self, state: State, questions: Mapping[str, Question]) -> dict[str, Answer]:
        """Ask the server, and check that each answer fits its question."""
        answers: dict[str, Answer] = {}
        for shown, group in by_context(state, questions):
            for start in range(0, len(group), MAX_QUESTIONS):
                batch = list(group)[start : start + MAX_QUESTIONS]
                # Some servers show a question's name to their model, so the names stay here.
                sent = {f"q{n}": questions[name] for n, name in enumerate(batch, len(answers) + 1)}
                answers |= zip(batch, self._ask(shown, sent).values(), strict=True)
        return {name: answers[name] for name in questions}

    def read_features(self, state: State, question: Question) -> tuple[float, ...]:
        """What a calibration's head reads. Only a localjudge server sends it."""
        if not self._is_ours():
            raise no_features(self)
        answers = self._ask(shown_state(state, question), {"q1": question}, localjudge_hidden=True)
        return raw_logits(answers["q1"]).features

    def _ask(
        self, shown: State, questions: Mapping[str, Question], **extra: object
    ) -> dict[str, Answer]:
        """Questions that all name the same context, or none."""
        endpoint, first = self._endpoint, next(iter(questions.values()))
        context = getattr(first, "context", None)
        content = write_state(shown)
        if context is not None and self._is_ours():
            extra["localjudge_context"] = context
        foreign = bool(shown.images) and not self._is_ours()
        if shown.images:
            urls = (image.data_url() if foreign else image.file_url() for image in shown.images)
            extra["images"] = [url.partition(",")[2] for url in urls]
        # Reasoning that is still here was asked for, and must not be set aside there.
        if "<think>" in repr(content) and self._is_ours():
            extra["localjudge_reasoning"] = True
        started = time.perf_counter()
        sent = self._send(content, questions, extra)
        if sent.status == 413 and len(questions) > 1:  # Ollama takes 64 KiB.
            items, half = list(questions.items()), len(questions) // 2
            return self._ask(shown, dict(items[:half])) | self._ask(shown, dict(items[half:]))
        data = endpoint.json(sent)
        seconds = time.perf_counter() - started
        served = self._served_model(data)
        if self._served and served != self._served:
            raise endpoint.error(
                f"no longer serves {self._served}, to which calibrations and recordings are tied. "
                "Serve that model again, or make a new judge"
            )
        try:
            reply = schema.DecideReply.model_validate(data)
            used = {"reference": shown.reference, "context": context}
            for name, value in used.items():
                if value is not None and reply.localjudge and name not in reply.localjudge.reads:
                    raise endpoint.error(f"runs a localjudge that takes no {name}. Upgrade it")
            model = endpoint.quote(served.name if served else reply.model or self.name)
            answers = read_reply(reply, questions, model=model, seconds=seconds)
            unsure = (f"{self.name} was sent the images, and does not say if it read them.",)
            return {
                name: replace(answer, warnings=answer.warnings + unsure * foreign)
                for name, answer in answers.items()
            }
        except ValueError as error:
            problem = endpoint.quote(first_problem(error)).rstrip(".")
        raise endpoint.error(f"sent a reply that does not fit the request: {problem}")

    def _is_ours(self) -> bool:
        return self.info() is self._served

    def _send(
        self, state: Json, questions: Mapping[str, Question], extra: Mapping[str, object]
    ) -> Reply:
        url = self._root + schema.DECIDE_PATH
        request = {"model": self._model or schema.DEFAULT_MODEL, "state": state, **extra}
        whole, plain = (
            {name: write_question(question, plain=plain) for name, question in questions.items()}
            for plain in (False, True)
        )
        reply = self._endpoint.send(url, request | {"questions": whole}, details=True)
        if reply.status == 400 and plain != whole and re.search(b"criteria|descr", reply.content):
            return self._endpoint.send(url, request | {"questions": plain}, details=True)
        return reply

    def _served_model(self, data: Any) -> ModelInfo | None:
        """The model of a localjudge server, which answers to any name, or ``None`` for another."""
        details = data.get("localjudge") if isinstance(data, dict) else None
        if not isinstance(details, dict):
            return None
        if details.get("version") != schema.DETAILS_VERSION:
            raise self._endpoint.error("runs a newer localjudge. Upgrade localjudge here")
        try:
            served = ModelInfo(**dict(schema.ServedModel.model_validate(details.get("model"))))
        except ValidationError:
            served = None
        if served is None:
            raise self._endpoint.error("sent details that do not name its model")
        if self._model not in (None, served.name, schema.DEFAULT_MODEL):
            raise self._endpoint.error(
                f"serves {self._endpoint.quote(served.name)}, not {self._model}. "
                "Leave the model out, or start the server with that one"
            )
        return served
