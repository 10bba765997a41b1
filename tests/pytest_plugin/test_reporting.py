"""What reaches pytest's summary and reports."""

from dataclasses import replace

import pytest

from localjudge.reports import Subject, read_report

TESTS = """
import asyncio
from concurrent.futures import ThreadPoolExecutor
from localjudge.checks import all_of, assertion, contains, criterion
from localjudge.conversations import Conversation

MODEL = ScriptedModel({"is rude": 0.1, "is close": 0.52, "is unclear": 0.5, "team": "billing"},
                      default=YesNoAnswer(0.9, cached=True))
OWN = Judge(MODEL)
OWN.evaluate("Judged at import", "is polite")
pytestmark = pytest.mark.judge(model=MODEL)

def test_passes(judge):
    judge.assert_that("Hi \\ud800").given("Q").based_on("S").against("R").satisfies("is close")
def test_fails(judge):
    judge.assert_that("Hi", "greeting").satisfies("is rude")
def test_abstains(judge):
    judge.assert_that("Hi").satisfies("is unclear")
def test_asks():
    OWN.ask("Hi", {"team": Choice("Which team?", ["billing", "other"])})
def test_threads():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: OWN.evaluate(f"Text {i}", "is polite"), range(20)))
    asyncio.run(OWN.evaluate_async("Text 20", "is polite"))
def test_composed(judge):
    all_of(contains("Hi"), criterion("is polite")).named("greets").require("Hi", judge=judge)
def test_conversation(judge):
    with Conversation(judge, name="chat") as chat:
        chat.check_each(criterion("is polite"), sender="bot")
        chat.add("user", "Hi").add("bot", "Hello").add("user", "Bye")
def test_named_assertion():
    @assertion("is short")
    def short(text):
        return f"{len(text)} characters"
    short("Hi")
@pytest.fixture
def judged_around(judge):
    judge.evaluate("before", "is polite")
    yield
    judge.evaluate("after", "is polite")
def test_fixtures(judged_around):
    assert 1 == 2
@pytest.mark.skip(reason="later")
def test_skipped(judge): ...
"""
XDIST = ("-p", "xdist.plugin", "-n", "2")


@pytest.fixture(scope="module")
def run(shared_project):
    shared_project.write("test_it.py", TESTS)
    shared_project.write("test_other.py", "def test_unrelated(): assert False")
    formats = ["json", "xml", "md", "csv", "html", "txt"]
    return shared_project.run(*(f"--judge-report=report.{name}" for name in formats))


@pytest.fixture(scope="module")
def cases(run, shared_project):
    return shared_project.cases()


def test_the_closing_summary_gives_counts_time_cache_hits_and_the_nearest_verdicts(run):
    lines = run.output.split("= localjudge =")[1].splitlines()[1:]
    assert lines[:3] == [
        "11 cases: 2 failed, 1 abstained, 1 skipped, 7 passed",
        "29 verdicts: 1 failed, 1 abstained, 27 passed",
        "1 question answered",
    ]
    assert "s judging in a run of" in lines[3]
    assert lines[3].endswith("26 cache hits")
    assert "1 other test failed without judging anything" in lines
    nearest = lines[lines.index("Nearest their threshold:") + 1 :]
    assert nearest[2:4] == [
        "  +0.02 pass  is close (probability 0.52, threshold 0.50)",
        "              test_it.py::test_passes",
    ]


@pytest.mark.usefixtures("run")
@pytest.mark.parametrize(
    ("extension", "start"),
    [("xml", "<?xml"), ("md", "## "), ("csv", '"text"'), ("html", "<!doctype"), ("txt", "FAIL")],
)
def test_the_extension_picks_the_format(extension, start, shared_project):
    content = (shared_project.folder / f"report.{extension}").read_text(encoding="utf-8-sig")
    assert content.startswith(start)
    assert "is rude" in content


def test_a_verdict_comes_with_its_text_and_context(cases):
    (verdict,) = cases["test_passes"].verdicts()
    assert verdict.subject == Subject("Hi \ud800", "Q", ("S",), "R")
    assert [check.name for check in cases["test_fails"].walk()] == ["greeting", "is rude"]


def test_a_judge_of_the_module_s_own_is_reported_from_any_thread_and_at_import(cases):
    texts = {verdict.subject.text for verdict in cases["test_threads"].verdicts()}
    assert texts == {f"Text {i}" for i in range(21)}
    assert cases["test_asks"].checks[0].probabilities == {"billing": 1, "other": 0}
    assert cases["(outside any test)"].checks[0].subject.text == "Judged at import"


