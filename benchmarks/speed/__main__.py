"""Measure speed, and print Markdown tables. Run it on idle cores, under Linux.

python -m benchmarks.speed [FIGURE ...] --work FOLDER

Some figures need `pip install torch transformers ctranslate2`. Every program gets the
same number of threads, which LOCALJUDGE_THREADS sets. Loading is never timed, except in "process".
"""

import argparse
import os
import platform
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from benchmarks.speed import accuracy, against_others, cached, costs, files, peak, scaling
from calibration.rows import DATA
from localjudge.engine.threads import thread_count
from localjudge.store import DEFAULT_MODEL, builtin_names

_T5_PACKAGES = ("torch", "transformers", "ctranslate2")


@dataclass(frozen=True)
class Figure:
    """A table, the repeats that it gets by default, and the packages that it needs."""

    measure: Callable[[argparse.Namespace, int], None]
    repeats: int = 5
    packages: tuple[str, ...] = ()
    onnx_only: bool = False


FIGURES = {
    "engines": Figure(against_others.engines, packages=_T5_PACKAGES),
    "earlier": Figure(against_others.earlier),
    "criteria": Figure(costs.criteria),
    "neighbours": Figure(costs.neighbours),
    "process": Figure(costs.process),
    "memory": Figure(costs.memory, 1),
    "cached": Figure(cached.cached),
    "scaling": Figure(scaling.scaling, 2),
    "peak": Figure(peak.peak, onnx_only=True),
    "accuracy": Figure(accuracy.accuracy, packages=("torch", "safetensors"), onnx_only=True),
}


def _count(value: str) -> int:
    if not value.isdecimal() or int(value) < 1:
        raise argparse.ArgumentTypeError(f"{value!r} is not a whole number above 0")
    return int(value)


def _options() -> argparse.Namespace:
    listed = "\n".join(f"  {name:14}{figure.measure.__doc__}" for name, figure in FIGURES.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"figures:\n{listed}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("figures", nargs="*", metavar="FIGURE", help="by default, all that suit the model")
    add("--work", type=Path, required=True, help="keeps converted models and logits")
    add("--repeats", type=_count, help="by default 5 for most figures")
    add("--model", default=DEFAULT_MODEL, choices=builtin_names())
    add("--earlier", default="localjudge-1", choices=builtin_names(), help="to compare with")
    add("--checkout", type=Path, help="for process: earlier code, which runs --earlier")
    add("--rows", type=_count, default=40, help="for engines")
    add("--data", type=Path, nargs="+", default=[DATA / "assertions.jsonl"], help="for accuracy")
    add("--labelled", type=_count, default=1000, help="held-out rows, shared among --data")
    add("--prepare", action="store_true", help="install and convert the models, and time nothing")
    options = parser.parse_args()
    onnx = files.runs_in_onnx(options.model)
    suited = [name for name, figure in FIGURES.items() if onnx or not figure.onnx_only]
    options.figures = options.figures or suited
    if unknown := [name for name in options.figures if name not in suited]:
        parser.error(
            f"{options.model} has no figure {unknown[0]}. Choose from {', '.join(suited)}."
        )
    needed = {package for name in options.figures for package in FIGURES[name].packages}
    if missing := sorted(package for package in needed if find_spec(package) is None):
        parser.error(f"These figures need: pip install {' '.join(missing)}")
    if options.checkout and not (options.checkout / "localjudge/__main__.py").is_file():
        parser.error(f"--checkout {options.checkout} is not a checkout of localjudge.")
    if absent := [path for path in options.data if not path.is_file()]:
        parser.error(f"--data {absent[0]} is not a file.")
    return options


def _prepare(options: argparse.Namespace) -> None:
    """Do the heavy work first, so that none of it falls between two timings."""
    files.folder(options.model, options.work).mkdir(parents=True, exist_ok=True)
    files.install(options.model)
    if "earlier" in options.figures or options.checkout:
        files.install(options.earlier)
    if "engines" in options.figures:
        files.ctranslate2_folder(options.model, options.work)


def _setting() -> str:
    named = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text(encoding="utf-8"))
    versions = [f"Python {platform.python_version()}"]
    for package in ("llama-cpp-python", "onnxruntime", *_T5_PACKAGES):
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    return (
        f"{named[1] if named else platform.machine()}, {thread_count()} thread(s), load average "
        f"{os.getloadavg()[0]:.1f} at the start. {', '.join(versions)}.\n\n"
        "A figure is the median of n interleaved repeats, with their range in brackets. Tokens "
        "are counted as if criteria shared nothing."
    )


def main() -> None:
    """Print the chosen figures."""
    options = _options()
    _prepare(options)
    if options.prepare:
        return
    print(_setting(), flush=True)
    for name in options.figures:
        began, figure = time.perf_counter(), FIGURES[name]
        figure.measure(options, options.repeats or figure.repeats)
        sys.stdout.flush()
        print(f"[{name} took {time.perf_counter() - began:.0f} seconds]", file=sys.stderr)


if __name__ == "__main__":
    main()
