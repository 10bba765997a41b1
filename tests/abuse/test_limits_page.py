"""Each figure in the table of limits is the one in the code."""

import inspect
import re

from localjudge import checks
from localjudge.backends import cache, endpoint
from localjudge.checks import workspace
from localjudge.cli import inputs
from localjudge.cli.serve import serve
from localjudge.engine import chat, llama, threads
from localjudge.readout import size, spelling
from localjudge.readout.conditions import prompts
from localjudge.server import admission
from localjudge.suites import document
from localjudge.tables import rows
from localjudge.values import data, images, questions

MIB = 2**20


def default(function, name):
    return inspect.signature(function).parameters[name].default


LIMITS = {
    "Nesting of structured": [data.MAX_DEPTH],
    "Values in one": [data.MAX_VALUES],
    "Options": [2, questions.MAX_OPTIONS],
    "Levels": [2, questions.MAX_LEVELS],
    "Images": [images.MAX_IMAGES],
    "An image": [images.MAX_PIXELS, images.MAX_BYTES / MIB],
    "The text,": [size.MAX_TOKENS, size.MAX_CHARACTERS],
    "A criterion": [size.MAX_CRITERION],
    "A question with": [prompts.QUESTION_TOKENS],
    "One prompt": [llama.ENCODER_LENGTH, chat._CHAT_LENGTH],
    "Characters": [100 * spelling.MAX_LOST_SHARE, spelling.MAX_LOST_RUN],
    "Threads": [threads.MAX_THREADS],
    "The cache's": [cache.MAX_BYTES / MIB],
    "The wait": [cache._BUSY_SECONDS],
    "Standard input": [inputs.MAX_BYTES / MIB],
    "A suite": [document.MAX_BYTES / MIB],
    "Nesting in YAML": [document.MAX_DEPTH],
    "Values that YAML": [document._FREE_SIZE, document._GROWTH],
    "The header": [rows.HEADER_WITHIN],
    "A file that": [workspace.MAX_BYTES / MIB],
    "A `command`": [default(checks.command, "timeout")],
    "A `regex`": [default(checks.regex, "timeout")],
    "A request's": [default(serve, "max_body_bytes") / MIB, admission.UPLOAD_SECONDS],
    "Questions in": [default(serve, "max_questions")],
    "Waiting": [default(serve, "max_queue")],
    "One attempt": [endpoint.DEFAULT_TIMEOUT],
    "Its reply": [endpoint.MAX_REPLY_BYTES / MIB],
}


def test_the_table_states_the_limits_in_force(pytestconfig):
    page = (pytestconfig.rootpath / "docs/reference/limits.md").read_text(encoding="utf-8")
    table = page.split("\n## ")[1].partition("---|\n")[2]
    stated = {
        next((start for start in LIMITS if what.startswith(start)), what): [
            int(number) for number in re.findall(r"\d+", limit.replace(",", ""))
        ]
        for what, limit in re.findall(r"(?m)^\| ([^*|]+) \| ([^|]+) \|", table)
    }
    assert stated == LIMITS
