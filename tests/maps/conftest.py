"""A made-up scene of three kinds of ground, and files as a GIS writes them."""

from types import SimpleNamespace

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely

from fieldwise import map_scene
from fieldwise.core.boxes import Box
from fieldwise.rasters.scene import SceneFiles

UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 5_000_000)}
NAMES = np.array(["crops", "forest", "water"])
SPECTRA = np.array([[900, 1100, 1300, 2600], [500, 800, 600, 3000], [700, 600, 500, 1900]])


def write_raster(path, bands, names=(), **profile):
    count, height, width = bands.shape
    profile = {"driver": "GTiff", "dtype": bands.dtype} | UTM | profile
    with rasterio.open(path, "w", width=width, height=height, count=count, **profile) as raster:
        raster.write(bands)
        for band, name in enumerate(names, 1):
            raster.set_band_description(band, name)
    return path


def write_shapes(path, shapes, crs=UTM["crs"], options=None, **columns):
    cells = [np.array(column, object if isinstance(column, list) else None) for column in columns.values()]
    pyogrio.raw.write(
        path, shapely.to_wkb(shapes), cells, list(columns), geometry_type="Unknown", crs=crs, **options or {}
    )
    return path


def square(row, column, side=3):
    """The polygon around so many pixels, down and across from this one."""
    x, y = 500_000 + 10 * column, 5_000_000 - 10 * row
    return shapely.box(x, y - 10 * side, x + 10 * side, y)


def read(path):
    with rasterio.open(path) as raster:
        return raster.read(1)


def read_scene(*paths, follow_links=False):
    with SceneFiles.find(paths, follow_links).open() as scene:
        return scene.names, scene.read(Box(0, 0, *scene.shape))


def landscape(shape=(48, 60), noise=200, seed=0):
    """Bands and classes: fields of 12 by 12 pixels."""
    rows, columns = np.indices(shape) // 12
    truth = (rows + 2 * columns) % 3
    values = SPECTRA[truth] + noise * np.random.default_rng(seed).standard_normal((*shape, 4))
    return np.moveaxis(values, 2, 0).clip(1).astype(np.uint16), truth


@pytest.fixture(autouse=True)
def _quick(shared_fits):
    """Most of these tests learn from the same few rows."""


@pytest.fixture(scope="session")
def gis():
    return SimpleNamespace(
        raster=write_raster, shapes=write_shapes, square=square, read=read, scene=read_scene, landscape=landscape
    )


@pytest.fixture(scope="session")
def farm(tmp_path_factory):
    """A scene with a corner that has no data and a strip that lacks one band, and its map from nine polygons."""
    folder, (bands, truth) = tmp_path_factory.mktemp("farm"), landscape()
    bands[:, 40:, 50:], bands[3, 30:34] = 0, 0
    scene = write_raster(folder / "scene.tif", bands, ["blue", "green", "red", "nir"], nodata=0)
    corners = [(row, column) for row in (4, 16, 26) for column in (4, 16, 28)]
    crops = [str(NAMES[truth[corner]]) for corner in corners]
    labels = write_shapes(folder / "labels.gpkg", [square(*corner) for corner in corners], cover=crops)
    mapped = map_scene(scene, labels, folder / "out", ask=np.int64(4), audit=60)
    return SimpleNamespace(
        scene=scene,
        labels=labels,
        out=folder / "out",
        mapped=mapped,
        bands=bands,
        truth=truth,
        seen=bands.any(axis=0),
        names=NAMES,
    )
