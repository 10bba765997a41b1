"""Labelled rows, and the fixed split of their domains and tasks."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Any

from localjudge.values.questions import Choice, Question, Score, YesNo
from localjudge.values.state import State, make_state

DATA = Path(__file__).parent / "data"
CONTRASTS = ("relevance", "service", "sourced", "voice", "writing")
"""The files in ``DATA / "contrasts"``. One scenario in 25 is for development."""

TEST_DOMAINS = frozenset(
    {
        "SQL analytics agent",
        "appliance repair",
        "marketing copy",
        "meeting summaries",
        "research abstract summaries",
        "school tutor",
        "social media post",
        "support ticket",
    }
)
"""Only ever reported on."""
DEVELOPMENT_DOMAINS = frozenset(
    {
        "airline",
        "food delivery",
        "parcel tracking",
        "pharmacy front desk",
        "recruiting",
        "streaming subscription",
    }
)
"""Never trained on. Settings are chosen and calibrations are fitted here."""

TRAINING_TASKS = (
    "banking_routing",
    "begin_grounded",
    "clinc_domain",
    "evouna_correct",
    "paws_paraphrase",
    "snli_entailment",
    "truthfulqa_informative",
    "wice_supported",
)
TEST_ONLY_TASKS = (
    "clinc_intent60",
    "goemotions",
    "nlupp_topics",
    "sgd_mentions",
    "stsb_similarity",
)
REAL_TRAINING_TASKS = (
    "alce_helpful",
    "expertqa_claim",
    "expertqa_useful",
    "mrbench_tutor",
    "ragtruth_sentence",
    "ragtruth_summary",
    "summhay_covers",
    "tulu_acceptable",
)
"""Real model outputs that people labelled. Tasks that share a group give it the same split."""
REAL_TEST_ONLY_TASKS = ("faithbench_summary", "financebench_correct", "ragtruth_json")
"""Their terms forbid training."""
REAL_TASKS = REAL_TRAINING_TASKS + REAL_TEST_ONLY_TASKS
STRESS_TASKS = (
    "condaqa_reading",
    "format_rules",
    "jnli_entailment_ja",
    "llmbar_follows",
    "sib_topic_multilingual",
)


@dataclass(frozen=True)
class Row:
    """One labelled question about one text."""

    fields: dict[str, Any]

    @property
    def state(self) -> State:
        """The text and its context."""
        context = {name: self.fields.get(name) for name in ("given", "sources", "reference")}
        return make_state(self.fields["text"], **context)

    @property
    def question(self) -> Question:
        """The question, with nothing that would give its answer away."""
        fields = self.fields
        words = fields.get("criterion") or fields["question"]
        if fields["type"] == "choice":
            return Choice(words, fields["options"])
        if fields["type"] == "score":
            return Score(words, fields["levels"])
        return YesNo(words, fields.get("satisfied_when"), fields.get("not_satisfied_when"))

    @property
    def label(self) -> int:
        """1 or 0 for yes or no; otherwise the place of the right option or level."""
        label = self.fields["label"]
        return list(self.fields["options"]).index(label) if isinstance(label, str) else int(label)

    @property
    def split(self) -> str:
        """Whether the row is for "train", "development" or "test". A group is never divided."""
        domain, task = self.fields.get("domain"), self.fields["task"]
        if "split" in self.fields:
            return str(self.fields["split"])
        if task in TRAINING_TASKS + REAL_TRAINING_TASKS:
            return ("train", "train", "development", "test")[group_number(self.fields["group"]) % 4]
        if domain in TEST_DOMAINS or task in TEST_ONLY_TASKS + REAL_TEST_ONLY_TASKS + STRESS_TASKS:
            return "test"
        if task == "reported":
            return "test"
        if task in CONTRASTS:
            return "train" if group_number(self.fields["group"]) % 25 else "development"
        return "development" if domain in DEVELOPMENT_DOMAINS else "train"


def group_number(name: str) -> int:
    """A fixed, evenly spread number for a group's name."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8])


def _rows(line: dict[str, Any], task: str) -> Iterator[Row]:
    """A line is a row, or a scenario in which each question has a label for each text."""
    if "texts" not in line:
        yield Row({"task": task, "group": line["id"]} | line)
        return
    texts, questions = line.pop("texts"), line.pop("questions")
    for number, question in enumerate(questions):
        for place, (text, label) in enumerate(zip(texts, question.pop("labels"), strict=True)):
            if label is not None:
                own = {"id": f"{line['group']}-{place}-{number}", "text": text, "label": label}
                yield Row({"task": task} | line | question | own)


def _split_by_form(rows: list[Row]) -> list[Row]:
    """Of each form's groups, two in five are for development and the rest for the test."""
    groups = defaultdict(set)
    for row in rows:
        groups[row.fields["form"]].add(row.fields["group"])
    splits = {
        group: "development" if place % 5 in (0, 3) else "test"
        for alike in groups.values()
        for place, group in enumerate(sorted(alike, key=group_number))
    }
    return [Row(row.fields | {"split": splits[row.fields["group"]]}) for row in rows]


def find(data: Path, task: str) -> Path:
    """A task's file in the folder of data that is kept outside the project."""
    folder = "real" if task in REAL_TASKS else "public"
    return data / ("" if task in ("rubrics", "reported") else folder) / f"{task}.jsonl"


def read_rows(path: Path, split: str, limit: int | None = None) -> list[Row]:
    """The rows of one split. A limit takes groups in a fixed shuffled order, so samples nest."""
    with path.open(encoding="utf-8") as lines:
        rows = [row for line in lines for row in _rows(json.loads(line), path.stem)]
    if path.stem == "rubrics":
        rows = _split_by_form(rows)
    chosen = [row for row in rows if row.split == split]
    chosen.sort(key=lambda row: group_number("order " + row.fields["group"]))
    if limit and path.stem in REAL_TASKS:
        chosen = _in_turn(chosen)
    return chosen[:limit]


def _in_turn(rows: list[Row]) -> list[Row]:
    """One row of each group in turn. Groups of real outputs are large, and their rows alike."""
    groups = [
        sorted(same, key=lambda row: group_number(row.fields["id"]))
        for _, same in groupby(rows, lambda row: row.fields["group"])
    ]
    return [row for turn in zip_longest(*groups) for row in turn if row]
