"""Find the no-data fill that a scene does not declare: a collar, stripes, or holes.

Dark water and saturated cloud can hold the same values, 0 or 255. But they are clipped measurements, so their
neighbours come close to that value, while fill ends abruptly. And fill reaches the edge, as in GDAL's `nearblack`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from scipy import ndimage

from fieldwise.core.arrays import Array
from fieldwise.core.boxes import Box, Shape, tiles

_USUAL_VALUES = (0, 255, 32767, 65535, -999)
_MANY_BANDS = 4  # enough to impute any others from, and too many to be all zero by chance
_NEAR = 0.04  # of a band's range
_JPEG_BLOCK, _JPEG_NOISE = 8, 8  # in pixels, and in grey levels
_FEWEST_PIXELS, _FEWEST_LEVELS = 9, 16
_MOST_CELLS = 4_000_000
_ADJACENT = np.ones((3, 3), bool)


@dataclass(frozen=True)
class Fill:
    """It is found once for a scene, so that a pixel is blank or not whichever window it is read in."""

    bands: Array
    """A mask of those that vary. The others say nothing about where the data are."""
    is_8_bit: bool
    tolerance: int
    values: tuple[float, ...] = ()
    """What all bands may hold in the fill."""
    by_band: tuple[tuple[int, float], ...] = ()
    """Bands with a fill of their own, and its value."""
    cells: Array | None = None
    side: int = 1
    """Pixels with those values are fill in these squares of the scene."""

    @classmethod
    def find(cls, overview: Array, read: Callable[[Box], Array], shape: Shape, is_8_bit: bool, lossy: bool) -> "Fill":
        """The whole scene is read only if the overview, or the first or last row, has a pixel that may be fill."""
        rows = [read(Box(top, 0, 1, shape[1]))[:, 0] for top in (0, shape[0] - 1)]
        seen = np.hstack([overview.reshape(len(overview), -1), *rows])
        lowest, highest = np.fmin.reduce(seen, axis=1), np.fmax.reduce(seen, axis=1)
        fill = cls(bands := highest > lowest, is_8_bit, _JPEG_NOISE * lossy)
        rescaled = [low] if bands.sum() > 2 and (low := float(lowest[bands].min())) < 0 else []
        usual, seen = (*_USUAL_VALUES, *rescaled), seen[bands]
        suspect = replace(fill, values=usual)._suspects(seen)
        if (suspect | np.isnan(seen).all(axis=0)).all():  # a drawing in black and white
            return fill
        values = tuple(value for value in usual if (seen[:, suspect] == value).any())
        ends = [{*pair} & {*usual} for pair in zip(lowest.tolist(), highest.tolist(), strict=True)]
        limits = [(n, end.pop()) for n, end in enumerate(ends) if bands[n] and len(end) == 1]  # two show a stretch
        if not (values or limits):
            return fill
        data = np.where(np.resize(suspect, overview.shape[1:]), np.nan, overview)
        near = _NEAR * (np.fmax.reduce(data, axis=(1, 2)) - np.fmin.reduce(data, axis=(1, 2))) + fill.tolerance
        fill = replace(fill, values=values, by_band=tuple(_fill_by_band(data, limits, near)))
        return fill._located(read, shape, near[bands]) if values else fill

    def blank(self, values: Array, rows: Array, columns: Array) -> Array:
        """Put NaN in the fill of these rows and columns, and in pixels that lack most of their bands."""
        suspect = self._suspects(values[self.bands]) if self.values else np.False_
        for band, value in self.by_band:
            values[band, (values[band] == value) & ~suspect] = np.nan
        if self.cells is not None:
            values[:, suspect & self.cells[np.ix_(rows // self.side, columns // self.side)]] = np.nan
        if (missing := np.isnan(values)).any():
            values[:, (~missing[self.bands]).sum(axis=0) < min(self.bands.sum() / 2, _MANY_BANDS)] = np.nan
        return values

    def _suspects(self, values: Array) -> Array:
        """The pixels that hold nothing but fill values. In 8 bits a mix of those is a colour."""
        hits = self._within(values, self.tolerance) if self.tolerance and self.values else np.isin(values, self.values)
        suspect: Array = np.asarray((hits | np.isnan(values)).all(axis=0) & hits.any(axis=0))
        if self.is_8_bit and suspect.any():
            suspect &= np.fmax.reduce(values) - np.fmin.reduce(values) <= self.tolerance
        return suspect

    def _within(self, values: Array, distance: Array | float) -> Array:
        return np.logical_or.reduce([np.abs(values - value) <= distance for value in self.values])

    def _located(self, read: Callable[[Box], Array], shape: Shape, near: Array) -> "Fill":
        """Mark the cells with a suspect, with values close to the fill, and with sure no data, and judge them."""
        side, is_deep = ceil((shape[0] * shape[1] / _MOST_CELLS) ** 0.5), len(near) >= _MANY_BANDS and not self.is_8_bit
        planes = np.zeros((3, ceil(shape[0] / side), ceil(shape[1] / side)), bool)
        measured = ~np.isin(np.flatnonzero(self.bands), [band for band, _ in self.by_band])
        for box in tiles(shape, side * ceil(512 / side)):
            values = read(box)[self.bands]
            if (suspect := self._suspects(values)).any():
                close = self._within(values, near[:, None, None]).sum(axis=0) > len(values) / 2
                close |= np.isin(values[measured], self.values).any(axis=0)
                missing, highest = np.isnan(values), np.fmax.reduce(values)
                no_measurement = missing.any(axis=0) | (highest < 0) | (is_deep & (highest == 0))
                found = np.array([suspect, close & ~suspect, missing.all(axis=0) | (suspect & no_measurement)])
                for axis in 1, 2:
                    found = np.logical_or.reduceat(found, np.arange(0, found.shape[axis], side), axis)
                planes[:, box.top // side :, box.left // side :][:, : found.shape[1], : found.shape[2]] = found
        regions = _regions(planes, 1 if is_deep else _FEWEST_PIXELS, 1 if self.tolerance else 2)
        return replace(self, cells=_grown(regions, _JPEG_BLOCK if self.tolerance else min(side, 2)), side=side)


def _regions(planes: Array, fewest: int, fewest_corners: int) -> Array:
    """Connected suspects that end abruptly and reach the edge or `no_data`, or are solid and hold corners."""
    suspect, close, no_data = planes
    core = suspect & ~_grown(close)
    labels, n = ndimage.label(core, _ADJACENT)
    edge, corners = np.ones_like(core), np.zeros_like(core)
    edge[1:-1, 1:-1], corners[np.ix_([0, -1], [0, -1])] = False, True
    size, gradual, abrupt, outer, cornered = (
        np.bincount(labels[mask & core], minlength=n + 1)
        for mask in (core, _grown(suspect & ~core), _grown(~suspect & ~no_data), edge | _grown(no_data), corners)
    )
    cornered *= size >= np.maximum(4 * gradual, fewest)
    is_fill = ((outer > 0) & (abrupt >= gradual)) | ((cornered > 0) & (cornered.sum() >= fewest_corners))
    return (is_fill & (size[is_fill] >= fewest).any())[labels]


def _fill_by_band(data: Array, limits: list[tuple[int, float]], near: Array) -> Iterator[tuple[int, float]]:
    """Runs of a band's extreme value, which end abruptly in that band at a line that the other bands do not show."""

    def steps(layer: Array) -> Array:
        return np.ma.masked_invalid(np.abs(np.r_[np.diff(layer, axis=0).ravel(), np.diff(layer).ravel()]))

    for band, value in limits:
        hit = data[band] == value
        in_runs = max((hit[1:] & hit[:-1]).sum(), (hit[:, 1:] & hit[:, :-1]).sum())
        if in_runs < max(0.6 * hit.sum(), _FEWEST_PIXELS) or len(np.unique(data[band])) < _FEWEST_LEVELS:
            continue
        if np.sum(np.abs(data[band][~hit] - value) <= near[band] / 2) > 0.1 * hit.sum():
            continue
        rim = np.ma.filled(steps(hit) & ~np.ma.getmaskarray(own := steps(data[band])))
        others = [layer for layer in data if np.mean((layer[hit] == value) | np.isnan(layer[hit])) < 0.5]
        contrasts = [each[rim].mean() / each.mean() for each in map(steps, others[:_MANY_BANDS]) if each.any()]
        if rim.any() and np.mean(own[rim] <= near[band]) < 0.1 and contrasts and np.ma.mean(contrasts) < 1.5:
            yield band, value


def _grown(mask: Array, steps: int = 1) -> Array:
    return ndimage.maximum_filter(mask, 2 * steps + 1, mode="constant")
