import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import shapely
from typer.testing import CliRunner

from fieldwise import InputError, map_scene, predict_scene
from fieldwise.cli import app
from fieldwise.jobs.map.answers import Sheets
from fieldwise.spatial.model import Mapper


def fieldwise(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def points(path):
    about, _, shapes, columns = pyogrio.raw.read(path)
    return pd.DataFrame(dict(zip(about["fields"], columns, strict=True))), shapely.from_wkb(shapes)


@pytest.fixture
def out(farm, tmp_path):
    return shutil.copytree(farm.out, tmp_path / "out")


@pytest.fixture
def answer(farm, gis):
    """Fill in the folder's points from the truth, and save them as a layer."""

    def fill(path, edit=lambda table, shapes: None):
        table, shapes = points(farm.out / "to_label.gpkg")
        table["cover"] = farm.names[farm.truth[table["row"], table["column"]]].astype(object)
        edit(table, shapes)
        path.unlink(missing_ok=True)
        return gis.shapes(path, shapes, **{name: column.to_numpy() for name, column in table.items()})

    return fill


def test_the_map_is_right_and_lies_where_the_scene_does(farm):
    with rasterio.open(farm.out / "map.tif") as made, rasterio.open(farm.scene) as scene:
        codes = made.read(1)
        assert (made.crs, made.transform, made.nodata) == (scene.crs, scene.transform, 0)
        assert made.block_shapes == [(256, 256)] and made.compression.name == "deflate"
        assert made.tags(1) == {"CLASS_1": "crops", "CLASS_2": "forest", "CLASS_3": "water"}
        assert made.colormap(1)[3] == (0x2F, 0x6F, 0xC4, 255)
    assert "<Category>water</Category>" in (farm.out / "map.tif.aux.xml").read_text()
    assert np.array_equal(codes > 0, farm.seen)
    assert np.mean((codes == farm.truth + 1)[farm.seen]) > 0.98
    assert np.mean((codes == farm.truth + 1)[30:34]) > 0.9


def test_the_confidence_is_lower_where_the_map_is_wrong(farm, gis):
    confidence, right = gis.read(farm.out / "confidence.tif"), gis.read(farm.out / "map.tif") == farm.truth + 1
    assert np.array_equal(np.isnan(confidence), ~farm.seen)
    assert farm.mapped.forecast.interval[0] < np.nanmean(confidence) < farm.mapped.forecast.interval[1]
    assert confidence[farm.seen & ~right].mean() < confidence[right].mean() - 0.1


def test_the_areas_add_up_and_the_page_shows_the_map(farm, gis):
    areas, summary = pd.read_csv(farm.out / "areas.csv"), json.loads((farm.out / "summary.json").read_text())
    assert areas["pixels"].tolist() == np.bincount(gis.read(farm.out / "map.tif").ravel())[1:].tolist()
    assert areas["mapped_hectares"].to_numpy() == pytest.approx(areas["pixels"] / 100)
    assert areas["hectares"].sum() == pytest.approx(farm.seen.sum() / 100)
    assert summary["areas"]["hectares"] == areas["hectares"].tolist()
    assert (farm.out / "report.html").read_text().count("data:image/png;base64,") == 3


def test_the_points_lie_on_their_pixels(farm):
    table, shapes = points(farm.out / "to_label.gpkg")
    assert table["why"].value_counts().to_dict() == {"audit": 60, "asked": 4} and table["cover"].isna().all()
    assert np.array_equal(shapely.get_x(shapes), 500_005 + 10 * table["column"])
    assert np.array_equal(shapely.get_y(shapes), 4_999_995 - 10 * table["row"])
    assert farm.seen[table["row"], table["column"]].all() and not table.duplicated(["row", "column"]).any()


def test_an_audit_gives_stratified_estimates_and_changes_only_its_own_pixels(farm, gis, out, answer):
    def audit_only(table, shapes):
        table.loc[table["why"] == "asked", "cover"] = None
        table.loc[10:14, "cover"], table.loc[15, "cover"], table.loc[16, "cover"] = "WATER ", "2", "<b>road</b>"

    table = points(answer(out / "to_label.gpkg", audit_only))[0].dropna(subset="cover")
    result = fieldwise("map", farm.scene, farm.labels, "--out", out, "--answers", out / "to_label.gpkg")
    assert "from 60 audit points" in result.stdout
    codes, areas = gis.read(out / "map.tif"), pd.read_csv(out / "areas.csv", index_col="class")
    true = table["cover"].replace({"WATER ": "water", "2": "forest"}).to_numpy()
    answered, codes = codes, gis.read(farm.out / "map.tif")
    corrected = codes.copy()
    corrected[table["row"], table["column"]] = [1 + ["crops", "forest", "water", "<b>road</b>"].index(t) for t in true]
    assert np.array_equal(answered, corrected) and not np.array_equal(answered, codes)
    shares = pd.crosstab(true, codes[table["row"], table["column"]], normalize="columns")
    expected = shares @ np.bincount(codes.ravel())[1:] / 100
    assert areas["hectares"][expected.index].to_numpy() == pytest.approx(expected, rel=1e-5)
    assert "<b>road" not in (out / "report.html").read_text()
    assert len(pd.read_csv(out / "kept_answers.csv")) == 60 and (points(out / "to_label.gpkg")[0]["round"] == 2).all()


def test_kept_answers_teach_a_new_class(farm, gis, out, tmp_path):
    bands = farm.bands.copy()
    bands[:, 36:46, 2:12] = np.random.default_rng(0).normal(4000, 100, (4, 10, 10))
    scene = gis.raster(tmp_path / "roofs.tif", bands, nodata=0)
    sheet = tmp_path / "roofs.csv"
    sheet.write_text("x;y;cover\n500045,5;4999615;roof\n500085;4999585;Roof\n500065;4999565;roof\n")
    mapped = map_scene(scene, farm.labels, tmp_path / "roofs", answers=sheet, ask=0, audit=0)
    assert mapped.legend.names == ("crops", "forest", "water", "roof")
    assert np.mean(gis.read(tmp_path / "roofs" / "map.tif")[36:46, 2:12] == 4) > 0.9
    assert pd.read_csv(tmp_path / "roofs" / "kept_answers.csv")["row"].tolist() == [38, 41, 43]


@pytest.fixture
def sheets(farm):
    tag = points(farm.out / "to_label.gpkg")[0]["drawn_from"].dropna().iloc[0]
    return Sheets(farm.mapped.grid, tag, dict(enumerate(farm.mapped.legend.names, 1)), "cover")


def test_an_audit_point_that_moved_or_is_from_another_scene_only_teaches(tmp_path, answer, sheets):
    def spoil(table, shapes):
        shapes[-1], table.loc[62, "drawn_from"] = shapely.Point(500_001, 4_999_999), "scene-0"

    entries = sheets.read(answer(tmp_path / "answers.gpkg", spoil), notes := []).entries
    assert [entry.probability is None for entry in entries[-3:]] == [False, True, True] and "no audit (2)" in notes[0]


def test_an_answer_with_no_place_is_named(tmp_path, sheets):
    (tmp_path / "answers.csv").write_text("x,y,cover\n500045,4999615,water\n,4999585,water\n")
    with pytest.raises(InputError, match="line 3: the answer lacks its x or y"):
        sheets.read(tmp_path / "answers.csv", [])


def test_typed_answers_are_never_lost(farm, out, answer):
    typed = answer(out / "to_label.gpkg").read_bytes()
    with pytest.raises(InputError, match=r"answers that are not kept yet \(64\)"):
        map_scene(farm.scene, farm.labels, out)
    assert (out / "to_label.gpkg").read_bytes() == typed
    with closing(sqlite3.connect(out / "to_label.gpkg")) as editor:
        editor.executescript("pragma journal_mode=wal; create table draft(x)")
        with pytest.raises(InputError, match="being edited"):
            map_scene(farm.scene, farm.labels, out, answers=out / "to_label.gpkg")


def test_another_date_with_other_gains_and_its_bands_in_another_order(farm, gis, tmp_path):
    later = (gis.landscape(seed=1)[0] * np.array([1.3, 1.2, 0.8, 0.6])[:, None, None] + 300).astype(np.uint16)
    field = gis.raster(tmp_path / "later.tif", later[::-1], ["NIR", "Red", "Green", "Blue"])
    field.chmod(0o600)
    map_scene(farm.scene, farm.labels, tmp_path / "out", field=field, ask=0, audit=0)
    assert np.mean(gis.read(tmp_path / "out" / "map.tif") == farm.truth + 1) > 0.95
    assert {file.stat().st_mode & 0o077 for file in (tmp_path / "out").iterdir()} == {0}


def test_a_date_of_clouds_promises_nothing(farm, gis, tmp_path):
    clouds = np.random.default_rng(0).permutation(gis.landscape()[0].reshape(4, -1), axis=1).reshape(4, 48, 60)
    field = gis.raster(tmp_path / "clouds.tif", clouds)
    result = fieldwise("map", farm.scene, farm.labels, "--field", field, "--out", tmp_path / "out", "--ask", 0)
    assert "Look for clouds" in result.stdout and "matched in order" in result.stdout
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["forecast"]["interval"][0] < 0.1
    areas = pd.read_csv(tmp_path / "out" / "areas.csv")
    assert (areas[["users_accuracy_low", "producers_accuracy_low"]] < 0.1).all(axis=None)
    assert (areas["share_high"] - areas["share_low"] > 0.4).all()


def test_predict_matches_bands_by_name_and_forecasts_its_own_field_as_map_did(farm, gis, tmp_path):
    for name, band in zip(["B02", "B03", "B04", "B08"], farm.bands, strict=True):
        gis.raster(tmp_path / f"{name}.tif", band[None], nodata=0)
    result = fieldwise(
        "predict", farm.out / "model.fieldwise", tmp_path, "--out", tmp_path / "a.tif", "--min-accuracy", 0.5
    )
    assert result.exit_code == 0 and "Warning" not in result.stdout
    said = float(result.stdout.split("Forecast accuracy ")[1].split("%")[0])
    assert said == pytest.approx(100 * farm.mapped.forecast.accuracy, abs=0.5)
    assert np.array_equal(gis.read(tmp_path / "a.tif"), gis.read(farm.out / "map.tif"))


@pytest.mark.parametrize("change", [lambda bands: bands / 10_000, lambda bands: bands[::-1]], ids=["scale", "order"])
def test_predict_warns_of_another_scale_or_order(farm, gis, tmp_path, change):
    model, scene = farm.out / "model.fieldwise", gis.raster(tmp_path / "scene.tif", change(gis.landscape()[0]))
    result = fieldwise("predict", model, scene, "--out", tmp_path / "a.tif", "--min-accuracy", 0.7)
    assert result.exit_code == 3 and "not from the model's field" in result.stdout
    with pytest.warns(UserWarning, match=r"not from the model's field(.|\n)*Forecast accuracy"):
        predict_scene(model, scene, tmp_path / "a.tif")


def test_a_new_map_leaves_no_sidecar_of_the_old_one(farm, out):
    def again():
        map_scene(farm.scene, farm.labels, out, ask=0, audit=0)
        predict_scene(out / "model.fieldwise", farm.scene, out / "more.tif")
        return sorted(file.name for file in out.iterdir())

    before = again()
    for name in "map.tif", "confidence.tif", "more.tif", "more_confidence.tif":
        with rasterio.Env(TIFF_USE_OVR=True, GDAL_TIFF_INTERNAL_MASK=False), rasterio.open(out / name, "r+") as raster:
            raster.build_overviews([2])
            raster.write_mask(False)
    (out / "confidence.tif.aux.xml").write_text("<PAMDataset/>")
    assert (out / "map.tif.ovr").exists() and (out / "map.tif.msk").exists()
    assert [name for name in again() if ".edited-" not in name] == before


def test_predict_gives_the_same_map_in_any_windows_and_on_workers(farm, gis, tmp_path, monkeypatch, dask_cluster):
    model = farm.out / "model.fieldwise"
    monkeypatch.setattr(Mapper, "window", 25)
    assert fieldwise("predict", model, farm.scene, "--out", tmp_path / "here.tif").exit_code == 0
    predict_scene(model, farm.scene, tmp_path / "there.tif", scheduler=dask_cluster.scheduler.address)
    for name in "here", "there":
        assert np.array_equal(gis.read(tmp_path / f"{name}.tif"), gis.read(farm.out / "map.tif"))
        confidence = gis.read(tmp_path / f"{name}_confidence.tif")
        assert np.nanmax(np.abs(confidence - gis.read(farm.out / "confidence.tif"))) < 0.01


def test_what_does_not_fit_is_named(farm, gis, out, tmp_path):
    model, three = (
        farm.out / "model.fieldwise",
        gis.raster(tmp_path / "three.tif", farm.bands[:3], ["blue", "green", "red"]),
    )
    other = gis.raster(tmp_path / "other.tif", farm.bands + 1)
    for arguments, message in [
        (
            ["map", farm.scene, farm.labels, "--field", three, "--out", tmp_path / "a"],
            "has 3 bands and scene.tif has 4: it lacks 'nir'",
        ),
        (["map", other, farm.labels, "--out", out], "already holds a job on other files"),
        (["map", farm.scene, farm.labels, "--answers", out / "to_label.gpkg", "--out", out], "has no answer"),
        (["predict", model, three, "--out", tmp_path / "a.tif"], "lacks 'nir'"),
        (["predict", model, farm.scene, "--out", other], "something other than a map"),
        (["predict", model, farm.scene, "--out", tmp_path / "a.csv"], "End it in .tif"),
        (["run", farm.scene, "--label", "cover", "--out", tmp_path / "a"], "fieldwise map SCENE LABELS"),
    ]:
        result = fieldwise(*arguments)
        assert result.exit_code == 2 and message in result.stderr
    assert not (tmp_path / "a").exists()


def test_codes_keep_their_meaning_when_classes_are_added_and_renamed(farm, gis, out, tmp_path):
    (sheet := tmp_path / "more.csv").write_text("x,y,cover\n500045,4999615,asphalt\n500085,4999585,3\n")
    first = map_scene(farm.scene, farm.labels, out, answers=sheet, ask=0, audit=0)
    assert first.legend.names == ("crops", "forest", "water", "asphalt")
    again = map_scene(farm.scene, farm.labels, out, rename={"asphalt": "road"}, ask=0, audit=0)
    assert again.legend.names == ("crops", "forest", "water", "road")
    assert pd.read_csv(out / "kept_answers.csv")["cover"].tolist() == ["road", "water"]
    assert gis.read(out / "map.tif")[[38, 41], [4, 8]].tolist() == [4, 3]
