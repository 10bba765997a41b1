"""Write localjudge-2.jsonl for new weights: ``python -m tests.snapshot.rewrite``.

Only while that model's card says that it is in training.
"""

import json
import warnings
from pathlib import Path

import pytest

from calibration.tasks import task_rows
from localjudge import Judge, JudgeWarning, engine, store
from localjudge.readout.conditions import LONGEST_PLAN
from localjudge.readout.conditions.plan import line_prompts
from localjudge.readout.conditions.session import Session
from tests.snapshot import test_localjudge_1 as earlier
from tests.snapshot.test_localjudge_2 import INPUTS, prompted

MORE_ROWS = {"scenario-rubrics": 140, "scenario-grounding": 24}
SHORT = 260


def inputs():
    yield from INPUTS.values()
    for task, limit in MORE_ROWS.items():
        rows = task_rows(task, None, "development", limit)
        for row in [row for row in rows if not row.fields["reference"]][::3]:
            own = {key: row.fields[key] for key in ("id", "text", "given", "sources")}
            yield own | {"question": row.question.to_dict()}


def plan(runtime, question):
    if question["type"] != "yes_no" or not isinstance(words := question["instructions"], str):
        return None
    return runtime.write(line_prompts(Session(runtime).spell(words.expandtabs(4))), LONGEST_PLAN)


def main():
    warnings.simplefilter("ignore", JudgeWarning)
    runtime = engine.load(store.resolve("localjudge-2").path(), runtime="onnx-t5")
    rows = [row | {"plan": plan(runtime, row["question"])} for row in inputs()]
    with pytest.MonkeyPatch.context() as patch:
        outcomes = list(prompted(rows, patch))
    judge, lines = Judge("localjudge-2", cache=False), []
    for number, (row, found) in enumerate(zip(rows, outcomes, strict=True)):
        kept = ("id", "plan") if number < len(INPUTS) else row
        own = {key: row[key] for key in kept} | {"prompted": found}
        if "logits" in found:
            found["logits"] = [round(logit, 6) for logit in found["logits"]]
            if number % 4 == 0 and found["tokens"] < SHORT and not found["certain"]:
                own["answered"] = [round(x, 3) for x in earlier.outcome(judge, row)["logits"]]
        lines.append(json.dumps(own, ensure_ascii=False) + "\n")
    Path(__file__).with_name("localjudge-2.jsonl").write_text("".join(lines), encoding="utf-8")
    print(judge.model.info().identity)


if __name__ == "__main__":
    main()
