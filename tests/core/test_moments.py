import numpy as np
import pytest
from numpy.testing import assert_allclose

from fieldwise.core.arrays import one_hot
from fieldwise.core.moments import Moments


def assert_same(left, right, tolerance=1e-9):
    for name in ("counts", "means", "scatter"):
        assert_allclose(getattr(left, name), getattr(right, name), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("diagonal", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_parts_merge_to_the_whole_in_any_order(seed, diagonal):
    rng = np.random.default_rng(seed)
    values, members = rng.normal(size=(60, 3)), rng.random((60, 4)) * (rng.random((60, 4)) < 0.3)
    pieces = np.split(rng.permutation(60), np.sort(rng.integers(0, 60, 12)))
    parts = [Moments.of(values[rows], members[rows], diagonal=diagonal) for rows in pieces]
    assert_same(sum(parts, Moments.empty(4, 3, diagonal=diagonal)), Moments.of(values, members, diagonal=diagonal))


def test_agrees_with_numpy_under_a_huge_offset():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(200, 3)), rng.random((200, 1))
    merged = Moments.of(values[:90] + 1e9, weights[:90]) + Moments.of(values[90:] + 1e9, weights[90:])
    assert_allclose(merged.covariances[0], np.cov(values.T, aweights=weights[:, 0], bias=True), atol=1e-6)


def test_a_constant_column_has_no_variance_at_all():
    assert Moments.of(np.full((7, 1), 0.1), np.random.default_rng(0).random((7, 2))).total().variances == 0


def test_forgetting_is_reweighting_the_old_rows():
    values = np.random.default_rng(0).normal(size=(30, 2))
    old, new = Moments.of(values[:20]), Moments.of(values[20:])
    expected = Moments.of(values, np.repeat([0.25, 1], [20, 10])[:, None])
    assert_same(np.array([0.25]) * old + new, expected)
    assert_same(old.capped(5) + new.capped(50), expected)


def test_groups_total_to_all_rows():
    values = np.random.default_rng(0).normal(size=(30, 2))
    assert_same(Moments.of(values, one_hot(np.arange(30) % 3, 4)).total(), Moments.of(values))
