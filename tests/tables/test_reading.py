"""One table, saved in the ways that people and spreadsheets do, reads the same or is refused with its cause."""

import bz2
import gzip
import io
import json
import os
import sys
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fieldwise import InputError
from fieldwise.tables import match_name, read_chunks, read_labelled, read_numbers, read_table, read_text, text

HEADER = ["width", "town", "mass", "species"]
ROWS = [["1.5", "Köln", "2500.25", "cat"], ["-2.125", "Besançon", "3", "dog"], ["0.75", "Köln", "4.5", "niño"]]


def lines(separator=",", header=HEADER, rows=ROWS):
    return "".join(separator.join(row) + "\n" for row in [header, *rows])


TYPED = [[float(width), town, float(mass), species] for width, town, mass, species in ROWS]
CLEAN = lines()
COMMAS = lines(";").replace(".", ",")
SAVED = {
    "clean": CLEAN.encode(),
    "semicolons with decimal commas": COMMAS.encode(),
    "thousands points": COMMAS.replace("2500", "2.500").encode(),
    "thousands spaces": COMMAS.replace("2500", "2\u00a0500").encode(),
    "thousands commas": CLEAN.replace("2500.25", '"2,500.25"').encode(),
    "tabs with decimal commas": COMMAS.replace(";", "\t").encode(),
    "pipes": lines("|").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": lines("\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": COMMAS.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).encode(),
    "no last line end": CLEAN.strip().encode(),
    "empty rows": ("\n" + CLEAN.replace("cat\n", "cat\n\n  \n---,-,--,-\n") + ",,,\n,,,\n\n").encode(),
    "doubled carriage returns": CLEAN.replace("\n", "\r\r\n").encode(),
    "dashes for units": CLEAN.replace("species\n", "species\n-,,-,\n").encode(),
    "title": ("Pets, weighed; 2024\n\n" + CLEAN).encode(),
    "padded title": ("Pets;;;\nExported by;scale 3;;\n;;;\n" + COMMAS).encode(),
    "separator line": ("sep=;\n" + COMMAS).encode(),
    "code fence": f"```csv\n{CLEAN}```\n".encode(),
    "quoted": ('"' + lines('","').replace("\n", '"\n"'))[:-1].encode(),
    "spaces": lines(" , ").encode(),
    "space before a quote": lines(", ").replace("dog", '"dog"').encode(),
    "trailing separators": CLEAN.replace("\n", ",\n").encode(),
    "typographic minus": CLEAN.replace("-", "\u2212").encode(),
    "accountant's minus": CLEAN.replace("-2.125", "(2.125)").encode(),
    "percent and currency": CLEAN.replace("0.75", "75%").replace("4.5", "$4.50").encode(),
    "units in brackets": CLEAN.replace("species\n", "species\n[cm],,(kg),\n").encode(),
    "bare units": CLEAN.replace("species\n", "species\n$,-,kg/m²,\n").encode(),
    "a survey's three headers": CLEAN.replace(
        "species\n", "species\nHow wide?,Where?,How heavy?,What?\n" + ",".join(['"{""ImportId"":""Q""}"'] * 4) + "\n"
    ).encode(),
    "two files joined": (lines(rows=ROWS[:1]) + "\ufeff" + lines(rows=ROWS[1:])).encode(),
    "json lines": "".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n\n" for row in TYPED).encode(),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
}


def assert_is_the_table(path):
    labelled = read_labelled(path, "Species ")
    assert labelled.features.to_pydict() == {
        "width": [1.5, -2.125, 0.75],
        "town": ["Köln", "Besançon", "Köln"],
        "mass": [2500.25, 3, 4.5],
    }
    assert labelled.labels.tolist() == ["cat", "dog", "niño"]
    assert labelled.table.rows.tolist() == [1, 2, 3]


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "pets.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "pets.csv"

    return save


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_table(saved, way):
    assert_is_the_table(saved(SAVED[way]))


@pytest.mark.parametrize("way", ["clean", "semicolons with decimal commas", "padded title", "title", "pipes"])
def test_the_dialect_is_found_with_no_column_to_look_for(saved, way):
    assert read_table(saved(SAVED[way])).names == HEADER


@pytest.mark.parametrize("content", ["a;b\n1,5;2,5\n2,5;3,5\n", "a, kg;b\n1,5;2\n", 'a,b\n1.5,"x;y;z"\n2,x|y\n'])
def test_a_separator_inside_cells_is_not_taken_for_the_file_s(saved, content):
    table = read_table(saved(content))
    assert (table.names[1], table.numbers(table.names[0])[0]) == ("b", 1.5)


