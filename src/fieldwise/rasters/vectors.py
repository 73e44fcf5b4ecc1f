"""Files of polygons and points."""

import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS

from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.features.notation import Notation
from fieldwise.rasters.grid import Grid, extent, on_earth
from fieldwise.rasters.opening import vector_source
from fieldwise.tables.names import listed, match_name, name_key
from fieldwise.tables.table import Table

_PLAIN = ("int", "float", "object")


class Attributes(Table):
    def where(self, position: int) -> str:
        return f"{self.source}, feature {self.lines[position]}"


@dataclass(frozen=True)
class Vectors:
    table: Attributes
    shapes: Array
    """Shapely's, with None for a feature that has none."""
    crs: CRS | None

    @classmethod
    def read(
        cls, path: Path, layer: str | None = None, follow_links: bool = False, columns: Sequence[str] | None = None
    ) -> "Vectors | None":
        """None if the file holds no shapes in a format that is read.

        Only these `columns` are read, or the only one, or by default those of numbers and text. The rest stay empty.
        """
        if not (source := vector_source(path, follow_links)):
            return None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # GDAL's remarks, as on ids that repeat
            try:
                if not (layers := [name for name, kind in pyogrio.list_layers(source) if kind]):
                    return None
                about = pyogrio.read_info(source, layer=(chosen := _layer(path, layers, layer)))
                names, keys = list(about["fields"]), set(map(name_key, columns or ()))
                plain = [name for name, kind in zip(names, about["dtypes"], strict=True) if kind.startswith(_PLAIN)]
                wanted = plain if columns is None else [n for n in names if name_key(n) in keys or len(names) == 1]
                about, ids, shapes, values = pyogrio.raw.read(
                    source, layer=chosen, columns=wanted, force_2d=True, return_fids=True
                )
                read = {
                    name: pa.array(each, from_pandas=True) for name, each in zip(about["fields"], values, strict=True)
                }
            except InputError:
                raise
            except (DataSourceError, DataLayerError, ValueError) as error:
                if follow_links and isinstance(error, DataSourceError):
                    return None
                raise InputError(f"{path} cannot be read: {error}") from error
        cells = pa.table({name: read.get(name, pa.nulls(len(ids))) for name in names})
        table = Attributes(str(path), cells, np.arange(1, len(ids) + 1), ids, Notation(cells, "."))
        crs = on_earth(CRS.from_user_input(about["crs"])) if about["crs"] else None
        return cls(table, shapely.from_wkb(shapes, on_invalid="fix"), crs)

    def take(self, mask: Array) -> "Vectors":
        return Vectors(self.table.take(mask), self.shapes[mask], self.crs)  # type: ignore[arg-type]

    def on(self, grid: Grid) -> Array:
        """The shapes in columns and rows. Those that state no coordinate system are taken to be in the scene's."""
        crs = grid.ground_crs

        def places(points: Array) -> Array:
            if self._is_stated(points) and crs and crs != self.crs and len(points):
                points = np.transpose(warp.transform(self.crs, crs, *points.T))
            return grid.from_ground(np.nan_to_num(points, nan=1e12).clip(-1e12, 1e12))

        try:
            return shapely.transform(self.shapes, places)
        except CPLE_BaseError as error:
            raise self.elsewhere(grid) from error

    def answer_points(self, grid: Grid) -> Array:
        """The column and row of each shape, which must be one point."""
        if (others := shapely.get_num_coordinates(self.shapes) != 1).any():
            where = self.table.where(int(others.argmax()))
            raise InputError(f"{where}: an answer must be one point. Add polygons to the labels.")
        return shapely.get_coordinates(self.on(grid))

    def elsewhere(self, grid: Grid) -> InputError:
        where = extent(shapely.get_coordinates(self.shapes), self.crs)
        return InputError(f"{self.table.source} lies at {where}, outside the scene's {grid}. Check their coordinates.")

    def _is_stated(self, points: Array) -> bool:
        """GeoJSON is in degrees unless it says otherwise, but is often written in a scene's metres without a word."""
        return self.crs is not None and not (self.crs.is_geographic and np.abs(points).max(initial=0) > 360)


def write_points(path: Path, layer: str, grid: Grid, pixels: Array, columns: Mapping[str, Array]) -> None:
    """A GeoPackage of these pixels' centres."""
    points, crs = shapely.to_wkb(shapely.points(grid.on_ground(pixels))), grid.ground_crs and grid.ground_crs.to_wkt()
    fields, how = (list(columns.values()), list(columns)), {"driver": "GPKG", "dataset_options": {"VERSION": "1.2"}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a scene without a coordinate system
        pyogrio.raw.write(written := io.BytesIO(), points, *fields, layer=layer, geometry_type="Point", crs=crs, **how)
    path.write_bytes(written.getvalue())  # GDAL would replace the file, and its permissions


def _layer(path: Path, layers: list[str], wanted: str | None) -> str:
    if found := match_name(wanted, layers) if wanted else len(layers) == 1 and layers[0]:
        return found
    raise InputError(f"{path} has the layers {listed(layers)}. Name one of them with --layer.")
