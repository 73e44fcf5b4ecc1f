"""`fieldwise morse` prints the text alone, or one line about what is wrong."""

import sys
from typing import get_args

import numpy as np
import pytest
from typer.testing import CliRunner

from fieldwise.cli import app
from fieldwise.cli.papers import Method
from fieldwise.signals.morse import METHODS, Operator, sound

TEXT = "CQ DE W1AW"
KEYING = Operator(12).send(TEXT).astype(int)


def morse(*arguments, typed=None):
    return CliRunner().invoke(app, ["morse", *map(str, arguments)], input=typed)


def refusal(result):
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    return result.stderr


@pytest.fixture
def soundfile():
    return pytest.importorskip("soundfile")


@pytest.mark.parametrize("name", ["a.wav", "a.FLAC", "a.ogg", "a.mp3"])
def test_audio_formats(tmp_path, soundfile, name, capfd):
    if name[2:].upper() not in soundfile.available_formats():
        pytest.skip("this libsndfile lacks the format")
    soundfile.write(tmp_path / name, np.tile(sound(KEYING, 11025, snr=10, seed=0)[:, None], 2), 11025)
    result = morse(tmp_path / name)
    assert (result.stdout, result.stderr, capfd.readouterr().err) == (TEXT + "\n", "", "")


def test_audio_without_its_suffix_and_cut_short(tmp_path, soundfile):
    soundfile.write(tmp_path / "whole.wav", np.r_[sound(KEYING), np.zeros(80_000)], 8000)
    (tmp_path / "recording").write_bytes((tmp_path / "whole.wav").read_bytes()[:-150_001])
    assert morse(tmp_path / "recording").stdout == TEXT + "\n"


@pytest.mark.parametrize("samples", [np.zeros(0), np.zeros(16_000), np.random.default_rng(0).normal(0, 0.1, 40_000)])
def test_silence_and_noise_print_nothing(tmp_path, soundfile, samples):
    soundfile.write(tmp_path / "a.wav", samples, 8000)
    result = morse(tmp_path / "a.wav")
    assert (result.exit_code, result.output) == (0, "")


@pytest.mark.parametrize("parting", ["\n", "\r\n", " ", ",", ", ", "\t", ";"])
def test_durations_in_text(tmp_path, parting):
    (tmp_path / "keying.txt").write_bytes(parting.join(map(str, KEYING)).encode("utf-8-sig"))
    assert morse(tmp_path / "keying.txt").stdout == TEXT + "\n"


def test_a_mark_and_its_space_on_each_line():
    pairs = "".join(f"{mark},{space}\n" for mark, space in np.r_[KEYING, 900].reshape(-1, 2))
    assert morse("-", typed="mark,space\n" + pairs).stdout == TEXT + "\n"
    assert morse("-", typed=pairs.replace(",", " ")).stdout == TEXT + "\n"
    assert "one number or two" in refusal(morse("-", typed=pairs))


def test_a_json_list():
    assert morse("-", typed=str(KEYING.tolist())).stdout == TEXT + "\n"


@pytest.mark.parametrize("method", METHODS)
def test_each_method_from_standard_input(method):
    assert morse("-", "--method", method, "--no-language", typed=" ".join(map(str, KEYING))).stdout == TEXT + "\n"


def test_the_command_offers_every_method():
    assert get_args(Method) == METHODS


def test_bad_files(tmp_path, soundfile):
    (tmp_path / "a.wav").write_text("not audio")
    (tmp_path / "a.txt").write_text("60\n60\ndah\n")
    assert "cannot be read as audio" in refusal(morse(tmp_path / "a.wav"))
    assert "line 3" in refusal(morse(tmp_path / "a.txt"))
    assert "--tone is for audio" in refusal(morse(tmp_path / "a.txt", "--tone", 600))
    assert "absent.wav" in refusal(morse(tmp_path / "absent.wav"))


def test_without_soundfile(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "soundfile", None)
    assert "fieldwise[audio]" in refusal(morse(tmp_path / "a.wav"))
