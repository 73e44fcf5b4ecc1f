"""Images and maps on the page and in the report, in Chromium, on small screens too."""

import io
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest
import rasterio
from PIL import Image
from playwright.sync_api import expect
from rasterio.enums import ColorInterp

import fieldwise

pytestmark = pytest.mark.browser
COVERS = (
    "annual crop,forest,herbaceous vegetation,highway,industrial,pasture,permanent crop,residential,river,sea or lake"
)
# The share of an element's corners and middle at which it is what a finger would touch.
SEEN = """(element) => {
  const {left, right, top, bottom} = element.getBoundingClientRect();
  const points = [[left + 5, top + 5], [right - 5, bottom - 5], [(left + right) / 2, (top + bottom) / 2]];
  return points.every(([x, y]) => element.contains(document.elementFromPoint(x, y)));
}"""


def test_a_field_of_images_on_phones(tmp_path, monkeypatch, served, tab):
    monkeypatch.chdir(tmp_path)
    for number in range(6):
        (file := Path("field", name := ["forest", "river"][number % 2], f"{name}_{number}.png")).parent.mkdir(
            exist_ok=True, parents=True
        )
        Image.new("RGB", (1200, 1500), (10 * number, 200 * (number % 2), 90)).save(file)
    Path("field/river/broken.png").write_bytes(b"no picture")
    Path("classes.txt").write_text(COVERS.replace(",", "\n"))
    loop = served("field", out=Path("out"), reading={"classes": Path("classes.txt")})
    page = tab(loop.links["owner"])
    for width, height in (1280, 600), (390, 720), (375, 553):
        page.page.set_viewport_size({"width": width, "height": height})
        assert page("#item img, #classes button, #skip").evaluate_all(f"all => all.map({SEEN})") == [True] * 12
        assert page("#item img").bounding_box()["height"] > 180
        assert page.page.evaluate("document.documentElement.scrollWidth") == width

    page.click("#item .pictures button")
    expect(page("#enlarged img")).to_have_js_property("naturalWidth", 1200)
    assert page("#enlarged img").bounding_box()["height"] > 500
    page.page.keyboard.press("1")
    page.page.keyboard.press("Escape")
    for done in range(6):
        expect(page("#count")).to_contain_text(f"{done} answer")
        assert page("#item img").count() == 1 and not any(
            name in page("#item").inner_text() for name in ("forest", "river")
        )
        page.press("1")
    expect(page("#item")).to_contain_text("Nothing is left")
    expect(page("#count")).to_have_text("6 answers, 1 skipped")


def test_many_classes_on_a_phone_say_that_there_are_more(truth, served, tab):
    Path("classes.txt").write_text("\n".join(f"another crop {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"))
    page = tab(served(reading={"classes": Path("classes.txt")}).links["owner"], viewport={"width": 375, "height": 553})
    hidden = page("#classes button").evaluate_all(f"all => all.map({SEEN})").count(False)
    expect(page("#more")).to_have_text(f"↓ {hidden} more")


def test_a_tagged_scene_is_in_true_colour_and_its_report_fits_a_phone(tmp_path, monkeypatch, served, tab):
    monkeypatch.chdir(tmp_path)
    rng, (rows, columns) = np.random.default_rng(0), np.indices((48, 60))
    truth = (rows // 12 + columns // 12) % 2
    forest_and_soil = np.array([[300, 700, 250, 4000], [1500, 1200, 900, 2000]])
    bands = forest_and_soil[truth].transpose(2, 0, 1) + rng.normal(0, 30, (4, 48, 60))
    labels = np.where((rows % 12 == 5) & (columns % 12 == 5), truth + 1, 0)[None]
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6), "width": 60, "height": 48}
    for name, values in {
        "scene.tif": bands,
        "cloudy.tif": rng.normal(6000, 300, bands.shape),
        "labels.tif": labels,
    }.items():
        with rasterio.open(name, "w", count=len(values), dtype="uint16", nodata=0, **place) as raster:
            raster.write(values.astype(np.uint16))
            if len(values) == 4:
                raster.colorinterp = [ColorInterp.red, ColorInterp.green, ColorInterp.blue, ColorInterp.undefined]
    fieldwise.map_scene("scene.tif", "labels.tif", "out")
    page = tab(served(target_accuracy=0.9).links["owner"], viewport={"width": 375, "height": 553})
    assert page("#item .frame").evaluate_all(f"all => all.map({SEEN})") == [True, True]
    for _ in range(4):
        with urlopen(page("#item img").first.get_attribute("src")) as file:
            colour, cover = np.asarray(Image.open(io.BytesIO(file.read())))[12, 12, :3], truth.flat[page.row]
        assert colour.argsort().tolist() == [[2, 0, 1], [2, 1, 0]][cover]
        page.press(str(cover + 1))
    page.click("#item .pictures button >> nth=0")
    expect(page("#enlarged .mark")).to_be_visible()
    page.page.keyboard.press("Escape")
    assert "accuracy of at least 90%" in page.finish()

    fieldwise.map_scene("scene.tif", "labels.tif", "later", field="cloudy.tif")
    for out, part, words in ("out", "#target", "at least 90%"), ("later", "#warning", "Look for clouds"):
        report = page.page.context.browser.new_page(viewport={"width": 375, "height": 553})
        report.set_content(Path(out, "report.html").read_text(encoding="utf-8"))
        expect(report.locator(part)).to_contain_text(words)
        expect(report.locator(part)).to_be_in_viewport()
        expect(report.locator("#next")).to_contain_text(f"fieldwise label {out}")
        assert (
            max(
                report.locator(".areas small").evaluate_all(
                    "all => all.map((each) => each.getBoundingClientRect().right)"
                )
            )
            < 375
        )
        report.context.close()
