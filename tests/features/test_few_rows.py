"""A few rows are read cell by cell, and must come out as they do among many."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fieldwise import InputError
from fieldwise.features.columns import Columns

LABELLED = {
    "size": [1.5, 2.5, 4.0, 0.5] * 5,
    "colour": ["red", "Blue", "none", "red"] * 5,
    "code": ["1", "2", "A", str(2**53 + 1)] * 5,
}
FIELDS = [
    {"size": [1.5, None, np.inf, -1e308], "colour": ["RED ", None, "NA", "none"], "code": ["1.0", " ", "a", "9"]},
    {"size": [1, 2, None, 2**60], "colour": ["green", "blue", "", "?"], "code": [1, 2, 3, 2**53 + 1]},
    {"size": [True, False, True, True], "colour": [None] * 4, "code": [1.0, 2.5, None, 2.0]},
    {"size": ["1.5", "n/a", "12%", None], "colour": ["red"] * 4, "code": [True, False, True, True]},
    {"size": np.float32([0.1, 2, 3, np.nan]), "colour": ["red"] * 4, "code": np.int8([1, 2, 3, 4])},
    {"size": [Decimal("0.1")] * 4, "colour": ["red"] * 4, "code": [datetime.date(2024, 1, 1)] * 4},
    {"size": [datetime.timedelta(seconds=1.5)] * 4, "colour": ["red"] * 4, "code": ["A"] * 4},
]


@pytest.fixture(scope="module")
def columns():
    return Columns.learn(pd.DataFrame(LABELLED), kinds={"code": "category"})


@pytest.mark.parametrize("cells", FIELDS)
def test_each_row_alone_is_read_as_among_many(columns, table, cells):
    field = table({name: each * 99 if isinstance(each, list) else np.tile(each, 99) for name, each in cells.items()})
    many = columns.read(field)
    assert_array_equal(np.vstack([columns.read(field[row : row + 1]) for row in range(4)]), many[:4])
    assert_array_equal(columns.read(field[:4]), many[:4])


def test_a_long_code_beside_a_fraction_keeps_its_digits():
    rows = pd.DataFrame({"size": [0.5, 1.5] * 10, "code": [2**53, 2**53 + 1] * 10})
    assert_array_equal(Columns.learn(rows, kinds={"code": "category"}).read(rows[1:2]), [[1.5, 1]])


def test_columns_are_found_by_name(columns):
    row = pd.DataFrame(LABELLED)[1:2]
    assert_array_equal(columns.read(row.assign(note="x").iloc[:, ::-1]), [[2.5, 0, 1]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: row.assign(size="big"), "should hold numbers"),
        (lambda row: row.assign(colour=3), "holds numbers such as 3"),
        (lambda row: row.drop(columns="code"), "lack the labelled rows' column 'code'"),
        (lambda row: pd.concat([row, row[["size"]]], axis=1), "Several columns are called 'size'"),
        (lambda row: row.to_numpy()[:, :2], "X has 2 features"),
    ],
)
def test_one_bad_row_gets_the_usual_message(columns, change, message):
    with pytest.raises(InputError, match=message):
        columns.read(change(pd.DataFrame(LABELLED)[:1]))


@pytest.mark.parametrize("kind", ["category", "string[python]", "string[pyarrow]", object])
def test_any_type_of_pandas_text(columns, kind):
    rows = pd.DataFrame(FIELDS[0]).astype({"colour": kind, "size": "Float64"})
    assert_array_equal(columns.read(rows), columns.read(pd.concat([rows] * 99))[:4])


@pytest.mark.parametrize("kind", ["m8[ns]", "M8[ns]"])
def test_times_are_not_taken_for_their_nanoseconds(kind):
    rows = pd.DataFrame({"wait": np.arange(20).astype(kind)})
    columns = Columns.learn(pd.DataFrame({"wait": np.arange(20) / 3}))
    if kind == "M8[ns]":
        with pytest.raises(InputError, match="should hold numbers"):
            columns.read(rows[:2])
    else:
        assert_array_equal(columns.read(rows[:2]), columns.read(rows)[:2])