@pytest.mark.parametrize("block", [9, 1000])
@pytest.mark.parametrize("names", ["a", "abc"])
@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_an_empty_record_is_a_row_wherever_it_stands(tmp_path, monkeypatch, form, names, block):
    monkeypatch.setattr(text, "BLOCK_BYTES", block)
    cells, path = [np.nan, 1.5, np.nan, np.nan, 2.5, np.nan], tmp_path / "rows"
    frame = pd.DataFrame(dict.fromkeys(names, cells))
    writers = {"csv": frame.to_csv, "parquet": frame.to_parquet}
    writers.get(form, partial(frame.to_json, orient="records", lines=True))(path, index=False)
    table = read_table(path)
    np.testing.assert_array_equal(table.numbers("a"), cells)
    assert table.rows.tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("block", [3, 1000])
@pytest.mark.parametrize(
    "content",
    ["a\n\n1\n\n2\n\n\n", '{}\n{"a": 1}\n{}\n\n{"a": 2}\n', "a;b\n;\n1;1\n-;-\n\n2;2\n;\n;\n;\n"],
)
def test_other_ways_to_write_an_empty_record(saved, monkeypatch, content, block):
    monkeypatch.setattr(text, "BLOCK_BYTES", block)
    np.testing.assert_array_equal(read_table(saved(content)).numbers("a"), [np.nan, 1, np.nan, 2])


def test_an_empty_row_of_a_workbook_keeps_its_place(tmp_path):
    table = read_table(workbook(tmp_path / "a.xlsx", pets=[HEADER, TYPED[0], [], TYPED[1]]))
    assert table.text("species").to_pylist() == ["cat", None, "dog"]


def test_a_workbook_is_read_from_the_sheet_with_the_table(tmp_path):
    rows = [["Pets"], [], HEADER, *TYPED, [], ["Source: the vet"]]
    assert_is_the_table(workbook(tmp_path / "a.xlsx", notes=[["by", "scale"], ["on", "Monday"]], pets=rows))
    with pytest.raises(InputError, match="sheets 'may', 'june'"):
        read_table(workbook(tmp_path / "b.xlsx", may=rows, june=rows))


def test_parquet_files_in_a_folder_are_read_in_counting_order(tmp_path):
    table = pa.table(list(map(list, zip(*TYPED, strict=True))), names=HEADER)
    table = table.set_column(1, "town", table["town"].dictionary_encode())
    pq.write_table(table, tmp_path / "whole")
    assert_is_the_table(tmp_path / "whole")
    (tmp_path / "whole").unlink()
    for row, number in enumerate([1, 2, 10]):
        pq.write_table(table.slice(row, 1), tmp_path / f"part.{number}.parquet")
    assert_is_the_table(tmp_path)


@pytest.mark.parametrize("block", [7, 64, 1000])
def test_chunks_may_end_anywhere(saved, monkeypatch, block):
    monkeypatch.setattr(text, "BLOCK_BYTES", block)
    notes = ["plain", 'a "quote",\nand é\n\nmore', "5 inch"] * 8
    quoted = [note.replace('"', '""') for note in notes]
    content = "n,note\n" + "".join(f'{n},"{note}"\n' for n, note in enumerate(quoted))
    table = read_table(saved(content.replace("\n", "\r\n")))
    assert table.text("note").to_pylist() == notes
    assert table.numbers("n").tolist() == list(range(24))
    assert table.lines.tolist()[:5] == [2, 3, 7, 8, 9]


def test_an_accent_far_down_a_windows_file_is_read(saved, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    table = read_table(saved(("a,b\n" + "1,x\n" * 100 + "2,é\n").encode("cp1252")))
    assert table.text("b")[-1].as_py() == "é"


@pytest.mark.parametrize("word", ["é", "≥5µ", "猫", "🐈", "кот", "€"])
def test_a_little_utf_8_among_numbers_is_utf_8(saved, word):
    content = "1.5,-2.5,?\n" * 500 + word
    assert read_text(saved(content)) == content
    assert read_text(saved(word)) == word


WESTERN = ["£12", "µg/l", "12°", "é", "Ñuñoa", "ÉTÉ", "1\u00a0234", "it\u2019s", "5 €"]


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        *[(word, "cp1252") for word in WESTERN],
        *[("Москва,Казань", page) for page in ("cp1251", "koi8-r", "cp866")],
        ("Αθήνα,Πάτρα", "cp1253"),
        ("東京①,大阪です", "cp932"),
    ],
)
@pytest.mark.parametrize("repeats", [1, 200])
def test_a_code_page_is_found(saved, words, encoding, repeats):
    content = "x,town\n" + "1.5,Bonn\n" * 500 + f"2.5,{words}\n" * repeats
    assert read_text(saved(content.encode(encoding))) == content


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16-le"])
def test_a_stated_encoding_overrules_the_guess_and_leaves_utf_8_alone(saved, encoding):
    content = "x,y\n1.5,Plzeň\n2.5,Łódź\n"
    for data in (content.encode(encoding), content.encode()):
        assert read_labelled(saved(data), "y", encoding=encoding).labels.tolist() == ["Plzeň", "Łódź"]
    with pytest.raises(InputError, match="'polish' is no encoding"):
        read_table(saved(content), encoding="polish")


