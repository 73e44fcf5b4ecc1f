"""`fieldwise equalize` on files as people save them."""

from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from fieldwise.cli import app
from fieldwise.signals import transmit
from fieldwise.tables import read_table

RESPONSE = [0.05, 0.6, 0.25, 0.1]
SENT = np.random.default_rng(0).integers(4, size=2000)
RECEIVED = transmit(SENT, 4, RESPONSE, snr_db=30, random_state=0)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("samples.txt", RECEIVED)


def invoke(line):
    return CliRunner().invoke(app, ["equalize", *line.split()])


@pytest.mark.parametrize(
    "line",
    [
        "samples.txt",
        "samples.npy --levels 4 --rule rls",
        "scope.csv --column volts",
        "samples.txt --pulse pulse.txt --rule lucky",
        "late.txt --training numbers.txt",
        "late.txt --training amplitudes.txt --levels 4",
    ],
)
def test_it_prints_the_symbols_alone(line):
    np.save("samples.npy", RECEIVED)
    np.savetxt("scope.csv", np.c_[np.arange(2000), RECEIVED], "%g", ";", header="t;volts", comments="")
    np.savetxt("late.txt", np.append([0, 0, 0], RECEIVED))
    np.savetxt("pulse.txt", RESPONSE)
    np.savetxt("numbers.txt", SENT[:60], "%d")
    np.savetxt("amplitudes.txt", 2 * SENT[:60] - 3, "%d")
    result = invoke(line)
    assert result.stdout.split() == SENT.astype(str).tolist()
    assert result.stderr == "2,000 symbols on 4 levels. Locked throughout.\n"


def test_a_loss_of_lock_is_marked_and_the_eyes_are_drawn():
    np.savetxt("samples.txt", np.where(np.arange(2000) // 256 == 4, 0, RECEIVED))
    np.savetxt("pulse.txt", RESPONSE)
    result = invoke("samples.txt --levels 4 --pulse pulse.txt --out symbols.csv --eye eye.png")
    assert result.stdout == "" and "do not trust symbols 1,025 to 1,280." in result.stderr
    table = read_table("symbols.csv")
    assert table.names == ["symbol", "value", "locked"]
    assert table.text("locked").to_pylist() == ["true"] * 1024 + ["false"] * 256 + ["true"] * 720
    assert Path("eye.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("count", [100, 300, 3000])
def test_noise_gives_no_symbols(count):
    np.savetxt("noise.txt", np.random.default_rng(0).normal(size=count))
    result = invoke("noise.txt --out symbols.csv")
    assert result.exit_code == 2 and "never locked" in result.stderr
    assert not Path("symbols.csv").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("samples.txt --out samples.txt", "is an input"),
        ("samples.txt --eye eye.doc", ".png"),
        ("samples.txt --taps 10", "odd"),
        ("samples.txt --training samples.txt", "evenly spaced"),
        ("samples.txt --training a --pulse b", "not both"),
        ("gap.txt", "number 2 is missing"),
        ("text.npy", "real numbers"),
        ("nothing.txt", "nothing.txt"),
    ],
)
def test_a_mistake_ends_in_one_line(line, message):
    Path("gap.txt").write_text("1\nn/a\n-1\n")
    Path("text.npy").write_text("1 2 3")
    result = invoke(line)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr
