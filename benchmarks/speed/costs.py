"""What more criteria, a neighbour and a new process cost, and how much memory judging takes."""

import json
import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from benchmarks.speed.ours import Ours, peak_megabytes
from benchmarks.speed.tables import print_table, ratio, seconds, spread
from benchmarks.speed.timing import Contender, Process, Run, in_turns, started
from benchmarks.speed.workloads import (
    EIGHT,
    EIGHT_ON_60,
    GROUNDING,
    HANDBOOK,
    RUBRIC,
    SHORT,
    Workload,
)


def criteria(options: Namespace, repeats: int) -> None:
    """Eight criteria over one, on 60 words and on 200."""

    def line(ours: Process, work: Workload) -> tuple[object, ...]:
        first = replace(work, criteria=work.criteria[:1])
        one, eight = in_turns([(ours, [first]), (ours, [work])], repeats)
        return work.name, repeats, seconds(one), seconds(eight), ratio(eight, one)

    with started(Ours, options.model) as ours:
        print_table(
            f"{options.model}, plans cached: eight criteria against the first of them",
            ("Workload", "n", "One, seconds", "Eight, seconds", "Eight over one"),
            (line(ours, work) for work in (EIGHT_ON_60, EIGHT)),
        )


class Busy(Contender):
    """Keeps one core busy."""

    def run(self, work: object) -> Run:
        return Run([], sum(range(10**6)))


def neighbours(options: Namespace, repeats: int) -> None:
    """Time beside a second judging process and beside a busy one, over time alone."""

    def beside(neighbour: Process, work: Workload) -> Run:
        with neighbour.repeating([work]):
            return ours.time([work])

    def line(work: Workload) -> tuple[object, ...]:
        in_turns([(ours, [work]), (judging, [work])], 0)
        rounds = [
            (ours.time([work]), beside(judging, work), beside(busy, work)) for _ in range(repeats)
        ]
        alone, *shared = zip(*rounds, strict=True)
        return work.name, repeats, seconds(alone), *(ratio(runs, alone) for runs in shared)

    with (
        started(Ours, options.model) as ours,
        started(Ours, options.model) as judging,
        started(Busy) as busy,
    ):
        print_table(
            f"{options.model}: time beside a neighbour, over time alone",
            ("Workload", "n", "Alone, seconds", "Beside a judge", "Beside a busy process"),
            map(line, (SHORT, EIGHT)),
        )


def process(options: Namespace, repeats: int) -> None:
    """`localjudge check` outside its pass, over `python -c "import numpy, pydantic"`."""
    programs = {options.model: (options.model, Path(__file__).parents[2])}
    if options.checkout:
        programs[f"{options.earlier} in {options.checkout}"] = options.earlier, options.checkout
    work = options.work.resolve()
    # A first round compiles the modules, and brings them and the weights into the file cache.
    _, *rounds = (
        [
            _python(["-c", "import numpy, pydantic"], work, work)[0],
            *(_outside(model, checkout, work) for model, checkout in programs.values()),
        ]
        for _ in range(1 + repeats)
    )
    imports, *both = zip(*rounds, strict=True)
    outside, whole = zip(*(zip(*each, strict=True) for each in both), strict=True)

    def over(above: tuple[float, ...], below: tuple[float, ...]) -> str:
        return "" if above is below else spread(a / b for a, b in zip(above, below, strict=True))

    print_table(
        f"`localjudge check` outside its pass. Importing numpy and pydantic: {spread(imports)} s",
        ("Program", "n", "Seconds", "Over the imports", "Over --checkout", "With the pass"),
        (
            (name, repeats, spread(own), over(own, imports), over(own, outside[-1]), spread(total))
            for name, own, total in zip(programs, outside, whole, strict=True)
        ),
    )
    print("\nThe pass is the verdict's own time, with the writing of its plan and without loading.")


def _outside(model: str, checkout: Path, work: Path) -> tuple[float, float]:
    command = ["-m", "localjudge", "check", SHORT.text, "-c", *SHORT.criteria, "--json"]
    with tempfile.TemporaryDirectory(dir=work) as cache:
        whole, printed = _python([*command, "--model", model, "--cache", cache], checkout, work)
    (verdict,) = json.loads(printed)["verdicts"]
    if verdict["cached"] or not verdict["tokens"]:
        raise RuntimeError("localjudge check answered without the model.")
    return whole - verdict["seconds"], whole


def _python(arguments: list[str], folder: Path, work: Path) -> tuple[float, str]:
    """The seconds that Python takes, and what it prints. It imports from ``folder`` first."""
    # An installed package is compiled already, even where Python is told to keep no bytecode.
    settings = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(work / "bytecode")}
    command, began = [sys.executable, *arguments], time.perf_counter()
    result = subprocess.run(
        command, cwd=folder, env=os.environ | settings, capture_output=True, text=True
    )
    if result.returncode and not result.stdout:
        raise RuntimeError(f"{command} failed: {result.stderr}")
    return time.perf_counter() - began, result.stdout


def memory(options: Namespace, repeats: int) -> None:
    """The peak resident size of a process that loads the model and judges."""

    def peak(work: Workload) -> float:
        with started(Ours, options.model) as ours:
            ours.time([work])
            return ours.call(peak_megabytes)

    long = replace(EIGHT, name="Eight criteria, 2,000 words", text=HANDBOOK)
    print_table(
        f"{options.model}: peak memory, with the mapped weights",
        ("Workload", "n", "MB"),
        (
            (work.name, repeats, spread((peak(work) for _ in range(repeats)), ",.0f"))
            for work in (SHORT, RUBRIC, GROUNDING, long)
        ),
    )
