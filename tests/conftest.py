"""Fixtures that several packages' tests share."""

import gc
import pickle
import sys
from contextlib import contextmanager, suppress
from functools import lru_cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fieldwise.frozen.experts.forest import Forest
from fieldwise.frozen.experts.kernel_ridge import Kernel

CROPS = np.array(["barley", "oats", "wheat", "rye"])
CENTRES = np.array([[0, 0, 1], [4, 0, 0], [0, 4, 2], [9, 9, -6]])


def pytest_configure():
    gc.set_threshold(50_000)  # as the command does; at Python's own rate, collecting takes 2% of the time


def _as_array(columns):
    cells = [np.array(column, dtype=object if isinstance(column, list) else None) for column in columns.values()]
    return np.column_stack([column.astype(object) if column.dtype.kind == "U" else column for column in cells])


def _as_pandas(columns):
    frame = pd.DataFrame(columns)
    return frame.set_axis(7 * np.arange(len(frame))[::-1] // 2)


TABLES = {
    "array": _as_array,
    "pandas": _as_pandas,
    "nullable": lambda columns: _as_pandas(columns).convert_dtypes(),
    "polars": pl.DataFrame,
    "arrow": pa.table,
}


@pytest.fixture(params=list(TABLES))
def table(request):
    """Makes each kind of table that users bring from a dict of columns."""
    return TABLES[request.param]


@pytest.fixture(params=[kind for kind in TABLES if kind != "array"])
def frame(request):
    """Like `table`, for the kinds whose columns have names."""
    return TABLES[request.param]


@pytest.fixture(scope="session")
def crops():
    """Draws rows of three crops that overlap a little, as a dict of columns and the labels. Rye comes only if asked."""

    def draw(n, seed=0, *, kinds=(0, 1, 2), spread=1.0, drift=0.0):
        rng = np.random.default_rng(seed)
        codes = np.resize(kinds, n)
        numbers = CENTRES[codes] + spread * rng.standard_normal((n, 3)) + drift
        soil = np.array(["clay", "loam", "sand"])[np.where(rng.random(n) < 0.5, codes % 3, rng.integers(0, 3, n))]
        return dict(zip(["height", "weight", "damp"], numbers.T.copy(), strict=True)) | {"soil": soil.tolist()}, CROPS[
            codes
        ]

    return draw


@pytest.fixture(scope="session")
def crop_frame(crops):
    """Like `crops`, with the rows as a pandas frame."""

    def draw(*args, **options):
        columns, labels = crops(*args, **options)
        return pd.DataFrame(columns), labels

    return draw


def _remembering(fit):
    @lru_cache(256)
    def fit_once(pickled):
        args, options = pickle.loads(pickled)
        return fit(*args, **options)

    return lambda *args, **options: fit_once(pickle.dumps((args, options)))


_SHARED_FITS = {expert: _remembering(expert.fit) for expert in (Forest, Kernel)}


@pytest.fixture
def shared_fits(monkeypatch):
    """Fit an expert to the same arrays only once. That a second fit would be the same is for tests/frozen to show."""
    for expert, fit in _SHARED_FITS.items():
        monkeypatch.setattr(expert, "fit", staticmethod(fit))


def _fork_workers():
    """From a process that has imported the large libraries, which each would take seconds over. It has no fieldwise."""
    import multiprocessing.forkserver

    import dask

    dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"})
    multiprocessing.set_forkserver_preload(["distributed", "dask.dataframe", "numba", "sklearn.cluster", "pytest"])
    multiprocessing.forkserver.ensure_running()


@contextmanager
def cluster_client():
    """A client of two worker processes on loopback, which nothing uses unless it is asked to."""
    distributed = pytest.importorskip("distributed")
    if sys.platform == "linux":
        _fork_workers()
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    try:
        with distributed.Client(cluster, set_as_default=False) as client:
            yield client
    finally:
        with suppress(TimeoutError):  # an older Dask never ends once a worker was killed
            cluster.close(timeout=10)


@contextmanager
def as_scheduler(client):
    import dask

    with client.as_current(), dask.config.set(scheduler=client):
        yield client


@pytest.fixture(scope="session")
def dask_cluster():
    with cluster_client() as client:
        yield client


@pytest.fixture
def dask_client(dask_cluster):
    """The client that the tests share, as Dask's scheduler for the length of a test."""
    with as_scheduler(dask_cluster):
        yield dask_cluster


@pytest.fixture
def doomed_client():
    """The same on a cluster of its own, for a test that kills a worker: that one may not come back."""
    with cluster_client() as client, as_scheduler(client):
        yield client
