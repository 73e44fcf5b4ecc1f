"""The labelling loop, with no server."""

import json
import shutil
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from fieldwise.answers.store import Store
from fieldwise.cli import app
from fieldwise.errors import InputError
from fieldwise.jobs.label.table import TableItems

RUN = "run labelled.csv field.csv --label crop --id plot --ignore owner --out out"


def command(line, code=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def answer(loop, truth, n):
    rows = []
    for _ in range(n):
        loop.answer(row := loop.state()["row"], truth[row])
        loop.prepare()
        rows.append(row)
    return rows


def kept(out="out", label="crop"):
    return pd.read_csv(f"{out}/kept_answers.csv", dtype={label: str}, keep_default_na=False).set_index("row")


def names(loop):
    return {each["name"]: each["key"] for each in loop.state()["classes"]}


def test_each_answer_is_on_disk_at_once_and_finishing_is_a_run_on_them(truth, opened):
    loop = opened()
    rows = answer(loop, truth, 25)
    assert kept()["crop"].to_dict() == dict(zip(rows, truth[rows], strict=True))
    assert set(kept()["why"]) == {"asked", "audit"} and "owner" not in kept()
    loop.wait()
    shown, written = loop.state()["progress"], kept().sort_index()
    shutil.copytree("out", "copy")
    assert f"Forecast accuracy  {shown['figure']['value']:6.1%}" in str(loop.finish())
    assert json.loads(Path("out/summary.json").read_text())["forecast"]["audited"] == (written["why"] == "audit").sum()
    pd.testing.assert_frame_equal(kept(), written)
    command(RUN.replace("--out out", "--out copy"))
    for name in "decisions.csv", "to_label.csv", "kept_answers.csv", "suspect_labels.csv":
        assert Path("out", name).read_bytes() == Path("copy", name).read_bytes()
    with pytest.raises(InputError, match="takes no more"):
        answer(loop, truth, 1)


def test_an_audit_item_looks_like_any_other_and_no_guess_is_shown(truth, opened):
    loop, items = opened(), {}
    for _ in range(12):
        items[loop.state()["row"]] = loop.item(loop.state()["row"])
        answer(loop, truth, 1)
    assert set(kept()["why"]) == {"asked", "audit"}
    for item in items.values():
        assert list(item) == ["name", "texts", "pictures", "cells", "row", "label", "compared"] and not item["label"]
        assert [name for name, _ in item["cells"]] == ["height", "weight", "damp", "soil"]
    rejected = opened().listing("rejected")["items"]
    assert all(each["label"] is None and each["note"] == "Unlike any labelled row" for each in rejected)


def test_a_row_stands_against_each_class_range(truth, opened):
    loop = opened()
    field, labelled, item = pd.read_csv("field.csv"), pd.read_csv("labelled.csv"), loop.item(loop.state()["row"])
    height, soil = item["compared"][0], item["compared"][3]
    own, oats = field.iloc[item["row"] - 1], labelled[labelled["crop"] == "oats"]
    assert height["at"] == pytest.approx((field["height"] < own["height"]).mean(), abs=0.01)
    assert height["classes"]["barley"]["to"] < height["classes"]["oats"]["from"]
    assert soil["classes"]["oats"]["share"] == (oats["soil"] == own["soil"]).mean()


def test_undo_skip_and_the_target_outlast_the_process(truth, opened):
    loop = opened()
    first, second = answer(loop, truth, 2)
    loop.answer(skipped := loop.state()["row"], None)
    loop.aim_at(0.8)
    loop = opened()
    state = loop.state()
    assert (state["answers"], state["skipped"], state["target"]) == (2, 1, 0.8) and state["row"] != skipped
    for row in skipped, second, first:
        loop.undo(row)
        assert loop.state()["row"] == row
    assert not Path("out/kept_answers.csv").exists() and opened().state()["last"] is None


def test_a_correction_keeps_its_place_in_the_audit_and_can_be_undone(truth, opened):
    loop = opened()
    answer(loop, truth, 12)
    before = kept()
    row = int(before.index[before["why"] == "audit"][0])
    loop.answer(row, "Spelt", was=truth[row])
    assert kept().loc[row, "crop"] == "Spelt" and kept().drop(columns="crop").equals(before.drop(columns="crop"))
    assert "Spelt" in names(loop)
    loop.undo(row)
    assert kept().equals(before) and "Spelt" not in names(loop)


def test_a_tab_that_is_behind_overwrites_nothing(truth, opened):
    loop = opened()
    first, _ = answer(loop, truth, 2)
    loop.answer(first, truth[first])
    for late in lambda: loop.answer(first, "other"), lambda: loop.answer(first, None), lambda: loop.undo(first):
        with pytest.raises(InputError, match="another tab"):
            late()
    assert kept().loc[first, "crop"] == truth[first] and len(kept()) == 2
    with pytest.raises(InputError, match="not one of this page's"):
        loop.item(10_000)


def test_any_class_name_comes_back_from_the_file_as_it_was_typed(truth, opened):
    loop, typed = opened(), ["=1+1", 'a,"b"', "猫", "007", "'@x", "none"]
    for name in [*typed, "  OATS "]:
        loop.answer(loop.state()["row"], name)
    for refused in "", " ", "NA", "nan", "-1", "?", "x" * 101, "a\0b", "\ud800":
        with pytest.raises(InputError, match="name"):
            loop.answer(loop.state()["row"], refused)
    assert {"'=1+1", "''@x", "007", "oats"} < set(kept()["crop"])
    keys = names(loop)
    assert list(keys) == ["barley", "oats", "wheat", *typed] and names(opened()) == keys


def test_a_sheet_and_the_page_mix(truth, opened):
    loop = opened()
    rows = answer(loop, truth, 3)
    while loop.state()["row"] not in (sheet := pd.read_csv("out/to_label.csv"))["row"].tolist():
        rows += answer(loop, truth, 1)
    loop.answer(loop.state()["row"], None)
    opened.close()
    sheet.assign(crop=truth[sheet["row"]]).to_csv("out/to_label.csv", index=False)
    loop = opened()
    both = {*rows, *sheet["row"]}
    assert set(kept().index) == both and loop.state()["row"] not in both
    assert loop.n_answers == len(both) and set(kept().loc[sheet["row"][sheet["why"] == "audit"], "why"]) == {"audit"}
    loop.answer(row := int(sheet["row"][0]), "spelt", was=truth[row])
    later = pd.read_csv("out/to_label.csv")
    later.assign(crop=truth[later["row"]]).to_csv("out/to_label.csv", index=False)
    loop.finish()
    assert set(kept().index) == both | set(later["row"]) and kept().loc[row, "crop"] == "spelt"


def test_a_wrong_answer_is_among_the_suspects(truth, opened):
    loop = opened()
    rows = answer(loop, truth, 30)
    heights = pd.read_csv("field.csv")["height"]
    row = max((row for row in rows if truth[row] == "oats"), key=lambda row: heights[row - 1])
    loop.answer(row, "wheat", was="oats")
    (found,) = (each for each in loop.listing("suspects")["items"] if each["row"] == row)
    assert found["label"] == "wheat" and "“oats”" in found["note"] and found["name"] == f"p{row - 1}"
    assert loop.listing("answers", 25)["total"] == 30 and len(loop.listing("answers", 25)["items"]) == 5


def test_the_page_leads_with_the_metric_and_proves_a_target_for_it(truth, opened):
    loop = opened(target_accuracy=0.55, reading={"metric": "roc_auc"})
    assert not loop.state()["progress"]["may_stop"]
    answer(loop, truth, 80)
    loop.wait()
    progress = loop.state()["progress"]
    assert (progress["figure"]["name"], progress["aim"]) == ("ROC AUC", "ROC AUC")
    assert progress["may_stop"] and "ROC AUC of at least 0.55" in progress["verdict"]["detail"]
    assert 0.55 <= progress["proved"] < progress["figure"]["interval"][0]


def test_it_says_to_stop_only_once_the_audit_shows_the_target(truth, opened):
    loop = opened(target_accuracy=0.7)
    assert not loop.state()["progress"]["may_stop"]
    answer(loop, truth, 80)
    loop.wait()
    assert loop.state()["progress"]["verdict"]["headline"] == "You can stop now"
    loop.aim_at(0.999)
    assert not (loop.state()["progress"] or {}).get("may_stop")
    loop.wait()
    assert not loop.state()["progress"]["may_stop"]
    answer(loop, truth, 70)
    loop.wait()
    assert loop.state()["row"] is None and not loop.state()["trouble"] and len(kept()) == 150


def test_an_answer_that_cannot_be_written_is_not_taken(truth, opened, monkeypatch):
    loop = opened()
    answer(loop, truth, 1)
    before = loop.state()["row"], Path("out/kept_answers.csv").read_bytes()
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Store, "commit", lambda store: (_ for _ in ()).throw(OSError(28, "No space left on device")))
        answer(loop, truth, 1)
    assert (loop.state()["row"], Path("out/kept_answers.csv").read_bytes()) == before and loop.n_answers == 1


