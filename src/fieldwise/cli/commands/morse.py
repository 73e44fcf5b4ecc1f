"""Read Morse code."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fieldwise.errors import InputError

_AUDIO_SIGNATURES = (b"RIFF", b"RF64", b"fLaC", b"OggS", b"FORM", b"ID3")
_AUDIO_SUFFIXES = {".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".au", ".caf", ".m4a", ".aac", ".wma"}


class Method(StrEnum):
    hmm = "hmm"
    maude = "maude"
    maude_variance = "maude-variance"
    fixed = "fixed"


def command(
    file: Annotated[
        Path,
        typer.Argument(
            help="Audio (WAV, FLAC, Ogg, MP3), or text with the milliseconds of each mark and space, a mark first."
        ),
    ],
    tone: Annotated[
        float | None, typer.Option(metavar="HZ", help="Read the station near this pitch, not the strongest.")
    ] = None,
    method: Annotated[
        Method, typer.Option(case_sensitive=False, help="A hidden Markov model, Gold's MAUDE, or fixed thresholds.")
    ] = Method.hmm,
    language: Annotated[bool, typer.Option(help="Let English settle doubts in words that look English.")] = True,
) -> None:
    """Read International Morse from audio or from key timings.

    Finds the tone and the speed, and prints the text alone. Silence and noise print nothing.
    """
    from fieldwise.signals import morse
    from fieldwise.tables import read_numbers
    from fieldwise.tables.text import signature

    if file.suffix.lower() in _AUDIO_SUFFIXES or signature(file).startswith(_AUDIO_SIGNATURES):
        durations = morse.listen_to_file(file, tone)
    elif tone is not None:
        raise InputError(f"--tone is for audio, and {file} is not an audio file.")
    else:
        durations = read_numbers(file, rows=True)
    if text := morse.decode(durations, method, language):
        print(text)
