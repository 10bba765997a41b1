"""Measure the model for other languages beside the default, and the two together.

    python -m benchmarks.languages WORK [--fit] [--head] [--data DATA] [--task TASK[=ROWS]]...

WORK keeps the answers, so a stopped run goes on where it was. ``--fit`` first writes the model's
calibration from the development groups and some built-in labels. ``--head`` fits a head on the
same rows, and compares it with that calibration. ``--task`` adds test rows as
``benchmarks.quality`` names them, such as rubrics or scenario-code.
"""

import argparse
import itertools
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.resumable import fit, judged, outcome, print_table
from calibration.tasks import named_rows
from localjudge import Judge, statistics
from localjudge.backends.local import LocalModel
from localjudge.calibration import fit_head
from localjudge.labels import BUILTIN
from localjudge.readout.language import is_english, suits_the_default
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


def _print_head(development, test, calibration):
    """A head on the last hidden state, against the calibration, on the rows read in one piece."""

    def direct(answers):
        read = (a for a in answers if a.raw and a.example.question.kind == "yes_no")
        return [a for a in read if a.raw.reading == "direct" and a.raw.features]

    def positive(answers):
        return np.array([bool(a.example.label) != a.raw.negated for a in answers])

    development, test = direct(development), direct(test)
    logits, features = zip(*((a.raw.logits[0], a.raw.features) for a in development), strict=True)
    head = fit_head(logits, features, positive(development))
    scale, groups = calibration.route_fit("direct").map, [a.row["group"] for a in test]
    print(f"Fitted on {len(development)} rows, and measured on {len(test)}:")
    for name, p in {
        "The calibration": np.array([scale(a.raw.logits[0]) for a in test]),
        "A head": np.array([head(a.raw.logits[0], a.raw.features) for a in test]),
    }.items():
        right = statistics.rate((p > 0.5) == positive(test), groups)
        loss = statistics.bootstrap(statistics.log_loss, p, positive(test), groups=groups)
        print(f"{name}: accuracy {right:.3f}, log loss {loss:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--head", action="store_true")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--task", action="append", default=[])
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--default", default=DEFAULT_MODEL)
    options = parser.parse_args()
    rows = list(language_rows())
    if options.fit or options.head:
        development = [row for row in rows if row["split"] == "development"]
        development += _read(BUILTIN)[::ENGLISH_STEP]
        development = judged(options.model, development, options.work, features=True)
    if options.fit:
        fit(options.model, development)
    rows = [*(mixed := [row for row in rows if row["split"] == "test"])]
    for named in options.task:
        rows += [row.fields for row in named_rows(named, options.data, "test")[1]]
    results = []
    for model in (options.default, options.model):
        answers = judged(model, rows, options.work, features=model == options.model)
        sets = defaultdict(list)
        for one in answers:
            sets[one.row["task"]].append(one)
        print_table(model, sets)
        calibration = LocalModel(model).calibration
        results.append([(not outcome(a, calibration)[0], not a.raw, a.seconds) for a in answers])
    if options.head:
        _print_head(development, answers[: len(mixed)], calibration)
    first, second = (np.array(result[: len(mixed)]) for result in results)
    foreign = ~np.array(
        [[is_english(r["criterion"]) and suits_the_default(r["text"])] for r in mixed]
    )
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
