"""Fixtures that several packages' tests share."""

from contextlib import contextmanager

import pytest


@contextmanager
def cluster_client():
    """A client of two worker processes on loopback, which nothing uses unless it is asked to."""
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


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
