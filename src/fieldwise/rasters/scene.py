"""A scene: one raster, or one file a band."""

import glob
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import RasterioError
from rasterio.windows import Window

from fieldwise.core.arrays import Array
from fieldwise.core.boxes import Box, Shape
from fieldwise.errors import InputError
from fieldwise.rasters.grid import Grid
from fieldwise.rasters.opening import gdal, open_raster
from fieldwise.tables.names import counting_order, listed, name_key

_BAND_FILES = (".tif", ".tiff", ".jp2", ".img")
_HUGE = 1e30  # stands for no data, where a file does not say so
_FILLED_BANDS = 4  # from so many, a pixel with one value of zero or less in all is the fill around a swath
_TRUE_COLOURS = [("red", "green", "blue"), ("b4", "b3", "b2")]


@dataclass(frozen=True)
class SceneFiles:
    paths: tuple[Path, ...]
    follow_links: bool = False
    order: tuple[int, ...] | None = None
    """Of the bands, if it is not that of the files."""

    @classmethod
    def find(cls, paths: Sequence[Path], follow_links: bool = False) -> "SceneFiles":
        """A folder stands for the rasters in it, and a pattern for those that fit it."""
        return cls(tuple(file for path in paths for file in _files(path)), follow_links)

    @contextmanager
    def open(self) -> Iterator["Scene"]:
        with gdal(), ExitStack() as stack:
            opened = [
                (path, stack.enter_context(each))
                for path in self.paths
                for each in open_raster(path, self.follow_links)
            ]
            grid = max((Grid.of(raster) for _, raster in opened), key=lambda grid: grid.size)
            layers = [_Layer.of(path, raster, grid, opened[0][0]) for path, raster in opened]
            yield Scene(self, grid, layers, _band_names(layers))

    def __str__(self) -> str:
        return self.paths[0].name + (f" and {len(self.paths) - 1} more" if len(self.paths) > 1 else "")


