"""The name localjudge-2 promises fixed prompts and answers, on which users' calibrations rest.

``localjudge-2.jsonl`` holds what it made of the rows of localjudge-1, and of model-labelled rubrics
and grounded answers. The file is never written again: a change that fails here belongs in a new
readout.

Every row's prompts are checked, with a stand-in that repeats the real model's plans. The real
weights answer the short rows.
"""

import hashlib
import json
import sys
from pathlib import Path
from statistics import median

import pytest

from localjudge import Choice, Judge, YesNo, engine, store
from localjudge.engine.spans import Reply
from tests.snapshot import test_localjudge_1 as earlier

pytestmark = pytest.mark.filterwarnings("ignore::localjudge.JudgeWarning")

INPUTS = {row["id"]: row for row in earlier.ROWS}
LONG = "\n".join(row["text"] for row in earlier.ROWS if row["id"].startswith("assertions"))[:8000]
INPUTS |= {
    name: {"id": name, "question": question.to_dict(), **shown}
    for name, question, shown in [
        ("long text", YesNo("mentions a refund"), {"text": LONG}),
        ("long choice", Choice("What tone?", {"calm": None, "angry": None}), {"text": LONG}),
        ("long sources", YesNo("is supported by the sources"), {"text": "Paid.", "sources": LONG}),
        ("long talk", YesNo("answers the question"), {"text": "It is paid.", "given": LONG}),
    ]
}
ROWS = [
    {key: INPUTS.get(row["id"], {}).get(key) for key in ("text", "question", "given", "sources")}
    | row
    for line in Path(__file__).with_name("localjudge-2.jsonl").read_bytes().splitlines()
    for row in [json.loads(line)]
]
# Without VNNI, activations have 7 bits. That now and then changes a plan or a second reading.
USUAL_SHIFT, LARGE_SHIFT = 0.2, 1.5


class HashingRuntime(earlier.HashingRuntime):
    def __init__(self, plan):
        super().__init__()
        self.plan = plan

    def can_read(self, character):
        return ord(character) < 0x100

    def write(self, prompts, most):
        self.prompts.update(json.dumps([prompts, most]).encode())
        return self.plan

    def read_apart(self, shared, questions, features):
        return [self._reply("apart", shared, question) for question in questions]

    def read_jointly(self, shared, questions, features):
        return [self._reply("jointly", shared, question) for question in questions]

    def _reply(self, way, shared, question):
        data = json.dumps([way, shared, question.spans, question.labels]).encode()
        self.prompts.update(data)
        noise = hashlib.shake_128(data).digest(len(question.labels))
        return Reply(tuple(-byte / 32 for byte in noise))


def prompted(rows, monkeypatch):
    monkeypatch.setattr(store.ModelSource, "tried_path", lambda self: Path("unread.int8"))
    monkeypatch.setattr(engine, "load", lambda *_, **__: runtime)
    for row in rows:
        runtime = HashingRuntime(row["plan"])
        found = earlier.outcome(Judge("localjudge-2", cache=False), row)
        yield found | {"prompts": runtime.prompts.hexdigest()[:16]}


def test_the_rows_take_every_route():
    readings = {row["prompted"].get("reading") for row in ROWS}
    assert readings >= {"direct", "rubric", "rule", "support", "contradiction", "windows"}


def test_the_prompts_and_the_way_in_which_logits_are_pooled_are_unchanged(monkeypatch):
    earlier.assert_as_pinned(ROWS, prompted(ROWS, monkeypatch))


def test_the_weights_and_the_version_of_the_prompts_are_unchanged():
    info = Judge("localjudge-2").model.info()
    assert info.prompt == "conditions-1"
    assert store.resolve("localjudge-2").slot().key == "localjudge-2-bc031a4aed74-2-int8"
    assert info.identity == "bc031a4aed74fb96779cd088f5efa94f80d594f3dd4d1ad5044f094e0a23288f"


@pytest.mark.model
@pytest.mark.skipif(sys.version_info >= (3, 15), reason="ONNX Runtime has no wheel for it.")
def test_the_raw_answers_are_unchanged():
    judge, shifts = Judge("localjudge-2", cache=False), {}
    for row in (row for row in ROWS if "answered" in row):
        pairs = zip(earlier.outcome(judge, row)["logits"], row["answered"], strict=True)
        shifts[row["id"]] = max(abs(ours - theirs) for ours, theirs in pairs)
    assert median(shifts.values()) < USUAL_SHIFT, shifts
    moved = {name: shift for name, shift in shifts.items() if shift > LARGE_SHIFT}
    assert len(moved) <= len(shifts) // 20, moved
