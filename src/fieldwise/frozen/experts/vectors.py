"""The built-in classifiers for a vector. No one value of it means anything, so none is picked or scaled alone."""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.features.vectors import VARIANCE, Vector
from fieldwise.frozen.experts import Member
from fieldwise.frozen.experts.class_names import aptness, name_directions
from fieldwise.frozen.experts.kernel_ridge import REGRESSION_ODDS, Kernel
from fieldwise.frozen.labelled import Labelled
from fieldwise.frozen.training import Training

_RIDGE, _KERNEL_RIDGE = 0.7, 0.1
_KERNEL_WIDTH = 1024  # among more values a linear rule is supple enough
_REGRESSION_WEIGHT, _NAMES_WEIGHT = 1.6, 1.2


@dataclass(frozen=True)
class Affine:
    slopes: Array
    intercepts: Array

    def scores(self, points: Array) -> Array:
        """With no slopes, every row has the same scores."""
        return points[:, : len(self.slopes)] @ self.slopes + self.intercepts


@dataclass(frozen=True)
class VectorExpert:
    vector: int
    """Which of the encoding's vectors it reads."""
    rule: Affine | Kernel

    knows_shares = False

    @property
    def reads(self) -> int:
        return self.vector

    def scores(self, points: Array) -> Array:
        return self.rule.scores(points)


def fit_vector_experts(training: Training, rows: Labelled, vectors: tuple[Vector, ...]) -> list[Member]:
    """For each vector ridge regression, a kernel and the class names, as if classes were even. Then their shares."""
    members, experts = rows.members / np.maximum(rows.counts, 1e-12), []
    members *= len(rows) / members.sum()
    for number, vector in enumerate(vectors):
        points, names = vector.points(rows.values), name_directions(training, vector)
        ridge, *named = _ridge_rules(points, members, names)
        rules: list[Affine | Kernel] = [ridge]
        if points.shape[1] <= _KERNEL_WIDTH:
            rules.append(Kernel.fit(points, members, np.full(points.shape[1], (2 * VARIANCE) ** -0.5), _KERNEL_RIDGE))
        weight = _REGRESSION_WEIGHT / len(rules) / len(vectors)
        experts += [Member(VectorExpert(number, rule), weight) for rule in rules]
        experts += [Member(VectorExpert(number, rule), _NAMES_WEIGHT / len(vectors)) for rule in named]
    shares = Affine(np.empty((0, rows.n_classes)), np.log(training.rows.shares + 1e-12))
    return [*experts, Member(VectorExpert(0, shares), 1.0)] if vectors else []


def _ridge_rules(points: Array, members: Array, names: Array | None) -> list[Affine]:
    """Ridge regression on the classes, and what apt names add to it as the prior mean of its slopes."""
    from sklearn.linear_model import ridge_regression

    weights = members.sum(axis=1)
    centre = weights @ points / weights.sum()
    centred, targets = points - centre, members / weights[:, None] - members.sum(axis=0) / weights.sum()
    if names is not None:
        prior = names.T * aptness(centred @ names.T, members) / np.sqrt(VARIANCE)
        targets = np.hstack([targets, centred @ prior])
    narrow = centred.astype(np.float32)
    fitted = ridge_regression(narrow, targets, _RIDGE * VARIANCE, sample_weight=weights, solver="cholesky").T
    n_classes = members.shape[1]
    slopes = [fitted[:, :n_classes].astype(np.float64)] + ([] if names is None else [prior - fitted[:, n_classes:]])
    return [Affine(REGRESSION_ODDS * each, -REGRESSION_ODDS * centre @ each) for each in slopes]
