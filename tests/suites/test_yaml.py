import sys

import pytest

EVERY_KIND = """
    checks: [is polite]
    cases:
      everything:
        text: '{"total": 120}'
        workspace: out
        given:
          - {role: user, content: 1.10}
          - role: assistant
            name: billing
            tool_calls: [{name: refund, arguments: {order: 7, code: 007}}]
        sources: A refund takes five days.
        checks:
          - {criterion: is short, threshold: 0.8, band: [0.2, 0.7], satisfied_when: one line}
          - {cascade: is kind, to: second, band: [0.5, 0.95]}
          - {contains: TOTAL, ignore_case: yes, name: has a total}
          - equals: '{"total": 120}'
          - regex: '\\d+'
          - word_count: {at_least: 1, at_most: 2}
          - valid_json: true
          - file_exists: a.txt
          - {file_content: a.txt, equals: no, contains: n, regex: o$, satisfies: is short}
          - took_part: billing
          - {called_tool: refund, arguments: {order: 7, code: "007"}, sender: billing, times: 1}
          - not: {contains: sorry}
          - {all_of: [is short], run_all: true}
          - any_of: [{contains: x}, is short]
          - {majority: [is short, {contains: x}], weights: [2, 1]}
          - consensus: [is short, {criterion: is short, by: second}]
          - {weighted_mean: [is short], threshold: 0.9}
          - median: [is short]
"""


def with_check(line):
    return f"cases:\n- id: bad\n  text: Hello\n  checks:\n  - {line}\n" + GOOD


GOOD = "- {id: good, text: Hello, checks: [is polite]}\n"


def test_every_kind_of_check_can_be_written(run, model, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.txt").write_text("no")
    result = run(EVERY_KIND)
    case = result.cases["everything"]
    assert (result.code, len(case["checks"])) == (0, 19), case
    checks = {check["name"]: check for check in case["checks"]}
    assert [part["model"] for part in checks["is kind"]["checks"]] == ["default", "second"]
    assert (checks["is short"]["threshold"], checks["has a total"]["score"]) == (0.8, 1)
    state = model.calls[0].state
    assert (state.given[0].content, state.sources) == ("1.10", ("A refund takes five days.",))


@pytest.mark.parametrize("word", ["no", "On", "1.10", "007", "12:30", "1e3", "2024-03-01", ".nan"])
def test_text_stays_as_it_was_written(word, run):
    result = run(f"cases:\n- id: {word}\n  text: {word}\n  checks:\n  - equals: '{word}'\n")
    assert result.statuses == {word: "pass"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("contians: x", "unknown key 'contians'. Did you mean 'contains'?"),
        ("{criterion: x, treshold: 0.9}", "Did you mean 'threshold'?"),
        ("{contains: x, threshold: 0.9}", "unknown key 'threshold'"),
        ("{contains: x, regex: y}", "two checks"),
        ("name: x", "has no kind"),
        ("{criterion: x, context: [answer]}", "not 'answer'"),
        ("says this: hello", "in quotes"),
        ("valid_json", "would be read as a criterion"),
        ("contains:x", "would be read as a criterion"),
        ("valid_json: false", "write `not:"),
        ("contains: order #123", "reads '#123' as a comment"),
        ("contains: #123", "reads '#123' as a comment"),
        ("contains: null", "found no value"),
        ("contains: [a, b]", "found a list"),
        ('regex: "\\bword"', "single quotes"),
        ("regex: (", "not a regular expression"),
        ("{criterion: x, threshold: 80%}", "expected a number"),
        ("{criterion: x, threshold: 80}", "at most 1"),
        ("{criterion: x, threshold: .nan}", "expected a number"),
        ("{cascade: x, to: other}", "a cascade needs"),
        ("word_count: {at_most: 1.5}", "whole number"),
        ("any_of: []", "no checks"),
        ("not: [a, b]", "takes one check"),
        ("file_exists: ../secret", "inside the workspace"),
    ],
)
def test_a_bad_check_names_its_line_and_the_other_cases_go_on(line, message, run):
    result = run(with_check(line))
    assert (result.code, result.statuses) == (2, {"bad": "error", "good": "pass"})
    assert result.cases["bad"]["message"].startswith("suite.yaml, line 5: ")
    assert message in result.cases["bad"]["message"]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("{id: a, text: x, cheks: [y]}", "Did you mean 'checks'?"),
        ("{id: a, text: x}", "has no checks"),
        ("{id: a, text: x, checks: }", "no checks here"),
        ("{id: a, checks: [{not: y}]}", "needs a `text`"),
        ("{id: a, text: {total: 1}, checks: [y]}", "found a mapping"),
        ("{id: a, checks: [{file_exists: x}]}", "needs a `workspace`"),
        ("{id: a, workspace: gone, checks: [{file_exists: x}]}", "'gone' is not a folder"),
        ("{id: a, text: x, checks: [{took_part: x}]}", "list of messages"),
        ("{id: a, text: x, given: [{role: user, tool_call: x}], checks: [y]}", "'tool_calls'?"),
        ("{id: a, text: x, given: [{content: x}], checks: [y]}", "no role"),
        ("{text: x, checks: [y]}", "has no id"),
        ("{id: good, text: x, checks: [y]}", "already that of the case on line 2"),
        ("just words", "expected keys"),
    ],
)
def test_a_bad_case_is_an_error_row(case, message, run):
    good, bad = run(f"cases:\n{GOOD}- {case}\n").cases.values()
    assert (good["status"], bad["status"]) == ("pass", "error")
    assert bad["message"].startswith("suite.yaml, line 3: ")
    assert message in bad["message"]


