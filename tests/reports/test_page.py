"""The HTML page, in Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from localjudge import Claim, Judge
from localjudge.reports import Case, Report, read_report, write_report
from localjudge.reports.model import compare, reported_judgment
from localjudge.testing import ScriptedModel
from tests.reports.samples import (
    CHAT,
    CONTROLS,
    GIFT,
    MARKUP,
    before,
    broken_down,
    earlier,
    judged,
    large,
    sample,
    saturated,
)

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser(program):
    path = program("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, which must then cause no error and ask for nothing but its own file."""
    page = browser.new_page(offline=True)
    problems, requests = [], []
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    path = tmp_path / "report.html"

    def open_report(report, earlier=None):
        write_report(report, path, earlier=earlier)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert (problems, set(requests)) == ([], {path.as_uri()})


def ids(page):
    return page.locator(".id").evaluate_all("nodes => nodes.map(n => n.firstChild.data)")


def opened(page, name):
    page.fill("#search", name)
    return page.locator(".case[open]")


def test_a_bar_shows_the_probability_against_the_threshold(show):
    case = opened(show(sample()), "test_refund")
    check = case.locator(".check", has_text="says how long it takes")
    track, fill, mark = (check.locator(s).bounding_box() for s in (".track", ".fill", ".threshold"))
    assert fill["width"] / track["width"] == pytest.approx(0.93, abs=0.01)
    assert (mark["x"] - track["x"]) / track["width"] == pytest.approx(0.5, abs=0.02)
    expect(check.locator(".numbers")).to_have_text("0.93 ≥ 0.50")


def test_the_deciding_sentence_is_marked_in_the_text(show):
    expect(opened(show(sample()), "test_refund").locator("mark.fail")).to_have_text(GIFT)


def test_a_conversation_is_a_timeline_with_each_check_beside_its_message(show):
    turns = opened(show(sample()), "test_order").locator(".turn")
    speakers = turns.locator(".speaker").all_text_contents()
    assert speakers == ["user", "assistant", "tool", "courier (assistant)"]
    expect(turns.nth(1)).to_contain_text('look_up_order({"number": 1042})')
    expect(turns.nth(3).locator(".numbers")).to_have_text("0.799 < 0.800")


def test_cases_are_filtered_by_status_searched_and_ordered(show):
    page = show(sample())
    assert ids(page)[0] == "test_bot.py::test_essay"
    page.click(".filter.fail")
    assert [name.split("_")[-1] for name in ids(page)] == ["refund", "order", "apology"]
    page.select_option("#order", "nearest")
    assert [name.split("_")[-1] for name in ids(page)] == ["order", "apology", "refund"]
    page.fill("#search", "STOP ASKING")
    assert ids(page) == ["test_bot.py::test_order"]
    page.click(".filter.pass")
    page.fill("#search", "nowhere")
    expect(page.locator("#shown")).to_have_text("No case matches.")


@pytest.mark.parametrize("way", ["written in", "picked"])
def test_the_page_shows_the_same_flips_as_the_other_formats(way, show, tmp_path):
    page = show(sample(), earlier() if way == "written in" else None)
    if way == "picked":
        write_report(earlier(), tmp_path / "earlier.json")
        page.set_input_files("#earlier", tmp_path / "earlier.json")
    expect(page.locator("#comparison")).to_contain_text("2 flipped, 1 new, 1 gone")
    page.click(".filter.flipped")
    assert set(ids(page)) == {flip.after.id for flip in compare(earlier(), sample()).flips}
    expect(page.locator(".check .flip")).to_have_text("was pass 0.97")


@pytest.mark.parametrize(
    ("content", "cause"),
    [("[]", "not a JSON report"), ('{"format": "localjudge-report", "version": 9}', "version 9")],
)
def test_a_wrong_file_to_compare_with_is_explained(content, cause, show, tmp_path):
    (tmp_path / "other.json").write_text(content)
    (page := show(sample())).set_input_files("#earlier", tmp_path / "other.json")
    expect(page.locator("#comparison")).to_contain_text(cause)
    assert len(ids(page)) == 7


