"""How much memory does a model take to install, and to judge with?

    python benchmarks/memory.py [MODEL] [--install]

Each figure is the peak resident size of a process of its own, mapped weights included. Exits 1 if
one is over the limit that the default model must keep. Needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile

from localjudge.store import DEFAULT_MODEL, resolve

INSTALL_LIMIT = 2 * 10**9
JUDGE_LIMIT = 15 * 10**8

INSTALL = "resolve(model).path()"
JUDGE = """
from localjudge import Judge
criteria = ["is written in English", "mentions a booking"]
Judge(model, cache=False).evaluate("Your booking is cancelled.", criteria)
"""
LONGEST = """
from localjudge.engine import Prompt, load
engine = load(resolve(model).path())
text = " ".join(["the"] * engine.max_tokens)
assert engine.read(Prompt(text, "", (("yes",), ("no",)))).tokens > engine.max_tokens
"""
IN_ONNX = """
from localjudge.engine import load
from localjudge.readout.conditions import LONGEST_PLAN, prompts
runtime = load(resolve(model).path(), threads=None, runtime="onnx-t5")
"""
LONGEST_PLANS = """
line = "lists " + " ".join(map(str, range(10, 70)))
lines = [line] * 16 + ["the " * (prompts.JOINT_TOKENS // 2 - 10)]
runtime.write([prompts.plan("", line, "") for line in lines], LONGEST_PLAN)
"""
LONGEST_IN_ONNX = """
question = prompts.yes_no("the " * (prompts.QUESTION_TOKENS - 20))
for questions in [question], [question] * 2:
    runtime.read_apart(prompts.shared("the " * prompts.SHARED_TOKENS), questions, False)
runtime.read_jointly(prompts.shared("the " * prompts.JOINT_TOKENS), [prompts.yes_no("a")], False)
"""


def peak(program: str, model: str, **environment: str) -> int:
    """The most bytes that were resident while ``program`` ran."""
    start = "import sys\nfrom localjudge.store import resolve\nmodel = sys.argv[1]\n"
    command = [sys.executable, "-c", start + program, model]
    with subprocess.Popen(command, env=os.environ | environment) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"The measured process failed, with wait status {status}.")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default=DEFAULT_MODEL)
    parser.add_argument("--install", action="store_true", help="install it in an empty home too")
    arguments = parser.parse_args()
    model, rows = arguments.model, []
    if arguments.install:
        with tempfile.TemporaryDirectory() as home:
            rows.append(("Installing", peak(INSTALL, model, LOCALJUDGE_HOME=home), INSTALL_LIMIT))
    if not resolve(model).installed():
        peak(INSTALL, model)
    rows.append(("Judging a sentence", peak(JUDGE, model), JUDGE_LIMIT))
    tasks = {"prompt": LONGEST}
    if resolve(model).path().suffix == ".int8":
        tasks = {"prompt": IN_ONNX + LONGEST_IN_ONNX, "plans": IN_ONNX + LONGEST_PLANS}
    for name, task in tasks.items():
        rows.append((f"Judging, then the longest {name}", peak(JUDGE + task, model), JUDGE_LIMIT))
    print(f"| {model} | Peak | Limit |\n|---|---|---|")
    for task, used, limit in rows:
        print(f"| {task} | {used / 10**6:,.0f} MB | {limit / 10**6:,.0f} MB |")
    return int(any(used >= limit for _, used, limit in rows))


if __name__ == "__main__":
    sys.exit(main())
