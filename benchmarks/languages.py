"""Measure the model for other languages beside the default, and the two together.

    python -m benchmarks.languages WORK [--fit] [--rows FILE]

WORK keeps the answers, so a stopped run goes on where it was. ``--fit`` first writes the model's
calibration from the development groups and some built-in labels. ``--rows`` adds a file of
labels for testing, such as rubrics or replies with code, in sets by "form" or "task".
"""

import argparse
import itertools
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.resumable import fit, judged, outcome, print_table
from localjudge import Judge
from localjudge.backends.local import LocalModel
from localjudge.labels import BUILTIN
from localjudge.readout.language import is_english
from localjudge.store import DEFAULT_MODEL

MODEL = "smollm3-3b"
ENGLISH_STEP = 4
"""One in so many of the built-in labels joins the fit, so that they do not outweigh the rest."""
CONFIRM_STEP = 19
DATA = Path(__file__).parent.parent / "calibration" / "data" / "languages.txt"


def language_rows():
    """Each reply with each criterion of its line, in English and in its own language."""
    for number, block in enumerate(DATA.read_text(encoding="utf-8").split("\n\n")[1:]):
        lines = [line.split(" | ") for line in block.splitlines()]
        shared = {"group": f"block {number}", "split": "test" if number % 3 else "development"}
        for language, *cells in lines:
            for asked_in, criteria in {"en": lines[0][3:], language: cells[2:]}.items():
                for reply, asked in itertools.product(range(2), repeat=2):
                    yield shared | {
                        "task": f"{language}, asked in {asked_in}",
                        "text": cells[reply],
                        "criterion": criteria[asked],
                        "label": reply == asked,
                    }


def _read(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def _confirm(default, fallback, rows, handed_on):
    """The two together are worked out from their kept answers. A real judge must choose alike."""
    judge = Judge(default, fallback_model=fallback, cache=False)
    for row, expected in zip(rows, handed_on, strict=True):
        decider = judge.evaluate(row["text"], row["criterion"]).model
        if (decider == fallback) != expected:
            raise SystemExit(f"{decider} decided {row}, which this program did not expect.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--rows", type=Path, action="append", default=[])
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--default", default=DEFAULT_MODEL)
    options = parser.parse_args()
    rows = list(language_rows())
    if options.fit:
        development = [row for row in rows if row["split"] == "development"]
        development += _read(BUILTIN)[::ENGLISH_STEP]
        fit(options.model, judged(options.model, development, options.work))
    mixed = [row for row in rows if row["split"] == "test"]
    rows = mixed + [row for path in options.rows for row in _read(path)]
    results = []
    for model in (options.default, options.model):
        sets, answers = defaultdict(list), judged(model, rows, options.work)
        for one in answers:
            sets[one.row.get("form") or one.row["task"]].append(one)
        print_table(model, sets)
        calibration = LocalModel(model).calibration
        results.append([(not outcome(a, calibration)[0], not a.raw, a.seconds) for a in answers])
    first, second = (np.array(result[: len(mixed)]) for result in results)
    foreign = np.array([[not is_english(row["criterion"])] for row in mixed])
    handed_on = (first[:, 1:2] == 1) | foreign
    _confirm(options.default, options.model, mixed[::CONFIRM_STEP], handed_on[::CONFIRM_STEP, 0])
    together = np.where(handed_on, second, first)
    for name, result in (("The default alone", first), ("With the fallback", together)):
        missed, refused, seconds = result.sum(axis=0)
        errors = missed - refused
        print(
            f"{name}: {errors:.0f} errors, {refused:.0f} refusals of {len(mixed)}, {seconds:.0f} s"
        )


if __name__ == "__main__":
    main()
