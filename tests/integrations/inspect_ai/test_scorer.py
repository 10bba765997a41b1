import sys
from pathlib import Path

import inspect_ai
import pytest
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log
from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageTool,
    ChatMessageUser,
    ContentImage,
    ModelOutput,
    ModelUsage,
    get_model,
)
from inspect_ai.tool import ToolCall

from localjudge import Criterion, InputTooLongError, Judge, store
from localjudge.integrations.inspect_ai import satisfies
from localjudge.testing import ScriptedModel

SCRIPT = {
    "is polite": 0.9,
    "is rude": 0.2,
    "matches the reference": 0.9,
    "is unclear": 0.5,
    "is long": InputTooLongError("Long."),
}


@pytest.fixture(autouse=True)
def _own_folders(loopback_only, tmp_path, monkeypatch):
    monkeypatch.setenv("LOCALJUDGE_HOME", str(store.home()))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def judge():
    return Judge(ScriptedModel(SCRIPT))


def reply(*_):
    output = ModelOutput.from_content("mockllm", "Hello.")
    output.usage = ModelUsage()  # Without it, the mock downloads a tokenizer to count with.
    return output


def run(scorer, *samples, **options):
    task = inspect_ai.Task(dataset=list(samples), scorer=scorer)
    model = get_model("mockllm/model", custom_outputs=reply, memoize=False)
    return inspect_ai.eval(task, model=model, display="none", **options)[0]


def scores(log):
    return [sample.scores["satisfies"] for sample in log.samples]


def test_targets_are_criteria_and_the_log_keeps_each_probability(judge):
    targets = ["is polite", ["is polite", "is rude"], "is unclear"]
    log = run(satisfies(judge=judge), *(Sample("Hi", target=target) for target in targets))
    passed, failed, unclear = scores(read_eval_log(log.location))
    assert [passed.value, failed.value, unclear.value] == ["C", "I", "I"]
    assert [v["probability"] for v in failed.metadata["verdicts"]] == [0.9, 0.2]
    assert (failed.metadata["probability"], unclear.metadata["status"]) == (0.2, "abstain")
    assert "FAIL  is rude" in failed.explanation
    assert log.results.scores[0].metrics["accuracy"].value == pytest.approx(1 / 3)


def test_an_abstention_does_not_pass_a_negated_criterion_and_the_log_names_it(judge):
    criterion = Criterion("is unclear", expected=False)
    log = run(satisfies(criterion, judge=judge.using(threshold=0.4)), Sample("Hi"))
    assert scores(log)[0].value == "I"
    options = read_eval_log(log.location).eval.scorers[0].options
    assert [Criterion(**item) for item in options["criteria"]] == [criterion]
    assert options["judge"] == {"model": "<ScriptedModel>", "threshold": 0.4}


@pytest.mark.parametrize(
    ("criteria", "target", "reference"),
    [
        ("is polite", "Good day.", None),
        ("matches the reference", "Good day.", "Good day."),
        ("matches the reference", ["Good day.", "Hello."], "Good day.\nHello."),
        ("matches the reference", " ", None),
        (None, "is polite", None),
    ],
)
def test_beside_named_criteria_the_target_is_the_reference(criteria, target, reference, judge):
    run(satisfies(criteria, judge=judge), Sample("Hi", target=target))
    assert judge.model.calls[0].state.reference == reference


def test_what_cannot_be_judged_is_an_error_of_the_run(judge):
    log = run(satisfies("is long", judge=judge), Sample("Hi"))
    assert log.status == "error"
    assert "InputTooLongError" in log.error.message


def test_bad_samples_get_an_error_and_no_score(judge):
    image = ChatMessageUser(content=[ContentImage(image="data:image/png;base64,AAAA")])
    found = {"passages": []}
    log = run(
        satisfies(judge=judge, sources="passages"),
        Sample("Hi", metadata=found),
        Sample("Hi", target="is polite"),
        Sample([image], target="is polite", metadata=found),
        fail_on_error=False,
    )
    causes = ["no target", "metadata has no", "damaged"]
    for sample, cause in zip(log.samples, causes, strict=True):
        assert cause in sample.error.message
        assert not sample.scores
    assert not judge.model.calls


def test_the_model_sees_the_conversation_its_tool_calls_and_the_sources(judge):
    messages = [
        ChatMessageUser(content="Where is it?"),
        ChatMessageAssistant(content="", tool_calls=[ToolCall("1", "track", {"order": 7})]),
        ChatMessageTool(content="In Oslo.", tool_call_id="1", function="track"),
    ]
    scorer = satisfies("is polite", judge=judge, sources="passages")
    run(scorer, Sample(messages, metadata={"passages": ["Policy."]}))
    state = judge.model.calls[0].state
    asked, called, answered = state.given
    assert (state.text, state.sources, asked.content) == ("Hello.", ("Policy.",), "Where is it?")
    assert (called.tool_calls[0].name, called.tool_calls[0].arguments) == ("track", '{"order": 7}')
    assert (answered.role, answered.content, answered.tool_call_id) == ("tool", "In Oslo.", "1")


@pytest.mark.model
def test_the_example_passes_one_reply_and_fails_the_other(run_example, tmp_path):
    command = ["eval", "refunds.py", "--model", "none", "--display", "plain"]
    run_example("inspect_ai", Path(sys.executable).with_name("inspect"), *command)
    (path,) = (tmp_path / "logs").iterdir()
    assert [score.value for score in scores(read_eval_log(str(path)))] == ["C", "I"]
