import numpy as np
from pytest import approx
from scipy.special import ndtr
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from fieldwise.planning.gaussian import error_at, linear_rule_columns, misses, separation_at


def test_errors_among_equidistant_classes_match_a_simulation():
    rows = np.random.default_rng(0).normal(size=(200_000, 5)) + np.eye(5)[0] * 2.5 / np.sqrt(2)
    decided = np.bincount(rows.argmax(axis=1)) / len(rows)
    assert misses(np.full(4, 2.5 / 2)) == approx(decided[1:], abs=0.003)
    assert error_at(2.5, 5) == approx(1 - decided[0], abs=0.003)
    assert separation_at(error_at(2.5, 5), 5) == approx(2.5, abs=1e-3)


def test_one_rival_is_a_normal_tail():
    assert misses(np.array([[-1.0], [0.5], [2.0]]))[:, 0] == approx(ndtr([1, -0.5, -2]), abs=1e-5)


def test_the_price_of_columns_matches_fishers_rule():
    rng, y, mean, errors = np.random.default_rng(0), np.arange(100) % 2, 2 * np.eye(30)[0], []
    for _ in range(40):
        rule = LinearDiscriminantAnalysis().fit(rng.normal(size=(100, 30)) + np.outer(y, mean), y)
        errors.append(ndtr(rule.decision_function([0 * mean, mean]) * [1, -1] / np.linalg.norm(rule.coef_)).mean())
    assert linear_rule_columns(2, separation_at(np.mean(errors), 2), np.array([50, 50])) == approx(30, abs=3)
