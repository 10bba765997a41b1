"""Fit the calibration that a built-in model ships with, on rows that it was not trained on.

python -m calibration.fit MODEL --work FOLDER [--data DATA] TASK[=ROWS]...
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from calibration.readings import Reading, read_all
from calibration.tasks import OURS, named_rows
from localjudge import Judge
from localjudge.backends.local import LocalModel
from localjudge.calibration import Calibration, Fit, Platt, fit_platt, fit_temperature
from localjudge.store import builtin_folder

SHRINK = 5.0
"""How firmly a rarer reading's fit is held to that of the direct reading."""
LEAST_SLOPE = 0.02
"""A model at chance gets probabilities near the base rate, never its answers turned round."""


def fits(readings: Sequence[Reading]) -> Iterator[Fit]:
    """A fit for each type of question and way of reading that the rows hold."""
    groups: dict[tuple[str, str], list[tuple[tuple[float, ...], int]]] = defaultdict(list)
    for reading in readings:
        if (raw := reading.raw) and not raw.certain:
            # The logit is that of the positive form.
            label = 1 - reading.row.label if raw.negated else reading.row.label
            groups[reading.row.fields["type"], raw.reading].append((raw.logits, label))
    # With an intercept, a rubric could pass although one of its lines is shown to fail.
    centred = ("yes_no", "rubric") in groups
    direct = _platt(groups["yes_no", "direct"], Platt(), 1e-3, centred)
    for (kind, way), rows in sorted(groups.items()):
        if kind != "yes_no" and way == "direct":
            yield Fit(kind, fit_temperature(*zip(*rows, strict=True)), n=len(rows))
        elif kind == "yes_no" and len({label for _, label in rows}) == 2:
            fitted = direct if way == "direct" else _platt(rows, direct, SHRINK, centred)
            if way == "rubric" and fitted.slope > direct.slope:
                fitted = direct  # A rubric may not be surer than its lines.
            yield Fit(kind, fitted, n=len(rows), reading=way)
            if way == "support":  # A text of one claim is as likely to be supported as that claim.
                yield Fit(kind, fitted, n=len(rows), reading="claim")


def _platt(
    rows: list[tuple[tuple[float, ...], int]], prior: Platt, strength: float, centred: bool
) -> Platt:
    odds, labels = [logits[0] for logits, _ in rows], [label for _, label in rows]
    if centred:
        odds, labels = odds + [-each for each in odds], labels + [1 - each for each in labels]
    fitted = fit_platt(odds, labels, prior=prior, strength=strength * (1 + centred))
    fitted = Platt(fitted.slope, 0.0) if centred else fitted
    return fitted if fitted.slope >= LEAST_SLOPE else Platt(LEAST_SLOPE, 0.0)


def main() -> None:
    """Read the development rows, fit, and write models/MODEL/calibration.json."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--work", type=Path, required=True, help="keeps the logits")
    parser.add_argument("--data", type=Path, help="holds rubrics.jsonl, real/ and public/")
    parser.add_argument("tasks", nargs="+", help=f"a file's name under --data, or {OURS}")
    options = parser.parse_intermixed_args()
    model, readings = LocalModel(options.model, cache=False), []
    for task, rows in (named_rows(named, options.data, "development") for named in options.tasks):
        readings += read_all(Judge(model), rows, options.work / options.model / f"{task}.jsonl")
    notes = {"development_rows": Counter(reading.row.fields["task"] for reading in readings)}
    calibration = Calibration(options.model, model.info(), list(fits(readings)), notes=notes)
    calibration.save(builtin_folder(options.model) / "calibration.json")
    print(*calibration.fits, sep="\n")


if __name__ == "__main__":
    main()
