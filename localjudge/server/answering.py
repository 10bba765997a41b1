"""The served judge's replies."""

import logging
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import Any

from localjudge.backends.local import LocalModel
from localjudge.backends.protocol import describe
from localjudge.backends.wire import schema
from localjudge.backends.wire.replies import write_details, write_reply
from localjudge.calibration import ModelInfo
from localjudge.judging.base import BaseJudge
from localjudge.judging.route import Route
from localjudge.server.parsing import Work
from localjudge.server.refusals import RefusalError
from localjudge.values.answers import Answer
from localjudge.values.characters import printable
from localjudge.values.questions import YesNo
from localjudge.values.state import State

_log = logging.getLogger("localjudge.server")


class Answerer:
    """One model and its calibration, chosen when the server starts. No request changes them."""

    def __init__(self, judge: BaseJudge, *, even_odds: bool) -> None:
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
        found: dict[str, Answer] = {}
        for state, questions in work.groups:
            found |= self._route.decide(state, questions, with_hidden=work.with_hidden)
        answers = {name: found[name] for name in work.names}
        reply = write_reply(answers, self.info.name)
        if work.details:
            details = write_details(answers, self.info, with_hidden=work.with_hidden)
            return reply | {"localjudge": details}
        for name, answer in answers.items():
            if answer.abstained and not self._even_odds:
                why = answer.explanation or "It gives even odds."
                message = f"The judge cannot tell the answer to {name!r}. {why}"
                raise RefusalError(400, "cannot_tell", message)
        for warning in dict.fromkeys(text for one in answers.values() for text in one.warnings):
            _log.warning("%s", printable(warning))
        return reply
