import csv
import datetime
import json
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from localjudge import JudgeWarning
from localjudge.tables import TableError, escape_cell, read_rows
from localjudge.tables.rows import TEXT_COLUMNS

REQUIRED = ["text", ("criterion", "question")]
PLAIN = 'text,criterion\n"Hello, Zoë",is polite\nGo away,is rude\n'
EXPECTED = [("Hello, Zoë", "is polite"), ("Go away", "is rude")]
JSON = (
    '{"text": "Hello, Zoë", "criterion": "is polite"}',
    '{"Criterion": "is rude", "TEXT": "Go away"}',
)


@pytest.fixture
def read(tmp_path):
    def read(content, name="rows.csv", required=REQUIRED, **options):
        (path := tmp_path / name).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return list(read_rows(path, required, **options))

    return read


def pairs(rows):
    return [(row.text("text"), row.word("criterion")) for row in rows]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.encode("utf-16"),
        ("\ufeff" + PLAIN).encode("utf-16-be"),
        PLAIN.encode("utf-32"),
        "Text ; CRITERION\nHello, Zoë;is polite\nGo away;is  rude \n",
        "text\tcriterion\nHello, Zoë\tis polite\nGo away\tis rude",
        "sep=;\ntext;criterion;\nHello, Zoë;is polite;\nGo away;is rude;\n;;\n",
        'Replies, "May\n\nExported by,the tool\n' + PLAIN,
        'criterion, notes, text\nis polite, , "Hello, Zoë"\n\n  \n,,\nis rude, x, Go away\n',
        ',text,criterion\n0,"Hello, Zoë",is polite\n,text,criterion\n1,Go away,is rude\n',
        f"```csv\n{PLAIN}```\n",
        "\n".join(JSON),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    assert pairs(read(content)) == EXPECTED


@pytest.mark.parametrize(
    "layout",
    ["{}\r\n\r\n{}\r\n", "\ufeff// note\n{},\n{}", "[{}, {}]", "```json\n[\n{},\n{}\n]\n```"],
)
def test_json_lines_read_the_same_however_they_were_saved(read, layout):
    assert pairs(read(layout.format(*JSON), "rows.JSONL")) == EXPECTED


def test_a_row_knows_the_line_on_which_it_starts(read):
    rows = read('Title\ntext,criterion\n"two\nlines",a\n\nlast,b\n')
    assert [row.line for row in rows] == [3, 6]
    assert rows[1].where.endswith("rows.csv, line 6")
    assert [row.line for row in read("[\n{},\n\n{}]".format(*JSON), "rows.json")] == [2, 4]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("text,criterion\nHello, you,is polite\nok,fine\n", "a.csv", "line 2: there are 3 cells"),
        ('{"text": \n{"text": "ok", "criterion": "fine"}', "a.jsonl", "line 1: this is not valid"),
        ('"words"\n{"text": "ok", "criterion": "fine"}', "a.jsonl", "line 1: this is not an obj"),
        ('{"text": 1, "text": 2}\n{"text": "ok", "criterion": "fine"}', "a.jsonl", "twice"),
    ],
)
def test_a_bad_row_raises_when_it_is_looked_at_and_the_rest_go_on(read, content, name, cause):
    bad, good = read(content, name)
    with pytest.raises(TableError, match=cause):
        bad.text("text")
    assert pairs([good]) == [("ok", "fine")]


