import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.mixture import GaussianMixture

from fieldwise.errors import InputError
from fieldwise.estimation import (
    Mixture,
    ascend_likelihood,
    count_parameters,
    match_moments,
    maximise_likelihood,
    solve_moments,
)
from fieldwise.studies.crabs import BINS, COUNTS

MODELS = [Mixture(covariance=form) for form in ("full", "tied", "diag", "spherical")]
MODELS += [Mixture(family="bernoulli"), Mixture(family="poisson")]
models = pytest.mark.parametrize("model", MODELS, ids=repr)


def draw(family, n_rows=400):
    rng = np.random.default_rng(0)
    picks = (rng.random(n_rows) < 0.3).astype(int)
    means = np.array([[0.9, 0.8, 0.9, 0.2, 0.1], [0.1, 0.3, 0.2, 0.9, 0.7]])[picks]
    samplers = {
        "gaussian": lambda: rng.normal(3 * means),
        "bernoulli": lambda: rng.binomial(1, means),
        "poisson": lambda: rng.poisson(6 * means),
    }
    return samplers[family]().astype(float), picks


@models
@pytest.mark.parametrize("shrinkage", [0, 0.3, "auto"])
@pytest.mark.parametrize("messy", [False, True], ids=["plain", "gaps, weights and labels"])
def test_the_objective_rises(model, shrinkage, messy):
    (X, picks), rng, options = draw(model.family, 120), np.random.default_rng(1), {}
    if messy:
        X[rng.random(X.shape) < 0.15] = np.nan
        options = {"sample_weight": 3 * rng.random(120), "labels": [*picks[:10].tolist(), {0, 1}, *[None] * 109]}
    rises = np.diff(
        clone(model).set_params(n_components=3, shrinkage=shrinkage, max_iter=12, tol=0).fit(X, **options).objectives_
    )
    assert rises.min() > -1e-10 and rises.sum() > 1e-3


@models
def test_a_sample_of_a_fit_gives_the_fit_back(model):
    first = clone(model).fit(draw(model.family)[0])
    rows, picks = first.sample(20_000)
    second = clone(model).set_params(start=first.means_).fit(rows)
    assert_allclose(np.sort(first.shares_), [0.3, 0.7], atol=0.05)
    assert_allclose([second.shares_, np.bincount(picks) / 20_000], [first.shares_] * 2, atol=0.02)
    assert_allclose(second.means_, first.means_, atol=0.08)


@pytest.mark.parametrize("covariance", ["full", "tied", "diag"])
def test_it_finds_scikit_learns_maximum(covariance):
    X = draw("gaussian")[0]
    ours = Mixture(covariance=covariance, shrinkage=0, tol=1e-10).fit(X)
    theirs = GaussianMixture(2, covariance_type=covariance, reg_covar=0, tol=1e-10, random_state=0).fit(X)
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), atol=1e-3)
    assert ours.bic(X) == pytest.approx(theirs.bic(X))


def test_gaps_do_not_bias_the_estimate():
    X = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 200)
    X[X[:, 0] > 0, 1] = np.nan
    model = Mixture(1, shrinkage=0, tol=1e-11).fit(X)
    # The exact maximum: the first column from all rows, and the second by regression on the whole ones.
    whole = X[X[:, 0] <= 0]
    line = np.polynomial.Polynomial.fit(*whole.T, 1).convert()
    assert model.means_[0, 1] == pytest.approx(line(X[:, 0].mean()), abs=1e-3)
    expected = X[:, 0].var() * line.coef[1] ** 2 + np.var(whole[:, 1] - line(whole[:, 0]))
    assert model.covariances_[0, 1, 1] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("names", [["a", "b"], ["b", "a"]])
def test_a_few_labels_name_the_components(names):
    X, picks = draw("gaussian")
    truth = np.array(names)[picks]
    model = Mixture().fit(X, labels=[*truth[:12], *[None] * 388])
    assert np.mean(np.array(model.names_)[model.predict(X)] == truth) > 0.95


