"""Names for arrays, and the small operations on probabilities that every package needs."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def normalise(weights: Array) -> Array:
    """Scale the last axis to sum to one. A row of zeros becomes uniform."""
    lifted = weights + np.finfo(np.float64).tiny
    return lifted / lifted.sum(axis=-1, keepdims=True)


def one_hot(codes: Array, n_classes: int) -> Array:
    """Give each code a row with a one in its column. A negative code gets a row of zeros."""
    return (np.asarray(codes)[..., None] == np.arange(n_classes)).astype(np.float64)
