"""A random sample of a scene, in small blocks, so that a scene of any size is sampled in about the same time."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.boxes import Box, Pixels, near_each_other

SIDE = 8
_PIXELS = 50_000
_MOST_BLOCKS, _MOST_AT_ONCE = 2_000_000, 200_000


@dataclass(frozen=True)
class Sample:
    """Blocks in random order, each with some pixel that has data. In a small scene, they are all."""

    values: Array
    """Bands by blocks by rows by columns."""
    numbers: Array
    """Blocks by rows by columns: each pixel's number, or -1 if it has no data."""

    @classmethod
    def draw(cls, scene: Pixels, seed: int) -> "Sample":
        """Draw more blocks, and then more, until enough pixels have data."""
        down, across = (ceil(size / SIDE) for size in scene.shape)
        order = np.random.default_rng(seed).choice(down * across, min(down * across, _MOST_BLOCKS), replace=False)
        parts, found, tried = [], 0, 0
        while found < _PIXELS and tried < len(order):
            wanted = ceil((_PIXELS - found) * (tried + 1) / (found + SIDE**2))
            blocks = order[tried : tried + min(wanted, _MOST_AT_ONCE)]
            parts.append(_read(scene, blocks, across))
            found, tried = found + int((parts[-1].numbers >= 0).sum()), tried + len(blocks)
        return cls(np.hstack([part.values for part in parts]), np.vstack([part.numbers for part in parts]))

    def pixels(self, n_blocks: int | None = None) -> Array:
        """The numbers of the pixels with data, in all blocks or the first few."""
        numbers = self.numbers[:n_blocks]
        return numbers[numbers >= 0]

    def share_incomplete(self, bands: Array) -> float:
        """Of the pixels with data, those that lack one of these bands."""
        return float(np.isnan(self.values[bands][:, self.numbers >= 0]).any(axis=0).mean())


def at_pixels(read: Callable[[Box], Array], n_layers: int, pixels: Array, scene_width: int) -> Array:
    """Pixels by layers, from a function that gives the layers of a box. Pixels near each other are read together."""
    values = np.empty((len(pixels), n_layers))
    for positions, rows, columns in near_each_other(pixels, scene_width):
        box = Box.holding(rows, columns)
        values[positions] = box.pick(read(box), rows, columns).T
    return values


def bands_at(scene: Pixels, pixels: Array) -> Array:
    """Pixels by bands."""
    return at_pixels(scene.read, len(scene.names), pixels, scene.shape[1])


def _read(scene: Pixels, blocks: Array, across: int) -> Sample:
    found = {}
    for positions, rows, columns in near_each_other(blocks, across, 256 // SIDE):
        boxes = [Box(SIDE * row, SIDE * column, SIDE, SIDE) for row, column in zip(rows, columns, strict=True)]
        outer = Box(*(SIDE * size for size in Box.holding(rows, columns))).grown(0, scene.shape)
        values = scene.read(outer)
        for position, box in zip(positions, boxes, strict=True):
            if not np.isnan(cells := box.cut(values, outer)).all():
                block = np.full((len(values), SIDE, SIDE), np.nan, np.float32)
                block[:, : cells.shape[1], : cells.shape[2]] = cells
                found[position] = block, np.where(np.isnan(block).all(axis=0), -1, box.numbers(scene.shape[1]))
    kept = [found[position] for position in sorted(found)]
    values = np.array([block for block, _ in kept], np.float32).reshape(-1, len(scene.names), SIDE, SIDE)
    return Sample(values.swapaxes(0, 1), np.array([numbers for _, numbers in kept], np.int64).reshape(-1, SIDE, SIDE))
