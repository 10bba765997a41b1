"""The judge: criteria to questions and answers to verdicts, with its settings and events."""

from localjudge.judging.events import ErrorEvent, Event, Listener, RequestEvent, ResultEvent
from localjudge.judging.judge import Judge
from localjudge.judging.settings import Settings

__all__ = ["ErrorEvent", "Event", "Judge", "Listener", "RequestEvent", "ResultEvent", "Settings"]
