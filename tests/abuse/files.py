"""A sound sample of each kind of file, and what a command does with such a file."""

import io
import json
import re
import tarfile
import warnings
import zipfile
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from hashlib import sha256
from pathlib import Path

import openpyxl

from localjudge import CalibrationError, Choice, Judge, ModelError, Score, YesNo, YesNoAnswer
from localjudge.calibration import (
    Calibration,
    CertifiedThreshold,
    Fit,
    Head,
    Isotonic,
    ModelInfo,
    Platt,
    Temperature,
)
from localjudge.checks import criterion
from localjudge.cli.check import gather_questions
from localjudge.cli.inputs import Inputs
from localjudge.labels import read_labels
from localjudge.recording import (
    Player,
    Recorder,
    Recording,
    RecordingError,
    read_recording,
    update_recording,
)
from localjudge.reports import Report, read_report, write_report
from localjudge.reports.stored import to_json
from localjudge.store.inventory import import_model
from localjudge.suites.reading import Request, SuiteCase, read_suite
from localjudge.suites.running import judge_case
from localjudge.testing import ScriptedModel
from localjudge.values.answers import RawLogits
from localjudge.values.errors import JudgeError, UnreadableInputError

RAW_WORDS = re.compile(
    r"object has no attribute|not supported between|must be real number|unhashable|argument must"
    r"|(positional|keyword) argument|object is not|too large|validation error"
)
QUESTIONS = {
    "fine": YesNo("Is it fine?", yes="Nothing is wrong."),
    "team": Choice("Which team?", {"sales": None, "billing": "Money"}),
    "mood": Score("How angry?", ["Calm", "Cross"]),
}
TURNS = [
    {"role": "user", "content": [{"type": "text", "text": "Cancel it."}]},
    {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": {}}}]},
    {"role": "tool", "tool_call_id": "1", "content": "Done."},
]
ROWS = [
    {"text": "Thanks!", "criterion": "is polite", "label": "yes", "given": TURNS[:1], "group": 1},
    {"text": "Pay, café.", "question": "Team?", "label": "a", "options": ["a", "b"]},
    {"text": "No.", "question": "Mood?", "label": 1, "levels": ["x", "y"], "sources": ["Hm."]},
]
CSV = """text,criterion,label,given,sources,options,levels,structured
Thanks!,is polite,yes,"[{""role"": ""user"", ""content"": ""Hi""}]",['One.'],,,
"Pay,
café.",Team?,a,,,a|b,,
[1],Mood?,1,,,,x|y,yes
"""
SUITE = """version: 1
threshold: 0.6
checks: &shared [{contains: EUR, ignore_case: true}]
cases:
  - &first
    id: refund
    text: "120 EUR"
    given: [{role: assistant, tool_calls: [{function: {name: f, arguments: {n: 1.5}}}]}]
    sources: [One., Two.]
    checks:
      - {criterion: is polite, band: [0.3, 0.7], satisfied_when: It thanks.}
      - word_count: {at_most: 80}
      - not: {regex: '\\d{16}'}
      - {called_tool: f, arguments: {n: 1.5}, times: 1}
      - {weighted_mean: [is kind, {valid_json: true}], weights: [3, 1]}
  - <<: *first
    id: again
    workspace: .
    checks: [{any_of: *shared}, {file_exists: out/}]
"""
QUESTIONS_TOML = """urgent = "Urgent?"
[team]
instructions = "Which?"
options = { billing = "Money", other = "" }
"""
QUESTIONS_YAML = (
    "urgent: {instructions: Late, yes: Today}\nmood:\n  instructions: Mood\n  levels: [a, b]\n"
)
PROJECT = """[tool.localjudge]
model = "~/judge.gguf"
threshold = 0.8
calibration = "~/mine.json"
cache = "cache"
threads = 2
"""
CALIBRATION = Calibration(
    "mine",
    ModelInfo("scripted", "1"),
    [
        Fit("yes_no", Platt(0.5, 1.0), n=100, labels=("set",)),
        Fit("yes_no", Isotonic((0.0, 1.0), (0.1, 0.9)), n=20, criterion="is brief"),
        Fit("yes_no", Head(1.0, 0.0, (0.5,)), n=20, criterion="is rare"),
        Fit("choice", Temperature(2.0), n=100),
    ],
    [CertifiedThreshold(threshold=0.7, max_false_pass=0.1, confidence=0.95, n=29, fail_below=0.2)],
)
WEIGHTS = b"GGUF" + bytes(60)
MANIFEST = {
    "version": 1,
    "model": "hf:owner/repo",
    "identity": "abc",
    "sha256": sha256(WEIGHTS).hexdigest(),
    "size": len(WEIGHTS),
    "origin": "a test",
}


def model():
    yes = YesNoAnswer(0.9, tokens=7, raw=RawLogits((2.0,)))
    return ScriptedModel({"team": "billing", "mood": [0.3, 0.7]}, default=yes)


def use_calibration(path):
    Calibration.load(path).save(path.with_name("copy.json"))
    judge = Judge(model(), calibration=replace(Calibration.load(path), model=CALIBRATION.model))
    judge.evaluate("Hi.", ["is polite", "is brief"])
    judge.ask("Hi.", QUESTIONS)


def use_recording(path):
    judge = Judge(Player(None, read_recording(path), path))
    refusal = ""
    try:
        judge.ask("Hi.", QUESTIONS, TURNS[:1], ["One."])
    except JudgeError as error:
        refusal = str(error)
    assert not RAW_WORDS.search(refusal), refusal
    update_recording(path, Recording())


def use_report(path):
    report = read_report(path)
    for suffix in (".html", ".json", ".xml", ".md", ".csv", ".txt"):
        path.with_name(f"copy{suffix}").unlink(missing_ok=True)
        write_report(report, path.with_name(f"copy{suffix}"), earlier=report)


def use_suite(path):
    judge = Judge(model())
    request = Request(checks=() if path.suffix == ".yaml" else (criterion("is polite"),))
    cases = [
        judge_case(judge, case) if isinstance(case, SuiteCase) else case
        for case in read_suite(path, request).cases()
    ]
    for case in cases:
        assert not RAW_WORDS.search(case.message or ""), case.message
    return Report("suite", tuple(cases), created="today")


def use_project(path):
    with chdir(path.parent):
        Judge()


def use_questions(path):
    gather_questions(path, [], options=None, levels=None, yes=None, no=None)


def use_conversation(path):
    Judge(model()).evaluate(criteria="is polite", **Inputs("Hi.", given_file=[path]).read())


def recording(folder):
    new = Recording()

    def keep(entry, info):
        new.add_model(entry.model, info)
        new.entries[entry.key] = entry

    Judge(Recorder("some.gguf", model(), keep)).ask("Hi.", QUESTIONS, TURNS[:1], ["One."])
    update_recording(folder / "sample.json", new)
    return (folder / "sample.json").read_bytes()


def report(folder):
    (folder / "sample.csv").write_text("text,given\nHi.,Hello?\n")
    (case,) = use_suite(folder / "sample.csv").cases
    return to_json(Report("suite", (replace(case, seconds=0.5),), created="today")).encode()


def bundle(manifest):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as tar:
        for name, data in (("manifest.json", manifest), ("model.gguf", WEIGHTS)):
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return content.getvalue()[:2560]


@cache
def _workbook_parts():
    book = openpyxl.Workbook()
    for row in (
        ["text", "criterion", "label"],
        ["Hi.", "is polite", 1],
        [datetime(2024, 1, 2), None, 0],
    ):
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(content := io.BytesIO())
    with zipfile.ZipFile(content) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


SHEET = "xl/worksheets/sheet1.xml"


def workbook(sheet):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in (_workbook_parts() | {SHEET: sheet}).items():
            archive.writestr(name, data)
    return content.getvalue()


@dataclass(frozen=True)
class Kind:
    """``sample`` is content, or makes it in a folder. ``wrap`` puts content into its container."""

    name: str
    sample: object
    use: Callable[[Path], object]
    error: type[Exception] | tuple[type[Exception], ...] = ValueError
    wrap: Callable[[bytes], bytes] = bytes

    def content(self, folder):
        sample = self.sample(folder) if callable(self.sample) else self.sample
        if isinstance(sample, bytes):
            return sample
        return (sample if isinstance(sample, str) else json.dumps(sample)).encode()

    def refusal(self, content, folder):
        """The message that refuses this content, checked to be a clear one, or else ``None``."""
        content = self.wrap(content)
        (path := folder / self.name).write_bytes(content)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self.use(path)
        except self.error as error:
            message = str(error)
        else:
            return None
        assert path.name in message or "of the conversation" in message, message
        # A workbook's refusal quotes the library that reads it, after the cause.
        assert path.suffix == ".xlsx" or not RAW_WORDS.search(message), message
        assert path.read_bytes() == content
        return message


JSON_KINDS = {
    "calibration": Kind("mine.json", CALIBRATION.to_dict(), use_calibration, CalibrationError),
    "recording": Kind("mine.json", recording, use_recording, RecordingError),
    "report": Kind("mine.json", report, use_report),
    "questions": Kind("mine.json", {k: q.to_dict() for k, q in QUESTIONS.items()}, use_questions),
    "conversation": Kind(
        "mine.json", TURNS, use_conversation, (ValueError, TypeError, UnreadableInputError)
    ),
    "labels": Kind("mine.json", ROWS, read_labels),
    "manifest": Kind("mine.tar", MANIFEST, import_model, ModelError, bundle),
}
KINDS = JSON_KINDS | {
    "questions in TOML": Kind("mine.toml", QUESTIONS_TOML, use_questions),
    "questions in YAML": Kind("mine.yaml", QUESTIONS_YAML, use_questions),
    "labels in lines": Kind("mine.jsonl", "\n".join(map(json.dumps, ROWS)), read_labels),
    "labels in CSV": Kind("mine.csv", CSV, read_labels),
    "labels in TSV": Kind(
        "mine.tsv", 'text\tcriterion\tlabel\nSay "hi"\tis kind\tno\n', read_labels
    ),
    "sheet": Kind("mine.xlsx", lambda _: _workbook_parts()[SHEET], read_labels, wrap=workbook),
    "outputs": Kind("mine.csv", CSV, use_suite),
    "suite": Kind("mine.yaml", SUITE, use_suite),
    "project": Kind("pyproject.toml", PROJECT, use_project),
    "bundle": Kind("mine.tar", bundle(json.dumps(MANIFEST).encode()), import_model, ModelError),
}
