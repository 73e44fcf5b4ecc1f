import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from fieldwise.classifiers.linext import Linext


@pytest.mark.parametrize("n_columns", [1, 3, 30])
def test_it_is_the_nearest_neighbour_rule(n_columns):
    rng = np.random.default_rng(0)
    X, y, new = rng.normal(size=(80, n_columns)), rng.choice(["a", "b", "c"], 80), rng.normal(size=(300, n_columns))
    expected = KNeighborsClassifier(1).fit(X, y).predict(new)
    np.testing.assert_array_equal(Linext().fit(X + 1e8, y).predict(new + 1e8), expected)


def test_on_one_column_it_interpolates_the_labels():
    x, y, grid = np.array([0.0, 1, 2.5, 4]), np.array([0, 1, 1, 0]), np.linspace(-1, 5, 50)
    np.testing.assert_allclose(Linext().fit(x[:, None], y).predict_proba(grid[:, None])[:, 1], np.interp(grid, x, y))


def test_equal_rows_share_their_labels():
    assert Linext().fit([[1]] * 4, [0, 1, 1, 1]).predict_proba([[5]]).tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize(("n_columns", "whole"), [(1, False), (1, True), (2, False)])
def test_many_sets_at_once_equal_one_at_a_time(n_columns, whole):
    """Whole numbers give equal rows in some sets, and queries halfway between rows in the others."""
    rows = np.random.default_rng(0).uniform(0, 30, size=(20, 56, n_columns))
    training, test = np.split(rows.round() if whole else rows, [6], axis=1)
    labels = np.array([7, 3, 5, 3, 7, 5])
    expected = [Linext().fit(X, labels).predict(new) for X, new in zip(training, test, strict=True)]
    np.testing.assert_array_equal(Linext().predict_sets(training, labels, test), expected)


def test_rows_with_no_label_are_left_out():
    assert Linext().fit([[0], [4], [9]], ["a", None, "b"]).predict([[4], [5]]).tolist() == ["a", "b"]
