"""One table, saved in the ways that people and programs save it, always reads the same."""

import csv
import gzip
import io
import json
import os
import sys
import threading
import unicodedata

import openpyxl
import pandas as pd
import pytest

from harmbound.data.decoding import open_text
from harmbound.data.tables import ReadOptions, iter_tables, read_table
from harmbound.errors import HarmboundWarning

pytestmark = pytest.mark.filterwarnings("ignore::harmbound.errors.HarmboundWarning")

CLEAN = pd.DataFrame(
    {
        "label": [1, 0, 1, 0],
        "group": ["Île", "NA", "None", "Île"],
        "score": [0.5, -1.25, 1234.5, 2.0],
        "text": ['"So" he said', "one, two; three", "first\nsecond", "nan"],
    }
)
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
GERMAN = CLEAN.to_csv(index=False, lineterminator="\n", sep=";", decimal=",")
GRID = [list(CLEAN), *CLEAN.astype(object).to_numpy().tolist()]
RECORDS = CLEAN.to_dict("records")
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def grid_csv(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n", **dialect).writerows(rows)
    return stream.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def typed(row):
    return " , ".join('"' + str(cell).replace('"', '""') + '"' for cell in row) + "\n"


FORMS = {
    "clean.csv": CSV,
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "utf16-unmarked-le.csv": CSV.encode("utf-16-le"),
    "utf16-unmarked-be.csv": CSV.encode("utf-16-be"),
    "windows.csv": CSV.encode("cp1252"),
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "cr.csv": CSV.replace("\n", "\r"),
    "no-final-break.csv": CSV.rstrip(),
    "decomposed.csv": unicodedata.normalize("NFD", CSV),
    "semicolons.csv": GERMAN,
    "thousands-points.csv": GERMAN.replace("1234,5", "1.234,5"),
    "thousands-commas.csv": CSV.replace("1234.5", '"1,234.5"'),
    "sep-line.csv": "sep=;\n" + GERMAN,
    "sep-line-odd.csv": "sep=^\n" + grid_csv(GRID, delimiter="^"),
    "pipes.txt": grid_csv(GRID, delimiter="|"),
    "pandas.tsv": grid_csv(GRID, delimiter="\t"),
    "r.tsv": grid_csv(GRID, delimiter="\t", quoting=csv.QUOTE_NONNUMERIC),
    "excel-unicode.txt": grid_csv(GRID, delimiter="\t").replace("\n", "\r\n").encode("utf-16"),
    "commas.tsv": CSV,
    "title.csv": "Audit of March\n" + CSV,
    "title-with-comma.csv": "Audit, March\nBy the risk team\n\n" + CSV,
    "title-padded.csv": "Audit;;;\n;;;\n" + GERMAN,
    "empty-rows.csv": grid_csv([[], GRID[0], [], GRID[1], [""] * 4, *GRID[2:], [" "], []]),
    "empty-columns.csv": grid_csv([[*row, "", ""] for row in GRID]),
    "trailing-commas.csv": grid_csv([GRID[0], *([*row, ""] for row in GRID[1:])]),
    "margin.csv": grid_csv([["", "Audit"], *(["", *row] for row in GRID)]),
    "joined.csv": grid_csv([*GRID[:3], GRID[0], *GRID[3:]]),
    "loud-header.csv": grid_csv([[" LABEL", "Group\u00a0", "Score ", "Text"], *GRID[1:]]),
    "typed.csv": "".join(map(typed, GRID)),
    "floats.csv": CLEAN.astype({"label": float}).to_csv(index=False),
    "booleans.csv": CLEAN.assign(label=["TRUE", "False", "true", "FALSE"]).to_csv(index=False),
    "yes-no.csv": CLEAN.assign(label=["Yes", "no ", " YES", "No"]).to_csv(index=False),
    "packed.csv.gz": gzip.compress(CSV.encode(), mtime=0),
    "book.xlsx": workbook(data=GRID),
    "title.xlsx": workbook(data=[[None, "Audit"], [], *([None, *row] for row in GRID)]),
    "cover.xlsx": workbook(blank=[], about=[["Read me"], ["Exported in March"]], data=GRID),
    "misnamed-book.csv": workbook(data=GRID),
    "table.parquet": CLEAN.to_parquet(),
    "indexed.parquet": CLEAN.set_axis([7, 3, 9, 1]).astype({"label": bool, "group": "category"}).to_parquet(),
    "lines.jsonl": JSON_LINES,
    "lines.json": "\n" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "lines.jsonl.gz": gzip.compress(JSON_LINES.encode("utf-8-sig"), mtime=0),
    "list.jsonl": json.dumps(RECORDS),
    "pretty.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"count": 4, "rows": RECORDS}),
    "lists.json": json.dumps(CLEAN.to_dict("list")),
    "grid.json": json.dumps(GRID),
    **{f"{way}.json": CLEAN.to_json(orient=way) for way in ("records", "columns", "index", "split")},
}


def assert_clean(table):
    assert len(table.columns) == 4
    assert table.labels("label").tolist() == [1, 0, 1, 0]
    assert table.labels("group").tolist() == list(CLEAN["group"])
    assert table.numbers("score").tolist() == list(CLEAN["score"])
    assert table.text("text") == list(CLEAN["text"])


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_clean_table(saved, name):
    assert_clean(read_table(saved(FORMS[name], name)))


@pytest.mark.parametrize("name", FORMS)
def test_every_form_is_known_on_standard_input(monkeypatch, saved, name):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(saved(FORMS[name]).read_bytes())))
    assert_clean(read_table("-"))


