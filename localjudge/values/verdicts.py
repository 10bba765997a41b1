"""The outcome of judging a text: a verdict for each criterion, and the judgment that holds them."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from localjudge.values.answers import Claim, YesNoAnswer
from localjudge.values.state import State

Status: TypeAlias = Literal["pass", "fail", "abstain", "error"]

_WORST_FIRST: tuple[Status, ...] = ("error", "fail", "abstain", "pass")


def status_of(answer: YesNoAnswer, expected: bool, threshold: float) -> Status:
    """Whether an answer meets a requirement. Exactly 0.5 meets neither it nor its opposite."""
    if answer.abstained:
        return "abstain"
    probability = answer.probability if expected else 1 - answer.probability
    return "pass" if probability >= threshold else "fail"


@dataclass(frozen=True)
class Verdict:
    """Whether a text meets one criterion."""

    criterion: str
    status: Status
    threshold: float
    answer: YesNoAnswer
    expected: bool = True
    """``False`` if the text was required not to satisfy the criterion."""
    satisfied_when: str | None = None
    not_satisfied_when: str | None = None
    any_of: int | None = field(default=None, kw_only=True)
    """Among the parts of a rubric, those with the same number are alternatives."""
    context: tuple[str, ...] | None = field(default=None, kw_only=True)
    """The context that the criterion named, or ``None`` if the judge decided."""
    overruled: "Verdict | None" = field(default=None, kw_only=True, repr=False)
    """The judge's own verdict, if this one is a user's correction of it."""

    def __bool__(self) -> bool:
        return self.passed

    @property
    def passed(self) -> bool:
        """Whether the requirement is met. An abstention is never a pass."""
        return self.status == "pass"

    @property
    def corrected(self) -> bool:
        """Whether a file of corrections gave this verdict in place of the judge's."""
        return self.overruled is not None

    @property
    def satisfied(self) -> bool:
        """Whether the text satisfies the criterion, whichever way it was required to."""
        if self.expected:
            return self.passed
        return self.status == "fail" and self.probability >= self.threshold

    @property
    def probability(self) -> float:
        """P(the text satisfies the criterion), whichever way it was required to."""
        return self.answer.probability

    @property
    def pass_probability(self) -> float:
        """What is compared with the threshold: 1 - probability for ``does_not_satisfy``."""
        return self.probability if self.expected else 1 - self.probability

    @property
    def parts(self) -> tuple["Verdict", ...]:
        """A verdict for each condition of a rubric. It passes if that line is honoured."""
        return tuple(
            Verdict(
                part.criterion,
                status_of(part.answer, part.expected, self.threshold),
                self.threshold,
                part.answer,
                part.expected,
                any_of=part.any_of,
            )
            for part in self.answer.parts
        )

    @property
    def failed_parts(self) -> tuple["Verdict", ...]:
        """The parts that do not pass, less those that have an alternative which does.

        Where the text must not satisfy the criterion, the parts that hold, unless it passed.
        """
        parts = self.parts
        if not self.expected:
            return () if self.passed else tuple(part for part in parts if part.passed)
        met = {part.any_of for part in parts if part.passed} - {None}
        return tuple(part for part in parts if not part.passed and part.any_of not in met)

    @property
    def claims(self) -> tuple[Claim, ...]:
        """For grounding, each claim of the text with its probability and evidence."""
        return self.answer.claims

    @property
    def explanation(self) -> str | None:
        """Why the answer is what it is, where that is known."""
        return self.answer.explanation

    @property
    def sentence(self) -> str | None:
        """The sentence of the text that decided a grounding verdict."""
        return self.answer.sentence

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons to doubt the verdict."""
        return self.answer.warnings

    @property
    def model(self) -> str | None:
        """The name of the model."""
        return self.answer.model

    @property
    def calibration(self) -> str | None:
        """The name of the calibration that was applied, or ``None`` if there was none."""
        return self.answer.calibration

    @property
    def tokens(self) -> int:
        """The tokens read to find the answer."""
        return self.answer.tokens

    @property
    def seconds(self) -> float:
        """The time taken to find the answer."""
        return self.answer.seconds

    @property
    def cached(self) -> bool:
        """Whether the answer came from the cache."""
        return self.answer.cached

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data."""
        answer = self.answer.to_dict()
        del answer["type"], answer["abstained"]
        answer["parts"] = [part.to_dict() for part in self.parts]
        answer["claims"] = [claim.to_dict() for claim in self.claims]
        if self.any_of is not None:
            answer["any_of"] = self.any_of
        if self.overruled is not None:
            answer |= {"corrected": True, "overruled": self.overruled.to_dict()}
        if self.context is not None:
            answer["context"] = list(self.context)
        return {
            "criterion": self.criterion,
            "status": self.status,
            "passed": self.passed,
            "satisfied": self.satisfied,
            "expected": self.expected,
            "threshold": self.threshold,
            "satisfied_when": self.satisfied_when,
            "not_satisfied_when": self.not_satisfied_when,
        } | answer


@dataclass(frozen=True)
class Judgment:
    """The verdicts on one text, in the order of the criteria. It is true if all of them pass."""

    verdicts: tuple[Verdict, ...]
    state: State = field(repr=False)
    model: str
    seconds: float = field(default=0.0, compare=False)
    description: str | None = None

    def __post_init__(self) -> None:
        if not self.verdicts:
            raise ValueError("A judgment needs at least one verdict.")

    def __bool__(self) -> bool:
        return self.passed

    @property
    def passed(self) -> bool:
        """Whether every verdict is a pass."""
        return self.status == "pass"

    @property
    def status(self) -> Status:
        """The worst status among the verdicts: error, then fail, abstain and pass."""
        return min((verdict.status for verdict in self.verdicts), key=_WORST_FIRST.index)

    @property
    def failures(self) -> tuple[Verdict, ...]:
        """The verdicts that are not a pass."""
        return tuple(verdict for verdict in self.verdicts if not verdict.passed)

    @property
    def calibration(self) -> str | None:
        """The names of the calibrations that were applied, or ``None`` if there was none."""
        return ", ".join(sorted({v.calibration for v in self.verdicts if v.calibration})) or None

    @property
    def tokens(self) -> int:
        """The tokens read for all verdicts."""
        return sum(verdict.tokens for verdict in self.verdicts)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, with the text and its context."""
        return {
            "status": self.status,
            "passed": self.passed,
            "verdicts": [verdict.to_dict() for verdict in self.verdicts],
            "model": self.model,
            "calibration": self.calibration,
            "tokens": self.tokens,
            "seconds": self.seconds,
            "description": self.description,
        } | self.state.keyed()
