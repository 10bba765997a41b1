import csv

import pytest

from localjudge import Criterion, YesNo
from localjudge.labels import read_labels
from localjudge.reports import Case, Report, write_report
from localjudge.values.state import Message, make_state
from tests.reports.samples import CHAT, MARKUP, judged, sample


def report_of(*checks):
    return Report("run", tuple(Case(f"=case {i}", "pass", c) for i, c in enumerate(checks)))


def label_all(path, label="yes"):
    """Do what a person does in a spreadsheet."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        head, *rows = csv.reader(file)
    for row in rows:
        row[head.index("label")] = label
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([head, *rows])


def round_trip(report, folder):
    write_report(report, path := folder / "labels.csv")
    label_all(path)
    return read_labels(path).examples


def test_labelled_rows_read_back_as_exactly_what_was_judged(tmp_path):
    texts = [*MARKUP, "  padded  ", "a\r\nb\rc", "007", "TRUE", "text"]
    checks = [judged(text, "=is fine", given=text, sources=[text, "b"]) for text in texts]
    examples = round_trip(report_of(*checks), tmp_path)
    assert [example.state.text for example in examples] == texts
    assert [example.state.sources for example in examples] == [(text, "b") for text in texts]
    for example, text in zip(examples, texts, strict=True):
        assert example.state.given in (text, (Message("user", text),))
    assert {example.question for example in examples} == {YesNo("=is fine")}
    assert examples[3].group == "=case 3"


@pytest.mark.parametrize(
    "context", [{}, {"sources": []}, {"given": CHAT}], ids=["none", "no sources", "conversation"]
)
def test_context_reads_back_as_it_was(context, tmp_path):
    (example,) = round_trip(report_of(judged("Hi", "is polite", **context)), tmp_path)
    assert example.state == make_state("Hi", **context)


def test_structured_text_comes_back_as_data(tmp_path):
    order = {"status": "shipped", "items": ["lamp", 2]}
    (example,) = round_trip(report_of(judged(order, "is complete")), tmp_path)
    assert example.state.text == order


def test_a_criterion_is_labelled_as_written_with_its_definitions(tmp_path):
    rude = Criterion("is rude", "It insults.", "It is only curt.", expected=False)
    (example,) = round_trip(report_of(judged("Hi", rude)), tmp_path)
    assert example.question == rude.to_question()


def test_each_verdict_is_one_row_at_any_depth_and_however_often_it_was_asked(tmp_path):
    examples = round_trip(Report("twice", sample().cases * 2), tmp_path)
    assert len(examples) == 6
    by_name = {example.question.instructions: example.state.text for example in examples}
    assert by_name["is polite"] == "It has shipped. Stop asking."
    assert by_name["apologises"].startswith("A refund")


def test_a_new_report_never_overwrites_labels(tmp_path):
    write_report(sample(), path := tmp_path / "labels.csv")
    label_all(path)
    labelled = path.read_bytes()
    with pytest.raises(ValueError, match="holds labels"):
        write_report(sample(), path)
    assert path.read_bytes() == labelled


def test_a_row_has_its_reference_and_the_context_that_its_criterion_named(tmp_path):
    agrees = Criterion("agrees", context=["reference"])
    checks = [judged("Hi", agrees, reference=reference) for reference in ("Hello", "Bye")]
    write_report(report_of(*checks), path := tmp_path / "labels.csv")
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["reference"], row["context"]) for row in csv.DictReader(file)]
    assert rows == [("Hello", '["reference"]'), ("Bye", '["reference"]')]