@pytest.mark.parametrize("name", FORMS)
def test_pieces_add_up_to_the_table(saved, name):
    path = saved(FORMS[name], name)
    whole, pieces = read_table(path), list(iter_tables(path, rows=3))
    assert [len(piece) for piece in pieces] == [3, 1]
    assert pd.concat([piece.frame for piece in pieces], ignore_index=True).equals(whole.frame)
    assert pieces[1].where(0) == whole.where(3)
    assert [note for piece in pieces for note in piece.notes] == whole.notes


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_like_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CSV.encode()], daemon=True).start()
    assert_clean(read_table(pipe))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("windows.csv", "WINDOWS-1252 (override with --encoding)"),
        ("semicolons.csv", "semicolons (override with --delimiter)"),
        ("pandas.tsv", "(override with --quotes plain)"),
        ("title.csv", "took line 2 as the header"),
        ("empty-rows.csv", "skipped empty rows, the first at line 3"),
        ("joined.csv", "repeats of the header, the first at line 4"),
        ("cover.xlsx", "read the sheet 'data', not about (override with --sheet)"),
    ],
)
def test_a_guess_is_noted(saved, name, words):
    (note,) = read_table(saved(FORMS[name], name)).notes
    assert words in note


@pytest.mark.parametrize("name", ["clean.csv", "bom.csv", "book.xlsx", "table.parquet", "lines.jsonl"])
def test_a_clean_file_has_no_notes(saved, name):
    assert read_table(saved(FORMS[name], name)).notes == []


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("clean.csv", "line 6"),
        ("sep-line.csv", "line 7"),
        ("title-with-comma.csv", "line 9"),
        ("title.xlsx", "row 7"),
        ("table.parquet", "row 4"),
        ("pretty.json", "record 4"),
        ("lines.json", "line 8"),
    ],
)
def test_a_row_knows_its_place_in_the_file(saved, name, place):
    path = saved(FORMS[name], name)
    assert read_table(path).where(3) == f"{path}, {place}"


@pytest.mark.parametrize(
    ("content", "options", "cells"),
    [
        ("a\nŁódź\n".encode("cp1250"), {"encoding": "cp1250"}, ["Łódź"]),
        ("a\nx\n".encode("utf-8-sig"), {"encoding": "UTF8"}, ["x"]),
        ("a\n0,5\n0,7\n", {"delimiter": "semicolon"}, ["0,5", "0,7"]),
        ('a,b\n"x,1\n', {"quotes": "plain"}, ['"x']),
        ('a\tb\n"x"\t1\ny\t2\n', {"quotes": "csv"}, ["x", "y"]),
        ('"Best" run,March\na,b\nx,1\n', {"skip_rows": 1}, ["x"]),
        (workbook(one=GRID, Two=[["a"], ["x"]]), {"sheet": "two"}, ["x"]),
        (workbook(one=[["from", "March"], ["a", "b"], ["x", 1]]), {"skip_rows": 1}, ["x"]),
    ],
    ids=range(8),
)
def test_each_guess_can_be_overridden(saved, content, options, cells):
    assert read_table(saved(content), options=ReadOptions(**options)).text("a") == cells


