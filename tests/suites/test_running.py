import io
import json
import multiprocessing
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from localjudge import Judge, ModelNotInstalledError
from localjudge.calibration import Calibration, CertifiedThreshold, ModelInfo
from localjudge.reports import Case
from localjudge.suites.reading import Request, read_suite
from localjudge.suites.running import Progress, run_suite
from localjudge.testing import ScriptedModel


def suite(*texts, head="", check="is polite"):
    cases = "".join(f"  c{number}: {{text: {text}}}\n" for number, text in enumerate(texts, 1))
    return f"{head}\nchecks: [{check}]\ncases:\n{cases}"


def judged(model):
    texts = [call.state.text for call in model.calls]
    model.calls.clear()
    return texts


@pytest.mark.parametrize(
    ("texts", "head", "options", "code"),
    [
        (["kind", "kind"], "", [], 0),
        (["kind", "rude"], "", [], 1),
        (["kind", "unsure"], "", [], 1),
        (["kind", "rude"], "min_pass_rate: 0.5", [], 0),
        (["kind", "rude"], "min_pass_rate: 0.5", ["--min-pass-rate", "0.51"], 1),
        (["kind", "unsure", "unsure"], "min_pass_rate: 0.5", [], 1),
        (["kind", "kind", "crash"], "min_pass_rate: 0.5", [], 2),
        (["kind"] * 7 + ["rude"] * 3, "min_pass_rate: 0.7", [], 0),
        (["rude"], "", ["--min-pass-rate", "0"], 2),
        (["rude"], "", ["--min-pass-rate", "nan"], 2),
        (["so-so"], "threshold: 0.7", [], 1),
        (["so-so"], "threshold: 0.7", ["--threshold", "0.55"], 0),
        (["kind"], "", ["--not", "is short"], 1),
    ],
)
def test_the_exit_code_follows_the_cases_and_the_pass_rate(texts, head, options, code, run):
    assert run(suite(*texts, head=head), *options).code == code


def test_only_the_chosen_cases_run(run, model):
    content = suite("one", "rude", "three")
    assert run(content, "--case", "c3", "--case", "c1").statuses == {"c1": "pass", "c3": "pass"}
    assert judged(model) == ["one", "three"]
    unknown = run(content, "--case", "c1", "--case", "c33")
    assert (unknown.code, judged(model)) == (2, [])
    assert "no case 'c33'. Did you mean 'c3'?" in unknown.stderr


def test_run_all_asks_the_model_after_a_cheap_failure(run, model):
    content = suite("kind", check="{contains: x}, is polite")
    assert (run(content).code, judged(model)) == (1, [])
    assert (run(content, "--run-all").code, judged(model)) == (1, ["kind"])


def test_a_missing_model_stops_the_run_at_once(run, model):
    model.words["kind"] = ModelNotInstalledError("Run: localjudge pull")
    result = run(suite("kind", "kind"))
    assert (result.code, len(model.calls)) == (2, 1)
    assert "Error: Run: localjudge pull" in result.stderr


def test_reports_are_written_and_compared(run, cli, tmp_path):
    run(suite("kind", "kind"), "--report", "r.json", "--report", "out/r.xml")
    assert "<testcase" in (tmp_path / "out/r.xml").read_text()
    (tmp_path / "suite.yaml").write_text(suite("kind", "'[red]rude[/red]'"))
    result = cli("run", "suite.yaml", "--compare", "r.json", "--report", "r.json")
    assert "pass -> fail  c2" in result.stdout
    assert "[red]rude[/red]" in result.stdout
    assert json.loads((tmp_path / "r.json").read_text())["counts"]["fail"] == 1


@pytest.mark.parametrize(
    "options", [("--report", "r.pdf"), ("--report", "out.json"), ("--compare", "gone.json")]
)
def test_a_bad_report_is_refused_before_the_run(options, run, model):
    result = run('[{"text": "kind"}]', "-c", "is polite", *options, name="out.json")
    assert (result.code, model.calls) == (2, [])


TEXTS = ("so-so", "rude", "crash", "stop", "last")


@pytest.fixture
def stop(run, model):
    def stop(content, *options):
        model.words["stop"] = KeyboardInterrupt()
        result = run(content, *options)
        assert (result.code, "Run the same command" in result.stderr) == (2, True)
        model.words.clear()
        model.calls.clear()

    return stop


def test_a_stopped_run_goes_on_and_tries_its_errors_again(stop, run, model, home):
    stop(suite(*TEXTS))
    resumed = run(suite(*TEXTS))
    assert judged(model) == ["crash", "stop", "last"]
    assert "Resumed 2 cases" in resumed.notes
    assert list((home / "runs").iterdir()) == []
    whole = run(suite(*TEXTS))
    assert judged(model) == list(TEXTS)
    assert list(resumed.statuses.items()) == list(whole.statuses.items())
    assert resumed.cases["c1"]["checks"] == whole.cases["c1"]["checks"]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (suite(*TEXTS), ["--threshold", "0.8"]),
        (suite(*TEXTS, head="threshold: 0.8"), []),
        (suite(*TEXTS), ["--model", "other"]),
        (suite(*TEXTS), ["--no-calibration"]),
        (suite(*TEXTS), ["-c", "is short"]),
        (suite(*TEXTS, check="{not: is polite}"), []),
        (suite(*TEXTS, check="{criterion: is polite, band: [0.4, 0.7]}"), []),
        (suite(*TEXTS), ["--no-resume"]),
    ],
)
def test_nothing_is_resumed_after_the_checks_or_the_judge_changed(content, options, stop, run):
    stop(suite(*TEXTS))
    notes = run(content, *options).notes
    assert "Resumed" not in notes
    assert ("Did not resume 2 cases" in notes) == ("--no-resume" not in options)


