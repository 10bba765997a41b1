"""Our judge as a contender, in either runtime."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.speed import files
from benchmarks.speed.timing import Contender, Run
from benchmarks.speed.workloads import WARM_UP, Workload
from localjudge import Judge, engine
from localjudge.batch import judge_batch
from localjudge.engine import worker
from localjudge.store import resolve
from localjudge.values.verdicts import Judgment


def evaluate(judge: Judge, work: Workload) -> Judgment:
    """The call that a user would make."""
    return judge.evaluate(work.text, work.criteria, work.given, work.sources)


class Ours(Contender):
    """``Judge.evaluate`` on each workload. A criterion's plan is kept from its first run on."""

    def __init__(self, model: str, cache: Path | bool = False) -> None:
        self._judge = Judge(model, cache=cache)
        self._onnx = files.runs_in_onnx(model)
        runtime = "onnx-t5" if self._onnx else "llama.cpp"
        self._engine: Any = engine.load(resolve(model).path(), threads=None, runtime=runtime)
        # The first pass pages the weights in.
        evaluate(self._judge, WARM_UP)

    def forget(self) -> None:
        if self._onnx:
            self._engine._vocabulary.ids.cache_clear()
            self._engine._vocabulary._word.cache_clear()
        else:
            worker.run(self._engine.model.reader.forget)

    def run(self, work: Any) -> Run:
        judgments = list(self._judgments(work))
        if not (tokens := sum(judgment.tokens for judgment in judgments)):
            raise RuntimeError("The work was done without the model.")
        return Run([v.probability for judgment in judgments for v in judgment.verdicts], tokens)

    def _judgments(self, work: Sequence[Workload]) -> Iterable[Judgment]:
        return (evaluate(self._judge, call) for call in work)


class OursUnplanned(Ours):
    """The same, with every criterion seen for the first time."""

    def forget(self) -> None:
        super().forget()
        self._judge.model._memos.clear()


class OursInBatch(Ours):
    """``judge_batch`` on rows that bring their own criteria."""

    def _judgments(self, work: Sequence[dict[str, Any]]) -> Iterable[Judgment]:
        for result in judge_batch(self._judge, work):
            if result.judgment is None:
                raise RuntimeError(f"Row {result.index} was not judged.") from result.error
            yield result.judgment


def peak_megabytes() -> float:
    """The most that this process has had resident, mapped weights included."""
    # getrusage would count the peak of the process that started this one.
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 10**6
