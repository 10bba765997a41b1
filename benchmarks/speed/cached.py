"""What a verdict costs when it is in the cache, in a process that has never run the model."""

import tempfile
from argparse import Namespace
from pathlib import Path

from benchmarks.speed.ours import Ours, evaluate
from benchmarks.speed.tables import print_table, ratio, seconds, spread
from benchmarks.speed.timing import Contender, Run, started
from benchmarks.speed.workloads import EIGHT, SHORT, Workload
from localjudge import Judge

_WORKLOADS = (SHORT, EIGHT)


class FromCache(Contender):
    """A judge whose cache was filled by another process."""

    def __init__(self, model: str, cache: Path) -> None:
        self._judge = Judge(model, cache=cache)

    def run(self, work: Workload) -> Run:
        judgment = evaluate(self._judge, work)
        if not all(verdict.cached for verdict in judgment.verdicts):
            raise RuntimeError(f"{work.name}: a verdict was not in the cache.")
        return Run([verdict.probability for verdict in judgment.verdicts], judgment.tokens)


def cached(options: Namespace, repeats: int) -> None:
    """A cached verdict against an uncached one."""
    with tempfile.TemporaryDirectory(dir=options.work) as folder:
        with started(Ours, options.model, Path(folder)) as filler:
            for work in _WORKLOADS:
                filler.time([work])
        with (
            started(Ours, options.model) as ours,
            started(FromCache, options.model, Path(folder)) as reader,
        ):
            first = reader.time(SHORT)
            pairs = {
                work: [(ours.time([work]), reader.time(work)) for _ in range(repeats)]
                for work in _WORKLOADS
            }
    print_table(
        f"{options.model}: cached verdicts",
        ("Workload", "n", "Uncached, seconds", "Cached, milliseconds", "Uncached over cached"),
        (_line(work, taken) for work, taken in pairs.items()),
    )
    print(
        f"\nThe first call, which opens the cache, took {1000 * first.seconds:,.0f} milliseconds."
    )


def _line(work: Workload, pairs: list[tuple[Run, Run]]) -> tuple[object, ...]:
    if any(fresh.probabilities != kept.probabilities for fresh, kept in pairs):
        raise RuntimeError(f"{work.name}: cached and uncached probabilities differ.")
    fresh, kept = zip(*pairs, strict=True)
    milliseconds = spread(1000 * run.seconds for run in kept)
    return work.name, len(pairs), seconds(fresh), milliseconds, ratio(fresh, kept, ",.0f")
