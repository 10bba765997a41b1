"""Files that a released localjudge wrote or read still open whole.

A sample is named for its format and version, and never changes: a new version gets a new sample.
None of them belongs to a built-in model.
"""

import json
import shutil
from pathlib import Path

import pytest

from localjudge import (
    Calibration,
    Choice,
    Judge,
    JudgeWarning,
    Score,
    UnreadableInputError,
    YesNo,
    recording,
)
from localjudge.backends import cache, schema
from localjudge.backends.local import restore_entry
from localjudge.backends.wire import read_reply
from localjudge.calibration import profile, sigmoid
from localjudge.cli.check import gather_questions
from localjudge.evaluation import read_labels
from localjudge.recording import Player, read_recording, update_recording
from localjudge.reports import read_report, write_report
from localjudge.reports import stored as stored_report
from localjudge.store.inventory import import_model
from localjudge.store.records import Manifest, Pins, parse
from localjudge.suites import reading
from localjudge.suites.reading import Suite
from localjudge.suites.running import Journal
from localjudge.testing import ScriptedModel
from localjudge.values.state import make_state

SAMPLES = Path(__file__).with_name("samples")
REFUND = {"name": "refund", "arguments": '{"order": 7}'}
GIVEN = [
    {"role": "user", "content": "Refund order 7."},
    {"role": "assistant", "content": "", "tool_calls": [{"id": "x9", "function": REFUND}]},
    {"role": "tool", "content": "Done", "tool_call_id": "x9"},
]
GROUNDED = "is supported by the sources"
TEAM = Choice("Which team?", {"other": None, "billing": "Payments"})
MOOD = Score("How angry?", ["Calm", "Angry"])


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("LOCALJUDGE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LOCALJUDGE_OFFLINE", "1")
    return tmp_path / "home"


def data(name):
    return json.loads((SAMPLES / name).read_bytes())


