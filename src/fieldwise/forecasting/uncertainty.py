"""How far the truth may be from what a model's probabilities say."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from fieldwise.core.arrays import Array

NORMAL_SCORES = np.array([-2.6, -2.1, -1.645, -1.2, -0.8, -0.4, 0, 0.4, 0.8, 1.2, 1.645, 2.1, 2.6])
"""A distribution is kept as its quantiles at the levels of these standard normal values."""

_HIGHEST_MEDIAN = 0.999
_LEAST_SPREAD = 0.3
_SURER = 0.85  # the luck of the rows comes on top
# Times the accuracy's spread. With these, the intervals of the other metrics hold near their level.
_PAIRS_SPREAD, _SHARES_SPREAD = 1.0, 2.1


@dataclass(frozen=True)
class Uncertainty:
    accuracy: float
    shares: float
    """Standard deviations in log odds: of each pair of classes' confusions, and of each class's share."""
    assumes: str
    quantiles: Array | None = None
    """Of the accuracy less the mean confidence, on the arcsine scale, so that they suit any part of the field."""
    below: float = 1.0
    above: float = 1.0
    """Without quantiles, the accuracy's log odds are normal, with these multiples of `accuracy` on each side."""
    may_swap: bool = False
    """Whether the classes have moved, so that one may be taken for another as a whole."""
    labels: float | None = None
    """The number of held-out rows. Given it, a pair's confusions are as certain as their count there makes them."""

    @classmethod
    def around(cls, confidence: float, angles: Array, assumes: str, labels: float | None = None) -> "Uncertainty":
        """For decisions of this mean confidence, whose accuracy has these quantiles on the arcsine scale."""
        found = cls(0.0, 0.0, assumes, angles - _angle(confidence), labels=labels)
        below, above = np.diff(log_odds(found.accuracy_at(confidence, np.array([-1.645, 0, 1.645])))) / 1.645
        # An interval that reaches 100% is endless in log odds, which says nothing about single classes.
        usual = float(below + min(above, 2 * below)) / 2
        return replace(found, accuracy=float(np.hypot(usual, _LEAST_SPREAD)), shares=_SHARES_SPREAD * usual)

    def of_pairs(self, confusion: Array) -> Array | float:
        """The standard deviation of each cell, in log odds."""
        if self.labels is None:
            return self.accuracy
        return np.sqrt((self.shares * _PAIRS_SPREAD / _SHARES_SPREAD) ** 2 + 1 / (self.labels * confusion + 1))

    def accuracy_at(self, confidence: float, scores: Array | float) -> Array:
        """The accuracy's quantiles at these standard normal values, for decisions of this mean confidence."""
        if self.quantiles is None:
            return expit(
                log_odds(confidence) + self.accuracy * np.where(np.less(scores, 0), self.below, self.above) * scores
            )
        median, beyond = self.quantiles[len(NORMAL_SCORES) // 2], np.maximum(np.abs(scores) / NORMAL_SCORES[-1], 1)
        angles = _angle(confidence) + median + beyond * (np.interp(scores, NORMAL_SCORES, self.quantiles) - median)
        accuracies = np.sin(np.clip(angles, 0, np.pi / 2)) ** 2
        return np.where(np.less_equal(scores, 0), np.minimum(accuracies, _HIGHEST_MEDIAN), accuracies)

    def reaching_down(self, confidence: float, lower: float, why: str) -> "Uncertainty":
        """For decisions whose mean confidence might as well be this `lower` one. The upper end stays."""
        angles = np.arcsin(np.sqrt(self.accuracy_at(confidence, NORMAL_SCORES)))
        angles -= (_angle(confidence) - _angle(lower)) * np.interp(NORMAL_SCORES, [-1.645, 1.645], [1, 0])
        return replace(
            Uncertainty.around(confidence, angles, f"{self.assumes} {why}", self.labels), may_swap=self.may_swap
        )

    def no_wider_than(self, confidence: float, other: "Uncertainty", its_confidence: float) -> "Uncertainty":
        """Another forecast for the same rows knew less. Unless the two disagree, this one is at least as sure."""
        ends = np.array([-1.645, 0, 1.645])
        own, its = self.accuracy_at(confidence, ends), other.accuracy_at(its_confidence, ends)
        if self.quantiles is None or not its[0] <= own[1] <= its[2] or np.ptp(own) <= _SURER * np.ptp(its):
            return self
        angles = np.arcsin(np.sqrt(self.accuracy_at(confidence, NORMAL_SCORES)))
        angles += (_SURER * np.ptp(its) / np.ptp(own) - 1) * (angles - _angle(own[1]))
        return replace(Uncertainty.around(confidence, angles, self.assumes, self.labels), may_swap=self.may_swap)

    def for_other_decisions(self) -> "Uncertainty":
        """The median's offset and the wide upper bound apply only to argmax predictions."""
        if self.quantiles is None:
            return replace(self, above=min(self.above, 1.0))
        centred = self.quantiles - self.quantiles[len(self.quantiles) // 2]
        return replace(self, quantiles=np.minimum(centred, np.abs(centred[::-1])))


def log_odds(probability: Any) -> Array:
    """The logit, kept finite."""
    return logit(np.clip(probability, 1e-5, 1 - 1e-5))


def _angle(accuracy: float) -> float:
    return float(np.arcsin(np.sqrt(np.clip(accuracy, 0, 1))))
