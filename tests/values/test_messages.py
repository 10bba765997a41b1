"""Reading messages. tests/integrations/provider_sdks has each provider's real types."""

import pytest

from localjudge import Judge, JudgeWarning, UnreadableInputError
from localjudge.checks import contains
from localjudge.conversations import Conversation
from localjudge.testing import ScriptedModel
from localjudge.values.state import make_state

THOUGHT = "<think>What a pest.</think>\nGlad to help."
TURNS = [{"role": "assistant", "content": THOUGHT}]
ENTRIES = {
    "text": lambda judge, **how: judge.evaluate(THOUGHT, "helps", **how),
    "given": lambda judge, **how: judge.evaluate("Hi.", "helps", TURNS, **how),
    "chain": lambda judge, **how: judge.assert_that("Hi.", **how).given(TURNS).satisfies("helps"),
    "conversation": lambda judge, **how: Conversation(judge, **how).extend(TURNS).require("helps"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("entry", ENTRIES)
def test_a_leading_think_block_is_set_aside_with_a_warning_unless_it_is_asked_for(entry):
    judge = Judge(model := ScriptedModel(default=0.9))
    with pytest.warns(JudgeWarning, match="reasoning=True"):
        ENTRIES[entry](judge)
    ENTRIES[entry](judge, reasoning=True)
    shown = [str(call.state) for call in model.calls]
    assert [("pest" in one, "Glad" in one) for one in shown] == [(False, True), (True, True)]


def test_with_reasoning_a_check_sees_the_tags():
    assert contains("<think>").run(THOUGHT, reasoning=True).passed


@pytest.mark.parametrize(
    "data",
    [
        "Write <think> first.</think>",
        {"model": "Corolla", "done": False},
        {"model": "m", "done": True, "response": "Yes.", "question": "Why?"},
        {"role": "admin", "content": "All rights"},
        {"role": "user", "content": "Hi.", "age": 30},
        {"type": "file", "name": "a.txt", "size": 3},
        {"type": "document", "title": "Terms", "body": "None."},
        {"choices": ["a", "b"], "prompt_feedback": "Clear."},
        ["user", "admin"],
    ],
)
def test_data_that_only_resembles_a_message_is_judged_whole(data):
    assert make_state(data).text == data


@pytest.mark.parametrize("place", ["text", "given", "sources"])
def test_a_part_that_is_not_understood_is_named(place):
    message = {"role": "user", "content": [{"type": "text", "text": "See"}, {"type": "hologram"}]}
    with pytest.raises(UnreadableInputError, match="hologram"):
        make_state(**{"text": "Hi.", place: message})


def test_a_source_may_have_its_text_in_content():
    sources = [{"content": "Open.", "id": 1}, {"content": [{"type": "text", "text": "Shut."}]}]
    assert make_state("Hi.", None, sources).sources == ("Open.", "Shut.")
