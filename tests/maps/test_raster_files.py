import json
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import rasterio
import shapely
from rasterio import warp

from fieldwise import InputError
from fieldwise.core.boxes import Box
from fieldwise.rasters import labels as reader
from fieldwise.rasters.grid import Grid
from fieldwise.rasters.labels import read_labels
from fieldwise.rasters.legend import Legend
from fieldwise.rasters.maps import stored_map
from fieldwise.rasters.scene import SceneFiles

pytestmark = pytest.mark.filterwarnings(
    "ignore::rasterio.errors.NotGeoreferencedWarning", "ignore:'crs' was not provided"
)
GRID = Grid((48, 60), rasterio.CRS.from_epsg(32633), rasterio.Affine(10, 0, 500_000, 0, -10, 5_000_000))


def as_dict(labels):
    return {
        divmod(int(pixel), 60): labels.legend.names[code]
        for pixel, code in zip(labels.pixels, labels.codes, strict=True)
    }


def test_band_files_of_two_resolutions_make_one_scene(gis, tmp_path):
    bands = gis.landscape()[0]
    gis.raster(tmp_path / "T33_B2_10m.tif", bands[:1])
    gis.raster(tmp_path / "T33_B11_20m.tif", bands[1:2, ::2, ::2], transform=GRID.transform @ rasterio.Affine.scale(2))
    names, values = gis.scene(tmp_path)
    assert names == ("B2", "B11") and np.array_equal(values[1], bands[1, ::2, ::2].repeat(2, 0).repeat(2, 1))
    with SceneFiles.find([tmp_path / "*.tif"]).open() as scene:
        chip = scene.chip(1, 7, radius=2)
        assert np.isnan(chip[:, 0]).all() and np.array_equal(chip[:, 1:], values[:, :4, 5:10])
        assert scene.picture(chip)[:, 0, 3].tolist() == [0, 255, 255, 255, 255]
    gis.raster(tmp_path / "T33_B3_10m.tif", bands[:1], transform=GRID.transform @ rasterio.Affine.translation(1, 0))
    with pytest.raises(InputError, match=r"B3_10m.tif has 60 x 48 pixels, x 500010 to 500610 .* x 500000 to 500600"):
        gis.scene(tmp_path)


@pytest.mark.parametrize("driver", ["GTiff", "ENVI", "HFA"])
def test_no_data_is_by_band(gis, tmp_path, driver):
    bands = gis.landscape()[0].astype(np.float32)
    bands[0, 0, 0], bands[1, 1, 1], bands[2, 2, 2], bands[:, 3, 3] = -9999, np.nan, -3.4e38, 0
    values = gis.scene(gis.raster(tmp_path / "scene.img", bands, nodata=-9999, driver=driver))[1]
    assert np.argwhere(np.isnan(values[:3])).tolist() == [
        [0, 0, 0],
        [0, 3, 3],
        [1, 1, 1],
        [1, 3, 3],
        [2, 2, 2],
        [2, 3, 3],
    ]


def test_a_fourth_band_is_a_mask_only_if_it_looks_like_one(gis, tmp_path):
    bands = (gis.landscape()[0] // 16).astype(np.uint8)
    bands[3, :2, ::2] = 0
    assert np.array_equal(gis.scene(gis.raster(tmp_path / "infrared.tif", bands))[1], bands)
    bands[3, :2], bands[3, 2:] = 0, 255
    values = gis.scene(gis.raster(tmp_path / "drone.tif", bands))[1]
    assert len(values) == 3 and np.isnan(values[:, :2]).all() and not np.isnan(values[:, 2:]).any()


def test_a_file_that_is_cut_short_is_named(gis, tmp_path):
    path = gis.raster(tmp_path / "scene.tif", gis.landscape()[0])
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(InputError, match=r"scene\.tif is cut short"):
        gis.scene(path)


@pytest.mark.parametrize(
    ("crs", "transform", "shape", "hectares"),
    [
        ("EPSG:32633", GRID.transform, (48, 60), 28.8),
        ("EPSG:4326", rasterio.Affine(0.25, 0, -180, 0, -0.25, 90), (720, 1440), 5.10065622e10),  # the whole ellipsoid
        ("EPSG:4326", rasterio.Affine(1e-4, 0, 10, 0, -1e-4, 60.005), (100, 100), 0.5580 * 1.11412 * 100),
        ("EPSG:3857", rasterio.Affine(10, 0, 0, 0, -10, 8_400_238), (100, 100), 25.084),  # at 60 degrees north
        ("EPSG:2263", rasterio.Affine(10, 0, 1_000_000, 0, -10, 200_000), (100, 100), 9.29034),  # in feet
    ],
)
def test_areas_are_those_on_the_ground(crs, transform, shape, hectares):
    grid = Grid(shape, rasterio.CRS.from_user_input(crs), transform)
    assert grid.hectares(Box(0, 0, *shape)).sum() == pytest.approx(hectares, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "crs"), [("a.gpkg", "EPSG:3857"), ("a.geojson", "EPSG:4326"), ("a.shp", "EPSG:32634"), ("a.shp", None)]
)
def test_polygons_give_the_same_pixels_from_any_format_and_system(gis, tmp_path, name, crs):
    shapes = np.array([gis.square(2, 3, 2), gis.square(20, 30, 1), gis.square(9, 9, 2)])
    if crs:
        shapes = shapely.transform(shapes, lambda points: np.transpose(warp.transform(GRID.crs, crs, *points.T)))
    labels = read_labels(gis.shapes(tmp_path / name, shapes, crs, Class=["forêt", "water", None], n=np.arange(3)), GRID)
    assert as_dict(labels) == {(row, column): "forêt" for row in (2, 3) for column in (3, 4)} | {(20, 30): "water"}
    assert len(set(labels.groups)) == 2 and labels.notes == ["Shapes without a label were not used (1)."]


