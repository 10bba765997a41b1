import subprocess
import sys

import pytest

from localjudge import Criterion, Judge, YesNoAnswer
from localjudge.testing import ScriptedModel


def failure(answer, text="Go away.", criterion="is polite", given=None, sources=(), **settings):
    chain = Judge(ScriptedModel(default=answer), **settings).assert_that(text).given(given)
    with pytest.raises(AssertionError) as raised:
        chain.based_on(sources).satisfies(criterion)
    return str(raised.value)


def test_a_failure_lists_the_failed_criteria_then_the_text_and_its_context():
    judge = Judge(ScriptedModel({"is brief": 0.9, "is polite": 0.25}))
    polite = Criterion("is polite", "greets", "swears", threshold=0.8)
    chain = judge.assert_that("Go\naway.", description="reply").given("Help?").based_on("Be kind.")
    with pytest.raises(AssertionError) as raised:
        chain.satisfies("is brief", polite)
    assert str(raised.value).splitlines() == [
        "[reply] The text did not pass 1 of 2 criteria.",
        "",
        "FAIL  is polite",
        "      [#####...........|....] probability 0.25, threshold 0.80",
        "      satisfied when: greets",
        "      not satisfied when: swears",
        "",
        "Text:",
        "  Go",
        "  away.",
        "Given:",
        "  Help?",
        "Sources:",
        "  [1] Be kind.",
        "",
        "Model: scripted, uncalibrated",
    ]


def test_a_negated_failure_shows_both_sides():
    message = failure(0.9, criterion=Criterion("is rude", expected=False))
    assert "must not satisfy: is rude" in message
    assert "P(no) 0.10, threshold 0.50; P(yes) 0.90" in message


def test_a_near_miss_shows_enough_digits():
    assert "probability 0.7999, threshold 0.8000" in failure(0.7999, threshold=0.8)


def test_an_abstention_says_that_the_judge_cannot_tell():
    assert "cannot tell" in failure(0.5)


def test_the_deciding_sentence_is_quoted():
    assert 'deciding sentence: "It is free."' in failure(YesNoAnswer(0.1, sentence="It is free."))


def test_long_context_is_shortened_in_the_message_and_says_so():
    turns = [{"role": "user", "content": f"turn {number}"} for number in range(50)]
    message = failure(0.1, given=turns, sources=["start " + "x" * 10_000 + " end"])
    assert len(message) < 1000
    for part in ("turn 0", "[... 44 more ...]", "turn 49", "start", "characters not shown", " end"):
        assert part in message


def test_control_characters_and_surrogates_are_spelt_out():
    message = failure(0.1, text="a\0b \x1b[2J \ud800 \u202e é")
    assert r"a\x00b \x1b[2J \ud800 \u202e é" in message


SCRIPT = """
import unittest
from localjudge import Judge
from localjudge.testing import ScriptedModel

class Reply(unittest.TestCase):
    def test_reply(self):
        Judge(ScriptedModel(default=0.1)).assert_that("Go away.").satisfies("is polite")

if __name__ == "__main__":
    Reply().test_reply()
"""


@pytest.mark.parametrize(
    ("runner", "ending"),
    [
        (["-m", "pytest"], "1 failed"),
        (["-m", "unittest"], "(failures=1)"),
        (["-O"], "AssertionError"),
    ],
    ids=["pytest", "unittest", "optimised script"],
)
def test_a_failure_is_a_failure_under_every_runner(runner, ending, tmp_path):
    (tmp_path / "test_reply.py").write_text(SCRIPT)
    result = subprocess.run(
        [sys.executable, *runner, "test_reply.py"], cwd=tmp_path, capture_output=True, text=True
    )
    output = result.stdout + result.stderr
    assert result.returncode == 1
    assert "probability 0.10, threshold 0.50" in output
    assert ending in output
    if "pytest" in runner:
        assert "assertion.py" not in output
