"""How the bands of one scene vary together: enough to fill a pixel's gaps, and to tell an edge from noise."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from fieldwise.core.arrays import Array
from fieldwise.spatial.sampling import Sample

_MOST_AXES = 16
_RIDGE = 1e-4
_NOISE_RIDGE = 0.01
_FILLING_ROUNDS = 5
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
        mean, scale, gaps = np.nanmean(values, axis=1), np.nanstd(values, axis=1), np.isnan(values)
        scores = np.nan_to_num((values - mean[:, None]) / scale[:, None])
        for _ in range(_FILLING_ROUNDS if gaps.any() else 1):
            spread = scores @ scores.T / scores.shape[1] + _RIDGE * np.eye(len(mean))
            precision = linalg.inv(spread)
            _fill(scores, gaps, precision)
        placed = np.zeros(blocks.shape, np.float32)
        placed[:, valid] = scores
        return cls(mean, scale, precision, _axes(spread, _differences(placed, valid)) / scale)

    def filled(self, values: Array) -> tuple[Array, Array]:
        """Bands by pixels without gaps, and which pixels have data. A gap gets its regression on the other bands."""
        gaps = np.isnan(values)
        valid = np.asarray(~gaps.all(axis=0))
        if not gaps.any():
            return values, valid
        values = np.where(gaps, self.mean[:, None].astype(np.float32), values)
        partly = np.flatnonzero(valid & gaps.any(axis=0))
        scores = (values[:, partly] - self.mean[:, None]) / self.scale[:, None]
        _fill(scores, gaps[:, partly], self.precision)
        values[:, partly] = scores * self.scale[:, None] + self.mean[:, None]
        return values, valid

    def components(self, values: Array) -> Array:
        return self.axes.astype(np.float32) @ (values - self.mean[:, None].astype(np.float32))


def varying(sample: Sample) -> Array:
    """Which bands have more than one value."""
    values = sample.values.reshape(len(sample.values), -1)
    return np.fmax.reduce(values, axis=1, initial=-np.inf) > np.fmin.reduce(values, axis=1, initial=np.inf)


def _fill(scores: Array, gaps: Array, precision: Array) -> None:
    """Put the Gaussian conditional mean in each gap, for all pixels with the same gaps at once."""
    partly = np.flatnonzero(gaps.any(axis=0))
    patterns = np.packbits(gaps[:, partly], axis=0)
    order = np.lexsort(patterns)
    changes = np.flatnonzero(np.diff(patterns[:, order], axis=1).any(axis=0)) + 1
    for pixels in np.split(partly[order], changes) if len(partly) else []:
        lost = gaps[:, pixels[0]]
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
