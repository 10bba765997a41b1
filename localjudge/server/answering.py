"""From the body of a request to states and questions, and from those to the reply."""

import logging
import re
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter, ValidationError

from localjudge.backends import schema
from localjudge.backends.local import LocalModel
from localjudge.backends.protocol import describe
from localjudge.backends.wire import (
    read_question,
    read_state,
    write_details,
    write_reply,
)
from localjudge.calibration import ModelInfo
from localjudge.judging.judge import Judge
from localjudge.judging.route import Decided, Route, deciders
from localjudge.readout.render import render, render_message
from localjudge.server.admission import InvalidRequestError, RefusalError, invalid_fields
from localjudge.values.answers import Answer
from localjudge.values.characters import printable
from localjudge.values.data import is_blank, not_text
from localjudge.values.errors import JudgeError
from localjudge.values.files import read_json
from localjudge.values.images import Image, embedded_image
from localjudge.values.questions import Question, YesNo
from localjudge.values.state import State, make_state

_MEDIA_KEYS = ("assets", "audio", "audios", "documents", "files", "image", "videos")
_QUESTION: TypeAdapter[schema.WireQuestion] = TypeAdapter(schema.WireQuestion)


_CLAIM = re.compile(r"Does `text` satisfy: (.+)\?", re.DOTALL)
_GIVEN_KEYS = frozenset(
    "conversation given history input message messages prompt query question request user "
    "user_message".split()
)
_log = logging.getLogger("localjudge.server")


@dataclass(frozen=True)
class Work:
    """Questions by the state that they are about, and their names in the order of the request."""

    groups: list[tuple[State, dict[str, Question]]]
    names: list[str]
    details: bool
    with_features: bool


def parse(body: bytes, max_questions: int, details: bool) -> Work:
    """Check a request as a whole. ``details`` marks our own client, whose words stay as sent."""
    request = _validated(body, max_questions)
    questions: dict[str, Question] = {}
    claims: dict[str, Question] = {}
    place: tuple[str, ...] = ("state",)
    try:
        images = [embedded_image(item, f"image {n}") for n, item in enumerate(request.images, 1)]
        state = read_state(request.state, request.localjudge_reasoning)
        state = replace(state, images=(*state.images, *images))
        if state.is_absent:
            raise ValueError("The text is null, so there is nothing to ask about.")
        for name, sent in request.questions.items():
            place = ("questions", name)
            questions[name] = read_question(sent, request.localjudge_context)
            if not details and (claim := claim_question(request.state, questions[name])):
                claims[name] = claim
                del questions[name]
        groups = [(state, questions)] if questions else []
        if claims and isinstance(request.state, dict):
            place = ("state",)
            claimed = claim_state(request.state, request.localjudge_reasoning)
            groups.append((replace(claimed, images=(*claimed.images, *images)), claims))
    except JudgeError:
        raise
    except (TypeError, ValueError) as error:
        raise InvalidRequestError((place, str(error), "value_error")) from None
    return Work(groups, list(request.questions), details, details and request.localjudge_hidden)


def _validated(body: bytes, max_questions: int) -> schema.DecideRequest:
    try:
        data: Any = read_json(body)
    except ValueError as error:
        raise InvalidRequestError(((), f"Invalid JSON: {error}", "json_invalid")) from None
    if isinstance(data, dict):
        # Other keys are ignored, but a question about a picture must not be answered without it.
        if media := next((key for key in _MEDIA_KEYS if data.get(key)), None):
            raise not_text("the request", repr(media))
        if isinstance(asked := data.get("questions"), dict) and len(asked) > max_questions:
            message = (
                f"A request takes at most {max_questions} questions, and this one has {len(asked)}."
                " Split it, or start the server with a higher --max-questions."
            )
            raise InvalidRequestError((("questions",), message, "too_long"))
        # One by one, so that the errors of the first are all that is ever built.
        for name, question in asked.items() if isinstance(asked, dict) else ():
            try:
                _QUESTION.validate_python(question)
            except ValidationError as error:
                raise invalid_fields(error, "questions", name) from None
    try:
        return schema.DecideRequest.model_validate(data)
    except ValidationError as error:
        raise invalid_fields(error) from None


