"""Weigh the candidates against each other, without any field label.

Each piece of evidence adds to a candidate's log odds. The weights were fitted on many tasks by
benchmarks/tune.py, which also scores them on data sets that it left out.
"""

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.field.candidates import REFINEMENTS, Candidates

MOVED_WEIGHTS = {
    "distance": -9.4,
    "agreement": 12.0,
    "agreement when unsure": -36.0,
    "variety when far": 20.0,
    "overruled": -4.4,
    "consensus": 9.4,
    "cut when separable": -8.0,
    "same shares when separable": 11.0,
    "spread": -4.1,
    "plain when wide": -2.7,
    "regrouped when wide": 1.7,
}
STEADY_WEIGHTS = {"new shares": 5.0, "plain when well labelled": 2.0}


def evidence(candidates: Candidates) -> dict[str, Array]:
    signs, facts = candidates.signs, candidates.facts
    names = np.array([reading.name for reading in candidates.readings])[candidates.reading]
    plain, _, regrouped = (candidates.refinement == number for number in range(len(REFINEMENTS)))
    separable = facts["held-out accuracy"] - 0.75
    unsure = max(facts["held-out confidence"] - facts["confidence"], 0)
    wide = np.tanh(np.log(max(facts["columns"], 1) / 20) / 2)
    far = np.tanh(max(facts["excess"], 0))
    cut = np.log((signs["cut"] + 0.01) / (signs["variety"] + 0.02))
    return {
        "distance": np.tanh(signs["excess"] / 1.5),
        "agreement": signs["agreement"],
        "agreement when unsure": signs["agreement"] * unsure,
        "variety when far": signs["variety"] * far,
        "overruled": np.log(1.02 - signs["support"]),
        "consensus": signs["consensus"],
        "cut": np.sqrt(np.minimum(signs["cut"] / (signs["variety"] + 0.02), 1)),
        "cut when separable": cut * separable,
        "same shares when separable": (names == "drifted, same shares") * separable,
        "spread": np.tanh(np.abs(signs["spread"])),
        "found": signs["found"],
        "found when far": signs["found"] * far,
        "new shares": (names == "new shares") * 1.0,
        "plain": plain * 1.0,
        "regrouped": regrouped * 1.0,
        "plain when well labelled": plain * np.tanh(np.log(facts["labels"] / candidates.proba.shape[2] / 20)),
        "plain when wide": plain * wide,
        "regrouped when wide": regrouped * wide,
    }


def log_odds(candidates: Candidates) -> Array:
    found = evidence(candidates)
    weights = MOVED_WEIGHTS if candidates.moved else STEADY_WEIGHTS
    return np.sum([weight * found[name] for name, weight in weights.items()], axis=0)