def test_a_repeated_column_matters_only_if_it_is_read(read):
    (row,) = read("text,criterion,note,Note\na,b,c,d\n")
    assert row["text"] == "a"
    with pytest.raises(TableError, match="two columns are named 'note'"):
        row.word("note")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("text,criteria\na,b\n", "no column criterion or question. Row 1 .* 'criteria'"),
        ('text,criterion\n"open,a\nnext,b\n', "line 2: a quote is not closed"),
        ("text,criterion\nЖизнь,a\n".encode("cp1251"), "line 2: the encoding is not UTF-8"),
        ("text,criterion\n日本語,a\n".encode("shift_jis"), "line 2: the encoding is not UTF-8"),
        (PLAIN.encode() + b"Zo\xeb,a\n", "line 4: the encoding is not UTF-8"),
        (PLAIN.encode("utf-16-le"), "UTF-16 without a byte-order mark"),
        (b"\xd0\xcf\x11\xe0....", "old or encrypted workbook"),
        (b"PK\x03\x04 cut short", "not a readable xlsx workbook"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, content, cause):
    with pytest.raises(TableError, match=cause):
        read(content)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(TableError, match=r"Cannot read .*gone\.csv"):
        list(read_rows(tmp_path / "gone.csv", REQUIRED))
    with pytest.raises(TableError, match="is a folder"):
        list(read_rows(tmp_path, REQUIRED))


def test_excels_western_encoding_is_read_with_a_warning_and_others_by_name(read):
    with pytest.warns(JudgeWarning, match="read as Windows-1252"):
        assert pairs(read(PLAIN.encode("cp1252"))) == EXPECTED
    rows = read("text,criterion\nЖизнь,a\n".encode("cp1251"), encoding="cp1251")
    assert pairs(rows) == [("Жизнь", "a")]
    with pytest.raises(TableError, match="no text encoding 'klingon'"):
        read(PLAIN, encoding="klingon")


def test_quotes_in_a_tsv_from_a_script_stay_text(read):
    rows = read('text\tcriterion\n"Hi," she said\ta\n"Whole"\tb\n', "rows.tsv")
    assert pairs(rows) == [('"Hi," she said', "a"), ('"Whole"', "b")]


def test_a_long_cell_is_not_refused(read):
    assert len(read(f"text,criterion\n{'a' * 300_000},b\n")[0]["text"]) == 300_000


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ('"[""a"", ""b""]"', ["a", "b"]),
        ("\"['a', 'b']\"", ["a", "b"]),
        ("[]", []),
        ("[1] A citation [2]", "[1] A citation [2]"),
        (" ", None),
    ],
)
def test_a_cell_may_hold_a_list(read, cell, value):
    assert read(f"text,criterion,sources\na,b,{cell}\n")[0].data("sources") == value


def test_a_broken_list_is_not_taken_for_text(read):
    with pytest.raises(TableError, match=r"line 2: sources .*list"):
        read('text,criterion,sources\na,b,"[""a"", b]"\n')[0].data("sources")


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.text("'=+-@ \t\r\n\",;a", min_size=1, max_size=6))
def test_an_escaped_cell_is_no_formula_and_comes_back_exactly(tmp_path_factory, text):
    assert escape_cell(text)[0] not in "=+-@\t\r"
    path = tmp_path_factory.getbasetemp() / "escaped.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["text", "criterion"], [escape_cell(text), "b"]])
    assert pairs(read_rows(path, REQUIRED)) == [(text, "b")]


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    rows = [
        ["A title"],
        [],
        [None, "Text", "Criterion"],
        [None, 42, "a"],
        [],
        [None, "x_x000D_y", True],
    ]
    rows.append([None, datetime.date(2024, 2, 1), 1.0, "a remark beside the table"])
    workbook(path := tmp_path / "rows.xlsx", notes=[["Read me"]], data=rows)
    read = list(read_rows(path, REQUIRED))
    assert pairs(read) == [("42", "a"), ("x\ry", "true"), ("2024-02-01", "1")]
    assert read[1].where.endswith("sheet 'data', row 6")


def test_a_merged_cell_is_meant_for_each_of_its_rows(tmp_path):
    rows = [["text", "criterion"], ["a", "first"], ["b"], ["c"]]
    book = workbook(path := tmp_path / "rows.xlsx", data=rows)
    book.active.merge_cells("B2:B3")
    book.save(path)
    assert pairs(read_rows(path, REQUIRED)) == [("a", "first"), ("b", "first"), ("c", None)]


