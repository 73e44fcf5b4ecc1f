"""Weigh a field's candidates by how they did on the sources, and forecast their accuracy.

benchmarks/tune_sources.py scores the weights below, and fits the forecast's with each data set left out in turn.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from fieldwise.adaptation.calibration import turned
from fieldwise.adaptation.candidates import Candidates
from fieldwise.adaptation.weighing import log_odds
from fieldwise.core.arrays import Array
from fieldwise.core.odds import expit, logit

_odds = partial(logit, least=0.02, most=0.985)

# Added to a candidate's log odds.
ODDS = {"rehearsed": 6.9, "usual shares": 2.0}
# The log odds of a right decision, and the log of the angle to each end of the interval.
ACCURACY = {"confidence": 0.97, "rehearsed": 0.48}
BELOW = {"one": -1.22, "shaken": 3.41}
ABOVE = {"one": 0.24, "cut": -4.04}

_EVEN_SOURCES = 2  # with so many rehearsals, they have half of their full say


@dataclass(frozen=True)
class Trial:
    """The candidates of one frozen model."""

    candidates: Candidates
    rehearsed: Array
    """Candidates by sources: the accuracy on each."""
    usual_shares: Array
    """The log chance of each candidate's decided shares, among those of the sources."""
    allowed: Array

    def evidence(self) -> dict[str, Array]:
        log_errors = np.log(1.05 - self.rehearsed).mean(axis=1)
        return {"rehearsed": -self._say * log_errors, "usual shares": self.usual_shares}

    @cached_property
    def added_odds(self) -> Array:
        return np.where(self.allowed, _weighed(ODDS, self.evidence()), -np.inf)

    @cached_property
    def odds(self) -> Array:
        return log_odds(self.candidates) + self.added_odds

    def indicators(self, weights: Array) -> dict[str, float]:
        """The frozen model was calibrated on held-out sources, so here its confidence is worth more than usual."""
        confidence = _odds(np.tensordot(weights, self.candidates.proba, 1).max(axis=1).mean())
        facts, found = self.candidates.facts, self.candidates.statistics
        return {
            "one": 1.0,
            "confidence": confidence,
            "rehearsed": self._say * (_odds((weights @ self.rehearsed).mean()) - confidence),
            "shaken": facts.held_out_confidence - facts.confidence,
            "cut": float(np.sqrt(weights @ found.cut / (weights @ found.variety + 0.02))),
        }

    def expected_accuracy(self, weights: Array) -> tuple[float, float, float]:
        found = self.indicators(weights)
        odds, below, above = (_weighed(table, found) for table in (ACCURACY, BELOW, ABOVE))
        accuracy = float(expit(odds))
        return accuracy, float(turned(accuracy, -np.exp(below))), float(turned(accuracy, np.exp(above)))

    @property
    def _say(self) -> float:
        return self.rehearsed.shape[1] / (self.rehearsed.shape[1] + _EVEN_SOURCES)


def _weighed(weights: dict[str, float], found: Mapping[str, Any]) -> Array:
    return np.sum([weight * found[name] for name, weight in weights.items()], axis=0)
