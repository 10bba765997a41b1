"""From a state and its questions to prompts, and from logits to uncalibrated answers.

A model names its readout, and each readout has a folder. The modules beside the folders serve
them all, so a change to what one of those returns changes the prompts of released models.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from localjudge.calibration import Calibration, build_answer, yes_no_answer
from localjudge.values.answers import Answer, RawLogits, YesNoAnswer
from localjudge.values.errors import ModelError
from localjudge.values.questions import Question
from localjudge.values.state import State

READOUTS = {
    ("patterns", 1): "localjudge.readout.patterns.reader:PatternReadout",
    ("conditions", 1): "localjudge.readout.conditions:ConditionsReadout",
    ("vision", 1): "localjudge.readout.vision:VisionReadout",
    ("multilingual", 1): "localjudge.readout.multilingual:MultilingualReadout",
}
"""By name and version, a class that takes a ``ModelSetup`` and is a ``Readout``."""
DEFAULT_READOUT = ("patterns", 1)
"""For a model that names none, such as a user's own file."""
VISION_READOUT = ("vision", 1)
"""For every request with images."""

SURE = 30.0
"""The log-odds of what a rule decides."""


class Memo(Protocol):
    """Strings that a readout keeps from call to call. Any of them may be forgotten."""

    def get(self, key: str, /) -> str | None:
        """The string under this key."""

    def __setitem__(self, key: str, value: str, /) -> None: ...


@dataclass(frozen=True)
class ModelSetup:
    """What a readout opens its runtime with, and what else its answers may depend on."""

    path: Path
    threads: int | None = None
    gpu_layers: int = 0
    calibration: Calibration | None = None
    """The model's shipped one, by which logits of different routes can be compared."""
    memo: Memo = field(default_factory=dict[str, str])
    projector: Path | None = None


class Readout(Protocol):
    """A loaded model with its way of reading. One is made for each call that the cache misses."""

    def read(
        self, state: State, questions: Sequence[Question], *, features: bool = False
    ) -> Iterable[Answer]:
        """An answer for each question, in order, that does not depend on the other questions.

        Each has its ``raw`` logits and no calibration, and so have its parts and claims. With
        ``features``, ``raw`` also holds what a calibration's head reads.
        """


def open_readout(readout: tuple[str, int], setup: ModelSetup) -> Readout:
    """The readout of this name and version, with its model loaded."""
    if readout not in READOUTS:
        raise ModelError(
            f"The model needs version {readout[1]} of the readout {readout[0]!r}, which this "
            "localjudge lacks. Upgrade localjudge."
        )
    module, _, name = READOUTS[readout].partition(":")
    opened: Readout = getattr(import_module(module), name)(setup)
    return opened


def prompt_version(readout: tuple[str, int]) -> str:
    """What calibrations, recordings and the cache call a readout."""
    name, version = readout
    # Files that users already have know the first readout by its version alone.
    return str(version) if name == "patterns" else f"{name}-{version}"


def by_rule(holds: bool, explanation: str, **details: Any) -> YesNoAnswer:
    """A yes or no that needs no model."""
    raw = RawLogits((SURE if holds else -SURE,), "rule", certain=True)
    return yes_no_answer(raw, explanation=explanation, **details)


def cannot_tell(why: str) -> YesNoAnswer:
    """Even odds, which satisfy neither a criterion nor its negation."""
    return yes_no_answer(RawLogits((0.0,), "rule", certain=True), explanation=why, warnings=(why,))


def even_odds(question: Question, labels: int, why: str) -> Answer:
    """The same for any type of question."""
    raw = RawLogits((0.0,) * labels, "rule", certain=True)
    return build_answer(question, raw, explanation=why, warnings=(why,))
