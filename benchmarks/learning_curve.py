"""Log loss and ECE after calibrating on 0, 20, 100 and 300 labels of a task.

    python -m benchmarks.learning_curve --data DATA --model NAME [--task NAME]... [--rows N]

Each draw deals the task's groups into folds, and answers each fold under a calibration from rows
of the other folds. Logits are cached, so a run that was stopped goes on from there.
How strongly few labels are held to the old fit was chosen on goemotions, so it is no test of that.
"""

import random
from collections import defaultdict

import numpy as np

from benchmarks.public_labels import make_parser, read_task
from localjudge import Judge, statistics
from localjudge.calibration import recalibrate
from localjudge.cli.terminal import judging_progress
from localjudge.evaluation import calibrate
from localjudge.evaluation.scoring import Scored, columns, score
from localjudge.labels import Labels
from localjudge.statistics import losses

TASKS = ("goemotions", "snli_entailment", "truthfulqa_informative")
SIZES = (20, 100, 300)


def deal(rows: tuple[Scored, ...], shuffler: random.Random) -> list[list[int]]:
    """Folds of whole groups, each small enough to leave the largest number of labels."""
    groups = defaultdict(list)
    for number, row in enumerate(rows):
        groups[row.example.group].append(number)
    room = len(rows) - max(SIZES)
    if room < max(map(len, groups.values())):
        raise SystemExit(f"{len(rows)} rows leave too few to measure on. Raise --rows.")
    folds: list[list[int]] = [[]]
    for numbers in shuffler.sample(list(groups.values()), len(groups)):
        if len(folds[-1]) + len(numbers) > room:
            folds.append([])
        folds[-1] += numbers
    return folds


def left_out(judge: Judge, rows: tuple[Scored, ...], size: int, seed: int) -> np.ndarray:
    """Each row's probability under a calibration on ``size`` rows of other groups."""
    shuffler, probabilities = random.Random(seed), np.zeros(len(rows))
    for fold in deal(rows, shuffler):
        others = [row.example for number, row in enumerate(rows) if number not in fold]
        fitted = calibrate(Labels("sample", tuple(shuffler.sample(others, size))), judge)
        for number in fold:
            question, answer = rows[number].example.question, rows[number].answer
            probabilities[number] = recalibrate(question, answer, fitted.calibration).probability
    return probabilities


def lines(judge: Judge, task: str, rows: tuple[Scored, ...], draws: int) -> list[list[str]]:
    """For each number of labels, means over the draws. Intervals are 95%, by group."""
    untuned, y, groups = columns(rows)
    table = []
    for size in (0, *SIZES):
        runs = [left_out(judge, rows, size, seed) for seed in range(draws)] if size else [untuned]
        loss = np.mean([losses(p, y) for p in runs], axis=0)
        change = statistics.bootstrap(np.mean, loss - losses(untuned, y), groups=groups)
        ece = np.mean([statistics.ece(p, y) for p in runs])
        floor = np.mean([statistics.ece_floor(p) for p in runs])
        name, changed = ("", f"{change:+.3f}") if size else (f"`{task}`, n = {len(y)}", "")
        table.append([name, str(size), f"{loss.mean():.3f}", changed, f"{ece:.3f}", f"{floor:.3f}"])
    return table


def main() -> None:
    """Print a Markdown table."""
    parser = make_parser(__doc__, TASKS, rows=340)
    parser.add_argument("--draws", type=int, default=3, help="With 0, only fill the cache.")
    options = parser.parse_args()
    judge = Judge(options.model, calibration=True)
    print("| Task | Labels | Log loss | Change | ECE | Floor |\n|---|---|---|---|---|---|")
    for task in options.task or TASKS:
        with judging_progress() as progress:
            rows = score(read_task(options.data, task, options.rows), judge, progress).rows
        for cells in lines(judge, task, rows, options.draws) if options.draws else ():
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
