"""Bad input to the promptfoo adapter. tests/integrations/promptfoo runs it inside promptfoo."""

import json

import pytest

from localjudge import Judge, JudgeError, UnreadableInputError
from localjudge.integrations.common import judge_as_data
from localjudge.integrations.promptfoo import call_api, get_assert
from localjudge.testing import ScriptedModel


@pytest.fixture
def model():
    return ScriptedModel(default=0.9)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({}, "no criteria"),
        ({"criteria": []}, "no criteria"),
        ({"criteria": "is polite", "treshold": 0.9}, "unknown keys .'treshold'"),
        ({"criteria": [{"says": "hello"}]}, "colon in quotes"),
        ({"criteria": [{"text": "is rude", "expect": False}]}, "'expect'"),
        ({"criteria": "is polite", "sources_var": "docs"}, "names 'docs'"),
    ],
)
def test_a_wrong_config_is_refused_before_any_model_work(model, config, message):
    with pytest.raises(ValueError, match=message):
        get_assert("Hello.", {"config": config | {"model": model}, "vars": {}})
    assert not model.calls


def test_the_config_chooses_the_variables_or_turns_one_off(model):
    config = {"criteria": "is polite", "model": model, "given_var": None, "sources_var": "docs"}
    get_assert(42, {"config": config, "vars": {"query": "Hi", "docs": ["a", "b"]}})
    assert model.calls[0].state.to_dict() == {"text": "42", "given": None, "sources": ["a", "b"]}


def test_the_config_takes_all_that_decides_a_judges_verdicts(model, tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("text,criterion,label\nHello.,is polite,no\n")
    named = {"corrections": str(path), "vision_model": "seeing", "fallback_model": "larger"}
    data = judge_as_data(Judge(model, **named))
    assert data == named | {"model": "<ScriptedModel>"}
    models = dict.fromkeys(["model", "vision_model", "fallback_model"], model)
    config = data | models | {"criteria": "is polite"}
    assert not get_assert("Hello.", {"config": config})["pass"]


def test_no_output_raises_so_that_negation_cannot_pass_it(model):
    with pytest.raises(JudgeError, match="nothing to judge"):
        get_assert(None, {"config": {"criteria": "is rude", "model": model}})


def test_the_placeholder_for_an_image_is_not_judged(model):
    context = {"config": {"criteria": "is rude", "model": model}}
    with pytest.raises(UnreadableInputError):
        get_assert("[image]", context | {"providerResponse": {"images": [{"data": "AAAA"}]}})
    parts = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]
    with pytest.raises(UnreadableInputError):
        call_api(
            json.dumps([{"role": "user", "content": parts}]),
            {"config": {"model": model}},
            {"prompt": {"label": "llm-rubric"}, "vars": {"output": "[image]", "rubric": "is rude"}},
        )
    assert not model.calls
