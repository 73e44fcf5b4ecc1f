"""Write a map and its confidence as GeoTIFFs, a window at a time, and read the map back."""

import errno
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.enums import Resampling
from rasterio.errors import RasterioError

from fieldwise.core.arrays import Array
from fieldwise.core.boxes import Box, Shape
from fieldwise.rasters.grid import Grid
from fieldwise.rasters.legend import MOST_CODE, Legend
from fieldwise.rasters.opening import gdal, window

Decided = tuple[Box, Array, Array]
"""A window, the position in the legend of each pixel's class or -1, and its probability."""

_SOFTWARE = "fieldwise"
_FORMAT = {"driver": "GTiff", "count": 1, "tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
_LEVELS = 128  # of confidence. More would say nothing, and compress worse
_SMALLEST_OVERVIEW = 256
AUXILIARY = ".aux.xml"
"""GDAL's sidecar. It holds the class names, and a coordinate system that GeoTIFF's keys cannot."""
_STALE = (".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".aux", ".vat.dbf", ".vat.cpg")


@dataclass(frozen=True)
class StoredMap:
    grid: Grid
    legend: Legend
    codes: Any
    confidence: Any

    @property
    def shape(self) -> Shape:
        return self.grid.shape

    def classes(self, box: Box) -> Array:
        return self._positions[self.codes.read(1, window=window(box))]

    def hectares(self, box: Box) -> Array | None:
        return self.grid.hectares(box)

    def overview(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        """The colours and the confidence, by their nearest pixels."""
        codes, confidence = (raster.read(1, out_shape=shape) for raster in (self.codes, self.confidence))
        return self.grid.north_up(self.legend.rgba[self._positions[codes]]), self.grid.north_up(confidence)

    def copy_to(self, stage: Callable[[str], Path], codes: str, confidence: str) -> None:
        """Into the staged files of these names, which keep their permissions, as they would not if GDAL wrote them."""
        for raster, name in (self.codes, codes), (self.confidence, confidence):
            shutil.copyfile(raster.name, stage(name))
            sidecar = file.read_bytes() if (file := Path(raster.name + AUXILIARY)).exists() else None
            if sidecar := self.legend.added_to(sidecar) if raster is self.codes else sidecar:
                stage(name + AUXILIARY).write_bytes(sidecar)

    def remove_stale_sidecars(self, codes: Path, confidence: Path) -> None:
        """Remove the overviews, masks and statistics that a GIS kept beside the files which the copies replaced."""
        for path in codes, confidence:
            ours = path is codes or Path(self.confidence.name + AUXILIARY).exists()
            for suffix in _STALE if ours else (*_STALE, AUXILIARY):
                for spelling in suffix, suffix.upper():
                    Path(f"{path}{spelling}").unlink(missing_ok=True)
            if (erdas := path.with_suffix(".aux")).is_file() and erdas.read_bytes().startswith(b"EHFA"):
                erdas.unlink()

    @cached_property
    def _positions(self) -> Array:
        positions = np.full(MOST_CODE + 2, -1, np.int16)
        positions[list(self.legend.codes)] = np.arange(len(self.legend.codes))
        return positions


@contextmanager
def stored_map(grid: Grid, legend: Legend, windows: Iterable[Decided]) -> Iterator[StoredMap]:
    """Write the windows to temporary files, which last until the block ends."""
    with TemporaryDirectory() as folder, gdal():
        paths = Path(folder, "map.tif"), Path(folder, "confidence.tif")
        try:
            _write(*paths, grid, legend, windows)
            for path in paths:
                _finish(path, grid)
        except (RasterioError, CPLE_BaseError) as error:
            advice = "the map could not be written whole. Free some space there, or set TMPDIR"
            raise OSError(errno.EIO, advice, str(Path(folder).parent)) from error
        with rasterio.open(paths[0]) as codes, rasterio.open(paths[1]) as confidence:
            yield StoredMap(grid, legend, codes, confidence)


def is_ours(path: Path) -> bool:
    with suppress(RasterioError), gdal(), rasterio.open(path.absolute(), driver="GTiff") as raster:
        return bool(raster.tags().get("TIFFTAG_SOFTWARE") == _SOFTWARE)
    return False


def _write(codes: Path, confidence: Path, grid: Grid, legend: Legend, windows: Iterable[Decided]) -> None:
    table = np.array([*legend.codes, legend.blank])
    table, profile = table.astype(np.min_scalar_type(table.max())), _FORMAT | grid.profile
    with (
        rasterio.open(codes, "w", **profile, dtype=table.dtype, nodata=legend.blank) as first,
        rasterio.open(confidence, "w", **profile, dtype="float32", nodata=np.nan) as second,
    ):
        first.write_colormap(1, dict(zip(table.tolist(), map(tuple, legend.rgba.tolist()), strict=True)))
        first.update_tags(1, **legend.tags)
        for raster, name in (first, "class"), (second, "confidence"):
            raster.set_band_description(1, name)
            raster.update_tags(TIFFTAG_SOFTWARE=_SOFTWARE)
        for box, positions, proba in windows:
            first.write(table[positions], 1, window=window(box))
            second.write(np.round(proba * _LEVELS) / _LEVELS, 1, window=window(box))


def _finish(path: Path, grid: Grid) -> None:
    """Add overviews. Rasterio raises no error from the writes that GDAL puts off until closing, so all is read back."""
    _read_back(path, None)  # and GDAL would crash on a file that is cut short
    with rasterio.open(path, "r+") as raster:
        if grid.crs and not raster.crs:
            raise RasterioError("The coordinate system was not written.")
        if factors := [4**n for n in range(1, 10) if max(grid.shape) >= _SMALLEST_OVERVIEW * 4**n]:
            raster.build_overviews(factors, Resampling.nearest)
    for level in range(len(factors)):
        _read_back(path, level)


def _read_back(path: Path, overview: int | None) -> None:
    with rasterio.open(path, overview_level=overview) as raster:
        for (row, column), block in raster.block_windows(1):
            raster.block_size(1, row, column)  # which raises for a block that was never written
            raster.read(1, window=block)
