"""Tables of every kind become the same matrix of values."""

import datetime
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from fieldwise import FieldClassifier, InputError, load
from fieldwise.core.inputs import cells
from fieldwise.features.columns import Columns
from fieldwise.features.kinds import category as module
from fieldwise.features.kinds.category import UNKNOWN, Category
from fieldwise.features.kinds.choice import KINDS

NAN = np.nan
DAY = datetime.datetime(2024, 5, 1)


def read(X):
    return Columns.learn(X).read(X)


def test_numbers_text_truth_and_gaps(table):
    X = table({"a": [1.5, None, 3.0], "b": ["y", "x", None], "c": [True, None, False], "d": [1, 2, None]})
    assert_array_equal(read(X), [[1.5, 1, 1, 1], [NAN, 0, NAN, 2], [3, NAN, 0, NAN]])


def test_spellings_of_a_category_and_unknown_ones(table):
    columns = Columns.learn(table({"soil": ["Clay", "clay ", "sand", " "]}))
    assert columns.categories == (("Clay", "sand"),)
    assert_array_equal(columns.read(table({"soil": ["SAND", "peat", "", " clay"]}))[:, 0], [1, UNKNOWN, NAN, 0])


def test_a_word_for_no_value_is_a_gap_unless_the_model_was_saved_without_such_words(table):
    X = table({"region": ["EU", "NA", "?"]})
    columns = Columns.learn(X)
    assert_array_equal(columns.read(X)[:, 0], [0, NAN, NAN])
    assert_array_equal(replace(columns, kinds=(Category(("EU", "NA"), gaps=()),)).read(X)[:, 0], [0, 1, UNKNOWN])


def test_marks_for_no_value_and_infinity_are_gaps(table):
    X = table({"a": ["1.5", "n/a", "?", "#DIV/0!"], "b": [1.0, np.inf, np.finfo(float).min, 2.0]})
    assert_array_equal(read(X), [[1.5, 1], [NAN, NAN], [NAN, NAN], [NAN, 2]])


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.Series(["b", None, "a"], dtype=pd.CategoricalDtype(["unused", "b", "a"])), [1, NAN, 0]),
        (pd.Series([30, None, 10], dtype="Int64").astype("category"), [1, NAN, 0]),
        (pd.Series(pd.cut([7, NAN, 1], [0, 5, 9])), [1, NAN, 0]),
        (pd.Series(["b", pd.NA, "a"], dtype="string[python]"), [1, NAN, 0]),
        (pd.Series(["b", None, "a"], dtype=pd.ArrowDtype(pa.string())), [1, NAN, 0]),
        (pd.Series(["b", NAN, 7], dtype=object), [1, NAN, 0]),
        (pd.Series(["2", pd.NA, 7.5], dtype=object), [2, NAN, 7.5]),
        (pd.Series([*["b"] * 200, 7], dtype=object), [*[1] * 200, 0]),
        (pd.Series([Decimal("1.5"), None]), [1.5, NAN]),
        (pd.Series(pd.to_timedelta(["1min", None])), [60, NAN]),
        (pd.Series(pd.arrays.SparseArray([0.0, 2.0])), [0, 2]),
        (pl.Series(["b", None, "a"], dtype=pl.Categorical), [1, NAN, 0]),
        (pl.Series(["b", None, "a"], dtype=pl.Enum(["unused", "b", "a"])), [1, NAN, 0]),
        (pl.Series([Decimal("1.5"), None]), [1.5, NAN]),
        (pl.Series([datetime.timedelta(minutes=1), None]), [60, NAN]),
        (pa.chunked_array([pa.array(part).dictionary_encode() for part in (["b", None], ["a"])]), [1, NAN, 0]),
        (pa.array([2**60 + 1, None]), [2.0**60, NAN]),
    ],
    ids=lambda value: "" if isinstance(value, list) else str(getattr(value, "dtype", None) or value.type),
)
def test_each_type_of_column(column, expected):
    make = {pd.Series: pd.DataFrame, pl.Series: pl.DataFrame}.get(type(column), pa.table)
    assert_array_equal(read(make({"a": column}))[:, 0], expected)


