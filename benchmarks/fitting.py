"""The CPU time of each step from a file of labels to a calibration, when all logits are cached.

    python -m benchmarks.fitting [--rows 100000] [--model NAME]

The cache is a temporary one, filled with simulated logits, so the model is never run.
"""

import argparse
import json
import sqlite3
import tempfile
import time
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np

from localjudge import Judge
from localjudge.backends import local
from localjudge.backends.cache import Cache
from localjudge.calibration import yes_no_answer
from localjudge.evaluation import calibrate
from localjudge.labels import Labels, read_labels
from localjudge.values.answers import RawLogits

CRITERIA = 50


def write_labels(path: Path, logits: np.ndarray) -> None:
    """Labels under which the logits are too sharp, and off by another amount for each criterion."""
    numbers = np.arange(len(logits)) % CRITERIA
    noise = np.random.default_rng(1).logistic(size=len(logits))
    labels = noise < 0.5 * logits + numbers / CRITERIA
    lines = (f"Reply {i},has property {numbers[i]},{label}\n" for i, label in enumerate(labels))
    path.write_text("text,criterion,label\n" + "".join(lines))


def fill_cache(judge: Judge, folder: Path, labels: Labels, logits: np.ndarray) -> None:
    """Store an answer for each row, in one transaction."""
    (cache := Cache(folder)).get([])
    scope, fields = judge.model._scope(), local._entry(yes_no_answer(RawLogits((0.0,))))
    with closing(sqlite3.connect(cache.path)) as db, db:
        for example, logit in zip(labels, logits.tolist(), strict=True):
            key = local._key(local._context(scope, example.state), example.question)
            value = json.dumps(fields | {"logits": [logit]}).encode()
            db.execute(
                "INSERT INTO entries VALUES (?, ?, ?)", (key, value, zlib.crc32(key + value))
            )


def main() -> None:
    """Print the seconds of each step."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--model", help="By default, the default model.")
    options = parser.parse_args()
    logits = np.random.default_rng(0).normal(0, 4, options.rows)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_labels(folder / "labels.csv", logits)
        started = time.process_time()
        labels = read_labels(folder / "labels.csv")
        print(f"Reading the labels: {time.process_time() - started:.1f} s")
        judge = Judge(options.model, cache=folder, calibration=True)
        fill_cache(judge, folder, labels, logits)
        times = {"started": time.process_time()}

        def note(done: int, total: int) -> None:
            if done == total:
                times["recalled"] = time.process_time()

        result = calibrate(labels, judge, progress=note)
        print(f"Reading the cache: {times['recalled'] - times['started']:.1f} s")
        print(f"Fitting: {time.process_time() - times['recalled']:.1f} s\n\n{result}")


if __name__ == "__main__":
    main()
