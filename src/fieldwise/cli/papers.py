"""The commands from the papers: their signal tools and their experiments."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fieldwise.cli.options import Encoding, Seed, given
from fieldwise.cli.terminal import Terminal

Method = Literal["hmm", "maude", "maude-variance", "fixed"]
Spaces = Literal["auto", "kept", "removed", "enciphered"]
EqualizerRule = Literal["lms", "lucky", "rls", "fixed"]
Format = Literal["png", "svg"]


def morse(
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
    ] = "hmm",
    language: Annotated[bool, typer.Option(help="Let English settle doubts in words that look English.")] = True,
    encoding: Encoding = None,
) -> None:
    """Read International Morse from audio or from key timings.

    Finds the tone and the speed, and prints the text alone. Silence and noise print nothing.
    """
    from fieldwise.jobs.signals import morse as job

    if text := job(file, tone, method, language, encoding):
        print(text)


def decipher(
    file: Annotated[Path, typer.Argument(help="The ciphertext, or - for standard input.")],
    corpus: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Text in the message's language, in place of English. May be repeated."),
    ] = None,
    spaces: Annotated[
        Spaces, typer.Option(case_sensitive=False, help="What became of the spaces between words.")
    ] = "auto",
    key: Annotated[bool, typer.Option("--key", help="Also show the key, on standard error.")] = False,
    encoding: Encoding = None,
    seed: Seed = 0,
) -> None:
    """Break a substitution cipher, and print the plain text."""
    from fieldwise.jobs.signals import decipher as job

    job(file, corpus or (), spaces, key, encoding, seed, Terminal())


def _file(help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="FILE", help=help)


def equalize(
    file: Annotated[Path, typer.Argument(help="The samples, one a symbol: a list of numbers, a table or a .npy file.")],
    column: Annotated[str | None, typer.Option(metavar="COL", help="The column of samples, in a table.")] = None,
    levels: Annotated[
        int | None, typer.Option(metavar="N", min=2, max=16, help="The number of levels. By default it is found.")
    ] = None,
    training: Annotated[Path | None, _file("The symbols that the transmission is known to begin with.")] = None,
    pulse: Annotated[Path | None, _file("The samples that arrived after a lone test pulse.")] = None,
    rule: Annotated[EqualizerRule, typer.Option(case_sensitive=False, help="How the taps follow the channel.")] = "lms",
    taps: Annotated[int, typer.Option(metavar="N", help="The filter's length, an odd number.")] = 31,
    out: Annotated[Path | None, _file("Write a CSV of symbol, value and locked, and print nothing.")] = None,
    eye: Annotated[Path | None, _file("Draw eye diagrams before and after, as PNG, SVG or PDF.")] = None,
    encoding: Encoding = None,
) -> None:
    """Recover the symbols from a signal that a channel has smeared.

    Prints one symbol a line, numbered from 0 at the lowest level. With neither --training nor --pulse, the
    equalizer finds its first taps from the samples alone.
    """
    arguments = given(locals())
    from fieldwise.jobs.signals import equalize as job

    job(**arguments, listener=Terminal())


def study(
    name: Annotated[str | None, typer.Argument(help="A study, or 'all'. Leave it out to list the studies.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the figures and tables.")] = Path("studies"),
    format: Annotated[Format, typer.Option(case_sensitive=False, help="The figures' format.")] = "png",
    quick: Annotated[bool, typer.Option("--quick", help="Use small samples in place of the papers' sizes.")] = False,
    option: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="An option of the study. May be repeated.")
    ] = None,
) -> None:
    """Repeat an experiment from the papers.

    Writes its figure, and a table of published against computed values.
    """
    from fieldwise.jobs.study import study as job

    for text in job(name, out, format, quick, option or (), Terminal()):
        print(text)
