"""A scene: one raster, or one file a band."""

import glob
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.boxes import Box, Shape
from fieldwise.errors import InputError
from fieldwise.rasters import bands as naming
from fieldwise.rasters.fill import Fill
from fieldwise.rasters.grid import Grid
from fieldwise.rasters.layer import Layer
from fieldwise.rasters.maps import is_ours
from fieldwise.rasters.opening import gdal, open_raster
from fieldwise.tables.names import counting_order, listed

_BAND_FILES = (".tif", ".tiff", ".jp2", ".img")
_SIDECARS = (".xml", ".ovr", ".msk", ".aux", ".rrd", ".hdr", ".prj", ".tfw", ".j2w", ".wld", ".rpb", ".txt", ".json")
_OVERVIEW_SIDE, _OVERVIEW_VALUES = 700, 2e7
_TRUE_COLOURS = [("red", "green", "blue"), ("b4", "b3", "b2")]
_FILL_FLAGS: dict[str, Callable[[Array], Array]] = {
    "qa pixel|pixel qa|bqa": lambda flags: flags % 2 != 0,  # Landsat's lowest bit
    "scl|datamask": lambda flags: ~(flags > 0),  # Sentinel-2's class 0
}


@dataclass(frozen=True)
class SceneFiles:
    paths: tuple[Path, ...]
    follow_links: bool = False
    wanted: tuple[str, ...] | None = None
    """The names of the bands to read, in order, if another scene or a model sets them."""
    fill: Fill | None = field(default=None, compare=False)
    """Once it is known, so that a worker need not look for it again."""

    @classmethod
    def find(cls, paths: Sequence[Path], follow_links: bool = False, labels: Path | None = None) -> "SceneFiles":
        """A folder or a pattern stands for its rasters, but for maps of ours. The labels and sidecars are no bands."""
        files = [file for path in paths for file in _files(path)]
        bands = [file for file in files if not (labels and labels.exists() and file.exists() and file.samefile(labels))]
        if not bands:
            raise InputError(f"{labels} is given as both the scene and the labels. Give the scene first.")
        rasters = [file for file in bands if file.suffix.lower() not in _SIDECARS]
        return cls(tuple(rasters or bands), follow_links)

    @contextmanager
    def open(self, source: str = "") -> Iterator["Scene"]:
        """The `source` of the wanted bands is for messages."""
        with gdal(), ExitStack() as stack:
            opened = [
                (path, stack.enter_context(each))
                for path in self.paths
                for each in open_raster(path, self.follow_links)
            ]
            yield Scene(self, [Layer.of(path, raster, alone=len(opened) == 1) for path, raster in opened], source)

    def __str__(self) -> str:
        return self.paths[0].name + (f" and {len(self.paths) - 1} more" if len(self.paths) > 1 else "")