def test_nothing_is_resumed_after_the_calibration_file_changed(stop, run):
    def save(threshold):
        certified = CertifiedThreshold(
            threshold=threshold, max_false_pass=0.1, confidence=0.9, n=30
        )
        Calibration("mine", ModelInfo("default"), thresholds=[certified]).save("fit.json")

    save(0.55)
    stop(suite(*TEXTS), "--calibration", "fit.json")
    save(0.8)
    assert run(suite(*TEXTS), "--calibration", "fit.json").statuses["c1"] == "fail"


def test_only_the_case_whose_text_changed_is_judged_again(stop, run, model):
    stop(suite("one", "two", "stop"))
    assert run(suite("rude", "two", "stop")).statuses["c1"] == "fail"
    assert judged(model) == ["rude", "stop"]


def test_a_case_with_a_workspace_is_never_resumed(stop, run, tmp_path):
    content = suite("one", "stop", head="workspace: .", check="{file_exists: made}, is polite")
    (tmp_path / "made").touch()
    stop(content)
    (tmp_path / "made").unlink()
    assert run(content).statuses["c1"] == "fail"


def test_a_line_torn_by_the_kill_is_judged_again(stop, run, model, home):
    stop(suite("one", "two", "stop"))
    (journal,) = (home / "runs").iterdir()
    journal.write_bytes(journal.read_bytes()[:-30])
    assert run(suite("one", "two", "stop")).code == 0
    assert judged(model) == ["two", "stop"]


def test_a_newer_journal_is_refused(stop, run, home):
    stop(suite("one", "stop"))
    (journal,) = (home / "runs").iterdir()
    journal.write_bytes(journal.read_bytes().replace(b"journal 1", b"journal 2"))
    assert "newer localjudge. Pass --no-resume" in run(suite("one", "stop")).stderr


def test_a_home_that_cannot_be_written_costs_only_the_resuming(run, home):
    home.touch()
    with pytest.warns(UserWarning, match="Cannot write"):
        run_suite(_suite(suite("kind")), Judge())


def _suite(content):
    Path("suite.yaml").write_text(content)
    return read_suite(Path("suite.yaml"), Request(allow_code=True))


@pytest.mark.parametrize(("name", "code"), [("SIGKILL", -signal.SIGKILL), ("SIGTERM", 2)])
def test_a_killed_process_is_resumed(name, code, home, tmp_path):
    kill = f"test -e killed || {{ touch killed; kill -{name[3:]} $PPID; sleep 1; }}"
    (tmp_path / "suite.yaml").write_text(
        "cases:\n  a: {text: x, checks: [{contains: x}]}\n"
        f"  b: {{workspace: ., checks: [{{command: [sh, -c, '{kill}']}}]}}\n"
    )
    words = [sys.executable, "-m", "localjudge", "run", "suite.yaml", "--allow-code"]
    assert subprocess.run(words, capture_output=True).returncode == code
    again = subprocess.run(words, capture_output=True, text=True)
    assert (again.returncode, "Resumed 1 case " in again.stdout) == (0, True)


def test_cases_with_python_are_judged_in_other_processes(home, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "own.py").write_text("def short(text):\n    return len(text) < 5\n")
    read = _suite(suite("a", "too long", "b", check="{python: 'own.py:short'}, is polite"))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        report = run_suite(read, Judge(ScriptedModel(default=0.9)), executor=pool)
    assert [case.status for case in report.cases] == ["pass", "fail", "pass"]


def test_time_left_ignores_the_loading_of_the_model_and_resumed_cases():
    log, clock = io.StringIO(), iter([0, 0, 100, 130])
    progress = Progress(13, log, lambda: next(clock))
    progress(Case("resumed", "pass"), False)
    progress(Case("first", "pass"), True)
    progress(Case("second\x1b", "fail"), True)
    assert log.getvalue().splitlines() == [
        "0 of 13 cases done",
        "2 of 13 cases done",
        r"FAIL  second\x1b",
        "3 of 13 cases done, 1 did not pass, about 0:05:00 left",
    ]


@pytest.mark.model
def test_a_real_model_judges_a_file(small_model, cli, tmp_path):
    (file := tmp_path / "out.csv").write_text("text\nThank you for waiting.\n")
    result = cli("run", file, "-c", "is polite", "--model", small_model, "--json")
    (check,) = json.loads(result.stdout)["cases"][0]["checks"]
    assert check["score"] == Judge(small_model).probability("Thank you for waiting.", "is polite")
