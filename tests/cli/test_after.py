"""`run --after`: one batch's answers and figures carry into the next, and the earlier folder is only read."""

import json
import re
import shutil
import stat
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import fieldwise
from fieldwise.cli import app

ROOT = Path(__file__).parents[2]
NEXT = "run labelled.csv next.csv --label crop --id plot --out next"


def do(line, code=0):
    result = CliRunner().invoke(app, line.removeprefix("fieldwise ").split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_bytes())


def contents(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path(folder).iterdir()}


@pytest.fixture
def old(tmp_path, monkeypatch):
    """A folder of release 0.1 whose sheet is filled in, without its field, and a next batch like that field."""
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/stored/1/run", tmp_path / "run"))
    monkeypatch.setattr("fieldwise.jobs.table.round.write_report", lambda path, findings: path.write_text("page"))
    field = pd.read_csv("field.csv")
    field.assign(height=field.height + 0.013).to_csv("next.csv", index=False)
    Path("field.csv").unlink()


def test_the_tutorial_s_three_months(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names, said = (ROOT / "docs/batches-tutorial.md").read_text(encoding="utf-8"), {}, []
    for language, block in re.findall(r"```(\w+)\n(.*?)\n```", text, re.DOTALL):
        exec(block, names) if language == "python" else said.append(do(block))
    assert "follows 2 earlier batches, which were given 100 answers" in said[3]
    assert summary("mar")["truth"]["accuracy"] > summary("alone")["truth"]["accuracy"] + 0.05
    batches = summary("mar")["batches"]
    assert [(each["name"], each["audited"]) for each in batches] == [("jan", 20), ("feb", 20), (None, 0)]
    low, high = batches[1]["audit"]["interval"]
    assert low < summary("feb")["truth"]["accuracy"] <= high
    assert batches[2]["shares"]["ammonia"] > batches[0]["shares"]["ammonia"] + 0.05
    pages = [Path(folder, "report.html").read_text(encoding="utf-8") for folder in ("mar", "alone")]
    assert [page.count('<span class="foreseen"') for page in pages] == [3, 0]


def test_a_folder_of_the_first_release_is_only_read_and_may_then_go(old):
    assert "add --after out." in do(NEXT.replace("--out next", "--out out"), 2)
    before = contents("out")
    assert "given 48 answers" in do(f"{NEXT} --after out")
    assert contents("out") == before
    first, decided = summary("next"), Path("next/decisions.csv").read_bytes()
    assert "rye" in set(pd.read_csv("next/decisions.csv").decision)
    assert np.mean(pd.read_csv("next/decisions.csv").decision == pd.read_csv("next.csv").crop) > 0.9
    assert [(each["name"], each["audited"], each["forecast"] is None) for each in first["batches"]] == [
        ("out", 20, True),
        (None, 0, False),
    ]
    shutil.rmtree("out")
    for more in "", "--after out":
        assert ("has gone" in do(f"{NEXT} {more}")) == bool(more)
        assert (summary("next")["batches"], Path("next/decisions.csv").read_bytes()) == (first["batches"], decided)


def test_a_new_class_in_the_untaught_sheet_counts_with_other_labelled_rows(old):
    sheet, labelled = pd.read_csv("out/to_label.csv"), pd.read_csv("labelled.csv")
    sheet.assign(crop=["spelt", *sheet.crop[1:].str.upper()]).to_csv(
        "out/to_label.csv", sep=";", decimal=",", index=False
    )
    labelled[labelled.soil != "clay"].to_csv("labelled.csv", index=False)
    assert "no labelled row has: 'spelt'" in do(f"{NEXT} --after out")
    assert fieldwise.load("next/model.fieldwise").classes_.tolist() == ["barley", "oats", "rye", "spelt", "wheat"]


def test_what_cannot_be_carried_is_refused_and_nothing_is_written(old):
    assert "holds no model.fieldwise" in do(f"{NEXT} --after nowhere", 2)
    assert "label column 'crop'" in do(f"{NEXT.replace('crop', 'soil')} --after out", 2)
    pd.read_csv("out/to_label.csv").drop(columns="weight").to_csv("out/to_label.csv", index=False)
    assert "lacks their rows' column 'weight'" in do(f"{NEXT} --after out", 2)
    assert not Path("next").exists()
    do(NEXT)
    assert "the same folder" in do(f"{NEXT} --after next", 2)
    sheet = pd.read_csv("next/to_label.csv").assign(crop="oats")
    sheet[["height", "weight", "soil"]] = sheet[["height", "weight", "soil"]][::-1].to_numpy()
    sheet.to_csv("next/to_label.csv", index=False)
    assert "only some columns sorted" in do(f"{NEXT}2 --after next", 2)


@pytest.mark.skipif(sys.platform == "win32", reason="Files take the folder's access rules")
def test_a_damaged_summary_or_an_empty_sheet_is_no_bar_and_a_private_model_stays_private(old):
    Path("out/summary.json").write_text("[]")
    Path("out/model.fieldwise").chmod(0o600)
    assert "cannot be read" in do(f"{NEXT} --after out --ask 0 --audit 0")
    assert "follows the batch 'next'" in do(f"{NEXT}2 --after next")
    assert "rye" in summary("next")["classes"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in Path("next").iterdir()} == {0o600}
