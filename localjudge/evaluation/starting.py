"""The calibration that a new one starts from and has to beat, and what is kept of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from localjudge.backends.protocol import describe, shipped_calibration
from localjudge.calibration import Calibration, CertifiedThreshold
from localjudge.evaluation.certifying import Certificate
from localjudge.evaluation.provenance import fits_that_saw
from localjudge.judging.judge import Judge
from localjudge.judging.route import Route
from localjudge.labels import Labels
from localjudge.values.errors import CalibrationError


@dataclass(frozen=True)
class Start:
    """Fits that have seen none of the labels, and the user's calibration that they come from."""

    calibration: Calibration
    previous: Calibration | None
    notes: tuple[str, ...]


def find_start(judge: Judge, labels: Labels, name: str) -> Start:
    """The model's shipped fits, under those of the judge's own calibration.

    A fit that has seen any of these labels would beat every honest rival, so it is made anew.
    """
    shipped = shipped_calibration(judge.model)
    fits = list(shipped.fits) if shipped else []
    previous, notes = None, []
    try:
        previous = Route(judge.settings).calibration
    except CalibrationError:
        chosen = judge.settings.calibration
        if isinstance(chosen, Calibration) or (not isinstance(chosen, bool) and chosen.exists()):
            notes.append("The earlier calibration does not suit this model, and was not built on.")
    if previous:
        seen = fits_that_saw(previous, labels)
        fits += [fit for fit in previous.fits if fit not in seen]
        if seen:
            notes.append(
                "The earlier calibration has seen some of these rows, so they were fitted anew."
            )
    latest = {(fit.type, fit.reading, fit.criterion): fit for fit in fits}
    start = Calibration(name, describe(judge.model), list(latest.values()))
    return Start(replace(start, notes=previous.notes if previous else {}), previous, tuple(notes))


def merge_thresholds(
    new: Calibration, previous: Calibration | None, certificates: Sequence[Certificate]
) -> tuple[list[CertifiedThreshold], list[str]]:
    """The new thresholds, and the earlier ones whose probabilities have not changed."""
    entries = {entry.criterion: entry for one in certificates for entry in one.entries()}
    covered = {criterion for one in certificates for criterion in one.criteria}
    dropped = []
    for entry in previous.thresholds if previous else ():
        if previous and entry.criterion not in covered and entry.criterion not in entries:
            if _maps(previous, entry.criterion) == _maps(new, entry.criterion):
                entries[entry.criterion] = entry
            else:
                dropped.append(
                    f"The threshold certified for {entry.criterion or 'all criteria'} is dropped, "
                    "as its probabilities have changed. Certify it again with --max-false-pass."
                )
    return list(entries.values()), dropped


def _maps(calibration: Calibration, criterion: str | None) -> dict[object, object]:
    """The maps that may apply to a criterion, or to any."""
    return {
        (fit.reading, fit.criterion): fit.map
        for fit in calibration.fits
        if fit.type == "yes_no" and (criterion is None or fit.criterion in (None, criterion))
    }
