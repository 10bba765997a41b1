"""The maps from logits to probabilities, and how each is fitted to labelled rows.

Applying a map is plain Python. NumPy and SciPy are imported only when one is fitted.
"""

from __future__ import annotations

import bisect
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, ClassVar, TypeAlias

from localjudge.values.errors import CalibrationError

if TYPE_CHECKING:
    from numpy import float64
    from numpy.typing import ArrayLike, NDArray

    Floats = NDArray[float64]

_TEMPERATURES = (0.02, 50.0)
_HEAD_STRENGTHS = (100.0, 3.0, 0.5, 0.1, 0.02)
_HEAD_FREEDOM = 0.01
_HEAD_AXES = 256


# A probability of exactly 0 or 1 has no logit. It is read as this far from the end.
EPSILON = 1e-12


def sigmoid(logit: float) -> float:
    """The probability with these log-odds. It does not overflow."""
    if logit >= 0:
        return 1 / (1 + math.exp(-logit))
    odds = math.exp(logit)
    return odds / (1 + odds)


def log_odds(probability: float) -> float:
    """The inverse of ``sigmoid``, finite at 0 and 1."""
    return math.log(max(probability, EPSILON)) - math.log(max(1 - probability, EPSILON))


def softmax(logits: Sequence[float]) -> tuple[float, ...]:
    """Probabilities that are the same to the last bit in whatever order the logits come."""
    highest = max(logits)
    weights = [math.exp(logit - highest) for logit in logits]
    total = math.fsum(weights)
    return tuple(weight / total for weight in weights)


@dataclass(frozen=True)
class Platt:
    """P(yes) = sigmoid(slope * log-odds + intercept)."""

    method: ClassVar[str] = "platt"
    slope: float = 1.0
    intercept: float = 0.0

    def __post_init__(self) -> None:
        if not (math.isfinite(self.slope) and math.isfinite(self.intercept)):
            raise ValueError("The slope and the intercept must be finite.")
        object.__setattr__(self, "slope", float(self.slope))
        object.__setattr__(self, "intercept", float(self.intercept))

    def __call__(self, logit: float) -> float:
        return sigmoid(self.slope * logit + self.intercept)


@dataclass(frozen=True)
class Isotonic:
    """P(yes) along straight lines between points, and level beyond the first and the last."""

    method: ClassVar[str] = "isotonic"
    logits: tuple[float, ...]
    probabilities: tuple[float, ...]

    def __post_init__(self) -> None:
        xs, ys = tuple(map(float, self.logits)), tuple(map(float, self.probabilities))
        if not xs or len(xs) != len(ys) or not all(map(math.isfinite, xs)):
            raise ValueError("An isotonic map needs one probability for each finite logit.")
        if any(a >= b for a, b in pairwise(xs)) or not all(
            a <= b for a, b in pairwise((0, *ys, 1))
        ):
            raise ValueError("An isotonic map must rise, with probabilities from 0 to 1.")
        object.__setattr__(self, "logits", xs)
        object.__setattr__(self, "probabilities", ys)

    def __call__(self, logit: float) -> float:
        xs, ys = self.logits, self.probabilities
        right = bisect.bisect_right(xs, logit)
        if right in (0, len(xs)):
            return ys[min(right, len(ys) - 1)]
        left = right - 1
        share = (logit - xs[left]) / (xs[right] - xs[left])
        return min(ys[right], ys[left] + share * (ys[right] - ys[left]))


