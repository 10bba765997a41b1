"""Exact checks and model criteria, composed into one result."""

from localjudge.checks.base import Check, CheckAssertionError
from localjudge.checks.functions import assertion, function
from localjudge.checks.judged import cascade, criterion
from localjudge.checks.logic import all_of, any_of, consensus, majority, median, not_, weighted_mean
from localjudge.checks.text import contains, equals, regex, valid_json, word_count
from localjudge.checks.turns import called_tool, took_part
from localjudge.checks.workspace import command, file_content, file_exists
from localjudge.judging.events import CheckEvent, observe
from localjudge.judging.results import CheckResult

__all__ = [
    "Check",
    "CheckAssertionError",
    "CheckEvent",
    "CheckResult",
    "all_of",
    "any_of",
    "assertion",
    "called_tool",
    "cascade",
    "command",
    "consensus",
    "contains",
    "criterion",
    "equals",
    "file_content",
    "file_exists",
    "function",
    "majority",
    "median",
    "not_",
    "observe",
    "regex",
    "took_part",
    "valid_json",
    "weighted_mean",
    "word_count",
]
