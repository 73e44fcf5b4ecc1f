import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from fieldwise.core.arrays import one_hot
from fieldwise.core.gaussians import Gaussians
from fieldwise.core.inputs.rows import Rows
from fieldwise.core.moments import Moments


def problem(n_rows, n_columns, n_components=3, spread=1.0):
    rng = np.random.default_rng(n_rows + n_columns)
    roots = rng.normal(size=(n_components, n_columns, 3 * n_columns + 5)) / np.sqrt(3 * n_columns + 5)
    gaussians = Gaussians(100 + spread * rng.normal(size=(n_components, n_columns)), roots @ roots.swapaxes(1, 2))
    return gaussians, gaussians.draw(rng.integers(n_components, size=n_rows), rng), rng


def plain_log_densities(gaussians, values):
    pairs = zip(gaussians.means, gaussians.covariances, strict=True)
    return np.column_stack([multivariate_normal(mean, covariance).logpdf(values) for mean, covariance in pairs])


SHAPES = [(1, 1), (7, 3), (256, 4), (257, 5), (300, 8), (300, 9), (257, 17), (200, 64)]


@pytest.mark.parametrize(("n_rows", "n_columns"), SHAPES)
def test_the_posterior_kernel_equals_plain_numpy(n_rows, n_columns):
    gaussians, values, _ = problem(n_rows, n_columns)
    log_priors, owners, found = np.log([0.2, 0.3, 0.5]), np.array([1, 0, 1]), np.empty((n_rows, 2))
    gaussians.posteriors(values, log_priors, owners, found)
    expected = softmax(plain_log_densities(gaussians, values) + log_priors, axis=1) @ one_hot(owners, 2)
    assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize(("n_rows", "n_columns"), SHAPES)
@pytest.mark.parametrize("labelled", [False, True])
def test_the_em_kernel_equals_plain_numpy(n_rows, n_columns, labelled):
    gaussians, values, rng = problem(n_rows, n_columns)
    rows = Rows(values, rng.random(n_rows), rng.integers(-1, 2, n_rows)) if labelled else Rows(values)
    log_priors = np.array([[0, -np.inf, -np.inf], [-np.inf, -1, -2], [-1, -2, -3]])
    joint = plain_log_densities(gaussians, values) + log_priors[rows.labels]
    expected = Moments.of(values, softmax(joint, axis=1) * rows.counts[:, None])
    found = gaussians.expect(rows, log_priors)
    filled = expected.counts > 1e-6
    assert found.log_likelihood == pytest.approx(rows.counts @ logsumexp(joint, axis=1), rel=1e-11)
    assert_allclose(found.moments.counts, expected.counts, atol=1e-10)
    assert_allclose(found.moments.means[filled], expected.means[filled], atol=1e-9)
    assert_allclose(found.moments.scatter, expected.scatter, atol=1e-8)


def test_classes_a_million_deviations_apart_keep_their_precision():
    gaussians, values, _ = problem(500, 4, spread=1e6)
    members = softmax(plain_log_densities(gaussians, values), axis=1)
    found = gaussians.expect(Rows(values), np.zeros((1, 3))).moments
    assert_allclose(found.covariances, Moments.of(values, members).covariances, atol=1e-8)


@pytest.mark.parametrize("diagonal", [False, True])
def test_a_gap_is_integrated_out(diagonal):
    full, values, rng = problem(40, 5)
    if diagonal:
        full = Gaussians(full.means, full.covariances * np.eye(5))
    gaussians = Gaussians(full.means, full.variances.copy()) if diagonal else full
    values[:, 1:][rng.random((40, 4)) < 0.3] = np.nan
    expected = []
    for row in values:
        there = ~np.isnan(row)
        margin = Gaussians(full.means[:, there], full.covariances[:, there][:, :, there])
        expected.append(plain_log_densities(margin, row[there])[0])
    assert_allclose(gaussians.log_densities(values), expected)
    found = np.empty((40, 3))
    gaussians.posteriors(values, np.zeros(3), np.arange(3), found)
    assert_allclose(found, softmax(expected, axis=1))


def test_an_absurd_row_gets_finite_probabilities():
    gaussians, values, _ = problem(3, 4)
    values[0], values[1, ::2], values[1, 1] = 1e308, -1e200, np.nan
    found = np.empty((3, 3))
    gaussians.posteriors(values, np.zeros(3), np.arange(3), found)
    assert_allclose(found.sum(axis=1), 1)
