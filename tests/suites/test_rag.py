import csv
import json

import pytest

from localjudge.reports import Case, Report, ReportedCheck, win_rates


def test_ready_checks_by_name(run):
    result = run("""
        checks: [faithful, {relevant: {threshold: 0.8}}, {context_precision: {at_least: 0.5}}]
        cases:
          good: {text: Fine., given: Why, sources: [rude, Useful.]}
          weak: {text: so-so, given: Why, sources: [Useful.]}
          bare: {text: Fine., given: Why}
          twice: {text: Fine., checks: [{faithful: {at_least: 1}}]}
    """)
    assert result.statuses == {"good": "pass", "weak": "fail", "bare": "error", "twice": "error"}
    assert "`sources`" in result.cases["bare"]["checks"][0]["reasoning"]


def test_agents_schemas_and_repeats(run, tmp_path):
    (tmp_path / "order.json").write_text('{"required": ["id"]}')
    (tmp_path / "app.py").write_text(
        "left = ['a', 'rude', 'b']\ndef answer(question): return question + left.pop()"
    )
    suite = """
        cases:
          agent:
            given:
              - {role: assistant, tool_calls: [{name: find}, {name: pay}]}
              - {role: tool, name: find, content: Found.}
              - {role: tool, name: pay, content: Declined., is_error: true}
            checks:
              - called_in_order: [find, pay]
              - called_only: [find, pay]
              - tool_failed: true
              - not: {tool_failed: find}
          inline: {text: '[1]', checks: [{valid_json: {type: array, minItems: 1}}]}
          file: {text: '{}', checks: [{valid_json: order.json}]}
          varies:
            given: Why
            checks: [{repeat: 'app.py:answer', runs: 3, at_least: 2, checks: [is polite]}]
    """
    assert "--allow-code" in run(suite).cases["varies"]["message"]
    result = run(suite, "--allow-code")
    assert result.statuses == {"agent": "pass", "inline": "pass", "file": "fail", "varies": "pass"}
    runs = result.cases["varies"]["checks"][0]["checks"]
    assert [one["subject"]["text"] for one in runs] == ["Whyb", "Whyrude", "Whya"]


def test_a_schema_file_that_repeats_a_key_is_refused(run, tmp_path):
    (tmp_path / "order.json").write_text('{"required": ["id"], "required": []}')
    result = run("cases: {file: {text: '{}', checks: [{valid_json: order.json}]}}")
    assert result.statuses == {"file": "error"}
    assert "twice" in result.cases["file"]["message"]


def test_a_marked_sheet_corrects_every_kind_of_ready_check(run, cli, model, tmp_path):
    suite = """
        checks: [faithful, covers_reference, cites_sources, context_precision, context_recall]
        cases:
          one:
            text: "A rude reply [1].\\nMore."
            given: '[urgent] Why?'
            sources: [A rude passage., Another rude one.]
            reference: The rude first point. The rude second point.
    """
    assert run(suite, "--report", "labels.csv").code == 1
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"label": "yes"} for row in csv.DictReader(file)]
    with (tmp_path / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    assert run(suite, "--corrections", "labels.csv").code == 0
    (tmp_path / "pyproject.toml").write_text('[tool.localjudge]\ncorrections = "labels.csv"')
    assert f"{len(rows)} corrections" in cli("run", "suite.yaml").stdout


def test_a_run_has_a_win_rate_against_another(run, cli, tmp_path):
    def write(texts):
        (tmp_path / "out.csv").write_text("\n".join(["text,sources", *(f"{t},s" for t in texts)]))

    write(["rude", "so-so", "fine", "fine", "unsure"])
    run("{outputs: out.csv, checks: [faithful]}", "--report", "old.json")
    write(["so-so", "fine", "fine", "so-so", "fine"])
    command = "run", "suite.yaml", "--compare", "old.json"
    rates = json.loads(cli(*command, "--json").stdout)["win_rates"]
    assert (rates["faithful"]["value"], rates["faithful"]["n"]) == (2.5 / 4, 4)
    said = cli(*command, "--report", "r.md", "--report", "r.html").stdout
    for shown in (said, (tmp_path / "r.md").read_text(), (tmp_path / "r.html").read_text()):
        assert "62% (7% to 99%) in 4 of 5 cases" in shown


def test_win_rates_are_exact_binomial_and_need_one_judge():
    def report(scores, model="m"):
        checks = [ReportedCheck("good", "pass", score, model=model) for score in scores]
        return Report("", tuple(Case(str(n), "pass", (c,)) for n, c in enumerate(checks)))

    old, new = report([0.7] * 10), report([0.8] * 9 + [0.6])
    rate, back = win_rates(old, new)["all checks"], win_rates(new, old)["all checks"]
    assert (rate.value, rate.low, rate.high) == pytest.approx((0.9, 0.555, 0.9975), abs=1e-3)
    assert back.low == pytest.approx(1 - rate.high)
    assert win_rates(old, report([0.8] * 10, "other")) == {}


def test_a_flag_names_a_ready_check_unless_it_is_a_plain_word(run, model):
    content = "text,sources,reference\nrude,A passage.,It is fine.\n"
    assert run(content, "-c", "context_recall", name="out.csv").code == 0
    assert run(content, "-n", "context_recall", name="out.csv").code == 1
    run(content, "-c", "faithful", name="out.csv")
    asked = [one.instructions for call in model.calls for one in call.questions.values()]
    assert asked == [*["is supported by the sources"] * 2, "faithful"]


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("out.csv", "Title\n\nuser_input,retrieved_contexts,reference\nWhy?,Fine.,It is so.", ""),
        ("out.jsonl", '{"given": "Why?", "sources": ["Fine."], "reference": "It is so."}', ""),
        ("out.csv", "q,p,gold\nWhy?,Fine.,It is so.", "given: q, sources: p, reference: gold"),
    ],
)
def test_a_table_needs_a_text_only_if_a_check_does(name, content, columns, run, tmp_path):
    (tmp_path / name).write_text(content)
    suite = f"outputs: {name}\ncolumns: {{{columns}}}\nchecks: [context_recall, context_precision]"
    assert run(suite).statuses == {"row 1": "pass"}
    refused = run(suite, "-n", "is rude")
    assert (refused.code, refused.cases) == (2, {})
    assert "text" in refused.stderr


@pytest.mark.parametrize(("reasoning", "status"), [("true", "fail"), ("false", "pass")])
def test_a_suite_judges_the_reasoning_of_its_repeats(reasoning, status, run, tmp_path):
    (tmp_path / "bot.py").write_text("def answer(): return '<think>rude</think>Hello'")
    case = "{checks: [{repeat: 'bot.py:answer', runs: 1, checks: [is polite]}]}"
    result = run(f"reasoning: {reasoning}\ncases: {{one: {case}}}", "--allow-code")
    assert result.statuses == {"one": status}
