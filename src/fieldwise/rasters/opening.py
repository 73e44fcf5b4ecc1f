"""Open a file with GDAL only if it cannot send GDAL elsewhere.

GDAL goes by a file's content, whatever its name, and many of its formats are only links to other files or to a server.
So only those that hold their own data are opened, unless the user asks to follow links.
"""

import json
import re
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rasterio
from rasterio.errors import NodataShadowWarning, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from fieldwise.core.boxes import Box
from fieldwise.errors import InputError

_SIGNED = ["GTiff", "JP2OpenJPEG", "PNG", "JPEG", "HFA"]  # no other driver claims a file that starts as these do
_SELF_CONTAINED = [*_SIGNED, "ENVI", "EHdr", "AAIGrid", "netCDF", "GRIB", "GPKG", "RST", "SAGA", "LAN", "BMP", "WEBP"]
_SIDECARS = (".msk", ".ovr")  # which GDAL opens with any driver
_HDF5, _SQLITE, _SHAPEFILE, _FLATGEOBUF = b"\x89HDF", b"SQLite format 3\0", b"\0\0\x27\x0a", b"fgb\x03fgb"
_TIFF = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
_ASK = "If you trust it, pass --follow-links."
_CACHE_BYTES = 400 * 2**20  # a row of windows from a wide scene that is stored in strips


@contextmanager
def gdal() -> Iterator[None]:
    """GDAL with a bounded cache and its .aux.xml files, and quiet about what is dealt with here."""
    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, GDAL_PAM_ENABLED=True), warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        warnings.simplefilter("ignore", NodataShadowWarning)
        yield


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except RasterioError as error:
        raise InputError(f"{path} is cut short or damaged: {error.__cause__ or error}") from error


def window(box: Box) -> Window:
    return Window(box.left, box.top, box.width, box.height)


def small_copy(path: Path, raster: DatasetReader, band: int) -> np.ma.MaskedArray:
    with reading(path):
        return raster.read(band, masked=True, out_shape=tuple(min(size, 500) for size in raster.shape))


def open_raster(path: Path, follow_links: bool) -> list[DatasetReader]:
    """The file's raster or, as in netCDF, one for each of its variables. The caller closes them."""
    try:
        raster = DatasetReader(str(path)) if follow_links else _self_contained(path, _SELF_CONTAINED)
        if raster.count or not raster.subdatasets:
            return [raster]
        with raster:
            parts = [DatasetReader(name, driver=[raster.driver]) for name in raster.subdatasets]
        largest = max(parts, key=lambda part: part.height * part.width).shape
        for part in parts:
            if part.driver == "netCDF" and part.shape != largest:  # such as the bounds of an axis
                part.close()
        return [part for part in parts if not part.closed]
    except RasterioError as error:
        if not follow_links and _start(path).startswith((_SQLITE, _SHAPEFILE, _FLATGEOBUF)):
            raise InputError(f"{path} holds no raster. Give the scene first, and the labels last.") from error
        if follow_links or _start(path).startswith(_TIFF):
            raise InputError(f"{path} cannot be read as a raster: {error}") from error
        raise InputError(f"{path} is no raster that holds its own pixels, as a GeoTIFF does. {_ASK}") from error


def vector_source(path: Path, follow_links: bool) -> str | None:
    """What to hand to GDAL for a file of shapes, or None if it is not one that holds its own."""
    if follow_links:
        return str(path)
    if (start := _start(path)).startswith(_SQLITE):
        _refuse_virtual_tables(path)
    if start.startswith((_SQLITE, _SHAPEFILE, _FLATGEOBUF)):
        return str(path.absolute())
    if path.suffix.lower() != ".geojson" and not start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{"):
        return None

    def checked(members: list[tuple[str, Any]]) -> str | InputError:
        """An object shrinks to its type or to its fault, which does not count among a feature's properties."""
        for key, value in ((key.lower(), value) for key, value in members if key != "properties"):
            items = value if isinstance(value, list) else [value]
            if fault := next((item for item in items if isinstance(item, InputError)), None):
                return fault
            if key == "crs" and str(value).lower().startswith(("link", "url")):
                return InputError(f"{path} links to its coordinate system, and does not name it. {_ASK}")
            if key == "features" and isinstance(value, list) and any(kind != "Feature" for kind in value):
                return InputError(f'{path} has a feature whose type is not "Feature", which would be skipped. Mend it.')
        return next((str(value) for key, value in members if key.lower() == "type"), "")

    try:
        if isinstance(found := json.loads(path.read_bytes(), object_pairs_hook=checked), InputError):
            raise found
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not sound GeoJSON: {error}. Export it again.") from error
    return f"GeoJSON:{path.absolute()}"


def _refuse_virtual_tables(path: Path) -> None:
    """But for the spatial index, they stand for other files."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as database:
            tables = database.execute("select sql from sqlite_master where type = 'table' and rootpage = 0").fetchall()
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} is cut short or damaged: {error}.") from error
    if not all(re.search(r"(?i)using\s+rtree\s*\([^()]*\)$", sql) for (sql,) in tables):
        raise InputError(f"{path} has a virtual table, which can draw on other files. {_ASK}")


def _self_contained(path: Path, drivers: list[str]) -> DatasetReader:
    if (start := _start(path)).startswith(_HDF5):
        raise InputError(f"{path} is HDF5, which can draw on other files. {_ASK}")
    if b"<VRTDataset" in start and drivers is _SELF_CONTAINED:
        drivers = ["VRT"]
        for source in _sources(path):
            _self_contained(source, _SIGNED).close()
    sidecars = {path.name.lower() + suffix for suffix in _SIDECARS}
    for sidecar in (file for file in path.parent.iterdir() if file.name.lower() in sidecars):
        if not _start(sidecar).startswith(_TIFF):
            raise InputError(f"{sidecar} would be read with {path.name}, and is no TIFF. {_ASK}")
        _self_contained(sidecar, ["GTiff"]).close()
    raster = DatasetReader(path.absolute(), driver=drivers)
    if "overview_file" in map(str.lower, raster.tags(ns="OVERVIEWS")):
        raster.close()
        raise InputError(f"{path} links to overviews in another file. {_ASK}")
    return raster


def _sources(path: Path) -> set[Path]:
    """The files of a plain virtual raster, as gdalbuildvrt writes it. They must lie in its folder, or below."""
    try:
        root = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not sound XML: {error}. Make it again.") from error
    sources = set()
    for node in root.iter():
        tag, name = node.tag.lower(), node.text or ""
        if tag.endswith("sourcefilename"):
            source = path.parent / name if node.attrib == {"relativeToVRT": "1"} and ":" not in name else Path(name)
            is_relative = not source.is_absolute() and source == Path(name) and node.get("relativeToVRT") != "1"
            if ":" in name[2:] or is_relative or not source.resolve().is_relative_to(path.parent.resolve()):
                raise InputError(f"{path} draws on {name}, which lies outside its folder. {_ASK}")
            sources.add(source)
        is_odd = tag.endswith(("subclass", "openoptions", "arraysource")) or (
            tag.endswith("dataset") and node is not root
        )
        if is_odd or {"subclass", "sourcefilename"} & set(map(str.lower, node.attrib)):
            raise InputError(f"{path} is a virtual raster that does more than join files. {_ASK}")
    return sources


def _start(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(1024)
