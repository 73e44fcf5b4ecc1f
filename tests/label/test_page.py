"""The page from end to end, by keyboard."""

import io
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pandas as pd
import pytest
import rasterio
from PIL import Image
from playwright.sync_api import expect

pytestmark = pytest.mark.browser
ENTER, LEFT, RIGHT = "\ue007", "\ue012", "\ue014"  # as WebDriver names them
MARKUP = "<img src=x onerror=document.title='run'> & <b>more</b>"


def fieldwise(line):
    return subprocess.run([sys.executable, "-m", "fieldwise", *line.split()], check=True, capture_output=True).stdout


def kept(label="label"):
    """In the order in which they were given."""
    return pd.read_csv("out/kept_answers.csv", dtype={label: str}).sort_values("round")[label].tolist()


def pixels(image):
    with urlopen(image.get_attribute("src")) as file:
        return np.asarray(Image.open(io.BytesIO(file.read())).convert("RGB"), float)


def test_a_table_with_undo_skip_a_new_class_and_a_correction(truth, server, tab):
    page = tab((process := server("out")).address)
    expect(page(".compared th[scope=row]")).to_have_text(["height", "weight", "damp", "soil"])
    first = page.press("2")
    assert kept("crop") == ["oats"]
    page.press("ArrowLeft")
    assert page.row == first and not Path("out/kept_answers.csv").exists()
    page.press("+", "oat")
    page.press("/", "whe")
    page.press("4")
    assert page.press("ArrowRight") and kept("crop") == ["oat", "wheat", "oat"]
    expect(page("#count")).to_have_text("3 answers, 1 skipped")
    expect(page("#forecast h2")).to_have_text("Forecast accuracy after 3 answers")

    page.activate("Answers")
    expect(page("#list li b")).to_have_text(["oat", "wheat", "oat"])
    page.activate("Change")
    expect(page("#classes .given")).to_contain_text("oat")
    page.page.keyboard.press("1")
    expect(page("#list li b")).to_have_text(["barley", "wheat", "oat"])
    page.activate("Suspects")
    expect(page("#list h2")).to_have_text("Suspect labels")
    expect(page("#list .note")).not_to_contain_text("Learning")
    page.activate("Rejected")
    expect(page("#list h2")).to_have_text("Rejected rows")
    expect(page("#list .note")).not_to_contain_text("Learning")
    page.page.keyboard.press("Escape")
    expect(page("#label")).to_be_visible()

    page("#target").fill("60")
    page("#target").press("Enter")
    expect(page("#label")).to_be_focused()
    for _ in range(60):
        page.answer(truth[page.row])
    expect(page("#verdict strong")).to_have_text("You can stop now")
    page.page.set_viewport_size({"width": 360, "height": 700})
    assert page.page.evaluate("document.documentElement.scrollWidth") == 360
    page.page.emulate_media(color_scheme="dark")
    expect(page("body")).to_have_css("background-color", "rgb(18, 22, 27)")
    page.activate("Finish")
    page.activate("Cancel")
    assert not Path("out/decisions.csv").read_text().count(",oat,")
    assert "63 answers" in page.finish() and process.wait() == 0
    with page.page.expect_popup() as opened:
        page.page.get_by_role("link", name="Open the report").click()
    expect(opened.value.locator("h1")).to_contain_text("decisions")
    expect(opened.value.locator("header")).to_have_css("border-radius", "12px")
    assert pd.read_csv("out/decisions.csv")["decision"][first - 1] == "oat"


def test_the_main_path_in_firefox(truth, served, firefox):
    loop = served()
    firefox.send("Navigate", url=loop.links["owner"])
    _, _, third = firefox.type("2"), firefox.type(RIGHT), firefox.type(f"whaet{ENTER}")
    assert kept("crop") == ["oats", "wheat"]
    firefox.type(LEFT)
    assert firefox.row == third and firefox.type(f"+spelt{ENTER}") == third
    firefox.find("#recent button:nth-of-type(3)")
    firefox.click("#recent button:nth-of-type(3)")
    assert firefox.text("#classes .given").endswith("oats")
    firefox.type("1")
    assert sorted(kept("crop")) == ["barley", "spelt"]
    firefox.click("[data-view=answers]")
    assert firefox.text("#list li:last-child > b") == "barley"
    firefox.click("#finish")
    firefox.click("#question .main")
    assert firefox.text("#summary a.main") == "Open the report" and "2 answers" in loop.summary.text


def test_a_reload_a_second_tab_and_a_killed_server_lose_nothing(truth, server, tab):
    one = tab((process := server("out")).address)
    rows = [one.answer(truth[one.row]) for _ in range(3)]
    waiting, two = one.row, tab(process.address)
    one.page.reload()
    expect(one("#item")).to_have_attribute("data-row", str(waiting))
    rows.append(two.answer(truth[two.row]))
    expect(one("#item")).to_have_attribute("data-row", str(two.row))

    process.kill()
    process.wait()
    one.page.keyboard.press("1")
    for page in one, two:
        expect(page("#alert")).to_contain_text("The server has stopped")
        expect(page("#count")).to_have_text("4 answers")
        expect(page("#finish")).to_be_disabled()
    assert kept("crop") == truth[rows].tolist()

    again = tab(server("out", "--port", process.address.split(":")[2].partition("/")[0]).address)
    expect(again("#forecast h2")).to_contain_text("4 answers")
    again.press("ArrowLeft")
    assert again.row == rows[-1] and kept("crop") == truth[rows[:-1]].tolist()
    expect(one("#alert")).to_contain_text("The server has stopped")