def test_a_composed_check_is_one_tree_with_each_verdict_once(cases):
    names = [check.name for check in cases["test_composed"].walk()]
    assert names == ["greets", "contains 'Hi'", "is polite"]


def test_a_conversation_has_all_its_messages_and_each_check_at_its_turn(cases):
    (chat,) = cases["test_conversation"].checks
    assert [message["content"] for message in chat.subject.given] == ["Hi", "Hello", "Bye"]
    assert [(check.name, check.turn) for check in chat.checks] == [("is polite", 1)]


def test_a_named_assertion_is_reported_with_the_text_that_it_returned(cases):
    (check,) = cases["test_named_assertion"].checks
    assert (check.name, check.status, check.reasoning) == ("is short", "pass", "2 characters")


def test_a_case_has_its_test_s_outcome_and_its_fixtures_verdicts(cases):
    case = cases["test_fixtures"]
    assert (case.status, case.message) == ("fail", "assert 1 == 2")
    assert [verdict.subject.text for verdict in case.verdicts()] == ["before", "after"]
    assert (cases["test_skipped"].status, cases["test_abstains"].status) == ("skip", "abstain")


def test_workers_write_one_report_with_the_same_cases_in_the_same_order(cases, shared_project):
    run = shared_project.run(*XDIST, "--judge-report=workers.json", "--judge-compare=report.json")

    def outline(case):
        checks = sorted(repr(replace(check, checks=())) for check in case.walk())
        return case.id, case.status, case.message, checks

    parallel = shared_project.cases("workers.json")
    assert list(map(outline, parallel.values())) == list(map(outline, cases.values()))
    assert "0 cases flipped, 0 new, 0 gone" in run.output


@pytest.mark.usefixtures("run")
def test_a_run_is_compared_with_the_report_that_it_then_replaces(shared_project):
    folder = shared_project.folder
    (folder / "last.json").write_bytes((folder / "report.json").read_bytes())
    options = ["--judge-threshold=0.6", "--judge-compare=last.json", "--judge-report=last.json"]
    assert "pass -> fail  test_it.py::test_passes" in shared_project.run(*options).output
    assert shared_project.cases("last.json")["test_passes"].status == "fail"


def test_a_crashed_worker_and_a_broken_file_are_errors_in_the_report(project):
    project.write("test_it.py", "import os\ndef test_crash(judge): os._exit(3)")
    project.write("test_broken.py", "import no_such_module")
    project.run("-p", "xdist.plugin", "-n", "1", "--judge-report=report.json")
    cases = project.cases()
    assert {name: case.status for name, case in cases.items()} == {
        "test_broken.py": "error",
        "test_crash": "error",
    }
    assert "crashed" in cases["test_crash"].message


def test_an_interrupted_run_is_reported_as_unfinished(project):
    project.write("test_it.py", "def test_it(judge): raise KeyboardInterrupt")
    project.run("--judge-report=report.json")
    report = read_report(project.folder / "report.json")
    assert (report.cases[0].status, report.notes) == ("error", ("The run stopped early",))


def test_a_report_that_cannot_be_written_fails_the_run_and_spares_the_others(project):
    project.write("test_it.py", "import os\ndef test_it(judge): os.mkdir('a.md')")
    run = project.run("--judge-report=a.md", "--judge-report=report.json")
    assert run.code == pytest.ExitCode.INTERNAL_ERROR
    assert "localjudge could not write" in run.output
    assert project.cases()["test_it"].status == "pass"


@pytest.mark.model
def test_workers_share_the_cores_and_map_one_copy_of_the_model(project, small_model):
    tests = """
        from pathlib import Path
        from localjudge.engine.threads import thread_count, usable_cores

        @pytest.mark.parametrize("text", ["Thank you.", "Go away."])
        def test_it(judge, text, worker_id):
            judge.evaluate(text, "is polite")
            assert thread_count() == max(1, usable_cores() // 2)
            maps = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
            (mapped,) = {(line[1], line[4]) for line in maps if line[-1].endswith(".gguf")}
            Path(f"{worker_id}.map").write_text(" ".join(mapped))
        """
    project.write("test_it.py", tests)
    run = project.run(*XDIST, f"--judge-model={small_model}", LOCALJUDGE_THREADS="")
    assert run.code == 0, run.output
    first, second = (path.read_text() for path in project.folder.glob("gw*.map"))
    assert first == second
    assert first.startswith("r--s")
    assert "2 verdicts" in run.output
