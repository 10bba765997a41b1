import re

import pytest
from pydantic import BaseModel

from localjudge.checks import contains, equals, regex, valid_json, word_count


class Order(BaseModel):
    id: int
    total: float


@pytest.mark.parametrize(
    ("check", "text", "holds"),
    [
        (contains("120 EUR"), "We refund 120 EUR.", True),
        (contains("eur"), "120 EUR", False),
        (contains("STRASSE", ignore_case=True), "Die Straße", True),
        (contains("caf\u00e9"), "cafe\u0301", True),
        (contains("a.c"), "abc", False),
        (contains('"id": 7'), {"id": 7}, True),
        (equals("ok"), "ok", True),
        (equals("ok"), "ok\n", False),
        (equals(""), "", True),
        (regex(r"\d{3} EUR"), "We refund 120 EUR.", True),
        (regex("^refund"), "We refund", False),
        (regex("eur", ignore_case=True), "EUR", True),
        (regex(re.compile("^b$", re.MULTILINE)), "a\nb", True),
        (word_count(at_most=3), "one two\nthree", True),
        (word_count(at_most=3), "one two three four", False),
        (word_count(at_least=2, at_most=2), "- don't - stop", True),
        (word_count(at_least=1), " ... ", False),
        (word_count(at_most=50), "ご予約はキャンセルされました", True),
        (valid_json(), '{"a": [1, null]}', True),
        (valid_json(), "9" * 5000, True),
        (valid_json(), '{"a": NaN}', False),
        (valid_json(), "{'a': 1}", False),
        (valid_json(), '{"a": 1} Hope this helps!', False),
        (valid_json(), "", False),
        (valid_json(Order), '{"id": "7", "total": 1.5}', True),
        (valid_json(Order, strict=True), '{"id": "7", "total": 1.5}', False),
        (valid_json(Order), '{"id": 7, "total": Infinity}', False),
        (valid_json(Order), Order(id=7, total=2), True),
        (valid_json(list[int]), '[1, "two"]', False),
    ],
    ids=lambda value: str(getattr(value, "name", value))[:30],
)
def test_an_exact_check_and_its_negation_disagree(check, text, holds):
    result, opposite = check.run(text), (~check).run(text)
    assert (result.status, result.score) == (("pass", 1) if holds else ("fail", 0))
    assert (opposite.status, opposite.score) == (("fail", 0) if holds else ("pass", 1))


@pytest.mark.parametrize(
    ("check", "text", "reason"),
    [
        (equals("total: 120"), "total: 121", "At character 10: found '1', expected '0'."),
        (equals("ok"), "ok\n", r"found '\n', expected the end"),
        (valid_json(), "```json\n{}\n```", "Markdown code fence"),
        (valid_json(Order), '{"id": 7}', "total: Field required"),
        (word_count(at_most=1), "a b", "It has 2 words."),
    ],
)
def test_a_failure_says_what_was_found(check, text, reason):
    assert reason in check.run(text).reasoning


@pytest.mark.parametrize("check", [contains("x"), regex("x"), word_count(at_most=5), valid_json()])
def test_no_text_fails_a_check_and_its_negation(check):
    assert [check.run(None).status, (~check).run(None).status] == ["fail", "fail"]


def test_words_are_not_counted_in_a_script_without_spaces():
    check, text = word_count(at_most=3), "ご予約はキャンセルされ、料金は返金されます"
    assert [check.run(text).status, (~check).run(text).status] == ["abstain", "abstain"]


@pytest.mark.parametrize(("schema", "depth"), [(None, 200_000), (list, 400)])
def test_json_that_is_too_deep_to_read_is_not_called_invalid(schema, depth):
    assert (~valid_json(schema)).run("[" * depth + "]" * depth).status == "error"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: contains(""), "Every text contains"),
        (lambda: contains(120), "takes a string"),
        (lambda: regex("("), "not a regular expression"),
        (lambda: regex("\bword"), "backspace"),
        (lambda: word_count(), "needs a bound"),
        (lambda: word_count(at_least=0), "needs a bound"),
        (lambda: word_count(at_least=5, at_most=2), "No text has"),
        (lambda: word_count(at_most=True), "whole number"),
        (lambda: valid_json('{"type": "object"}'), "Pydantic model"),
        (lambda: valid_json(strict=True), "applies to a schema"),
    ],
)
def test_a_check_that_cannot_mean_anything_is_refused(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


def test_a_no_break_space_does_not_hide_what_must_not_be_there():
    assert (~contains("120 EUR")).run("You get 120\u202fEUR.").status == "fail"
    found = [contains("120\u00a0EUR").run(f"120{space}EUR").passed for space in "\u00a0 "]
    assert found == [True, False]


def test_a_pattern_that_backtracks_without_end_is_an_error_either_way():
    check = regex(r"^(a|aa)+$", timeout=0.05)
    for result in (check.run("a" * 200 + "!"), (~check).run("a" * 200 + "!")):
        assert (result.status, "time limit" in result.reasoning) == ("error", True)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "pattern",
    [
        *(r"Hi {e}", r"Hi{s<=1}", r"a{,2}b{2}", r"x{}", r"[{]e", r"[[:alpha:]]", r"[^]{]{3}"),
        *(r"[:a]", r"\N{DIGIT ONE}", r"\[:", r"(?i)HI", re.compile(r"^\w+$", re.ASCII)),
        *(re.compile("^b.c", re.MULTILINE | re.DOTALL), re.compile("H i", re.VERBOSE)),
    ],
)
def test_a_pattern_means_what_it_means_to_python(pattern):
    for text in ("Hi {e}", "Hi ", "Ho", "abb", "x{}", "a]", "é", "1", "[:", "a\nb\nc", "Hi{s<=1}"):
        assert regex(pattern).run(text).passed == bool(re.search(pattern, text)), text
