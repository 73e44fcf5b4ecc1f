"""Several people's queues, and what the owner may change, with no server."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import typer

import fieldwise
from fieldwise.cli import app
from fieldwise.errors import InputError
from fieldwise.jobs import Listener
from fieldwise.jobs.label.table import TableItems
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.run import run

NEXT = {"barley": "oats", "oats": "wheat", "wheat": "barley", "rye": "barley"}


def keys(loop):
    return {each["name"]: each["key"] for each in loop.state()["classes"]}


def rerun(**options):
    files = {"labelled": Path("labelled.csv"), "field": Path("field.csv"), "out": Path("out")}
    return run(RunOptions(**files, label="crop", id="plot", ignore=["owner"], **options), Listener())


def test_doubtful_answers_get_a_blind_second_opinion_and_the_careless_person_is_flagged(truth, opened):
    loop, rng, wrong = opened(team=["ann", "bob", "cy"]), np.random.default_rng(0), set()
    loop.edit_class(None, "rye", "")
    loop.wait()
    catch_up, loop._learner.catch_up = loop._learner.catch_up, lambda: None  # so that no race decides the items
    for done in range(150):
        row = loop.state(person := ["ann", "bob", "cy"][done % 3])["row"]
        item, errs = loop.item(row, person), person == "cy" and done < 120 and rng.random() < 0.45
        assert item["label"] is None and "votes" not in item
        loop.answer(row, NEXT[truth[row]] if errs else truth[row], person=person)
        wrong |= {row} if errs else set()
        if done % 15 == 14:
            catch_up()
            loop.wait()
    disputes = loop.listing("disputes")
    assert [each["name"] for each in disputes["team"]["people"] if each["is_flagged"]] == ["cy"]
    opened.close()
    kept = pd.read_csv("out/kept_answers.csv").set_index("row")
    assert (kept["crop"] != truth[kept.index]).sum() <= len(wrong) / 4 and len(kept) > 100
    assert disputes["total"] >= 0.75 * len(wrong)


def test_a_skipped_item_and_one_that_is_left_waiting_go_to_someone_else(truth, opened):
    loop = opened(team=["ann", "bob"])
    loop.answer(skipped := loop.state("ann")["row"], None, person="ann")
    waiting, seen = loop.state("ann")["row"], []
    loop.wait()
    while row := loop.state("bob")["row"]:
        loop.answer(row, "oats", person="bob")
        seen.append(row)
    assert skipped in seen[:10] and seen[-1] == waiting and len(seen) == 150


def test_a_row_that_cannot_be_seen_is_shown_to_no_one(truth, opened, monkeypatch):
    item = TableItems.item
    monkeypatch.setattr(TableItems, "item", lambda *args: replace(item(*args), is_unreadable=args[1] % 2 == 0))
    loop = opened(team=["ann", "bob"])
    for done in range(20):
        loop.answer(row := loop.state(person := ["ann", "bob"][done % 2])["row"], "oats", person=person)
        assert row % 2
        if done == 10:
            loop.wait()
    assert loop.state()["skipped"] and loop.state()["last"] is None


def test_keys_and_descriptions_outlast_renames_merges_and_restarts(truth, opened):
    Path("classes.txt").write_text("spelt: an old wheat\nOats")
    loop = opened(reading={"classes": Path("classes.txt")})
    assert keys(loop) == {"barley": "1", "oats": "2", "spelt": "3", "wheat": "4"}
    loop.answer(row := loop.state()["row"], "spelt")
    loop.edit_class("spelt", "dinkel", "an old wheat")
    loop.edit_class(None, "amaranth", "no grass")
    with pytest.raises(InputError, match="already"):
        loop.edit_class("barley", "Wheat", "")
    loop.edit_class("barley", "wheat", "", merges=True)
    with pytest.raises(InputError, match="at least two"):
        loop.edit_class("oats", "wheat", "", merges=True)
    for old, new in ("oats", "x"), ("wheat", "oats"), ("x", "wheat"):
        loop.edit_class(old, new, "")
    loop.wait()
    shown = loop.state()
    assert keys(loop) == {"wheat": "2", "dinkel": "3", "oats": "4", "amaranth": "5"} and not shown["trouble"]
    assert {each["name"] for each in shown["progress"]["shares"]} == {"wheat", "dinkel", "oats"}
    assert opened().state()["classes"] == shown["classes"]
    assert [each["description"] for each in shown["classes"]] == ["", "an old wheat", "", "no grass"]
    opened.close()
    rerun()
    decided = pd.read_csv("out/decisions.csv")["decision"]
    assert decided[row - 1] == "dinkel" and np.mean(decided[truth[1:] == "oats"] == "wheat") > 0.8


def test_a_corrected_label_counts_until_its_file_changes_and_follows_a_rename(truth, opened):
    labelled = pd.read_csv("labelled.csv")
    (slipped := labelled.assign(crop=labelled["crop"].mask(labelled.index == 1, "wheat"))).to_csv(
        "labelled.csv", index=False
    )
    loop = opened()
    assert loop.listing("suspects")["items"][0]["row"] == -2
    loop.answer(-2, "barley")
    loop.answer(-2, "oats")
    opened.close()
    assert rerun().labelled.labels.tolist() == labelled["crop"].tolist()
    slipped.replace({"oats": "avena"}).to_csv("labelled.csv", index=False)
    for _ in range(2):
        assert rerun().labelled.labels.tolist() == labelled["crop"].replace({"oats": "avena"}).tolist()
    slipped.assign(crop=slipped["crop"].mask(slipped.index == 1, "barley")).to_csv("labelled.csv", index=False)
    assert rerun().labelled.labels[1] == "barley"


def test_a_maps_classes_are_renamed_and_merged_and_keep_their_codes(tmp_path, monkeypatch, opened):
    monkeypatch.chdir(tmp_path)
    rows, columns = np.indices((36, 36))
    truth = (rows // 12 + columns // 12) % 3
    bands = 500 + 1000 * np.eye(3)[truth].transpose(2, 0, 1) + np.random.default_rng(0).normal(0, 60, (3, 36, 36))
    labels = np.where((rows % 6 == 2) & (columns % 6 == 2), truth + 1, 0)[None]
    labels[0, 2, 2] = 2
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6), "width": 36, "height": 36}
    for name, values in {"scene.tif": bands, "labels.tif": labels}.items():
        with rasterio.open(name, "w", count=len(values), dtype="uint16", nodata=0, **place) as raster:
            raster.write(values.astype(np.uint16))
    fieldwise.map_scene("scene.tif", "labels.tif", "out")
    Path("classes.txt").write_text("1: bare soil\ncloud")
    loop = opened(team=["ann"], reading={"classes": Path("classes.txt")})
    assert keys(loop) == {"1": "1", "2": "2", "3": "3", "cloud": "4"}
    suspect = loop.listing("suspects")["items"][0]
    assert suspect["name"] == "Row 2, column 2" and loop.answer(suspect["row"], "1")
    loop.edit_class("2", "water", "")
    loop.edit_class("3", "water", "", merges=True)
    for person in "ann", "owner":
        loop.answer(row := loop.state(person)["row"], "water" if truth.flat[row] else "1", person=person)
    assert "corrected on the page (1)" in loop.finish().text and not loop.state()["trouble"]
    with rasterio.open("out/map.tif") as written:
        assert np.mean(written.read(1) == np.minimum(truth + 1, 2)) > 0.99
    assert "How well the answers agree" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_job_that_began_on_the_page_takes_the_options_that_reports_name(truth, opened):
    source = Path(fieldwise.__file__).parent
    texts = (
        file.read_text(encoding="utf-8") for file in (source / "report").rglob("*") if file.suffix in (".py", ".html")
    )
    named = {option for text in texts for option in re.findall(r"(?<!var\()(?<![\w-])--[a-z][a-z-]+(?![a-z-]*:)", text)}
    command = typer.main.get_command(app).commands["label"]
    assert "--max-miss" in named and named <= {
        name for each in command.params for name in each.opts + each.secondary_opts
    }

    loop = opened("field.csv", out=Path("cold"), reading={"id": "plot"})
    for _ in range(14):
        loop.answer(row := loop.state()["row"], truth[row])
    with pytest.raises(InputError, match="'millet'"):
        opened("cold", reading={"max_miss": {"millet": 0.1}})
    opened("cold", reading={"max_miss": {"oats": 0.1}, "ignore": ["damp"], "explain": True})
    loop = opened("cold")
    with pytest.raises(InputError, match="--max-miss names “oats”"):
        loop.edit_class("oats", "avena", "")
    loop.finish()
    summary = json.loads(Path("cold/summary.json").read_text())
    assert summary["caps"][0]["name"] == "oats" and "damp" not in summary["columns"]["used"]
    assert summary["rows"]["answered"] == 14 and "fieldwise label DIR" in summary["next_steps"][-1]