def test_lists_masked_arrays_and_lazy_frames():
    assert_array_equal(read([[1, "b"], [None, "a"]]), [[1, 1], [NAN, 0]])
    assert_array_equal(read(np.ma.masked_equal([[1, -99], [3, 4]], -99)), [[1, NAN], [3, 4]])
    assert_array_equal(read(pl.LazyFrame({"a": [1, 2]})), [[1], [2]])


def test_text_is_looked_at_once_for_each_different_cell(frame, monkeypatch):
    X = frame({"soil": ["clay", "sand", None] * 1000, "wet": [True, False, False] * 1000})
    columns, calls = Columns.learn(X), []
    monkeypatch.setattr(module, "is_missing", lambda cell: calls.append(cell) or cells.is_missing(cell))
    monkeypatch.setattr(cells, "as_cells", None)
    assert_array_equal(columns.read(X)[-3:], [[0, 1], [1, 0], [NAN, 0]])
    assert len(calls) == 3


def test_what_is_no_feature_is_left_out_with_its_reason(frame):
    ages = [31, 52, 47, 66, 23, 38, 71, 29, 44, 58, 35, 60]
    X = {
        "line": list(range(5, 17)),
        "patient_id": ages,
        "body mass index": ages,
        "note": [f"seen by nurse {age}" for age in ages],
        "when": [DAY + datetime.timedelta(hours=age) for age in ages],
        "day": [DAY.date()] * 12,
        "remark": [None] * 12,
    }
    assert Columns.learn(frame(X)).names == ("body mass index", "note")  # no labels have judged the text
    columns = Columns.learn(frame(X), labels=np.greater(ages, 45).astype(int))
    assert columns.names == ("body mass index",)
    assert columns.left_out == {
        "line": "a row number or id",
        "patient_id": "a row number or id",
        "note": "free text that does not help on held-out labels",
        "when": "a timestamp",
        "day": "a timestamp",
        "remark": "empty in the labelled rows",
    }
    assert columns.read(frame({"remark": ["late"], "body mass index": [20]})).tolist() == [[20]]


def kind_of(name, cells, labels=None):
    """The column's kind, or why it is left out."""
    columns = Columns.learn(pd.DataFrame({name: cells, "x": 0.5}), labels)
    return columns.left_out.get(name) or columns.kinds[0].name


