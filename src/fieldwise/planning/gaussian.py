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


def linear_rule_columns(separation: Array, left: Array, counts: Array) -> Array:
    """The number of columns at which Fisher's linear rule, estimated from `counts`, is `left` with that much.

    This inverts Raudys's approximation. With d columns and N rows, n a class, estimating the covariance multiplies
    the squared separation s^2 by 1 - d / N, and estimating the means divides it by 1 + 2 d / (n s^2).
    """
    kept = (left / separation) ** 2
    return (1 - kept) / (1 / counts.sum() + 2 * kept * np.mean(1 / counts) / separation**2)
