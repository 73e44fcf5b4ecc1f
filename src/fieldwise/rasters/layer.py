"""The bands of one raster, with the no data that it declares."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.windows import Window

from fieldwise.core.arrays import Array
from fieldwise.core.boxes import Box, Shape
from fieldwise.errors import InputError
from fieldwise.rasters.grid import Grid
from fieldwise.rasters.opening import reading, small_copy, window

_OPAQUE = 0.8  # the least share of an alpha band's visible pixels. The rest may be a feathered edge


@dataclass(frozen=True, eq=False)
class Layer:
    path: Path
    raster: Any
    grid: Grid
    bands: list[int]
    alpha: int | None
    palette: Array | None
    """Red, green and blue, or grey alone, by index. A transparent entry is NaN."""

    @classmethod
    def of(cls, path: Path, raster: Any, alone: bool) -> "Layer":
        """A colour table makes a picture of a raster that is `alone`. On one band of several it is only for show."""
        if not raster.count or any("complex" in kind for kind in raster.dtypes):
            raise InputError(f"{path} has no bands of real numbers. Convert it, as to amplitudes.")
        alpha = next((n for n, kind in enumerate(raster.colorinterp[1:], 2) if kind == ColorInterp.alpha), None)
        if alpha:  # GDAL takes any fourth band of bytes for one, though it is often the near infrared
            first, cells = (small_copy(path, raster, band).data for band in (1, alpha))
            visible = cells[(cells > 0) & (cells != first)]  # and not a fill that all bands share
            alpha = alpha if np.sum(visible == visible.max(initial=0)) >= _OPAQUE * len(visible) else None
        bands, palette = [band for band in raster.indexes if band != alpha], None
        if alone and len(bands) == 1 and raster.colorinterp[0] == ColorInterp.palette:
            *colours, opacity = np.array([*raster.colormap(1).values(), (0, 0, 0, 0)], np.float32).T
            palette = np.where(opacity > 0, colours if np.ptp(colours, axis=0).any() else colours[:1], np.nan)
        return cls(path, raster, Grid.of(raster), bands, alpha, palette)

    @cached_property
    def names(self) -> tuple[list[str], list[str]]:
        """Each band's description and its netCDF variable, which may be empty."""
        if self.palette is not None and len(self.palette) == 3:
            return ["red", "green", "blue"], [""] * 3
        variables = [self.raster.tags(band).get("NETCDF_VARNAME", "") for band in self.bands]
        return [self.raster.descriptions[band - 1] or "" for band in self.bands], variables

    @property
    def colours(self) -> list[str]:
        """The colour that the file tags each band with, such as red, or else gray or undefined."""
        tags = [self.raster.colorinterp[band - 1].name for band in self.bands]
        return tags if self.palette is None else self.names[0]

    @cached_property
    def scales(self) -> Array:
        """Each band's scale and offset."""
        stored = np.transpose([self.raster.scales, self.raster.offsets])[np.subtract(self.bands, 1)]
        return stored if self.palette is None else np.tile([1, 0], (len(self.palette), 1))

    @property
    def is_8_bit(self) -> bool:
        return self.palette is not None or set(self.raster.dtypes) == {"uint8"}

    @property
    def is_lossy(self) -> bool:
        return self.raster.driver == "JPEG" or "JPEG" in self.raster.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "")

    def fits(self, grid: Grid) -> bool:
        """Whether it has this grid, or one that is coarser by a whole factor."""
        return grid.covers_the_same(self.grid) and not np.mod(grid.shape, self.grid.shape).any()

    def read(self, box: Box, shape: Shape) -> Array:
        """A box of a scene of this shape."""
        rows = (box.top + np.arange(box.height)) // (shape[0] // self.grid.shape[0])
        columns = (box.left + np.arange(box.width)) // (shape[1] // self.grid.shape[1])
        own = Box.holding(rows, columns)
        values = self._cells(window(own), own[2:])
        return values if shape == self.grid.shape else own.pick(values, rows[:, None], columns)

    def overview(self, height: int, width: int) -> Array:
        """Strip by strip. Asked for all at once, GDAL would unpack the whole file again for each band."""
        step, whole = self.raster.height / height, self.raster.width
        strips = np.array_split(np.arange(height), min(self.raster.height // 256 + 1, height))
        return np.hstack(
            [self._cells(Window(0, rows[0] * step, whole, len(rows) * step), (len(rows), width)) for rows in strips]
        )

    def _cells(self, part: Window, shape: tuple[int, ...]) -> Array:
        raster, flags, dtypes = self.raster, self.raster.mask_flag_enums, self.raster.dtypes
        values, is_mixed = np.empty((len(self.bands), *shape), np.float32), len(set(dtypes)) > 1
        with reading(self.path):
            if not is_mixed:
                raster.read(self.bands, window=part, out=values)
            for band, layer in zip(self.bands, values, strict=True):
                if is_mixed:
                    raster.read(band, window=part, out=layer)
                if not {MaskFlags.all_valid, MaskFlags.alpha} & set(flags[band - 1]):
                    layer[raster.read_masks(band, window=part, out_shape=shape) == 0] = np.nan
                if not dtypes[band - 1].startswith("uint"):
                    layer[is_sentinel(layer)] = np.nan
            if self.alpha:
                values[:, raster.read(self.alpha, window=part, out_shape=shape) == 0] = np.nan
        if self.palette is None:
            return values
        return self.palette.take(np.nan_to_num(values[0], nan=2**16).astype(np.intp), axis=1, mode="clip")


def is_sentinel(values: Array) -> Array:
    """Numbers that stand for no data even where a file does not say so."""
    return (values == -9999) | (values == -32768) | (np.abs(values) > 1e30)
