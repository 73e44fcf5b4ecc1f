"""The work that many labels are spared."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

from fieldwise import FieldClassifier
from fieldwise.core.arrays import one_hot
from fieldwise.frozen.experts.forest import Forest
from fieldwise.frozen.experts.kernel_ridge import Kernel


def kernels(model):
    return [expert for expert in model._model.frozen.experts if isinstance(expert, Kernel)]


def test_centres_serve_a_kernel_as_well_as_all_the_rows():
    X, y = load_digits(return_X_y=True)
    X, members, scale = (X - X.mean(axis=0)), one_hot(y[::2], 10), np.full(64, X.var(axis=0).sum() ** -0.5)
    exact, reduced = Kernel.fit(X[::2], members, scale, 0.05), Kernel.reduced(X[::2], members, scale, 0.05, 256)
    right = [np.mean(kernel.scores(X[1::2]).argmax(axis=1) == y[1::2]) for kernel in (exact, reduced)]
    assert len(reduced.anchors) <= 256 < len(exact.anchors) and right[1] > right[0] - 0.01 > 0.96


def test_repeated_rows_leave_fewer_centres_and_no_singular_matrix():
    points = np.tile(np.eye(4), (100, 1))
    kernel = Kernel.reduced(points, points.copy(), np.ones(4), 0.05, 256)
    assert len(kernel.anchors) == 4 and kernel.scores(np.eye(4)).argmax(axis=1).tolist() == [0, 1, 2, 3]


def test_a_wide_table_has_more_centres_than_columns():
    y = np.arange(600) % 3
    X = np.random.default_rng(0).normal(size=(600, 260)) + y[:, None] / 4
    assert min(len(kernel.anchors) for kernel in kernels(FieldClassifier().fit(X, y))) > 260


@pytest.mark.parametrize(("rule", "has_trees"), [("linear", False), ("boxes", True)])
def test_the_race_keeps_the_experts_that_the_rule_needs(rule, has_trees):
    X = np.random.default_rng(0).normal(size=(3000, 20))
    y = X.sum(axis=1) > 0 if rule == "linear" else (X[:, 0] > 0.5) ^ (X[:, 1] > -0.5)
    model = FieldClassifier().fit(X[:1200], y[:1200])
    frozen = model._model.frozen
    assert isinstance(frozen.experts[0], Forest) == (frozen.weights[0] > 0) == has_trees
    assert has_trees <= (len(kernels(model)) < 3)
    assert model.score(X[1200:], y[1200:]) == pytest.approx(model.held_out_accuracy_, abs=0.04)
    assert model.held_out_accuracy_ > 0.9