BOMB = "anchors:\n- &a0 [x, x]\n" + "".join(
    f"- &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(12)
)
CHAIN = "anchors:\n- &a0 [x]\n" + "".join(f"- &a{i + 1} [*a{i}]\n" for i in range(2000))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("# only a comment\n---\n", "is empty"),
        ("cases: []", "has no cases"),
        ("cases:\nchecks: [x]", "has no cases"),
        (f"min_pas_rate: 1\ncases:\n{GOOD}", "line 1: unknown key 'min_pas_rate'. Did you"),
        (f"min_pass_rate: 90\ncases:\n{GOOD}", "line 1: A minimum pass rate is above 0"),
        (f"checks: [{{regx: a}}]\ncases:\n{GOOD}", "line 1: unknown key 'regx'"),
        (f"cases:\n{GOOD}cases:\n{GOOD}", "line 3: the key 'cases' is already on line 1"),
        (f"cases:\n{GOOD}---\ncases:\n{GOOD}", "line 4: a second document"),
        ("name:\xa0a\ncases: []", "line 1: a no-break space"),
        ("version: 2\nnew: thing", "upgrade localjudge"),
        ("cases:\n\t- id: a", r"line 2: '\t- id: a' is not valid YAML"),
        ("name: a\ncases: \x1b[0m", "line 2: YAML allows no control character"),
        ("cases: !!python/object/apply:os.getcwd []", "has no tags"),
        ("cases: &self [*self]", "no &self ends above"),
        (BOMB, "aliases here multiply"),
        (CHAIN, "levels deep"),
        ("cases: " + "[" * 50 + "]" * 50, "levels deep"),
        ("cases: " + "[" * 50_000 + "]" * 50_000, "line 1: "),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_is_refused_before_any_judging(content, message, run, model):
    result = run(content)
    assert (result.code, result.cases, model.calls) == (2, {}, [])
    assert "suite.yaml" in result.stderr
    assert message in result.stderr


