"""The name localjudge-1 promises fixed prompts and answers, on which users' calibrations rest.

``localjudge-1.jsonl`` holds model-labelled texts with what the first release made of them. It is
never written again: a change that fails here belongs in a new readout, under a new model name.

Every row's prompts are checked, with a stand-in for the weights. The real weights answer a sample,
or with ``WHOLE_SNAPSHOT=1`` each row that has their answer.
"""

import hashlib
import json
import os
import re
from collections import Counter
from pathlib import Path
from statistics import median

import pytest

from localjudge import Judge, JudgeError, engine, store
from localjudge.engine import LabelLogits
from localjudge.values.questions import question_from_dict

pytestmark = pytest.mark.filterwarnings("ignore::localjudge.JudgeWarning")

ROWS = [
    json.loads(line)
    for line in Path(__file__).with_name("localjudge-1.jsonl").read_bytes().splitlines()
]
# Other CPUs round 8-bit products differently, which now and then also picks another sentence.
USUAL_SHIFT, LARGE_SHIFT = 0.1, 0.5


class HashingRuntime:
    """Stands in for the weights. Its logits, which pick later prompts, are the same on any CPU."""

    kind = "encoder-decoder"
    max_tokens = 1022

    def __init__(self):
        self.prompts = hashlib.sha256()

    def tokenize(self, text):
        return [0] * len(re.findall(r"\w{1,7}|\S", text))

    def can_read(self, character):
        return ord(character) < 0x100 and character not in "{}<\\~^`"

    def read(self, prompt):
        data = json.dumps([prompt.shared, prompt.question, prompt.labels]).encode()
        self.prompts.update(data)
        noise = hashlib.shake_128(data).digest(len(prompt.labels))
        return LabelLogits(tuple(-byte / 64 for byte in noise), len(self.tokenize(prompt.shared)))


def outcome(judge, row):
    question = {"q": question_from_dict(row["question"])}
    try:
        answer = judge.ask(row["text"], question, row.get("given"), row.get("sources"))["q"]
    except JudgeError as error:
        return {"error": type(error).__name__}
    return answer.raw.to_dict() | {"sentence": answer.sentence, "tokens": answer.tokens}


def prompted(rows, monkeypatch):
    monkeypatch.setattr(store.ModelSource, "tried_path", lambda self: Path("unread.gguf"))
    monkeypatch.setattr(engine, "load", lambda *_, **__: runtime)
    judge = Judge("localjudge-1", cache=False)
    for row in rows:
        runtime = HashingRuntime()
        yield outcome(judge, row) | {"prompts": runtime.prompts.hexdigest()[:16]}


def test_the_rows_take_every_route():
    for key in ("prompted", "answered"):
        readings = Counter(row[key].get("reading") for row in ROWS if key in row)
        assert readings.keys() >= {"direct", "support", "contradiction", "aspect", "windows"}
    assert {row["question"]["type"] for row in ROWS} == {"yes_no", "choice", "score"}


def assert_as_pinned(rows, outcomes):
    for row, found in zip(rows, outcomes, strict=True):
        pinned = row["prompted"]
        if "logits" in pinned:
            pinned = pinned | {"logits": pytest.approx(pinned["logits"], abs=1e-5)}
        assert found == pinned, row["id"]


def test_the_prompts_and_the_way_in_which_logits_are_pooled_are_unchanged(monkeypatch):
    assert_as_pinned(ROWS, prompted(ROWS, monkeypatch))


def test_the_weights_and_the_version_of_the_prompts_are_unchanged():
    info = Judge("localjudge-1").model.info()
    assert info.prompt == "1"
    assert info.identity == "3a76a2d9786fa03d98f5cbd1cb49b9efaf3ef3f7e55d50835e65c826d527c7ef"


def test_a_prefix_is_shared_and_read_again_as_it_was():
    # A change here moves logits too little to be told from another CPU's rounding.
    from localjudge.engine import shared_prefix

    assert (shared_prefix.SHARE_FROM, shared_prefix.SURE) == (200, 0.85)


def sample(rows):
    """The shortest row of each kind that fits one window, and those that share their prefix."""
    shortest = {}
    for row in sorted(rows, key=lambda row: row["answered"]["tokens"]):
        kind = row["question"]["type"], row["answered"]["reading"], row["answered"]["negated"]
        shortest.setdefault(row["id"] if "shared-prefix" in row["id"] else kind, row)
    return [row for row in shortest.values() if row["answered"]["tokens"] < 300]


@pytest.mark.model
def test_the_raw_answers_are_unchanged():
    rows = [row for row in ROWS if "answered" in row]
    judge, shifts = Judge("localjudge-1", cache=False), {}
    for row in rows if os.environ.get("WHOLE_SNAPSHOT") else sample(rows):
        found, pinned = outcome(judge, row), row["answered"]
        assert found["negated"] == pinned["negated"], row["id"]
        if pinned["reading"] == found["reading"] == "direct":  # No logit picks these prompts.
            assert found["tokens"] == pinned["tokens"], row["id"]
        pairs = zip(found["logits"], pinned["logits"], strict=True)
        shifts[row["id"]] = max(abs(ours - theirs) for ours, theirs in pairs)
    assert median(shifts.values()) < USUAL_SHIFT, shifts
    moved = {name: shift for name, shift in shifts.items() if shift > LARGE_SHIFT}
    assert len(moved) <= len(shifts) // 100, moved
