"""Caps, explanations, probabilities and doubtful labels, from the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from fieldwise.cli import app

RUN = "run labelled.csv field.csv --label state --id tag --out out"


def patients(n, seed, offset=0.0):
    rng = np.random.default_rng(seed)
    ill = rng.random(n) < 0.3
    table = pd.DataFrame(rng.normal(size=(n, 3)) + np.outer(ill, [1.5, 0.3, 0]), columns=["fever", "=pulse", "age"])
    table["age"] += offset
    return table.round(3).assign(tag=[f"p{seed}-{i}" for i in range(n)], state=np.where(ill, "ill", "well"))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labelled = patients(200, 0)
    labelled.loc[:4, "state"] = None
    labelled.loc[9, ["fever", "state"]] = 4.2, "well"
    labelled.to_csv("labelled.csv", index=False)
    patients(500, 1).to_csv("field.csv", index=False)


def run(line, code=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def read(name):
    return pd.read_csv(name, keep_default_na=False)


def answer(field):
    sheet = read("out/to_label.csv")
    sheet["state"] = field.set_index("tag").state[sheet.tag].to_numpy()
    sheet.to_csv("answers.csv", index=False)
    return sheet


def test_a_cap_in_a_moved_field_is_assured_by_the_sheet_s_audit_and_kept_by_predict():
    (field := patients(600, 1, offset=3)).to_csv("field.csv", index=False)
    assert "It is not assured that at most 10% of “ill” is missed" in run(f"{RUN} --max-miss ill=10%")
    assert "audit rows in to_label.csv should be enough" in Path("out/report.html").read_text(encoding="utf-8")
    sheet = answer(field)
    assert "With 90% confidence, at most 10%" in run(f"{RUN} --max-miss ill=10% --answers answers.csv")
    (cap,) = json.loads(Path("out/summary.json").read_text(encoding="utf-8"))["caps"]
    assert (cap["assured"], cap["basis"]) == (True, "audit")

    run("predict out/model.fieldwise field.csv --out again.csv")
    others, decided = ~field.tag.isin(sheet.tag), read("out/decisions.csv").decision
    assert (decided[others & (field.state == "ill")] != "ill").mean() <= 0.1
    assert read("again.csv").decision[others].equals(decided[others])
    assert "A cap names 'sick'" in run(f"{RUN} --max-false-alarms sick=0.1", code=2)


def test_details_and_suspects_name_the_user_s_rows():
    field, labelled = read("field.csv"), read("labelled.csv").set_index("tag")
    run(RUN)
    sheet = answer(field)
    worst = field.fever[field.tag.isin(sheet.tag)].idxmin()
    sheet.assign(state=sheet.state.mask(sheet.tag == field.tag[worst], "ill")).to_csv("answers.csv", index=False)
    run(f"{RUN} --answers answers.csv --explain --probabilities")

    suspects = read("out/suspect_labels.csv").set_index("id")[["source", "row", "label", "likelier"]]
    assert suspects.loc["p0-9"].tolist() == ["labelled", 10, "well", "ill"]
    assert suspects.loc[field.tag[worst]].tolist() == ["answer", worst + 1, "ill", "well"]

    decisions = read("out/decisions.csv")
    answered, others = decisions.loc[worst], decisions[~decisions.tag.isin(sheet.tag)]
    assert answered[["p_ill", "p_well", "column_1", "effect_1", "neighbour_1"]].tolist() == [1, 0, "", "", ""]
    assert np.allclose(others[["p_ill", "p_well"]].max(axis=1), others.confidence)
    assert (others.column_1[others.decision == "ill"] == "fever").mean() > 0.9
    assert "'=pulse" in set(others.column_2)
    assert labelled.state[others.neighbour_1].tolist() == others.label_1.tolist()

    for options in "--probabilities", "--explain", "--explain":
        run(f"predict out/model.fieldwise field.csv --out again.csv {options}")
    assert labelled.index[read("again.csv").neighbour_1[others.index] - 1].tolist() == others.neighbour_1.tolist()
