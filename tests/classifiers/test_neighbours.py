import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_moons
from sklearn.neighbors import KNeighborsClassifier

from fieldwise.classifiers import AdaptiveNeighbours
from fieldwise.classifiers.neighbours import References


def two_gaussians(n_rows, rng):
    y = np.arange(n_rows) % 2
    return rng.normal(size=(n_rows, 2)) + np.outer(y, [2, 0]), y


def test_deporting_minority_voters_then_retiring_the_unused():
    rng, results = np.random.default_rng(0), []
    for _ in range(5):
        whole, (X, y) = References.of(*two_gaussians(1000, rng)), two_gaussians(4000, rng)
        edited = whole.without(whole.outvoted(5, two_gaussians(500, rng)[0]))
        used = edited.serving(two_gaussians(500, rng)[0])
        results.append([(len(r), np.mean(r.decide(X) != y)) for r in (whole, edited, used.without(used.idle >= 500))])
    assert_allclose(np.mean(results, axis=0), [(1000, 0.228), (836, 0.181), (347, 0.182)], rtol=0.06)


def test_use_is_counted_in_order():
    used = References.of(np.array([[0.0], [5], [10]]), np.arange(3)).serving(np.array([[0.0], [5], [0], [1]]))
    assert (used.uses.tolist(), used.idle.tolist()) == ([3, 1, 0], [0, 2, 4])


def test_pruning_keeps_few_references_and_the_accuracy():
    X, y = make_moons(4000, noise=0.2, random_state=0)
    model = AdaptiveNeighbours().fit(X[:1500], y[:1500])
    assert len(model.references_) < 0.3 * 1500
    assert (
        model.score(X[1500:], y[1500:])
        > KNeighborsClassifier(1).fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) - 0.01
    )


def test_the_guard_keeps_references_that_the_field_has_not_needed_yet():
    X, y = make_moons(900, noise=0.15, random_state=0)
    corner = X[X[:, 0] < 0]
    guarded, free = (AdaptiveNeighbours(patience=50, tolerance=tolerance).fit(X, y) for tolerance in (0.005, 1))
    assert guarded.adapt(corner).score(X, y) > 0.95 and not guarded.verdicts_[-1].kept
    before = free.references_
    assert len(free.adapt(corner).references_) < len(before)
    assert free.uses_.sum() == len(corner)
    assert_array_equal(free.rollback().references_, before)
