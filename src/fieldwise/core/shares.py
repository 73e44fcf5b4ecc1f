"""Class shares from probabilities, and probabilities under other shares."""

import numpy as np
import scipy

from fieldwise.core.arrays import Array, normalise

_SETTLED = 1e-7


def likeliest_shares(proba: Array, assumed: Array, pull: float, weights: Array | float = 1.0) -> Array:
    """Saerens' EM for label shift from the shares that `proba` has `assumed`. Those get a pseudo-count of `pull`."""
    likelihood, shares = proba / np.maximum(assumed, 1e-12), assumed
    for _ in range(100):
        expected = shares * (likelihood.T @ (weights / (likelihood @ shares + 1e-300)))
        before, shares = shares, normalise(expected + pull * assumed)
        if np.abs(shares - before).max() < _SETTLED:
            break
    return shares


def tilt(proba: Array, shares: Array) -> Array:
    """Weights for the classes under which the rows' probabilities average to `shares`, by Sinkhorn's iteration.

    Stacks of probabilities and of shares give a stack of weights.
    """
    weights = np.ones(np.shape(shares))
    for _ in range(60):
        rows = 1 / (proba @ weights[..., None] + 1e-200)
        before, weights = weights, normalise(shares / ((rows.mT @ proba)[..., 0, :] + 1e-200))
        if (np.abs(weights - before) <= _SETTLED * before).all():
            break
    return weights


def least_on_simplex(gram: Array) -> Array:
    """The shares p that minimise p' gram p. Least squares with a free total has the same direction."""
    if len(gram) == 1:
        return np.ones(1)
    sizes, axes = scipy.linalg.eigh(gram)
    root = (axes * np.sqrt(np.maximum(sizes, 1e-9))).T
    return normalise(scipy.optimize.nnls(np.vstack([root, np.ones(len(root))]), np.r_[np.zeros(len(root)), 1])[0])
