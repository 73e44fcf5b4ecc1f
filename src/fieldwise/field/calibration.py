"""How accurate the adapted decisions really are, and how sure that figure is."""

import numpy as np
from scipy.optimize import brentq

from fieldwise.core.arrays import Array, normalise
from fieldwise.field.candidates import Candidates

_POWERS = 0.05, 3.0


def expected_accuracy(candidates: Candidates, weights: Array) -> tuple[float, float]:
    """The accuracy of the weighted candidates' decisions, and its standard deviation in log odds."""
    return float(weights @ candidates.signs["own"]), 0.6 if candidates.moved else 3 / np.sqrt(
        candidates.facts["labels"]
    )


def tempered(proba: Array, power: float) -> Array:
    """Sharper or flatter probabilities with the same decisions."""
    return proba if power == 1 else normalise(proba**power)


def power_for(proba: Array, accuracy: float) -> float:
    """The power that brings the mean confidence to this accuracy, or as near as is reasonable."""

    def surplus(power: float) -> float:
        return float(tempered(proba, power).max(axis=1).mean() - accuracy)

    low, high = _POWERS
    return low if surplus(low) >= 0 else high if surplus(high) <= 0 else brentq(surplus, low, high, xtol=1e-6)