def test_five_thousand_cases_are_shown_a_page_at_a_time_and_all_can_be_found(show):
    page = show(report := large(5000))
    expect(page.locator("#shown")).to_have_text("Showing 100 of 5,000")
    page.click(".filter.fail")
    while page.is_visible("#more"):
        page.click("#more")
    assert ids(page) == [case.id for case in report.cases if case.status == "fail"]
    page.click(".filter.all")
    expect(opened(page, "number 4999.").locator(".check")).to_have_count(3)


def test_the_page_fits_a_phone(show):
    page = show(saturated("long" * 100))
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_without_scripts_the_page_still_says_what_failed(browser, tmp_path):
    write_report(sample(), path := tmp_path / "report.html")
    with browser.new_context(java_script_enabled=False) as context:
        (page := context.new_page()).goto(path.as_uri())
        assert "FAIL  is supported by the sources" in page.inner_text("body")


def test_markup_stays_text(show):
    def contents(text):
        page = show(report := saturated(text), before(report))
        tags = page.evaluate("[...document.querySelectorAll('*')].map(node => node.tagName)")
        assert page.evaluate("window.ran") is None
        return tags, page.locator(".judged .text").first.text_content()

    plain, _ = contents("PLAIN")
    for text in MARKUP:
        assert contents(text) == (plain, text)
    assert "red\\u001b[31m" in contents(CONTROLS)[1]


def test_claims_are_marked_in_the_text_and_their_evidence_in_the_sources(show):
    page = show(broken_down())
    expect(page.locator(".judged mark.pass")).to_have_text("It ships on **Monday**.")
    expect(page.locator(".judged mark.fail")).to_have_text("Delivery costs 9 euros.")
    first, second = page.locator(".sources li").all()
    expect(first.locator("mark.pass")).to_have_text("Orders ship on Monday.")
    expect(second.locator("mark.fail")).to_have_text("Delivery is free.")
    expect(page.locator(".reference .text")).to_have_text("It ships on Monday, free.")


def test_each_condition_has_its_status_and_the_first_that_failed_leads(show):
    page = show(broken_down())
    pills = page.locator(".conditions > .check > .check-head > .pill")
    expect(pills).to_have_text(["pass", "pass", "fail", "fail", "fail"])
    expect(page.locator(".lead")).to_have_text("Be grounded")


def test_the_start_of_a_long_conversation_is_shown_on_request_and_can_be_searched(show):
    given = [{"role": "user", "content": f"Message {number}."} for number in range(50)]
    page = show(Report("long", (Case("chat", "fail", judged("Hi", "apologises", given=given)),)))
    case = opened(page, "message 0.")
    expect(case).not_to_contain_text("Message 0.")
    case.get_by_role("button").click()
    expect(case.locator(".turn .text")).to_have_text([*(turn["content"] for turn in given), "Hi"])


def test_a_report_of_version_1_can_be_compared_with(show, pytestconfig):
    page = show(
        read_report(old := pytestconfig.rootpath / "tests/compatibility/samples/report.v1.json")
    )
    page.set_input_files("#earlier", old)
    expect(page.locator("#comparison")).to_contain_text("0 flipped, 0 new, 0 gone")


def test_an_image_is_shown_and_kept_once(show, tmp_path):
    from PIL import Image

    checks = judged(None, "is polite", "apologises", images=Image.new("RGB", (2048, 200), "red"))
    write_report(
        Report("Images", (Case("seen", "pass", checks=checks),)), path := tmp_path / "seen.json"
    )
    assert path.read_text().count("data:image/jpeg") == 1
    expect(opened(show(read_report(path)), "seen").locator("img")).to_have_js_property(
        "naturalWidth", 1024
    )


def test_evidence_that_is_in_no_source_is_marked_in_a_tool_result_or_the_reference(show):
    claims = [Claim("Sent.", 0.9, None, '"status": "shipped"'), Claim("Free.", 0.1, None, "9 EUR")]
    judge = Judge(ScriptedModel(default=claims))
    judgment = judge.evaluate("Sent. Free.", "is grounded", CHAT[:3], reference="It is 9 EUR.")
    page = show(Report("rag", (Case("order", "fail", reported_judgment(judgment)),)))
    expect(page.locator(".tool mark.pass")).to_have_text('"status": "shipped"')
    expect(page.locator(".reference mark.fail")).to_have_text("9 EUR")
