"""Weigh the candidates against each other, without any field label.

Each piece of evidence adds to a candidate's log odds. benchmarks/tune.py fits the weights on many tasks, and
scores them and each piece's worth on data sets that it left out.
"""

import numpy as np

from fieldwise.adaptation.candidates import Candidates
from fieldwise.core.arrays import Array

# Where a mixture of the labelled classes explains the field.
STEADY = {"new shares": -0.92, "plain": 3.37, "plain when well labelled": 3.26, "odd spread": -17.72}
# Where none does.
MOVED = {
    "distance": -14.21,
    "overruled": -7.14,
    "odd spread": -4.78,
    "cut": -9.51,
    "agreement": 16.4,
    "agreement when shaken": -40.31,
    "variety": 8.86,
    "variety when far": 19.81,
    "same shares when separable": 15.17,
    "plain when wide": -3.9,
}

# Where the decisions rest on vectors, moved or not. These come from benchmarks/tune_vectors.py.
VECTORS = {"plain": -2.28, "overruled": -14.62, "variety": 15.39, "far when confirmed": 2.59, "log cut": -1.69}


def evidence(candidates: Candidates) -> dict[str, Array]:
    """One number a candidate for each piece of evidence."""
    found, facts = candidates.statistics, candidates.facts
    plain = ~candidates.refined
    shaken = max(facts.held_out_confidence - facts.confidence, 0)
    wide, far = np.tanh(np.log(max(facts.columns, 1) / 20) / 2), np.tanh(max(found.excess[0], 0))
    confirmed = np.tanh(3 * (found.confirmed[candidates.unrefined] - facts.held_out_accuracy))
    common = {
        "distance": np.tanh(found.excess / 1.5),
        "overruled": np.log(1.02 - found.support),
        "odd spread": np.tanh(np.abs(found.spread)),
        "cut": np.sqrt(np.minimum(found.cut / (found.variety + 0.02), 1)),
        "log cut": np.log(found.cut / (found.variety + 0.02) + 0.01),
        "agreement": found.agreement,
        "agreement when shaken": found.agreement * shaken,
        "variety": found.variety,
        "variety when far": found.variety * far,
        "plain": plain * 1.0,
        "plain when well labelled": plain * np.tanh(np.log(facts.labels / candidates.proba.shape[2] / 20)),
        "plain when wide": plain * wide,
        "far when confirmed": (candidates.refinement > 1) * confirmed,
    }
    return common | {name: candidates.own_evidence(name) for name in STEADY | MOVED if name not in common}


def log_odds(candidates: Candidates) -> Array:
    terms, facts = evidence(candidates), candidates.facts
    weights = VECTORS if facts.on_vectors and candidates.refined.any() else MOVED if facts.moved else STEADY
    return np.sum([weight * terms[name] for name, weight in weights.items()], axis=0)
