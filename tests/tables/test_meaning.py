"""What columns and labels are taken to be."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fieldwise import InputError
from fieldwise.features.columns import Columns
from fieldwise.tables import csv_text, read_features, read_labelled, read_table, write_csv
from fieldwise.tables.features import as_given

N = 24
X = [f"{n * 7 % N / 4}" for n in range(N)]


@pytest.fixture
def file(tmp_path):
    def write(name="labelled.csv", separator=",", **columns):
        rows = [columns, *zip(*columns.values(), strict=True)]
        (tmp_path / name).write_text("".join(separator.join(f'"{cell}"' for cell in row) + "\n" for row in rows))
        return tmp_path / name

    return write


def cycle(*values):
    return [values[n % len(values)] for n in range(N)]


def test_spellings_of_a_label_are_merged_and_reported(file):
    labelled = read_labelled(file(x=X, y=cycle("cat", "Cat", "cat ", "1", "1.0", "1")), "y")
    assert labelled.labels[:6].tolist() == ["cat"] * 3 + ["1"] * 3
    assert labelled.merged == {"cat": ["Cat"], "1": ["1.0"]}
    assert labelled.notes[0] == "Label 'Cat' taken as the class 'cat'."


def test_a_stop_or_full_width_letters_make_no_new_class(file):
    labelled = read_labelled(file(x=X, y=cycle("cat", "cat.", "\uff43\uff41\uff54", "dog")), "y")
    assert set(labelled.labels) == {"cat", "dog"}


@pytest.mark.parametrize("labels", [("01", "1.0", "None", "no"), ("+", "-"), ("-1", "1"), ("-2", "-1", "0")])
def test_labels_are_kept_as_typed(file, labels):
    assert read_labelled(file(x=X, y=cycle(*labels)), "y").labels.tolist() == cycle(*labels)


@pytest.mark.parametrize("doubtful", ["NA", "?", "-1", "#N/A"])
def test_a_label_that_may_mean_no_label_is_asked_about(file, doubtful):
    path = file(x=X, y=cycle("0", "1", doubtful, "", "NaN", " "))
    with pytest.raises(InputError, match=r"line 4: is .* a class.*--unlabelled"):
        read_labelled(path, "y")
    assert set(read_labelled(path, "y", unlabelled="").labels) == {"0", "1", doubtful}
    without = read_labelled(path, "y", unlabelled=doubtful)
    assert (set(without.labels), without.unlabelled_rows) == ({"0", "1"}, 16)


def test_labels_that_are_no_classes_are_refused(file):
    with pytest.raises(InputError, match="measurements"):
        read_labelled(file(x=X, y=X), "y")
    with pytest.raises(InputError, match="limit of 1,000 classes"):
        read_labelled(file(x=range(1001), y=[f"c{n}" for n in range(1001)]), "y")
    with pytest.raises(InputError, match="no row has a label"):
        read_labelled(file(x=X, y=cycle("")), "y")


def test_whole_measurements_get_a_question_that_an_option_answers(file):
    assay = np.random.default_rng(0).normal(190, 15, 200).round().astype(int)
    path = file(x=assay / 7, y=assay)
    with pytest.raises(InputError, match=r"does column 'y' hold measurements\? .* --category 'y'"):
        read_labelled(path, "y")
    assert read_labelled(path, "y", category=["Y"]).labels.tolist() == assay.astype(str).tolist()


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_labels_in_lists(tmp_path, suffix):
    def saved(*labels):
        frame, path = pd.DataFrame({"x": X, "y": cycle(*labels)}), tmp_path / f"rows.{suffix}"
        writers = {"csv": frame.to_csv, "parquet": frame.to_parquet}
        writers.get(suffix, lambda path, index: frame.to_json(path, orient="records", lines=True))(path, index=False)
        return path

    labelled = read_labelled(saved(["cat"], [], ["it's"], None), "y")
    assert (labelled.labels[:2].tolist(), labelled.unlabelled_rows) == (["cat", "it's"], N // 2)
    assert set(read_labelled(saved([1], [2]), "y").labels) == {"1", "2"}
    for several in [(["a"], ["a", "b"]), ([1], [1, 2])]:
        with pytest.raises(InputError, match=r"line \d: column 'y' has a list of several"):
            read_labelled(saved(*several), "y")


@pytest.mark.parametrize("labels", [("[0, 5]", "(5, 9]"), ("[0,4]", "[5,9]"), ("[unclear]", "a"), ("a, b", "a")])
def test_labels_that_only_look_like_lists(file, labels):
    assert read_labelled(file(x=X, y=cycle(*labels)), "y").labels.tolist() == cycle(*labels)


def test_joined_labels_get_a_question_that_an_option_answers(file):
    path = file(x=X, y=cycle("a", "b", "a;b"))
    with pytest.raises(InputError, match=r"line 4: is 'a;b' one class, or a list.* --category 'y'"):
        read_labelled(path, "y")
    assert set(read_labelled(path, "y", category=["y"]).labels) == {"a", "b", "a;b"}


def test_gap_words_leave_a_column_numeric_and_are_counted(file):
    labelled = read_labelled(file(x=["n/a", "?", "-", "#DIV/0!", "", *X[5:]], y=cycle("a", "b")), "y")
    np.testing.assert_array_equal(labelled.features["x"], [np.nan] * 5 + [float(x) for x in X[5:]])
    assert labelled.missing_marks == {"x": 4}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*X[:9], "about 5", *X[10:]], "line 11: column 'x' should hold numbers, but has 'about 5'.* --category 'x'"),
        ([f"{x} kg" for x in X], "line 2: column 'x' should hold numbers, but has '0.0 kg'"),
        ([f"1,{200 + n}" for n in range(N)], "decimals or thousands"),
    ],
)
def test_damaged_numbers_never_turn_into_categories(file, cells, message):
    path = file(x=cells, colour=cycle("red", "blue"), y=cycle("a", "b"))
    with pytest.raises(InputError, match=message):
        read_labelled(path, "y")
    assert read_labelled(path, "y", ignore=["X"]).features.column_names == ["colour"]


@pytest.mark.parametrize(
    ("separator", "other", "cell", "meaning"),
    [
        (",", "2.5", "1,234", 1234),
        (",", "2,5", "1,234", 1.234),
        (";", "2", "1,234", 1.234),
        (";", "2.5", "1.234", 1.234),
        (",", "2", "1.234", 1.234),
    ],
)
def test_other_columns_settle_a_mark_that_could_be_either(file, separator, other, cell, meaning):
    assert read_table(file(separator=separator, a=[other], b=[cell]), expect=["a"]).numbers("b") == [meaning]


@pytest.mark.parametrize(
    ("separator", "other", "cells", "meaning"),
    [
        (",", "1,2", ["7.125", "6.875"], [7.125, 6.875]),
        (",", "2", ["586", "2.665"], [586, 2.665]),
        ("\t", "2", ["7.125", "6.875"], [7.125, 6.875]),
        (";", "2,5", ["586", "2.665"], [586, 2665]),
        ("\t", "2,5", ["586", "2.665"], [586, 2665]),
        (";", "2", ["1.200.000", "2.665"], [1200000, 2665]),
        (";", "2,5", ["0.125", "2.665"], [0.125, 2.665]),
        (";", "2", ["586", "2.665"], None),
        (";", "2,5", ["7", "6.875"], None),
        (";", "2.5", ["7", "6,875"], None),
        (",", "2", ["2500", "6,875"], None),
        (",", "1,2", ["586", "2.665"], None),
    ],
)
def test_no_other_column_overrules_a_plain_reading(file, separator, other, cells, meaning):
    path = file(separator=separator, other=[other] * 2, v=cells, y="ab")
    if meaning is None:
        with pytest.raises(
            InputError, match=f"line 3: column 'v' .* '{cells[1]}'. That may mark decimals or thousands"
        ):
            read_labelled(path, "y")
    else:
        assert read_labelled(path, "y").features["v"].to_pylist() == meaning


def test_durations_are_seconds_in_the_labelled_rows_and_in_the_field(file):
    labelled = read_labelled(file(call=cycle("3:25", "0:07.5", "n/a", "1:03:25"), y=cycle("a", "b")), "y")
    columns = Columns.learn(labelled.features, kinds=labelled.kinds)
    np.testing.assert_array_equal(columns.read(labelled.features)[:4, 0], [205, 7.5, np.nan, 3805])
    assert read_features(read_table(file("field.csv", call=["75:00"])), columns)["call"].to_pylist() == [4500]
    with pytest.raises(InputError, match=r"line 3: column 'call' should hold cells such as 3:25 .* but has 'long'"):
        read_features(read_table(file("field.csv", call=["1:00", "long"])), columns)


def test_merged_categories_and_the_way_to_keep_a_column_are_reported(file):
    path = file(n=range(N), gene=cycle("AA", "aa"), soil=cycle("Clay", "Clay", "clay", "clay"), y=cycle("a", "b"))
    assert read_labelled(path, "y").notes == (
        "Spellings in 'soil' taken as one category: 'Clay' = 'clay'.",
        "To learn from a column that was left out, pass --use COL.",
    )


def test_a_date_is_a_feature_on_request(file):
    path = file(day=cycle("1970-01-02", "1970-01-01 01:00+01:00"), y=cycle("a", "b"))
    with pytest.raises(InputError, match=r"'day' is a timestamp\. .* --use COL"):
        read_labelled(path, "y")
    assert read_labelled(path, "y", use=["day"]).features["day"].to_pylist()[:2] == [86400, 0]


def test_a_repeated_id_is_offered_as_groups(file):
    path = file(patient_id=[n // 4 for n in range(N)], x=X, y=cycle("a", "b"))
    assert read_labelled(path, "y").left_out == {"patient_id": "an id that repeats, to be given as --groups"}
    assert read_labelled(path, "y", use=["patient_id"]).kinds["patient_id"] == "category"


def test_what_is_no_feature_is_left_out_with_its_reason(file):
    path = file(
        n=range(N),
        tag=[f"{n:03}-x" for n in range(N)],
        comment=[f"seen on day {n}" for n in range(N)],
        day=cycle("2024-03-01", "2024-03-02"),
        when=cycle("1/3/24 9:30 AM", "2 Mar 2024"),
        time=cycle(1709251200, 1709337600),
        visit_date=cycle(45352, 45353.5),
        orderDate=cycle(45352, 45353),
        nothing=cycle(""),
        rooms=cycle("1", "2", "3", "4", "5+"),
        x=X,
        y=cycle("a", "b"),
    )
    labelled = read_labelled(path, "y")
    columns = Columns.learn(labelled.features)
    assert columns.names == ("comment", "rooms", "x")  # no labels have judged the text
    assert columns.is_text[columns.firsts[1:]].tolist() == [True, False]
    assert {*columns.left_out, *labelled.left_out} == {
        "n",
        "tag",
        "day",
        "when",
        "time",
        "visit_date",
        "orderDate",
        "nothing",
    }


def test_a_file_and_a_frame_of_the_same_text_are_typed_alike(file):
    cells = {
        "soil": cycle("clay", "NA", "sand", "none"),
        "share": cycle("12%", "$3", "n/a", "1.234,5"),
        "day": cycle("2024-03-01", "2 Mar 2024"),
        "tag": [f"{n * 7 % N:03}" for n in range(N)],
    }
    labelled, frame = read_labelled(file(**cells, y=cycle("a", "b")), "y"), pa.table(cells)
    from_file, from_frame = Columns.learn(labelled.features, kinds=labelled.kinds), Columns.learn(frame)
    assert labelled.kinds == {"soil": "category", "share": "number"}
    assert labelled.left_out == from_frame.left_out == {"day": "a timestamp", "tag": "a row number or id"}
    for values in (from_file.read(labelled.features), from_frame.read(frame)):
        np.testing.assert_array_equal(values[:4], [[0, 0.12], [np.nan, 3], [2, np.nan], [1, 1234.5]])
    with pytest.raises(InputError, match="should hold numbers, but has '0 kg'"):
        Columns.learn(pa.table({"mass": [f"{n} kg" for n in range(N)]}))


def test_options_overrule_a_column_s_kind(file):
    path = file(n=range(N), zip=cycle("01067", "10115"), x=X, y=cycle("a", "b"))
    labelled = read_labelled(path, "y", category=["ZIP"], use=["n"])
    assert labelled.kinds == {"n": "number", "zip": "category", "x": "number"}
    assert Columns.learn(labelled.features, kinds=labelled.kinds).categories == (None, ("01067", "10115"), None)
    with pytest.raises(InputError, match="'y' is the label, so it cannot be given to --use"):
        read_labelled(path, "y", use=["y"])


def test_a_row_number_is_seen_also_where_only_some_rows_have_a_label(file):
    path = file(n=range(N), tag=[f"{n * 7 % N:03}" for n in range(N)], x=X, y=cycle("a", "b", ""))
    assert read_labelled(path, "y").left_out == dict.fromkeys(["n", "tag"], "a row number or id")


def test_the_rows_that_an_earlier_model_was_given_are_found_again(file):
    notes, ids = [f"note {n}" for n in range(N)], [n * 7.0 % N for n in range(N)]
    given = {"day": pa.nulls(N, pa.timestamp("s")), "note": notes, "id": ids, "x": list(map(float, X))}
    table = read_table(file(day=cycle("2024-03-01"), note=notes, id=ids, x=X))
    columns = Columns.learn(pa.table(given | {"day": cycle("2024-03-01")}))
    assert csv_text(as_given(table, columns)) == csv_text(given)


@pytest.fixture
def columns(file):
    return Columns.learn(read_labelled(file(x=X, colour=cycle("red", "blue"), y=cycle("a", "b")), "y").features)


def test_field_columns_are_matched_by_name_and_read_with_the_labelled_types(file, columns):
    field = read_table(file("field.csv", Colour=["7", "NA", "Red"], extra="abc", X=["1", "2", ""]))
    np.testing.assert_array_equal(columns.read(read_features(field, columns)), [[1, -1], [2, np.nan], [np.nan, 1]])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"x": ["1", "high"], "colour": ["red", "red"]}, r"field.csv, line 3: column 'x' .* has 'high'"),
        ({"x": ["1", "2"], "colour": ["0.3", "4"]}, r"field.csv, line 2: column 'colour' holds numbers such as '0.3'"),
        ({"x": ["1", "2"], "z": ["1", "2"]}, "field.csv lacks the labelled rows' column 'colour'"),
    ],
)
def test_a_field_column_of_another_kind_is_an_error_that_says_where(file, columns, cells, message):
    with pytest.raises(InputError, match=message):
        read_features(read_table(file("field.csv", **cells)), columns)


def test_written_text_is_no_formula_and_reads_back_unchanged(tmp_path):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "'=quoted", "<script>", "007", "-1", "-", 'a,"b"\nc', "é"]
    write_csv(tmp_path / "out.csv", {"=name": texts, "n": np.arange(len(texts))})
    written = (tmp_path / "out.csv").read_text(encoding="utf-8")
    assert written.startswith("\ufeff'=name,n\n'=1+1,0\n'+A1,1\n'-2+3,2\n'@SUM(A1),3\n''=quoted,4\n")
    assert read_table(tmp_path / "out.csv").text("=name").to_pylist() == texts
