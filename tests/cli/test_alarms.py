"""What a scheduler hears: exit code 3 under --min-accuracy, a field that is not the model's, and a site in trouble."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from fieldwise import FieldClassifier
from fieldwise.cli import app

STRANGE = "not from the model's field"


def do(line, code=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, crop_frame):
    monkeypatch.chdir(tmp_path)
    made = {"labelled": (90, 0, 0), "field": (300, 1, 0), "more": (2500, 2, 0), "moved": (300, 3, np.array([4, 4, 0]))}
    for name, (n, seed, drift) in made.items():
        rows, labels = crop_frame(n, seed, drift=drift)
        rows.assign(crop=labels).sort_values("crop" if name == "more" else "damp").to_csv(f"{name}.csv", index=False)


def test_run_writes_all_outputs_before_the_alarm_and_predict_notices_another_field():
    assert "under --min-accuracy 1" in do("run labelled.csv field.csv --label crop --out out --min-accuracy 1", 3)
    assert {"report.html", "decisions.csv", "summary.json"} < {path.name for path in Path("out").iterdir()}
    assert "between 0 and 1" in do("run labelled.csv field.csv --label crop --out out --min-accuracy 90", 2)
    assert STRANGE not in do("predict out/model.fieldwise more.csv --out more.out")
    assert "Forecast accuracy 9" in do("predict out/model.fieldwise more.csv --out more.out --min-accuracy 0.8")
    assert STRANGE in do("predict out/model.fieldwise moved.csv --out moved.out")
    Path("moved.out").unlink()
    assert STRANGE in do("predict out/model.fieldwise moved.csv --out moved.out --min-accuracy 0.8", 3)
    assert len(pd.read_csv("moved.out")) == 300
    pd.read_csv("field.csv").assign(height=np.nan).to_csv("lost.csv", index=False)
    assert STRANGE in do("predict out/model.fieldwise lost.csv --out -")


def test_a_model_that_was_never_adapted_knows_its_classes_in_any_shares(crop_frame):
    model = FieldClassifier().fit(*crop_frame(90))
    assert model.is_own_field(crop_frame(300, 1, kinds=(0, 0, 0, 1))[0])
    assert not model.is_own_field(crop_frame(300, 1, drift=3.0)[0])


def test_track_raises_the_alarm_and_predict_opens_its_state():
    pd.read_csv("field.csv").sample(frac=1, random_state=0).to_csv("stream.csv", index=False)
    line = "track labelled.csv stream.csv --label crop --out out --min-accuracy"
    do(f"{line} 1", 3)
    assert len(pd.read_csv("out/decisions.csv")) == 300
    do(f"{line} 0.8")
    state = Path("out/tracker.fieldwise").read_bytes()
    said = do("predict out/tracker.fieldwise more.csv --label crop --out more.out --min-accuracy 0.8")
    assert ("Accuracy 9" in said, STRANGE in said) == (True, False)
    assert STRANGE in do("predict out/tracker.fieldwise moved.csv --out moved.out --min-accuracy 0.8", 3)
    assert Path("out/tracker.fieldwise").read_bytes() == state


def test_check_gives_the_held_out_accuracy_beside_the_forecast():
    rng, ill = np.random.default_rng(0), np.arange(400) % 2 == 0
    scores = 2 * rng.normal(np.where(ill, 1, -1))
    pd.DataFrame({"y": np.where(ill, "ill", "well"), "ill": scores}).to_csv("held.csv", index=False)
    pd.DataFrame({"ill": 2 * rng.normal(np.where(ill, 1, -1))}).to_csv("scores.csv", index=False)
    line, accuracy = "check held.csv scores.csv --label y --min-accuracy", np.mean((scores > 0) == ill)
    assert f"held-out accuracy {accuracy:.1%}; forecast" in do(f"{line} 0.7")
    assert json.loads(do(f"{line} 0.7 --json"))["held_out_accuracy"] == pytest.approx(accuracy)
    do(f"{line} 0.95 --out corrected.csv", 3)
    assert len(pd.read_csv("corrected.csv")) == 400


def test_the_report_names_the_site_in_trouble_and_predict_goes_by_site(crop_frame):
    noisy, labels = crop_frame(300, 4, spread=3.0)
    sites = {"north": pd.read_csv("field.csv"), "south": pd.read_csv("moved.csv"), "<b>": noisy.assign(crop=labels)}
    pd.concat([rows.assign(Site=site) for site, rows in sites.items()]).to_csv("sites.csv", index=False)
    assert "no column" in do("run labelled.csv sites.csv --label crop --groups place --out out", 2).lower()
    assert "well under the others" in do("run labelled.csv sites.csv --label crop --groups site --out out")
    found = {source["name"]: source for source in json.loads(Path("out/summary.json").read_bytes())["sources"]}
    assert [name for name, source in found.items() if source["in_trouble"]] == ["<b>"]
    assert (found["south"]["rows"], found["south"]["true_accuracy"] > 0.93) == (300, True)
    assert "The decisions for <b>“&lt;b&gt;”</b>" in Path("out/report.html").read_text(encoding="utf-8")
    assert "Site" not in pd.read_csv("out/to_label.csv")
    assert STRANGE not in do("predict out/model.fieldwise sites.csv --out again.csv")
    assert pd.read_csv("again.csv").equals(pd.read_csv("out/decisions.csv"))
    assert "--groups" in do("predict out/model.fieldwise moved.csv --out again.csv")