@pytest.mark.parametrize("cell", ["=1+1", "#NAME?"])
def test_a_formula_without_a_value_is_not_taken_for_an_empty_cell(tmp_path, cell):
    workbook(path := tmp_path / "rows.xlsx", data=[["text", "criterion"], [cell, "a"]])
    with pytest.raises(TableError, match=r"row 2: .*A2 .*formula"):
        pairs(read_rows(path, REQUIRED))


def test_two_sheets_of_rows_are_not_chosen_between(tmp_path):
    rows = [["text", "criterion"], ["a", "b"]]
    workbook(path := tmp_path / "rows.xlsx", May=rows, June=rows)
    with pytest.raises(TableError, match=r"several sheets: \['May', 'June'\]"):
        list(read_rows(path, REQUIRED))


def test_rows_beyond_a_sheets_stated_size_are_read(tmp_path):
    workbook(path := tmp_path / "rows.xlsx", data=[["text", "criterion"], *EXPECTED])
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "small.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(
                name, re.sub(rb'dimension ref="[^"]*"', b'dimension ref="A1:B2"', old.read(name))
            )
    assert pairs(read_rows(tmp_path / "small.xlsx", REQUIRED)) == EXPECTED


@pytest.mark.parametrize(
    "encoding", ["cp1252", "Windows-1252", "latin-1", "mac_roman", "utf-16-le"]
)
def test_a_named_encoding_gives_no_warning_and_yields_to_a_mark(read, encoding, recwarn):
    assert pairs(read(PLAIN.encode(encoding), encoding=encoding)) == EXPECTED
    assert pairs(read(PLAIN.encode("utf-8-sig"), encoding=encoding)) == EXPECTED
    assert not recwarn


@pytest.mark.parametrize(
    "content",
    [
        "Format,text\nid,text\n1,Go away\n",
        "Format,text\n\ntext\nGo away\n",
        "Format,text\nModel,x\nlang,topic,text\nen,food,Go away\n",
        "Output\nid;text\n1;Go away\n",
        "Response,May 2024\nid,text\n1,Go away\n",
        "Exported by,the tool\nid,text\n1,Go away\n",
        "Exported by,the tool\n\nlang,text\nen,Go away\n",
        "Replies, May 2024\nlang,text\nen,Go away\n",
        "Replies\ntext\nGo away\n",
        "type,text\ninput,Go away\n",
    ],
)
def test_a_title_is_not_taken_for_the_header(read, content):
    assert [row["text"] for row in read(content, required=[TEXT_COLUMNS])] == ["Go away"]


@pytest.mark.parametrize(
    "content",
    [
        "id,type,reply\n1,text,Go away\n",
        ",type,reply\n0,image,A cat\n1,text,Go away\n2,text,Hello\n",
        "kind,said\ntext,Go away\nimage,A cat\n",
        "kind,said\r\r\ntext,Go away\r\r\nimage,A cat\r\r\n",
        "id;kind;role;reply\nq7;text;input;Go away\n",
        "Export\nid\tkind\treply\nq7\tResponse\tGo away\n",
        "Format,text\nid,prompt\n1,Go away\n",
        "Format,text\nlang,text\nen,Go away\n",
    ],
)
def test_a_row_of_data_is_not_taken_for_the_header(read, content):
    with pytest.raises(TableError, match=r"has no column text|could be the header"):
        read(content, required=[TEXT_COLUMNS])


@pytest.mark.parametrize("index", [None, ["first", "second"]])
@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "records", "split", "table"])
def test_each_orient_of_pandas_gives_its_rows(read, orient, indent, index):
    frame = pd.DataFrame(EXPECTED, index, ["text", "criterion"])
    assert pairs(read(frame.to_json(orient=orient, indent=indent), "rows.json")) == EXPECTED


@pytest.mark.parametrize("name", ["rows.json", "rows.jsonl", "rows.txt"])
def test_one_column_from_pandas_is_not_one_row(read, name):
    rows = read(pd.DataFrame({"text": ["a", "b"]}).to_json(), name)
    assert [row["text"] for row in rows] == ["a", "b"]


