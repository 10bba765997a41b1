"""Our judge beside CTranslate2 on the same weights, and beside an earlier model."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.speed import files, workloads
from benchmarks.speed.ours import Ours, OursUnplanned
from benchmarks.speed.tables import print_table, ratio, seconds
from benchmarks.speed.timing import Contender, Process, Run, in_turns, started
from benchmarks.speed.workloads import EIGHT, GROUNDING, RUBRIC, SHORT, Workload
from localjudge import Criterion
from localjudge.engine.threads import thread_count
from localjudge.readout.passages import sentences

_PASSAGE_WORDS = 350
"""About the 512 tokens on which T5 was trained."""


class CTranslate2(Contender):
    """Int8 weights. Each list of prompts is one batch, with one step of the decoder."""

    def __init__(self, folder: Path) -> None:
        import ctranslate2
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_truncation()
        self._labels = [self._tokenizer.encode(word).ids[0] for word in ("yes", "no")]
        self._model = ctranslate2.Translator(
            str(folder), compute_type="int8", intra_threads=thread_count()
        )

    def run(self, work: Sequence[Sequence[str]]) -> Run:
        probabilities, tokens = [], 0
        for prompts in work:
            batch = [self._tokenizer.encode(prompt).tokens for prompt in prompts]
            tokens += sum(map(len, batch))
            for result in self._model.translate_batch(
                batch,
                beam_size=1,
                max_input_length=0,
                max_decoding_length=1,
                return_logits_vocab=True,
            ):
                yes, no = np.array(result.logits[0][0]).ravel()[self._labels]
                probabilities.append(float(np.exp(yes - np.logaddexp(yes, no))))
        return Run(probabilities, tokens)


def plain_prompts(work: Workload) -> list[str]:
    """What one would write without this library: a prompt for each criterion and passage."""
    words = " ".join(work.sources or ()).split()
    passages = [words[at : at + _PASSAGE_WORDS] for at in range(0, len(words) or 1, _PASSAGE_WORDS)]
    prompts = []
    for criterion in (Criterion(c) if isinstance(c, str) else c for c in work.criteria):
        for passage in passages:
            parts = {
                "Sources": " ".join(passage),
                "User message": work.given,
                "Text": work.text,
                "Answer yes if": criterion.satisfied_when,
                "Answer no if": criterion.not_satisfied_when,
            }
            context = "".join(f"{name}: {part}\n" for name, part in parts.items() if part)
            prompts.append(f"{context}True of the text: {criterion.text} Yes or no?")
    return prompts


def engines(options: Namespace, repeats: int) -> None:
    """Our time over that of a plain loop in CTranslate2 int8."""
    labelled = workloads.labelled(options.rows)
    by_claim = [replace(GROUNDING, text=claim) for claim in sentences(GROUNDING.text)]
    by_line = replace(RUBRIC, criteria=workloads.RUBRIC_LINES)
    races = {  # Our calls, and for each of the plain loop's ways its own.
        SHORT.name: ([SHORT], {"": [SHORT]}),
        f"{sum(len(work.criteria) for work in labelled)} rows": (labelled, {"": labelled}),
        GROUNDING.name: ([GROUNDING], {", text whole": [GROUNDING], ", by claim": by_claim}),
        EIGHT.name: ([EIGHT], {"": [EIGHT]}),
        RUBRIC.name: ([RUBRIC], {", by line": [by_line], ", rubric whole": [RUBRIC]}),
    }

    def lines(ours: Process, other: Process) -> Iterator[tuple[object, ...]]:
        for name, (work, ways) in races.items():
            theirs = [(other, [*map(plain_prompts, calls)]) for calls in ways.values()]
            own, *others = in_turns([(ours, work), *theirs], repeats)
            for way, runs in zip(ways, others, strict=True):
                tokens = f"{own[0].tokens:,}", f"{runs[0].tokens:,}"
                yield name + way, *tokens, repeats, seconds(own), seconds(runs), ratio(own, runs)

    converted = files.ctranslate2_folder(options.model, options.work)
    with started(Ours, options.model) as ours, started(CTranslate2, converted) as other:
        print_table(
            f"{options.model}, plans cached, and CTranslate2 int8 on the same weights",
            ("Workload", "Our tokens", "Its tokens", "n", "Our seconds", "Its", "Ours over its"),
            lines(ours, other),
        )
    print("\nCTranslate2 reads a call's prompts in one batch. Only the times are compared.")


def earlier(options: Namespace, repeats: int) -> None:
    """One short criterion against an earlier model."""
    with (
        started(Ours, options.earlier) as old,
        started(Ours, options.model) as planned,
        started(OursUnplanned, options.model) as unplanned,
    ):
        before, *now = in_turns([(each, [SHORT]) for each in (old, planned, unplanned)], repeats)
    print_table(
        f"{options.model} and {options.earlier}: one short criterion",
        ("Plan", "n", "Seconds", "Earlier, seconds", "Over the earlier"),
        (
            (plan, repeats, seconds(runs), seconds(before), ratio(runs, before))
            for plan, runs in zip(("Cached", "Not yet written"), now, strict=True)
        ),
    )
