import numpy as np
import pytest
from typer.testing import CliRunner

from fieldwise.cli import app

NAMES = "$\\bad{$", "<b>"


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = np.random.default_rng(0).normal(size=(60, 2)) + np.arange(60)[:, None] % 2
    rows = [f"{i},{a:.3f},{b:.3f},{NAMES[i % 2]}" for i, (a, b) in enumerate(values)]
    (tmp_path / "pilot.csv").write_text("\n".join(["id,a,b,Kind", *rows, "60,1,1,"]))
    return lambda *words: CliRunner().invoke(app, ["plan", "pilot.csv", "--label", "kind", *words])


def test_it_answers_and_draws_and_may_replace_its_own_picture(invoke, tmp_path):
    mix = "--mix", f"{NAMES[0]}=80%", "--mix", "<B>=20%"
    result = invoke("--labels", "500", *mix, "--target-error", "0.01", "--alarm", "<b>", "--max-false-alarms", "0.1")
    assert result.exit_code == 0, result.output
    for words in ("With 500 labels", " 400 ", "No number of labels", "alarm above", "Left out 'id'", "no label (1)"):
        assert words in result.output
    first = (tmp_path / "plan.png").read_bytes()
    assert first.startswith(b"\x89PNG")
    assert invoke().exit_code == 0 and (tmp_path / "plan.png").read_bytes() != first


def test_svg_keeps_names_as_text(invoke, tmp_path):
    assert invoke("--out", "new/plan.SVG").exit_code == 0
    assert "<b>" not in (tmp_path / "new" / "plan.SVG").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--out", "photo.png"], "something other than a plan"),
        (["--out", "pilot.csv"], ".png or .svg"),
        (["--alarm", "<b>"], "together"),
        (["--mix", "half"], "CLASS=NUMBER"),
        (["--labels", "0"], "whole number"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(invoke, tmp_path, words, message):
    (tmp_path / "photo.png").write_bytes(b"mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = invoke(*words)
    assert result.exit_code == 2 and message in result.output
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