def test_texts_from_no_labels_stay_text(tmp_path, monkeypatch, server, tab):
    monkeypatch.chdir(tmp_path)
    rng, topics = (
        np.random.default_rng(0),
        {"money": "invoice refund charged payment receipt", MARKUP: "parcel courier delivery tracking late"},
    )
    truth = np.resize(list(topics), 80)
    texts = [f"{' '.join(rng.choice(topics[topic].split(), 6))} please {MARKUP}" for topic in truth]
    pd.DataFrame({"message": texts, MARKUP: rng.choice(["mail", "<i>chat</i>"], 80)}).to_csv("tickets.csv", index=False)
    page = tab(server("tickets.csv", "--out", "out", "--encoder", "ngrams").address)
    expect(page("#verdict strong")).to_have_text("Name the classes")
    for _ in range(8):
        expect(page("#item .text")).to_have_text(texts[page.row - 1])
        page.answer(truth[page.row - 1])
    expect(page("#shares")).to_contain_text(MARKUP)
    page.activate("Answers")
    expect(page("#list li")).to_have_count(8)
    assert page("main img, main i, #shares b").count() == 0 and page.page.title() == "tickets.csv · fieldwise"
    page.finish()
    assert np.mean(pd.read_csv("out/decisions.csv")["decision"] == truth) > 0.95


def test_a_folder_of_images(tmp_path, monkeypatch, server, tab):
    monkeypatch.chdir(tmp_path)
    rng, names = np.random.default_rng(0), ["red", "green", "blue"]
    for number in range(30):
        file = Path(f"labelled/{names[number % 3]}" if number < 6 else "field", f"{number}.png")
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((rng.random((40, 50, 3)) * 60 + 180 * np.eye(3)[number % 3]).astype(np.uint8)).save(file)
    fieldwise("run labelled field --out out")
    page = tab(server("out").address)
    for _ in range(6):
        assert page("#item img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 50
        page.answer(names[pixels(page("#item img")).mean(axis=(0, 1)).argmax()])
    files = pd.read_csv("out/kept_answers.csv").sort_values("round")["file"]
    assert kept() == [names[int(Path(file).stem) % 3] for file in files]
    assert "6 answers" in page.finish()


def test_the_pixels_of_a_map(tmp_path, monkeypatch, server, tab):
    monkeypatch.chdir(tmp_path)
    rows, columns = np.indices((48, 60))
    truth = (rows // 12 + 2 * (columns // 12)) % 3
    bands = 500 + 1000 * np.eye(3)[truth].transpose(2, 0, 1) + np.random.default_rng(0).normal(0, 60, (3, 48, 60))
    labels = np.where((rows % 12 == 5) & (columns % 12 == 5), truth + 1, 0)[None]
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6), "width": 60, "height": 48}
    for name, values in {"scene.tif": bands, "labels.tif": labels}.items():
        with rasterio.open(name, "w", count=len(values), dtype="uint16", nodata=0, **place) as raster:
            raster.write(values.astype(np.uint16))
    fieldwise("map scene.tif labels.tif --out out")
    page, seen = tab(server("out").address), []
    for _ in range(20):
        expect(page("#item .mark")).to_have_count(2)
        close = pixels(page("#item img").first)
        seen.append(page.press(str(close[12, 12].argmax() + 1)))
    assert kept("class") == [str(truth.flat[pixel] + 1) for pixel in seen]
    page.press("+", "pond")
    expect(page("#shares")).to_contain_text("pond")
    for view in "Suspects", "Rejected":
        page.activate(view)
        expect(page("#list h2")).to_contain_text(view[:-1])
        expect(page("#list .note")).not_to_contain_text("Learning")
    audited = (pd.read_csv("out/kept_answers.csv")["why"] == "audit").sum()
    assert audited and f"from {audited} audit points" in page.finish()
    assert "pond" in pd.read_csv("out/areas.csv")["class"].tolist()


def test_the_demo_ends_by_naming_the_command_and_its_digits_are_pictures(tmp_path, monkeypatch, server, tab):
    monkeypatch.chdir(tmp_path)
    assert fieldwise("demo").decode().strip().endswith("fieldwise label fieldwise-demo")
    page = tab(server("fieldwise-demo").address)
    levels = pd.read_csv("fieldwise-demo/field.csv").filter(like="pixel").to_numpy()[page.row - 1]
    assert pixels(page("#item img"))[..., 0].ravel() == pytest.approx(levels * 255 / 16, abs=0.5)
    page.press("7")
    expect(page("#said")).to_contain_text("is “7”")