class Scene:
    """Open files, which several threads may read."""

    def __init__(self, files: SceneFiles, layers: list[Layer], source: str) -> None:
        names, roles = _band_names(layers)
        order = [n for n, role in enumerate(roles) if not naming.ends_in(role)] or list(range(len(names)))
        self.notes: list[str] = []
        if files.wanted and (by_name := naming.match_bands(names, order, files.wanted)):
            order = by_name
        elif files.wanted:
            order = naming.in_order(names, order, files.wanted, str(files), source)
            self.notes.append(f"The bands of {files} have other names than in {source}, and were matched in order.")
        if unused := list(dict.fromkeys(role for n, role in enumerate(roles) if n not in order)):
            self.notes.append(f"Quality bands and other layers of {files} were left out: {listed(unused)}.")
        owners = [layer for layer in layers for _ in layer.scales]
        self.names, self.grid = tuple(names[n] for n in order), _common_grid([owners[n] for n in order])
        self.shape: Shape = self.grid.shape
        flags = {
            n: is_fill
            for n, role in enumerate(roles)
            for pattern, is_fill in _FILL_FLAGS.items()
            if n not in order and naming.ends_in(role, pattern) and owners[n].fits(self.grid)
        }
        self._layers, self._lock = list(dict.fromkeys(owners[n] for n in sorted([*order, *flags]))), threading.Lock()
        read = [n for n, owner in enumerate(owners) if owner in self._layers]
        self._order, self._flags = list(map(read.index, order)), {read.index(n): each for n, each in flags.items()}
        self._scales = np.vstack([layer.scales for layer in layers])[order].astype(np.float32)
        colours = [colour for layer in layers for colour in layer.colours]
        self._colours = [colours[n] for n in order]
        self._stored = [Path(name) for layer in layers for name in layer.raster.files]
        self._overview: Array | None = None
        rasters = [owners[n] for n in order]
        how = all(each.is_8_bit for each in rasters), any(each.is_lossy for each in rasters)
        self._fill = files.fill or Fill.find(self._stored_overview(), self._read_stored, self.shape, *how)
        self.files = replace(files, fill=self._fill)

    @property
    def data_files(self) -> list[Path]:
        """The local files that hold its pixels, without those in which a GIS keeps its notes."""
        files = dict.fromkeys(self._stored)
        return [file for file in files if file.is_file() and file.suffix not in (".xml", ".ovr", ".aux")]

    def read(self, box: Box) -> Array:
        """Bands by rows by columns in single precision, with NaN for no data."""
        return self._measured(self._read_stored(box), box.top + np.arange(box.height), box.left + np.arange(box.width))

    def chip(self, row: int, column: int, radius: int = 32) -> Array:
        """The square around a pixel, as `read` gives it. Beyond the scene it has no data."""
        square = Box(row - radius, column - radius, 2 * radius + 1, 2 * radius + 1)
        values, inside = np.full((len(self.names), *square[2:]), np.nan, np.float32), square.grown(0, self.shape)
        inside.cut(values, square)[...] = self.read(inside)
        return values

    def overview(self) -> Array:
        """The whole scene by its nearest pixels, small enough for a page."""
        values = self._stored_overview().copy()
        lines = ((np.arange(few) + 0.5) * size // few for few, size in zip(values.shape[1:], self.shape, strict=True))
        return self._measured(values, *(each.astype(int) for each in lines))

    def picture(self, values: Array, usual: Array | None = None) -> Array:
        """A chip or an overview as rows by columns by RGBA: north up, in true colour if the bands' names or tags allow.

        The contrast suits its own values, or else the `usual` ones, so that a class looks the same in every chip.
        """
        keys = [naming.short_key(name) for name in self.names]
        known = ((own, names) for own in (keys, self._colours) for names in _TRUE_COLOURS if set(names) <= set(own))
        true = next(([own.index(name) for name in names] for own, names in known), None)
        bands = true or ([0, 1, 2] if len(keys) == 3 else [len(keys) * eighths // 8 for eighths in (6, 2, 1)])
        colours, usual = values[bands], (values if usual is None else usual)[bands]
        for colour, levels in zip(colours, [usual] * 3 if true else usual, strict=True):  # one stretch keeps the hues
            low, high = np.percentile(levels[seen], [1, 99]) if (seen := ~np.isnan(levels)).any() else (0, 1)
            colour[...] = np.nan_to_num((colour - low) / (high - low or 1)).clip(0, 1) ** 0.7
        return self.grid.north_up(np.round(255 * np.dstack([*colours, ~np.isnan(values).all(axis=0)])).astype(np.uint8))

    def _read_stored(self, box: Box) -> Array:
        return self._joined(lambda layer: layer.read(box, self.shape))

    def _stored_overview(self) -> Array:
        if self._overview is None:
            shrink = max(max(self.shape) / _OVERVIEW_SIDE, (self.grid.size * len(self.names) / _OVERVIEW_VALUES) ** 0.5)
            height, width = (max(round(size / max(shrink, 1)), 1) for size in self.shape)
            self._overview = self._joined(lambda layer: layer.overview(height, width))
        return self._overview

    def _joined(self, read: Callable[[Layer], Array]) -> Array:
        """Stored values, with NaN for the no data that the files declare."""
        with self._lock:
            parts = [read(layer) for layer in self._layers]
        values = parts[0] if len(parts) == 1 else np.vstack(parts)
        for band, is_fill in self._flags.items():
            values[:, is_fill(values[band])] = np.nan
        return values if self._order == list(range(len(values))) else values[self._order]

    def _measured(self, values: Array, rows: Array, columns: Array) -> Array:
        values, (scales, offsets) = self._fill.blank(values, rows, columns), self._scales.T[..., None, None]
        return values if (self._scales == (1, 0)).all() else values * scales + offsets


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        files = [file for file in path.iterdir() if file.suffix.lower() in _BAND_FILES and file.name[0] != "."]
    else:
        files = [] if path.exists() else list(map(Path, glob.glob(str(path))))  # noqa: PTH207
    return sorted((file for file in files if not is_ours(file)), key=counting_order) or [path]


def _common_grid(layers: list[Layer]) -> Grid:
    """The finest. It is enough that one band names the coordinate system, as one variable may in netCDF."""
    finest = max(layers, key=lambda layer: layer.grid.size)
    grid = replace(finest.grid, crs=next(filter(None, (layer.grid.crs for layer in layers)), None))
    if odd := next((layer for layer in layers if not layer.fits(grid)), None):
        raise InputError(f"{odd.path} has {odd.grid}, but {finest.path.name} has {grid}. Put them on one grid.")
    return grid


def _band_names(layers: list[Layer]) -> tuple[tuple[str, ...], list[str]]:
    """Distinct names, and each band's own best name, which tells a quality band.

    Names are the bands' descriptions, or else the words in which the files' names differ, or else numbers.
    """
    stems = [naming.words(layer.path.stem) for layer in layers]
    files = [" ".join(word for word in own if not all(word in other for other in stems)) for own in stems]
    described, variables = ([name for layer in layers for name in layer.names[kind]] for kind in (0, 1))
    by_file = [(name, len(layer.scales) == 1) for name, layer in zip(files, layers, strict=True) for _ in layer.scales]
    numbers, mixed, roles = naming.numbered(len(described)), [], []
    for description, variable, (file, is_whole), number in zip(described, variables, by_file, numbers, strict=True):
        mixed.append(description or variable or file * is_whole or number)
        roles.append(next(filter(naming.ends_in, (file, variable)), mixed[-1]))
    for names in described, variables, files, mixed:
        if all(names) and len(set(map(naming.band_key, names))) == len(numbers):
            return tuple(names), roles
    return numbers, roles
