"""`fieldwise export` with more rows and an audit from a file."""

from copy import copy

import numpy as np
import pytest
from typer.testing import CliRunner

from fieldwise.cli import app


@pytest.fixture
def export(model, orders, brief, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy(model).set_params(max_miss={"fraud": 0.1}).save("model.fieldwise")
    X, y = orders(3000, 3, drift=25)
    X.assign(truth=np.where(np.arange(3000) < 600, np.char.upper(y), "")).to_csv("more.csv", sep=";", index=False)
    X.drop(columns="age").to_csv("short.csv", index=False)
    return lambda options: CliRunner().invoke(app, f"export model.fieldwise --out a.onnx {options}".split())


def test_a_field_file_gives_more_rows_and_an_audit(export, orders):
    printed, frauds = export("--field more.csv --audit truth").stdout, sum(orders(3000, 3)[1][:600] == "fraud")
    assert "of 1,400 field rows that it did not learn from" in printed
    assert (
        f"Checked again for this file: with 90% confidence, at most 10% of “fraud” is missed. That rests on {frauds} "
        in printed
    )


def test_mistakes_are_named(export, tmp_path):
    mistakes = {
        "--audit truth": "give that file",
        "--field short.csv": "'age'",
        "--field more.csv --audit label": "'label'",
    }
    for options, message in mistakes.items():
        result = export(options)
        assert result.exit_code == 2 and message in result.stderr
    assert not (tmp_path / "a.onnx").exists()
