import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from localjudge import Criterion, Judge, JudgeError, JudgeWarning, ModelError
from localjudge.checks import (
    CheckResult,
    all_of,
    any_of,
    cascade,
    consensus,
    contains,
    criterion,
    file_exists,
    majority,
    median,
    not_,
    observe,
    valid_json,
    weighted_mean,
)
from localjudge.judging.events import IN_CHECK
from localjudge.testing import ScriptedModel

PASS, FAIL, ERROR = "p=0.9", "p=0.1", "broken"
UNSURE = criterion("p=0.6", band=(0.3, 0.7))


def asked(model):
    return [q.instructions for call in model.calls for q in call.questions.values()]


@pytest.mark.parametrize(
    ("check", "status"),
    [
        (all_of(PASS, PASS), "pass"),
        (all_of(PASS, UNSURE), "abstain"),
        (all_of(UNSURE, FAIL), "fail"),
        (all_of(FAIL, ERROR), "error"),
        (any_of(FAIL, PASS), "pass"),
        (any_of(ERROR, PASS), "pass"),
        (any_of(FAIL, FAIL), "fail"),
        (any_of(FAIL, UNSURE), "abstain"),
        (any_of(UNSURE, ERROR, FAIL), "error"),
        (not_(FAIL), "pass"),
        (not_(not_(FAIL)), "fail"),
        (not_(UNSURE), "abstain"),
        (not_("p=0.5"), "abstain"),
        (not_(ERROR), "error"),
        (not_(all_of(PASS, FAIL)), "pass"),
        (not_(all_of(PASS, UNSURE)), "abstain"),
        (not_(any_of(FAIL, ERROR)), "error"),
        (not_(all_of(FAIL, ERROR)), "error"),
        (not_(all_of(ERROR, FAIL)), "error"),
        (not_(all_of(contains("q"), ERROR)), "pass"),
        (majority(PASS, PASS, FAIL), "pass"),
        (majority(PASS, PASS, UNSURE), "pass"),
        (majority(PASS, FAIL), "abstain"),
        (majority(PASS, UNSURE, UNSURE), "abstain"),
        (majority(PASS, FAIL, UNSURE), "abstain"),
        (majority(FAIL, FAIL, UNSURE), "fail"),
        (majority(PASS, PASS, ERROR), "error"),
        (majority(PASS, FAIL, FAIL, weights=[3, 1, 1]), "pass"),
        (majority(PASS, PASS, FAIL, weights=[0.1, 0.2, 0.3]), "abstain"),
        (consensus(PASS, PASS), "pass"),
        (consensus(FAIL, FAIL), "fail"),
        (consensus(PASS, PASS, FAIL), "abstain"),
        (consensus(PASS, UNSURE), "abstain"),
        (consensus(PASS, ERROR), "error"),
        (weighted_mean("p=0.7", "p=0.1", threshold=0.4), "pass"),
        (weighted_mean(PASS, FAIL), "abstain"),
        (weighted_mean(PASS, FAIL, weights=[1, 2]), "fail"),
        (weighted_mean(PASS, UNSURE), "abstain"),
        (weighted_mean(PASS, PASS, UNSURE), "pass"),
        (weighted_mean(PASS, PASS, ERROR), "error"),
        (median("p=0.6", "p=0.55", "p=0.0"), "pass"),
        (median("p=1", "p=0.6", "p=0.7", threshold=0.8), "fail"),
        (median(PASS, FAIL, UNSURE), "abstain"),
        (not_(median(FAIL, FAIL, PASS)), "pass"),
        (not_(weighted_mean("p=0.4", threshold=0.3)), "fail"),
    ],
)
def test_the_stated_rules_hold(check, status, judge):
    assert check.run("text", judge=judge).status == status


def test_missing_a_threshold_does_not_pass_the_negation(judge):
    near = criterion("p=0.6", threshold=0.8)
    for check in (near, all_of(near), any_of(near), majority(near), consensus(near, near)):
        assert [c.run("text", judge=judge).status for c in (check, ~check)] == ["fail", "fail"]


