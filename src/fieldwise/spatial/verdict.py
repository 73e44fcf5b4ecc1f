"""From a pixel's smoothed probabilities to its class and its confidence."""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.meta.calibration import Calibration


@dataclass(frozen=True)
class Verdict:
    weights: Array
    """Correct the class shares."""
    favour: Array
    """Weights that tip decisions and have no say in the confidence. They are one, unless release 0.2 made the model."""
    power: float

    @classmethod
    def of(cls, calibration: Calibration, n_classes: int) -> "Verdict":
        weights = np.ones(n_classes) if calibration.class_weights is None else calibration.class_weights
        return cls(weights ** (1 / calibration.power), np.ones(n_classes), calibration.power)

    def belief(self, proba: Array) -> Array:
        """Classes by pixels."""
        belief = np.maximum(proba * self.weights[:, None].astype(proba.dtype), 1e-6) ** proba.dtype.type(self.power)
        return belief / belief.sum(axis=0)

    def decide(self, proba: Array) -> tuple[Array, Array]:
        """Each pixel's class and its confidence, from classes by pixels."""
        best = (proba * (self.weights * self.favour)[:, None].astype(proba.dtype)).argmax(axis=0)
        return best, self.belief(proba)[best, np.arange(len(best))]