@dataclass(frozen=True)
class Head:
    """P(yes) = sigmoid(slope * log-odds + intercept + weights . features).

    Unlike the other maps it can change which text ranks higher. It suits one criterion only.
    """

    method: ClassVar[str] = "head"
    slope: float
    intercept: float
    weights: tuple[float, ...] = field(repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", tuple(map(float, self.weights)))
        numbers = (self.slope, self.intercept, *self.weights)
        if not self.weights or not all(map(math.isfinite, numbers)):
            raise ValueError("A head needs weights, and all its numbers must be finite.")

    def __call__(self, logit: float, features: Sequence[float]) -> float:
        if len(features) != len(self.weights):
            raise CalibrationError(
                "The calibration has a head for this criterion, which needs the features of a "
                "local model. Judge with that model, or calibrate again without --head."
            )
        terms = map(operator.mul, self.weights, features)
        return sigmoid(math.fsum([self.slope * logit, self.intercept, *terms]))


@dataclass(frozen=True)
class Temperature:
    """Probabilities = softmax(logits / temperature). It never changes which is the highest."""

    method: ClassVar[str] = "temperature"
    temperature: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.temperature < math.inf:
            raise ValueError("A temperature must be finite and above 0.")
        object.__setattr__(self, "temperature", float(self.temperature))

    def __call__(self, logits: Sequence[float]) -> tuple[float, ...]:
        return softmax([logit / self.temperature for logit in logits])


Map: TypeAlias = Platt | Isotonic | Head | Temperature

MAPS: dict[str, type[Map]] = {kind.method: kind for kind in (Platt, Isotonic, Head, Temperature)}


def fit_platt(
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    prior: Platt | None = None,
    strength: float = 1e-3,
) -> Platt:
    """Fit a slope and an intercept to log-odds and their 0/1 labels.

    This minimises the summed log loss plus ``strength / 2`` times the squared distance from
    ``prior``, which is no calibration unless given. The default strength only keeps the slope
    finite on separable rows. With few rows raise it: an unshrunk fit is then worse than none.
    """
    import numpy as np

    x, y = np.asarray(logits, dtype=float), np.asarray(labels, dtype=float)
    w = np.ones_like(x) if weights is None else np.asarray(weights, dtype=float)
    if x.ndim != 1 or not x.shape == y.shape == w.shape:
        raise ValueError("Pass one logit, one label and, if any, one weight for each row.")
    if not (np.isfinite(x).all() and np.isin(y, (0, 1)).all() and np.isfinite(w).all()):
        raise ValueError("Logits and weights must be finite, and labels 0 or 1.")
    if not strength > 0 or (w < 0).any():
        raise ValueError("The strength must be above 0, and no weight may be negative.")
    _binary_rows(x[w > 0], y[w > 0])

    prior = prior or Platt()
    centre = np.array([prior.slope, prior.intercept])
    design = np.column_stack([x, np.ones_like(x)])
    slope, intercept = _logistic(design, y, w, centre, np.full(2, strength))
    return Platt(float(slope), float(intercept))


def _logistic(design: Floats, y: Floats, w: Floats, centre: Floats, strength: Floats) -> Floats:
    """Logistic regression, with each coefficient drawn to its centre by its strength."""
    import numpy as np
    from scipy.optimize import minimize
    from scipy.special import expit

    def loss(theta: Floats) -> tuple[float, Floats]:
        z, pull = design @ theta, strength * (theta - centre)
        value = w @ (np.logaddexp(0, z) - y * z) + pull @ (theta - centre) / 2
        return float(value), design.T @ (w * (expit(z) - y)) + pull

    def hessian(theta: Floats) -> Floats:
        p = expit(design @ theta)
        return np.asarray((design.T * (w * p * (1 - p))) @ design + np.diag(strength))

    # From zero, where no row is saturated.
    start = np.zeros(len(centre))
    return np.asarray(
        minimize(loss, start, method="trust-exact", jac=True, hess=hessian, tol=1e-8).x
    )


def fit_isotonic(logits: ArrayLike, labels: ArrayLike) -> Isotonic:
    """Fit the rising curve nearest to 0/1 labels. Under about 1,000 rows it is worse than Platt's.

    It runs through the middle of each step of the isotonic regression, so that it keeps texts in
    their order, and stops short of 0 and 1, which no number of labels can show.
    """
    import numpy as np
    from scipy.optimize import isotonic_regression

    x, y = _binary_rows(logits, labels)
    values, places = np.unique(x, return_inverse=True)
    counts = np.bincount(places).astype(float)
    yeses = np.bincount(places, y)
    starts = isotonic_regression(yeses / counts, weights=counts).blocks[:-1]
    sizes, yeses, totals = (np.add.reduceat(v, starts) for v in (counts, yeses, values * counts))
    middles, first = np.unique(totals / sizes, return_index=True)
    margin = 1 / (len(x) + 2)
    return Isotonic(tuple(middles), tuple(np.clip(yeses / sizes, margin, 1 - margin)[first]))


def fit_head(
    logits: ArrayLike, features: ArrayLike, labels: ArrayLike, *, strength: float | None = None
) -> Head:
    """Fit a logistic regression on each row's log-odds and features.

    ``strength`` penalises the weights of the standardised features. Unless it is given, it is the
    one with the least approximate leave-one-out loss. Measure the head on other rows: it fits
    its own almost perfectly.
    """
    import numpy as np

    (x, y), states = _binary_rows(logits, labels), np.asarray(features, dtype=float)
    if states.ndim != 2 or len(states) != len(x) or not np.isfinite(states).all():
        raise ValueError("Pass finite features for each row.")
    mean, spread = states.mean(axis=0), states.std(axis=0)
    spread = np.where(spread > 1e-9, spread, np.inf) * math.sqrt(states.shape[1])
    left, sizes, axes = np.linalg.svd((states - mean) / spread, full_matrices=False)
    design = np.column_stack([x, np.ones_like(x), (left * sizes)[:, :_HEAD_AXES]])

    def attempt(penalty: float) -> tuple[float, Floats]:
        penalties = np.array([_HEAD_FREEDOM] * 2 + [penalty] * (design.shape[1] - 2))
        theta = _logistic(design, y, np.ones_like(y), np.zeros_like(penalties), penalties)
        p = (1 + np.tanh((z := design @ theta) / 2)) / 2
        hessian = (design.T * (p * (1 - p))) @ design + np.diag(penalties)
        reach = np.sum(design * np.linalg.solve(hessian, design.T).T, axis=1)
        left_out = z + (p - y) * reach / (1 - p * (1 - p) * reach)
        return float(np.sum(np.logaddexp(0, left_out) - y * left_out)), theta

    attempts = map(attempt, _HEAD_STRENGTHS if strength is None else [strength])
    theta = min(attempts, key=lambda pair: pair[0])[1]
    weights = theta[2:] @ axes[:_HEAD_AXES] / spread
    return Head(float(theta[0]), float(theta[1] - mean @ weights), tuple(weights))


def _binary_rows(logits: ArrayLike, labels: ArrayLike) -> tuple[Floats, Floats]:
    import numpy as np

    x, y = np.asarray(logits, dtype=float), np.asarray(labels, dtype=float)
    if x.ndim != 1 or x.shape != y.shape or not (np.isfinite(x) & np.isin(y, (0, 1))).all():
        raise ValueError("Pass one finite logit and one label, 0 or 1, for each row.")
    if np.unique(y).size < 2:
        raise CalibrationError("The labels have only one class. Add rows for both yes and no.")
    return x, y


def fit_temperature(
    logits: Sequence[Sequence[float]] | Floats, labels: ArrayLike, *, strength: float = 0.0
) -> Temperature:
    """Fit the temperature with the least log loss, between 0.02 and 50.

    A row holds a logit for each option or level, and rows may differ in length. A label is the
    index of the right one. A temperature cannot correct a bias towards one option.
    ``strength / 2`` times the squared distance of its inverse from 1 is added to the loss.
    """
    import numpy as np
    from scipy.optimize import brentq

    lengths, y = np.array([len(row) for row in logits]), np.asarray(labels)
    if not lengths.size:
        raise CalibrationError("There are no rows to fit a temperature on.")
    if y.shape != lengths.shape or y.dtype.kind not in "iu" or ((y < 0) | (y >= lengths)).any():
        raise ValueError("Pass one label for each row: the index of one of its logits.")
    present = np.arange(lengths.max()) < lengths[:, None]
    x = np.zeros(present.shape)
    x[present] = np.concatenate([np.asarray(row, dtype=float) for row in logits])
    if not np.isfinite(x).all():
        raise ValueError("Logits must be finite.")
    x = np.where(present, x - np.where(present, x, -np.inf).max(axis=1, keepdims=True), 0)
    right = x[np.arange(len(x)), y]
    if not x.any():
        return Temperature()

    def slope(inverse: float) -> float:
        shares = np.exp(x * inverse) * present
        expected = (shares * x).sum(axis=1) / shares.sum(axis=1)
        return float((expected - right).sum() + strength * (inverse - 1))

    # The loss is convex in 1 / temperature, so it is least at an end or where its slope is zero.
    coldest, hottest = _TEMPERATURES
    if slope(1 / hottest) >= 0:
        return Temperature(hottest)
    if slope(1 / coldest) <= 0:
        return Temperature(coldest)
    return Temperature(1 / brentq(slope, 1 / hottest, 1 / coldest))