def test_shapes_as_people_draw_them(gis, tmp_path):
    touching = [gis.square(30, column, 1).centroid for column in (5, 6, 9)]
    shapes = [gis.square(0, 0), gis.square(2, 2), gis.square(20, 20, 0.2), gis.square(99, 99), None, *touching]
    names = ["crops", "water", "Water ", "crops", "crops", "crops", "crops", "crops"]
    labels = read_labels(gis.shapes(tmp_path / "a.gpkg", shapes, cover=names), GRID)
    found, group = as_dict(labels), dict(zip(as_dict(labels), labels.groups, strict=True))
    assert len(found) == 20 and (2, 2) not in found and found[20, 20] == "water"
    assert group[30, 5] == group[30, 6] != group[30, 9]
    assert len(labels.notes) == 4


def test_labels_that_do_not_fit_are_named(gis, tmp_path):
    shapes, two = [gis.square(0, 0), gis.square(9, 9)], ["a", "b"]
    layers = gis.shapes(tmp_path / "layers.gpkg", shapes, options={"layer": "old"}, cover=two)
    gis.shapes(layers, shapes, options={"layer": "new"}, cover=["c", "d"])
    codes = np.ones((1, 48, 60), np.uint8)
    (tmp_path / "typo.geojson").write_text('{"type": "FeatureCollection", "features": [{"type": "feature"}]}')
    for path, message in [
        (tmp_path / "typo.geojson", 'type is not "Feature"'),
        (
            gis.shapes(tmp_path / "far.gpkg", shapes, "EPSG:32634", cover=two),
            "in EPSG:32634, outside the scene's 60 x 48",
        ),
        (
            gis.shapes(tmp_path / "two.gpkg", shapes, cover=two, owner=two),
            "with --label. Its columns are 'cover', 'owner'",
        ),
        (gis.shapes(tmp_path / "na.gpkg", shapes, cover=["a", "NA"]), "feature 2: is 'NA' a class"),
        (layers, "layers 'old', 'new'"),
        (gis.shapes(tmp_path / "none.gpkg", [None, None], cover=two), "coordinates are missing"),
        (gis.raster(tmp_path / "far.tif", codes, crs="EPSG:32634"), "no label in the scene's"),
        (
            gis.raster(tmp_path / "small.tif", codes[:, :9], crs=None, transform=None),
            "60 x 9 pixels without coordinates",
        ),
        (gis.raster(tmp_path / "ndvi.tif", codes / 4), "holds 0.25, which is no class code"),
        (gis.raster(tmp_path / "zeros.tif", codes * np.eye(48, 60, dtype=np.uint8), nodata=255), "is 0 a class"),
    ]:
        with pytest.raises(InputError, match=message):
            read_labels(path, GRID)
    assert read_labels(layers, GRID, layer="new").legend.names == ("c", "d")


