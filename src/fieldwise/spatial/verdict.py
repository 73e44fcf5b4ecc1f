"""From a pixel's smoothed probabilities to its class and its confidence."""

from dataclasses import dataclass

import numpy as np

from fieldwise.adaptation.calibration import power_for
from fieldwise.core.arrays import Array, normalise

_ROUNDS = 3  # further rounds could let one class take the whole map
_RARE = 0.05  # a class with a smaller share by both counts is hardly touched
_FAVOUR, _LEAST_SHARE = 0.25, 0.001


@dataclass(frozen=True)
class Verdict:
    weights: Array
    """Correct the class shares."""
    favour: Array
    """Tips close decisions toward rare classes, which smoothing wears away. It has no say in the confidence."""
    power: float

    @classmethod
    def plain(cls, n_classes: int) -> "Verdict":
        return cls(np.ones(n_classes), np.ones(n_classes), 1.0)

    @classmethod
    def learn(cls, proba: Array, accuracy: float, *, smoothed: bool) -> "Verdict":
        """From sampled pixels by classes. The mean confidence is brought to about this accuracy.

        The classifier estimated the shares from single pixels, which are more easily confused than smoothed ones. So
        a few rounds of classification EM move the shares toward the smoothed map's own tally. That is done only if
        one class holds most of the map: among many close rivals, it would hand the map to whichever is ahead.
        """
        weights, shares = np.ones(proba.shape[1]), proba.mean(axis=0)
        has_majority = bool(np.bincount(proba.argmax(axis=1)).max() > len(proba) / 2)
        for _ in range(_ROUNDS * smoothed * has_majority):
            tally = np.bincount((proba * weights).argmax(axis=1), minlength=len(weights)) / len(proba)
            weights = (tally + _RARE) / (shares + _RARE)
        favour = (shares + _LEAST_SHARE) ** (-_FAVOUR * smoothed)
        return cls(weights, favour, power_for(normalise(proba * weights), accuracy))

    def belief(self, proba: Array) -> Array:
        """Classes by pixels."""
        belief = np.maximum(proba * self.weights[:, None].astype(proba.dtype), 1e-6) ** proba.dtype.type(self.power)
        return belief / belief.sum(axis=0)

    def decide(self, proba: Array) -> tuple[Array, Array]:
        """Each pixel's class and its confidence, from classes by pixels."""
        best = (proba * (self.weights * self.favour)[:, None].astype(proba.dtype)).argmax(axis=0)
        return best, self.belief(proba)[best, np.arange(len(best))]
