import numpy as np
import pytest
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from fieldwise import FieldClassifier, load
from fieldwise.frozen import pool
from fieldwise.frozen.experts import boosting, forest
from fieldwise.frozen.experts.boosting import Boosted
from fieldwise.frozen.experts.forest import Forest


def stripes(n_rows, seed=0):
    """Sharp steps in three of twelve columns, which random splits seldom hit."""
    X = np.random.default_rng(seed).uniform(size=(n_rows, 12))
    return X, (np.floor(6 * X[:, :3]) % 2).sum(axis=1).astype(int) // 2


def boosted(model):
    return [expert for expert in model._model.frozen.experts if isinstance(expert, Boosted)]


@pytest.fixture(scope="module")
def model():
    with threadpool_limits(1):
        return FieldClassifier().fit(*stripes(3000))


@pytest.fixture
def sooner(monkeypatch):
    monkeypatch.setattr(pool, "_PLENTY", 600)
    monkeypatch.setattr(boosting, "_MOST_ROUNDS", 25)


@pytest.mark.parametrize("classes", [[0, 1], [1, 3], [0, 2, 3]])
def test_the_exported_trees_predict_as_scikit_learns_own(classes):
    rng, columns = np.random.default_rng(0), np.array([1, 2, 4])
    X = rng.normal(size=(900, 5)).astype(np.float32)
    y = np.array(classes)[(2 * np.abs(X[:, 1] + X[:, 4])).astype(int) % len(classes)]
    X[:, 4] = X[:, 4].round()
    bins = boosting.Bins.learn(X[:600], columns, 20)
    theirs = HistGradientBoostingClassifier(max_iter=8).fit(bins(X[:600]), y[:600])
    trees, intercepts = boosting._exported(theirs, bins, 4)
    proba = softmax(Boosted(Forest.join(trees, 4, 1), intercepts, floor=0).scores(X)[:, classes], axis=1)
    np.testing.assert_allclose(proba, theirs.predict_proba(bins(X)), atol=1e-6)


def test_with_plenty_of_labels_it_keeps_up_with_boosting_and_knows_its_accuracy(model):
    X, y = stripes(3000, seed=1)
    peer = HistGradientBoostingClassifier().fit(*stripes(3000)).score(X, y)
    assert model.score(X, y) > peer - 0.01 > 0.95
    assert model.held_out_accuracy_ == pytest.approx(model.score(X, y), abs=0.02)


def test_a_file_holds_the_boosted_trees(model, tmp_path):
    model.save(tmp_path / "model")
    again, X = load(tmp_path / "model"), stripes(200, seed=1)[0]
    assert boosted(again)
    np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))


def test_threads_and_the_order_of_rows_leave_no_trace(sooner):
    X, y = stripes(800)
    with threadpool_limits(1):
        first = FieldClassifier().fit(X, y)
    with threadpool_limits(2):
        second = FieldClassifier().fit(X[::-1], y[::-1])
    np.testing.assert_array_equal(boosted(first)[0].scores(X), boosted(second)[0].scores(X))
    np.testing.assert_allclose(first.predict_proba(X), second.predict_proba(X), atol=1e-5)


def shifted(export):
    """As if scikit-learn had changed what its thresholds mean."""

    def read(*arguments):
        columns, thresholds, *others = export(*arguments)
        return columns, thresholds + 0.3, *others

    return read


@pytest.mark.parametrize("change", [shifted, lambda export: lambda nodes, *_: nodes.renamed])
def test_boosted_trees_that_cannot_be_read_are_left_out(sooner, monkeypatch, change):
    X, y = stripes(800)
    monkeypatch.setattr(boosting, "_tree", change(boosting._tree))
    with pytest.warns(UserWarning, match="cannot be read"):
        model = FieldClassifier().fit(X, y)
    monkeypatch.setattr(pool, "affordable", lambda *_: False)
    np.testing.assert_array_equal(model.predict_proba(X), FieldClassifier().fit(X, y).predict_proba(X))


def test_a_forest_that_cannot_be_read_abstains(monkeypatch):
    y = np.arange(90) % 3
    X = np.random.default_rng(0).normal(size=(90, 4)) + 3 * y[:, None]
    monkeypatch.setattr(forest, "_exported", shifted(forest._exported))
    with pytest.warns(UserWarning, match="cannot be read"):
        trees, model = Forest.fit(X, np.eye(3)[y], 0), FieldClassifier().fit(X, y)
    np.testing.assert_allclose(trees.shares(X), 1 / 3, rtol=1e-6)
    assert model.score(X, y) > 0.95


def test_a_class_of_one_row_and_weights_are_no_obstacle(sooner):
    X, y = stripes(800)
    y[0] = 2
    model = FieldClassifier().fit(X, y, sample_weight=np.linspace(1, 2, 800))
    assert boosted(model)
    assert model.score(*stripes(1000, seed=1)) > 0.85


def test_groups_that_leave_a_fold_none_of_its_classes_go_without_boosting(sooner):
    X, y = stripes(800)
    y[:50] = 2
    assert not boosted(FieldClassifier().fit(X, y, groups=2 * y + (y < 2) * (np.arange(800) % 2)))


def test_no_time_goes_on_boosting_with_few_labels_or_a_linear_rule(sooner, monkeypatch):
    monkeypatch.setattr(Boosted, "fit", lambda *_: pytest.fail("It boosted."))
    FieldClassifier().fit(*stripes(599))
    X = np.random.default_rng(0).normal(size=(800, 12))
    FieldClassifier().fit(X, X.sum(axis=1) > 0)


@pytest.mark.parametrize(("n_classes", "n_folds"), [(2, 1), (2, 5), (16, 2), (60, 1)])
def test_the_work_is_bounded(n_classes, n_folds):
    rounds, n_rows = boosting._budget(n_classes, n_folds)
    trees = rounds * n_folds * (n_classes if n_classes > 2 else 1)
    assert boosting.affordable(n_classes, n_folds) and trees <= 1600 and trees * n_rows <= 25e6
    assert not boosting.affordable(200, n_folds)
