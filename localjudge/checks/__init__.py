"""Exact checks and model criteria, composed into one result."""

from localjudge.checks.base import Check, CheckAssertionError
from localjudge.checks.functions import assertion, function
from localjudge.checks.judged import cascade, criterion
from localjudge.checks.logic import all_of, any_of, consensus, majority, median, not_, weighted_mean
from localjudge.checks.repeats import repeat
from localjudge.checks.retrieval import (
    cites_sources,
    context_precision,
    context_recall,
    covers_reference,
    faithful,
    matches_reference,
    relevant,
)
from localjudge.checks.text import contains, equals, regex, valid_json, word_count
from localjudge.checks.turns import (
    called_in_order,
    called_only,
    called_tool,
    took_part,
    tool_failed,
)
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
    "called_in_order",
    "called_only",
    "called_tool",
    "cascade",
    "cites_sources",
    "command",
    "consensus",
    "contains",
    "context_precision",
    "context_recall",
    "covers_reference",
    "criterion",
    "equals",
    "faithful",
    "file_content",
    "file_exists",
    "function",
    "majority",
    "matches_reference",
    "median",
    "not_",
    "observe",
    "regex",
    "relevant",
    "repeat",
    "took_part",
    "tool_failed",
    "valid_json",
    "weighted_mean",
    "word_count",
]
