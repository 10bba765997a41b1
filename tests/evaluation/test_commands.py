import json
import shutil

import pytest

from localjudge import Judge, YesNo, store
from localjudge import labels as reading
from localjudge.calibration import Calibration, Fit, Head
from localjudge.evaluation import evaluate


@pytest.fixture
def run(cli, simulated, monkeypatch, tmp_path):
    """The command line in an empty project, where each model's name opens a simulated model."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "localjudge.judging.route.open_model",
        lambda spec, **_: simulated(spec or "simulated", scale=-1 if spec == "backwards" else 1),
    )
    return cli


def test_evaluate_prints_figures_as_text_or_json_and_writes_a_page(run, saved, draw, tmp_path):
    path = saved(draw(40))
    result = run("evaluate", path, "--html", "out/page.html", "--mistakes", 2)
    assert result.exit_code == 0
    assert "false passes" in result.stdout
    assert "Worst mistakes (2 of" in result.stdout
    assert "Threshold curve" in (tmp_path / "out/page.html").read_text(encoding="utf-8")
    data = json.loads(run("evaluate", path, "--json", "--compare", "backwards").stdout)
    assert (data["first"]["model"], data["second"]["model"]) == ("simulated", "backwards")
    assert data["differences"][0]["more_accurate"] == "first"


def test_a_calibration_is_written_and_loaded_from_pyproject(run, saved, draw, tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.localjudge]\ncalibration = "fits/mine.json"\n')
    result = run("calibrate", saved(draw(300)), "-o", "fits/mine.json", "--max-false-pass", 0.05)
    assert result.exit_code == 0
    assert "at most 5%" in result.stdout
    (entry,) = Calibration.load(tmp_path / "fits/mine.json").thresholds
    verdict = json.loads(run("check", "a 1", "-c", "is polite", "--json").stdout)["verdicts"][0]
    assert (verdict["calibration"], verdict["threshold"]) == ("mine", entry.threshold)


def test_the_command_that_the_error_gives_refits_a_file_in_place(run, saved, draw):
    path = saved(draw(60))
    run("calibrate", path, "-o", "fit.json")
    refused = run("evaluate", path, "--model", "other", "--calibration", "fit.json")
    assert refused.exit_code == 2
    assert "calibrate LABELS -o FILE --model other" in refused.stderr
    refitted = run("calibrate", path, "-o", "fit.json", "--model", "other", "--json")
    assert json.loads(refitted.stdout)["model"] == "other"
    assert run("evaluate", path, "--model", "other", "--calibration", "fit.json").exit_code == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("calibrate labels.jsonl -o labels.jsonl", "is not written over"),
        ("calibrate labels.jsonl -o fit.json --max-false-pass 0.01", "299 bad examples"),
        ("calibrate -o fit.json", "or give --builtin"),
        ("calibrate --builtin -o fit.json --max-false-pass 0.1", "Use your own"),
        ("calibrate gone.csv -o fit.json", "Cannot read gone.csv"),
        ("evaluate labels.jsonl --html labels.jsonl", "must end in .html"),
    ],
)
def test_a_refusal_exits_2_and_writes_nothing(run, saved, draw, tmp_path, words, cause):
    content = (path := saved(draw(30))).read_bytes()
    result = run(*words.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == content


@pytest.mark.model
def test_one_command_fits_a_new_gguf_and_a_refit_needs_no_pass(
    cli, small_model, tmp_path, monkeypatch
):
    rows = [json.loads(line) for line in reading.BUILTIN.read_text(encoding="utf-8").splitlines()]
    rows.sort(key=lambda row: len(str(row)))
    short = [
        r for kind in ("criterion", "options", "levels") for r in [r for r in rows if kind in r][:8]
    ]
    (few := tmp_path / "few.jsonl").write_text("".join(json.dumps(row) + "\n" for row in short))
    monkeypatch.setattr(reading, "BUILTIN", few)
    model = shutil.copy(store.resolve(small_model).path(), tmp_path / "new.gguf")
    words = "calibrate", "--builtin", "--model", model, "-o", tmp_path / "new.json", "--json"

    first = json.loads(cli(*words).stdout)
    assert [outcome["type"] for outcome in first["outcomes"]] == ["yes_no", "choice", "score"]
    monkeypatch.setattr("localjudge.engine.load", None)
    assert json.loads(cli(*words).stdout)["outcomes"] == first["outcomes"]
    judge = Judge(model, calibration=tmp_path / "new.json")
    row, recalled = short[0], evaluate(few, judge).rows[0]
    probability = judge.probability(
        row["text"], row["criterion"], row.get("given"), row.get("sources")
    )
    assert recalled.probabilities == probability


@pytest.mark.model
def test_a_head_reads_a_real_models_state_and_changes_no_logit(each_model):
    from localjudge.values.state import make_state

    plain, question, text = Judge(each_model, cache=False), YesNo("is polite"), "Thank you!"
    before = plain.ask(text, {"q": question})["q"].raw
    features = plain.model.read_features(make_state(text), question)
    assert len(features) == 1024
    assert features != plain.model.read_features(make_state("Go away."), question)

    head = Head(0.5, 0.1, [0.01] + [0.0] * 1023)
    fit = Fit("yes_no", head, n=100, criterion="is polite")
    judge = Judge(each_model, calibration=Calibration("head", plain.model.info(), [fit]))
    for _ in ("read", "cached"):
        answer = judge.ask(text, {"q": question})["q"]
        assert (answer.raw, answer.probability) == (before, head(before.logits[0], features))
        assert "hidden" not in answer.to_dict()["raw"]
