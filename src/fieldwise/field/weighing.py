"""Weigh the candidates against each other, without any field label.

Each piece of evidence adds to a candidate's log odds. benchmarks/tune.py fits the weights on many tasks, and
scores them and each piece's worth on data sets that it left out.
"""

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.field.candidates import Candidates

# Where a mixture of the labelled classes explains the field.
STEADY = {"new shares": 2.4, "plain": 3.5, "plain when well labelled": 3.6, "odd spread": -17.8}
# Where none does.
MOVED = {
    "distance": -15.1,
    "overruled": -7.0,
    "odd spread": -6.3,
    "cut": -7.3,
    "cut when separable": -8.7,
    "agreement": 16.6,
    "agreement when shaken": -41.9,
    "variety when far": 27.9,
    "same shares when separable": 13.6,
    "plain when wide": -3.4,
    "regrouped when wide": 1.7,
}


def evidence(candidates: Candidates) -> dict[str, Array]:
    """One number a candidate for each piece of evidence."""
    signs, facts = candidates.signs, candidates.facts
    plain, regrouped = candidates.refined_by("plain"), candidates.refined_by("regrouped")
    separable = facts.held_out_accuracy - 0.75
    shaken = max(facts.held_out_confidence - facts.confidence, 0)
    wide, far = np.tanh(np.log(max(facts.columns, 1) / 20) / 2), np.tanh(max(signs.excess[0], 0))
    return {
        "distance": np.tanh(signs.excess / 1.5),
        "overruled": np.log(1.02 - signs.support),
        "odd spread": np.tanh(np.abs(signs.spread)),
        "cut": np.sqrt(np.minimum(signs.cut / (signs.variety + 0.02), 1)),
        "cut when separable": np.log((signs.cut + 0.01) / (signs.variety + 0.02)) * separable,
        "agreement": signs.agreement,
        "agreement when shaken": signs.agreement * shaken,
        "variety when far": signs.variety * far,
        "new shares": candidates.read_as("new shares") * 1.0,
        "same shares when separable": candidates.read_as("drifted, same shares") * separable,
        "plain": plain * 1.0,
        "plain when well labelled": plain * np.tanh(np.log(facts.labels / candidates.proba.shape[2] / 20)),
        "plain when wide": plain * wide,
        "regrouped when wide": regrouped * wide,
    }


def log_odds(candidates: Candidates) -> Array:
    found, weights = evidence(candidates), MOVED if candidates.facts.moved else STEADY
    return np.sum([weight * found[name] for name, weight in weights.items()], axis=0)
