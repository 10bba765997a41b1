"""The one tree of results, which checks return and messages, reports and adapters show."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, Any, Literal, Self, get_args

from localjudge.values.answers import Answer, ChoiceAnswer, Claim, ScoreAnswer, YesNoAnswer
from localjudge.values.characters import as_text
from localjudge.values.questions import Question
from localjudge.values.state import State
from localjudge.values.verdicts import Status, Verdict

_DETAILS = ("sentence", "warnings", "model", "calibration", "tokens", "seconds", "cached")


class _Live:
    """Marks a field that holds an object of this process, which no report file can give."""

    @staticmethod
    def __get_pydantic_core_schema__(*_: object) -> dict[str, str]:
        return {"type": "none"}


@dataclass(frozen=True)
class Subject:
    """A judged text and its context, as the plain data that ``Judge.evaluate`` takes."""

    text: Any
    given: str | tuple[dict[str, Any], ...] | None = None
    """A string, or OpenAI-style messages."""
    sources: tuple[str, ...] | None = None
    reference: str | None = None
    images: tuple[dict[str, str], ...] = ()
    """Each has its "key", a smaller "preview" as a data URL, and the "path" of its file if any."""


@dataclass(frozen=True)
class CheckResult:
    """What a check found, a verdict, or the answer to a question. It is true if it passed."""

    name: str
    """The criterion, the question, or what the check is called."""
    status: Status
    score: float | None = None
    """From 0 to 1, and higher is better: for a criterion, P(the requirement is met)."""
    reasoning: str | None = None
    checks: tuple["CheckResult", ...] = ()
    """The sub-checks that ran. They may hold failures under a pass, as in ``any_of``."""
    _: KW_ONLY
    skipped: tuple[str, ...] = ()
    """The names of the sub-checks that did not run, because the outcome was already settled."""
    kind: Literal["criterion", "question", "conversation", "check"] = "check"
    threshold: float | None = None
    expected: bool = True
    satisfied_when: str | None = None
    not_satisfied_when: str | None = None
    context: tuple[str, ...] | None = None
    """The context that the criterion named."""
    parts: tuple["CheckResult", ...] = ()
    """A result for each condition of a rubric."""
    any_of: int | None = None
    """Among the parts of a rubric, those with the same number are alternatives."""
    claims: tuple[Claim, ...] = ()
    sentence: str | None = None
    """The sentence of the text that decided a grounding verdict."""
    corrected: bool = False
    """Whether a user's correction stands in place of the judge's verdict."""
    warnings: tuple[str, ...] = ()
    probabilities: Mapping[str, float] | None = None
    """For a question, the probability of each option or level."""
    model: str | None = None
    calibration: str | None = None
    tokens: int = 0
    seconds: float = field(default=0.0, compare=False)
    cached: bool = field(default=False, compare=False)
    subject: Subject | None = field(default=None, repr=False)
    """In a report, what was checked. ``None`` stands for that of the check or case above."""
    turn: int | None = None
    """In a report, under a conversation, the index of the message that was checked."""

    verdict: Annotated[Verdict | None, _Live] = field(default=None, repr=False)
    """Set where a model has just judged one criterion. Its status is the same as this result's."""
    state: Annotated[State | None, _Live] = field(default=None, repr=False)
    """What was checked, if not the same as for the result above, such as a file's content."""
    error: Annotated[BaseException | None, _Live] = field(default=None, compare=False, repr=False)
    """What was raised, in the result of the check that broke."""
    needs_all: bool = field(default=False, compare=False, repr=False)
    """Whether every sub-check had to pass."""

    def __post_init__(self) -> None:
        if self.status not in get_args(Status):
            raise ValueError(f"A status is one of {get_args(Status)}, not {self.status!r}.")
        if self.score is not None and not 0 <= self.score <= 1:
            raise ValueError(f"A score is a number from 0 to 1, not {self.score!r}.")
        object.__setattr__(self, "checks", tuple(self.checks))

    @classmethod
    def from_verdict(cls, verdict: Verdict) -> Self:
        """A verdict as a leaf of the tree."""
        return cls(
            verdict.criterion if verdict.expected else f"not: {verdict.criterion}",
            verdict.status,
            verdict.pass_probability,
            verdict.explanation or "",
            kind="criterion",
            threshold=verdict.threshold,
            expected=verdict.expected,
            satisfied_when=verdict.satisfied_when,
            not_satisfied_when=verdict.not_satisfied_when,
            context=verdict.context,
            parts=tuple(map(cls.from_verdict, verdict.parts)),
            any_of=verdict.any_of,
            claims=verdict.claims,
            corrected=verdict.corrected,
            verdict=verdict,
            **{name: getattr(verdict, name) for name in _DETAILS},
        )

    @classmethod
    def from_answer(cls, question: Question, answer: Answer) -> Self:
        """An answer as a leaf. It passes, since it says nothing of what the answer should be."""
        return cls(
            as_text(question.instructions),
            "pass",
            reasoning=answer.explanation,
            kind="question",
            probabilities=shares(answer),
            parts=tuple(map(cls.from_verdict, parts_of(answer))),
            claims=getattr(answer, "claims", ()),
            **{name: getattr(answer, name) for name in _DETAILS},
        )

    def __bool__(self) -> bool:
        return self.passed

    @property
    def passed(self) -> bool:
        """Whether the check passed. An abstention or an error is never a pass."""
        return self.status == "pass"

    @property
    def criterion(self) -> str:
        """The criterion as it was written, whatever its check is called."""
        return self.name if self.verdict is None else self.verdict.criterion

    @property
    def renamed(self) -> bool:
        """Whether this is a criterion to which the user gave a name."""
        return self.name not in (self.criterion, f"not: {self.criterion}")

    @property
    def title(self) -> str:
        """The name, with the way in which a criterion was required."""
        return self.name if self.expected or self.renamed else f"must not satisfy: {self.criterion}"

    @property
    def probability(self) -> float | None:
        """For a criterion, P(the text satisfies it), whichever way it was required to."""
        if self.kind != "criterion" or self.score is None:
            return None
        return self.score if self.expected else 1 - self.score

    @property
    def margin(self) -> float | None:
        """How far the score lies above its threshold, if it has one."""
        if self.score is None or self.threshold is None:
            return None
        return self.score - self.threshold

    @property
    def failed_parts(self) -> tuple["CheckResult", ...]:
        """The parts behind a failure: those that fail with no alternative, or else the weakest.

        Where the text must not satisfy the criterion, those that hold, or else the strongest.
        """
        if self.passed:
            return ()
        if not self.expected:
            strongest = sorted(self.parts, key=lambda part: part.score or 0)[-1:]
            return tuple([part for part in self.parts if part.passed] or strongest)
        met = {part.any_of for part in self.parts if part.passed} - {None}
        needed = [part for part in self.parts if part.passed or part.any_of not in met]
        weakest = sorted(needed, key=lambda part: part.score or 0)[:1]
        return tuple([part for part in needed if not part.passed] or weakest)

    @property
    def failed_claims(self) -> tuple[Claim, ...]:
        """The claims behind a failure: those under the threshold, or else the weakest."""
        if self.passed or not self.expected:
            return ()
        least = self.threshold or 0.5
        failed = [c for c in self.claims if c.probability < least or c.probability == 0.5]
        weakest = [] if self.parts else sorted(self.claims, key=lambda c: c.probability)[:1]
        return tuple(failed or weakest)

    def walk(self) -> Iterator["CheckResult"]:
        """This result, then every sub-check below it, depth first."""
        yield self
        for check in self.checks:
            yield from check.walk()

    def find(self, name: str) -> "CheckResult":
        """The first result with this name, at any depth."""
        for result in self.walk():
            if result.name == name:
                return result
        names = [result.name for result in self.walk()]
        raise KeyError(f"No check named {name!r} ran. Those that did are {names}.")

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data. Its parts and claims are in its verdict, if it has one."""
        data: dict[str, Any] = {
            "name": self.name,
            "status": self.status,
            "passed": self.passed,
            "score": self.score,
            "reasoning": self.reasoning or "",
            "checks": [check.to_dict() for check in self.checks],
            "skipped": list(self.skipped),
            "verdict": None if self.verdict is None else self.verdict.to_dict(),
        }
        if self.verdict is None and self.parts:
            data["parts"] = [part.to_dict() for part in self.parts]
        if self.verdict is None and self.claims:
            data["claims"] = [claim.to_dict() for claim in self.claims]
        return data


def parts_of(answer: Answer) -> tuple[Verdict, ...]:
    """Where a question is a rubric, whether each of its lines is more likely honoured than not."""
    return Verdict("", "pass", 0.5, answer).parts if isinstance(answer, YesNoAnswer) else ()


def shares(answer: Answer) -> Mapping[str, float]:
    """The probability of each option, level or side, by its name."""
    if isinstance(answer, ChoiceAnswer):
        return dict(answer.probabilities)
    if isinstance(answer, ScoreAnswer):
        names = answer.levels or tuple(answer.probabilities)
        return {as_text(names[index]): share for index, share in answer.probabilities.items()}
    return {"yes": answer.probability, "no": 1 - answer.probability}