def claim_question(state: schema.Content, question: Question) -> YesNo | None:
    """The criterion, if the question is pytest-jev's "Does `text` satisfy: CLAIM?".

    It asks that of ``{"text": ..., **context}``. A small model would read that state as one text,
    and pass a claim that only the context meets.
    """
    if not (isinstance(state, dict) and "text" in state and isinstance(question, YesNo)):
        return None
    found = isinstance(question.instructions, str) and _CLAIM.fullmatch(question.instructions)
    if not found:
        return None

    def in_words(key: re.Match[str]) -> str:
        # The wording decides which context the model is shown, so it has to name that context.
        if key[1] not in state:
            return key[0]
        if key[1] == "text":
            return "the text"
        return "the user's question" if key[1] in _GIVEN_KEYS else "the sources"

    return YesNo(re.sub(r"(?:\bthe )?`([^`]+)`", in_words, found[1]), question.yes, question.no)


def claim_state(state: dict[str, Any], reasoning: bool) -> State:
    """The text, with what it replies to as given, and the rest of the context as sources."""
    if state["text"] is None:
        raise ValueError("The text is null, so there is nothing to ask about.")
    given, sources, images = [], [], list[Image]()
    rest = {key: value for key, value in state.items() if key != "text" and value is not None}
    for key, value in rest.items():
        if key in _GIVEN_KEYS:
            spoken = (
                make_state(value, reasoning=reasoning) if isinstance(value, dict | list) else None
            )
            turns = spoken.messages if spoken else ()
            images += spoken.images if spoken else ()
            given.append("\n".join(map(render_message, turns)) or render(value))
        elif not is_blank(value):
            parts = value if isinstance(value, list) else [value]
            sources += [render(part if key == "sources" else {key: part}) for part in parts]
    has_sources = bool(rest.keys() - _GIVEN_KEYS)
    context = "\n".join(given) or None, sources if has_sources else None
    return make_state(state["text"], *context, images=images, reasoning=reasoning)


class Answerer:
    """One model and its calibration, chosen when the server starts. No request changes them."""

    def __init__(self, judge: Judge, *, even_odds: bool) -> None:
        # Not through `ask`, whose warnings Python would remember, one for each text, for ever.
        self._route = Route(judge.settings)
        self._settings = judge.settings
        self._even_odds = even_odds
        self._started = date.today().isoformat()

    @cached_property
    def info(self) -> ModelInfo:
        """What is served."""
        return describe(self._route.model)

    def load(self) -> ModelInfo:
        """Do now whatever could fail for every request, or keep the first one waiting."""
        self._route.certified(question := YesNo("Is it a greeting?"))
        if isinstance(self._route.model, LocalModel):
            Route(replace(self._settings, cache=False)).decide(State("Hello."), {"": question})
        return self.info

    def models(self, details: bool) -> dict[str, Any]:
        """The reply to ``GET /v1/models``."""
        described = {
            self.info.name: "The model that answers every request.",
            schema.DEFAULT_MODEL: f"An alias of {self.info.name}.",
        }
        listed = [
            {"name": name, "description": description, "release_date": self._started}
            for name, description in described.items()
        ]
        return {"models": listed} | (
            {"localjudge": write_details({}, self.info)} if details else {}
        )

    def answer(self, work: Work) -> dict[str, Any]:
        """The reply to ``POST /v1/systemone``."""
        found: dict[str, Decided] = {}
        for state, questions in work.groups:
            found |= self._route.decide(state, questions, with_features=work.with_features)
        answers = {name: found[name].answer for name in work.names}
        reply = write_reply(answers, deciders(found[name] for name in work.names))
        if work.details:
            details = write_details(answers, self.info, with_features=work.with_features)
            return reply | {"localjudge": details}
        for name, answer in answers.items():
            if answer.abstained and not self._even_odds:
                why = answer.explanation or "It gives even odds."
                message = f"The judge cannot tell the answer to {name!r}. {why}"
                raise RefusalError(400, "cannot_tell", message)
        warned: list[State | Answer] = [*(state for state, _ in work.groups), *answers.values()]
        for warning in dict.fromkeys(text for one in warned for text in one.warnings):
            warning = warning.replace("reasoning=True", '"localjudge_reasoning": true')
            _log.warning("%s", printable(warning))
        return reply
