"""How recordings and reports grow with a conversation, and what a miss in a replay costs.

    python benchmarks/growth.py

Each figure comes from a real pytest run with a model that takes no time. Seconds and memory are
counted from the start of the test to the last file written, so that start-up hides nothing.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from localjudge import Judge, JudgeError
from localjudge.recording import Player, Recorder, Recording
from localjudge.testing import ScriptedModel

TURNS = (60, 600)
ENTRIES = 10_000
FILES = ("recording.json", "report.json", "report.html")

CONFTEST = """
import json, os, time, tracemalloc
import localjudge.pytest_plugin.evidence, localjudge.recording
from localjudge.reports import Report, stored

stored.from_json(stored.to_json(Report("", ())))  # Builds the validator.

def pytest_runtest_setup():
    global started
    if os.environ["TRACE"]:
        tracemalloc.start()
    started = time.process_time()

def pytest_terminal_summary():
    with open("cost.json", "w") as file:
        json.dump([time.process_time() - started, tracemalloc.get_traced_memory()[1]], file)
"""
TEST = """
import os
from localjudge import Judge, YesNoAnswer
from localjudge.conversations import Conversation

class Instant:
    def decide(self, state, questions):
        return {name: YesNoAnswer(0.9) for name in questions}

def test_chat():
    with Conversation(Judge(Instant())) as chat:
        chat.check_each("is polite", "stays on topic", sender="assistant")
        for turn in range(int(os.environ["TURNS"])):
            text = f"This is message {turn}. " + "It says something about an order. " * 6
            chat.add("assistant" if turn % 2 else "user", text)
"""


def run(turns, mode, folder, *, trace):
    options = [f"--judge-{mode}={FILES[0]}", *(f"--judge-report={name}" for name in FILES[1:])]
    if mode == "record":
        (folder / FILES[0]).unlink(missing_ok=True)
    environment = os.environ | {"TURNS": str(turns), "TRACE": "1" * trace}
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    command = [sys.executable, "-m", "pytest", "-p", "localjudge.pytest_plugin", *options]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return json.loads((folder / "cost.json").read_text())


def measure(turns):
    figures = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "conftest.py").write_text(CONFTEST)
        (folder / "test_chat.py").write_text(TEST)
        for mode in ("record", "replay"):
            seconds = min(run(turns, mode, folder, trace=False)[0] for _ in range(3))
            figures[f"{mode}, CPU ms"] = 1000 * seconds
            figures[f"{mode}, peak kB allocated"] = run(turns, mode, folder, trace=True)[1] / 1000
        return {f"{name}, kB": (folder / name).stat().st_size / 1000 for name in FILES} | figures


def miss_seconds():
    recording = Recording()

    def keep(entry, info):
        recording.add_model(entry.model, info)
        recording.entries[entry.key] = entry

    def text(number):
        return f"Order {number} " + "has shipped, and it will be with you on Tuesday. " * 5

    judge = Judge(Recorder("model", ScriptedModel(default=0.9), keep))
    for number in range(ENTRIES):
        judge.evaluate(text(number), "is polite")
    started = time.process_time()
    try:
        Judge(Player("model", recording, Path(FILES[0]))).evaluate(text(ENTRIES), "is polite")
    except JudgeError:
        return time.process_time() - started
    raise AssertionError("The text was found in the recording.")


if __name__ == "__main__":
    short, long = map(measure, TURNS)
    print(f"| | {TURNS[0]} turns | {TURNS[1]} turns | Growth |\n|---|---|---|---|")
    for name, value in short.items():
        print(f"| {name} | {value:,.0f} | {long[name]:,.0f} | {long[name] / value:.1f} |")
    print(f"\nA replay miss among {ENTRIES:,} entries: {miss_seconds():.2f} s")