@models
def test_a_stream_comes_near_the_batch(model):
    X, streamed = draw(model.family, 1500)[0], clone(model)
    for chunk in np.split(X, [1, 2, *range(25, 1500, 25)]):
        streamed.partial_fit(chunk)
    assert streamed.moments_.counts.sum() == pytest.approx(1500)
    assert streamed.score(X) > clone(model).fit(X).score(X) - 0.03


def test_forgetting_follows_a_drift():
    rng, model = np.random.default_rng(0), Mixture(forgetting=0.01)
    for shift in np.linspace(0, 6, 60):
        model.partial_fit(rng.normal(np.tile([0, 8], 50) + shift)[:, None])
    assert_allclose(np.sort(model.means_[:, 0]), [6, 14], atol=0.4)


def test_the_parameter_count():
    assert count_parameters(10, 5) == 209


def test_pearsons_two_roots_for_the_crabs():
    found = [
        [fit.root, fit.shares[0], *fit.means, *fit.deviations, fit.sixth_moment] for fit in match_moments(BINS, COUNTS)
    ]
    expected = [
        [-8.516455, 0.424059, 13.39801, 19.30311, 4.51164, 3.10942, 189500],
        [-6.722248, 0.532975, 14.37198, 19.56875, 4.77026, 2.87726, 192422],
    ]
    assert_allclose(found, expected, rtol=5e-6)


@pytest.mark.parametrize(
    ("shares", "means", "variances", "roots"),
    [([0.3, 0.7], [0, 3], [1, 4], [-1.89, -1.322610]), ([0.5, 0.5], [-2, 2], [1, 1], [-4])],
)
def test_exact_moments_give_the_mixture_back(shares, means, variances, roots):
    nodes, weights = np.polynomial.hermite_e.hermegauss(5)
    values = np.ravel(np.array(means)[:, None] + np.sqrt(variances)[:, None] * nodes)
    fits = match_moments(values, np.outer(shares, weights).ravel())
    assert_allclose([fit.root for fit in fits], roots, atol=1e-6)
    assert_allclose([fits[0].shares, fits[0].means, fits[0].deviations ** 2], [shares, means, variances], atol=1e-6)


def test_one_gaussian_has_no_pair():
    assert solve_moments(0, [1, 0, 3, 0, 15]) == []


@pytest.mark.parametrize("search", [maximise_likelihood, ascend_likelihood])
def test_the_crabs_maximum_likelihood(search):
    found = search(BINS, match_moments(BINS, COUNTS)[0].density, COUNTS)
    parts = found.density.components
    estimates = [found.density.shares[0], *parts.means[:, 0], *np.sqrt(parts.variances[:, 0])]
    assert found.converged
    assert_allclose(estimates, [0.432744, 13.56019, 19.26980, 4.57780, 3.15472], rtol=1e-3)
    assert_allclose(found.multipliers, 1000, rtol=1e-4)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[2], *MODELS[4:]], ids=repr)
@pytest.mark.parametrize("search", [maximise_likelihood, ascend_likelihood])
def test_direct_and_gradient_forms_reach_the_maximum_of_em(model, search):
    X = draw(model.family, 200)[0]
    start = clone(model).set_params(shrinkage=0.5, max_iter=1, tol=0).fit(X)
    em = clone(model).set_params(shrinkage=0, tol=1e-11).fit(X)
    assert start.score(X) < em.score(X) - 0.005
    assert search(X, start.density_).log_likelihood / 200 == pytest.approx(em.score(X), abs=1e-6)


@pytest.mark.parametrize(
    "setting",
    [
        {"family": "normal"},
        {"covariance": "banded"},
        {"shrinkage": 2},
        {"n_components": 0},
        {"start": [[0]]},
        {"variance": -1},
        {"shares": [1]},
    ],
    ids=str,
)
def test_bad_settings_are_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Mixture(**setting).fit(draw("gaussian", 20)[0])


def test_too_many_covariance_cells_are_refused_at_once():
    with pytest.raises(InputError, match="over the limit"):
        Mixture(5).fit(np.zeros((3, 9000)))
