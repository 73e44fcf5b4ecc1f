"""Arrow's types and Parquet folders give what pandas gives."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from fieldwise import InputError
from fieldwise.core.inputs.partitions import take_rows
from fieldwise.features.columns import Columns, as_table
from fieldwise.tables import read_features, read_labelled, read_table
from fieldwise.tables.formats.parquet import parquet_chunks, parquet_parts

WORDS, COUNTS = ["v", None, "u"], [90, None, 5]
AS_CODES, AS_NUMBERS = [1, np.nan, 0], [90, np.nan, 5]
WAITS = [count and datetime.timedelta(seconds=count) for count in COUNTS]
TIMES = [datetime.time(0, 1, 30), None, datetime.time(0, 0, 5)]
WIDTHS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES = [
    *[
        (pa.array(WORDS, kind), AS_CODES)
        for kind in (pa.string_view(), pa.large_string(), pa.binary(), pa.binary_view())
    ],
    *[(pa.array(COUNTS, kind), AS_NUMBERS) for kind in (*WIDTHS, pa.float32(), pa.decimal256(40, 2))],
    *[(pa.array(WAITS, pa.duration(unit)), AS_NUMBERS) for unit in ("s", "ms", "us", "ns")],
    *[(pa.array(TIMES, kind), AS_NUMBERS) for kind in (pa.time32("s"), pa.time64("ns"))],
    (pa.array(np.array(AS_NUMBERS, np.float16), from_pandas=True), AS_NUMBERS),
    (pa.array([Decimal("7.125"), None, Decimal("0.1")]), [7.125, np.nan, 0.1]),
    (pa.array([2**64 - 1, None, 0], pa.uint64()), [2.0**64, np.nan, 0]),
    (pa.array([True, None, False]), AS_CODES),
    (pa.array(["90", None, "5"], pa.large_string()), AS_NUMBERS),
    (pa.array(["9", None, "5"]).dictionary_encode(), AS_CODES),
    (pa.DictionaryArray.from_arrays(pa.array([0, None, 1], "uint8"), pa.array("vu", pa.string_view())), AS_CODES),
    (pa.array([["v"], None, ["u", "v"]], pa.large_list(pa.string_view())), AS_CODES),
    (pa.array([{"a": 2}, None, {"a": 1}]), AS_CODES),
    (pa.RunEndEncodedArray.from_arrays([2, 3, 4], pa.array(WORDS, pa.string_view()))[1:], AS_CODES),
    (pc.run_end_encode(pa.array(COUNTS)), AS_NUMBERS),
]
IN_PARQUET = [
    (cells, values)
    for cells, values in TYPES
    if not str(cells.type).startswith(("run_end", "dictionary<values=string_view"))
]


def type_name(value):
    return str(getattr(value, "type", ""))


def with_others(cells):
    days = pa.array([0, 1, 2], pa.timestamp("ns", "Europe/Paris"))
    return pa.table({"a": cells, "nothing": pa.nulls(3), "day": days, "text": ["1,5", "2", "3"]})


@pytest.mark.parametrize(("cells", "values"), TYPES, ids=type_name)
def test_each_type_from_python(cells, values):
    X = with_others(cells)
    columns = Columns.learn(X)
    assert columns.left_out == {"nothing": "empty in the labelled rows", "day": "a timestamp"}
    assert_array_equal(columns.read(take_rows(X, np.array([2, 1, 0])))[::-1, 0], values)
    assert_array_equal(columns.read(as_table(X.to_batches()[0]))[:, 0], values)


@pytest.mark.parametrize(("cells", "values"), IN_PARQUET, ids=type_name)
def test_each_type_from_parquet(cells, values, tmp_path):
    X = with_others(cells).append_column("y", [["a", "b", "a"]])
    pq.write_table(pa.concat_tables([X, X.set_column(4, "y", pa.nulls(3, pa.string()))]), tmp_path / "rows")
    labelled = read_labelled(tmp_path / "rows", "y")
    columns = Columns.learn(labelled.features, kinds=labelled.kinds)
    assert labelled.left_out == {"nothing": "empty in the labelled rows", "day": "a timestamp"}
    assert_array_equal(columns.read(read_features(read_table(tmp_path / "rows"), columns))[3:, 0], values)


def test_labels_that_are_stored_as_bytes_are_text(tmp_path):
    pq.write_table(pa.table({"x": [0.5, 1.5], "y": ["niño".encode(), b"cat"]}), tmp_path / "rows")
    assert read_labelled(tmp_path / "rows", "y").labels.tolist() == ["niño", "cat"]


def test_every_part_of_a_folder_is_read_and_nothing_else(tmp_path):
    top, other = tmp_path / "top", tmp_path / "other"
    (top / "_temporary").mkdir(parents=True)
    other.mkdir()
    (top / "june").symlink_to(other)
    (top / "README.md").write_text("Rows")
    parts = [top / "000000_0", top / "b.parquet.gzip", other / "c.parquet", top / "_temporary" / "d.parquet"]
    for number, path in enumerate(parts):
        pq.write_table(pa.table({"x": [number]}), path)
    assert read_table(top).numbers("x").tolist() == [0, 1, 2]
    (top / "e.snappy.parquet").write_bytes(b"")
    with pytest.raises(InputError, match=r"e\.snappy\.parquet is not Parquet"):
        read_table(top)


def test_partition_keys_are_columns_also_for_parts_that_are_read_apart(tmp_path):
    top = tmp_path / "run=7"
    rows = pa.table({"x": [0.5, 1.5, 2.5], "town": ["Bad Ems/Lahn", "Bonn", None], "code": ["007", "1", "1"]})
    pq.write_to_dataset(rows, top, partition_cols=["town", "code"])
    assert read_table(top).cells.equals(rows)
    apart = [chunk.cells for file, part in parquet_parts(top) for chunk in parquet_chunks(file, part)]
    assert pa.concat_tables(apart).equals(rows)


def test_a_stored_index_is_no_feature(tmp_path):
    rows = pd.DataFrame({"x": [0.5, 1.5, 2.5], "y": list("aba")}, pd.Index([4, 4, 9], name="plot"))
    rows.to_parquet(tmp_path / "named")
    labelled = read_labelled(tmp_path / "named", "y")
    assert labelled.left_out == Columns.learn(pa.table(rows)).left_out == {"plot": "a stored index"}
    assert labelled.groups("plot").tolist() == [0, 0, 1]
    rows.rename_axis("__null_dask_index__").to_parquet(tmp_path / "dask")
    assert read_labelled(tmp_path / "dask", "y").features.column_names == ["x"]
