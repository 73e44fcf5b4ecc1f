"""Fixtures that several packages' tests share."""

import pytest


@pytest.fixture(scope="session")
def dask_cluster():
    """A client of two worker processes on loopback, which nothing uses unless it is asked to."""
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def dask_client(dask_cluster):
    """The session's one client, as Dask's scheduler for the length of a test."""
    import dask

    dask_cluster.wait_for_workers(2, timeout=120)
    with dask_cluster.as_current(), dask.config.set(scheduler=dask_cluster):
        yield dask_cluster