def test_rows_from_a_pipe_come_as_they_arrive(monkeypatch):
    reading, writing = os.pipe()
    with io.TextIOWrapper(os.fdopen(reading, "rb")) as stdin, os.fdopen(writing, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        chunks = read_chunks("-")
        pipe.write(b"a,b\n1,2\n3,")
        assert next(chunks).numbers("b").tolist() == [2]
        pipe.write(b"4\n")
        second = next(chunks)
        assert (second.numbers("b").tolist(), second.where(0)) == ([4], "standard input, line 3")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (lines(rows=[]), "no rows below its header"),
        (CLEAN + "1,Köln", "line 5: the header has 4 cells, but this line has 2"),
        (CLEAN + "1,5,Köln,2,cat\n", "line 5: the header has 4 cells, but this line has 5"),
        (CLEAN.replace("dog", '"dog'), "line 3: a quote is opened and never closed"),
        (CLEAN.replace("cat", '"cat').replace("dog", '"dog"'), "line 2: a stray quote"),
        (CLEAN.replace("mass", "width"), "more than one column called 'width'"),
        (CLEAN.replace("species", "kind"), "no column 'species'. Its columns are 'width', 'town'"),
        (CLEAN + "Total,,2507.75,\n", "line 5: this looks like a row of totals"),
        (b"\x89PNG\r\n\x1a\n\0\0", "is not text but a file of PNG"),
        (b"a,b\n\0\0", "is not text: it holds a NUL"),
        (b"%PDF-1.7\n", "PDF"),
        (b"$FL2@(#) IBM", "SPSS"),
        (b"<stata_dta><header>", "Stata"),
        (b"SQLite format 3\0", "SQLITE"),
        (bz2.compress(CLEAN.encode()), "a bz2 archive. Unpack it"),
        ("% Pets\n\n@RELATION pets\n@attribute a real\n", "ARFF"),
        (json.dumps([{"species": "cat"}], indent=1), "is JSON,"),
        (json.dumps({"species": {"0": "cat"}}), "is JSON,"),
        ('{"species": "cat"}\n{"species": "d', "line 2: this is not one whole JSON object"),
        (CLEAN.partition("\n")[2], "no column 'species'.* seems to have no header"),
        ('{"species": "\\ud83d"}', "half a character"),
        ("0,0,cat\n1,2,dog\n", "seems to have no header"),
        (lines(rows=[["cm", "name", "kg", "kind"], *ROWS]), "line 2: this looks like a second header row"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (b"PAR1 and no more", "cut short"),
        (b"PK\x03\x04 and no more", "no workbook"),
        (",".join(f"c{j}" for j in range(10_001)) + "\n1", "limit is 10,000"),
        (CLEAN.replace("dog", "d" * 100_001), "line 3: .*limit of 100,000 characters"),
        (CLEAN.replace("dog", "d" * 200_000), "line 3: .*limit of 100,000 characters"),
        (b"a" * (2**24 + 1), "a line over the limit"),
        (gzip.compress(b"a" * 2**25), "limit of 200 times its size"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_a_broken_file_is_refused_with_its_cause(saved, content, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read_labelled(saved(content), "species")
    assert "pets.csv" in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_a_header_that_begins_like_a_picture_is_a_header(saved):
    assert read_table(saved("BMI,age\n20,30\n")).names == ["BMI", "age"]


def test_a_zip_archive_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "pets", "w") as archive:
        archive.writestr("pets.csv", CLEAN)
    with pytest.raises(InputError, match=r"a zip archive\. Unpack it"):
        read_table(tmp_path / "pets")


def test_a_cell_with_a_type_is_not_guessed_again(tmp_path, saved, monkeypatch):
    rows = [[1.125, 2**60 + 1], [2.375, 7], ["3,5", "007"], ["1.250", None]]
    monkeypatch.setattr(text, "BLOCK_BYTES", 90)
    objects = read_table(saved("".join(json.dumps({"mass": mass, "id": id}) + "\n" for mass, id in rows[:3])))
    assert objects.numbers("mass").tolist() == [1.125, 2.375, 3.5]
    assert objects.text("id").to_pylist() == [str(2**60 + 1), "7", "007"]
    sheet = read_table(workbook(tmp_path / "a.xlsx", pets=[["mass", "id"], *rows]))
    assert sheet.take(np.array([3, 2, 0])).numbers("mass").tolist() == [1250, 3.5, 1.125]


def test_typed_hundreds_show_that_a_point_in_their_column_marks_thousands(tmp_path):
    path = workbook(tmp_path / "a.xlsx", pets=[["mass", "count"], ["2,5", 454], ["3,33", "2.803"]])
    assert read_table(path).numbers("count").tolist() == [454, 2803]


def test_a_half_written_json_line_comes_after_the_whole_ones(saved):
    chunks = read_chunks(saved('{"a": 1}\n{"a": 2}\n{"a": 3'))
    assert next(chunks).numbers("a").tolist() == [1, 2]
    with pytest.raises(text.UnfinishedLine, match="line 3"):
        next(chunks)


def test_a_key_that_a_json_line_lacks_is_a_gap(saved, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 12)
    table = read_table(saved('{"a": 1}\n{"b": true, "a": 2}\n\n{"b": 0}\n'))
    np.testing.assert_array_equal([table.numbers("a"), table.numbers("b")], [[1, 2, np.nan], [np.nan, 1, 0]])
    assert table.lines.tolist() == [1, 2, 4]


@pytest.mark.parametrize("name", ["pets.xls", "pets.ods"])
def test_other_spreadsheets_files(name):
    assert_is_the_table(Path(__file__).with_name(name))


def test_a_formatted_empty_cell_far_down_is_no_part_of_the_table(tmp_path):
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", pets=[HEADER, *TYPED]))
    book["pets"]["Z1048576"].font = openpyxl.styles.Font(bold=True)
    book.save(tmp_path / "a.xlsx")
    assert_is_the_table(tmp_path / "a.xlsx")


def test_a_cell_in_a_sheet_s_far_corner_is_refused_before_the_grid_is_made(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="limit of 10,000,000 cells"):
        read_table(tmp_path / "far.xlsx")


def test_a_workbook_that_unpacks_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("fieldwise.tables.formats.workbook.MAX_WORKBOOK_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2000)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read_table(tmp_path / "big.xlsx")


def test_a_table_too_long_to_hold_is_refused_but_can_be_streamed(saved, monkeypatch):
    monkeypatch.setattr("fieldwise.tables.reading.MAX_HELD_ROWS", 2)
    with pytest.raises(InputError, match="limit of 2 rows"):
        read_table(saved(CLEAN))
    assert sum(map(len, read_chunks(saved(CLEAN)))) == 3


def test_names_match_loosely_unless_that_is_ambiguous():
    assert match_name("a", ["A", "a"]) == "a"
    assert match_name("x1.5", ["x15"]) is None
    with pytest.raises(InputError, match="could mean"):
        match_name("Ab", ["ab", "AB"])


@pytest.mark.parametrize(
    "content",
    [
        "1.5\n-2\n3\n",
        "level\r\n1,5\r\n-2\r\n\r\n3",
        "1.5,-2,3",
        "1.5 -2\t3",
        "1.5, -2,\n3",
        "1,5;-2;3",
        "[1.5,-2,\n3]\n",
        "# 3 values\n1.5 # first\n-2\n3",
    ],
)
def test_a_list_of_numbers(saved, content):
    np.testing.assert_array_equal(read_numbers(saved(content)), [1.5, -2, 3])


def test_rows_of_numbers_need_evidence_that_commas_part_them(saved):
    for content in ["mark,space\n60,180\n62,61\n", "60,180,62\n61\n", "60.0,180.0\n62,61\n", "60,0;180\n62;61\n"]:
        assert read_numbers(saved(content), rows=True).tolist() == [60, 180, 62, 61]
    with pytest.raises(InputError, match="line 1: this comma could make one number or two"):
        read_numbers(saved("60,180\n62,61\n"), rows=True)


@pytest.mark.parametrize("content", ["1\n2\nthree\n", "1\n2\n0.5,0.25\n"])
def test_a_list_with_something_else_in_it_names_the_line(saved, content):
    with pytest.raises(InputError, match="line 3"):
        read_numbers(saved(content))


@pytest.mark.parametrize("stray", [";", "|", "\t"])
def test_one_column_of_texts_may_hold_another_separator(tmp_path, stray):
    texts = ["one, quoted", f"two{stray} bare", "three", "four", "five"]
    (tmp_path / "bare.csv").write_text("\n".join(["text", '"one, quoted"', *texts[1:]]))
    assert read_table(tmp_path / "bare.csv").text("text").to_pylist() == texts
