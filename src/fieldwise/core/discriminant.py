"""Gaussian classes with a common covariance, whose log odds are linear."""

from dataclasses import dataclass

from scipy.special import softmax

from fieldwise.core.arrays import Array
from fieldwise.core.geometry import LowRankWhitening


@dataclass(frozen=True)
class Discriminant:
    """Linear discriminant analysis."""

    slopes: Array
    intercepts: Array

    @classmethod
    def of(cls, means: Array, white: Array | LowRankWhitening, log_priors: Array) -> "Discriminant":
        """`white` turns the common covariance into the identity. It is a matrix, or a scale for each column."""
        centres = means * white if white.ndim == 1 else means @ white
        slopes = (centres * white).T if white.ndim == 1 else white @ centres.T
        return cls(slopes, log_priors - 0.5 * (centres**2).sum(axis=1))

    def proba(self, points: Array) -> Array:
        return softmax(points @ self.slopes + self.intercepts, axis=1)