@dataclass(frozen=True)
class Scene:
    """Open files, which several threads may read."""

    files: SceneFiles
    grid: Grid
    layers: list["_Layer"]
    stored_names: tuple[str, ...]
    lock: Any = field(default_factory=threading.Lock)

    @property
    def shape(self) -> Shape:
        return self.grid.shape

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.stored_names[band] for band in self.files.order or range(len(self.stored_names)))

    @property
    def data_files(self) -> list[Path]:
        """The local files that hold its pixels, without those in which a GIS keeps its notes."""
        files = (Path(name) for layer in self.layers for name in layer.raster.files)
        return [file for file in dict.fromkeys(files) if file.is_file() and file.suffix not in (".xml", ".ovr", ".aux")]

    def read(self, box: Box) -> Array:
        """Bands by rows by columns in single precision, with NaN for no data."""
        with self.lock:
            return self._joined([layer.read(box) for layer in self.layers])

    def chip(self, row: int, column: int, radius: int = 32) -> Array:
        """The square around a pixel, as `read` gives it. Beyond the scene it has no data."""
        square = Box(row - radius, column - radius, 2 * radius + 1, 2 * radius + 1)
        values, inside = np.full((len(self.names), *square[2:]), np.nan, np.float32), square.grown(0, self.shape)
        inside.cut(values, square)[...] = self.read(inside)
        return values

    def overview(self, longest: int) -> Array:
        """The whole scene by its nearest pixels, with no side longer than this. Many bands make it smaller."""
        shrink = max(max(self.shape) / longest, (self.grid.size * len(self.names) / 2e7) ** 0.5, 1)
        shape = tuple(max(round(size / shrink), 1) for size in self.shape)
        with self.lock:
            return self._joined([layer.overview(*shape) for layer in self.layers])

    def picture(self, values: Array, usual: Array | None = None) -> Array:
        """A chip or an overview as rows by columns by RGBA: in true colour if the bands say which they are.

        The contrast suits its own values, or else the `usual` ones, so that a class looks the same in every chip.
        """
        keys = [_band_key(name) for name in self.names]
        named = next((names for names in _TRUE_COLOURS if set(names) <= set(keys)), None)
        spread = [0, 1, 2] if len(keys) == 3 else [len(keys) * eighths // 8 for eighths in (6, 2, 1)]
        bands = [keys.index(name) for name in named] if named else spread
        colours = values[bands]
        for colour, levels in zip(colours, (values if usual is None else usual)[bands], strict=True):
            low, high = np.percentile(levels[seen], [1, 99]) if (seen := ~np.isnan(levels)).any() else (0, 1)
            colour[...] = np.nan_to_num((colour - low) / (high - low or 1)).clip(0, 1) ** 0.7
        return np.round(255 * np.dstack([*colours, ~np.isnan(values).all(axis=0)])).astype(np.uint8)

    def matching(self, names: Sequence[str], source: str) -> "Scene":
        """With its bands in the order of these. Bands go by name, or by position if the two share no name."""
        ours, theirs = ([_band_key(name) for name in each] for each in (self.stored_names, names))
        if sorted(ours) == sorted(theirs):
            return replace(self, files=replace(self.files, order=tuple(map(ours.index, theirs))))
        shared = set(ours) & set(theirs)
        if len(ours) == len(theirs) and not shared:
            return self
        lacks = [name for name, key in zip(names, theirs, strict=True) if key not in ours]
        adds = [name for name, key in zip(self.stored_names, ours, strict=True) if key not in theirs]
        parts = [f"{verb} {listed(each)}" for verb, each in (("lacks", lacks), ("adds", adds)) if each and shared]
        which = f": it {' and '.join(parts)}" if parts else ""
        raise InputError(
            f"{self.files} has {len(ours)} bands and {source} has {len(theirs)}{which}. Give the same bands."
        )

    def _joined(self, parts: list[Array]) -> Array:
        values = parts[0] if len(parts) == 1 else np.vstack(parts)
        if len(values) >= _FILLED_BANDS and (fill := (values[0] <= 0) & (values[0] == values[-1])).any():
            values[:, fill & (values == values[0]).all(axis=0)] = np.nan
        return values if self.files.order is None else values[list(self.files.order)]


@dataclass(frozen=True)
class _Layer:
    """One raster's bands."""

    path: Path
    raster: Any
    bands: list[int]
    alpha: int | None
    """The band that says which pixels have data."""
    coarser: Shape
    """How many of the scene's pixels one of its own spans, down and across."""

    @classmethod
    def of(cls, path: Path, raster: Any, grid: Grid, first: Path) -> "_Layer":
        own = Grid.of(raster)
        if not raster.count or any("complex" in kind for kind in raster.dtypes):
            raise InputError(f"{path} has no bands of real numbers. Convert it, as to amplitudes.")
        if not grid.covers_the_same(own) or np.mod(grid.shape, own.shape).any():
            raise InputError(
                f"{path} has {own}, but another band beside {first.name} has {grid}. Put them on one grid."
            )
        alpha = next((n for n, kind in enumerate(raster.colorinterp, 1) if kind == ColorInterp.alpha), None)
        if alpha:  # GDAL takes any fourth band of bytes for one, though it is often the near infrared
            cells = raster.read(alpha, out_shape=tuple(min(size, 100) for size in raster.shape))
            alpha = alpha if np.isin(cells, [0, cells.max()]).mean() > 0.9 else None
        coarser = grid.shape[0] // own.shape[0], grid.shape[1] // own.shape[1]
        return cls(path, raster, [band for band in raster.indexes if band != alpha], alpha, coarser)

    def read(self, box: Box) -> Array:
        rows = (box.top + np.arange(box.height)) // self.coarser[0]
        columns = (box.left + np.arange(box.width)) // self.coarser[1]
        own = Box.holding(rows, columns)
        values = self.cells(window(own), own[2:])
        return values if self.coarser == (1, 1) else own.pick(values, rows[:, None], columns)

    def overview(self, height: int, width: int) -> Array:
        """Strip by strip. Asked for all at once, GDAL would unpack the whole file again for each band."""
        step, strips = self.raster.height / height, []
        for rows in np.array_split(np.arange(height), min(self.raster.height // 256 + 1, height)):
            strips.append(
                self.cells(Window(0, rows[0] * step, self.raster.width, len(rows) * step), (len(rows), width))
            )
        return np.hstack(strips)

    def cells(self, part: Window, shape: tuple[int, ...]) -> Array:
        raster, flags, scales, offsets = (
            self.raster,
            self.raster.mask_flag_enums,
            self.raster.scales,
            self.raster.offsets,
        )
        values = np.empty((len(self.bands), *shape), np.float32)
        with reading(self.path):
            if len(set(raster.dtypes)) == 1:
                raster.read(self.bands, window=part, out=values)
            for band, layer in zip(self.bands, values, strict=True):
                if len(set(raster.dtypes)) > 1:
                    raster.read(band, window=part, out=layer)
                if not {MaskFlags.all_valid, MaskFlags.alpha} & set(flags[band - 1]):
                    layer[raster.read_masks(band, window=part, out_shape=shape) == 0] = np.nan
                if "float" in raster.dtypes[band - 1]:
                    layer[np.abs(layer) > _HUGE] = np.nan
                if (scales[band - 1], offsets[band - 1]) != (1, 0):
                    layer[...] = layer * scales[band - 1] + offsets[band - 1]
            if self.alpha:
                values[:, raster.read(self.alpha, window=part, out_shape=shape) == 0] = np.nan
        return values


def window(box: Box) -> Window:
    return Window(box.left, box.top, box.width, box.height)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except RasterioError as error:
        raise InputError(f"{path} is cut short or damaged: {error.__cause__ or error}") from error


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        files = [file for file in path.iterdir() if file.suffix.lower() in _BAND_FILES and file.name[0] != "."]
    else:
        files = [] if path.exists() else list(map(Path, glob.glob(str(path))))  # noqa: PTH207
    return sorted(files, key=counting_order) or [path]


def _band_names(layers: list[_Layer]) -> tuple[str, ...]:
    """The bands' descriptions, or else the words in which the files' names differ, or else numbers."""
    described = [layer.raster.descriptions[band - 1] for layer in layers for band in layer.bands]
    variables = [layer.raster.tags(band).get("NETCDF_VARNAME") for layer in layers for band in layer.bands]
    words = [
        [word for word in re.split(r"[\W_]+", layer.path.stem) if not re.fullmatch(r"\d+m", word)] for layer in layers
    ]
    by_file = [" ".join(word for word in own if not all(word in other for other in words)) for own in words]
    for names in (described, variables, by_file):
        if all(names) and len(set(map(_band_key, names))) == len(described):
            return tuple(names)
    return tuple(f"band {number + 1}" for number in range(len(described)))


def _band_key(name: str) -> str:
    """What B04, b4 and B_4 share."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", name_key(name))