def test_answers_are_still_taken_if_the_model_fails(truth, opened, monkeypatch):
    loop = opened()
    monkeypatch.setattr(TableItems, "learn", lambda *_: 1 / 0)
    answer(loop, truth, 2)
    loop.wait()
    assert loop.state()["progress"] is None and "division by zero" in loop.state()["trouble"]
    assert len(answer(loop, truth, 40)) + 2 == len(kept())


def test_from_no_labels_the_first_items_show_every_cluster(truth, opened):
    loop = opened("field.csv", out=Path("cold"), reading={"id": "plot"})
    assert names(loop) == {} and loop.state()["progress"] is None
    rows = answer(loop, truth, 1)
    with pytest.raises(InputError, match="do not name two classes"):
        loop.finish()
    rows += answer(loop := opened("cold"), truth, 11)
    assert set(truth[rows]) == {"barley", "oats", "wheat", "rye"} and set(kept("cold", "label")["why"]) == {"asked"}
    assert "from 12 answers" in loop.finish().text
    assert json.loads(Path("cold/summary.json").read_text())["forecast"]["interval"][0] < 0.65
    assert np.mean(pd.read_csv("cold/decisions.csv")["decision"] == truth[1:]) > 0.88


def test_a_full_label_column_only_scores_and_a_part_filled_one_teaches(truth, opened):
    field = pd.read_csv("field.csv").drop(columns=["plot", "owner"])
    field.assign(label=truth[1:]).to_csv("full.csv", index=False)
    loop = opened("full.csv", out=Path("full"))
    assert names(loop) == {} and "label" not in dict(loop.item(loop.state()["row"])["cells"])
    field.assign(label=np.where(field.index < 12, truth[1:], "")).to_csv("part.csv", index=False)
    loop = opened("part.csv", out=Path("part"))
    assert list(names(loop)) == ["barley", "oats", "wheat"] and min(answer(loop, truth, 10)) > 12