RNG = np.random.default_rng(0)
SCATTERED = RNG.permutation(900)[:40]
IN_RUNS = np.arange(120) // 10
CLOCKS = [f"{minutes // 60}:{minutes % 60:02}" for minutes in SCATTERED]
GROUPS = "an id that repeats, to be given as `groups`"


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("NO", SCATTERED, "number"),
        ("NO", np.sort(SCATTERED), "a row number or id"),
        ("No", SCATTERED, "a row number or id"),
        ("id", [*SCATTERED, None], "a row number or id"),
        ("acid", IN_RUNS, "number"),
        ("call", CLOCKS, "duration"),
        ("lap_time", CLOCKS, "duration"),
        ("start_time", CLOCKS, "a timestamp"),
        ("logged", [CLOCKS[i] for i in np.argsort(SCATTERED)], "a timestamp"),
        ("seen", [f"{clock} PM" for clock in CLOCKS], "a timestamp"),
        ("Unnamed: 0", [*range(20), *range(20)], "a stored index"),
        ("__null_dask_index__", [*range(20), *range(20)], "a stored index"),
        ("patient_id", RNG.permutation(IN_RUNS), GROUPS),
        ("SubjectNo", [f"S{number}" for number in IN_RUNS], GROUPS),
        ("plot_id", RNG.permutation(np.arange(120) // 3), GROUPS),
        ("shop_id", RNG.integers(300, size=3000), "category"),
        ("boat", [*map(str, range(1, 17))] * 5 + [*"ABCD", "5 7"], "category"),
        ("chromosome", [*range(1, 23), "X", "Y", "MT"], "an id or free text"),
        ("chromosome", [*range(1, 23), "X", "Y", "MT"] * 2, "category"),
        ("diagnosis", [*(f"250.{n}" for n in range(10, 30)), "V57", "E885"] * 3, "category"),
        ("rooms", ["1", "2", "1,2", "2,3", "3", "1,2,3"] * 4, "category"),
        ("rooms", [[1], [1, 2], None] * 4, "category"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_a_column_is_taken_for(name, cells, expected):
    assert kind_of(name, cells) == expected


def test_an_id_whose_rows_were_recorded_together_with_one_label_marks_groups():
    assert kind_of("take_id", IN_RUNS, IN_RUNS % 2) == GROUPS
    assert kind_of("take_id", IN_RUNS, np.arange(120) % 2) == "category"


@pytest.mark.parametrize("strays", [["ND", "BDL"], ["5K", "12K"], ["x"], ["0.5", *["<0.1"] * 30]])
def test_words_among_counts_are_no_codes(strays):
    with pytest.raises(InputError, match=r"should hold numbers.*kinds=\{'a': 'category'\}"):
        kind_of("a", [*map(str, SCATTERED), *strays])


def test_spellings_are_kept_apart_where_the_labels_differ_and_a_merge_is_reported(frame):
    X = frame({"gene": ["AA", "Aa", "aa", "aa"] * 6, "soil": ["Clay", "clay", "clay", "Clay"] * 6})
    columns = Columns.learn(X, np.array([0, 0, 1, 1] * 6))
    assert columns.categories == (("AA", "Aa", "aa"), ("Clay",))
    assert columns.notes == ("Spellings in 'soil' taken as one category: 'Clay' = 'clay'.",)
    assert columns.read(frame({"gene": ["aa ", "aA"], "soil": ["CLAY", "clay"]})).tolist() == [[2, 0], [UNKNOWN, 0]]


def test_a_full_stop_or_full_width_letters_make_no_new_category_unless_the_labels_say_so(frame):
    X = frame({"grade": ["B", "B", "B.", "B."] * 6, "soil": ["Clay", "clay.", "Sand Inc.", "Clay"] * 6})
    columns = Columns.learn(X, np.array([0, 1, 0, 1] * 3 + [1, 0, 1, 0] * 3))
    assert columns.categories == (("B",), ("Clay", "Sand Inc."))
    columns = Columns.learn(X, np.array([0, 0, 1, 1] * 6))
    assert columns.categories == (("B", "B."), ("Clay", "Sand Inc."))
    field = frame({"grade": ["b.", "\uff22", "B.."], "soil": ["\uff43\uff4c\uff41\uff59", "sand inc", "CLAY. "]})
    assert columns.read(field).tolist() == [[1, 0], [0, 1], [UNKNOWN, 0]]


def test_one_row_is_read_with_the_labelled_rows_decimal_mark(table):
    for labelled, expected in [("1.020,5", 1234), ("1,020.5", 1.234), ("0.5", 1.234)]:
        assert Columns.learn(table({"a": [labelled, "3"]})).read(table({"a": ["1.234"]})).item() == expected


def test_a_number_among_text_is_not_guessed_again():
    assert read(pd.DataFrame({"a": [1.125, "3,5", datetime.timedelta(minutes=1)]}))[:, 0].tolist() == [1.125, 3.5, 60]


def test_every_kind_is_saved_with_its_model(tmp_path):
    cells = {"mass": ["1.020,5", "3"], "gene": ["AA", "aa"], "call": ["3:25", "0:07"], "day": [DAY, DAY.replace(day=2)]}
    cells["note"] = ["wet all week", "dry since May"]
    X = pd.concat([pd.DataFrame(cells | {"soil": "clay"})] * 6).assign(soil=["Clay"] * 6 + ["clay"] * 6)
    model = FieldClassifier(kinds={"day": "timestamp", "note": "text"}).fit(X, [0, 1] * 6)
    model.save(tmp_path / "model")
    assert {kind.name for kind in model.columns_.kinds} == set(KINDS) - {"image"}
    assert load(tmp_path / "model").columns_ == model.columns_


def test_a_stated_kind_overrules_the_rules(frame):
    X = frame({"zip": [10115, 80331, 10115], "id": [3, 1, 2], "x": [0.5, 1.5, 2.5]})
    columns = Columns.learn(X, kinds={"zip": "category", "id": "number"})
    assert columns.categories == ((10115, 80331), None, None)
    assert columns.read(X).tolist() == [[0, 3, 0.5], [1, 1, 1.5], [0, 2, 2.5]]
    with pytest.raises(InputError, match="names the column 'zap'"):
        Columns.learn(X, kinds={"zap": "category"})
    with pytest.raises(InputError, match="'words' is no kind of column"):
        Columns.learn(X, kinds={"zip": "words"})


def test_an_id_is_left_out_however_few_the_rows():
    assert Columns.learn(pd.DataFrame({"id": [4, 9], "size": [1, 2]})).names == ("size",)


def test_columns_are_matched_by_name(frame):
    columns = Columns.learn(frame({"a": [1, 2], "b": ["x", "y"], "c": [5, 7]}))
    assert columns.read(frame({"c": [9], "extra": ["?"], "b": ["y"], "a": [3]})).tolist() == [[3, 1, 9]]
    with pytest.raises(InputError, match="lack the labelled rows' column 'b'"):
        columns.read(frame({"a": [1], "c": [2]}))


def test_names_that_are_not_text_are_names_too():
    X = pd.DataFrame([[1.0, "x", 3.0], [4.0, "y", 6.0]], columns=[2, 0, 1])
    assert_array_equal(Columns.learn(X).read(X[[0, 1, 2]]), [[1, 0, 3], [4, 1, 6]])
    X.columns = pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)])
    assert_array_equal(Columns.learn(X).read(X.iloc[:, ::-1]), [[1, 0, 3], [4, 1, 6]])


