import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from fieldwise.classifiers import BackPropagationNet, DecisionDirectedClassifier, SelfCorrectingClassifier
from fieldwise.errors import InputError


def two_gaussians(share, n_rows=20_000):
    """Evenly spaced quantiles of N(0, 1) and N(2, 1), which stand in for endless rows."""
    counts = round(share * n_rows), round((1 - share) * n_rows)
    X = np.concatenate([norm.ppf((np.arange(n) + 0.5) / n, mean) for n, mean in zip(counts, (0, 2), strict=True)])
    return X[:, None], np.repeat([0, 1], counts)


def textbook(rounds, **options):
    return SelfCorrectingClassifier(
        NearestCentroid(), rounds=rounds, keep_labels=False, **({"caution": None} | options)
    )


START = [[-1.1], [-0.9], [0.9], [1.1]], [0, 0, 1, 1]


def test_self_correction_reaches_the_bayes_error_with_biased_means():
    X, y = two_gaussians(0.5)
    models = [textbook(1).fit(*START), *(textbook(rounds).fit(*START).adapt(X) for rounds in (1, 2, 20))]
    assert_allclose([1 - model.score(X, y) for model in models], [0.261375, 0.196507, 0.171371, 0.158655], atol=2e-4)
    assert_allclose(models[-1].estimator_.centroids_[:, 0], [-0.166631, 2.166631], atol=1e-3)


def test_with_unequal_shares_it_does_harm_unless_it_is_guarded():
    X, y = two_gaussians(0.8)
    true_means = [[-0.1], [0.1], [1.9], [2.1]], [0, 0, 1, 1]
    assert 1 - textbook(30).fit(*true_means).adapt(X).score(X, y) == pytest.approx(0.234096, abs=1e-3)
    guarded = textbook(30, caution=0).fit(*true_means, validation=two_gaussians(0.8, 300)).adapt(X)
    assert 1 - guarded.score(X, y) == pytest.approx(0.158655, abs=1e-3)
    assert [verdict.kept for verdict in guarded.verdicts_] == [False]


def test_held_out_labels_guard_when_no_validation_rows_are_given():
    X, y = two_gaussians(0.5, 600)
    model = textbook(5, caution=0).fit(X, y)
    before = model.predict(X)
    assert_array_equal(model.adapt(X + 5).adapt(X[y == 1] + 1).predict(X), before)
    assert model.verdicts_[0].n_rows == 600


@pytest.mark.parametrize(
    "model", [SelfCorrectingClassifier(caution=None), DecisionDirectedClassifier(caution=None)], ids=repr
)
def test_rollback_undoes_the_last_adaptation(model):
    X, y = two_gaussians(0.5, 60)
    before = model.fit(X, y).adapt(X + 0.5).predict_proba(X)
    assert not np.allclose(model.adapt(X + 1).predict_proba(X), before)
    assert_array_equal(model.rollback().predict_proba(X), before)
    with pytest.raises(InputError, match="no adaptation"):
        model.rollback()


def test_rejects_are_not_learned_from():
    X, y = two_gaussians(0.5, 200)
    model = SelfCorrectingClassifier(min_confidence=0.9, caution=None).fit(X, y)
    assert_array_equal(model.predict_proba(X), model.adapt(np.full((500, 1), 1.2)).predict_proba(X))


@pytest.mark.parametrize(("update", "rounds"), [("batch", 40), ("sample", 1)])
def test_the_net_follows_a_drift_by_its_own_decisions(update, rounds):
    rng, y = np.random.default_rng(0), np.arange(60) % 2

    def rows(shift):
        return rng.normal(8 * y + shift)[:, None]

    net = BackPropagationNet(4, momentum=0.5, learning_rate=1.0)
    model = DecisionDirectedClassifier(net, update=update, rounds=rounds, caution=None).fit(rows(0), y)
    frozen = model.score(rows(4), y)
    for shift in np.linspace(0, 4, 12):
        model.adapt(rows(shift))
    assert model.score(rows(4), y) > frozen + 0.1


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_pipeline_keeps_its_frame(frame):
    if frame is pl.DataFrame:
        pytest.importorskip("sklearn", "1.9", "an older one cannot select columns from the newest Polars")
    X = frame({"size": [1, 2, 3, 7, 8, 9], "kind": list("aabbcc")})
    pipeline = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough"), LogisticRegression()
    )
    field = frame({"kind": ["a", "c"], "size": [1.5, 8.5]})
    model = SelfCorrectingClassifier(pipeline, caution=None).fit(X, list("sssLLL")).adapt(field)
    assert model.predict(field).tolist() == ["s", "L"]
