"""Where a scene's pixels lie, and how much ground each covers."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from affine import Affine
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.transform import GCPTransformer, RPCTransformer
from scipy.interpolate import CubicSpline

from fieldwise.core.arrays import Array
from fieldwise.core.boxes import Box, Shape

_NODES = 33
_GEOCENTRIC = "EPSG:4978"
_TRUE_TO_SCALE = 0.005  # a projection that distorts areas by less, as UTM does, keeps the areas that a GIS shows
_HECTARE = 10_000
_NO_SYSTEM = re.compile(r'(?i)LOCAL_CS|ENGCRS|\w+\["Undefined (geographic |Cartesian )?SRS')


@dataclass(frozen=True)
class Grid:
    shape: Shape
    crs: CRS | None
    transform: Affine
    control: dict[str, Any] = field(default_factory=dict, compare=False)
    """What else places it in its file: control points, RPCs, or a system that says nothing about where it lies."""

    @classmethod
    def of(cls, raster: Any) -> "Grid":
        (points, crs), transform = raster.gcps, raster.transform
        control = {"crs": raster.crs or crs or CRS(), "gcps": points or None, "rpcs": raster.rpcs}
        grid = cls(raster.shape, None, transform, control)
        is_made_up = not grid.is_placed or (raster.driver == "LAN" and grid.counts_pixels)
        return grid if is_made_up else replace(grid, crs=on_earth(raster.crs))

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def is_placed(self) -> bool:
        return not self.transform.is_identity

    @property
    def counts_pixels(self) -> bool:
        """Whether its coordinates are those that some format gives a picture without a place."""
        step = self.transform.a, abs(self.transform.e)
        return self.crs is None and step == (1, 1) and np.abs(self._corners.min(axis=0)).max() <= 1

    @property
    def profile(self) -> dict[str, Any]:
        """What rasterio needs to write a file on this grid."""
        place = {"transform": self.transform, "gcps": None} if self.is_placed else {}
        system = {"crs": self.crs} if self.crs else {}
        return {"height": self.shape[0], "width": self.shape[1]} | self.control | place | system

    @property
    def ground_crs(self) -> CRS | None:
        """The system of `on_ground`."""
        return self._fitted[1] if self._fitted else self.crs

    def north_up(self, cells: Array) -> Array:
        return cells[::-1] if self.is_placed and self.transform.e > 0 else cells

    def on_ground(self, pixels: Array) -> Array:
        """Where a GIS draws these pixels' centres. It puts a picture without a place below the x axis."""
        if not self._fitted or not len(pixels):
            return self.centres(pixels) * [1, 1 if self.is_placed else -1]
        with self._fitted[0]() as fitted:
            return np.transpose(fitted.xy(*np.divmod(pixels, self.shape[1])))

    def from_ground(self, points: Array) -> Array:
        """Rows of x and y in the `ground_crs`, as fractional columns and rows."""
        if not self._fitted or not len(points):
            return self.places(points)
        with self._fitted[0]() as fitted:
            places = first = np.array(fitted.rowcol(*points.T, op=np.positive))
            for _ in range(3):  # GDAL fits the two directions apart, so they are not quite each other's inverse
                places = places + first - fitted.rowcol(*fitted.xy(*places, offset="ul"), op=np.positive)
        return np.where(np.abs(places - first) < max(self.shape), places, first)[::-1].T

    def centres(self, pixels: Array) -> Array:
        """Rows of x and y."""
        rows, columns = np.divmod(pixels, self.shape[1])
        return _apply(self.transform, np.column_stack([columns, rows]) + 0.5)

    def places(self, points: Array) -> Array:
        """Rows of x and y, as fractional columns and rows. Without a place, y may have either sign."""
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
        """Whether the corners agree to within a hundredth of a pixel. A system that is not stated agrees with any."""
        apart = _apply(~self.transform, other._corners) - _apply(~self.transform, self._corners)
        return (not (self.crs and other.crs) or self.crs == other.crs) and bool(np.abs(apart).max() < 0.01)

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
    def _fitted(self) -> tuple[Callable[[], Any], CRS] | None:
        """For a scene that is not rectified, GDAL's transformer and its system. RPCs are taken at their mean height."""
        points, rpcs, crs = (None if self.is_placed else self.control.get(key) for key in ("gcps", "rpcs", "crs"))
        if len(points or ()) >= 3 and on_earth(crs):
            return partial(GCPTransformer, points), crs
        return rpcs and (partial(RPCTransformer, rpcs, RPC_HEIGHT=rpcs.height_off), CRS.from_epsg(4326))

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


def on_earth(crs: CRS | None) -> CRS | None:
    """None for a local or undefined system, which is how several formats say that they have none."""
    return crs if crs and not _NO_SYSTEM.match(crs.wkt) else None


def extent(points: Array, crs: CRS | None) -> str:
    (left, bottom), (right, top) = points.min(axis=0), points.max(axis=0)
    system = "no stated system" if crs is None else ":".join(crs.to_authority() or ["a system of its own"])
    return f"x {left:.8g} to {right:.8g} and y {bottom:.8g} to {top:.8g} in {system}"


@np.errstate(invalid="ignore")
def _apply(transform: Affine, points: Array) -> Array:
    return points @ [[transform.a, transform.d], [transform.b, transform.e]] + [transform.c, transform.f]