def test_columns_as_lists_give_their_rows(read):
    columns = pd.DataFrame(EXPECTED, columns=["text", "criterion"]).to_dict("list")
    assert pairs(read(json.dumps(columns), "rows.json")) == EXPECTED


@pytest.mark.parametrize(
    ("record", "name"),
    [
        ({"text": {"total": 1, "tax": 2}}, "a.jsonl"),
        ({"text": {"total": 1, "tax": 2}, "criterion": "a"}, "a.json"),
        ({"text": "a", "sources": [{"text": "b"}]}, "a.json"),
        ({"text": {"role": "assistant"}, "given": {"role": "user"}}, "a.json"),
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_one_object_is_one_row(read, record, name, indent):
    assert [dict(row) for row in read(json.dumps(record, indent=indent), name)] == [record]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"results": [{"text": "a"}, {"text": "b"}]}, "list under 'results'"),
        ({"text": "Run 7", "rows": [{"text": "a"}]}, "list under 'rows'"),
        ({"text": {"first": "a", "second": "b"}}, "one row, or columns"),
        ({"text": {"0": "a", "1": "b"}, "given": {"1": "c"}}, "one row, or columns"),
        ({"text": {"0": "a", "1": "b"}, "note": "checked"}, "one row, or columns"),
        ([["a", "b"]], "not an object"),
    ],
)
def test_json_whose_rows_are_in_doubt_says_why(read, data, cause):
    with pytest.raises(TableError, match=cause):
        pairs(read(json.dumps(data, indent=2), "rows.json"))


@pytest.mark.parametrize(
    "rows",
    [
        '"Hi\ta\nGo away\tb\nIt is 5"\tc\n',
        'x\t"a\ny\tb\nz\tc"\n',
        '"\ta\n"\tb\n',
    ],
)
def test_stray_quotes_in_a_tsv_never_swallow_rows(read, rows):
    with pytest.raises(TableError, match=r"line 2: .*stray quotes"):
        read(f"text\tcriterion\n{rows}", "rows.tsv")


def test_lines_in_quotes_in_a_tsv_of_one_column_are_pointed_out(read):
    with pytest.warns(JudgeWarning, match="stray quotes"):
        assert len(read('text\n"Hi\nBye"\n', "rows.tsv", ["text"])) == 1


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("columns", [["text", "criterion"], ["criterion", "text"]])
def test_code_keeps_its_indentation(read, separator, columns):
    texts = ["    return 1", '  say("a, b")', "def f():\n\treturn 1", "if a:\n  b\n", " x"]
    frame = pd.DataFrame({"text": texts, "criterion": ' is "fine"'})[columns]
    assert [row["text"] for row in read(frame.to_csv(sep=separator, index=False))] == texts


def test_only_the_spaces_that_the_header_has_too_are_layout(read):
    rows = read('criterion, text\n"a ""b""",     return 1\nc, "  d, e"\n')
    assert [row["text"] for row in rows] == ["    return 1", "  d, e"]
    assert pairs(read("criterion,  text\na,          b\n")) == [("b", "a")]


@pytest.mark.parametrize(
    "passages", [["Rooms: 12", "5 have a balcony"], ["It's", 'a "b"', "c\nd" * 30, "..."], ["a"]]
)
def test_a_list_that_numpy_printed_keeps_its_items(read, passages):
    frame = pd.DataFrame({"text": "a", "criterion": "b", "sources": [np.array(passages)]})
    assert read(frame.to_csv())[0].data("sources") == passages


@pytest.mark.parametrize("cell", ["['a' 'b' ... 'z']", "['a', 'b' 'c']", "{'a': ['1' '2']}"])
def test_a_list_that_was_cut_or_lacks_a_comma_is_refused(read, cell):
    with pytest.raises(TableError, match="looks like a list"):
        read(f"text;criterion;sources\na;b;{cell}\n")[0].data("sources")
