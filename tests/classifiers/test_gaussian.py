import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.datasets import load_iris, make_moons
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid

from fieldwise.classifiers import GaussianClassifier
from fieldwise.errors import InputError

IRIS, SPECIES = load_iris(return_X_y=True)


def landgrebe(n_rows, n_bands, rng):
    signs = np.array([[1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]])[np.arange(n_bands) % 3].T
    y = np.arange(n_rows) % 4
    return rng.normal(size=(n_rows, n_bands)) + (1.6 * 0.85 ** np.arange(n_bands) * signs)[y], y


def hidden(y, n_labelled):
    return np.where(np.arange(len(y)) < n_labelled, y, np.nan)


def test_without_shrinkage_the_four_forms_are_the_textbook_ones():
    def fitted(form):
        return GaussianClassifier(form, shrinkage=0).fit(IRIS, SPECIES)

    densities = [multivariate_normal(rows.mean(axis=0), np.cov(rows.T, bias=True)) for rows in np.split(IRIS, 3)]
    assert_allclose(
        fitted("full").predict_proba(IRIS), softmax([d.logpdf(IRIS) for d in densities], axis=0).T, atol=1e-6
    )
    for form, peer in [("tied", LinearDiscriminantAnalysis("lsqr")), ("diag", GaussianNB(var_smoothing=0))]:
        assert_allclose(fitted(form).predict_proba(IRIS), peer.fit(IRIS, SPECIES).predict_proba(IRIS), atol=1e-6)
    assert (fitted("spherical").predict(IRIS) == NearestCentroid().fit(IRIS, SPECIES).predict(IRIS)).all()


def test_full_shrinkage_leaves_one_diagonal_covariance():
    pooled = np.mean([rows.var(axis=0) for rows in np.split(IRIS, 3)], axis=0)
    assert_allclose(GaussianClassifier(shrinkage=1).fit(IRIS, SPECIES).covariances_, [np.diag(pooled)] * 3, atol=1e-6)


@pytest.mark.parametrize(
    ("n_bands", "expected"), [(4, (0.087, 0.059, 0.057)), (6, (0.084, 0.037, 0.035)), (9, (0.125, 0.032, 0.028))]
)
def test_shahshahani_and_landgrebe_on_gaussian_classes(n_bands, expected):
    rng, errors = np.random.default_rng(0), []
    textbook = GaussianClassifier(shrinkage=0, adaptation="em")
    for _ in range(8):
        (X, y), test = landgrebe(1080, n_bands, rng), landgrebe(2000, n_bands, rng)
        runs = (X[:80], y[:80]), (X[:400], y[:400]), (X, hidden(y, 80))
        errors.append([1 - textbook.fit(*run).score(*test) for run in runs])
    assert_allclose(np.mean(errors, axis=0), expected, rtol=0.25)


def test_the_default_runs_em_where_classes_are_gaussian():
    rng = np.random.default_rng(0)
    (X, y), test = landgrebe(1080, 18, rng), landgrebe(3000, 18, rng)
    model = GaussianClassifier().fit(X, hidden(y, 80))
    assert model.adaptation_ == "em"
    assert np.diff(model.objectives_).min() > -1e-10
    assert 1 - model.score(*test) < 0.7 * (1 - GaussianClassifier().fit(X[:80], y[:80]).score(*test))


def test_the_default_follows_neighbourhoods_where_they_are_not():
    X, y = make_moons(800, noise=0.07, random_state=0)
    ours, em, alone = (GaussianClassifier(adaptation=how).fit(X, hidden(y, 30)) for how in ("auto", "em", "none"))
    assert ours.adaptation_ == "neighbourhoods"
    assert ours.score(X, y) > max(em.score(X, y), alone.score(X, y)) + 0.04


def test_unlabelled_rows_are_ignored_where_classes_overlap_wholly():
    X, y = np.random.default_rng(0).gamma(2, size=(900, 2)), np.arange(900) % 3
    assert_allclose(
        GaussianClassifier().fit(X, hidden(y, 300)).predict_proba(X),
        GaussianClassifier().fit(X[:300], y[:300]).predict_proba(X),
    )


def test_several_components_learn_a_chequerboard():
    rng = np.random.default_rng(0)
    corners = rng.integers(0, 2, (400, 2))
    X, y = rng.normal(6 * corners), corners.sum(axis=1) % 2
    assert GaussianClassifier("tied").fit(X, y).score(X, y) < 0.8
    assert GaussianClassifier("tied", n_components=2).fit(X, y).score(X, y) > 0.98


@pytest.mark.parametrize("noise", [0.25, [[0.75, 0.25], [0.25, 0.75]]])
def test_unreliable_labels_do_not_drag_the_means_together(noise):
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 2
    X, noisy = rng.normal(4 * y)[:, None], np.where(rng.random(2000) < 0.25, 1 - y, y)
    assert np.ptp(GaussianClassifier().fit(X, noisy).means_) < 2.3
    assert_allclose(GaussianClassifier(label_noise=noise).fit(X, noisy).means_[:, 0], [0, 4], atol=0.15)


def test_sets_of_classes_are_enough_to_learn_from():
    rng = np.random.default_rng(0)
    labels = [{int(k), int(k + rng.integers(1, 3)) % 3} for k in SPECIES]
    assert GaussianClassifier().fit(IRIS, labels).score(IRIS, SPECIES) > 0.93


def test_known_priors_multiply_the_odds():
    even, skewed = (
        GaussianClassifier(priors=priors).fit(IRIS, SPECIES).predict_proba(IRIS)
        for priors in (None, {0: 1, 1: 1, 2: 8})
    )
    assert_allclose(skewed, even * [1, 1, 8] / (even @ [1, 1, 8])[:, None], atol=1e-12)


@pytest.mark.parametrize("column", [list, lambda cells: pd.Series(cells, dtype="string"), pl.Series])
def test_every_spelling_of_no_label_is_one_and_is_not_scored(column):
    names = [None if row % 3 else "abc"[k] for row, k in enumerate(SPECIES)]
    model = GaussianClassifier().fit(IRIS, column(names))
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.score(IRIS, column(names)) == model.score(IRIS[::3], names[::3])


def test_minus_one_is_asked_about():
    y = np.where(np.arange(150) % 2, -1, SPECIES)
    with pytest.raises(InputError, match="unlabelled=-1"):
        GaussianClassifier().fit(IRIS, y)
    assert GaussianClassifier(unlabelled=-1).fit(IRIS, y).classes_.tolist() == [0, 1, 2]


@pytest.mark.parametrize("adaptation", ["auto", "em"])
def test_a_weight_of_two_is_the_row_twice_among_unlabelled_rows_too(adaptation):
    X, y = make_moons(300, noise=0.07, random_state=0)
    weights, y, model = np.arange(300) % 3, hidden(y, 45), GaussianClassifier(adaptation=adaptation)
    assert_allclose(
        model.fit(X, y, weights).predict_proba(X),
        model.fit(X.repeat(weights, axis=0), y.repeat(weights)).predict_proba(X),
        atol=1e-9,
    )