def trees(leaves):
    joins = st.sampled_from([all_of, any_of, majority, consensus, weighted_mean, median])
    return st.recursive(
        st.sampled_from(leaves).map(all_of),
        lambda below: (
            below.map(not_)
            | st.builds(
                lambda join, parts: join(parts), joins, st.lists(below, min_size=1, max_size=4)
            )
        ),
        max_leaves=8,
    )


SCRIPT = {PASS: 0.9, FAIL: 0.1, "p=0.6": 0.6, ERROR: ModelError("The model broke.")}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(trees([UNSURE, ERROR]))
def test_nothing_made_of_abstentions_and_errors_passes(check):
    assert check.run("text", judge=Judge(ScriptedModel(SCRIPT))).status in ("abstain", "error")


@settings(derandomize=True, deadline=None, max_examples=100)
@given(trees([PASS, FAIL, UNSURE, ERROR, contains("e"), criterion("p=0.6", threshold=0.8)]))
def test_a_check_and_its_negation_never_both_pass(check):
    judge = Judge(ScriptedModel(SCRIPT))
    assert not (check.run("text", judge=judge) and (~check).run("text", judge=judge))
    assert ~~check == check


@settings(derandomize=True, deadline=None, max_examples=100)
@given(trees([PASS, FAIL, UNSURE, ERROR, contains("e"), contains("q")]))
def test_negation_never_turns_an_error_into_a_pass(check):
    judge = Judge(ScriptedModel(SCRIPT))
    assert check.run("text", judge=judge).status != "error" or not (~check).run("text", judge=judge)


def test_a_failed_cheap_check_spares_the_model(judge, model):
    result = all_of(PASS, contains("x"), contains("y")).run("text y", judge=judge)
    assert [(part.name, part.status) for part in result.checks] == [
        ("contains 'x'", "pass"),
        ("contains 'y'", "pass"),
        (PASS, "pass"),
    ]
    model.calls.clear()
    result = all_of(PASS, contains("q"), contains("z")).run("text", judge=judge)
    assert (len(result.checks), result.skipped, model.calls) == (2, (PASS,), [])


def test_any_of_stops_at_the_first_pass_unless_all_are_to_run(judge, model):
    assert any_of(FAIL, contains("text")).run("text", judge=judge).skipped == (FAIL,)
    assert model.calls == []
    assert any_of(FAIL, contains("text"), run_all=True).run("text", judge=judge).passed
    assert asked(model) == [FAIL]


def test_a_criterion_gets_its_context_and_keeps_its_verdict(judge, model):
    check = criterion(Criterion("p=0.7", satisfied_when="a date"), threshold=0.6).named("dated")
    result = check.run("text", "question", ["source"], judge=judge)
    assert (result.name, result.score, result.verdict.threshold) == ("dated", 0.7, 0.6)
    assert (model.calls[0].state.given, model.calls[0].state.sources) == ("question", ("source",))
    assert result.verdict.satisfied_when == "a date"


def test_a_band_makes_the_verdict_abstain_too(judge):
    result = criterion("p=0.7", band=(0.3, 0.7)).run("text", judge=judge)
    assert (result.status, result.verdict.status, bool(result)) == ("abstain", "abstain", False)


def test_no_text_passes_no_jury_of_negations(judge, model):
    assert weighted_mean(not_(FAIL), not_(FAIL)).run(None, judge=judge).status == "fail"
    assert model.calls == []


@pytest.mark.parametrize(
    ("first", "status", "escalated"),
    [
        (PASS, "pass", False),
        (FAIL, "fail", False),
        ("p=0.6", "fail", True),
        (ERROR, "error", False),
    ],
)
def test_a_cascade_sends_on_only_unsure_verdicts(first, status, escalated, judge):
    second = ScriptedModel(default=0.4, name="second")
    result = cascade(first, to=Judge(second), band=(0.3, 0.7)).run("text", judge=judge)
    assert (result.status, bool(second.calls)) == (status, escalated)
    assert len(result.checks) == 1 + escalated


