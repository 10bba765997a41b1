"""What a model says to each type of question."""

import enum
import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, Self, TypeAlias, TypeVar, cast

from localjudge.values.data import FrozenDict, Json
from localjudge.values.errors import JudgeError

K = TypeVar("K")

# Servers round their probabilities, so a sum is seldom exactly 1.
_SUM_TOLERANCE = 0.02
_PART_DETAILS = ("explanation", "sentence", "model", "calibration", "tokens")


@dataclass(frozen=True)
class RawLogits:
    """The uncalibrated numbers behind an answer, from which a calibration is fitted."""

    logits: tuple[float, ...]
    """Yes/no: the log-odds of the positive form. Otherwise one for each option or level."""
    reading: str = "direct"
    """The route by which the question was read. Each route has a fit of its own."""
    negated: bool = False
    """The question was negative, so the answer is 1 - P(positive form)."""
    certain: bool = False
    """A rule decided, not the model, so no calibration applies."""
    features: tuple[float, ...] = field(default=(), repr=False, compare=False)
    """What a calibration's head reads. Empty unless the criterion has one."""

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data."""
        fields = {name: value for name, value in vars(self).items() if name != "features"}
        return fields | {"logits": list(self.logits)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """The logits that ``to_dict`` wrote."""
        logits = tuple(map(float, data["logits"]))
        if not logits or not all(map(math.isfinite, logits)):
            raise ValueError(f"Logits are one or more finite numbers, not {logits}.")
        return cls(**{**data, "logits": logits})


@dataclass(frozen=True)
class Claim:
    """One statement of a text, and the probability that the sources support it."""

    sentence: str
    probability: float
    source: int | None = None
    """The zero-based index of the passage that supports or contradicts it."""
    evidence: str | None = None
    """A quotation from that passage."""
    raw: RawLogits | None = field(default=None, kw_only=True, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not (isinstance(self.sentence, str) and isinstance(self.evidence, str | None)):
            raise TypeError("A claim's sentence and its evidence are strings.")
        _check_index(self.source, "A claim's source")
        object.__setattr__(self, "probability", _probability(self.probability))

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data."""
        return vars(self) | {"raw": self.raw and self.raw.to_dict()}


