"""Judge text with a small local model."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from localjudge.backends import DecisionModel
    from localjudge.calibration import Calibration
    from localjudge.judging import Judge
    from localjudge.judging.preference import Preference
    from localjudge.values.answers import (
        Answer,
        ChoiceAnswer,
        Claim,
        Part,
        ScoreAnswer,
        YesNoAnswer,
    )
    from localjudge.values.criteria import Criterion
    from localjudge.values.declarations import Answers, Questions, computed
    from localjudge.values.errors import (
        CalibrationError,
        InputTooLongError,
        JudgeError,
        JudgeWarning,
        ModelError,
        ModelNotInstalledError,
        UnreadableInputError,
    )
    from localjudge.values.questions import Choice, Question, Score, YesNo
    from localjudge.values.state import State
    from localjudge.values.verdicts import Judgment, Verdict

__all__ = [
    "Answer",
    "Answers",
    "Calibration",
    "CalibrationError",
    "Choice",
    "ChoiceAnswer",
    "Claim",
    "Criterion",
    "DecisionModel",
    "InputTooLongError",
    "Judge",
    "JudgeError",
    "JudgeWarning",
    "Judgment",
    "ModelError",
    "ModelNotInstalledError",
    "Part",
    "Preference",
    "Question",
    "Questions",
    "Score",
    "ScoreAnswer",
    "State",
    "UnreadableInputError",
    "Verdict",
    "YesNo",
    "YesNoAnswer",
    "computed",
]

# A name is imported when it is first used. pytest imports this package for its plugin in every
# project where it is installed, and those that never judge should not pay for it.
_MODULES = {
    "judging": ("Judge",),
    "judging.preference": ("Preference",),
    "backends": ("DecisionModel",),
    "calibration": ("Calibration",),
    "values.answers": ("Answer", "ChoiceAnswer", "Claim", "Part", "ScoreAnswer", "YesNoAnswer"),
    "values.criteria": ("Criterion",),
    "values.declarations": ("Answers", "Questions", "computed"),
    "values.errors": (
        "CalibrationError",
        "InputTooLongError",
        "JudgeError",
        "JudgeWarning",
        "ModelError",
        "ModelNotInstalledError",
        "UnreadableInputError",
    ),
    "values.questions": ("Choice", "Question", "Score", "YesNo"),
    "values.state": ("State",),
    "values.verdicts": ("Judgment", "Verdict"),
}

if not TYPE_CHECKING:  # A type checker that saw __getattr__ would accept any misspelt name.

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return globals().setdefault(
                    name, getattr(import_module(f"{__name__}.{module}"), name)
                )
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
