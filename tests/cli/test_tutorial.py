"""The demo, and the labelling tutorial's commands as they are printed."""

import csv
import json
import re
from pathlib import Path

import openpyxl
from typer.testing import CliRunner

from fieldwise.cli import app

TUTORIAL = Path(__file__).parents[2] / "docs" / "labelling-tutorial.md"
OUT = Path("fieldwise-demo")


def do(command):
    result = CliRunner().invoke(app, command.split()[1:], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout, json.loads((OUT / "summary.json").read_bytes())


def lines(path):
    return list(csv.reader(path.read_text().splitlines()))


def filled_sheet():
    """As the tutorial's formula does it: look column B up in the field's A, and put its B in column C."""
    digits = {line[0]: line[1] for line in lines(OUT / "field.csv")}
    return [[*line[:2], digits[line[1]], *line[3:]] for line in lines(OUT / "to_label.csv")]


def test_the_tutorial_s_two_rounds(tmp_path, monkeypatch):
    demo, first_round, second_round, predict = re.findall(r"```sh\n(.*)\n```", TUTORIAL.read_text(encoding="utf-8"))
    monkeypatch.chdir(tmp_path)
    printed, start = do(demo)
    assert re.search(r"Frozen accuracy .*\nAdapted accuracy .*\nForecast accuracy .*90% interval", printed)
    assert start["truth"]["frozen_accuracy"] > 0.65
    monkeypatch.setattr(
        "fieldwise.jobs.table.round.write_report", lambda path, findings: path.write_text("drawn once above")
    )
    assert do(demo) == (printed, start)

    (OUT / "to_label.csv").write_text("".join(",".join(line) + "\r\n" for line in filled_sheet()), newline="")
    assert "from 20 audit rows" in do(first_round)[0]

    book = openpyxl.Workbook()
    for line in filled_sheet():
        book.active.append([float(cell) if cell[:1].isdigit() else cell for cell in line])
    book.save("round-2.xlsx")
    end = do(second_round)[1]
    assert (end["rows"]["answered"], end["forecast"]["audited"]) == (100, 40)
    assert end["truth"]["accuracy"] > start["truth"]["accuracy"]
    assert any("90%" in step for step in end["next_steps"])

    do(predict)
    assert len(lines(Path("later.csv"))) == 1 + 1767


def test_the_demo_keeps_a_file_that_is_not_its_own(tmp_path):
    (tmp_path / "field.csv").write_text("mine")
    result = CliRunner().invoke(app, ["demo", "--out", str(tmp_path)])
    assert (result.exit_code, [path.read_text() for path in tmp_path.iterdir()]) == (2, ["mine"])
