"""Labels that come late score the decisions as they were issued, and teach the batches that follow."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from typer.testing import CliRunner

import fieldwise
from fieldwise.cli import app
from fieldwise.jobs import Listener
from fieldwise.jobs.label import labelling
from fieldwise.jobs.label_options import LabelOptions

ROOT = Path(__file__).parents[2]


def do(command, code=0):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == code, result.stderr
    return result.stdout + result.stderr


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_bytes())


def loans(seed, n=500, classes=("bad", "good")):
    rng = np.random.default_rng(seed)
    codes = rng.choice(len(classes), n, p=[0.15, 0.85] if len(classes) == 2 else None)
    table = pd.DataFrame(rng.normal(size=(n, 2)) + 1.3 * codes[:, None]).add_prefix("x").round(3)
    return table.assign(loan=[f"{seed}{row:05}".zfill(8) for row in range(n)], status=np.array(list(classes))[codes])


def run(name, table, more=""):
    table.drop(columns="status").to_csv("field.csv", index=False)
    return do(f"run labelled.csv field.csv --label status --id loan --probabilities --ask 0 --out {name} {more}")


def outcomes(name, table, more="", code=0):
    table[["loan", "status"]].to_csv("late.csv", index=False)
    return do(f"outcomes {name} late.csv {more}", code)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(path := tmp_path_factory.mktemp("loans"))
        loans(0, 300).to_csv("labelled.csv", index=False)
        run("jan", loans(1), "--metric f1")
    return path


@pytest.fixture
def january(first, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(first, tmp_path / "loans"))
    monkeypatch.setattr("fieldwise.jobs.table.round.write_report", lambda path, findings: path.write_text("page"))
    return loans(1)


def test_the_issued_decisions_are_scored_and_never_rewritten(january):
    issued, before = pd.read_csv("jan/decisions.csv"), Path("jan/decisions.csv").read_bytes()
    is_bad = january["status"] == "bad"
    assert "200 of the 500 rows" in outcomes("jan", january[:200])
    mangled = pd.concat([january[150:].assign(status=january["status"].str.upper()), loans(9)[:7]])
    said = outcomes("jan", mangled.assign(loan=mangled["loan"].astype(float)).sample(frac=1))
    assert "Took 300 new outcomes" in said and "(7) were passed over" in said and "all 500 rows" in said
    expected = {
        "f1": metrics.f1_score(is_bad, issued["decision"] == "bad"),
        "roc_auc": metrics.roc_auc_score(is_bad, issued["p_bad"]),
    }
    assert {name: summary("jan")["realised"][name] for name in expected} == pytest.approx(expected, abs=1e-3)
    assert Path("jan/decisions.csv").read_bytes() == before

    realised, forecast = summary("jan")["realised"], summary("jan")["batches"][-1]["metrics"]
    january[["loan", "status"]].to_csv("answers.csv", index=False)
    run("jan", january, "--metric f1 --answers answers.csv")
    assert (summary("jan")["realised"], summary("jan")["batches"][-1]["metrics"]) == (realised, forecast)
    assert "corrected 1" in outcomes("jan", january[~is_bad][:1].assign(status="bad"))


def test_answers_to_every_row_do_not_make_the_month_look_right(january):
    accuracy = np.mean(pd.read_csv("jan/decisions.csv")["decision"] == january["status"])
    january[["loan", "status"]].to_csv("answers.csv", index=False)
    run("jan", january, "--answers answers.csv")
    assert summary("jan")["batches"][-1]["realised"]["accuracy"] == pytest.approx(accuracy) and accuracy < 0.95


def test_a_run_that_is_repeated_before_any_label_is_issued_anew(january):
    run("jan", january, "--metric balanced_accuracy")
    outcomes("jan", january)
    right = pd.read_csv("jan/decisions.csv")["decision"] == january["status"]
    assert summary("jan")["realised"]["accuracy"] == pytest.approx(right.mean())


def test_outcomes_of_granted_loans_claim_nothing_for_the_rest(january):
    granted = pd.read_csv("jan/decisions.csv")["decision"] == "good"
    said = outcomes("jan", january[granted], "--min-metric f1=0.2")
    assert f"but 0 of the {(~granted).sum()} decided “bad”. They say nothing of the others" in said
    assert summary("jan")["realised"] == {"accuracy": pytest.approx(np.mean(january["status"][granted] == "good"))}
    assert not summary("jan")["outcomes"]["representative"]


def test_a_list_of_the_defaults_alone_does_not_teach(january):
    assert "all of one class" in outcomes("jan", january[january["status"] == "bad"])
    assert "do not teach" in run("feb", loans(2), "--after jan")
    assert not fieldwise.load("feb/model.fieldwise")._model.batches


def test_the_truth_sets_the_alarm(january):
    shuffled = january.assign(status=np.random.default_rng(0).permutation(january["status"]))
    assert "The true ROC AUC" in outcomes("jan", shuffled, "--min-metric roc_auc=0.7", 3)
    assert "A limit is broken in “jan”" in Path("jan/history.html").read_text()
    shuffled.to_csv("scored.csv", index=False)
    predict = "predict jan/model.fieldwise scored.csv --out again.csv --min-metric roc-auc=70%"
    assert "ROC AUC" in do(predict) and "The true ROC AUC" in do(f"{predict} --label status", 3)
    assert "The true F1" in do("run labelled.csv scored.csv --label status --out x --min-metric f1=0.4", 3)


def test_outcomes_reach_later_batches_through_the_chain_and_narrow_their_intervals(january):
    run("feb", loans(2), "--after jan")
    run("alone", loans(3))
    outcomes("jan", january)
    assert "learns from 500 outcomes of 'jan'" in run("mar", loans(3), "--after feb")
    assert np.ptp(summary("mar")["forecast"]["interval"]) < np.ptp(summary("alone")["forecast"]["interval"])
    assert [bool(batch["realised"]) for batch in summary("mar")["batches"]] == [True, False, False]
    with labelling(LabelOptions(source=Path("mar")), Listener()) as loop:
        on_page = loop.state()["progress"]["figure"]["interval"]
    assert list(on_page) == pytest.approx(summary("mar")["forecast"]["interval"], abs=2e-3)

    shutil.rmtree("feb")
    outcomes("jan", january[:1].assign(status="fraud"), "--new-class fraud")
    run("apr", loans(4), "--after mar")
    (batch,) = (model := fieldwise.load("apr/model.fieldwise"))._model.batches
    assert len(batch.answers) == 500 and "fraud" in model.classes_
    assert "outcomes of" not in run("may", loans(5), "--after apr")


def test_many_classes_and_no_ids(january):
    loans(0, 200, "abc").to_csv("labelled.csv", index=False)
    (table := loans(1, 300, "abc")).drop(columns="status").to_csv("field.csv", index=False)
    do("run labelled.csv field.csv --label status --ignore loan --probabilities --out three")
    table.assign(row=table.index + 1).to_csv("late.csv", index=False)
    do("outcomes three late.csv")
    proba = pd.read_csv("three/decisions.csv").filter(like="p_")
    auc = np.mean([metrics.roc_auc_score(table["status"] == name, proba[f"p_{name}"]) for name in "abc"])
    assert summary("three")["realised"]["roc_auc"] == pytest.approx(auc, abs=1e-3)


def test_bad_outcomes_are_refused_and_change_nothing(january):
    before = {path: path.read_bytes() for path in Path("jan").iterdir()}
    twice = pd.concat([january[:1].assign(status="bad"), january[:1].assign(status="good")])
    for table, cause in (
        (january.assign(status=january["status"].mask(january.index == 5, "pending")), "line 7: 'pending' is none"),
        (twice, "has two outcomes"),
        (loans(7), "Is it for another batch?"),
        (january.assign(status=None), "has no outcome"),
    ):
        assert cause in outcomes("jan", table, code=2)
    assert "needs the costs" in outcomes("jan", january, "--min-metric cost=1", 2)
    assert "no folder of a" in outcomes(".", january, code=2)
    assert {path: path.read_bytes() for path in Path("jan").iterdir()} == before
    waiting = january.assign(status=january["status"].mask(january.index < 9, "pending"))
    assert "Took 491" in outcomes("jan", waiting, "--unlabelled pending")


@pytest.mark.parametrize("version", "12")
def test_a_folder_of_an_earlier_release_takes_outcomes(version, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests" / "stored" / version / "run", tmp_path / "run"))
    decided, kept = (pd.read_csv(f"out/{name}.csv") for name in ("decisions", "kept_answers"))
    decided.assign(crop=decided["decision"].iloc[0]).to_csv("late.csv", index=False)
    do("outcomes out late.csv")
    own = decided["decision"][~decided["plot"].isin(kept["plot"])]
    assert summary("out")["realised"]["accuracy"] == pytest.approx(np.mean(own == decided["decision"].iloc[0]))
    do("run labelled.csv field.csv --label crop --id plot --out out --answers out/to_label.csv")
    assert len(pd.read_csv("out/kept_answers.csv")) > len(kept)


def test_the_tutorial(tmp_path, monkeypatch):
    def in_this_process(words):
        return SimpleNamespace(returncode=CliRunner().invoke(app, words[1:], catch_exceptions=False).exit_code)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(subprocess, "run", in_this_process, raising=True)
    monkeypatch.setattr("fieldwise.jobs.table.round.write_report", lambda path, findings: path.write_text("page"))
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "outcomes-tutorial.md").read_text("utf-8"), re.S):
        exec(block, names)
    months = summary("month-6")["batches"]
    auc = [(month["metrics"]["roc_auc"], month["realised"].get("roc_auc")) for month in months]
    assert names["alarms"] == [6]
    assert [said["low"] <= true <= said["high"] for said, true in auc[:4]] == [True, True, True, False]
    widths = [said["high"] - said["low"] for said, _ in auc]
    assert widths[2] < widths[1] and widths[5] > widths[4]
