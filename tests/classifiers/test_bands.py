from itertools import combinations

import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.datasets import load_wine

from fieldwise.classifiers import BhattacharyyaSelector, bhattacharyya_distance


def test_the_distance_is_minus_the_log_of_the_overlap():
    overlap = integrate.quad(lambda x: np.sqrt(stats.norm(0, 1).pdf(x) * stats.norm(3, 2).pdf(x)), -20, 20)[0]
    assert bhattacharyya_distance(0, 1, 3, 4) == pytest.approx(-np.log(overlap))


def test_the_ranking_equals_a_plain_greedy_search():
    X, y = load_wine(return_X_y=True)
    pairs = list(combinations(range(3), 2))
    weights = np.sqrt(np.bincount(y)[np.array(pairs)].prod(axis=1))

    def distances(columns):
        fits = [(rows.mean(axis=0), np.cov(rows.T, bias=True)) for rows in (X[y == k][:, columns] for k in range(3))]
        return np.array([bhattacharyya_distance(*fits[a], *fits[b]) for a, b in pairs])

    picked = []
    for _ in range(6):
        picked.append(min(set(range(13)) - set(picked), key=lambda j: weights @ np.exp(-distances([*picked, j]))))
    selector = BhattacharyyaSelector(6, shrinkage=0).fit(X, y)
    assert selector.ranking_.tolist() == picked
    assert selector.distances_[-1] == pytest.approx(distances(picked).min())
    assert (selector.transform(X) == X[:, sorted(picked)]).all()


def test_a_copy_a_constant_and_units_win_nothing():
    y = np.arange(400) % 2
    X = np.random.default_rng(0).normal(size=(400, 3)) + np.outer(y, [3, 1, 0])
    wide = np.column_stack([X * [1e-7, 1, 1e7], X[:, 0] + 1e-3 * X[:, 2], np.ones(400)])
    assert 1 in BhattacharyyaSelector(2).fit(wide, y).ranking_
