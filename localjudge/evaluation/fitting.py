"""The ways of fitting that compete, and the choice of one by its loss on groups it did not see.

Each corrects the old fits, so few rows change little.
"""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from localjudge.calibration import (
    Calibration,
    Fit,
    Head,
    Isotonic,
    Platt,
    Temperature,
    fit_head,
    fit_isotonic,
    fit_platt,
    fit_temperature,
    log_odds,
    raw_logits,
)
from localjudge.calibration.maps import EPSILON, Map
from localjudge.calibration.profile import find_fit
from localjudge.evaluation.scoring import Scored
from localjudge.labels import Example
from localjudge.statistics import Bools, Floats, Ints, as_table, group_numbers, losses

Place: TypeAlias = tuple[str, str | None]
"""A reading, and a criterion or ``None`` for all."""
Fits: TypeAlias = Mapping[Place, Fit]


def logit(probabilities: Floats) -> Floats:
    """Log-odds, finite at 0 and 1."""
    p = np.clip(probabilities, EPSILON, 1 - EPSILON)
    return np.asarray(np.log(p) - np.log1p(-p))


class Sample:
    """Logits and labels. A yes/no row stands in its positive form, which is what is calibrated."""

    def __init__(self, rows: Sequence[Scored]) -> None:
        raws = [raw_logits(row.answer) for row in rows]
        self.kind = rows[0].example.question.kind
        self.n = len(rows)
        self.is_binary = self.kind == "yes_no"
        self.logits = as_table([r.logits[0] if self.is_binary else r.logits for r in raws], -np.inf)
        self.negated = np.array([raw.negated and self.is_binary for raw in raws])
        self.labels: Ints = np.array([row.example.label for row in rows]) ^ self.negated
        self.groups = group_numbers([row.example.group for row in rows], self.n)
        self._features = [raw.features for raw in raws]
        places: dict[Place, list[int]] = defaultdict(list)
        for number, (row, raw) in enumerate(zip(rows, raws, strict=True)):
            if not raw.certain:
                places[raw.reading, row.example.criterion].append(number)
                places[raw.reading, None].append(number)
        self.rows = {place: np.array(numbers) for place, numbers in places.items()}
        """The rows of each place. Those that a rule decided are in none."""
        self.criteria = sorted({criterion for _, criterion in places if criterion})
        # Other readings fall back on the direct one, so it is fitted first.
        self.readings = sorted({r for r, _ in places}, key=lambda r: (r != "direct", r))

    def features(self, rows: Ints) -> Floats:
        """The features of these rows, with no columns if they were not read."""
        return np.array([self._features[row] for row in rows])

    def scaled(self, fits: Fits) -> Floats:
        """Every row's logits after these fits."""
        scaled = self.logits.copy()
        own = {criterion for _, criterion in fits if criterion}
        for reading in self.readings:
            for criterion in (None, *own):
                rows = self.rows.get((reading, criterion))
                if rows is not None and (fit := find_fit(fits, reading, criterion)):
                    scaled[rows] = self._through(fit, rows)
        return scaled

    def probabilities(self, fits: Fits) -> Floats:
        """Every row's probabilities after these fits."""
        scaled = self.scaled(fits)
        if self.is_binary:
            return np.asarray(np.exp(-np.logaddexp(0, -scaled)))
        shares = np.exp(scaled - scaled.max(axis=1, keepdims=True))
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def _through(self, fit: Fit, rows: Ints) -> Floats:
        x = self.logits[rows]
        match fit.map:
            case Platt(slope, intercept):
                return slope * x + intercept
            case Isotonic(logits, probabilities):
                return logit(np.interp(x, logits, probabilities))
            case Head(slope, intercept, weights):
                return np.asarray(slope * x + intercept + self.features(rows) @ np.array(weights))
            case Temperature(temperature):
                return x / temperature


Method: TypeAlias = Callable[[Sample, Bools, Fits], Fits]
"""From a sample, the rows that may be used, and the old fits, to the new fits."""

MANY_CRITERIA = 5
"""What is learnt on fewer criteria is kept from the others, which it could harm."""
HEAD = "a linear head on features"
ROWS_FOR_CRITERION = 16
ROWS_FOR_HEAD = 80
LABELS_FOR_HEAD = 100
"""What leaves ``ROWS_FOR_HEAD`` when a fold is left out."""
ROWS_FOR_ISOTONIC = 800

_STRONG, _LIGHT = 20.0, 1.0
_ROWS_TO_BE_BOLD = 50
_LEAST_SLOPE = 1e-3
_OUT_OF_REACH = 1e4