def test_text_among_numbers_is_named(table):
    numbers = [str(number / 7) for number in range(20)]
    with pytest.raises(InputError, match=r"should hold numbers, but has '<0\.1'"):
        Columns.learn(table({"a": [*numbers, "<0.1"], "b": [1.0] * 21}))
    with pytest.raises(InputError, match="should hold numbers, but has 'high'"):
        Columns.learn(table({"a": numbers})).read(table({"a": ["1", "high"]}))


def test_numbers_in_place_of_words_are_named(table):
    with pytest.raises(InputError, match=r"holds numbers such as 1, .* such as 'f'"):
        Columns.learn(table({"sex": ["f", "m"]})).read(table({"sex": [1, 1]}))


def test_codes_are_categories_however_the_field_types_them(table):
    columns = Columns.learn(table({"rooms": ["1", "2", "5+"]}))
    assert columns.read(table({"rooms": [2.0, 1.0]}))[:, 0].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([], "no rows"),
        (pd.DataFrame({"a": []}), "no rows"),
        (pd.DataFrame(index=[0, 1]), "No column can serve"),
        (pd.DataFrame({"when": [DAY]}), "No column can serve as a feature: 'when' is a timestamp"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "Several columns are called 'a'"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), "Several columns are called '1'"),
        (np.zeros((2, 10_001)), "the limit is 10,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(X, message):
    with pytest.raises(InputError, match=message):
        Columns.learn(X)


def test_writing_gives_back_what_was_read(table):
    X = table({"a": [1.5, None, 3.0], "b": ["y", "x", None]})
    columns = Columns.learn(X)
    written = columns.write(columns.read(X))
    assert type(written) is type(X)
    assert_array_equal(columns.read(written), columns.read(X))
