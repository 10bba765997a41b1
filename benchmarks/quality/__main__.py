"""Measure models on labelled rows. Stop it at any time: the same command goes on from there.

python -m benchmarks.quality --work FOLDER [--data DATA] [--model NAME]... [--task NAME]...
"""

import argparse
from pathlib import Path

from benchmarks.quality.figures import TASK_SETS, Scored, print_tables, score
from benchmarks.quality.variations import VARIATIONS, vary
from calibration.readings import read_all
from calibration.rows import Row
from calibration.tasks import OURS, task_rows
from localjudge import Judge
from localjudge.backends.local import LocalModel
from localjudge.store import DEFAULT_MODEL

BART = "facebook/bart-large-mnli"


def measure(name: str, tasks: dict[str, list[Row]], options: argparse.Namespace) -> list[Scored]:
    """One model's answers to the chosen rows, under the calibration that it ships with."""
    if name == BART:
        from benchmarks.quality.bart import Bart

        judge, calibration = Judge(Bart(name)), None
    else:
        model = LocalModel(name, cache=False)
        judge, calibration = Judge(model), None if options.raw else model.calibration
    scored = []
    for task, rows in tasks.items():
        readings = read_all(judge, rows, options.work / name.replace("/", "-") / f"{task}.jsonl")
        scored += [score(reading, calibration) for reading in readings]
    return scored


def chosen(task: str, options: argparse.Namespace) -> list[Row]:
    """The rows to measure."""
    if task in VARIATIONS:
        return vary(task_rows("assertions", None, options.split), task)[: options.rows]
    return task_rows(task, options.data, options.split, options.rows)


def main() -> None:
    """Print Markdown tables for each model, all on the same rows."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="keeps the logits")
    parser.add_argument("--data", type=Path, help="holds rubrics.jsonl, real/ and public/")
    parser.add_argument("--model", action="append", help=f"any local model, or {BART}")
    parser.add_argument(
        "--task",
        action="append",
        help=f"a file's name under --data, or {[*OURS, *VARIATIONS, *TASK_SETS]}",
    )
    parser.add_argument("--split", choices=["development", "test"], default="test")
    parser.add_argument("--rows", type=int, help="at most this many of each task")
    parser.add_argument("--raw", action="store_true", help="leave out the shipped calibration")
    options = parser.parse_args()
    named = options.task or ["assertions"]
    try:
        tasks = {t: chosen(t, options) for name in named for t in TASK_SETS.get(name, [name])}
    except (ValueError, FileNotFoundError) as error:
        parser.error(str(error))
    for name in options.model or [DEFAULT_MODEL]:
        print(f"\n## {name}, {options.split} rows")
        print_tables(measure(name, tasks, options))


if __name__ == "__main__":
    main()
