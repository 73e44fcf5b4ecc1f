"""Dask arrays and frames give what one process gives."""

import os
import signal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fieldwise import FieldClassifier

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")


@pytest.fixture(params=["array", "frame"])
def tables(request, crop_frame):
    """The same rows in memory and in partitions, one of them empty; and their labels, which most of them lack."""
    X, truth = crop_frame(150, drift=np.where(np.arange(150) < 45, 0, 2)[:, None])
    if request.param == "array":
        X = X.iloc[:, :3].to_numpy()
        parts = da.from_array(X, chunks=((70, 0, 80), (2, 1)))
    else:
        X.index += 1000
        parts = dd.concat([dd.from_pandas(part, npartitions=1) for part in (X[:70], X[:0], X[70:])])
    return X, parts, np.where(np.arange(150) < 45, truth, None), truth


def test_partitions_change_nothing(tables, dask_client):
    X, parts, y, truth = tables
    here, there = FieldClassifier(max_error=0.02).fit(X, y), FieldClassifier(max_error=0.02).fit(parts, y)
    assert_allclose(there.predict_proba(parts).compute(), here.predict_proba(X), atol=1e-5)
    there.adapt(parts), here.adapt(X)
    assert_array_equal(there.predict(parts).compute(), here.predict(X))
    found, expected = pd.DataFrame(there.decide(parts).compute()), pd.DataFrame(here.decide(X))
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-5)
    assert_array_equal(there.ask(parts, 5), here.ask(X, 5))
    assert_array_equal(there.draw_audit(parts, 5), here.draw_audit(X, 5))
    assert there.forecast(parts, audit=y).accuracy == pytest.approx(here.forecast(X, audit=y).accuracy, abs=1e-4)
    assert there.score(parts, truth) == here.score(X, truth)


def test_a_lazy_result_is_that_of_the_model_when_it_was_asked(tables):
    X, parts, y, _ = tables
    model = FieldClassifier().fit(X[:45], y[:45])
    expected, predicted, decided = model.predict(X), model.predict(parts), model.decide(parts)
    model.teach(X[:20], ["amaranth"] * 20)
    with dask.config.set(scheduler="synchronous"):
        assert_array_equal(predicted.compute(), expected)
        assert_array_equal(decided.compute()["decision"], expected)


def test_a_killed_worker_changes_nothing(crop_frame, doomed_client, tmp_path):
    def die_once(part):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return part

    field = crop_frame(200, 1, drift=2)[0]
    model = FieldClassifier().fit(*crop_frame(45)).adapt(field)
    parts = dd.from_pandas(field, npartitions=4)
    dying = parts.map_partitions(lambda part: die_once(part) if 199 in part.index else part, meta=parts)
    assert_array_equal(model.predict(dying).compute(), model.predict(field))
    assert (tmp_path / "died").exists()
