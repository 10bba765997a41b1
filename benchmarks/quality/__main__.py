"""Measure models on labelled rows. Stop it at any time: the same command goes on from there.

python -m benchmarks.quality --work FOLDER [--data DATA] [--model NAME]... [--task NAME]...
"""

import argparse
from pathlib import Path

from benchmarks.quality.figures import TASK_SETS, Scored, print_tables, score
from benchmarks.quality.variations import VARIATIONS, vary
from calibration import rows
from calibration.readings import read_all
from localjudge import Judge
from localjudge.backends.local import LocalModel
from localjudge.store import DEFAULT_MODEL

BART = "facebook/bart-large-mnli"
OURS = ("assertions", *VARIATIONS)


def measure(name: str, files: list[Path], options: argparse.Namespace) -> list[Scored]:
    """One model's answers to the chosen rows, under the calibration that it ships with."""
    if name == BART:
        from benchmarks.quality.bart import Bart

        judge, calibration = Judge(Bart(name)), None
    else:
        model = LocalModel(name, cache=False)
        judge, calibration = Judge(model), None if options.raw else model.calibration
    scored = []
    for path in files:
        if path.stem in VARIATIONS:
            plain = rows.read_rows(rows.DATA / "assertions.jsonl", options.split)
            chosen = vary(plain, path.stem)[: options.rows]
        else:
            chosen = rows.read_rows(path, options.split, options.rows)
        readings = read_all(judge, chosen, options.work / name.replace("/", "-") / path.name)
        scored += [score(reading, calibration) for reading in readings]
    return scored


def main() -> None:
    """Print Markdown tables for each model, all on the same rows."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="keeps the logits")
    parser.add_argument("--data", type=Path, help="holds rubrics.jsonl, real/ and public/")
    parser.add_argument("--model", action="append", help=f"any local model, or {BART}")
    parser.add_argument(
        "--task", action="append", help=f"a file's name under --data, or {[*OURS, *TASK_SETS]}"
    )
    parser.add_argument("--split", choices=["development", "test"], default="test")
    parser.add_argument("--rows", type=int, help="at most this many of each task")
    parser.add_argument("--raw", action="store_true", help="leave out the shipped calibration")
    options = parser.parse_args()
    named = options.task or ["assertions"]
    tasks = [task for name in named for task in TASK_SETS.get(name, [name])]
    if options.data is None and set(tasks) - set(OURS):
        parser.error("These tasks need --data.")
    files = [
        rows.DATA / f"{task}.jsonl" if task in OURS else rows.find(options.data, task)
        for task in tasks
    ]
    if missing := [str(path) for path in files if not (path.stem in OURS or path.is_file())]:
        parser.error(f"No such task: {', '.join(missing)}")
    for name in options.model or [DEFAULT_MODEL]:
        print(f"\n## {name}, {options.split} rows")
        print_tables(measure(name, files, options))


if __name__ == "__main__":
    main()
