"""How the bands of one scene vary together: enough to impute missing values, and to tell an edge from noise."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from fieldwise.core.arrays import Array
from fieldwise.spatial.sampling import Sample

_MOST_AXES = 16
_RIDGE = 1e-4
_NOISE_RIDGE = 0.01
_IMPUTATION_ROUNDS = 5
_EDGE = 3.0  # times the usual squared distance between neighbours makes a weight of 1 / e


@dataclass(frozen=True)
class Spectra:
    mean: Array
    scale: Array
    precision: Array
    """The inverse of the bands' correlation matrix."""
    axes: Array
    """Axes by bands: the minimum noise fraction transform of Green et al. (1988), in units of an edge."""

    @classmethod
    def learn(cls, blocks: Array) -> "Spectra":
        """From the values of a `Sample`, whose bands must all vary."""
        valid = np.asarray(~np.isnan(blocks).all(axis=0))
        values = blocks[:, valid].astype(np.float64)
        mean, scale, missing = np.nanmean(values, axis=1), np.nanstd(values, axis=1), np.isnan(values)
        scores = np.nan_to_num((values - mean[:, None]) / scale[:, None])
        for _ in range(_IMPUTATION_ROUNDS if missing.any() else 1):
            spread = scores @ scores.T / scores.shape[1] + _RIDGE * np.eye(len(mean))
            precision = linalg.inv(spread)
            _impute(scores, missing, precision)
        placed = np.zeros(blocks.shape, np.float32)
        placed[:, valid] = scores
        return cls(mean, scale, precision, _axes(spread, _differences(placed, valid)) / scale)

    def imputed(self, values: Array) -> tuple[Array, Array]:
        """Bands by pixels, and which pixels have data. A missing value gets its regression on the other bands."""
        missing = np.isnan(values)
        valid = np.asarray(~missing.all(axis=0))
        if not missing.any():
            return values, valid
        values = np.where(missing, self.mean[:, None].astype(np.float32), values)
        partly = np.flatnonzero(valid & missing.any(axis=0))
        scores = (values[:, partly] - self.mean[:, None]) / self.scale[:, None]
        _impute(scores, missing[:, partly], self.precision)
        values[:, partly] = scores * self.scale[:, None] + self.mean[:, None]
        return values, valid

    def components(self, values: Array) -> Array:
        return self.axes.astype(np.float32) @ (values - self.mean[:, None].astype(np.float32))


def varying(sample: Sample) -> Array:
    """Which bands have more than one value."""
    values = sample.values.reshape(len(sample.values), -1)
    return np.fmax.reduce(values, axis=1, initial=-np.inf) > np.fmin.reduce(values, axis=1, initial=np.inf)


def _impute(scores: Array, missing: Array, precision: Array) -> None:
    """Impute the Gaussian conditional mean for each missing value, in all pixels that lack the same bands at once."""
    partly = np.flatnonzero(missing.any(axis=0))
    patterns = np.packbits(missing[:, partly], axis=0)
    order = np.lexsort(patterns)
    changes = np.flatnonzero(np.diff(patterns[:, order], axis=1).any(axis=0)) + 1
    for pixels in np.split(partly[order], changes) if len(partly) else []:
        lost = missing[:, pixels[0]]
        slopes = np.linalg.solve(precision[lost][:, lost], precision[lost][:, ~lost])
        scores[np.ix_(lost, pixels)] = -slopes @ scores[np.ix_(~lost, pixels)]


def _differences(blocks: Array, valid: Array) -> Array:
    """Bands by pairs of pixels that lie side by side, or one above the other."""
    across = np.diff(blocks, axis=3)[:, valid[:, :, 1:] & valid[:, :, :-1]]
    return np.hstack([across, np.diff(blocks, axis=2)[:, valid[:, 1:] & valid[:, :-1]]])


def _axes(spread: Array, differences: Array) -> Array:
    """The directions in which the scene varies most, beside how much neighbours differ."""
    noise = (differences @ differences.T).astype(np.float64) / max(differences.shape[1], 1)
    noise += (_NOISE_RIDGE * np.trace(noise) / len(noise) + 1e-9) * np.eye(len(noise))
    axes = linalg.eigh(spread, noise)[1][:, ::-1][:, :_MOST_AXES].T
    squares = ((axes.astype(np.float32) @ differences) ** 2).sum(axis=0)
    usual = max(np.median(squares), 0.1 * squares.mean()) if squares.any() else 1.0  # most may be equal
    return axes / np.sqrt(_EDGE * usual)