@dataclass(frozen=True)
class Part:
    """One condition of a rubric, and the probability that the text does what it says."""

    criterion: str
    expected: bool
    """``False`` for a prohibition."""
    answer: "YesNoAnswer"
    any_of: int | None = None
    """Parts with the same number are alternatives: one of them is enough."""

    def __post_init__(self) -> None:
        kinds = ((self.criterion, str), (self.expected, bool), (self.answer, YesNoAnswer))
        if not all(isinstance(value, kind) for value, kind in kinds):
            raise TypeError("A part is a string, True or False, and a YesNoAnswer.")
        _check_index(self.any_of, "A part's any_of")

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data. It holds no time, so it is the same on each run."""
        answer = self.answer.to_dict()
        kept = {name: answer[name] for name in ("probability", "raw", *_PART_DETAILS)}
        return vars(self) | {"answer": kept | write_breakdown(self.answer)}


@dataclass(frozen=True, kw_only=True, eq=False)
class _Answer:
    explanation: str | None = field(default=None, repr=False)
    sentence: str | None = field(default=None, repr=False)
    """The sentence of the text that decided the answer."""
    warnings: tuple[str, ...] = field(default=(), repr=False)
    raw: RawLogits | None = field(default=None, repr=False)
    model: str | None = field(default=None, repr=False)
    calibration: str | None = field(default=None, repr=False)
    """The name of the calibration that was applied, or ``None`` if there was none."""
    tokens: int = field(default=0, repr=False)
    """The tokens read to find the answer, also when it then came from the cache."""
    seconds: float = field(default=0.0, repr=False)
    cached: bool = field(default=False, repr=False)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "An answer is neither true nor false. Compare it: `answer.probability >= 0.8`, "
            '`answer == "billing"` or `answer >= "Angry"`.'
        )

    @property
    def abstained(self) -> bool:
        """Whether the judge cannot tell, and so gives even odds."""
        return self.raw is not None and self.raw.certain and len(set(self.raw.logits)) == 1

    def _refuse_if_abstained(self) -> None:
        """Even odds still have a first option and a mean level, which an assertion would pass."""
        if self.abstained:
            raise JudgeError(
                "The judge cannot tell, so it gives no option, level or score "
                f"(`answer.abstained` is true). {self.explanation or ''}".strip()
            )

    def _details(self) -> dict[str, Any]:
        return {
            "abstained": self.abstained,
            "explanation": self.explanation,
            "sentence": self.sentence,
            "warnings": list(self.warnings),
            "raw": self.raw.to_dict() if self.raw else None,
            "model": self.model,
            "calibration": self.calibration,
            "tokens": self.tokens,
            "seconds": self.seconds,
            "cached": self.cached,
        }


@dataclass(frozen=True, eq=False)
class YesNoAnswer(_Answer):
    """The probability of yes."""

    probability: float
    parts: tuple[Part, ...] = field(default=(), kw_only=True, repr=False)
    """The conditions of a rubric, in its order."""
    claims: tuple[Claim, ...] = field(default=(), kw_only=True, repr=False)
    """For grounding, the claims of the text, in its order."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "probability", _probability(self.probability))
        for name, kind in (("parts", Part), ("claims", Claim)):
            object.__setattr__(self, name, items := tuple(getattr(self, name)))
            if not all(isinstance(item, kind) for item in items):
                raise TypeError(f"Each of an answer's {name} is a {kind.__name__}.")

    @property
    def abstained(self) -> bool:
        """Whether the judge cannot tell, and so gives exactly 0.5."""
        return self.probability == 0.5

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str | numbers.Real):
            raise TypeError("A yes/no answer is a probability. Compare `answer.probability`.")
        return isinstance(other, YesNoAnswer) and self.probability == other.probability

    def __hash__(self) -> int:
        return hash(self.probability)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data."""
        fields = {"type": "yes_no", "probability": self.probability}
        return fields | self._details() | write_breakdown(self)


@dataclass(frozen=True, eq=False)
class ChoiceAnswer(_Answer):
    """A probability for each option. ``answer == "billing"`` compares the most probable one."""

    probabilities: Mapping[str, float]

    def __post_init__(self) -> None:
        object.__setattr__(self, "probabilities", _distribution(self.probabilities))

    @property
    def choice(self) -> str:
        """The most probable option. A tie goes to the first by name, whatever their order."""
        self._refuse_if_abstained()
        return self._mode

    @property
    def _mode(self) -> str:
        return min(self.probabilities, key=lambda name: (-self.probabilities[name], name))

    @property
    def margin(self) -> float:
        """The lead of the most probable option over the next."""
        second, first = sorted(self.probabilities.values())[-2:]
        return first - second

    @property
    def confidence(self) -> float:
        """0 when all options are equally probable, 1 when one is certain."""
        count = len(self.probabilities)
        return max(0.0, (count * max(self.probabilities.values()) - 1) / (count - 1))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str | enum.Enum):
            # With a misspelt name, `!=` would pass for ever.
            if (name := _plain(other)) not in self.probabilities:
                raise ValueError(f"{other!r} is not an option. Use {list(self.probabilities)}.")
            return self.choice == name
        return isinstance(other, ChoiceAnswer) and self.probabilities == other.probabilities

    def __hash__(self) -> int:
        return hash(self._mode)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data."""
        return {
            "type": "choice",
            "choice": None if self.abstained else self.choice,
            "probabilities": dict(self.probabilities),
            "margin": self.margin,
            "confidence": self.confidence,
        } | self._details()


