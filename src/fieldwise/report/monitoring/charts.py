"""The axis that the pages' charts share. They are HTML and SVG in shares of their box, so they fit any width."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Axis:
    ticks: list[float]

    @classmethod
    def spanning(cls, values: Iterable[float], least: float = 0.0) -> "Axis":
        """Three to six round ticks, at least so far apart from end to end.

        >>> Axis.spanning([0.62, 0.87]).ticks
        [0.6, 0.7, 0.8, 0.9]
        """
        finite = [value for value in values if np.isfinite(value)] or [0.0, 1.0]
        high = max(finite)
        low = min(*finite, max(high - least, 0))
        high = max(high, low + (least or 1e-3))
        power = 10 ** np.floor(np.log10((high - low) / 4))
        step = next(power * each for each in (1, 2, 5, 10) if power * each >= (high - low) / 4)
        first, last = int(np.floor(low / step + 1e-9)), int(np.ceil(high / step - 1e-9))
        return cls([round(float(step * number), 12) for number in range(first, last + 1)])

    def at(self, value: float) -> float:
        return float(np.clip((value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 0, 1))

    def points(self, across: Iterable[float], values: Iterable[float]) -> str:
        """For an SVG line in a square of 100."""
        pairs = zip(across, values, strict=True)
        return " ".join(f"{100 * x:.1f},{100 - 100 * self.at(y):.1f}" for x, y in pairs if np.isfinite(y))
