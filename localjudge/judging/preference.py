"""Which of two texts meets a criterion better."""

from dataclasses import dataclass
from typing import Any

from localjudge.calibration import log_odds, raw_logits, sigmoid
from localjudge.values.verdicts import Status, Verdict


@dataclass(frozen=True)
class Preference:
    """The verdicts on two texts, each judged alone. It is true if ``a`` is the better one."""

    a: Verdict
    b: Verdict

    def __bool__(self) -> bool:
        return self.passed

    @property
    def probability(self) -> float:
        """P(a is better). It is 0.5 for a tie, and where the judge cannot tell of either text."""
        if self.a.answer.abstained or self.b.answer.abstained:
            return 0.5
        lead = _merit(self.a) - _merit(self.b)
        # From 0.5 up, 1 - p is exact, so swapping the texts loses no bit.
        better = sigmoid(abs(lead))
        return better if lead >= 0 else 1 - better

    @property
    def status(self) -> Status:
        """A pass if a is better, a failure if b is, and otherwise an abstention."""
        probability = self.probability
        return "abstain" if probability == 0.5 else "pass" if probability > 0.5 else "fail"

    @property
    def passed(self) -> bool:
        """Whether a is better. It may still fail the criterion: see ``a.passed``."""
        return self.status == "pass"

    @property
    def model(self) -> str | None:
        """The name of the model."""
        return self.a.model

    @property
    def calibration(self) -> str | None:
        """The verdicts' calibration. The probability does not depend on it, but for a head."""
        return self.a.calibration or self.b.calibration

    @property
    def tokens(self) -> int:
        """The tokens read for both texts."""
        return self.a.tokens + self.b.tokens

    @property
    def seconds(self) -> float:
        """The time taken for both texts."""
        return self.a.seconds + self.b.seconds

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data."""
        names = ("probability", "status", "passed", "model", "calibration", "tokens", "seconds")
        own = {name: getattr(self, name) for name in names}
        return own | {"a": self.a.to_dict(), "b": self.b.to_dict()}


def _merit(verdict: Verdict) -> float:
    """Raw log-odds, which a calibration may flatten into ties. A head is there to reorder them."""
    raw = raw_logits(verdict.answer)
    odds = -raw.logits[0] if raw.negated else raw.logits[0]
    if raw.features:
        odds = log_odds(verdict.probability)
    return odds if verdict.expected else -odds
