"""What users stored with any release opens whole, gives the results that it gave then, and carries on."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from sklearn.naive_bayes import GaussianNB
from typer.testing import CliRunner

import fieldwise
from fieldwise import Tracker
from fieldwise.cli import app
from fieldwise.jobs import Listener
from fieldwise.jobs.label import labelling
from fieldwise.jobs.label_options import LabelOptions
from fieldwise.tracking import reference

HERE = Path(__file__).parent
RUN = "run labelled.csv field.csv --label crop --id plot --out out --ask 6 --audit 10"
TRACK = "track labelled.csv stream.csv --label crop --id plot --out out --answers answers.csv --max-error 0.05"


def samples(pattern):
    return pytest.mark.parametrize("path", sorted(HERE.glob(f"*/{pattern}")), ids=lambda p: f"{p.parent.name}-{p.stem}")


def expected_of(path):
    expected = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    rows = expected["rows"]
    return expected, pd.DataFrame(**rows) if isinstance(rows, dict) else np.array(rows)


def estimator_of(path):
    return GaussianNB() if "own-estimator" in path.name else None


def assert_same(table, expected):
    expected = pd.DataFrame(**expected) if isinstance(expected, dict) else expected
    pd.testing.assert_frame_equal(pd.DataFrame(table), expected, atol=1e-3, check_dtype=False)


def command(line):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    return result.exit_code, result.output


@samples("model-*.fieldwise")
def test_a_model_decides_as_it_did_also_once_saved_again(path, tmp_path):
    expected, rows = expected_of(path)
    opened = fieldwise.load(path, estimator_of(path))
    opened.save(tmp_path / "again")
    for model in opened, fieldwise.load(tmp_path / "again", estimator_of(path)):
        assert_same(model.decide(rows), expected["decisions"])
        np.testing.assert_allclose(model.predict_proba(rows), expected["proba"], atol=1e-3)
        assert model.classes_.tolist() == expected["classes"]
        assert model.held_out_accuracy_ == pytest.approx(expected["held_out_accuracy"])
        assert (str(model.diagnosis_) if hasattr(model, "diagnosis_") else None) == expected["diagnosis"]


@samples("model-*.fieldwise")
def test_a_model_learns_on(path):
    expected, rows = expected_of(path)
    model, row, new = fieldwise.load(path, estimator_of(path)), rows[3:4], 7 if "very-wide" in path.name else "spelt"
    assert model.teach(row, [new]).predict(row).tolist() == [new]
    assert 3 not in model.ask(rows, len(rows))
    assert model.adapt(rows).classes_.tolist() == sorted([*expected["classes"], new])
    assert model.predict(row).tolist() == [new]


@samples("encoder-*.fieldwise")
def test_a_model_opens_and_is_saved_whole_without_its_encoder(path, tmp_path):
    (opened := fieldwise.load(path)).save(tmp_path / "again")
    again = fieldwise.load(tmp_path / "again")
    assert again.classes_.tolist() == ["barley", "oats", "wheat"]
    assert again.columns_.encoders == opened.columns_.encoders != {}
    assert np.array_equal(again.held_out_[1], opened.held_out_[1])


@samples("tracker-*.fieldwise")
def test_a_tracker_carries_on_as_it_did_also_once_saved_again(path, tmp_path):
    expected, rows = expected_of(path)
    opened = Tracker.load(path, estimator_of(path))
    opened.save(tmp_path / "again", opened.note_)
    for tracker in opened, Tracker.load(tmp_path / "again", estimator_of(path)):
        assert (tracker.rows_, tracker.note_) == (130, {"offset": 130})
        assert_same(tracker.track(rows, details=True), expected["decisions"])
        assert_same(tracker.second_look(), expected["second_look"])
        history, then = pd.DataFrame(tracker.history_), pd.DataFrame(**expected["history"])
        assert_same(history[:-1], then[:-1])
        forecast = ["accuracy", "low", "high"]  # the new point's is by today's meta-model
        assert_same(history.drop(columns=forecast), then.drop(columns=forecast))
        assert list(map(str, tracker.alarms_)) == expected["alarms"]


def test_a_wide_tracker_of_version_1_opens_whichever_way_lapack_points_its_axes(monkeypatch):
    path, signs = HERE / "1" / "tracker-wide.fieldwise", np.resize([1, -1, -1], 64)
    monkeypatch.setattr(reference, "principal_axes", lambda *args, axes=reference.principal_axes: signs * axes(*args))
    expected, rows = expected_of(path)
    assert_same(Tracker.load(path).track(rows, details=True), expected["decisions"])


def test_the_command_s_tracker_opens_without_the_command_line():
    script = "import sys, fieldwise; print(fieldwise.Tracker.load(sys.argv[1]).rows_)"
    path = HERE / "1" / "track" / "out" / "tracker.fieldwise"
    assert subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True).stdout == "120\n"


@samples("run")
def test_a_run_s_folder_keeps_its_answers_and_audit_rounds(path, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(path, tmp_path / "run"))
    kept, typed, decided = (pd.read_csv(f"out/{name}.csv") for name in ("kept_answers", "to_label", "decisions"))
    assert command("predict out/model.fieldwise field.csv --id plot --out again.csv")[0] == 0
    unanswered = ~decided["plot"].isin(kept["plot"])
    assert_same(pd.read_csv("again.csv")[unanswered], decided[unanswered])

    code, said = command(RUN)
    assert (code, "--answers" in said) == (2, True)
    assert command(f"{RUN} --answers out/to_label.csv")[0] == 0
    columns = ["row", "plot", "crop", "why", "chance", "round"]
    every = pd.concat([kept, typed]).sort_values("row", ignore_index=True)
    assert_same(pd.read_csv("out/kept_answers.csv")[columns], every[columns])
    assert json.loads(Path("out/summary.json").read_bytes())["forecast"]["audited"] == 30
    assert set(pd.read_csv("out/to_label.csv")["round"]) == {4}


def test_a_folder_of_version_2_outlives_an_edit_of_its_labelled_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / "2" / "run", tmp_path / "run"))
    labelled, kept = pd.read_csv("labelled.csv"), pd.read_csv("out/kept_answers.csv")
    labelled.drop(0).to_csv("labelled.csv", index=False)
    assert command(f"{RUN} --answers out/to_label.csv")[0] == 0
    now = pd.read_csv("out/kept_answers.csv").set_index("plot")["crop"]
    assert now[kept["plot"]].tolist() == kept["crop"].tolist()


@samples("track")
def test_a_killed_stream_carries_on_with_its_journal(path, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(path, tmp_path / "track"))
    assert (Tracker.load("out/tracker.fieldwise").rows_, len(pd.read_csv("out/decisions.csv"))) == (120, 160)
    code, said = command(TRACK)
    assert (code, "Answers taken: 2." in said) == (0, True)
    assert_same(pd.read_csv("out/decisions.csv"), pd.read_csv("expected.csv"))
    assert Path("out/decisions.csv").read_bytes().startswith((path / "out/decisions.csv").read_bytes())


@samples("batches")
def test_a_later_batch_keeps_what_the_earlier_one_taught(path, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(path, tmp_path / "batches"))
    assert command(RUN)[0] == 0
    before, after = (json.loads((folder / "out/summary.json").read_bytes()) for folder in (path, Path()))
    assert [batch["answers"] for batch in after["batches"]] == [batch["answers"] for batch in before["batches"]]
    assert after["batches"][0]["answers"] == 12


@pytest.mark.parametrize(
    "path", [path for name in ("page", "cold", "map") for path in HERE.glob(f"*/{name}")], ids=lambda path: path.name
)
def test_the_labelling_page_carries_on_wherever_its_folder_has_moved(path, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(path, tmp_path / "moved"))
    kept = pd.read_csv("out/kept_answers.csv")
    with labelling(LabelOptions(source=Path("out")), Listener()) as loop:
        state = loop.state()
        assert (loop.n_answers, state["skipped"], state["target"]) == (25, 1, 0.9)
        loop.finish()
    after = pd.read_csv("out/kept_answers.csv")
    assert_same(*(each.sort_values("round", ignore_index=True) for each in (after, kept)))


@samples("outcomes")
def test_later_outcomes_join_the_earlier_ones_and_score_the_decisions_as_issued(path, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(path, tmp_path / "outcomes"))
    assert command("outcomes out later.csv")[0] == 0
    truth = pd.concat(map(pd.read_csv, ["first.csv", "later.csv"]))["crop"].to_numpy()
    accuracy = np.mean(pd.read_csv(path / "out/decisions.csv")["decision"] == truth)
    assert json.loads(Path("out/summary.json").read_bytes())["realised"]["accuracy"] == pytest.approx(
        accuracy, abs=1e-3
    )


@samples("team")
def test_a_team_keeps_its_links_and_each_answer_its_author(path, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(path, tmp_path / "team"))
    expected = json.loads(Path("expected.json").read_bytes())
    with labelling(LabelOptions(source=Path("out")), Listener()) as loop:
        assert (loop.n_answers, loop.team.tokens) == (expected["answers"], expected["links"])
        loop.finish()
    said = pd.read_csv("out/kept_answers.csv")["all answers"]
    assert [said.str.contains(f"{name}: ").sum() for name in ("day", "night")] == [12, 12]


@samples("map")
def test_a_scene_s_model_maps_as_it_did(path, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(path, tmp_path / "map"))
    assert command("predict out/model.fieldwise scene.tif --out again.tif")[0] == 0
    with rasterio.open("again.tif") as again, rasterio.open("out/map.tif") as stored:
        assert np.array_equal(again.read(), stored.read())
