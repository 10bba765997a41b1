"""Our judge as a contender, watched for its prompts and for its time in native code."""

import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.speed.timing import Contender, Run
from benchmarks.speed.workloads import WARM_UP, Workload
from calibration.rows import Row
from localjudge import Judge, engine
from localjudge.batch import judge_batch
from localjudge.engine import worker
from localjudge.readout.patterns.prompts import YES_NO
from localjudge.store import resolve
from localjudge.values.verdicts import Judgment


def evaluate(judge: Judge, work: Workload) -> Judgment:
    """The call that a user would make."""
    return judge.evaluate(work.text, work.criteria, work.given, work.sources)


class Ours(Contender):
    """``Judge.evaluate`` on a workload."""

    def __init__(self, model: str, cache: Path | bool = False) -> None:
        self._judge = Judge(model, cache=cache)
        self._engine: Any = engine.load(resolve(model).tried_path())
        self._prompts: list[engine.Prompt] = []
        self._native_seconds = 0.0
        self._watch()
        # The first pass pages the weights in.
        evaluate(self._judge, WARM_UP)

    def forget(self) -> None:
        # Other first words would not do: grounding keeps the sources' passages, not the text.
        worker.run(self._engine.model.reader.forget)
        if self._engine.kind == "chat":
            # In ordinary use the template's opening is left from the call before.
            self._engine.read(engine.Prompt(WARM_UP.text, " Is this a greeting?", YES_NO))

    def run(self, work: Any) -> Run:
        self._prompts, self._native_seconds = [], 0.0
        answers = list(self._answers(work))
        if not all(answer.tokens for answer in answers) and isinstance(work, Workload):
            raise RuntimeError(f"{work.name}: a criterion was answered without the model.")
        if self._prompts and not self._native_seconds:
            raise RuntimeError("The engine computes through a function that is not being timed.")
        return Run(
            [answer.probability for answer in answers],
            sum(answer.tokens for answer in answers),
            self._prompts,
            self._native_seconds,
        )

    def _answers(self, work: Any) -> Iterable[Any]:
        return evaluate(self._judge, work).verdicts

    def _watch(self) -> None:
        from localjudge.engine.ggml import ggml
        from localjudge.engine.native import llama

        llama.llama_encode = self._clocked(llama.llama_encode)
        llama.llama_decode = self._clocked(llama.llama_decode)
        ggml.backend_graph_compute = self._clocked(ggml.backend_graph_compute)
        read = type(self._engine).read

        def recorded(instance: engine.Runtime, prompt: engine.Prompt) -> engine.LabelLogits:
            self._prompts.append(prompt)
            return read(instance, prompt)

        type(self._engine).read = recorded

    def _clocked(self, function: Callable[..., int]) -> Callable[..., int]:
        def clocked(*arguments: object) -> int:
            started = time.perf_counter()
            status = function(*arguments)
            self._native_seconds += time.perf_counter() - started
            return status

        return clocked


class OursOnRows(Ours):
    """``Judge.ask`` on labelled rows, one call for each."""

    def _answers(self, work: Sequence[Row]) -> Iterable[Any]:
        for row in work:
            text, given, sources = map(row.fields.get, ("text", "given", "sources"))
            yield self._judge.ask(text, {"row": row.question}, given, sources)["row"]


class OursInBatch(Ours):
    """``judge_batch`` on rows that bring their own criteria."""

    def _answers(self, work: Sequence[dict[str, Any]]) -> Iterable[Any]:
        for result in judge_batch(self._judge, work):
            if result.judgment is None:
                raise RuntimeError(f"Row {result.index} was not judged.") from result.error
            yield from result.judgment.verdicts
