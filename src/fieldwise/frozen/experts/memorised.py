"""Tell whether a trained model has seen the labelled rows, and if so how it would score others like them.

It cannot be refitted without them, so the built-in experts, which can, serve as the yardstick.
"""

from collections.abc import Callable

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.neighbours import nearest
from fieldwise.frozen.labelled import Labelled

_MORE_GAIN = 1.5  # times the last fourfold rise in labels gave, is what all further ones could give
_LEAST_ERROR = 0.1  # of the built-in experts' own
_STANDARD_ERRORS = 2.0
_SYNTHETIC_ROWS = 4000
_NEIGHBOURS = 30


def is_too_good(wrong: Array, held_out_wrong: Array, error_from_a_quarter: Callable[[], float]) -> bool:
    """Whether a model errs less than the built-in experts would with any number of labels, by their learning curve.

    It must first beat them on these rows by McNemar's test.
    """
    if held_out_wrong.sum() - wrong.sum() <= _STANDARD_ERRORS * np.sqrt((wrong != held_out_wrong).sum()):
        return False
    error = held_out_wrong.mean()
    return bool(wrong.mean() < max(error - _MORE_GAIN * (error_from_a_quarter() - error), _LEAST_ERROR * error))


def equally_hard(rows: Labelled, points: Array, held_out: Array, proba: Callable[[Array], Array], seed: int) -> Array:
    """For each row, a synthetic one that gets about the probabilities which the row got while it was held out.

    A synthetic row takes each cell from one of two rows, as in Bucilua, Caruana and Niculescu-Mizil's MUNGE. The second
    is a neighbour half of the time and any row otherwise, so that some fall between the classes.
    """
    rng = np.random.default_rng(seed)
    first, near = rng.integers(len(rows), size=_SYNTHETIC_ROWS), nearest(points, points, _NEIGHBOURS, same=True)[0]
    second = near[first, rng.integers(near.shape[1], size=len(first))]
    second[::2] = rng.integers(len(rows), size=len(second[::2]))
    synthetic = np.where(rng.random((len(first), rows.values.shape[1])) < 0.5, rows.values[first], rows.values[second])
    return synthetic[nearest(np.sqrt(held_out), np.sqrt(proba(synthetic)), 1)[0][:, 0]]
