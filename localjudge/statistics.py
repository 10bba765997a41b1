"""Metrics, intervals and guarantees: arrays in, numbers out.

Yes/no rows are one P(yes) each, with labels 0 and 1. Choice and score rows are one list of
probabilities each, of any length, with the index of the right one as the label. Rows that share a
group are never taken as independent.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]

BINS = 10
_LEAST = float(np.finfo(float).eps)


def as_table(rows: Any, fill: float = 0.0) -> Floats:
    """An array of floats. Rows of unequal length are filled up on the right."""
    if isinstance(rows, np.ndarray) or not len(rows) or np.ndim(rows[0]) == 0:
        return np.asarray(rows, dtype=float)
    lengths = np.array([len(row) for row in rows])
    table = np.full((len(rows), lengths.max()), fill)
    table[np.arange(lengths.max()) < lengths[:, None]] = [value for row in rows for value in row]
    return table


def _checked(probabilities: ArrayLike, labels: ArrayLike) -> tuple[Floats, Ints]:
    p, given = as_table(probabilities), np.asarray(labels)
    if p.ndim not in (1, 2) or given.shape != p.shape[:1] or not p.size:
        raise ValueError("Pass at least one row, and one label for each row.")
    if not (p.min() >= 0 and p.max() <= 1):
        raise ValueError("Probabilities lie between 0 and 1.")
    y = given.astype(np.intp)
    if (y != given).any() or y.min() < 0 or y.max() >= (2 if p.ndim == 1 else p.shape[1]):
        raise ValueError("A label is 0 or 1, or the index of the right option or level.")
    return p, y


def passes(probabilities: Floats, threshold: float = 0.5) -> Bools:
    """Which rows a judge passes. Exactly 0.5 means "cannot tell", and never passes."""
    return np.asarray((probabilities >= threshold) & (probabilities != 0.5))


def accuracy(probabilities: ArrayLike, labels: ArrayLike, threshold: float = 0.5) -> float:
    """The share of right answers. Exactly 0.5 says neither yes nor no, so it is never right."""
    p, y = _checked(probabilities, labels)
    if p.ndim == 2:
        return float(np.mean(p.argmax(axis=1) == y))
    return float(np.mean(((p >= threshold) == y) & (p != 0.5)))


def auroc(scores: ArrayLike, labels: ArrayLike) -> float:
    """The chance that a yes row scores above a no row, a tie counting half. NaN with one class."""
    x = np.asarray(scores, dtype=float)
    if x.ndim != 1 or np.isnan(x).any():
        raise ValueError("AUROC takes one number for each yes/no row.")
    y = _checked(np.zeros(x.shape), labels)[1].astype(bool)
    yes, no = np.sort(x[y]), np.sort(x[~y])
    if not yes.size or not no.size:
        return float("nan")
    below = np.searchsorted(no, yes, "left").sum() + np.searchsorted(no, yes, "right").sum()
    return float(below / (2 * yes.size * no.size))


def squared_errors(probabilities: ArrayLike, labels: ArrayLike) -> Floats:
    """Each row's part in the Brier score."""
    p, y = _checked(probabilities, labels)
    if p.ndim == 1:
        return np.asarray((p - y) ** 2)
    return np.asarray((p**2).sum(axis=1) - 2 * p[np.arange(len(y)), y] + 1)


def brier(probabilities: ArrayLike, labels: ArrayLike) -> float:
    """The mean squared error: from 0 to 1 for yes/no, and summed over options from 0 to 2."""
    return float(squared_errors(probabilities, labels).mean())


def losses(probabilities: ArrayLike, labels: ArrayLike) -> Floats:
    """Each row's part in the log loss."""
    p, y = _checked(probabilities, labels)
    right = np.where(y == 1, p, 1 - p) if p.ndim == 1 else p[np.arange(len(y)), y]
    return np.asarray(-np.log(np.maximum(right, _LEAST)))


def log_loss(probabilities: ArrayLike, labels: ArrayLike) -> float:
    """The mean of -ln P(the right answer). A sure mistake costs 36, not infinity."""
    return float(losses(probabilities, labels).mean())


def _claims(p: Floats) -> tuple[Floats, Ints]:
    """The probability that each row states, and its bin."""
    stated = p if p.ndim == 1 else p.max(axis=1)
    return stated, np.minimum((stated * BINS).astype(np.intp), BINS - 1)


def _outcomes(p: Floats, y: Ints) -> Bools:
    return np.asarray(y == (1 if p.ndim == 1 else p.argmax(axis=1)))


def _gap(stated: Floats, bins: Ints, came_true: Bools) -> float:
    return float(np.abs(np.bincount(bins, stated - came_true)).sum() / len(stated))


def ece(probabilities: ArrayLike, labels: ArrayLike) -> float:
    """The expected calibration error over ten equal bins of P(yes), or of the top probability.

    It is above 0 by chance alone, so read it beside ``ece_floor``.
    """
    p, y = _checked(probabilities, labels)
    return _gap(*_claims(p), _outcomes(p, y))


