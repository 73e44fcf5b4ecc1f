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
        "samples.txt --pulse small_pulse.txt",
        "late.txt --training numbers.txt",
        "late.txt --training amplitudes.txt --levels 4",
    ],
)
def test_it_prints_the_symbols_alone(line):
    np.save("samples.npy", RECEIVED)
    np.savetxt("scope.csv", np.c_[np.arange(2000), RECEIVED], "%g", ";", header="t;volts", comments="")
    np.savetxt("late.txt", np.append([0, 0, 0], RECEIVED))
    np.savetxt("pulse.txt", RESPONSE)
    np.savetxt("small_pulse.txt", np.divide(RESPONSE, 3))
    np.savetxt("numbers.txt", SENT[:60], "%d")
    np.savetxt("amplitudes.txt", 2 * SENT[:60] - 3, "%d")
    result = invoke(line)
    assert result.stdout.split() == SENT.astype(str).tolist()
    assert result.stderr == "2,000 symbols on 4 levels. Locked throughout.\n"


def test_a_loss_of_lock_is_marked_and_the_eyes_are_drawn():
    np.savetxt("samples.txt", np.where(np.arange(2000) // 256 == 4, 0, RECEIVED))
    np.savetxt("pulse.txt", RESPONSE)
    result = invoke("samples.txt --levels 4 --pulse pulse.txt --out symbols.csv --eye eye.png")
    assert result.stdout == "" and "do not trust symbols 769 to 1,536." in result.stderr
    table = read_table("symbols.csv")
    assert table.names == ["symbol", "value", "locked"]
    assert table.text("locked").to_pylist() == ["true"] * 768 + ["false"] * 768 + ["true"] * 464
    assert Path("eye.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("quiet", [500, 5000])
def test_a_quiet_lead_in_is_no_level(quiet):
    np.savetxt("samples.txt", np.append(np.random.default_rng(0).normal(0, 0.01, quiet), RECEIVED))
    result = invoke("samples.txt")
    assert "4 levels. Lock was lost: do not trust symbols 1 to" in result.stderr
    assert result.stdout.split()[-1700:] == SENT[-1700:].astype(str).tolist()


def test_a_jump_of_the_channel_is_no_extra_levels():
    np.savetxt("samples.txt", np.append(RECEIVED, transmit(SENT, 4, [0.2, 1.2, -0.5])))
    assert "4 levels. Lock was lost" in invoke("samples.txt --out symbols.csv").stderr
    table = read_table("symbols.csv")
    locked = np.array(table.text("locked").to_pylist()) == "true"
    assert locked.sum() > 1500 and (table.numbers("symbol") == np.tile(SENT, 2))[locked].all()


@pytest.mark.parametrize("samples", [np.repeat(RECEIVED, 2), np.c_[np.arange(2000) / 100, RECEIVED]])
def test_oversampling_and_a_column_of_times_are_refused(samples):
    np.savetxt("samples.txt", samples)
    result = invoke("samples.txt")
    assert (result.exit_code, result.stdout) == (2, "") and "one sample a symbol" in result.stderr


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
