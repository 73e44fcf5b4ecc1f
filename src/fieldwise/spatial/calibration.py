"""From a pixel's smoothed probabilities to its class and its confidence."""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.meta.calibration import Calibration


@dataclass(frozen=True)
class PixelCalibration:
    """Class weights and temperature scaling, on classes by pixels in their own precision."""

    weights: Array
    """Correct the class shares."""
    decision_weights: Array
    """These change decisions and not their confidence. They are one, unless release 0.2 made the model."""
    power: float
    """The inverse temperature."""

    @classmethod
    def of(cls, calibration: Calibration, n_classes: int) -> "PixelCalibration":
        weights = np.ones(n_classes) if calibration.class_weights is None else calibration.class_weights
        return cls(weights ** (1 / calibration.power), np.ones(n_classes), calibration.power)

    def __call__(self, proba: Array) -> Array:
        scaled = np.maximum(proba * self.weights[:, None].astype(proba.dtype), 1e-6) ** proba.dtype.type(self.power)
        return scaled / scaled.sum(axis=0)

    def decide(self, proba: Array) -> tuple[Array, Array]:
        """Each pixel's class and its confidence, from classes by pixels."""
        best = (proba * (self.weights * self.decision_weights)[:, None].astype(proba.dtype)).argmax(axis=0)
        return best, self(proba)[best, np.arange(len(best))]
