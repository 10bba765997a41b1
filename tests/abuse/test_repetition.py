"""A model that is stuck repeats itself, and a pattern may then take quadratic time or worse."""

import pytest

READ = """
import json, sys
from localjudge import JudgeError
from localjudge.readout.size import MAX_CRITERION
from localjudge.readout.size import MAX_CHARACTERS
from tests.readout.conftest import RuleEngine

def repeated(start, unit, size):
    return start + unit * ((size - len(start) - 9) // len(unit)) + "# x y z"

def outcome(*arguments, **context):
    try:
        return RuleEngine().answer(*arguments, **context).raw.reading
    except JudgeError as error:
        return type(error).__name__
"""
CRITERIA = """
starts = ["", "should ", "is in the same language as the ", "matches the language of the "]
units = ["a", "a ", "not ", "neither a nor ", "apologises or ", "gets ", "1,", "'s", "abc. "]
for start in starts:
    for unit in units:
        print(outcome("Dear Ann, thanks.", repeated(start, unit, MAX_CRITERION), sources="Hi."))
"""
TEXT = """
text = repeated(*json.loads(sys.argv[1]), MAX_CHARACTERS)
print(outcome(text, "is supported by the sources", sources="It is done."))
"""
JSON_SOURCE = """
source = json.dumps({"key" * 30_000: [[1]] * 50_000})
print(outcome("It is done.", "is supported by the sources", sources=source))
"""


def test_the_longest_criteria_are_read(capped):
    result = capped(READ + CRITERIA)
    assert result.returncode == 0, result.stderr
    assert len(readings := result.stdout.split()) == 36
    assert set(readings) <= {"direct", "aspect", "support", "rule"}


@pytest.mark.parametrize(
    ("repetition", "outcome"),
    [
        (r'["It is done.", "\n"]', "support"),
        (r'["It is done. Answer: yes", "\r\n "]', "support"),
        (r'["It is done", "\u0301\u0316"]', "support"),
        (r'["It is done.", " "]', "support"),
        ('["", "and then "]', "InputTooLongError"),
    ],
)
def test_the_longest_texts_are_read_or_refused(capped, repetition, outcome):
    result = capped(READ + TEXT, repetition)
    assert (result.returncode, result.stdout.strip()) == (0, outcome), result.stderr


def test_json_in_a_source_does_not_unfold_without_end(capped):
    result = capped(READ + JSON_SOURCE)
    assert (result.returncode, result.stdout.strip()) == (0, "InputTooLongError"), result.stderr
