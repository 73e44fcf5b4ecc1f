import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fieldwise.core.inputs.partitions import (
    is_partitioned,
    map_partitions,
    map_rows,
    partition_sizes,
    sample_positions,
    take_rows,
)

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

VALUES = np.arange(300.0).reshape(100, 3)
FRAME = pd.DataFrame(VALUES, columns=list("abc"), index=np.arange(100) + 7)


def partitioned():
    padded = dd.from_pandas(pd.concat([FRAME.iloc[:60].set_axis(range(-60, 0)) - 1000, FRAME]), npartitions=7)
    thinned = padded[padded.a >= 0]  # its first partitions are empty
    return [da.from_array(VALUES, chunks=(33, 2)), thinned, thinned.to_dask_array()]


def sample_rows(table, size, seed):
    return take_rows(table, sample_positions(sum(partition_sizes(table)), size, seed))


@pytest.mark.parametrize("size", [0, 1, 20, 500])
def test_the_sample_is_the_same_however_the_rows_are_held(size):
    expected = sample_rows(VALUES, size, seed=3)
    assert len(np.unique(expected[:, 0])) == min(size, 100)
    for table in [FRAME, pl.from_pandas(FRAME), *partitioned()]:
        assert_array_equal(np.asarray(sample_rows(table, size, seed=3)), expected)


def test_rows_are_mapped_lazily_and_in_order():
    for table in partitioned():
        assert sum(map_partitions(len, table)) == 100
        result = map_rows(lambda part: np.asarray(part)[:, :2] + np.asarray(part).max() * 0, table, np.empty((0, 2)))
        assert is_partitioned(result)
        assert_array_equal(result.compute(), VALUES[:, :2])


def test_partitions_are_mapped_on_the_workers(dask_client):
    import os

    assert os.getpid() not in map_partitions(lambda _: os.getpid(), da.from_array(VALUES, chunks=25))