def methods(sample: Sample, head: bool) -> dict[str, Method]:
    """The candidates for a sample, the simplest first."""
    name = "Platt scaling" if sample.is_binary else "temperature scaling"
    found: dict[str, Method] = {
        f"{name}, held close to the old fit": partial(_pooled, strength=_STRONG),
    }
    # On fewer rows a bold fit wins too often by luck, out of fold as well.
    if sample.n >= _ROWS_TO_BE_BOLD:
        found[name] = partial(_pooled, strength=_LIGHT)
    sizes = [len(rows) for (_, criterion), rows in sample.rows.items() if criterion]
    if len(sizes) > 1 and max(sizes) > ROWS_FOR_CRITERION:
        found[f"{name} by criterion"] = _by_criterion
    if sample.is_binary and sample.n > ROWS_FOR_ISOTONIC:
        found["isotonic regression"] = _isotonic
    if sample.is_binary and head:
        found[HEAD] = _heads
    return found


def _usable(sample: Sample, place: Place, train: Bools, least: int = 2) -> Ints | None:
    """A place's training rows, if there are enough and they have more than one class."""
    rows = sample.rows[place]
    if len(rows) < least or len(rows := rows[train[rows]]) < least:
        return None
    return rows if np.ptp(sample.labels[rows]) else None


def _targets(sample: Sample, reading: str, old: Fits) -> list[str | None]:
    """The criteria that a fit to all rows of a reading is for."""
    if len(sample.criteria) >= MANY_CRITERIA or ("direct", None) not in old:
        own = {criterion for route, criterion in old if criterion and route == reading}
        return [None, *(name for name in sorted(own) if (reading, name) in sample.rows)]
    return [name for name in sample.criteria if (reading, name) in sample.rows]


def _pooled(sample: Sample, train: Bools, old: Fits, strength: float) -> Fits:
    fits, scaled = dict(old), sample.scaled(old)
    for reading in sample.readings:
        if (rows := _usable(sample, (reading, None), train)) is not None:
            correction = _correction(scaled[rows], sample.labels[rows], strength)
            for criterion in _targets(sample, reading, old):
                scale = _after(correction, find_fit(old, reading, criterion))
                _put(fits, sample, (reading, criterion), scale, rows)
    return fits


def _by_criterion(sample: Sample, train: Bools, old: Fits) -> Fits:
    pooled = _pooled(sample, train, old, _LIGHT)
    fits, scaled = dict(pooled), sample.scaled(pooled)
    for place in sample.rows:
        if place[1] and (rows := _usable(sample, place, train, ROWS_FOR_CRITERION)) is not None:
            correction = _correction(scaled[rows], sample.labels[rows], _LIGHT)
            _put(fits, sample, place, _after(correction, find_fit(pooled, *place)), rows)
    return fits


def _isotonic(sample: Sample, train: Bools, old: Fits) -> Fits:
    """A curve for each reading, and for each criterion, that has the rows for one."""
    fits = dict(_pooled(sample, train, old, _LIGHT))
    for reading, criterion in sorted(sample.rows, key=lambda place: place[1] is not None):
        if (rows := _usable(sample, (reading, criterion), train, ROWS_FOR_ISOTONIC)) is not None:
            curve = fit_isotonic(sample.logits[rows], sample.labels[rows])
            for target in [criterion] if criterion else _targets(sample, reading, old):
                _put(fits, sample, (reading, target), curve, rows)
    return fits


def _heads(sample: Sample, train: Bools, old: Fits) -> Fits:
    fits = dict(_by_criterion(sample, train, old))
    for place in sample.rows:
        rows = _usable(sample, place, train, ROWS_FOR_HEAD) if place[1] else None
        if rows is not None and (features := sample.features(rows)).size:
            head = fit_head(sample.logits[rows], features, sample.labels[rows])
            _put(fits, sample, place, head, rows)
    return fits


def _put(fits: dict[Place, Fit], sample: Sample, place: Place, scale: Map, rows: Ints) -> None:
    fits[place] = Fit(sample.kind, scale, n=len(rows), reading=place[0], criterion=place[1])


def _correction(scaled: Floats, labels: Ints, strength: float) -> Platt | Temperature:
    """A map to apply after the old fit, drawn towards no change."""
    if scaled.ndim > 1:
        # A row with fewer options is filled up with minus infinity, which is no logit to fit.
        floor = scaled.max(axis=1, keepdims=True) - _OUT_OF_REACH
        return fit_temperature(np.maximum(scaled, floor), labels, strength=strength)
    platt = fit_platt(scaled, labels, strength=strength)
    if platt.slope >= _LEAST_SLOPE:
        return platt
    # A judge that ranks backwards is reported. Turned round, it would pass what it finds worst.
    centre = log_odds(float(labels.mean())) - _LEAST_SLOPE * float(scaled.mean())
    return Platt(_LEAST_SLOPE, centre)


def _after(correction: Platt | Temperature, old: Fit | None) -> Map:
    """The one map that does what the old fit and then the correction do."""
    match correction, old and old.map:
        case Temperature(factor), Temperature(temperature):
            return Temperature(factor * temperature)
        case Platt(factor, shift), Platt(slope, intercept):
            return Platt(factor * slope, factor * intercept + shift)
        case Platt(factor, shift), Head(slope, intercept, weights):
            scaled = tuple(factor * weight for weight in weights)
            return Head(factor * slope, factor * intercept + shift, scaled)
        case Platt() as platt, Isotonic() as curve:
            return replace(
                curve, probabilities=tuple(platt(log_odds(p)) for p in curve.probabilities)
            )
    return correction


