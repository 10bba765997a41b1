"""A failure names its rubric line or its claim, wherever it is shown."""

from xml.etree import ElementTree

import pytest

from localjudge import Judge, Part, YesNoAnswer
from localjudge.checks import all_of, criterion
from localjudge.integrations.common import reason
from localjudge.reports import Case, Report, read_report, write_report
from localjudge.reports.formats import to_junit, to_markdown
from localjudge.reports.model import reported
from localjudge.reports.text import to_text
from localjudge.testing import ScriptedModel
from tests.reports.samples import ANSWER, BY_PARTS, CLAIMS, PARTS, PASSAGES, RUBRIC, broken_down

# It holds none of the rubric's lines, so only a part can bring one into a message.
JUDGE = Judge(ScriptedModel(default=PARTS))


def message_of(call):
    with pytest.raises(AssertionError) as raised:
        call()
    return str(raised.value)


@pytest.mark.parametrize(
    "show",
    [
        lambda: message_of(lambda: JUDGE.assert_that("Hi").satisfies("rubric")),
        lambda: message_of(
            lambda: all_of(criterion("rubric").named("x")).require("Hi", judge=JUDGE)
        ),
        lambda: reason(JUDGE.evaluate("Hi", "rubric")),
    ],
    ids=["assertion", "check", "adapter"],
)
def test_a_message_names_what_failed_and_nothing_that_was_met(show):
    text = show()
    for named in ("Promise a refund", "Be grounded", "9 euros", "[2]", "Delivery is free."):
        assert named in text
    for met in ("Apologise", "Give a link", "Monday"):
        assert met not in text


@pytest.mark.parametrize("write", [to_text, to_markdown, to_junit])
def test_a_report_names_them(write):
    text = write(broken_down())
    assert "must not satisfy: Promise a refund" in text
    assert 'claim: "Delivery costs 9 euros."' in text


def test_junit_has_them_in_the_message_that_a_ci_system_lists():
    message = ElementTree.fromstring(to_junit(broken_down())).find(".//failure").get("message")
    assert "must not satisfy: Promise a refund" in message
    assert "Delivery costs 9 euros." in message


def test_json_keeps_them_and_counts_the_rubric_as_one_verdict(tmp_path):
    write_report(broken_down(), tmp_path / "report.json")
    report = read_report(tmp_path / "report.json")
    assert report == broken_down()
    ((_, verdict),) = report.verdicts()
    assert [part.name for part in verdict.failed_parts] == ["Be grounded", "Promise a refund"]
    assert verdict.parts[3].claims == CLAIMS


def test_where_each_part_passes_and_the_whole_does_not_the_weakest_is_named():
    judge = Judge(ScriptedModel(default=YesNoAnswer(0.4, parts=PARTS[:3])))
    text = message_of(lambda: judge.assert_that("Hi").satisfies("rubric"))
    assert ("Give a date" in text, "Give a link" in text) == (True, False)


@pytest.mark.parametrize(
    ("refund", "how", "held"), [(0.9, "meets 1", ["refund"]), (0.4, "strongest", [])]
)
def test_where_the_rubric_was_not_to_be_satisfied_the_part_that_holds_is_named(refund, how, held):
    shares = {"competitor": 0.1, "refund": refund}
    parts = [Part(line, True, YesNoAnswer(p), 0) for line, p in shares.items()]
    judge = Judge(ScriptedModel(default=parts), threshold=0.8)
    result = (~criterion("rubric")).run("Hi", judge=judge)
    report = Report("", (Case("one", "fail", (reported(result),)),))
    text = message_of(lambda: judge.assert_that("Hi").does_not_satisfy("rubric"))
    assert how in text
    for shown in (text, to_text(report), to_markdown(report), to_junit(report)):
        assert ("refund" in shown, "competitor" in shown) == (True, False)
    assert [part.criterion for part in result.verdict.failed_parts] == held


def test_a_checks_result_has_the_parts_of_its_verdict():
    result = criterion(RUBRIC).run(ANSWER, sources=PASSAGES, judge=BY_PARTS)
    assert [part.verdict for part in result.parts] == list(result.verdict.parts)