def test_anchors_and_merge_keys_share_parts(run):
    result = run("""
        anchors:
          - &base {text: rude, checks: &tone [is polite]}
        cases:
          a: {<<: *base}
          b: {text: kind, <<: *base}
          c: {text: kind, checks: *tone}  # a comment
    """)
    assert result.statuses == {"a": "fail", "b": "pass", "c": "pass"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_suite_saved_on_windows_reads_the_same(encoding, run):
    content = "cases:\r\n- id: é\r\n  text: |\r\n    a\r\n    é\r\n  checks: [is polite]\r\n"
    assert run(content.encode(encoding)).cases["é"]["subject"]["text"] == "a\né\n"


CODE = f"""
    workspace: .
    cases:
      command:
        checks: [{{command: ['{sys.executable}', -S, -c, 'open("ran", "w")'], timeout: 30}}]
      function: {{text: Hello, checks: [{{not: {{python: 'own.py:score', threshold: 0.8}}}}]}}
      composed: {{text: Hello, checks: [{{python: 'own.py:GREETS'}}]}}
      schema: {{text: '{{"id": 1}}', checks: [{{valid_json: 'own.py:Order'}}]}}
      server: {{text: Hello, checks: [{{criterion: is polite, by: 'http://judge.invalid'}}]}}
"""
OWN = """
from pydantic import BaseModel
from localjudge.checks import contains
open("imported", "w").close()
GREETS = contains("Hello")
class Order(BaseModel):
    id: int
def score(text):
    print("noise")
    return 0.7
"""


def test_code_runs_only_with_the_flag(run, tmp_path, model, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "own.py").write_text(OWN)
    refused = run(CODE)
    assert ["--allow-code" in case["message"] for case in refused.cases.values()] == [True] * 5
    assert (refused.code, model.calls) == (2, [])
    assert not {"ran", "imported"} & {path.name for path in tmp_path.iterdir()}
    assert list(run(CODE, "--allow-code").statuses.values()) == ["pass"] * 5
    assert {"ran", "imported"} <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("python: gone.py:f", "cannot import gone.py"),
        ("python: exits.py:f", "SystemExit"),
        ("python: json:nothing", "nothing named 'nothing'"),
        ("python: own.py", "file.py:name"),
        ("command: pytest -q", "list of arguments"),
    ],
)
def test_code_that_cannot_be_used_is_an_error_row(line, message, run, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "exits.py").write_text("raise SystemExit(0)")
    result = run(with_check(line), "--allow-code")
    assert result.statuses == {"bad": "error", "good": "pass"}
    assert message in result.cases["bad"]["message"]


def test_an_item_that_is_indented_too_far_is_not_read_as_part_of_a_criterion(run, model):
    result = run(with_check("is polite\n    - is brief"))
    assert result.statuses == {"bad": "error", "good": "pass"}
    assert "line 5: YAML reads the line '- is brief'" in result.cases["bad"]["message"]
    assert run(with_check("is polite -\n    and brief")).code == 0


def test_a_threshold_is_not_ignored_on_a_check_from_python(run, tmp_path):
    (tmp_path / "own.py").write_text("from localjudge.checks import *\nkind = criterion('is kind')")
    result = run(with_check("{python: own.py:kind, threshold: 0.99}"), "--allow-code")
    assert "`threshold` is for a function" in result.cases["bad"]["message"]


def test_the_encoding_of_the_outputs_does_not_garble_the_suite(run, tmp_path):
    (tmp_path / "replies.csv").write_text("text\nfür", encoding="cp850")
    result = run("outputs: replies.csv\nchecks: [not: {contains: für}]", "--encoding", "cp850")
    assert result.statuses == {"row 1": "fail"}


def test_a_case_has_a_reference_and_a_criterion_names_its_context(run, model):
    checks = "[{criterion: agrees, context: [reference, given]}, {criterion: is kind, context: []}]"
    result = run(f"cases:\n- {{id: a, text: Hi, given: Hello, reference: 1.10, checks: {checks}}}")
    assert (result.code, result.cases["a"]["subject"]["reference"]) == (0, "1.10"), result
    asked = [question.context for call in model.calls for question in call.questions.values()]
    assert asked == [("given", "reference"), ()]


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16-le"])
def test_a_suite_is_read_in_the_encoding_that_is_named(run, encoding):
    content = "cases: [{id: мир, text: a, checks: is kind}]".encode(encoding)
    assert run(content, "--encoding", encoding).statuses == {"мир": "pass"}


@pytest.mark.filterwarnings("ignore::localjudge.JudgeWarning")
def test_reasoning_is_judged_only_on_request(run):
    cases = "cases: [{id: a, text: <think>rude</think>Hello, checks: is polite}]"
    assert run(cases).statuses == {"a": "pass"}
    assert run(f"reasoning: true\n{cases}").statuses == {"a": "fail"}
    assert run(cases, "--reasoning").statuses == {"a": "fail"}
