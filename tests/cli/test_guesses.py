"""Jobs that start from guesses or from a list of classes."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from fieldwise.cli import app
from fieldwise.jobs import Listener
from fieldwise.jobs.label import labelling
from fieldwise.jobs.label_options import LabelOptions

RUN = "run inbox.csv --guess gpt --id n"


def invoke(command):
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def summary(folder="out"):
    return json.loads(Path(folder, "summary.json").read_text(encoding="utf-8"))


def accuracy(file, truth):
    return np.mean(pd.read_csv(file)["decision"] == truth)


def answer(folder, truth):
    sheet = pd.read_csv(f"{folder}/to_label.csv")
    sheet.assign(label=truth[sheet["row"] - 1]).to_csv("answers.csv", index=False)
    return sheet


@pytest.fixture
def inbox(crop_frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (X, y), rng = crop_frame(300, spread=1.2), np.random.default_rng(0)
    X = X.round(3).assign(n=X.index + 1000, gpt=np.where(rng.random(300) < 0.6, y, rng.permutation(y)))
    X.loc[::3, "gpt"], X.loc[::60, "gpt"] = "**" + X["gpt"][::3] + "**", "I cannot tell."
    X.to_csv("inbox.csv", index=False)
    return X, y


def test_one_file_with_no_label_is_run_answered_and_followed(inbox, crop_frame):
    X, y = inbox
    said = invoke(f"{RUN} --out out --explain --max-miss oats=0.2 --audit 20")
    assert "count as abstentions: 5" in said
    assert "since the model has learned from guesses" in said
    assert summary()["classes"] == ["barley", "oats", "wheat"]
    assert "How good the guesses are" in Path("out/report.html").read_text(encoding="utf-8")
    assert "gpt" not in answer("out", y)

    X.assign(gpt=X["gpt"] + ".", second=y).to_csv("inbox.csv", index=False)
    invoke(f"{RUN} --guess second --out out --answers answers.csv")
    assert (summary()["rows"]["answered"], summary()["forecast"]["audited"]) == (50, 20)
    assert accuracy("out/decisions.csv", y) > 0.97

    later, truth = crop_frame(100, 1, spread=1.2)
    later.to_csv("bare.csv", index=False)
    invoke("predict out/model.fieldwise bare.csv --out decided.csv")
    assert accuracy("decided.csv", truth) > 0.88
    later.assign(gpt=truth).to_csv("next.csv", index=False)
    invoke("run next.csv --guess gpt --after out --out next")
    assert summary("next")["guesses"][0]["checked"] > 45


def test_a_job_with_no_label_watches_a_metric_and_takes_outcomes(inbox):
    X, y = inbox
    y = np.where(y == "oats", "oats", "other")
    X.assign(gpt=np.where(X.index % 7, y, "other")).to_csv("inbox.csv", index=False)
    invoke(f"{RUN} --out out --metric f1 --level 0.8")
    assert (summary()["forecast"]["positive"], summary()["forecast"]["level"]) == ("oats", 0.8)
    pd.DataFrame({"n": X["n"], "label": y}).to_csv("late.csv", index=False)
    issued = accuracy("out/decisions.csv", y)
    assert f"{issued:.1%}" in invoke("outcomes out late.csv")
    invoke(f"{RUN} --out next --after out --metric f1")
    assert accuracy("next/decisions.csv", y) >= issued

    refused = CliRunner().invoke(app, shlex.split("export out/model.fieldwise --out model.onnx"))
    assert "--format mlflow" in refused.output
    assert not Path("model.onnx").exists()


def test_labels_may_be_in_the_file_or_in_one_without_guesses(inbox):
    X, y = inbox
    X.assign(label=np.where(X.index < 20, y, None)).to_csv("inbox.csv", index=False)
    Path("costs.csv").write_text("true,barley,oats,wheat\nbarley,0,1,1\noats,9,0,9\nwheat,1,1,0\n")
    invoke(f"{RUN} --out out --costs costs.csv")
    assert [summary()["rows"][name] for name in ("labelled", "field")] == [20, 280]
    X[:12].drop(columns="gpt").assign(crop=y[:12]).to_csv("labelled.csv", index=False)
    X[12:].to_csv("field.csv", index=False)
    invoke("run labelled.csv field.csv --label crop --guess gpt --id n --out two")
    assert accuracy("two/decisions.csv", y[12:]) > 0.88


def test_guesses_may_be_all_that_a_file_has(inbox):
    X, y = inbox
    pd.DataFrame({"n": X["n"], "gpt": X["gpt"], "rule 1": y, "rule 2": np.r_[y[:200], y[199:-1]]}).to_csv(
        "inbox.csv", index=False
    )
    invoke(f"{RUN} --guess 'rule *' --out out")
    answer("out", y)
    invoke(f"{RUN} --guess 'rule *' --out out --answers answers.csv")
    assert accuracy("out/decisions.csv", y) > 0.9


def test_class_names_start_a_job_on_texts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = [f"my {word} again number {i}x please" for i in range(40) for word in ("refund money", "parcel late")]
    pd.DataFrame({"text": texts}).to_csv("inbox.csv", index=False)
    Path("classes.txt").write_text("R1: wants a refund\nlate\n")
    invoke("run inbox.csv --classes classes.txt --encoder ngrams --out out")
    assert accuracy("out/decisions.csv", ["R1", "late"] * 40) == 1


def test_a_job_with_no_label_opens_on_the_page_again_and_again(inbox):
    new = LabelOptions(source=Path("inbox.csv"), out=Path("out"), reading={"guess": ["gpt"]})
    for options in new, LabelOptions(source=Path("out")), LabelOptions(source=Path("out")):
        with labelling(options, Listener()) as loop:
            items = loop._items
            lesson = items.learn([])
            assert lesson.forecast().needs_labels == ("too wide" in items.finish(None).text)
            assert "gpt" not in items.item(lesson.questions(1, ())[0], 100).cells
        assert summary()["rows"]["field"] == 300


def test_the_tutorial_as_it_is_printed(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "guesses-tutorial.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"(?s)```python(.*?)```", page)[1], {})
    draw, publish, correct = re.findall(r"```\nfieldwise (.*)", page)
    invoke(draw)
    sheet, truth = pd.read_csv("inbox_audit.csv"), pd.read_csv("truth.csv")["target"].to_numpy()
    sheet.assign(label=truth[sheet["row"] - 1]).to_csv("inbox_audit.csv", index=False)
    assert "prediction-powered inference" in invoke(publish)
    invoke(correct)
    assert summary()["rows"]["answered"] == 100
    assert accuracy("out/decisions.csv", truth) > 0.9