def test_a_label_raster_keeps_its_codes_and_its_patches_span_tiles(gis, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "_TILE", 16)
    codes = np.full((1, 24, 30), 9999, np.uint16)
    codes[0, 2:20, 2:12], codes[0, 22, 2], codes[0, 5, 20] = 311, 311, 0
    path = gis.raster(tmp_path / "codes.tif", codes, nodata=9999, transform=GRID.transform @ rasterio.Affine.scale(2))
    with rasterio.open(path, "r+") as raster:
        raster.write_colormap(1, {0: (1, 2, 3, 255), 311: (255, 0, 0, 255)})
        raster.update_tags(1, CLASS_311="forest")
    labels = read_labels(path, GRID)
    assert labels.legend == Legend(("0", "forest"), (0, 311), ("010203", "ff0000"))
    assert sorted(np.bincount(labels.groups)) == [4, 4, 720]
    decided = Box(0, 0, 48, 60), np.resize([0, 1, -1], (48, 60)), np.ones((48, 60), np.float32)
    with stored_map(GRID, labels.legend, [decided]) as stored:
        assert stored.codes.read(1)[0, :3].tolist() == [0, 311, stored.codes.nodata]
        assert np.array_equal(stored.classes(decided[0]), decided[1])


def test_a_large_polygon_is_sampled_and_leaves_room_for_a_small_one(gis, tmp_path):
    path = gis.shapes(
        tmp_path / "a.gpkg", [gis.square(0, 0, 47), gis.square(0, 50, 1), gis.square(9, 50, 4)], cover=list("aab")
    )
    labels = read_labels(path, GRID)
    assert len(labels.pixels) < 1600 and 50 in labels.pixels and np.sum(labels.codes == 1) == 16


@pytest.fixture
def server():
    """The address of a server of our own, and the requests that it has had."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}", requests
        running.shutdown()


def virtual(source, relative=0, band=""):
    return (
        f'<VRTDataset rasterXSize="60" rasterYSize="48"><VRTRasterBand dataType="UInt16" band="1" {band}><SimpleSource>'
        f'<SourceFilename relativeToVRT="{relative}">{source}</SourceFilename><SourceBand>2</SourceBand>'
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )


def test_files_cannot_send_gdal_elsewhere_unasked(gis, tmp_path, server):
    (address, requests), bands = server, gis.landscape()[0]
    private, remote = gis.raster(tmp_path / "private.tif", bands), f"/vsicurl/{address}/a.tif"
    overviews = (
        f'<PAMDataset><Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">{remote}</MDI></Metadata></PAMDataset>'
    )
    wmts = f"<GDAL_WMTS><GetCapabilitiesUrl>{address}/a</GetCapabilitiesUrl></GDAL_WMTS>"
    link = {
        "type": "FeatureCollection",
        "crs": {"type": "link", "properties": {"href": f"{address}/a"}},
        "features": [],
    }
    layer = f"<OGRVRTLayer name='a'><SrcDataSource>{remote}</SrcDataSource></OGRVRTLayer>"
    cases = [
        {"a.tif": virtual(remote)},
        {"a.tif": virtual(private)},
        {"a.tif": virtual("../private.tif", 1)},
        {"a.tif": virtual("b.tif", 1), "b.tif": virtual(remote)},
        {"a.tif": virtual("b.tif", 1, 'subClass="VRTRawRasterBand"')},
        {"a.tif": wmts},
        {"a.tif.msk": wmts},
        {"A.TIF.OVR": virtual(remote)},
        {"a.tif.aux.xml": overviews},
        {"a.tif": json.dumps(link)},
        {"a.tif": f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>"},
    ]
    for number, files in enumerate(cases):
        (folder := tmp_path / str(number)).mkdir()
        for name in "a.tif", "b.tif":
            gis.raster(folder / name, bands[:1])
        for name, text in files.items():
            (folder / name).write_text(text)
        for opener in gis.scene, lambda path: read_labels(path, GRID):
            with pytest.raises(InputError, match="--follow-links"):
                opener(folder / "a.tif")
    with closing(sqlite3.connect(package := gis.shapes(tmp_path / "a.gpkg", [gis.square(0, 0)], cover=["a"]))) as file:
        file.execute("create virtual table other using fts5(text)")
    with pytest.raises(InputError, match="virtual table"):
        read_labels(package, GRID)
    assert requests == []
    assert np.array_equal(gis.scene(tmp_path / "1" / "a.tif", follow_links=True)[1][0], bands[1])
    (tmp_path / "beside.vrt").write_text(virtual("private.tif", 1))
    assert np.array_equal(gis.scene(tmp_path / "beside.vrt")[1][0], bands[1])
