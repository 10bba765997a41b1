"""The figures that set our judge beside other programs."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import groupby

import numpy as np

from benchmarks.speed import files
from benchmarks.speed.other_chat import LONG_CONTEXT, SHORT_CONTEXT, FastJev, Logprobs
from benchmarks.speed.other_t5 import CTranslate2, Transformers
from benchmarks.speed.ours import Ours, OursOnRows
from benchmarks.speed.tables import print_table, ratio, seconds
from benchmarks.speed.timing import Process, Run, started
from benchmarks.speed.workloads import EIGHT, GROUNDING, SHORT, WORKLOADS, Workload
from calibration import rows
from localjudge.engine import Prompt
from localjudge.readout.patterns.prompts import YES_NO
from localjudge.store import resolve

OURS = "localjudge"
FASTJEV = "fastjev, prefix reuse on"
LOGPROBS = "llama-cpp-python `logprobs`"
_COLUMNS = ("Workload", "Program", "Prompt tokens", "n", "Seconds", "Time over ours")
_RESAMPLES = 10_000


def engines(options: Namespace, repeats: int) -> None:
    """Three workloads, beside Flan-T5 in Transformers and in CTranslate2."""
    with started(Ours, options.model) as ours, _t5_engines(options) as others:
        print_table(
            f"{options.model}, and {options.t5} in other engines on the same prompts",
            _COLUMNS,
            (row for work in WORKLOADS for row in _race(work, ours, others, repeats)),
        )


def chat(options: Namespace, repeats: int) -> None:
    """Three workloads on a chat GGUF, beside fastjev and llama-cpp-python's logprobs."""
    path = resolve(options.chat_model).path()

    def lines(ours: Process, logprobs: Process) -> Iterator[tuple[object, ...]]:
        with started(FastJev, path, SHORT_CONTEXT) as fastjev:
            for work in (SHORT, EIGHT):
                yield from _race(work, ours, {FASTJEV: fastjev, LOGPROBS: logprobs}, repeats)
        with ExitStack() as stack:
            others = {}
            if options.long:
                fastjev = stack.enter_context(started(FastJev, path, LONG_CONTEXT))
                others = {FASTJEV: fastjev, LOGPROBS: logprobs}
            yield from _race(GROUNDING, ours, others, 1)

    with started(Ours, options.chat_model) as ours, started(Logprobs, path) as logprobs:
        print_table(f"One {options.chat_model} file", _COLUMNS, lines(ours, logprobs))
    print("\nfastjev writes its own prompts, and reads all the sources. `logprobs` is given ours.")


def assertion_rows(options: Namespace, repeats: int) -> None:
    """Rows of the assertion data, beside a plain Transformers loop and CTranslate2."""
    development = rows.read_rows(rows.DATA / "assertions.jsonl", "development")
    chosen = [row for row in development if row.fields["type"] == "yes_no"][: options.rows]
    groups = [list(group) for _, group in groupby(chosen, lambda row: row.fields["text"])]
    times: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((repeats, len(groups))))
    tokens: dict[str, int] = defaultdict(int)
    with started(OursOnRows, options.model) as ours, _t5_engines(options) as others:
        for repeat, place in np.ndindex(repeats, len(groups)):
            prompts = list(map(_plain_prompt, groups[place]))
            runs = {OURS: ours.time(groups[place])}
            runs |= {name: other.time(prompts) for name, other in others.items()}
            for name, run in runs.items():
                times[name][repeat, place] = run.seconds
                tokens[name] += run.tokens
    means = {name: taken.mean(axis=0) for name, taken in times.items()}
    print_table(
        f"{options.model} and {options.t5} on {len(chosen)} yes/no rows of the assertion data",
        ("Program", "Prompt tokens", "n", "Seconds", "Time over ours (95% interval)"),
        (
            (
                name,
                f"{tokens[name] // repeats:,}",
                repeats,
                f"{taken.sum():.2f}",
                "" if name == OURS else _ratio_of_sums(taken, means[OURS]),
            )
            for name, taken in means.items()
        ),
    )
    print(
        f"\nThe programs take turns on {len(groups)} texts, over which the interval is "
        "resampled. The others read one plain prompt a row, with all its context."
    )


@contextmanager
def _t5_engines(options: Namespace) -> Iterator[dict[str, Process]]:
    converted = files.ctranslate2_folder(options.t5, options.work)
    with (
        started(Transformers, files.checkpoint(options.t5)) as transformers,
        started(CTranslate2, converted) as ctranslate2,
    ):
        yield {"Transformers, float32": transformers, "CTranslate2, int8": ctranslate2}


def _race(
    work: Workload, ours: Process, others: dict[str, Process], repeats: int
) -> Iterator[tuple[object, ...]]:
    runs: dict[str, list[Run]] = defaultdict(list)
    for _ in range(repeats):
        runs[OURS].append(own := ours.time(work))
        for name, other in others.items():
            runs[name].append(other.time(work if name == FASTJEV else own.prompts))
    for name, taken in runs.items():
        relative = "" if name == OURS else ratio(taken, runs[OURS])
        yield work.name, name, f"{taken[0].tokens:,}", repeats, seconds(taken), relative


def _plain_prompt(row: rows.Row) -> Prompt:
    """What one would write without this library."""
    fields = row.fields
    parts = {
        "Sources": " ".join(fields.get("sources") or ()),
        "User message": fields.get("given"),
        "Text": fields["text"],
        "Answer yes if": fields.get("satisfied_when"),
        "Answer no if": fields.get("not_satisfied_when"),
    }
    context = "".join(f"{name}: {part}\n" for name, part in parts.items() if part)
    question = f"Does the text satisfy this criterion: {fields['criterion']}? Answer yes or no."
    return Prompt(context, question, YES_NO)


def _ratio_of_sums(above: np.ndarray, below: np.ndarray) -> str:
    """With a paired bootstrap interval."""
    drawn = np.random.default_rng(0).integers(len(above), size=(_RESAMPLES, len(above)))
    low, high = np.quantile(above[drawn].sum(axis=1) / below[drawn].sum(axis=1), [0.025, 0.975])
    return f"{above.sum() / below.sum():.2f} ({low:.2f} to {high:.2f})"
