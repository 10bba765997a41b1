"""Recordings and reports lose nothing, hold each text once, and outlast the default model."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from localjudge.recording import read_recording
from localjudge.reports import read_report

FAKE = """
import os
class Fake:
    def __init__(self, name="fake", share=0.9):
        self.name, self.share = name, share
    def decide(self, state, questions):
        assert not os.environ.get("GONE")
        return {name: YesNoAnswer(self.share) for name in questions}
"""


def test_runs_that_record_to_one_file_at_once_lose_nothing(project):
    tests = """
import time
from pathlib import Path
def test_it():
    for number in range(1000):
        Judge(Fake()).evaluate(f"Run {os.environ['RUN']}, text {number}", "is polite")
    Path(f"{os.environ['RUN']}.ready").touch()
    for _ in range(60_000):  # So that all write at the same moment.
        if len(list(Path().glob("*.ready"))) < 3:
            time.sleep(0.001)
"""
    project.write("test_it.py", FAKE + tests)
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda run: project.run("--judge-record=a/b.json", RUN=run), "123"))
    assert [run.code for run in runs] == [0, 0, 0]
    assert len(read_recording(project.folder / "a/b.json").entries) == 3000
    assert [path.name for path in (project.folder / "a").iterdir()] == ["b.json"]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has files without a name.")
def test_a_kill_in_the_middle_of_writing_leaves_the_old_file_and_no_other(tmp_path):
    # The kernel kills the process when the file reaches its limit.
    script = """
import pathlib, resource, signal
from localjudge.values.files import replace_text
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
replace_text(pathlib.Path("answers.json"), "new" * 100_000)
"""
    (tmp_path / "answers.json").write_text("old")
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode < 0
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"answers.json": "old"}


@pytest.mark.parametrize("workers", [(), ("-p", "xdist.plugin", "-n", "1")], ids=["here", "xdist"])
def test_each_text_of_a_conversation_is_stored_once(workers, project):
    tests = """
from localjudge.conversations import Conversation
SOURCE = "The one passage that every reply rests on."
def test_conversation():
    with Conversation(Judge(Fake())) as chat:
        chat.check_each("is polite", "is brief")
        for turn in range(30):
            chat.add("bot", f"This is the text of turn {turn}.", sources=SOURCE)
def test_own_history():
    history = []
    for turn in range(30):
        text = f"This is the text of step {turn}."
        Judge(Fake()).evaluate(text, ["is polite", "is brief"], history, SOURCE)
        history.append({"role": "assistant", "content": text})
"""
    files = ["--judge-report=report.json", "--judge-report=report.html"]
    project.write("test_it.py", FAKE + tests).run("--judge-record=answers.json", *files, *workers)
    for name in ("answers.json", "report.json", "report.html"):
        content = (project.folder / name).read_text(encoding="utf-8")
        texts = [f"text of {word} {turn}." for word in ("turn", "step") for turn in range(30)]
        assert {content.count(text) for text in [*texts, "The one passage"]} == {1}
    live = read_report(project.folder / "report.json").cases
    last = list(live[0].verdicts())[-1].subject
    assert [message["content"][-3:-1].strip() for message in last.given] == [*map(str, range(29))]
    assert project.run("--judge-replay=answers.json", *files, GONE="1").code == 0
    again = read_report(project.folder / "report.json").cases
    assert [case.checks for case in again] == [case.checks for case in live]


RELEASE = """
import localjudge.judging.route, localjudge.store
DEFAULT = localjudge.store.DEFAULT_MODEL = os.environ["DEFAULT"]
SHARES = {"localjudge-1": 0.75, "localjudge-2": 0.25}
def open_model(spec, **_):
    return Fake(spec or DEFAULT, SHARES[spec or DEFAULT])
localjudge.judging.route.open_model = open_model

@pytest.mark.parametrize("text", ["old", "new"])
def test_unnamed(judge, text):
    verdict = judge.evaluate(text, "is polite").verdicts[0]
    assert (verdict.model, verdict.probability) == ("localjudge-1", 0.75)
def test_named():
    assert Judge("localjudge-2").probability("old", "is polite") == 0.25
"""


@pytest.mark.parametrize("version", [1, 2])
def test_a_recording_keeps_its_model_when_the_default_moves_on(version, project):
    project.write("test_it.py", FAKE + RELEASE)
    record, replay = "--judge-record=answers.json", "--judge-replay=answers.json"
    assert project.run(record, "-k", "not new", DEFAULT="localjudge-1").code == 0
    if version == 1:
        data = json.loads((path := project.folder / "answers.json").read_text())
        old = {key: data[key] for key in ("format", "models", "inputs")}
        path.write_text(json.dumps(old | {"version": 1}))
    later = {"DEFAULT": "localjudge-2"}
    assert "2 passed" in project.run(replay, "-k", "not new", GONE="1", **later).output
    assert "1 passed" in project.run(record, "-k", "new", **later).output
    assert project.run(replay, GONE="1", **later).code == 0
