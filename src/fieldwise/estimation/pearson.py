"""Pearson's method of moments for two Gaussians on one column."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.gaussians import Gaussians
from fieldwise.core.inputs.options import read_weights
from fieldwise.errors import InputError
from fieldwise.estimation.em import Density


@dataclass(frozen=True)
class MomentFit:
    """Two Gaussians that have the data's first five moments, the lower one first."""

    shares: Array
    means: Array
    deviations: Array
    root: float
    """The root v of Pearson's ninth-degree polynomial: the product of the two means' offsets from the overall mean."""
    sixth_moment: float

    @property
    def density(self) -> Density:
        return Density(self.shares, Gaussians(self.means[:, None], self.deviations[:, None, None] ** 2), np.arange(2))


def match_moments(values: Any, sample_weight: Any = None) -> list[MomentFit]:
    """Every pair of Gaussians with these values' first five moments, the nearest in the sixth first.

    There may be none, or several. Weights let the values be the middles of bins.

    >>> rng = np.random.default_rng(0)
    >>> match_moments(np.r_[rng.normal(0, 1, 30_000), rng.normal(4, 1, 70_000)])[0].shares.round(2)
    array([0.3, 0.7])
    """
    values = np.squeeze(np.asarray(values, dtype=np.float64))
    if values.ndim != 1 or not np.isfinite(values).all():
        raise InputError("The method of moments takes one column of finite numbers.")
    weights = read_weights(sample_weight, len(values))
    if len(np.unique(values[weights > 0])) < 2:
        raise InputError("The method of moments needs values that vary.")
    mean = np.average(values, weights=weights)
    return solve_moments(mean, np.average((values[:, None] - mean) ** np.arange(2, 7), axis=0, weights=weights))


def solve_moments(mean: float, central: Any) -> list[MomentFit]:
    """The same, from the mean and the second to sixth central moments."""
    unit = np.sqrt(central[0])
    third, fourth, fifth = np.divide(central[1:4], unit ** np.arange(3, 6))
    a, b, c = third, fourth - 3, fifth - 10 * third
    nonic = [24, 0, 84 * b, 36 * a**2, 90 * b**2 + 72 * a * c, 444 * a**2 * b - 18 * c**2]
    nonic += [288 * a**4 - 108 * a * b * c + 27 * b**3, -63 * a**2 * b**2 - 72 * a**3 * c, -96 * a**4 * b, -24 * a**6]
    # Without skew the formula for the sum is 0/0 at a triple root. The means then lie evenly about the middle.
    if abs(a) + abs(c) < 1e-7:
        pairs = [(-np.sqrt(-b / 2), 0.0)] if b < 0 else []
    else:
        roots = [v.real for v in np.roots(nonic) if abs(v.imag) < 1e-9 and v.real < -1e-9]
        pairs = [
            (v, np.polyval([-8 * a, 3 * c, 6 * a * b, 2 * a**3], v) / (v * np.polyval([2, 0, 3 * b, 4 * a**2], v)))
            for v in roots
        ]
    fits = []
    for product, total in pairs:
        offsets = (total + np.array([-1, 1]) * np.sqrt(total**2 - 4 * product)) / 2
        variances = 1 + offsets * (2 * total - a / product) / 3 - offsets**2
        if (variances > 0).all():
            shares = np.abs(offsets[::-1]) / np.ptp(offsets)
            sixth = shares @ (
                offsets**6 + 15 * offsets**4 * variances + 45 * offsets**2 * variances**2 + 15 * variances**3
            )
            means, deviations = mean + unit * offsets, unit * np.sqrt(variances)
            fits.append(MomentFit(shares, means, deviations, float(product * unit**2), float(sixth * unit**6)))
    return sorted(fits, key=lambda fit: abs(fit.sixth_moment - central[4]))
