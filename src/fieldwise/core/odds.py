"""Probabilities to log odds and back. Importing SciPy's would take longer than deciding a small file."""

from typing import Any

import numpy as np

from fieldwise.core.arrays import Array


def softmax(scores: Any, axis: int | None = None) -> Array:
    odds = np.exp(scores - np.maximum.reduce(scores, axis, keepdims=True))
    return odds / np.add.reduce(odds, axis, keepdims=True)


def log_softmax(scores: Any, axis: int | None = None) -> Array:
    behind = scores - np.max(scores, axis, keepdims=True)
    return behind - np.log(np.exp(behind).sum(axis, keepdims=True))


def expit(log_odds: Any) -> Any:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(np.negative(log_odds)))


def logit(chance: Any, least: float = 0.0, most: float | None = None) -> Any:
    """The log odds of a chance, once that is clipped. It may come as near to one as to zero, unless `most` is given."""
    clipped = np.minimum(np.maximum(chance, least), 1 - least if most is None else most)
    with np.errstate(divide="ignore"):
        return np.log(clipped / (1 - clipped))
