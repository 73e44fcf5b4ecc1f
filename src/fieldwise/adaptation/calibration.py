"""How accurate the adapted decisions really are, and how sure that figure is.

A model that teaches itself grows confident whether or not it is right, so its confidence is only one indicator among
several. benchmarks/tune.py and tune_vectors.py fit the weights below, and score them on data sets that they left out.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy

from fieldwise.adaptation.candidates import Candidates
from fieldwise.adaptation.shift import ENOUGH_ROWS
from fieldwise.core.arrays import Array, normalise
from fieldwise.core.odds import expit, logit

_odds = partial(logit, least=0.01, most=0.997)


@dataclass(frozen=True)
class Regression:
    """Weights on the indicators."""

    accuracy: dict[str, float]
    """For the log odds of a right decision."""
    below: dict[str, float]
    above: dict[str, float]
    """For the log of the angle to each end of the interval."""


REGRESSIONS = {
    "steady": Regression(
        accuracy={
            "confidence": 0.88,
            "label noise": -1.02,
            "shaken": -4.37,
            "new shares that misfit": -2.46,
            "consensus": 0.35,
            "overshoot": -6.78,
        },
        below={"one": 0.15, "log label noise": 0.69, "sameness": 1.21, "support": -0.55},
        above={"one": -2.67, "refined": 1.49, "new shares": 1.22},
    ),
    "moved": Regression(
        accuracy={
            "support": 0.62,
            "far": -0.21,
            "modesty": 1.22,
            "spread": -0.32,
            "label noise": -1.1,
            "new shares when far": -0.52,
            "consensus": 0.57,
            "realigned to the same shares": 1.39,
        },
        below={"one": -2.84, "sameness": 1.68, "shaken": 3.11, "far": 0.66},
        above={"one": -2.72, "log cut": -0.91, "new shares": 1.01},
    ),
    "vectors": Regression(
        accuracy={
            "frozen confidence": 0.55,
            "held out when well labelled": 0.48,
            "log cut when labels are few": -1.25,
            "shaken": -2.38,
        },
        below={"one": -0.05, "log labels": -0.47, "far": 0.26},
        above={"one": -2.51, "label noise": 2.41, "sameness": 0.83},
    ),
    "small": Regression(
        accuracy={"confidence": 0.85, "label noise": -2.4, "overshoot": -2.71},
        below={"one": -1.39, "moved": 0.9},
        above={"one": -1.55, "new shares": 2.1},
    ),
}

_POWERS = 0.05, 3.0


def situation(candidates: Candidates) -> str:
    """Which of the regressions applies."""
    if candidates.proba.shape[1] < ENOUGH_ROWS:
        return "small"
    return "vectors" if candidates.facts.on_vectors else "moved" if candidates.facts.moved else "steady"


def indicators(candidates: Candidates, weights: Array) -> dict[str, Any]:
    """What is known about the weighted candidates' decisions without a field label."""
    found, facts, n_classes = candidates.statistics, candidates.facts, candidates.proba.shape[2]
    proba = np.tensordot(weights, candidates.proba, 1)
    decided, expected = proba.argmax(axis=1), facts.expected_shares
    shares = np.bincount(decided, minlength=n_classes) / len(decided)
    new_shares, variety = np.abs(shares - expected).sum() / 2, 1 - shares @ shares
    # Each proposal's last refinement has gone furthest from it. If they still end alike, the clusters are real.
    furthest = candidates.proba[candidates.refinement == candidates.refinement.max()].argmax(axis=2)
    consensus = np.bincount(candidates.proposal, weights) @ (furthest == decided).mean(axis=1)
    labels, claimed = facts.labels, facts.held_out_confidence
    held_out = (facts.held_out_accuracy * labels + 0.5 + 1 / n_classes) / (labels + 2)
    label_noise, separable = 1 / (labels * held_out * (1 - held_out) + 1), held_out - 0.5
    far = np.tanh(found.excess[0] / facts.excess_error / 10)
    log_cut = np.log(np.sqrt(min(weights @ found.cut / (variety + 0.02), 1)) + 0.03)
    well_labelled = labels / (labels + 10 * n_classes)
    return {
        "one": 1.0,
        "moved": float(facts.moved),
        "confidence": _odds(proba.max(axis=1).mean()),
        "frozen confidence": _odds(facts.confidence),
        "support": _odds(weights @ found.support),
        "shaken": claimed - facts.confidence,
        "modesty": (facts.held_out_accuracy - claimed) / (claimed * (1 - claimed) + 0.02) * labels / (labels + 50),
        "label noise": label_noise,
        "log label noise": np.log(label_noise),
        "far": far,
        "overshoot": weights @ found.overshoot,
        "spread": weights @ np.tanh(found.spread),
        "refined": weights @ candidates.refined,
        "consensus": _odds(consensus) * separable,
        "log cut": log_cut,
        "log cut when labels are few": log_cut * (1 - well_labelled),
        "held out when well labelled": _odds(held_out) * well_labelled,
        "log labels": np.log(labels),
        # Few classes in use leave room for a wholesale mistake, unless nearly all rows are expected to be of one.
        "sameness": (1 - variety) * min((1 - expected @ expected) / 0.3, 1),
        "new shares": new_shares,
        "new shares that misfit": new_shares * np.tanh(max(facts.misfit, 0)),
        "new shares when far": new_shares * far * max(_odds(held_out), 0),
        "realigned to the same shares": weights @ candidates.realigned * (1 - new_shares) * separable,
    }


def expected_accuracy(candidates: Candidates, weights: Array) -> tuple[float, float, float]:
    """The accuracy of the weighted candidates' decisions, and its interval's ends before the luck of the rows."""
    found, regression = indicators(candidates, weights), REGRESSIONS[situation(candidates)]
    odds, below, above = (
        sum(weight * found[name] for name, weight in table.items())
        for table in (regression.accuracy, regression.below, regression.above)
    )
    accuracy = float(expit(odds))
    low, high = turned(accuracy * (1 - found["overshoot"]), -np.exp(below)), turned(accuracy, np.exp(above))
    return accuracy, float(low), float(high)


def turned(accuracy: Array | float, angle: Array | float) -> Array:
    """An accuracy moved on the arcsine scale. Unlike log odds, that reaches 100%, and leaves it as easily."""
    return np.sin(np.clip(np.arcsin(np.sqrt(accuracy)) + angle, 0, np.pi / 2)) ** 2


def tempered(proba: Array, power: float) -> Array:
    """Sharper or flatter probabilities with the same decisions."""
    return proba if power == 1 else normalise(proba**power)


def power_for(proba: Array, accuracy: float) -> float:
    """The power that brings the mean confidence to this accuracy, or as near as is reasonable."""

    def surplus(power: float) -> float:
        return float(tempered(proba, power).max(axis=1).mean() - accuracy)

    low, high = _POWERS
    if surplus(low) >= 0:
        return low
    return high if surplus(high) <= 0 else scipy.optimize.brentq(surplus, low, high, xtol=1e-9)
