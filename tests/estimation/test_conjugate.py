import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from fieldwise.errors import InputError
from fieldwise.estimation import BinomialEstimator, MultinomialEstimator, NormalEstimator

METHODS = ["ml", "map", "bayes"]


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("ml", (2 / 3, 0, 0.0625, 0.0625)),
        ("map", (0.6, 0.1, 0.0225, 0.0325)),
        ("bayes", (4 / 7, 0.142857, 0.011480, 0.031888)),
    ],
)
def test_the_three_coins(method, expected):
    coin = BinomialEstimator(method, prior=2).fit([[1], [0], [1]])
    quality = coin.quality(0.25, 3)
    assert_allclose((coin.chances_[0], quality.bias, quality.variance, quality.mean_squared_error), expected, atol=1e-6)
    assert quality.cramer_rao == 0.0625


@pytest.mark.parametrize("method", METHODS)
def test_multinomial_quality_equals_enumeration(method):
    truth, die = [0.5, 0.3, 0.2], MultinomialEstimator(method, prior=[3, 1, 2])
    outcomes = [(a, b, 4 - a - b) for a in range(5) for b in range(5 - a)]
    chances, estimates = stats.multinomial(4, truth).pmf(outcomes), np.array([die.fit([o]).chances_ for o in outcomes])
    assert_allclose(die.quality(truth, 4).bias, chances @ estimates - truth, atol=1e-12)
    assert_allclose(die.quality(truth, 4).variance, chances @ (estimates - chances @ estimates) ** 2)


@pytest.mark.parametrize("method", METHODS)
def test_normal_quality_equals_simulation(method):
    model = NormalEstimator(method, prior_mean=1, prior_variance=2, prior_rows=3)
    fits = [
        (m.means_, m.variances_)
        for m in (model.fit(np.random.default_rng(s).normal(3, 2, (5, 10_000))) for s in range(8))
    ]
    for estimates, quality, truth in zip(np.hstack(fits), model.quality(3, 4, 5), (3, 4), strict=True):
        assert estimates.mean() - truth == pytest.approx(quality.bias, abs=0.03)
        assert estimates.var() == pytest.approx(quality.variance, rel=0.04)


def test_bayes_is_consistent_and_efficient_in_the_limit():
    quality = BinomialEstimator(prior=2).quality(0.25, 10**6)
    assert quality.mean_squared_error < 1e-6
    assert quality.efficiency == pytest.approx(1, abs=1e-4)


def test_the_count_of_heads_is_sufficient():
    assert BinomialEstimator().fit([[1], [1], [0]]).chances_ == pytest.approx(
        BinomialEstimator().fit([[0], [1]], sample_weight=[1, 2]).chances_
    )


def test_a_stream_equals_a_batch_and_forgetting_follows_a_change():
    X = np.r_[np.zeros(100), np.ones(100)][:, None] + np.random.default_rng(0).normal(0, 0.01, (200, 1))
    steady, forgetful = NormalEstimator(), NormalEstimator(forgetting=0.1)
    for chunk in np.split(X, 20):
        steady.partial_fit(chunk), forgetful.partial_fit(chunk)
    assert_allclose([steady.means_[0], steady.variances_[0]], [X.mean(), X.var()])
    assert forgetful.means_[0] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    "model",
    [
        BinomialEstimator("mode"),
        BinomialEstimator("map", prior=0.5),
        MultinomialEstimator(prior=[1, 2, 3]),
        NormalEstimator(prior_mean=[1, 2, 3]),
    ],
)
def test_bad_settings_are_named(model):
    with pytest.raises(InputError, match=r"method|prior"):
        model.fit([[1, 0]])
