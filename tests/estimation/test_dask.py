"""On a cluster of worker processes, the estimators give what one process gives."""

import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from fieldwise.classifiers import (
    AdaptiveNeighbours,
    BhattacharyyaSelector,
    GaussianClassifier,
    SelfCorrectingClassifier,
)
from fieldwise.core.inputs.partitions import is_partitioned
from fieldwise.estimation import Mixture, NormalEstimator

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

RNG = np.random.default_rng(0)
Y = RNG.integers(3, size=900)
X = RNG.gamma(3, size=(900, 3)) + 6 * np.eye(3)[Y]
WEIGHTS = RNG.integers(0, 3, 900).astype(float)


def test_a_mixture_from_an_array(dask_client):
    gapped = np.where(RNG.random(X.shape) < 0.02, np.nan, X)
    array, model = da.from_array(gapped, chunks=(400, 2)), Mixture(3, max_iter=3, tol=0)
    alone, spread = (
        clone(model).fit(gapped, sample_weight=WEIGHTS),
        model.fit(array, sample_weight=da.from_array(WEIGHTS)),
    )
    assert_allclose(spread.objectives_, alone.objectives_, rtol=1e-10)
    assert_allclose(spread.covariances_, alone.covariances_, rtol=1e-9)
    assert is_partitioned(spread.predict_proba(array))
    assert_allclose(spread.predict_proba(array).compute(), alone.predict_proba(gapped), atol=1e-9)


@pytest.mark.parametrize("adaptation", ["auto", "em"])
def test_a_classifier_from_a_frame(dask_client, adaptation):
    table = pd.DataFrame(X, columns=list("abc")).assign(
        label=[None if row % 9 else "xyz"[k] for row, k in enumerate(Y)]
    )
    frame, model = dd.from_pandas(table, npartitions=3), GaussianClassifier(adaptation=adaptation, max_iter=3)
    alone, spread = clone(model).fit(table[list("abc")], table.label), model.fit(frame[list("abc")], frame.label)
    assert_allclose(spread.predict_proba(frame[list("cab")]).compute(), alone.predict_proba(table), atol=1e-9)
    assert_array_equal(spread.predict(frame).compute(), alone.predict(table))


def test_the_other_estimators():
    array, labels = da.from_array(X, chunks=400), da.from_array(Y, chunks=250)
    assert_allclose(NormalEstimator().fit(array).variances_, X.var(axis=0))
    selector = BhattacharyyaSelector(2).fit(array, labels)
    assert_array_equal(selector.transform(array).compute(), BhattacharyyaSelector(2).fit(X, Y).transform(X))
    for model in (SelfCorrectingClassifier(rounds=1), AdaptiveNeighbours()):
        expected = clone(model).fit(X[:90], Y[:90]).adapt(X).predict(X)
        assert_array_equal(model.fit(X[:90], Y[:90]).adapt(array).predict(array).compute(), expected)


def test_a_worker_that_dies_midway_changes_nothing(doomed_client, tmp_path):
    def read(block, block_id=None):
        """The fourth reading of the first partition ends its own worker. By then EM is under way."""
        if block_id == (0, 0):
            with (tmp_path / "readers").open("a") as file:
                print(os.getpid(), file=file)
            if len((tmp_path / "readers").read_text().split()) == 4:
                os._exit(1)
        return block

    model = Mixture(3, max_iter=4, tol=0)
    alone = clone(model).fit(X, sample_weight=WEIGHTS + 1)
    model.fit(da.from_array(X, chunks=(300, 3)).map_blocks(read, meta=X[:0]), sample_weight=WEIGHTS + 1)
    readers = (tmp_path / "readers").read_text().split()
    assert len(readers) > 5 and readers[3] not in readers[4:]
    assert_allclose(model.covariances_, alone.covariances_, rtol=1e-9)
