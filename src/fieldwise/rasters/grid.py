"""Where a scene's pixels lie, and how much ground each covers."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from affine import Affine
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from scipy.interpolate import CubicSpline

from fieldwise.core.arrays import Array
from fieldwise.core.boxes import Box, Shape

_NODES = 33
_GEOCENTRIC = "EPSG:4978"
_TRUE_TO_SCALE = 0.005  # a projection that distorts areas by less, as UTM does, keeps the areas that a GIS shows
_HECTARE = 10_000


@dataclass(frozen=True)
class Grid:
    shape: Shape
    crs: CRS | None
    transform: Affine
    control: dict[str, Any] = field(default_factory=dict, compare=False)
    """Ground control points or polynomial coefficients, for a scene that is not rectified."""

    @classmethod
    def of(cls, raster: Any) -> "Grid":
        points, crs = raster.gcps
        control = ({"gcps": points, "crs": crs} if points else {}) | ({"rpcs": raster.rpcs} if raster.rpcs else {})
        return cls(raster.shape, raster.crs or None, raster.transform, control)

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def is_placed(self) -> bool:
        return self.crs is not None or not self.transform.is_identity

    @property
    def profile(self) -> dict[str, Any]:
        """What rasterio needs to write a file on this grid."""
        place = {"crs": self.crs, "transform": self.transform} if self.is_placed else {}
        return {"height": self.shape[0], "width": self.shape[1]} | self.control | place

    def centres(self, pixels: Array) -> Array:
        """Rows of x and y."""
        rows, columns = np.divmod(pixels, self.shape[1])
        return _apply(self.transform, np.column_stack([columns, rows]) + 0.5)

    def places(self, points: Array) -> Array:
        """Rows of x and y, as fractional columns and rows. A GIS draws a picture without a place below the x axis."""
        return _apply(~self.transform, points) if self.is_placed else np.column_stack([points[:, 0], abs(points[:, 1])])

    def pixels(self, places: Array) -> Array:
        """The number of the pixel at each place, or -1 outside the scene."""
        inside = ((places >= 0) & (places < self.shape[::-1])).all(axis=1)
        columns, rows = np.where(inside, places.T, 0).astype(np.int64)
        return np.where(inside, rows * self.shape[1] + columns, -1)

    def same_ground(self, other: "Grid", pixels: Array) -> Array:
        """The number of its own pixel under each of these of another grid, or -1."""
        points = other.centres(pixels)
        if self.crs and other.crs and self.crs != other.crs:
            try:
                points = np.transpose(warp.transform(other.crs, self.crs, *points.T)).clip(-1e12, 1e12)
            except CPLE_BaseError:  # far beyond this projection
                return np.full(len(pixels), -1)
        return np.where(self.is_placed and other.is_placed, self.pixels(self.places(points)), -1)

    def covers_the_same(self, other: "Grid") -> bool:
        """Whether the corners agree to within a hundredth of a pixel."""
        apart = _apply(~self.transform, other._corners) - _apply(~self.transform, self._corners)
        return self.crs == other.crs and bool(np.abs(apart).max() < 0.01)

    def hectares(self, box: Box) -> Array | None:
        """The area of each pixel, or None if the scene has no coordinate system."""
        if (areas := self._node_areas) is None:
            return None
        if areas.ndim == 0:
            return np.broadcast_to(areas, box[2:])
        down = self._splines[0](box.top + 0.5 + np.arange(box.height))
        return down @ areas @ self._splines[1](box.left + 0.5 + np.arange(box.width)).T

    def __str__(self) -> str:
        size = f"{self.shape[1]:,} x {self.shape[0]:,} pixels"
        return f"{size}, {extent(self._corners, self.crs)}" if self.is_placed else f"{size} without coordinates"

    @property
    def _corners(self) -> Array:
        return _apply(self.transform, np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * self.shape[::-1])

    @cached_property
    def _splines(self) -> list[CubicSpline]:
        return [CubicSpline(np.linspace(0.5, max(size - 0.5, 1), _NODES), np.eye(_NODES)) for size in self.shape]

    @cached_property
    def _node_areas(self) -> Array | None:
        """On the ellipsoid, from the cross product of a pixel's sides in space. One number stands for all if it can."""
        if self.crs is None:
            return None
        metres = self.crs.linear_units_factor[1] if self.crs.is_projected else None
        nominal = metres and np.array(abs(self.transform.determinant) * metres**2 / _HECTARE)
        nodes = np.stack(np.meshgrid(self._splines[1].x, self._splines[0].x), axis=-1).reshape(-1, 2)
        sides = nodes + np.array([[[-0.5, 0]], [[0.5, 0]], [[0, -0.5]], [[0, 0.5]]])
        x, y = _apply(self.transform, sides.reshape(-1, 2)).T
        y = y.clip(-90, 90) if self.crs.is_geographic else y
        try:
            space = np.transpose(warp.transform(self.crs, _GEOCENTRIC, x, y, np.zeros(len(x))))
        except CPLE_BaseError:  # part of the scene is not on Earth
            return nominal
        if not np.isfinite(space).all():
            return nominal
        left, right, top, bottom = space.reshape(4, _NODES, _NODES, 3)
        areas = np.linalg.norm(np.cross(right - left, bottom - top), axis=-1) / _HECTARE
        return nominal if nominal and np.abs(areas / nominal - 1).max() < _TRUE_TO_SCALE else areas


def extent(points: Array, crs: CRS | None) -> str:
    (left, bottom), (right, top) = points.min(axis=0), points.max(axis=0)
    system = "no stated system" if crs is None else ":".join(crs.to_authority() or ["a system of its own"])
    return f"x {left:.8g} to {right:.8g} and y {bottom:.8g} to {top:.8g} in {system}"


@np.errstate(invalid="ignore")
def _apply(transform: Affine, points: Array) -> Array:
    return points @ [[transform.a, transform.d], [transform.b, transform.e]] + [transform.c, transform.f]
