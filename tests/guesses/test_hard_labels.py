"""`check` on one file of hard labels."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from fieldwise.checking import hard_labels
from fieldwise.cli import app


def check(options):
    return CliRunner().invoke(app, shlex.split(f"check rows.csv {options}"))


def refusal(options):
    result = check(options)
    assert result.exit_code not in (0, 3)
    return " ".join(f"{result.output} {result.exception}".split())


@pytest.fixture
def rows(guessed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = guessed(900, gpt=0.9)
    X["gpt"] = np.where((y == "oats") & (X.index % 2 == 0), "Wheat.", X["gpt"])
    X.assign(n=X.index).to_csv("rows.csv", index=False)
    return y


def test_intervals_hold_at_their_level_also_for_a_rare_class(monkeypatch):
    monkeypatch.setattr(hard_labels, "_DRAWS", 500)
    rng = np.random.default_rng(0)
    y = rng.choice(3, 2000, p=[0.6, 0.37, 0.03])
    decided, true, holds, widths = np.where(rng.random(2000) < 0.85, y, 0), np.bincount(y) / 2000, [], []
    for _ in range(200):
        shares = hard_labels.audit_hard_labels(decided, np.where(rng.permutation(2000) < 100, y, -1), 3).shares
        holds.append((shares.low <= true) & (true <= shares.high))
        widths.append(shares.high - shares.low)
    assert np.mean(holds, axis=0).min() > 0.86
    assert np.mean(widths, axis=0)[0] < 0.6 * 2 * 1.645 * np.sqrt(0.24 / 100)


def test_files_that_differ_after_a_dot_get_sheets_of_their_own(rows):
    for year in "2023", "2024":
        Path(f"rows.{year}.csv").write_bytes(Path("rows.csv").read_bytes())
        CliRunner().invoke(app, shlex.split(f"check rows.{year}.csv --decision gpt --audit truth"))
    assert sorted(path.name for path in Path().glob("*audit*.csv")) == ["rows.2023_audit.csv", "rows.2024_audit.csv"]


def test_the_same_command_draws_the_rows_and_then_reads_them(rows):
    assert "100 rows were drawn at random" in check("--decision gpt --audit truth").stdout
    sheet = pd.read_csv("rows_audit.csv")
    assert "gpt" not in sheet
    assert "no label in column 'truth' yet" in refusal("--decision gpt --audit truth")
    sheet.assign(truth=rows[sheet["n"]])[::-1].to_csv("rows_audit.csv", index=False, sep=";")
    usual, wider = (json.loads(check(f"--decision gpt --audit truth --json --level {x}").stdout) for x in (0.9, 0.99))
    assert (usual["classes"], usual["audited"]) == (["barley", "oats", "wheat"], 100)
    assert usual["decided"][1] < wider["shares"]["low"][1] < usual["shares"]["low"][1] < 1 / 3
    assert wider["shares"]["high"][1] > 1 / 3
    assert sum(usual["shares"]["value"]) == pytest.approx(1)
    assert "99% intervals" in wider["method"]
    pd.read_csv("rows.csv")[1:].to_csv("rows.csv", index=False)
    assert "has changed since it was drawn" in refusal("--decision gpt --audit truth")


def test_a_table_keeps_odd_names_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    said = np.resize(["R&D_1", "a|b", "R&D_1", "a|b", "No idea, sorry", None], 60)
    truth = np.where(np.arange(60) % 5 == 0, np.resize(["R&D_1", "a|b"], 60), None)
    pd.DataFrame({"n": range(60), "gpt": said, "truth": truth}).to_csv("rows.csv", index=False)
    text = check("--decision gpt --audit truth --table shares.tex").stdout
    assert "66.7% of the labels in 'gpt' are right" in text
    assert "| a\\|b " in text
    assert "name no class count as wrong: 10" in text
    assert "\nR\\&D\\_1 & 33.3 & 50.0 (" in Path("shares.tex").read_text()
    assert check("--decision gpt --audit truth --min-accuracy 0.8").exit_code == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--audit truth", "--decision COL"),
        ("--decision gpt --audit gpt", "the same column"),
        ("--decision gpt --audit soil", "No label in 'gpt' is one of"),
        ("--decision gpt --label truth", "--label is for scores"),
        ("--decision gpt --level 95", "between 0 and 1"),
        ("--decision gpt --out rows.csv", "is no sheet"),
        ("rows.csv", "with --label"),
    ],
)
def test_what_cannot_be_audited_is_refused(rows, options, message):
    assert message in refusal(options)
