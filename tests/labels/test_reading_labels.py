import pytest

from calibration import builtin_labels as drawing
from calibration.rows import DATA, read_rows
from localjudge import Choice, Score, State, YesNo
from localjudge.labels import BUILTIN, builtin_labels, read_labels
from localjudge.labels.journal import Journal
from localjudge.tables import TableError


@pytest.fixture
def read(tmp_path):
    def read(*lines, name="labels.csv"):
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
        return read_labels(tmp_path / name)

    return read


@pytest.mark.parametrize(
    ("yes", "no"),
    [("Yes", "NO "), ("TRUE", "false"), ("pass", "Fail"), ("1", "0"), ("1,0", "0E+00")],
)
def test_a_label_may_be_spelt_in_the_usual_ways(read, yes, no):
    labels = read("Text;Question;Label", f"a;Is it?;{yes}", f"b;Is it?;{no}")
    assert [example.label for example in labels] == [1, 0]
    assert labels.examples[0].question == YesNo("Is it?")


def test_context_and_definitions_are_read(read):
    first, second, third = read(
        "text;criterion;label;given;sources;group;Satisfied when",
        'a;c;yes;Hi;["one", "two"];7;it is so',
        'b;c;no;[{"role": "user", "content": "Hi"}];one, two;7;',
        'd;c;no;{"order": 5};[];;',
    )
    assert (first.state.given, first.state.sources) == ("Hi", ("one", "two"))
    assert first.question == YesNo("c", yes="it is so")
    assert (second.state.given[0].content, second.state.sources) == ("Hi", ("one, two",))
    assert (third.state.given, third.state.sources) == ('{"order": 5}', ())
    assert first.group == second.group != third.group


def test_rows_about_one_text_are_a_group_unless_they_say_otherwise(read):
    first, second, third = read("text,criterion,label", "a,c,yes", "a,d,no", "b,c,no")
    assert first.group == second.group != third.group


def test_choice_and_score_rows_work_in_a_spreadsheet(read):
    labels = read(
        "text;question;label;options;levels",
        "a;Team?;Billing;other | billing;",
        'a;Team?;x;{"x": "Ex", "y": null};',
        "a;Mood?;angry;;Calm, Angry",
        "a;Mood?;0;;Calm|Angry",
        "a;Stars?;1;;1|2|3",
    )
    assert [example.label for example in labels] == [1, 0, 1, 0, 0]
    assert labels.examples[0].question == Choice("Team?", ["other", "billing"])
    assert labels.examples[2].question == Score("Mood?", ["Calm", "Angry"])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"label": "maybe"}, "'maybe' is not yes/no"),
        ({"label": 2}, "'2' is not yes/no"),
        ({"criterion": " "}, "no criterion or question"),
        ({"text": None}, "no text"),
        ({"question": "Where is it?"}, 'name its column "given"'),
        ({"label": "pass", "expected": False}, "could mean either"),
        ({"options": ["a", "b"]}, "not one of the options"),
        ({"options": ["a"]}, "2 to 255 options"),
        ({"type": "score"}, "a score needs levels"),
        ({"levels": ["low", "high"], "label": 2}, "nor an index from 0 to 1"),
        ({"levels": ["1", "2", "3"], "label": 2}, "could be the level '2' or an index"),
        ({"sources": [5]}, "Source 1"),
    ],
)
def test_what_is_ambiguous_is_an_error_with_the_row_and_the_cause(fields, cause):
    row = {"text": "a", "criterion": "c", "label": True}
    with pytest.raises(TableError, match=f"^row 2: .*{cause}"):
        read_labels([row, row | fields])


def test_one_run_lists_many_bad_rows(read):
    with pytest.raises(TableError, match=r"(?s)line 2: .*line 11: .*and 5 more"):
        read("text,criterion,label", *["a,c,?"] * 15)


def test_what_is_left_out_or_doubtful_is_noted(read):
    labels = read(
        "text,criterion,label,context,levels", "a,c,yes", "b,c,", "a,c,no", ",c,no", "a,q,1,,x|y"
    )
    assert len(labels) == 4
    notes = "\n".join(labels.notes)
    for note in ("left out: row 3", "another label: row 4", "empty text: row 5", "is 0: row 6"):
        assert note in notes
    assert '"context" is not read' in notes


@pytest.mark.parametrize(
    ("row", "cause"), [("", "has a label"), ("a,c,", "has a label"), (",c,no", "Every text")]
)
def test_a_file_with_nothing_to_measure_is_an_error(read, row, cause):
    with pytest.raises(TableError, match=cause):
        read("text,criterion,label", row)


def test_the_builtin_labels_are_what_their_program_draws_from_the_development_domains():
    assert BUILTIN.read_text(encoding="utf-8") == drawing.draw()
    labels = builtin_labels()
    development = {
        row.fields["group"] for row in read_rows(DATA / "assertions.jsonl", "development")
    }
    assert {example.group for example in labels} <= development
    assert {example.question.kind for example in labels} == {"yes_no", "choice", "score"}
    assert len(labels) > 300


@pytest.mark.parametrize(
    "header",
    [
        "given;text;sources;reference;question",
        "user_input;response;retrieved_contexts;reference;criterion",
        "question;answer;contexts;ground_truth;criterion",
        "input;actual_output;retrieval_context;expected_output;question",
    ],
)
def test_a_reference_is_read_also_under_the_names_of_ragas_and_deepeval(read, header):
    labels = read(f"{header};label", "When?;May;a;In May;agrees;yes", "When?;May;a;June;agrees;no")
    assert labels.examples[0].state == State("May", "When?", ("a",), "In May")
    assert labels.examples[0].question == YesNo("agrees")
    assert labels.notes == ()


def test_two_columns_that_could_be_the_text_are_not_chosen_between(read):
    with pytest.raises(TableError, match="which column"):
        read("output,response,criterion,label", "a,b,c,yes")


@pytest.mark.parametrize("name", ["labels.csv", "labels.jsonl"])
def test_a_saved_label_keeps_its_reference_and_named_context(tmp_path, name):
    saved = [
        (State("a", reference="b"), YesNo("c", context=["reference"])),
        (State("a"), YesNo("c", context=[])),
        (State("a"), YesNo("c")),
    ]
    for state, question in saved:
        Journal(tmp_path / name).add(state, question, True, "case")
    labels = read_labels(tmp_path / name)
    assert ([(example.state, example.question) for example in labels], labels.notes) == (saved, ())


def test_a_sheet_from_before_references_is_added_to_but_never_loses_one(tmp_path):
    header = "text,criterion,label,given,sources,group,satisfied_when,not_satisfied_when,structured"
    (path := tmp_path / "labels.csv").write_text(header)
    Journal(path).add(State("a"), YesNo("c"), True, "case")
    with pytest.raises(ValueError, match="no column for the reference"):
        Journal(path).add(State("a", reference="b"), YesNo("c"), True, "case")
    assert [example.state for example in read_labels(path)] == [State("a")]
