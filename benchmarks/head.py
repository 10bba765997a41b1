"""A linear head against the best map, out of fold, on 300 labels for a single criterion.

    python -m benchmarks.head --data DATA --model NAME [--task NAME]...

Features are cached, so a run that was stopped goes on from there.
"""

import numpy as np

from benchmarks.public_labels import ONE_CRITERION, make_parser, read_task
from localjudge import Judge, statistics
from localjudge.cli.terminal import judging_progress
from localjudge.evaluation.fitting import HEAD, Sample, methods, select
from localjudge.evaluation.scoring import score
from localjudge.labels import Labels
from localjudge.statistics import losses


def trial(judge: Judge, labels: Labels) -> list[str]:
    """The number of rows, each figure for the map and for the head, and the change in log loss."""
    with judging_progress() as progress:
        sample = Sample(score(labels, judge, progress, {row.criterion for row in labels}).rows)
    shipped = getattr(judge.model, "calibration", None)
    fits = shipped.fits if shipped else ()
    old = {(fit.reading, fit.criterion): fit for fit in fits if fit.type == "yes_no"}
    maps, y, everything = methods(sample, head=True), sample.labels, np.ones(sample.n, dtype=bool)
    heads = {HEAD: maps.pop(HEAD)}
    p, q = (select(sample, everything, old, rivals).left_out for rivals in (maps, heads))
    change = statistics.bootstrap(np.mean, losses(q, y) - losses(p, y), groups=sample.groups)
    metrics = statistics.accuracy, statistics.auroc, statistics.log_loss
    pairs = [f"{metric(p, y):.2f} / {metric(q, y):.2f}" for metric in metrics]
    return [str(sample.n), *pairs, f"{change:+.3f}"]


def main() -> None:
    """Print a Markdown table."""
    options = make_parser(__doc__, ONE_CRITERION, rows=300).parse_args()
    judge = Judge(options.model, calibration=True)
    print("| Task | n | Accuracy, map / head | AUROC | Log loss | Change in log loss |")
    print("|---|---|---|---|---|---|")
    for task in options.task or ONE_CRITERION:
        cells = trial(judge, read_task(options.data, task, options.rows))
        print(f"| `{task}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
