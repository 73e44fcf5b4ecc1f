"""What is blank: the no data that a file declares, as GDAL reads it, and the fill that it does not declare."""

import numpy as np
import pytest
import rasterio
from scipy import ndimage

from fieldwise.core.boxes import tiles
from fieldwise.rasters import fill
from fieldwise.rasters.scene import SceneFiles

ROWS, COLUMNS = np.indices((48, 60))
FILLS = {
    "border": (ROWS < 5) | (COLUMNS > 58),
    "rotated": abs(ROWS - 24) + abs(COLUMNS - 30) > 33,
    "stripes": (ROWS + COLUMNS // 7) % 11 < 2,
    "corridor": abs(ROWS - COLUMNS) > 3,
}
INSIDE = np.s_[:, 20:28, 26:34]


def ground(count=3, dtype="uint8"):
    """Three classes in upright stripes."""
    means = np.array([[60, 110, 50, 180, 90, 70], [150, 140, 120, 120, 160, 150], [40, 50, 90, 45, 40, 40]])
    values = means[COLUMNS // 20, :count] + np.random.default_rng(0).normal(0, 6, (48, 60, count))
    return np.moveaxis(values, 2, 0).astype(dtype)


@pytest.mark.parametrize(
    "dtype", ["uint8", "int8", "uint16", "int16", "uint32", "int32", "int64", "float32", "float64"]
)
@pytest.mark.parametrize(
    "kind", ["value", "lowest", "highest", "all bands' values", "mask", ".msk", "alpha", "by band"]
)
def test_masks_against_gdal(gis, tmp_path, dtype, kind):
    bands, holes = (ground() // 2).astype(dtype), np.random.default_rng(1).random((48, 60)) < 0.1
    limits = np.finfo(dtype) if "float" in dtype else np.iinfo("int32" if dtype == "int64" else dtype)
    value = {"lowest": limits.min, "highest": limits.max}.get(kind, 7)
    bands[:, holes], bands[1, 5:9, 5:9] = value, value
    if kind == "alpha":
        bands = np.r_[bands, [100 * ~holes]].astype(dtype)
    nodata = value if kind in ("value", "lowest", "highest") else None
    path = gis.raster(
        tmp_path / "scene.tif",
        bands,
        nodata=nodata,
        photometric="rgb",
        alpha="yes" if kind == "alpha" else "unspecified",
    )
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=kind != ".msk"), rasterio.open(path, "r+") as raster:
        if kind in ("mask", ".msk"):
            raster.write_mask(~holes)
        if kind == "all bands' values":
            raster.update_tags(NODATA_VALUES="7 7 7")
    if kind == "by band":
        declared = "".join(f'<PAMRasterBand band="{n}"><NoDataValue>7</NoDataValue></PAMRasterBand>' for n in (1, 2, 3))
        (tmp_path / "scene.tif.aux.xml").write_text(f"<PAMDataset>{declared}</PAMDataset>")
    with rasterio.open(path) as raster:
        expected = raster.read_masks([1, 2, 3]) == 0
    if kind == "alpha" and dtype not in ("uint8", "uint16"):  # in which GDAL's masks ignore it
        expected |= holes
    values = gis.scene(path)[1]
    assert expected[:, holes].all() and np.array_equal(np.isnan(values), expected)
    assert np.array_equal(values[~expected], bands[:3][~expected])


@pytest.mark.parametrize("where", FILLS)
@pytest.mark.parametrize(
    ("count", "dtype", "value"),
    [
        (3, "uint8", 0),
        (3, "uint8", 255),
        (4, "uint8", 0),
        (1, "uint16", 0),
        (6, "uint16", 65535),
        (2, "int16", -9999),
        (3, "float32", np.nan),
        (3, "float32", -0.2),
    ],
)
def test_undeclared_fill_is_blank(gis, tmp_path, where, count, dtype, value):
    bands = ground(count, dtype)
    bands[:, FILLS[where]] = value
    values = gis.scene(gis.raster(tmp_path / "scene.tif", bands))[1]
    assert len(values) == count and (np.isnan(values) == FILLS[where]).all()


@pytest.mark.parametrize("value", [0, 255])
def test_water_or_cloud_inside_a_collar_of_the_same_value_stays_in_any_window(gis, tmp_path, monkeypatch, value):
    monkeypatch.setattr(fill, "_MOST_CELLS", 400)
    bands = ground()
    bands[:, FILLS["rotated"]], bands[INSIDE] = value, value
    with SceneFiles.find([gis.raster(tmp_path / "scene.tif", bands)]).open() as scene:
        assert np.array_equal(scene.picture(scene.overview())[..., 3] == 0, FILLS["rotated"])
        assert (scene.chip(24, 30, radius=2) == value).all()
        for box in tiles(scene.shape, 13):
            assert (np.isnan(scene.read(box)) == FILLS["rotated"].flat[box.numbers(60)]).all()


@pytest.mark.parametrize(("count", "dtype"), [(1, "uint8"), (3, "uint8"), (4, "uint16"), (6, "float32")])
@pytest.mark.parametrize("kind", ["dark sea", "cloud", "sea that is black in one band"])
def test_clipped_measurements_at_the_edge_stay(gis, tmp_path, count, dtype, kind):
    bands = ground(count, "float32")
    if kind == "cloud":
        bands += 300 * np.exp(-(ROWS**2 + (COLUMNS - 30) ** 2) / 200)
    elif kind == "dark sea" or count == 1:
        bands[:, :, 40:] = np.random.default_rng(0).normal(0, 2, (count, 48, 20)).round()
    else:
        bands[-1, :, 40:] = 0
    bands = bands.clip(0, 255).astype(dtype)
    assert np.array_equal(gis.scene(gis.raster(tmp_path / "scene.tif", bands))[1], bands)


def test_the_collar_of_a_jpeg_is_blank(gis, tmp_path):
    outside = ROWS + COLUMNS < 45
    blank = np.isnan(
        gis.scene(gis.raster(tmp_path / "a.tif", ground() * ~outside, compress="jpeg", jpeg_quality=90))[1][0]
    )
    assert (
        blank[ndimage.binary_erosion(outside, iterations=4, border_value=1)].mean() > 0.98 and not blank[~outside].any()
    )


def test_fill_that_only_one_band_declares_is_blank(gis, tmp_path):
    bands = ground(dtype="uint16") * ~FILLS["border"]
    bands[INSIDE] = 0
    for n, band in enumerate(bands):
        gis.raster(tmp_path / f"B{n}.tif", band[None], nodata=None if n else 0)
    assert np.array_equal(np.isnan(gis.scene(tmp_path)[1]), bands == 0)


@pytest.mark.parametrize(("lacking", "blank"), [(1, 1), (5, 6)])
def test_fill_in_some_bands_is_missing_and_in_most_bands_blank(gis, tmp_path, lacking, blank):
    bands = ground(6, "uint16")
    bands[:lacking, :7] = 0
    missing = np.isnan(gis.scene(gis.raster(tmp_path / "scene.tif", bands))[1])
    assert missing[:blank, :7].all() and missing.sum() == blank * 7 * 60


def test_the_fill_is_found_before_the_scale_and_offset(gis, tmp_path):
    bands = ground(dtype="uint16") * ~FILLS["rotated"]
    with rasterio.open(path := gis.raster(tmp_path / "scene.tif", bands), "r+") as raster:
        raster.scales, raster.offsets = (0.5, 2, 1), (149, -0.2, 0)
    expected = np.where(FILLS["rotated"], np.nan, (bands.T * [0.5, 2, 1] + [149, -0.2, 0]).T)
    assert np.allclose(gis.scene(path)[1], expected, equal_nan=True)


@pytest.mark.parametrize(
    ("pattern", "flags", "others"),
    [
        (
            "LC08_L2SP_SR_B{}.TIF",
            ("LC08_L2SP_QA_PIXEL.TIF", 1, 21824),
            ["LC08_L2SP_QA_RADSAT.TIF", "LC08_L2SP_ST_CDIST.TIF"],
        ),
        ("T33_B0{}_10m.tif", ("T33_SCL_20m.tif", 0, 4), ["T33_TCI_10m.tif", "T33_AOT_10m.tif", "MSK_CLDPRB_20m.tif"]),
    ],
)
def test_quality_bands_mark_the_fill_and_are_no_bands(gis, tmp_path, pattern, flags, others):
    bands, (name, outside, inside) = ground(dtype="uint16"), flags
    for number, band in enumerate(bands, 2):
        gis.raster(tmp_path / pattern.format(number), band[None])
    gis.raster(tmp_path / name, np.where(ROWS < 6, outside, inside).astype("uint16")[None])
    for other in others:
        gis.raster(tmp_path / other, ground()[: 3 if "TCI" in other else 1, : 7 if "MSK" in other else None])
    with SceneFiles.find([tmp_path]).open() as scene:
        assert [name[-1] for name in scene.names] == ["2", "3", "4"] and "Quality bands" in scene.notes[0]
        assert np.array_equal(scene.overview(), np.where(ROWS < 6, np.nan, bands), equal_nan=True)
