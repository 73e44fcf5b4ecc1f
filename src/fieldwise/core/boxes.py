"""Rectangles of pixels. A pixel's number counts along the rows of its scene, from zero."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from fieldwise.core.arrays import Array

Shape = tuple[int, int]


class Box(NamedTuple):
    top: int
    left: int
    height: int
    width: int

    @classmethod
    def holding(cls, rows: Array, columns: Array) -> "Box":
        return cls(int(rows.min()), int(columns.min()), int(np.ptp(rows)) + 1, int(np.ptp(columns)) + 1)

    def grown(self, margin: int, shape: Shape) -> "Box":
        """With a margin on every side, as far as a scene of this shape reaches.

        >>> Box(1, 5, 2, 2).grown(2, (10, 8))
        Box(top=0, left=3, height=5, width=5)
        """
        top, left = max(self.top - margin, 0), max(self.left - margin, 0)
        bottom, right = min(self.top + self.height + margin, shape[0]), min(self.left + self.width + margin, shape[1])
        return Box(top, left, bottom - top, right - left)

    def cut(self, cells: Array, outer: "Box") -> Array:
        """This box's part of an array whose last two axes cover `outer`."""
        top, left = self.top - outer.top, self.left - outer.left
        return cells[..., top : top + self.height, left : left + self.width]

    def pick(self, cells: Array, rows: Array, columns: Array) -> Array:
        """Some pixels of the scene, from an array whose last two axes cover this box."""
        return cells[..., rows - self.top, columns - self.left]

    def numbers(self, scene_width: int) -> Array:
        rows, columns = np.ogrid[self.top : self.top + self.height, self.left : self.left + self.width]
        return rows.astype(np.int64) * scene_width + columns


class Pixels(Protocol):
    """A scene that is read a box at a time."""

    @property
    def shape(self) -> Shape: ...

    @property
    def names(self) -> tuple[str, ...]:
        """Those of the bands."""

    def read(self, box: Box) -> Array:
        """Bands by rows by columns in single precision, with NaN for no data."""


def tiles(shape: Shape, size: int) -> list[Box]:
    """Squares that cover a scene, row by row."""
    corners = ((top, left) for top in range(0, shape[0], size) for left in range(0, shape[1], size))
    return [Box(top, left, min(size, shape[0] - top), min(size, shape[1] - left)) for top, left in corners]


def near_each_other(pixels: Array, scene_width: int, size: int = 128) -> Iterator[tuple[Array, Array, Array]]:
    """The positions, rows and columns of the pixels in each tile that has any, row by row."""
    rows, columns = np.divmod(pixels, scene_width)
    tile = rows // size * scene_width + columns // size
    order = np.argsort(tile, kind="stable")
    for positions in np.split(order, np.flatnonzero(np.diff(tile[order])) + 1) if len(order) else []:
        yield positions, rows[positions], columns[positions]
