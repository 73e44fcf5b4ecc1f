"""Files of many chunks: numbers that Arrow parses as it splits, and the copy that spares a second reading."""

import csv
import io

import numpy as np
import pytest

from fieldwise.core.kernels.compiled import map_in_order
from fieldwise.errors import InputError
from fieldwise.tables import csv_text, read_chunks, read_table, spool, text
from fieldwise.tables.formats import delimited
from fieldwise.tables.spool import Spool

NUMBERS = np.random.default_rng(0).normal(0, 300, (120, 2))


def saved(folder, changes, separator=",", mark="."):
    cells = [[*(repr(number).replace(".", mark) for number in row), "007"] for row in NUMBERS.tolist()]
    lines = [separator.join(changes.get(number, row)) for number, row in enumerate([["a", "b", "id"], *cells])]
    (path := folder / "long.csv").write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture(autouse=True)
def short_blocks(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 170)
    monkeypatch.setattr(delimited, "_PIECE_BYTES", 100)
    monkeypatch.setattr(delimited, "_PIECE_LINES", 3)


@pytest.mark.parametrize(("separator", "mark"), [",.", ";,", "\t."])
@pytest.mark.parametrize(
    "row",
    [
        *([cell, "1", "x"] for cell in ("", " 5 ", "NaN", "inf", "n/a", "12%", "+3", "1.234", '"1,234"', "0x10", "a")),
        *([], ["", "", ""], ["a", "b", "id"], ["1", "2", '"two\nlines"'], ["1", "2", '"' + "1,2,3\n" * 30 + '"']),
    ],
)
def test_numbers_are_the_same_whether_or_not_they_were_ever_text(tmp_path, separator, mark, row):
    path = saved(tmp_path, {70: row}, separator, mark)
    chunks, whole = list(read_chunks(path, numbers=["A", "b"])), read_table(path)
    assert [str(kind) for kind in chunks[2].cells.schema.types] == ["double", "double", "string"]
    for name in "ab":
        for ours, theirs in zip(
            map(np.concatenate, zip(*(chunk.try_numbers(name) for chunk in chunks), strict=True)),
            whole.try_numbers(name),
            strict=True,
        ):
            np.testing.assert_array_equal(ours, theirs)
    assert whole.try_numbers("b")[0][-1] == NUMBERS[-1, 1]
    assert [line for chunk in chunks for line in chunk.lines] == whole.lines.tolist()
    assert [id for chunk in chunks for id in chunk.text("id").to_pylist()] == whole.text("id").to_pylist()


@pytest.mark.parametrize(
    ("held", "share_of_disk", "readings"), [(0, 0.5, 1), (900, 0.5, 1), (10**6, 0, 1), (900, 0, 3), (0, 0, 3)]
)
def test_a_spool_gives_the_same_chunks_again_with_or_without_room(tmp_path, monkeypatch, held, share_of_disk, readings):
    monkeypatch.setattr(spool, "_HELD_BYTES", held)
    monkeypatch.setattr(spool, "_MOST_OF_DISK", share_of_disk)
    path, opened = saved(tmp_path, {70: []}), []

    def contents(chunks):
        return [(chunk.cells.to_pydict(), chunk.rows.tolist(), chunk.where(-1)) for chunk in chunks]

    with Spool(tmp_path) as copy:
        copy.fill(lambda: opened.append(1) or read_chunks(path, numbers=["a"]))
        assert contents(copy) == contents(copy) == contents(read_chunks(path, numbers=["a"]))
    assert len(opened) == readings and list(tmp_path.iterdir()) == [path]


def test_the_rows_before_a_fault_come_first_and_then_its_error(tmp_path):
    path, sizes = saved(tmp_path, {100: ["1"] * 4}), []
    with Spool(tmp_path) as copy, pytest.raises(InputError, match="line 101"):
        copy.fill(lambda: read_chunks(path))
        for size in map_in_order(len, copy):
            sizes.append(size)
    assert 85 < sum(sizes) < 100


@pytest.mark.parametrize("others", [0, 1])
def test_written_cells_are_quoted_as_the_csv_module_does(others):
    cells, expected = ["a,b", 'say "no"', "two\nlines", "", None, " é ", "7"], io.StringIO()
    names = ['a "name", too', "b"][: 1 + others]
    csv.writer(expected, lineterminator="\n").writerows([names, *([cell] * len(names) for cell in cells)])
    assert csv_text(dict.fromkeys(names, cells)) == expected.getvalue()
