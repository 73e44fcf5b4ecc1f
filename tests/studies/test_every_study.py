"""Every study runs, and the command writes what it finds."""

import csv
import math
import os
import sys

import pytest
from typer.testing import CliRunner

from fieldwise import studies
from fieldwise.cli import app
from fieldwise.studies import _trials

TINY = '''"""A tiny study."""
from matplotlib.figure import Figure
from fieldwise.studies import Comparison, Study

def run(quick: bool = False, size: int | None = None) -> Study:
    return Study(Figure(figsize=(1, 1)), [Comparison("size", None, size or 1), Comparison("quick, or not", 0, quick)])
'''
NEEDY = '''"""A study that needs more."""
from fieldwise.studies import require

def run(quick=False):
    require("a_package_that_is_not_installed", "scenes")
'''


@pytest.mark.parametrize("name", studies.study_names())
def test_every_study_runs(name):
    try:
        study = studies.run_study(name, quick=True)
    except studies.Unavailable as error:
        pytest.skip(str(error))
    assert studies.describe(name).endswith(".")
    assert study.figure.axes
    study.figure.draw_without_rendering()
    assert study.table
    assert all(math.isfinite(row.computed) for row in study.table)


def test_trials_run_in_other_processes_and_keep_their_order(monkeypatch):
    monkeypatch.setattr(_trials, "thread_count", lambda: 2)
    trials = [(number, 2) for number in range(20)]
    powers, processes = zip(*_trials.run_trials(lambda a, b: (a**b, os.getpid()), trials, quick=False), strict=True)
    assert powers == tuple(number**2 for number in range(20))
    assert os.getpid() not in processes


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    """Run the command on two small studies in place of the real ones."""
    folder = tmp_path / "modules"
    folder.mkdir()
    (folder / "tiny_one.py").write_text(TINY)
    (folder / "needy.py").write_text(NEEDY)
    monkeypatch.setattr(studies, "__path__", [str(folder)])
    monkeypatch.setattr(studies, "__file__", str(folder / "__init__.py"))
    yield lambda *words: CliRunner().invoke(app, ["study", *words, "--out", str(tmp_path / "out")])
    for name in ("tiny_one", "needy"):
        sys.modules.pop(f"fieldwise.studies.{name}", None)


def test_with_no_name_it_lists_the_studies(invoke):
    assert invoke().output.splitlines() == ["needy     A study that needs more.", "tiny-one  A tiny study."]


@pytest.mark.parametrize(("format", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml")])
def test_it_writes_a_figure_and_a_table(invoke, tmp_path, format, start):
    assert invoke("tiny-one", "--format", format, "--option", "size=7", "--quick").exit_code == 0
    assert (tmp_path / "out" / f"tiny-one.{format}").read_bytes().startswith(start)
    rows = list(csv.reader((tmp_path / "out" / "tiny-one.csv").read_text().splitlines()))
    assert rows[1:] == [["size", "", "7", ""], ["quick, or not", "0", "1", ""]]


def test_all_skips_a_study_whose_extra_is_missing(invoke, tmp_path):
    result = invoke("all", "--option", "size=2")
    assert result.exit_code == 0
    assert "Skipped needy" in result.output and "fieldwise[scenes]" in result.output
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["tiny-one.csv", "tiny-one.png"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["needy"], "fieldwise[scenes]"),
        (["tiny"], "Choose from: all, needy, tiny-one"),
        (["tiny-one", "--option", "colour=red"], "'colour'"),
        (["tiny-one", "--option", "size"], "NAME=VALUE"),
        (["tiny-one", "--option", "size=big"], "'big'"),
    ],
)
def test_a_mistake_is_named(invoke, words, message):
    result = invoke(*words)
    assert result.exit_code == 2 and message in result.stderr
