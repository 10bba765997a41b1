import json
from pathlib import Path

import pytest

from localjudge import CalibrationError, Choice, Judge, Score, YesNo, YesNoAnswer
from localjudge.calibration import Calibration, Fit, ModelInfo, Platt
from localjudge.recording import (
    NotRecordedError,
    Player,
    Recorder,
    Recording,
    RecordingError,
    read_recording,
    recorded_name,
    update_recording,
)
from localjudge.store import DEFAULT_MODEL
from localjudge.testing import ScriptedModel
from localjudge.values.answers import RawLogits
from tests.reports.samples import CLAIMS, PARTS

QUESTIONS = {
    "fine": YesNo("Is it fine?", yes="Nothing is wrong."),
    "team": Choice("Which team?", {"sales": None, "billing": "Money"}),
    "mood": Score("How angry?", ["Calm", "Cross", "Angry"]),
}
SCRIPT = {"rubric": PARTS, "team": {"sales": 1 / 3, "billing": 2 / 3}, "mood": [0.1, 0.2, 0.7]}
FINE = YesNoAnswer(
    0.1 + 0.2, explanation="Why.", sentence="Hi.", tokens=7, raw=RawLogits((-0.8,), negated=True)
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "answers.json"


def record(path, use, *, spec="some.gguf", name="weights"):
    new = Recording()

    def keep(entry, info):
        new.add_model(entry.model, info)
        new.entries[entry.key] = entry

    result = use(Judge(Recorder(spec, ScriptedModel(SCRIPT, default=FINE, name=name), keep)))
    update_recording(path, new)
    return result


def replaying(path, spec="some.gguf", **settings):
    return Judge(Player(spec, read_recording(path), path), **settings)


def polite(judge):
    return judge.evaluate("Hi", "is polite", sources=[])


@pytest.mark.parametrize("text", ["Hi 🙂 \ud800\n", {"b": None, "a": [1.5]}])
def test_each_type_of_answer_comes_back_to_the_last_bit(text, path):
    live = record(path, lambda judge: judge.ask(text, QUESTIONS, "Q", "S"))
    again = replaying(path).ask(text, QUESTIONS, "Q", "S")
    assert again.to_dict()["answers"] == live.to_dict()["answers"]
    assert replaying(path).ask(text, {"renamed": QUESTIONS["mood"]}, "Q", "S")["renamed"] == "Angry"


def test_a_message_that_version_1_recorded_as_data_is_replayed_unless_it_holds_reasoning(path):
    said = {"role": "assistant", "content": "Hi", "id": "msg_1"}
    blocks = [{"type": "thinking", "thinking": "Be kind."}, {"type": "text", "text": "Go."}]
    thought = {"role": "assistant", "content": blocks}
    answers = [{"question": {"type": "yes_no", "instructions": "is polite"}, "probability": 0.75}]
    inputs = [{"model": "some.gguf", "text": text, "answers": answers} for text in (said, thought)]
    head = {"format": "localjudge-recording", "version": 1, "models": {"some.gguf": {"name": "w"}}}
    path.write_text(json.dumps(head | {"inputs": inputs}))
    for _ in ("as it was", "rewritten as version 2"):
        assert replaying(path).probability(said, "is polite") == 0.75
        with pytest.raises(NotRecordedError):
            replaying(path).probability(thought, "is polite")
        update_recording(path, Recording())


@pytest.mark.parametrize(
    ("ask", "hint"),
    [
        (lambda judge: judge.evaluate("Hi", "is polite"), "other sources"),
        (lambda judge: judge.evaluate("Hi!", "is polite", sources=[]), "Nearest recorded text"),
        (lambda judge: judge.evaluate("Hi", ["is polite", "is new"], sources=[]), "'is new'"),
    ],
)
def test_any_difference_in_the_input_is_a_miss_with_a_hint(ask, hint, path):
    record(path, polite)
    with pytest.raises(NotRecordedError, match=hint):
        ask(replaying(path))


def test_a_formatter_that_sorts_the_file_s_fields_changes_no_answer(path):
    chat = [{"role": "user", "content": "Q"}]
    live = record(path, lambda judge: judge.ask("Hi", QUESTIONS, chat, "S"))
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True))
    assert dict(replaying(path).ask("Hi", QUESTIONS, chat, "S")) == dict(live)


def test_another_model_s_answers_are_never_given(path):
    record(path, polite)
    with pytest.raises(NotRecordedError, match=r"recorded for some\.gguf, but this judge uses oth"):
        polite(replaying(path, "other.gguf"))


def test_a_judge_that_names_no_model_takes_the_only_recorded_one(path):
    record(path, polite)
    assert polite(replaying(path, None)).model == "weights"
    record(path, polite, spec="second.gguf")
    with pytest.raises(NotRecordedError, match=DEFAULT_MODEL):
        polite(replaying(path, None))


