"""Labelled pixels, from polygons and points or from a raster of class codes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from affine import Affine
from rasterio.enums import ColorInterp
from rasterio.features import rasterize
from rasterio.vrt import WarpedVRT
from scipy import ndimage, sparse, spatial

from fieldwise.core.arrays import Array, ranks_within
from fieldwise.core.boxes import tiles
from fieldwise.core.keys import row_keys
from fieldwise.errors import InputError
from fieldwise.rasters.grid import Grid
from fieldwise.rasters.layer import is_sentinel
from fieldwise.rasters.legend import MOST_CLASSES, MOST_CODE, Legend, stored_legend
from fieldwise.rasters.opening import gdal, open_raster, reading, small_copy, window
from fieldwise.rasters.vectors import Vectors
from fieldwise.tables.labelled import merge_spellings, refuse_doubtful, typed_labels
from fieldwise.tables.names import listed

_TILE = 1024
_FEWEST, _MOST, _A_GROUP, _A_CLASS = 1500, 20_000, 5, 30  # pixels that are kept
_USUAL_NAMES = ("class", "label")


@dataclass(frozen=True)
class Labels:
    """A random sample of the labelled pixels, with some of every class and one of every shape."""

    pixels: Array
    codes: Array
    """Positions in the legend."""
    groups: Array
    """The same for the pixels of one polygon, and for points or raster cells of one class that touch."""
    legend: Legend
    column: str | None
    notes: list[str] = field(default_factory=list)

    @property
    def n_groups(self) -> int:
        return len(np.unique(self.groups))

    def with_classes(self, classes: Sequence[str]) -> "Labels":
        """With these for its pixels. A class that has only been renamed keeps its code and colour."""
        legend, names = self.legend, list(self.legend.names)
        typed = np.array(classes, object)
        now = {code: set(typed[self.codes == code]) for code in np.unique(self.codes)}
        for code, own in now.items():
            names[code] = min(own) if len(own) == 1 and min(own) not in names else names[code]
        kept = [code for code, name in enumerate(names) if code not in now or name in set(classes)]
        legend = Legend(*zip(*((names[code], legend.codes[code], legend.colours[code]) for code in kept), strict=True))
        legend = legend.adding(sorted(set(classes) - set(legend.names)))
        return replace(self, codes=legend.positions(classes), legend=legend)


class _Found(NamedTuple):
    pixels: Array
    codes: Array
    groups: Array


def read_labels(
    path: Path,
    grid: Grid,
    label: str | None = None,
    layer: str | None = None,
    unlabelled: str | None = None,
    follow_links: bool = False,
    seed: int = 0,
) -> Labels:
    if vectors := Vectors.read(path, layer, follow_links, [label] if label else _USUAL_NAMES):
        return _from_shapes(vectors, grid, label or _label_column(vectors), unlabelled, seed)
    if path.suffix.lower() in (".csv", ".xlsx", ".zip", ".kml", ".kmz", ".gml", ".dbf", ".shx"):
        raise InputError(f"{path} is not read as labels. Give a GeoPackage, GeoJSON, a Shapefile's .shp, or a raster.")
    with gdal(), ExitStack() as stack, reading(path):
        raster, *others = (stack.enter_context(each) for each in open_raster(path, follow_links))
        if others or raster.colorinterp[1:] not in ((), (ColorInterp.alpha,)):
            raise InputError(f"{path} has several bands, but labels need one of class codes. Give the labels last.")
        return _from_raster(path, raster, stack.enter_context(_on_grid(path, raster, grid)), grid, unlabelled, seed)


def _label_column(vectors: Vectors) -> str:
    table = vectors.table
    if column := table.names[0] if len(table.names) == 1 else next(filter(None, map(table.find, _USUAL_NAMES)), None):
        return column
    columns = f"Its columns are {listed(table.names)}" if table.names else "It has none"
    raise InputError(f"Name the column of {table.source} that holds the classes, with --label. {columns}.")


def _from_shapes(vectors: Vectors, grid: Grid, label: str, unlabelled: str | None, seed: int) -> Labels:
    if not len(vectors.table):
        raise InputError(f"{vectors.table.source} has no features. Draw some, and save the layer.")
    if grid.control.get("rpcs") and not (grid.is_placed or grid.control["gcps"]):
        raise InputError(
            f"Where the scene's pixels lie depends on the terrain, so {vectors.table.source} cannot be placed. "
            "Orthorectify it, as with gdalwarp -rpc, or give the labels as a raster of its size."
        )
    typed = typed_labels(vectors.table, label, unlabelled)
    known = typed.astype(bool) & (shapely.get_num_coordinates(vectors.shapes) > 0)
    if not known.any():
        cause = ": their coordinates are missing, or are not numbers" * bool(any(typed))
        raise InputError(f"{vectors.table.source} has no shape with a label in column {label!r}{cause}.")
    vectors, (names, merged) = vectors.take(known), merge_spellings(typed[known])
    if unlabelled is None:
        refuse_doubtful(vectors.table, names)
    legend, shapes = Legend.of(set(names), f"{vectors.table.source}: column {label!r}"), vectors.on(grid)
    codes, inside = legend.positions(names), shapely.intersects(shapely.box(0, 0, *grid.shape[::-1]), shapes)
    if not inside.any():
        raise vectors.elsewhere(grid)
    middles = shapely.point_on_surface(shapes)  # a shape may hold no pixel's centre
    contested: list[int] = []
    found = _burn(np.r_[shapes, middles], np.tile(codes, 2), grid, contested)
    pixels, codes, features = _sample(found, seed, grid.pixels(shapely.get_coordinates(middles)))
    features %= len(shapes)
    points = np.flatnonzero(shapely.get_dimensions(shapes[features]) == 0)
    tree = spatial.KDTree(np.column_stack(np.divmod(pixels[points], grid.shape[1])))
    pairs = points[tree.query_pairs(1.5, output_type="ndarray")]
    groups = _joined(features, features[pairs[codes[pairs[:, 0]] == codes[pairs[:, 1]]]])
    notes = [f"{listed(others)} was read as {name!r}." for name, others in merged.items()]
    notes += [f"Shapes without a label were not used ({(~known).sum():,})."] * (not known.all())
    notes += [f"Shapes outside the scene were not used ({(~inside).sum():,})."] * (not inside.all())
    notes += [f"Pixels that shapes of different classes share were not used ({sum(contested):,})."] * any(contested)
    return _cut(Labels(pixels, codes, groups, legend, vectors.table.require(label), notes), len(shapes))


def _burn(shapes: Array, codes: Array, grid: Grid, contested: list[int]) -> Iterator[_Found]:
    """The pixels whose centres lie in shapes of just one class. The number of others is added to `contested`."""
    tree = shapely.STRtree(shapes)
    for box in tiles(grid.shape, _TILE):
        near = tree.query(shapely.box(box.left, box.top, box.left + box.width, box.top + box.height))
        if len(near):
            near, corner = near[np.lexsort((near, codes[near]))], Affine.translation(box.left, box.top)
            last, first = (
                rasterize(zip(shapes[order], order.tolist(), strict=True), box[2:], -1, transform=corner, dtype="int32")
                for order in (near, near[::-1])
            )
            agreed = (last >= 0) & (codes[last] == codes[first])
            contested.append(int((last >= 0).sum() - agreed.sum()))
            yield _Found(box.numbers(grid.shape[1])[agreed], codes[last[agreed]], last[agreed])


def _on_grid(path: Path, raster: Any, grid: Grid) -> Any:
    own = Grid.of(raster)
    if own.shape == grid.shape and (grid.covers_the_same(own) or own.counts_pixels or grid.counts_pixels):
        return raster
    differ_in_unit = own.counts_pixels != grid.counts_pixels and not (own.crs and grid.crs)
    if differ_in_unit or not (own.is_placed and grid.is_placed):
        raise InputError(f"{path} has {own}, but the scene has {grid}. Put them on one grid.")
    crs = grid.crs or own.crs or "EPSG:3857"  # any will do, if it is the same on both sides
    place = {"crs": crs, "transform": grid.transform, "height": grid.shape[0], "width": grid.shape[1]}
    return WarpedVRT(raster, src_crs=own.crs or crs, **place, dtype="float64", nodata=np.nan, tolerance=0.001)


def _from_raster(path: Path, raster: Any, placed: Any, grid: Grid, unlabelled: str | None, seed: int) -> Labels:
    glance = small_copy(path, raster, 1)
    has_no_data, blank = _no_label(glance).any(), np.nan
    with suppress(ValueError):
        blank = float(0 if unlabelled is None and raster.nodata is None and not has_no_data else unlabelled or blank)
    links = [np.empty((0, 2), np.int64)]
    pixels, values, patches = _sample(_patches(path, placed, grid, blank, links), seed)
    if not len(pixels):
        raise InputError(f"{path} has {Grid.of(raster)}, and no label in the scene's {grid}. Check their coordinates.")
    doubtful = {0: raster.nodata is None or not has_no_data, 255: not has_no_data and np.mean(glance == 255) > 0.5}
    for code in (code for code, in_doubt in doubtful.items() if in_doubt and unlabelled is None and code in values):
        raise InputError(
            f"{path}: is {code} a class, or does it mean no label? "
            f"Pass --unlabelled={code} for no label, or --unlabelled='' for a class."
        )
    found, codes = np.unique(values, return_inverse=True)
    return _cut(Labels(pixels, codes, _joined(patches, np.vstack(links)), stored_legend(raster, found), None))


def _no_label(cells: np.ma.MaskedArray) -> Array:
    values = cells.data.astype(np.float64)
    return np.ma.getmaskarray(cells) | np.isnan(values) | is_sentinel(values) | (values == MOST_CODE + 1)


def _patches(path: Path, raster: Any, grid: Grid, blank: float, links: list[Array]) -> Iterator[_Found]:
    """Labelled pixels, numbered by the patch of one class that they lie in. Those that span tiles get `links`."""
    above, before, count, seen = np.full((2, grid.shape[1]), -1), np.empty((2, 0)), 0, set()
    for box in tiles(grid.shape, _TILE):
        cells = raster.read(1, window=window(box), masked=True)
        known = ~_no_label(cells) & (cells.data != blank)
        if raster.count > 1:  # GDAL takes an alpha band for a mask only in bytes and 16 bits
            known &= raster.read(2, window=window(box)) > 0
        seen |= set(present := np.unique(cells.data[known]).tolist())
        if len(seen) > MOST_CLASSES or any(code % 1 or not 0 <= code <= MOST_CODE for code in present):
            odd = next((code for code in present if code % 1 or not 0 <= code <= MOST_CODE), None)
            what = f"more than {MOST_CLASSES} values" if odd is None else f"{odd:g}, which is no class code"
            raise InputError(
                f"{path} holds {what}. Use whole numbers from 0, and name any for no label with --unlabelled."
            )
        both = np.full((2, *box[2:]), -1)
        for code in present:
            numbers, found = ndimage.label(inside := known & (cells.data == code), np.ones((3, 3)))
            both[0, inside], both[1, inside], count = code, numbers[inside] + count, count + found
        borders = [(above[:, box.left : box.left + box.width], both[:, 0])] + [(before, both[:, :, 0])] * (box.left > 0)
        for outer, inner in borders:
            meet = (outer[0] == inner[0]) & (inner[0] >= 0)
            links.append(np.unique(np.column_stack([outer[1, meet], inner[1, meet]]), axis=0))
        above[:, box.left : box.left + box.width], before = both[:, -1], both[:, :, -1]
        yield _Found(box.numbers(grid.shape[1])[known], both[0, known], both[1, known])


def _sample(parts: Iterable[_Found], seed: int, first: Any = ()) -> _Found:
    """The pixels in random order, after any that come `first`. Only the front of it is held, and of each class."""
    kept = np.empty((3, 0), np.int64)
    for part in parts:
        kept = np.hstack([kept, part])
        keys = row_keys((kept[:1].T + seed * 2.0**40) % 2.0**53)
        kept = kept[:, np.argsort(np.where(np.isin(kept[0], first), keys >> np.uint64(32), keys))]
        kept = kept[:, _front(kept[1], _MOST)]
    return _Found(*kept)


def _cut(labels: Labels, shapes: int = 0) -> Labels:
    """Pixels of one polygon soon repeat each other, so few polygons keep fewer."""
    kept = _front(labels.codes, max(_FEWEST + shapes, _A_GROUP * labels.n_groups))
    return replace(labels, pixels=labels.pixels[kept], codes=labels.codes[kept], groups=labels.groups[kept])


def _front(codes: Array, size: int) -> Array:
    return (np.arange(len(codes)) < size) | (ranks_within(codes) < _A_CLASS)


def _joined(groups: Array, pairs: Array) -> Array:
    """The groups, with one number for all that a chain of these pairs links."""
    numbers, places = np.unique(np.r_[groups, pairs.ravel()], return_inverse=True)
    links = sparse.coo_array((np.ones(len(pairs)), tuple(places[len(groups) :].reshape(-1, 2).T)), (len(numbers),) * 2)
    return sparse.csgraph.connected_components(links, directed=False)[1][places[: len(groups)]]