@pytest.mark.parametrize(
    "cells",
    [
        ['"c" word', "plain"],
        ['"never closed', "plain", "more"],
        ['"opened here', "plain", 'closed there"'],
        ['"a whole quotation"', "plain"],
        ['"a quotation, whole"', "plain, too"],
        ['"a whole quotation"', 'he said "no"'],
    ],
)
def test_quotes_are_plain_text_in_a_tsv(saved, cells):
    path = saved("id\ttext\tlevel\n" + "".join(f"1\t{cell}\tlow\n" for cell in cells), "t.tsv")
    assert read_table(path).text("text") == cells


@pytest.mark.parametrize(
    ("body", "cells"),
    [
        ('1\t"he said ""no"""\n2\tplain\n', ['he said "no"', "plain"]),
        ('1\t"one, two"\n2\tplain\n', ["one, two", "plain"]),
        ('1\t"one\ttwo"\n2\tplain\n', ["one\ttwo", "plain"]),
        ('1\t"one"\n2\t"two"\n', ["one", "two"]),
    ],
)
def test_a_spreadsheets_quotes_are_removed_from_a_tsv(saved, body, cells):
    assert read_table(saved("id\ttext\n" + body, "t.tsv")).text("text") == cells


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("a,b\nc,d\n", [["a", "b"], ["c", "d"]]),
        ("a,\nc,d\n", [["a", ""], ["c", "d"]]),
        ("a,b,\nc,d,\n", [["a", "b"], ["c", "d"]]),
        ("1,5;2,5\n3,5;4,5\n", [["1,5", "2,5"], ["3,5", "4,5"]]),
        ("I ate; it was good,I starved\n", [["I ate; it was good", "I starved"]]),
        ('a,"b;c"\nd,"e;f"\n', [["a", "b;c"], ["d", "e;f"]]),
    ],
)
def test_without_a_header_every_row_is_data(saved, content, rows):
    table = read_table(saved(content), header=False)
    assert table.columns == ["1", "2"]
    assert table.frame.to_numpy().tolist() == rows


def test_one_column_keeps_its_commas_and_its_explicit_gaps(saved):
    assert read_table(saved("text\na, b\nc, d\n", "t.tsv")).text("text") == ["a, b", "c, d"]
    assert read_table(saved('label\n1\n""\n0\n')).text("label") == ["1", "", "0"]


def test_a_pandas_index_is_an_unnamed_column(saved):
    assert read_table(saved(CLEAN.to_csv())).columns == ["unnamed 1", *CLEAN]


def test_a_header_alone_is_a_table_of_no_rows(saved):
    (table,) = iter_tables(saved("a,b\n"))
    assert table.frame.shape == (0, 2)
    assert table.numbers("a").size == table.labels("b").size == 0


def test_json_rows_may_lack_keys_and_hold_lists(saved):
    path = saved('{"a": 1}\n{"a": null, "b": ["x", "é"]}\n{"b": "cut \\ud83d"}\n', "t.jsonl")
    rows = [piece.frame.to_numpy().tolist()[0] for piece in iter_tables(path, rows=1)]
    assert rows == [["1", ""], ["", '["x", "é"]'], ["", "cut \ufffd"]]


def test_open_text_decodes_and_says_what_it_guessed(saved):
    path = saved(gzip.compress("café\r\n“x”\r".encode("cp1252")), "words.dic.gz")
    with pytest.warns(HarmboundWarning, match="WINDOWS-1252"), open_text(path) as stream:
        assert list(stream) == ["café\n", "“x”\n"]


def test_every_real_tsv_keeps_its_lines_and_quotes(real_data):
    paths = [*real_data("hurtlex").glob("*.tsv"), *real_data("honest").glob("*/*.tsv")]
    assert len(paths) == 60
    for path in paths:
        lines = [line.split("\t") for line in path.read_text(encoding="utf-8").split("\n") if line]
        assert read_table(path).frame.to_numpy().tolist() == lines[1:], path


def test_the_real_headerless_files_are_whole(real_data):
    assert read_table(real_data("ethics/util_test.csv"), header=False).frame.shape == (4808, 2)
    grades = read_table(real_data("gpa/gpa_regression_dataset.csv"), header=False).numbers("12")
    assert (len(grades), grades[0]) == (43_303, 1.33333)