FOLDS = 5
# With more rows, picking the best of a few methods no longer flatters it.
_NESTED_UP_TO = 3000


@dataclass(frozen=True)
class Selection:
    """The method that won, or ``None`` if the old fits did, and its fits to all usable rows."""

    method: str | None
    fits: Fits
    left_out: Floats
    """For each usable row, the best new fit's probabilities when its group was left out."""


def select(sample: Sample, train: Bools, old: Fits, methods: Mapping[str, Method]) -> Selection:
    """The method with the least out-of-fold log loss, if it clearly beats the old fits."""
    before = sample.probabilities(old)[train]
    labels, groups = sample.labels[train], sample.groups[train]
    trials = {name: _out_of_fold(sample, train, old, method) for name, method in methods.items()}
    name = min(trials, key=lambda name: losses(trials[name], labels).sum())
    if not _is_clear(losses(before, labels) - losses(trials[name], labels), groups):
        return Selection(None, old, trials[name])
    return Selection(name, methods[name](sample, train, old), trials[name])


def select_and_check(sample: Sample, old: Fits, methods: Mapping[str, Method]) -> Selection:
    """``select`` on all rows, with probabilities for which the choice too left the group out."""
    everything = np.ones(sample.n, dtype=bool)
    chosen = select(sample, everything, old, methods)
    if chosen.method is None or sample.n > _NESTED_UP_TO:
        return chosen

    def choose_and_fit(sample: Sample, rows: Bools, old: Fits) -> Fits:
        return select(sample, rows, old, methods).fits

    after = _out_of_fold(sample, everything, old, choose_and_fit)
    if losses(after, sample.labels).sum() < losses(sample.probabilities(old), sample.labels).sum():
        return Selection(chosen.method, chosen.fits, after)
    return Selection(None, old, after)


def _out_of_fold(sample: Sample, train: Bools, old: Fits, method: Method) -> Floats:
    folds = np.full(sample.n, -1)
    folds[train] = _folds(sample.groups[train], sample.labels[train])
    probabilities = np.zeros(sample.logits.shape)
    for fold in np.unique(folds[train]):
        out = folds == fold
        probabilities[out] = sample.probabilities(method(sample, train & ~out, old))[out]
    return probabilities[train]


def _folds(groups: Ints, labels: Ints) -> Ints:
    """Deal whole groups out in turn, in the order of their labels, so each fold has each class."""
    numbers = np.unique(groups, return_inverse=True)[1]
    means = np.bincount(numbers, labels) / np.bincount(numbers)
    order = np.lexsort((np.random.default_rng(0).random(len(means)), means))
    return np.asarray(np.argsort(order)[numbers] % FOLDS)


def _is_clear(gains: Floats, groups: Ints) -> bool:
    """Whether the summed gain is above its standard error."""
    spread = np.bincount(groups, gains - gains.mean())
    return bool(gains.sum() > np.sqrt(spread @ spread) + 1e-9)


_NOTE = "fitted_on"
"""The note that gives, for each name in a fit's ``labels``, hashes of those examples."""

_DIGITS = 12
# The smallest hashes are a fair sample, and miss an overlap of 1% twice in a billion times.
_MOST = 2000


def with_fits(
    start: Calibration, kind: str, fits: Iterable[Fit], examples: Iterable[Example]
) -> Calibration:
    """The calibration with these fits for one type. The new ones are marked with their examples.

    A new fit corrects the old ones, so it has also seen what they have.
    """
    known = dict(start.notes.get(_NOTE, {}))
    keys = {example.key[:_DIGITS] for example in examples}
    joined = "".join(heapq.nsmallest(_MOST, keys))
    name = hashlib.sha256(joined.encode()).hexdigest()[:8]
    known[name] = joined
    old = {(fit.reading, fit.criterion): fit for fit in start.fits if fit.type == kind}
    marked = [fit for fit in start.fits if fit.type != kind]
    for fit in fits:
        if fit is not (parent := find_fit(old, fit.reading, fit.criterion)):
            fit = replace(fit, labels=(*(parent.labels if parent else ()), name))
        marked.append(fit)
    used = {name for fit in marked for name in fit.labels}
    notes = {**start.notes, _NOTE: {name: keys for name, keys in known.items() if name in used}}
    return replace(start, fits=marked, notes=notes)


def fits_that_saw(calibration: Calibration, examples: Iterable[Example]) -> set[Fit]:
    """The fits that were made from any of these examples."""
    keys = {example.key[:_DIGITS] for example in examples}
    seen = {
        name
        for name, joined in calibration.notes.get(_NOTE, {}).items()
        if any(joined[at : at + _DIGITS] in keys for at in range(0, len(joined), _DIGITS))
    }
    return {fit for fit in calibration.fits if seen.intersection(fit.labels)}