@pytest.mark.parametrize(("answer", "status"), [(0.5, "abstain"), (ModelError("down"), "error")])
def test_a_second_judge_that_cannot_tell_passes_neither_way(answer, status, judge):
    check = cascade("p=0.6", to=ScriptedModel(default=answer), band=(0.3, 0.7))
    assert [c.run("text", judge=judge).status for c in (check, ~check)] == [status, status]


def test_a_jury_of_judges_needs_no_other():
    judges = [Judge(ScriptedModel(default=p, name=f"m{p}")) for p in (0.9, 0.8, 0.2)]
    result = majority(criterion("is polite", by=judge) for judge in judges).run("text")
    assert (result.passed, result.score) == (True, pytest.approx(2 / 3))
    assert [part.verdict.model for part in result.checks] == ["m0.9", "m0.8", "m0.2"]


def test_a_result_is_plain_data_with_named_parts(judge):
    result = all_of(any_of(FAIL, PASS).named("tone"), contains("t")).run("text", judge=judge)
    assert result.find("tone").score == 0.9
    data = json.loads(json.dumps(result.to_dict()))
    assert data["checks"][1]["checks"][0]["verdict"]["probability"] == 0.1
    with pytest.raises(KeyError, match="tone"):
        result.find("tones")
    with pytest.raises(ValueError, match="from 0 to 1"):
        CheckResult("x", "pass", float("nan"))


def test_require_tells_a_failure_from_an_error(judge):
    assert all_of(PASS).require("text", judge=judge).passed
    with pytest.raises(AssertionError, match=r"(?s)FAIL  p=0.1.*threshold 0.50.*the \\x1b reply"):
        all_of(PASS, FAIL).require("the \x1b reply", judge=judge)
    with pytest.raises(AssertionError, match="band from"):
        UNSURE.require("text", judge=judge)
    with pytest.raises(JudgeError, match="The model broke") as caught:
        not_(ERROR).require("text", judge=judge)
    assert isinstance(caught.value.__cause__, ModelError)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda judge: all_of(), "no checks"),
        (lambda judge: any_of([]), "no checks"),
        (lambda judge: all_of(True), "A check is"),
        (lambda judge: all_of(valid_json), "Call it"),
        (lambda judge: bool(contains("x")), "has not run"),
        (lambda judge: all_of(PASS).run("text"), "Pass judge="),
        (lambda judge: all_of(PASS, file_exists("a")).run("x", judge=judge), "Pass workspace="),
        (lambda judge: majority(PASS, FAIL, weights=[1]), "2 checks, but 1 weights"),
        (lambda judge: majority(PASS, weights=[float("nan")]), "finite number above 0"),
        (lambda judge: median(PASS, threshold=0), "above 0"),
        (lambda judge: criterion(PASS, band=(0.7, 0.3)), "A band rises"),
        (lambda judge: criterion(PASS, band=0.3), "two probabilities"),
    ],
)
def test_misuse_raises_before_any_model_work(misuse, message, judge, model):
    with pytest.raises((ValueError, TypeError), match=message):
        misuse(judge)
    assert model.calls == []


def test_observers_get_the_outermost_result_once(judge, events):
    heard = []
    result = all_of(PASS, any_of(PASS)).run("text", judge=judge.using(listeners=[heard.append]))
    assert [(event.result, event.state.text) for event in events] == [(result, "text")]
    assert IN_CHECK in heard[0].metadata


def test_a_broken_observer_changes_no_result():
    with observe(lambda event: 1 / 0), pytest.warns(JudgeWarning, match="ZeroDivisionError"):
        assert contains("x").run("x").passed
    assert contains("x").run("x").passed


def test_a_check_pickles(judge):
    check = all_of(~contains("q"), median(PASS, UNSURE, PASS), valid_json(list[int]))
    assert pickle.loads(pickle.dumps(check)).run("[1]", judge=judge).passed


@pytest.mark.model
def test_a_real_model_gives_a_check_the_same_probability_as_the_judge(small_model):
    judge, text = Judge(small_model, cache=False), "Thank you for waiting."
    result = all_of(contains("Thank"), not_("is rude")).run(text, judge=judge)
    assert result.find("not: is rude").score == 1 - judge.probability(text, "is rude")