def test_columns_that_are_named_as_pixels_are_a_picture(tmp_path, opened):
    levels = np.random.default_rng(0).integers(0, 17, (8, 20))
    columns = [f"pixel_{row}_{column}" for row in range(4) for column in range(5)]
    pd.DataFrame(levels, columns=columns).iloc[:, ::-1].to_csv(tmp_path / "field.csv", index=False)
    loop = opened(tmp_path / "field.csv", out=tmp_path / "out")
    item = loop.item(loop.state()["row"])
    with urlopen(item["pictures"][0]["source"]) as file:
        assert np.asarray(Image.open(file)) == pytest.approx(levels[item["row"] - 1].reshape(4, 5) * 255 / 16, abs=0.5)
    assert item["cells"] == []


def test_what_cannot_be_labelled_is_refused_in_one_line(truth, opened):
    assert "add --out DIR" in command("label field.csv", 2)
    assert "No such file" in command("label nowhere", 2)
    assert "Leave out --out" in command("label out --out other", 2)
    assert "--id is for a new field" in command("label out --id plot", 2)
    assert "between 0 and 1" in command("label out --target-accuracy 95", 2)
    assert "already holds" in command("label field.csv --out out", 2)
    shutil.copytree(Path(__file__).parents[1] / "stored" / "1", "old")
    (old,) = (path.parent for path in Path("old").rglob("summary.json"))
    assert "command once more" in command(f"label {old}", 2)
    opened()
    assert "Another fieldwise command" in command(RUN, 2)
    opened.close()
    pd.read_csv("field.csv").assign(height=lambda rows: rows["height"] + 1).to_csv("field.csv", index=False)
    assert "has changed too much" in command("label out", 2)