def ece_floor(probabilities: ArrayLike, *, seed: int = 0) -> float:
    """The mean ECE that these probabilities would show if they were exactly right."""
    p = as_table(probabilities)
    stated, bins = _claims(_checked(p, np.zeros(p.shape[:1]))[0])
    random = np.random.default_rng(seed)
    draws = int(np.clip(2_000_000 // len(stated), 30, 400))
    gaps = [_gap(stated, bins, random.random(len(stated)) < stated) for _ in range(draws)]
    return float(np.mean(gaps))


@dataclass(frozen=True)
class Bin:
    """A point of a reliability diagram: what ``n`` rows stated, and how often it came true."""

    stated: float
    observed: float
    n: int


def reliability(probabilities: ArrayLike, labels: ArrayLike) -> list[Bin]:
    """The bins of the ECE that hold rows."""
    p, y = _checked(probabilities, labels)
    (stated, bins), came_true = _claims(p), _outcomes(p, y)
    return [
        Bin(float(stated[rows].mean()), float(came_true[rows].mean()), int(rows.sum()))
        for rows in (bins == number for number in np.unique(bins))
    ]


def cumulative(k: ArrayLike, n: int, p: float) -> Floats:
    """P(at most k of n), where each has the probability p."""
    from scipy.special import bdtr

    return np.asarray(bdtr(k, n, p))


def upper_bound(k: int, n: int, risk: float) -> float:
    """Clopper and Pearson's bound: the rate at which k or fewer of n have probability ``risk``."""
    from scipy.special import betaincinv

    return 1.0 if k >= n else float(betaincinv(k + 1, n - k, 1 - risk))


def check_share(value: float, name: str) -> None:
    """Refuse a rate or a confidence that is not strictly between 0 and 1."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"{name} is a number, not {value!r}.")
    if not 0 < value < 1:
        raise ValueError(f"{name} lies between 0 and 1 (5% is 0.05), unlike {value!r}.")


@dataclass(frozen=True)
class Estimate:
    """A figure measured on ``n`` rows, and its confidence interval."""

    value: float
    low: float
    high: float
    n: int

    def __format__(self, spec: str) -> str:
        spec = spec or ".3f"
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"

    def __str__(self) -> str:
        return format(self)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data."""
        return dict(vars(self))


def group_numbers(groups: ArrayLike | None, n: int) -> Ints:
    """Each row's group as a number from 0. Without groups, each row is its own."""
    if groups is None:
        return np.arange(n)
    if (names := np.asarray(groups)).shape != (n,):
        raise ValueError("Pass one group for each row.")
    return np.unique(names, return_inverse=True)[1]


def bootstrap(
    statistic: Callable[..., float],
    *columns: Any,
    groups: ArrayLike | None = None,
    resamples: int = 1000,
    confidence: float = 0.95,
    seed: int = 0,
) -> Estimate:
    """``statistic(*columns)`` with a percentile interval, from drawing whole groups again.

    As in ``bootstrap(brier, probabilities, labels, groups=groups)``. Draws on which the statistic
    is NaN are left out. The interval is too narrow with few groups, and has no width where all
    rows agree: for a share of rows use ``rate``.
    """
    check_share(confidence, "The confidence")
    arrays = [as_table(column) for column in columns]
    n, value = len(arrays[0]), float(statistic(*arrays))
    numbers = group_numbers(groups, n)
    count, rows, random = int(numbers.max()) + 1, np.arange(n), np.random.default_rng(seed)
    values = []
    for _ in range(resamples):
        times = np.bincount(random.integers(count, size=count), minlength=count)
        drawn = np.repeat(rows, times[numbers])
        values.append(statistic(*(array[drawn] for array in arrays)))
    defined = [drawn for drawn in values if not math.isnan(drawn)] or [math.nan]
    low, high = np.quantile(defined, [(1 - confidence) / 2, (1 + confidence) / 2])
    return Estimate(value, min(float(low), value), max(float(high), value), n)


def rate(hits: ArrayLike, groups: ArrayLike | None = None, confidence: float = 0.95) -> Estimate:
    """The share of true rows, with Clopper and Pearson's interval.

    With groups, the number of rows is cut to what their spread shows them to be worth, after
    Korn and Graubard. The interval stays wide where no row, or every row, is true.
    """
    check_share(confidence, "The confidence")
    x = np.asarray(hits, dtype=bool)
    if x.ndim != 1 or not x.size:
        raise ValueError("A rate needs at least one row.")
    numbers, share = group_numbers(groups, x.size), float(x.mean())
    sizes = np.bincount(numbers)
    worth = least = x.size**2 / float(sizes @ sizes)
    spread = float(np.sum(np.bincount(numbers, x - share) ** 2))
    # A few rare rows cannot show how alike a group's rows are, so then assume the worst.
    if min(len(np.unique(numbers[x])), len(np.unique(numbers[~x]))) >= 5:
        variance = spread / x.size**2 * len(sizes) / (len(sizes) - 1)
        worth = max(least, min(x.size, share * (1 - share) / max(variance, 1e-300)))
    n, risk = max(1, round(worth)), (1 - confidence) / 2
    low = 1 - upper_bound(math.ceil((1 - share) * n - 1e-9), n, risk)
    return Estimate(share, low, upper_bound(math.ceil(share * n - 1e-9), n, risk), x.size)


def auroc_estimate(
    scores: ArrayLike, labels: ArrayLike, groups: ArrayLike | None = None, resamples: int = 1000
) -> Estimate | None:
    """AUROC with a 95% interval, or ``None`` if the labels have one class.

    The interval covers both the bootstrap's and Newcombe's, since the first alone would take
    four well-ranked rows for proof of a perfect judge.
    """
    y = np.asarray(labels, dtype=bool)
    if y.all() or not y.any():
        return None
    drawn = bootstrap(auroc, scores, labels, groups=groups, resamples=resamples)
    numbers = group_numbers(groups, y.size)
    yes, no = len(np.unique(numbers[y])), len(np.unique(numbers[~y]))
    area = np.linspace(0, 1, 2001)
    shape = 1 + ((yes + no) / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area))
    reach = NormalDist().inv_cdf(0.975) * np.sqrt(area * (1 - area) * shape / (yes * no))
    covered = [drawn.low, drawn.high, *area[np.abs(area - drawn.value) <= reach]]
    return Estimate(drawn.value, float(min(covered)), float(max(covered)), y.size)


def corrected_rate(observed: Estimate, good: Estimate, bad: Estimate) -> Estimate | None:
    """The true share of good texts, from the share that a fallible judge passed.

    ``good`` and ``bad`` are the shares of labelled good and bad texts that it passed. The result
    is ``None`` if it is not shown to pass the good more often than the bad. The interval holds
    each true share under which the three rates agree within their own intervals.
    """
    gap = good.value - bad.value
    if gap <= math.hypot(good.value - good.low, bad.high - bad.value):
        return None
    value = min(1.0, max(0.0, (observed.value - bad.value) / gap))
    share = np.linspace(0, 1, 10_001)
    excess = (value - share) * gap
    rates = np.array([observed.value, good.value, bad.value])
    down = rates - [observed.low, good.low, bad.low]
    up = [observed.high, good.high, bad.high] - rates
    below = np.sqrt(down[0] ** 2 + (share * up[1]) ** 2 + ((1 - share) * up[2]) ** 2)
    above = np.sqrt(up[0] ** 2 + (share * down[1]) ** 2 + ((1 - share) * down[2]) ** 2)
    covered = [value, *share[(excess <= below) & (-excess <= above)]]
    return Estimate(value, float(min(covered)), float(max(covered)), observed.n)


def groups_needed(max_rate: float, confidence: float = 0.95) -> int:
    """The fewest independent examples that can bound a rate: 59 for 5% at 95% confidence."""
    check_share(max_rate, "The highest rate")
    check_share(confidence, "The confidence")
    return math.ceil(math.log1p(-confidence) / math.log1p(-max_rate) - 1e-9)


def _highest_ruled_out(
    scores: ArrayLike, max_rate: float, groups: ArrayLike | None, confidence: float
) -> float:
    x = np.asarray(scores, dtype=float)
    if x.ndim != 1 or not np.isfinite(x).all():
        raise ValueError("Pass one finite score for each row.")
    numbers = group_numbers(groups, x.size)
    worst = np.full(len(np.unique(numbers)), -np.inf)
    np.maximum.at(worst, numbers, x)
    if worst.size < (needed := groups_needed(max_rate, confidence)):
        raise ValueError(f"That bound needs {needed} groups, and there are {worst.size}.")

    def cut(sample: ArrayLike, n: int) -> float:
        allowed = int(np.sum(cumulative(np.arange(n), n, max_rate) <= 1 - confidence)) - 1
        return float(np.sort(sample)[-1 - max(allowed, 0)])

    # By groups, as a group's rows stand or fall together. By rows too, or one large group could
    # be let through as a single allowed mistake.
    return max(cut(worst, worst.size), cut(x, x.size))


def pass_threshold(
    bad_scores: ArrayLike,
    max_false_pass: float,
    groups: ArrayLike | None = None,
    confidence: float = 0.95,
) -> float:
    """A threshold that at most ``max_false_pass`` of new bad rows, or of their groups, reach.

    It is the next float above a bad score, so that every row which ties with that score fails.
    """
    highest = _highest_ruled_out(bad_scores, max_false_pass, groups, confidence)
    return math.nextafter(highest, math.inf)


def fail_threshold(
    good_scores: ArrayLike,
    max_false_fail: float,
    groups: ArrayLike | None = None,
    confidence: float = 0.95,
) -> float:
    """A threshold that at most ``max_false_fail`` of new good rows, or their groups, fall below."""
    turned = -np.asarray(good_scores, dtype=float)
    return -_highest_ruled_out(turned, max_false_fail, groups, confidence)
