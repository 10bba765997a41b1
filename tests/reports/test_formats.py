import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from localjudge.checks import criterion
from localjudge.reports import Case, Report, ReportedCheck, read_report, write_report
from localjudge.reports.formats import to_junit, to_markdown
from localjudge.reports.model import compare, reported
from localjudge.reports.text import summary_text, to_text
from tests.reports.samples import GIFT, JUDGE, earlier, large, sample

EXTENSIONS = ["json", "xml", "md", "csv", "html", "txt"]


def test_json_reads_back_as_the_same_report(tmp_path):
    report = sample()
    write_report(report, tmp_path / "new" / "folder" / "report.JSON")
    assert read_report(tmp_path / "new" / "folder" / "report.JSON") == report


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.update(version=99), "version 99.*upgrade localjudge"),
        (lambda data: data.pop("format"), 'does not say "format"'),
        (lambda data: data["cases"][1].update(status="fine"), r"At cases\.1\.status"),
        (lambda data: data.update(seconds=float("nan")), "NaN is not a number"),
    ],
)
def test_json_that_cannot_be_trusted_is_refused_with_its_cause(change, message, tmp_path):
    write_report(sample(), path := tmp_path / "report.json")
    change(data := json.loads(path.read_text()))
    path.write_text(json.dumps(data))
    with pytest.raises(ValueError, match=message):
        read_report(path)


def test_a_case_with_two_statuses_is_refused(tmp_path):
    write_report(sample(), path := tmp_path / "report.json")
    path.write_bytes(path.read_bytes().replace(b'"status":', b'"status": "fail", "status":'))
    with pytest.raises(ValueError, match="twice"):
        read_report(path)


def test_a_missing_report_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"absent\.json: No such file"):
        read_report(tmp_path / "absent.json")


@pytest.mark.parametrize(
    ("name", "message"),
    [("report.pdf", r"none of \.html"), ("folder.md", "is a folder"), ("file/r.md", "not a writ")],
)
def test_a_path_that_cannot_take_a_report_is_refused(name, message, tmp_path):
    (tmp_path / "folder.md").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match=message):
        write_report(sample(), tmp_path / name)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_an_empty_report_is_written_and_can_be_replaced(extension, tmp_path):
    write_report(Report("nothing", ()), path := tmp_path / f"report.{extension}")
    assert "supported" not in path.read_text()
    write_report(sample(), path)
    assert "is supported by the sources" in path.read_text()
    assert list(tmp_path.iterdir()) == [path]


def test_the_summary_gives_counts_time_cache_hits_and_the_closest_verdicts():
    assert summary_text(sample()).splitlines()[:11] == [
        "7 cases: 1 ended in an error, 3 failed, 1 abstained, 1 skipped, 1 passed",
        "6 verdicts: 3 failed, 1 abstained, 2 passed",
        "1 question answered",
        "0.0s judging in a run of 4.2s, 1 cache hit",
        "Model: scripted, uncalibrated",
        "",
        "Nearest their threshold:",
        "  +0.00 abstain  is sincere (probability 0.50, threshold 0.50)",
        "              test_bot.py::test_tone[a::b]",
        "  -0.00 fail  is polite (probability 0.799, threshold 0.800)",
        "              test_bot.py::test_order",
    ]


def test_the_text_shows_each_failure_with_its_text_and_deciding_sentence():
    text = to_text(sample())
    assert f'deciding sentence: "{GIFT}"' in text
    assert "[1] A refund reaches your card" in text
    assert "FAIL  message 4: is polite" in text
    assert text.index("ERROR test_bot.py::test_essay") < text.index("FAIL  test_bot.py::test_r")
    assert "and 3 more that did not pass" in to_text(sample(), most=2)


def test_a_named_criterion_keeps_its_wording_and_why_it_abstained():
    result = criterion("apologises", band=(0.1, 0.9)).named("tone").run("Hi", judge=JUDGE)
    (verdict,) = Case("case", "abstain", (reported(result),)).verdicts()
    assert (verdict.name, verdict.status) == ("apologises", "abstain")
    assert "band" in verdict.reasoning


def test_junit_counts_an_abstention_as_a_failure():
    suite = ElementTree.fromstring(to_junit(sample())).find("testsuite")
    totals = [suite.get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert totals == ["7", "4", "1", "1"]
    cases = {case.get("name"): case for case in suite.iter("testcase")}
    assert {case.get("classname") for case in cases.values()} == {"test_bot.py"}
    assert cases["test_tone[a::b]"].find("failure").get("type") == "abstain"
    assert cases["test_refund"].find("failure").get("message") == (
        "is supported by the sources: probability 0.08, threshold 0.50"
    )
    assert [child.tag for child in cases["test_essay"]] == ["error"]
    assert [child.tag for child in cases["test_triage"]] == ["system-out"]


def test_a_comparison_finds_flipped_cases_flipped_checks_and_new_and_gone_cases():
    comparison = compare(earlier(), sample())
    flips = {flip.after.id: [now.name for _, now in flip.checks] for flip in comparison.flips}
    assert flips == {
        "test_bot.py::test_triage": ["mentions a competitor"],
        "test_bot.py::test_refund": ["is supported by the sources"],
    }
    assert comparison.added == ("test_bot.py::test_later",)
    assert comparison.removed == ("test_bot.py::test_gone",)
    assert "pass 0.97 -> fail 0.08  is supported" in summary_text(sample(), earlier())
    assert "2 cases flipped, 1 new, 1 gone" in to_markdown(sample(), earlier())


def test_checks_that_share_a_name_are_compared_in_order():
    def report(*statuses):
        return Report("", (Case("a", "pass", tuple(ReportedCheck("same", s) for s in statuses)),))

    assert compare(report("pass", "fail"), report("pass", "fail")).flips == ()
    assert len(compare(report("pass", "fail"), report("fail", "pass")).flips[0].checks) == 2


def test_markdown_fits_a_job_summary_and_says_what_it_leaves_out():
    cases = [replace(case, status="fail", message="&" * 20_000) for case in large(300).cases]
    markdown = to_markdown(Report("big", tuple(cases)))
    assert len(markdown.encode()) < 2**20
    assert f"And {300 - markdown.count('<details')} more." in markdown