def lost(old, new, path=""):
    """The places of the old JSON that the new one lacks or changes. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [at for key in old for at in lost(old[key], new.get(key, ...), f"{path}/{key}")]
    if isinstance(old, list) and isinstance(new, list | tuple) and len(old) == len(new):
        return [at for i, item in enumerate(old) for at in lost(item, new[i], f"{path}/{i}")]
    return [] if old == new or path == "/version" else [path]


def spelt_out(file):
    """A report or a recording with what each reference stands for in its place."""

    def messages(key):
        turn = file["messages"].get(key)
        return [*messages(turn["after"]), resolve(turn["message"])] if turn else []

    def resolve(value):
        if isinstance(value, dict) and "$ref" in value:
            return file["texts"].get(value["$ref"]) or messages(value["$ref"])
        if isinstance(value, dict):
            return {key: resolve(item) for key, item in value.items()}
        return list(map(resolve, value)) if isinstance(value, list) else value

    return resolve(file)


def replaying(calibration=None):
    path = SAMPLES / "recording.v1.json"
    player = Player("sample", read_recording(path), path)
    return Judge(player, calibration=calibration and SAMPLES / calibration)


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("cache", cache.VERSION),
        ("calibration-*", profile.VERSION),
        ("manifest", Manifest.model_fields["version"].default),
        ("recording", recording.VERSION),
        ("reply", schema.DETAILS_VERSION),
        ("report", stored_report.VERSION),
        ("suite", reading.VERSION),
    ],
)
def test_each_version_so_far_has_a_sample(name, version):
    assert all(list(SAMPLES.glob(f"{name}.v{number}.*")) for number in range(1, version + 1))


@pytest.mark.parametrize("name", ["calibration-plain.v1.json", "calibration-head.v1.json"])
def test_a_calibration_loses_nothing(name):
    assert lost(data(name), Calibration.load(SAMPLES / name).to_dict()) == []


def test_a_plain_calibration_gives_its_probabilities():
    judge = replaying("calibration-plain.v1.json")
    assert judge.probability("Thank you.", "is brief") == sigmoid(0.5 * 2 - 0.25)
    with pytest.warns(JudgeWarning):
        assert judge.probability("It is free.", GROUNDED, GIVEN, "It costs 5 €.") == sigmoid(2 * -1)
    answers = judge.ask({"subject": "Charged twice"}, {"team": TEAM, "mood": MOOD})
    assert answers["team"].probabilities["billing"] == pytest.approx(sigmoid(1 / 2))
    assert answers["mood"].score == pytest.approx(sigmoid(1 / 0.5))


def test_a_head_and_certified_thresholds_give_their_verdicts():
    judge = replaying("calibration-head.v1.json")
    polite, brief = judge.evaluate("Thank you.", ["is polite", "is brief"]).verdicts
    assert polite.probability == sigmoid(2 + 0.5 + (0.25 * 2 - 0.5 * 1 + 1 * -0.5))
    assert (polite.threshold, polite.status) == (0.9, "fail")
    assert (brief.probability, brief.threshold) == (pytest.approx(0.6), 0.75)
    assert brief.status == "abstain"


def test_a_recording_replays_details_and_refusals_and_loses_nothing(tmp_path):
    with pytest.warns(JudgeWarning, match="could not read 1 word"):
        (verdict,) = replaying().evaluate("It is free.", GROUNDED, GIVEN, "It costs 5 €.").verdicts
    assert (verdict.probability, verdict.sentence) == (sigmoid(-1), "It is free.")
    with pytest.raises(UnreadableInputError):
        replaying().evaluate("こんにちは", "is polite")
    update_recording(
        again := tmp_path / "again.json", read_recording(SAMPLES / "recording.v1.json")
    )
    assert lost(data("recording.v1.json"), spelt_out(json.loads(again.read_bytes()))) == []


def test_a_recording_of_a_conversation_replays_its_parts_and_claims():
    path = SAMPLES / "recording.v2.json"
    judge = Judge(Player(None, read_recording(path), path))
    for turns in (1, 3):
        (verdict,) = judge.evaluate(
            "It is free.", GROUNDED, GIVEN[:turns], "It costs 5 € to send it back.", reference="5 €"
        ).verdicts
        assert [(part.criterion, part.passed) for part in verdict.parts] == [("is brief", True)]
        assert [(claim.probability, claim.source) for claim in verdict.claims] == [(0.25, 0)]


@pytest.mark.parametrize("name", ["report.v1.json", "report.v2.json"])
def test_a_report_loses_nothing(name, tmp_path):
    write_report(read_report(SAMPLES / name), again := tmp_path / "again.json")
    assert lost(spelt_out(data(name)), spelt_out(json.loads(again.read_bytes()))) == []


def test_an_unfinished_run_gives_back_its_cases(home):
    suite, judge = Suite(home / "suite.yaml", "suite", 0, list), Judge(ScriptedModel())
    cases = {case.id: case for case in read_report(SAMPLES / "report.v1.json").cases}
    Journal(suite, judge, resume=False).add("key", cases["unsure"])
    shutil.copyfile(SAMPLES / "run.v1.journal", *home.glob("runs/*"))
    journal = Journal(suite, judge, resume=True)
    taken = [journal.take(key * 32) for key in ("a1", "b2")]
    assert (taken, len(journal)) == ([cases["triage"], cases["composed"]], 0)


@pytest.fixture
def run(cli, monkeypatch):
    def run(name):
        model = ScriptedModel(default=0.9)
        monkeypatch.setattr("localjudge.judging.route.open_model", lambda *a, **k: model)
        result = cli("run", SAMPLES / name, "--allow-code", "--json")
        return result.exit_code, json.loads(result.stdout)["cases"], model

    return run


def test_a_suite_runs_every_kind_of_check(run):
    code, (everything, failing), _ = run("suite.v1.yaml")
    assert [check["status"] for check in everything["checks"]] == ["pass"] * 22, everything
    assert {check["threshold"] for check in everything["checks"]} == {None, 0.6, 0.8}
    assert (code, failing["status"]) == (0, "fail")


def test_a_suite_reads_its_file_of_outputs(run):
    code, (case,), model = run("suite-of-outputs.v1.yaml")
    state = make_state("Yes, within 30 days.", "Can I return it?", "Returns take 30 days.")
    assert (code, case["id"], model.calls[0].state) == (0, "refund", state)


@pytest.mark.parametrize("name", ["labels.v1.jsonl", "labels.v1.csv"])
def test_labels_keep_every_column(name):
    polite = YesNo("is polite", "It thanks.", "It insults.")
    assert [(e.state, e.question, e.label, e.group) for e in read_labels(SAMPLES / name)] == [
        (make_state("It is free.", GIVEN, "It costs 5 €."), YesNo(GROUNDED), 0, "refund"),
        (make_state('=1+1, "thanks"\nBye', "Hi"), polite, 1, "greeting"),
        (make_state({"total": 120}), YesNo("states a total"), 1, "order"),
    ]


def test_a_file_of_questions_gives_each_type():
    file = SAMPLES / "questions.v1.yaml"
    assert gather_questions(file, [], options=None, levels=None, yes=None, no=None) == {
        "spam": YesNo("Is it spam?"),
        "urgent": YesNo("Is it urgent?", "It is due today.", "It can wait."),
        "team": TEAM,
        "mood": MOOD,
    }


def test_a_projects_settings_apply(tmp_path, monkeypatch):
    shutil.copyfile(SAMPLES / "settings.v1.toml", tmp_path / "pyproject.toml")
    monkeypatch.chdir(tmp_path)
    for name in ("LOCALJUDGE_CACHE", "LOCALJUDGE_THREADS"):
        monkeypatch.delenv(name, raising=False)
    found = Judge().settings
    assert (found.model, found.project_threshold, found.threads) == ("hf:sample/model", 0.6, 2)
    assert (found.calibration, found.cache) == (tmp_path / "calibration.json", tmp_path / ".cache")


def test_a_cache_gives_its_logits_to_the_last_bit(tmp_path):
    shutil.copyfile(SAMPLES / "cache.v1.sqlite", tmp_path / "logits-v1.sqlite")
    found = cache.Cache(tmp_path).get([b"answer", b"hidden"])
    answer = restore_entry(YesNo(GROUNDED), found[b"answer"], None)
    assert (answer.raw.logits, answer.sentence) == ((-1.0000000000000002,), "It is free.")
    assert found[b"hidden"] == [2.0, 1.0, -0.5]


@pytest.mark.parametrize(
    ("kind", "name"), [(Pins, "model.v1.json"), (Manifest, "manifest.v1.json")]
)
def test_a_models_record_loses_nothing(kind, name):
    assert lost(data(name), parse(kind, (SAMPLES / name).read_bytes(), name).model_dump()) == []


def test_a_bundle_installs_under_its_name():
    source, manifest = import_model(SAMPLES / "bundle.v1.tar"), data("manifest.v1.json")
    assert (source.name, source.identity()) == (manifest["model"], manifest["identity"])


def test_a_servers_reply_gives_its_answers_with_their_details():
    reply = schema.DecideReply.model_validate(data("reply.v1.json"))
    questions = {"q1": YesNo(GROUNDED), "q2": TEAM, "q3": MOOD}
    answers = read_reply(reply, questions, model="sample", seconds=0)
    described = {name: answer.to_dict() for name, answer in answers.items()}
    assert lost(data("reply.v1.json")["localjudge"]["answers"], described) == []
    assert answers["q1"].probability == sigmoid(-1)
    assert (answers["q2"].choice, answers["q3"].level) == ("billing", "Angry")
