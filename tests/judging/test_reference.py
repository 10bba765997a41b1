"""A reference reaches the model by every way in."""

import asyncio

import pytest

from localjudge import Judge, YesNo
from localjudge.batch import judge_batch
from localjudge.checks import criterion, function
from localjudge.conversations import Conversation
from localjudge.testing import ScriptedModel

QUESTIONS = {"q": YesNo("Is it right?")}


def soft(judge, reference):
    with judge.soft_assertions() as block:
        block.assert_that("Hi").against(reference).satisfies("agrees")


WAYS = {
    "evaluate": lambda j, r: j.evaluate("Hi", "agrees", reference=r),
    "probability": lambda j, r: j.probability("Hi", "agrees", reference=r),
    "ask": lambda j, r: j.ask("Hi", QUESTIONS, reference=r),
    "evaluate_async": lambda j, r: asyncio.run(j.evaluate_async("Hi", "agrees", reference=r)),
    "ask_async": lambda j, r: asyncio.run(j.ask_async("Hi", QUESTIONS, reference=r)),
    "against": lambda j, r: j.assert_that("Hi").against(r).satisfies("agrees"),
    "soft": soft,
    "run": lambda j, r: criterion("agrees").run("Hi", judge=j, reference=r),
    "require": lambda j, r: criterion("agrees").require("Hi", judge=j, reference=r),
    "batch": lambda j, r: list(judge_batch(j, [{"text": "Hi", "reference": r}], "agrees")),
    "message": lambda j, r: Conversation(j).check_each("agrees").add("bot", "Hi", reference=r),
    "conversation": lambda j, r: Conversation(j).add("bot", "Hi").require("agrees", reference=r),
}


@pytest.mark.parametrize("way", WAYS.values(), ids=list(WAYS))
def test_the_model_is_shown_the_reference(way):
    way(Judge(model := ScriptedModel(default=0.9)), "Hello")
    assert [call.state.reference for call in model.calls] == ["Hello"]


def test_a_failure_shows_the_reference():
    with pytest.raises(AssertionError, match=r"Reference:\s+Paris"):
        Judge(ScriptedModel(default=0.1)).assert_that("Rome").against("Paris").satisfies("agrees")


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda chain: chain.against(None), "None"),
        (lambda chain: chain.against(" "), "blank"),
        (lambda chain: chain.against("a").against("b"), "twice"),
        (lambda chain: chain.satisfies("agrees").against("a"), "after the criteria"),
    ],
)
def test_a_reference_that_would_go_unused_is_refused(misuse, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        misuse(Judge(ScriptedModel(default=0.9)).assert_that("Hi"))


def test_a_function_gets_the_reference_and_cannot_run_without():
    same = function(lambda text, reference: text == reference)
    assert same.run("Paris", reference="Paris")
    assert not same.run("Rome", reference="Paris")
    with pytest.raises(ValueError, match="reference="):
        same.run("Paris")
    with pytest.raises(ValueError, match="reference="):
        Conversation().check_each(same).add("bot", "Paris")
