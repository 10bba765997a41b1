import pytest

from localjudge import State

POLITE = ("-c", "is polite")


def test_each_row_is_judged_with_its_context(run, model):
    content = 'ID;Text;Given;Sources\n007;Kind;Hi;"[""a"", ""b""]"\n;rude;;\n'
    result = run(content, *POLITE, name="out.csv")
    assert (result.code, result.statuses) == (1, {"007": "pass", "row 2": "fail"})
    assert [(call.state.given, call.state.sources) for call in model.calls] == [
        ("Hi", ("a", "b")),
        (None, None),
    ]


def test_a_bad_row_is_an_error_row_and_the_rest_go_on(run):
    lines = [
        '{"text": "Kind"}',
        '{"text": "cut of',
        '{"txt": "Kind"}',
        '{"text": "Kind", "sources": [1]}',
        '{"text": "crash"}',
        '{"text": "Kind", "id": [1]}',
        '{"text": "Kind"}',
    ]
    result = run("\n".join(lines), *POLITE, name="out.jsonl")
    assert (result.code, list(result.statuses.values())) == (2, ["pass", *["error"] * 5, "pass"])
    for line in (2, 3, 4, 6):
        assert result.cases[f"row {line}"]["message"].startswith(f"out.jsonl, line {line}: ")


def test_an_empty_cell_does_not_pass_a_negative_criterion(run):
    result = run("id,text\na,\nb,rude\n", "--not", "is polite", name="out.csv")
    assert result.statuses == {"a": "fail", "b": "pass"}


def test_columns_can_be_named_and_those_not_read_are_listed(run, model):
    content = "key,text,Model Answer,context\nk,Hi,Kind,policy\n"
    named = ("--id-column", "key", "--text-column", "model answer", "--given-column", "text")
    result = run(content, *POLITE, *named, name="out.csv")
    state = model.calls[0].state
    assert (result.statuses, state.text, state.given) == ({"k": "pass"}, "Kind", "Hi")
    assert "not read: 'context'" in result.notes


def test_rows_with_one_id_are_all_judged(run):
    result = run("id,text\na,Kind\nb,Kind\na,rude\n", *POLITE, "--case", "a", name="out.csv")
    assert result.statuses == {"a": "pass", "a (line 4)": "fail"}


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("out.csv", "text\nKind\n", (), "needs criteria"),
        ("out.csv", "id,text\n", POLITE, "has no cases"),
        ("out.csv", "text,output\nHi,Kind\n", POLITE, "--text-column"),
        ("out.jsonl", '{"reply": "Kind"}', POLITE, "--text-column"),
        ("out.csv", "text\nKind\n", (*POLITE, "--sources-column", "docs"), "no column 'docs'"),
        ("out.csv", 'text\nKind\n"open\nKind\n', POLITE, "line 3"),
        ("out.csv", "text\nKind\n", (*POLITE, "--case", "b"), "no case 'b'"),
    ],
)
def test_a_file_that_is_in_doubt_is_refused_at_once(name, content, options, message, run, model):
    result = run(content, *options, name=name)
    assert (result.code, model.calls) == (2, [])
    assert message in result.stderr


def test_a_suite_gives_a_file_of_outputs_any_checks(run, tmp_path):
    (tmp_path / "out.csv").write_text("reply\n120 EUR\nnothing\n")
    result = run("outputs: out.csv\ncolumns: {text: reply}\nchecks: [{contains: EUR}, is polite]")
    assert result.statuses == {"row 1": "pass", "row 2": "fail"}
    assert result.cases["row 2"]["message"].endswith("did not pass: is polite")


def test_an_empty_output_in_a_file_of_one_column_is_not_passed_over(run):
    result = run(b'text\nHello\n\n  \n""\nBye\n', "-c", "is polite", name="outputs.csv")
    assert result.statuses == {"row 1": "pass", "row 2": "fail", "row 3": "pass"}


@pytest.mark.parametrize(
    "header",
    [
        "given;text;sources;reference",
        "user_input;response;retrieved_contexts;reference",
        "question;answer;contexts;ground_truth",
        "input;actual_output;retrieval_context;expected_output",
        "input;actual_output;context;expected_output",
    ],
)
def test_the_columns_of_ragas_and_deepeval_are_read_as_they_are(run, model, header):
    result = run(f"{header}\nWhen?;May;['a', 'b'];In May\nWho?;Kim;; ", *POLITE, name="out.csv")
    assert [call.state for call in model.calls] == [
        State("May", "When?", ("a", "b"), "In May"),
        State("Kim", "Who?"),
    ]
    assert (result.code, result.notes) == (0, "")


def test_passages_that_deepeval_joined_are_parted_but_a_table_is_not(run, model):
    rows = "actual_output,retrieval_context\nKind,a|b\nNice,| a | b |\nWarm,a|b | c"
    run(rows, *POLITE, name="out.csv")
    found = [call.state.sources for call in model.calls]
    assert found == [("a", "b"), ("| a | b |",), ("a", "b | c")]


def test_rows_without_an_id_that_have_moved_are_not_compared_in_silence(run):
    run("text,given\nKind,a\nNice,b", *POLITE, "--report", "r.json", name="out.csv")
    same, moved = (
        run(f"text,given\n{rows}", *POLITE, "--compare", "r.json", name="out.csv")
        for rows in ("Warm,a\nNice,b", "Nice,b\nKind,a")
    )
    assert "another `given`" in moved.stderr
    assert "Warning" not in same.stderr


def test_vague_names_alone_are_not_taken_for_those_tools(run, model):
    result = run("text,answer,input\nKind,a,b\n", *POLITE, name="out.csv")
    assert model.calls[0].state == State("Kind")
    assert "not read: 'answer', 'input'" in result.notes


def test_the_column_of_references_can_be_named(run, model):
    content = "id,type,answer,gold\n1,text,Go away,42\n"
    assert "--text-column" in run(content, *POLITE, name="out.csv").stderr
    run(content, *POLITE, "--text-column", "answer", "--reference-column", "gold", name="out.csv")
    assert [call.state for call in model.calls] == [State("Go away", reference="42")]
