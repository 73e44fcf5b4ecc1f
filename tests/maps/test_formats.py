"""Scenes, labels and maps as GDAL's formats mean them."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from scipy.io import netcdf_file

from fieldwise import InputError
from fieldwise.core.boxes import Box
from fieldwise.rasters.grid import Grid
from fieldwise.rasters.labels import read_labels
from fieldwise.rasters.legend import Legend
from fieldwise.rasters.maps import stored_map
from fieldwise.rasters.scene import SceneFiles
from fieldwise.rasters.vectors import Vectors, write_points

pytestmark = pytest.mark.filterwarnings(
    "ignore::rasterio.errors.NotGeoreferencedWarning", "ignore:'crs' was not provided"
)
GRID = Grid((48, 60), rasterio.CRS.from_epsg(32633), Affine(10, 0, 500_000, 0, -10, 5_000_000))
CODES = np.pad(np.array([[[1, 2], [2, 1]]], np.uint8), ((0, 0), (3, 43), (5, 53)))
LABELLED = {185: "1", 186: "2", 245: "2", 246: "1"}
NOWHERE = {"crs": None, "transform": None}


def labels_of(path, grid=GRID, **options):
    labels = read_labels(path, grid, **options)
    return dict(zip(labels.pixels.tolist(), np.array(labels.legend.names)[labels.codes], strict=True))


def grid_of(path):
    with SceneFiles.find([path]).open() as scene:
        return scene.grid


def write_map(grid, folder):
    decided = Box(0, 0, *grid.shape), np.zeros(grid.shape, int), np.ones(grid.shape, np.float32)
    with stored_map(grid, Legend.of(["water"], ""), [decided]) as stored:
        stored.copy_to(folder.joinpath, "map.tif", "confidence.tif")
    return folder / "map.tif", folder / "confidence.tif"


def test_labels_sidecars_and_maps_in_a_folder_are_no_bands(gis, tmp_path):
    bands, labels = gis.landscape()[0][:2], gis.raster(tmp_path / "labels.tif", CODES)
    files = [gis.raster(tmp_path / f"B{n}.tif", band[None]) for n, band in enumerate(bands, 2)]
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(files[0], "r+") as raster:
        raster.build_overviews([2])
    listed = sorted(tmp_path.iterdir())
    write_map(GRID, tmp_path)
    for paths in [tmp_path], [tmp_path / "*"], listed:
        with SceneFiles.find(paths, labels=labels).open() as scene:
            assert scene.names == ("B2", "B3") and np.array_equal(scene.overview(), bands)
    with replace(SceneFiles.find([tmp_path]), wanted=("B3", "B2")).open() as scene:
        assert np.array_equal(scene.overview(), bands[::-1]) and "'labels'" in scene.notes[0]
    with pytest.raises(InputError, match="both the scene and the labels"):
        SceneFiles.find([labels], labels=labels)


@pytest.mark.parametrize(
    ("stored", "wanted", "order"),
    [
        ("blue green nir red", "B2 B3 B4 B8", [0, 1, 3, 2]),
        ("blue green nir red", "SR_B2 SR_B3 SR_B4 SR_B5", [0, 1, 3, 2]),
        ("B01 B02 B03 B04", "nir red green blue", [3, 2, 1, 0]),
        ("2021_B8A 2021_B8 SCL 2021_B4", "2020_B04 2020_B08 2020_B8A", [3, 1, 0]),
        ("B2 B3 B4 QA_PIXEL", "B2 QA_PIXEL B4 B3", [0, 3, 2, 1]),
        ("wet dry SCL cold", "a b c", [0, 1, 3]),
    ],
)
def test_bands_are_matched_by_name(gis, tmp_path, stored, wanted, order):
    bands = gis.landscape()[0]
    files = SceneFiles.find([gis.raster(tmp_path / "scene.tif", bands, stored.split())])
    with replace(files, wanted=tuple(wanted.split())).open() as scene:
        assert np.array_equal(scene.overview(), bands[order])
        assert any("matched in order" in note for note in scene.notes) == (wanted == "a b c")


def test_a_colour_table_is_read_as_its_colours(gis, tmp_path):
    cells = gis.landscape()[1].astype(np.uint8)[None]
    table = {0: (0, 0, 255, 255), 1: (0, 255, 0, 255), 2: (9, 9, 9, 0)}
    with rasterio.open(gis.raster(tmp_path / "a.tif", cells, nodata=2), "r+") as raster:
        raster.write_colormap(1, table)
    rasterio.shutil.copy(tmp_path / "a.tif", tmp_path / "a.png", driver="PNG")
    for name in "a.tif", "a.png":
        names, values = gis.scene(tmp_path / name)
        expected = np.array([[0, 0, np.nan], [0, 255, np.nan], [255, 0, np.nan]])[:, cells[0]]
        assert names == ("red", "green", "blue") and np.array_equal(values, expected, equal_nan=True)
    assert np.array_equal(gis.scene(gis.raster(tmp_path / "grey.bmp", cells + 9, driver="BMP"))[1], cells + 9)


@pytest.mark.parametrize("nodata", [0, 255])
def test_near_infrared_that_is_tagged_as_alpha_is_a_band_in_a_corridor(gis, tmp_path, nodata):
    inside = np.eye(48, 60, dtype=bool)
    bands = np.where(inside, (gis.landscape()[0] // 16).clip(1, 254), nodata).astype(np.uint8)
    values = gis.scene(gis.raster(tmp_path / "scene.tif", bands, nodata=nodata))[1]
    assert np.array_equal(values, np.where(inside, bands, np.nan), equal_nan=True)


def test_one_netcdf_variable_names_the_system_for_all(gis, tmp_path):
    bands = gis.landscape()[0]
    with netcdf_file(tmp_path / "scene.nc", "w") as file:
        for axis, values in ("y", 4_999_995 - 10 * np.arange(48)), ("x", 500_005 + 10 * np.arange(60)):
            file.createDimension(axis, len(values))
            variable = file.createVariable(axis, "d", (axis,))
            variable[:], variable.standard_name, variable.units = values, f"projection_{axis}_coordinate", "m"
        file.createDimension("ends", 2)
        file.createVariable("x_bnds", "d", ("x", "ends"))[:] = 0
        file.createVariable("system", "i", ("ends",)).spatial_ref = GRID.crs.to_wkt()
        for name, band in zip("abcd", bands, strict=True):
            file.createVariable(name, "h", ("y", "x"))[:] = band
        file.variables["b"].grid_mapping = "system"
    names, values = gis.scene(tmp_path / "scene.nc")
    assert names == tuple("abcd") and np.array_equal(values, bands) and grid_of(tmp_path / "scene.nc") == GRID


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "int32", "int64", "float32", "float64"])
@pytest.mark.parametrize("crs", [GRID.crs, None])
def test_a_label_raster_labels_only_the_part_that_it_covers(gis, tmp_path, dtype, crs):
    place = {"crs": crs, "transform": GRID.transform @ Affine.translation(5, 3)}
    path = gis.raster(tmp_path / "labels.tif", np.array([[[0, 1]]], dtype), **place)
    assert labels_of(path, unlabelled="") == {185: "0", 186: "1"} and labels_of(path) == {186: "1"}


def test_other_ways_in_which_a_label_raster_has_no_label(gis, tmp_path):
    for dtype, value in ("int16", -9999), ("uint16", 65535), ("float32", np.nan):
        assert labels_of(gis.raster(tmp_path / "a.tif", np.where(CODES, CODES, float(value)).astype(dtype))) == LABELLED
    for dtype, shift in ("uint8", 0), ("float32", 0), ("uint8", 1), ("float32", 1):
        cells = np.r_[np.where(CODES, CODES, 7), 255 * (CODES > 0)].astype(dtype)[:, shift:]
        place = GRID.transform @ Affine.translation(0, shift)
        assert labels_of(gis.raster(tmp_path / "a.tif", cells, alpha="yes", transform=place)) == LABELLED
    with pytest.raises(InputError, match="is 255 a class"):
        labels_of(path := gis.raster(tmp_path / "a.tif", np.where(CODES, CODES, 255)))
    assert labels_of(path, unlabelled="255") == LABELLED
    with pytest.raises(InputError, match="is 0 a class"):
        labels_of(gis.raster(tmp_path / "a.tif", CODES[:, :9], nodata=255))


def test_class_names_come_from_a_header_or_an_attribute_table(gis, tmp_path):
    envi = gis.raster(tmp_path / "envi.img", CODES, driver="ENVI")
    with (tmp_path / "envi.hdr").open("a") as header:
        header.write("classes = 3\nclass names = {Unclassified, water, forest}\n")
    columns = "".join(
        f'<FieldDefn index="{n}"><Name>{name}</Name><Type>{kind}</Type><Usage>0</Usage></FieldDefn>'
        for n, (name, kind) in enumerate([("Value", 0), ("Class_name", 2)])
    )
    rows = '<Row index="0"><F>2</F><F>forest</F></Row><Row index="1"><F>1</F><F>water</F></Row>'
    table = f"<GDALRasterAttributeTable>{columns}{rows}</GDALRasterAttributeTable>"
    esri = gis.raster(tmp_path / "esri.tif", CODES)
    (tmp_path / "esri.tif.aux.xml").write_text(
        f'<PAMDataset><PAMRasterBand band="1">{table}</PAMRasterBand></PAMDataset>'
    )
    rasterio.shutil.copy(esri, erdas := tmp_path / "erdas.img", driver="HFA")
    for path in envi, esri, erdas:
        assert read_labels(path, GRID).legend.names == ("water", "forest")


@pytest.mark.parametrize(
    "value", [["road"], [True, False], "2021-02-30", {"crs": {"type": "link"}, "features": [1]}, "link", 10**30]
)
@pytest.mark.parametrize("key", ["features", "crs"])
def test_other_attributes_are_ignored(gis, tmp_path, key, value):
    point = gis.square(3, 5, 1).centroid.__geo_interface__
    feature = {"type": "Feature", "geometry": point, "properties": {key: value, "class": "water"}}
    (path := tmp_path / "a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
    assert labels_of(path) == {185: "water"}
    assert Vectors.read(path).table.text("class").to_pylist() == ["water"]


def test_another_attribute_may_be_in_the_wrong_encoding(gis, tmp_path):
    columns = {"class": ["water"], "owner": ["Zoë"]}
    path = gis.shapes(tmp_path / "a.shp", [gis.square(3, 5, 1)], options={"encoding": "latin1"}, **columns)
    (tmp_path / "a.cpg").write_text("UTF-8")
    assert labels_of(path) == {185: "water"}


ONE = [1] + [0] * 19
PLACES = {
    "in three dimensions": {"crs": "+proj=utm +zone=33 +datum=WGS84 +vunits=m"},
    "equal earth": {"crs": "+proj=eqearth +lon_0=10 +datum=WGS84"},
    "rotated pole": {
        "crs": "+proj=ob_tran +o_proj=longlat +o_lon_p=0 +o_lat_p=39.25 +lon_0=18 +R=6371229",
        "transform": Affine(0.01, 0, 1, 0, -0.01, 2),
    },
    "south up": {"transform": Affine(10, 0, 500_000, 0, 10, 5_000_000)},
    "turned": {"transform": GRID.transform @ Affine.rotation(30)},
    "local": {"crs": 'LOCAL_CS["site",UNIT["metre",1]]'},
    "nowhere": NOWHERE,
    "a system alone": {"transform": None},
    "control points": {
        "transform": None,
        "gcps": [
            GroundControlPoint(r, c, 5e5 + 10 * c + r * r / 50, 5e6 - 10 * r) for r in (0, 24, 48) for c in (0, 30, 60)
        ],
    },
    "control points in no system": {
        "transform": None,
        "crs": rasterio.CRS(),
        "gcps": [GroundControlPoint(r, c, c, r) for r in (0, 48) for c in (0, 60)],
    },
    "RPCs": NOWHERE
    | {
        "rpcs": RPC(
            300, 500, 45, 0.01, ONE, [0, 0, -1] + [0] * 17, 24, 24, 15, 0.01, ONE, [0, 1, 0, 0.1] + [0] * 16, 30, 30
        )
    },
}


@pytest.mark.parametrize("name", PLACES)
def test_maps_and_points_lie_on_the_scene(gis, tmp_path, name):
    def place(path):
        with rasterio.open(path) as raster:
            points, crs = raster.gcps
            return raster.crs, raster.transform, [(each.row, each.x) for each in points], crs, raster.rpcs

    grid = grid_of(scene := gis.raster(tmp_path / "scene.tif", gis.landscape()[0], **PLACES[name]))
    codes, confidence = write_map(grid, tmp_path)
    assert place(codes) == place(confidence) == place(scene) and read_labels(codes, grid).legend.names == ("water",)
    pixels = np.arange(0, grid.size, 7)
    write_points(tmp_path / "points.gpkg", "points", grid, pixels, {"pixel": pixels})
    points = Vectors.read(tmp_path / "points.gpkg")
    assert np.array_equal(grid.pixels(points.answer_points(grid)), pixels)
    first = {
        "nowhere": (0.5, -0.5),
        "a system alone": (0.5, -0.5),
        "control points": (500_005, 4_999_995),
        "RPCs": (14.99, 45.01),
    }
    if name in first:
        assert shapely.get_coordinates(points.shapes)[0] == pytest.approx(first[name], abs=0.01)
    if name == "RPCs":
        with pytest.raises(InputError, match="depends on the terrain"):
            read_labels(tmp_path / "points.gpkg", grid)


@pytest.mark.parametrize(
    ("driver", "suffix"), [("ENVI", "img"), ("AAIGrid", "asc"), ("RST", "rst"), ("SAGA", "sdat"), ("LAN", "lan")]
)
def test_formats_that_make_up_a_place_have_none(gis, tmp_path, driver, suffix):
    plain = gis.raster(tmp_path / "plain.tif", CODES, **NOWHERE)
    if not rasterio.io.get_writer_for_driver(driver):
        pytest.skip(f"This GDAL cannot write {driver}.")
    rasterio.shutil.copy(plain, path := tmp_path / f"copy.{suffix}", driver=driver)
    assert (grid := grid_of(path)).hectares(Box(0, 0, 1, 1)) is None and labels_of(plain, grid) == LABELLED
    assert sorted(labels_of(path, unlabelled="0").values()) == ["1", "1", "2", "2"]


@pytest.mark.parametrize(
    "crs", ['LOCAL_CS["Undefined Cartesian SRS",UNIT["metre",1]]', 'LOCAL_CS["Arbitrary",UNIT["metre",1]]']
)
def test_shapes_in_an_undefined_system_are_in_the_scene_s(gis, tmp_path, crs):
    assert labels_of(gis.shapes(tmp_path / "a.gpkg", [gis.square(3, 5, 1)], crs, cover=["water"])) == {185: "water"}


def test_a_south_up_scene_takes_north_up_labels_and_is_shown_north_up(gis, tmp_path):
    bands, place = gis.landscape()[0], GRID.transform @ Affine(1, 0, 0, 0, -1, 48)
    pictures = []
    for path in gis.raster(tmp_path / "a.tif", bands), gis.raster(tmp_path / "b.tif", bands[:, ::-1], transform=place):
        with SceneFiles.find([path]).open() as scene:
            pictures.append(scene.picture(scene.overview()))
    assert np.array_equal(*pictures)
    labels = labels_of(gis.raster(tmp_path / "labels.tif", CODES), scene.grid)
    assert labels == {(47 - pixel // 60) * 60 + pixel % 60: name for pixel, name in LABELLED.items()}


FULL_DISK = """
import os, resource, numpy as np, rasterio
from fieldwise.core.boxes import Box
from fieldwise.rasters.maps import Grid, Legend, stored_map

grid = Grid((40, 1030), rasterio.CRS.from_epsg(32633), rasterio.Affine.scale(10, -10))
proba = np.random.default_rng(0).integers(128, size=grid.shape).astype(np.float32) / 128
def write():
    with stored_map(grid, Legend.of("a", ""), [(Box(0, 0, *grid.shape), np.zeros(grid.shape, int), proba)]) as stored:
        return os.path.getsize(stored.confidence.name)
size = write()
for room in 100, size // 2, size - 9000, size - 2000, size - 1, size:
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, size))
    try:
        print(write() == size)
    except OSError as error:
        print(error.strerror)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="A limit on the size of files stands for the disk")
def test_a_disk_that_fills_at_any_point_is_an_error():
    *full, enough = subprocess.run(
        [sys.executable, "-c", FULL_DISK], capture_output=True, text=True
    ).stdout.splitlines()
    assert enough == "True" and [line.split(".")[0] for line in full] == ["the map could not be written whole"] * 5