@dataclass(frozen=True, eq=False, init=False)
class ScoreAnswer(_Answer):
    """A probability for each level. ``answer >= "Angry"`` compares the most probable one."""

    probabilities: Mapping[int, float]
    levels: tuple[Json, ...]

    def __init__(
        self,
        probabilities: Mapping[int, float] | Sequence[float],
        levels: Sequence[Json] = (),
        **details: Any,
    ) -> None:
        """``levels`` may be left out by a model: the judge takes them from the question."""
        super().__init__(**details)
        if not isinstance(probabilities, Mapping):
            probabilities = dict(enumerate(probabilities))
        indices = range(len(probabilities))
        if set(probabilities) != set(indices) or len(levels) not in (0, len(indices)):
            raise ValueError("A score needs one probability for each level, indexed from 0.")
        ordered = {index: probabilities[index] for index in indices}
        object.__setattr__(self, "probabilities", _distribution(ordered))
        object.__setattr__(self, "levels", tuple(levels))

    @property
    def score(self) -> float:
        """The expected zero-based level."""
        self._refuse_if_abstained()
        return math.fsum(index * share for index, share in self.probabilities.items())

    @property
    def index(self) -> int:
        """The index of the most probable level. A tie goes to the lowest."""
        self._refuse_if_abstained()
        return self._mode

    @property
    def _mode(self) -> int:
        return max(self.probabilities, key=self.probabilities.__getitem__)

    @property
    def level(self) -> Json:
        """The most probable level."""
        return self.levels[self.index] if self.levels else self.index

    @property
    def confidence(self) -> float:
        """1 when one level is certain, 0 when the spread around it is that of a blind guess."""
        count, mode = len(self.probabilities), self._mode
        spread = math.fsum(p * abs(index - mode) for index, p in self.probabilities.items())
        blind = math.fsum(abs(index - (count - 1) / 2) for index in range(count)) / count
        return max(0.0, 1 - spread / blind)

    def _lead_over(self, level: object) -> int:
        other = self._index_of(_plain(level))
        return self.index - other

    def _index_of(self, level: object) -> int:
        if level in self.levels:
            return self.levels.index(level)
        if type(level) is int and level in self.probabilities:
            return level
        raise ValueError(
            f"{level!r} is not a level. Use one of {list(self.levels)} or its index, "
            "or compare `answer.score` with a number."
        )

    def __eq__(self, other: object) -> bool:
        if isinstance(other, ScoreAnswer):
            return (self.probabilities, self.levels) == (other.probabilities, other.levels)
        if isinstance(other, str | int | float | enum.Enum) or other in self.levels:
            return self._lead_over(other) == 0
        return False

    def __hash__(self) -> int:
        return hash(self._mode)

    def __lt__(self, level: object) -> bool:
        return self._lead_over(level) < 0

    def __le__(self, level: object) -> bool:
        return self._lead_over(level) <= 0

    def __gt__(self, level: object) -> bool:
        return self._lead_over(level) > 0

    def __ge__(self, level: object) -> bool:
        return self._lead_over(level) >= 0

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data. As JSON has no integer keys, the levels' indices are strings."""
        return {
            "type": "score",
            "score": None if self.abstained else self.score,
            "level": None if self.abstained else self.level,
            "levels": list(self.levels),
            "probabilities": {str(index): p for index, p in self.probabilities.items()},
            "confidence": self.confidence,
        } | self._details()


Answer: TypeAlias = YesNoAnswer | ChoiceAnswer | ScoreAnswer


def write_breakdown(answer: Answer) -> dict[str, Any]:
    """An answer's "parts" and "claims" as JSON data, each only if there are any."""
    if not isinstance(answer, YesNoAnswer):
        return {}
    parts, claims = [p.to_dict() for p in answer.parts], [c.to_dict() for c in answer.claims]
    return {name: items for name, items in (("parts", parts), ("claims", claims)) if items}


def read_breakdown(data: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of a ``YesNoAnswer`` that ``write_breakdown`` wrote, or a ``ValueError``."""

    def raw(fields: Mapping[str, Any]) -> RawLogits | None:
        return RawLogits.from_dict(fields["raw"]) if fields.get("raw") else None

    def part(fields: Mapping[str, Any]) -> Part:
        given = fields["answer"]
        details = {name: given[name] for name in _PART_DETAILS if name in given}
        answer = YesNoAnswer(
            given["probability"], raw=raw(given), **details, **read_breakdown(given)
        )
        return Part(**{**fields, "answer": answer})

    try:
        parts = tuple(map(part, data.get("parts") or ()))
        claims = tuple(Claim(**{**one, "raw": raw(one)}) for one in data.get("claims") or ())
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"The parts or claims of an answer are malformed: {error!r}") from error
    return {name: items for name, items in (("parts", parts), ("claims", claims)) if items}


def _check_index(value: object, what: str) -> None:
    if value is not None and (type(value) is not int or value < 0):
        raise ValueError(f"{what} is None or a whole number from 0, not {value!r}.")


def _plain(name: object) -> object:
    """A question keeps the values of the enum that gave it its options or levels."""
    return name.value if isinstance(name, enum.Enum) else name


def _probability(value: object) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= cast(float, value) <= 1:
        raise ValueError(f"A probability is a number from 0 to 1, not {value!r}.")
    return float(value)


def _distribution(shares: Mapping[K, float]) -> FrozenDict[K, float]:
    checked = {key: _probability(share) for key, share in shares.items()}
    total = math.fsum(checked.values())
    if len(checked) < 2 or abs(total - 1) > _SUM_TOLERANCE:
        raise ValueError(f"Two or more probabilities must add up to 1, unlike {checked}.")
    if abs(total - 1) > 1e-9:
        checked = {key: share / total for key, share in checked.items()}
    return FrozenDict(checked)