def test_thresholds_and_calibrations_apply_to_replayed_answers(path):
    record(path, polite)
    assert not polite(replaying(path))
    assert polite(replaying(path, threshold=0.3))
    fits = [Fit("yes_no", Platt(1.0, -5.0), n=30)]
    assert polite(replaying(path, calibration=Calibration("mine", ModelInfo("weights"), fits)))
    with pytest.raises(CalibrationError):
        polite(replaying(path, calibration=Calibration("mine", ModelInfo("other"), fits)))


def test_other_weights_under_the_same_name_are_not_mixed_in(path):
    record(path, polite)
    before = path.read_bytes()
    with pytest.raises(RecordingError, match="record all tests again"):
        record(path, polite, name="retrained")
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        (None, DEFAULT_MODEL),
        (str(Path("/models/own.gguf")), "own.gguf"),
        ("hf:owner/repo/file.gguf", "hf:owner/repo/file.gguf"),
        ("http://127.0.0.1:1/?timeout=5&model=big", "http://127.0.0.1:1?model=big"),
    ],
)
def test_a_model_is_filed_under_a_name_that_is_the_same_on_any_machine(spec, name):
    assert recorded_name(spec) == name


def answers(data):
    return data["inputs"][0]["answers"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data.update(version=99), "version 99.*upgrade"),
        (lambda data: data.update(format="localjudge-report"), "Name another file"),
        (lambda data: data.update(models={}), "not listed"),
        (lambda data: answers(data)[0].update(probability=1.5), "from 0 to 1"),
        (lambda data: answers(data)[0].update(probability="0.9"), r"answers\.0\.probability"),
        (lambda data: answers(data)[0].pop("probability"), "An answer lacks"),
        (lambda data: answers(data).append(answers(data)[0] | {"probability": 1}), "two answers"),
    ],
)
def test_a_damaged_file_is_refused_and_never_overwritten(damage, message, path):
    record(path, polite)
    damage(data := json.loads(path.read_text()))
    path.write_text(content := json.dumps(data))
    with pytest.raises(RecordingError, match=message):
        record(path, polite)
    assert path.read_text() == content


def test_an_answer_with_two_probabilities_is_refused(path):
    record(path, polite)
    path.write_text(path.read_text().replace('"probability":', '"probability": 0, "probability":'))
    with pytest.raises(RecordingError, match="twice"):
        read_recording(path)


def test_a_merge_conflict_is_called_by_its_name(path):
    path.write_text("{\n<<<<<<< HEAD\n")
    with pytest.raises(RecordingError, match="merge conflict"):
        read_recording(path)


def test_parts_and_claims_come_back_to_the_last_bit(path):
    live = record(path, lambda judge: judge.evaluate("Hi", "rubric")).verdicts[0]
    again = replaying(path).evaluate("Hi", "rubric").verdicts[0]
    assert (len(again.parts), again.parts[3].claims) == (5, CLAIMS)
    assert again.to_dict() == live.to_dict()


def test_another_reference_is_a_miss(path):
    record(path, lambda judge: judge.evaluate("Hi", "agrees", reference="Hello"))
    assert replaying(path).probability("Hi", "agrees", reference="Hello") == FINE.probability
    for other in ("Bye", None):
        with pytest.raises(NotRecordedError, match="reference"):
            replaying(path).evaluate("Hi", "agrees", reference=other)


@pytest.mark.parametrize("changed", range(4))
def test_a_change_in_any_earlier_message_is_a_miss(changed, path):
    chat = [{"role": "user", "content": f"Message {number}"} for number in range(4)]
    record(path, lambda judge: [judge.evaluate("Hi", "agrees", chat[:n]) for n in (4, 2, 3)])
    assert replaying(path).probability("Hi", "agrees", chat) == FINE.probability
    chat[changed] = {"role": "user", "content": "Other"}
    with pytest.raises(NotRecordedError):
        replaying(path).evaluate("Hi", "agrees", chat)


def test_a_users_data_that_looks_like_a_reference_stays_their_data(path):
    record(path, lambda judge: judge.evaluate({"$ref": "#/order"}, "agrees"))
    assert replaying(path).probability({"$ref": "#/order"}, "agrees") == FINE.probability


@pytest.mark.parametrize("after", ["itself", "nowhere", 7, []])
def test_a_damaged_table_of_messages_is_refused(after, path):
    record(path, lambda judge: judge.evaluate("Hi", "agrees", [{"role": "user", "content": "Q"}]))
    ((key, turn),) = (data := json.loads(path.read_text()))["messages"].items()
    turn["after"] = key if after == "itself" else after
    path.write_text(json.dumps(data))
    with pytest.raises(RecordingError, match="leads nowhere"):
        read_recording(path)


def test_the_nearest_text_is_found_among_many(path):
    texts = [f"Order {number} is on its way to you." for number in range(200)]
    record(path, lambda judge: [judge.evaluate(text, "agrees") for text in texts])
    with pytest.raises(NotRecordedError, match="recorded text: 'Order 137 is"):
        replaying(path).evaluate("Order 137 is on the way to you.", "agrees")
