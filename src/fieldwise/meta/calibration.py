"""Temperature scaling with a weight for each class (Alexandari, Kundaje and Shrikumar, 2020)."""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.arrays import Array, normalise

_TEMPERATURE_ERROR = 0.12  # how far the log of the meta-model's may be off


@dataclass(frozen=True)
class Calibration:
    """Raises probabilities to a power, and then weighs the classes. The default changes nothing."""

    power: float = 1.0
    class_weights: Array | None = None

    def __call__(self, proba: Array) -> Array:
        if self.class_weights is None:
            return temperature_scaled(proba, self.power)
        return normalise(proba**self.power * self.class_weights)

    def in_part(self, part: float) -> "Calibration":
        """So much of the way from changing nothing to this."""
        return Calibration(
            1 + part * (self.power - 1), None if self.class_weights is None else self.class_weights**part
        )

    def weighted(self, weights: Array) -> "Calibration":
        """Followed by these class weights."""
        return Calibration(self.power, weights * (1 if self.class_weights is None else self.class_weights))

    def refined(self, held_out: Array, truth: Array) -> "Calibration":
        """Sharper or flatter, by one Newton step on these rows' log loss under a Gaussian prior."""
        logs = np.log((proba := self(held_out)) + 1e-3)
        logs -= (proba * logs).sum(axis=1, keepdims=True)
        factor = np.exp(np.tanh((truth * logs).sum() / ((proba * logs**2).sum() + _TEMPERATURE_ERROR**-2)))
        return Calibration(
            float(factor * self.power), None if self.class_weights is None else self.class_weights**factor
        )


def temperature_scaled(proba: Array, power: float) -> Array:
    """Sharper or flatter probabilities with the same decisions. The power is one over the temperature."""
    return proba if power == 1 else normalise(proba**power)
