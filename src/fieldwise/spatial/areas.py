"""Count a map's classes, draw pixels from it to audit, and estimate each class's true area."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.boxes import Box, Shape, tiles
from fieldwise.field.audit import draw_audit, pool_rounds
from fieldwise.forecasting.answered import with_answers
from fieldwise.forecasting.audit import stratified_forecast
from fieldwise.forecasting.forecast import Forecast
from fieldwise.spatial.sampling import at_pixels

_TILE = 1024
_MINIATURE = 200_000  # pixels


class Map(Protocol):
    @property
    def shape(self) -> Shape: ...

    def classes(self, box: Box) -> Array:
        """Each pixel's class, counted from zero, or -1."""

    def hectares(self, box: Box) -> Array | None: ...


@dataclass(frozen=True)
class Audit:
    """A random sample of pixels, and their true classes."""

    pixels: Array
    truth: Array
    inclusion_probabilities: Array
    rounds: Array

    @property
    def weights(self) -> Array:
        return 1 / pool_rounds(self.inclusion_probabilities, self.rounds)


@dataclass(frozen=True)
class Areas:
    """By class. The `forecast`'s shares are shares of the area."""

    pixels: Array
    mapped: Array
    """The hectares that the map gives each class, or NaN if it has no coordinate system."""
    audited: Array
    """How many audited pixels the map puts in each class."""
    forecast: Forecast

    @classmethod
    def estimate(cls, map: Map, forecast: Forecast, audit: Audit, seed: int, decided: Array | None = None) -> "Areas":
        """With an audit, the stratified estimates of Olofsson et al. (2014). Without one, the forecast's.

        If the map shows the audit's answers, `decided` has the model's classes for those pixels, which are the strata.
        """
        n_classes, is_placed = len(forecast.classes), map.hectares(Box(0, 0, 1, 1)) is not None
        pixels, mapped = np.zeros(n_classes, np.int64), np.zeros(n_classes)
        for box in tiles(map.shape, _TILE):
            shifted = map.classes(box).ravel() + 1
            pixels += np.bincount(shifted, minlength=n_classes + 1)[1:]
            mapped += np.bincount(shifted, _sizes(map, box).ravel(), n_classes + 1)[1:]
        cells = at_pixels(lambda box: np.array([map.classes(box), _sizes(map, box)]), 2, audit.pixels, map.shape[1])
        shown, sizes = cells[:, 0].astype(np.intp), cells[:, 1]
        used, said = shown >= 0, shown if decided is None else decided
        moves = one_hot(said, n_classes) - one_hot(shown, n_classes)
        forecast = _on_whole_map(forecast, normalise(mapped + sizes @ moves), int(pixels.sum()))
        if used.any():
            strata, weights = pixels + moves.sum(axis=0).astype(np.int64), (sizes * audit.weights)[used]
            forecast = stratified_forecast(forecast, strata, said[used], audit.truth[used], weights, seed)
        if used.any() and decided is not None:
            forecast = with_answers(forecast, np.zeros(n_classes), 1 - np.eye(n_classes))
        audited = np.bincount(said[used], minlength=n_classes)
        return cls(pixels, mapped if is_placed else mapped * np.nan, audited, forecast)

    @property
    def estimated(self) -> Array:
        """Hectares."""
        return self.forecast.shares * self.mapped.sum()

    @property
    def intervals(self) -> Array:
        return self.forecast.share_intervals * self.mapped.sum()


def sampled_forecast(forecast: Forecast, audit: Audit, said: Array, seed: int) -> Forecast:
    """Like that of `Areas`, before the map is made: the `forecast` of a sample gives the size of each stratum."""
    if not len(said):
        return forecast
    strata = np.rint(forecast.confusion.sum(axis=0) * forecast.rows)
    sizes = np.maximum(strata, np.bincount(said, minlength=len(strata)))
    audited = stratified_forecast(forecast, sizes, said, audit.truth, audit.weights, seed)
    return with_answers(audited, np.zeros(len(strata)), 1 - np.eye(len(strata)))


def draw_pixels(map: Map, n_classes: int, n: int, rng: np.random.Generator, exclude: Array) -> tuple[Array, Array]:
    """A stratified random sample of the map's pixels in random order, and their inclusion probabilities.

    `draw_audit` shares the sample out among the classes, on a miniature of the map that keeps the rare ones whole.
    """
    boxes = tiles(map.shape, _TILE)
    counts = np.array([np.bincount(cells + 1, minlength=n_classes + 1)[1:] for cells in _free(map, boxes, exclude)])
    totals = counts.sum(axis=0)
    small = np.minimum(np.maximum(totals * _MINIATURE // max(totals.sum(), 1), n), totals)
    drawn, probabilities = draw_audit(miniature := np.repeat(np.arange(n_classes), small), n, rng)
    strata, ranks, pixels = miniature[drawn], np.zeros(len(drawn), np.int64), np.zeros(len(drawn), np.int64)
    for code in np.unique(strata):
        ranks[strata == code] = rng.choice(totals[code], np.sum(strata == code), replace=False)
    before = np.cumsum(counts, axis=0) - counts
    tile_of = (before[:, strata] <= ranks).sum(axis=0) - 1
    wanted = np.unique(tile_of)
    for tile, cells in zip(wanted, _free(map, [boxes[tile] for tile in wanted], exclude), strict=True):
        numbers = boxes[tile].numbers(map.shape[1]).ravel()
        for code in np.unique(strata[tile_of == tile]):
            here = (tile_of == tile) & (strata == code)
            pixels[here] = numbers[cells == code][ranks[here] - before[tile, code]]
    return pixels, probabilities * small[strata] / totals[strata]


def _on_whole_map(forecast: Forecast, mapped: Array, size: int) -> Forecast:
    """A forecast from a sample, with the shares that the map itself gives the classes."""
    confusion = normalise(forecast.confusion.T + 1e-12 * np.eye(len(mapped))).T * mapped
    moved = (forecast.share_intervals + (confusion.sum(axis=1) - forecast.shares)[:, None]).clip(0, 1)
    accuracy = float(np.clip(np.trace(confusion), *forecast.interval))
    return replace(forecast, rows=size, accuracy=accuracy, confusion=confusion, share_intervals=moved)


def _free(map: Map, boxes: list[Box], exclude: Array) -> Iterator[Array]:
    """Each box's classes in a row, with -1 for the excluded pixels."""
    rows, columns = np.divmod(exclude, map.shape[1])
    for box in boxes:
        cells, down, across = map.classes(box).copy(), rows - box.top, columns - box.left
        inside = (down >= 0) & (down < box.height) & (across >= 0) & (across < box.width)
        cells[down[inside], across[inside]] = -1
        yield cells.ravel()


def _sizes(map: Map, box: Box) -> Array:
    return np.ones(box[2:]) if (hectares := map.hectares(box)) is None else hectares
