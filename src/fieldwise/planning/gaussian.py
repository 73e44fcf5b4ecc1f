"""Gaussian classes as a yardstick: from the distances between classes to error rates, and back.

A separation is a distance between two class means, in standard deviations. It grows smoothly with the number
of labels whether classes overlap or not, which an error rate does not.
"""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtr

from fieldwise.core.arrays import Array, normalise

CLOSEST, FARTHEST = 0.05, 12.0
_NODES, _WEIGHTS = hermegauss(12)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


def misses(margins: Array) -> Array:
    """The chance that a row loses to each rival, when it leads them by these many standard deviations on average.

    The last axis runs over rivals. The leads share the row's own noise, so any two have a correlation of one half.
    """
    right = ndtr(np.sqrt(2) * margins[..., None] + _NODES).prod(axis=-2) @ _WEIGHTS
    return np.maximum(1 - right, 0)[..., None] * normalise(ndtr(-margins))


def error_at(separation: Array, n_classes: int) -> Array:
    """The error among equally common classes that all lie this far apart."""
    return 1 - ndtr(np.asarray(separation)[..., None] / np.sqrt(2) + _NODES) ** (n_classes - 1) @ _WEIGHTS


def separation_at(error: Array, n_classes: int) -> Array:
    """The inverse of `error_at`.

    >>> float(separation_at(0.158655, n_classes=2).round(3))
    2.0
    """
    grid = np.linspace(CLOSEST, FARTHEST, 600)
    return np.interp(-np.asarray(error), -error_at(grid, n_classes), grid)


def linear_rule_separation(separation: Array, n_columns: Array, counts: Array) -> Array:
    """What is left of a separation once Fisher's linear rule has been estimated from these many rows of each class.

    This is Raudys's approximation: one factor is the price of the means, and one that of the covariance.
    """
    means = 1 + 2 * n_columns * np.mean(1 / counts) / separation**2
    kept = np.maximum(1 - n_columns / counts.sum(), 0)
    return separation * np.sqrt(kept / means)
