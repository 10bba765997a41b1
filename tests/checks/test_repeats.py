import pytest

from localjudge import Judge, State
from localjudge.checks import contains, faithful, repeat
from localjudge.testing import ScriptedModel


def outputs(words):
    left = iter(words.split())
    return lambda: next(left)


@pytest.mark.parametrize(
    ("made", "status", "opposite"),
    [
        (".9 .9 .1 .9 .9", "pass", "fail"),
        (".9 .1 .1 .9 .9", "fail", "pass"),
        (".9 .5 .1 .9 .9", "abstain", "abstain"),
        (".9 .5 .9 .9 .9", "pass", "fail"),
        (".9 .9 .9 .9", "error", "error"),
    ],
)
def test_enough_runs_must_pass(made, status, opposite):
    judge = Judge(ScriptedModel(default=lambda state, question: float(state.text)))
    check, other = (repeat(outputs(made), "is good", runs=5, at_least=4) for _ in range(2))
    result = check.run(judge=judge)
    assert (result.status, (~other).run(judge=judge).status) == (status, opposite)
    assert [run.state.text for run in result.checks if run.state] == made.split()


def test_a_failure_shows_the_output_of_each_failed_run():
    with pytest.raises(AssertionError, match=r"(?s)FAIL  run 2.*nonsense"):
        repeat(outputs("ok nonsense ok"), contains("ok"), runs=3).require()


def test_a_run_gets_the_question_and_brings_its_own_sources():
    model = ScriptedModel(default=0.9)
    check = repeat(lambda asked: State(asked.upper(), sources=["Found."]), faithful(), runs=1)
    result = check.run(given="Why?", reference="So.", judge=Judge(model))
    assert result.passed
    assert result.checks[0].state == State("WHY?", "Why?", ("Found.",), "So.")
    assert "`given`" in check.run(judge=Judge(model)).checks[0].reasoning


@pytest.mark.parametrize("wrap", [str, State])
def test_the_reasoning_of_each_output_is_checked_on_request(wrap):
    check = repeat(lambda: wrap("<think>secret</think>Hello"), ~contains("secret"), runs=1)
    assert (check.run().status, check.run(reasoning=True).status) == ("pass", "fail")


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda: repeat("A text.", "is good"), "function"),
        (lambda: repeat(str), "no checks"),
        (lambda: repeat(str, "is good", at_least=6), "6 of 5"),
        (lambda: repeat(str, "is good", at_least=0), "0 of 5"),
        (lambda: repeat(str, "is good", at_least=0.8), "whole number"),
        (lambda: repeat(str, "is good").run(), "judge="),
        (lambda: repeat(str, contains("a")).run("A question?"), "given="),
    ],
)
def test_misuse(misuse, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        misuse()
