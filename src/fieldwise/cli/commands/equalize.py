"""Recover the symbols from a signal that a channel has smeared."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fieldwise.cli.outputs import refuse_overwrite
from fieldwise.errors import InputError

if TYPE_CHECKING:
    from fieldwise.core.arrays import Array

_PICTURES = (".png", ".svg", ".pdf")
_SPANS_SHOWN = 5
_SCALED_ON = 10_000


class Rule(StrEnum):
    lms = "lms"
    lucky = "lucky"
    rls = "rls"
    fixed = "fixed"


def _file(help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="FILE", help=help)


def command(
    file: Annotated[Path, typer.Argument(help="The samples, one a symbol: a list of numbers, a table or a .npy file.")],
    column: Annotated[str | None, typer.Option(metavar="COL", help="The column of samples, in a table.")] = None,
    levels: Annotated[
        int | None, typer.Option(metavar="N", min=2, max=16, help="The number of levels. By default it is found.")
    ] = None,
    training: Annotated[Path | None, _file("The symbols that the transmission is known to begin with.")] = None,
    pulse: Annotated[Path | None, _file("The samples that arrived after a lone test pulse.")] = None,
    rule: Annotated[Rule, typer.Option(case_sensitive=False, help="How the taps follow the channel.")] = Rule.lms,
    taps: Annotated[int, typer.Option(metavar="N", help="The filter's length, an odd number.")] = 31,
    out: Annotated[Path | None, _file("Write a CSV of symbol, value and locked, and print nothing.")] = None,
    eye: Annotated[Path | None, _file("Draw eye diagrams before and after, as PNG, SVG or PDF.")] = None,
) -> None:
    """Recover the symbols from a signal that a channel has smeared.

    Prints one symbol a line, numbered from 0 at the lowest level. With neither --training nor --pulse, the
    equalizer finds its first taps from the samples alone.
    """
    import numpy as np

    from fieldwise.atomic import replacing
    from fieldwise.signals.equalizer import Equalizer, count_levels
    from fieldwise.signals.equalizer.levels import number_symbols
    from fieldwise.signals.equalizer.rules import WINDOW
    from fieldwise.tables import write_csv

    if training and pulse:
        raise InputError("Give --training or --pulse, not both.")
    if eye and (eye.suffix.lower() not in _PICTURES or (out and out.resolve() == eye.resolve())):
        raise InputError(f"--eye takes a file of its own that ends in {', '.join(_PICTURES)}.")
    for path in filter(None, (out, eye)):
        refuse_overwrite(path, [file, training, pulse])
    Equalizer(taps=taps)  # refuses a wrong length before a long file is read

    samples = _read(file, column)
    known = np.full(len(samples), -1)
    if training:
        sent, levels = number_symbols(_read(training), levels)
        equalizer = Equalizer(levels, taps, rule.value).train(samples, sent)
        known[equalizer.delay :][: len(sent)] = sent[: len(samples) - equalizer.delay]
    else:
        equalizer = Equalizer(levels or count_levels(samples, taps), taps, rule.value)
        equalizer = (
            equalizer.preset(_to_scale(_read(pulse), samples, equalizer.levels, taps))
            if pulse
            else equalizer.acquire(samples)
        )
    result = equalizer.process(samples, known, final=True)
    locked = np.ones(len(samples), bool)
    for start, stop in equalizer.lost:  # trouble may begin or end inside a window that passes
        locked[max(start - WINDOW, 0) : stop + WINDOW] = False

    if eye:
        from fieldwise.report.eye import eye_diagrams

        with replacing(eye) as scratch:
            eye_diagrams(samples, result.values).savefig(scratch, dpi=110)
    if not locked.any():
        raise InputError(
            f"The equalizer never locked on {equalizer.levels} levels, so there are no symbols. Check that there is "
            "one sample a symbol, or try --levels, more --taps, or --training on a longer run of random symbols."
        )
    sent_part = slice(equalizer.delay, None)
    symbols, values = result.symbols[sent_part], result.values[sent_part]
    if out:
        write_csv(out, {"symbol": symbols, "value": values.round(6), "locked": locked[sent_part]})
    else:
        print("\n".join(map(str, symbols.tolist())))
    print(f"{len(symbols):,} symbols on {equalizer.levels} levels. {_losses(locked[sent_part])}", file=sys.stderr)


def _read(path: Path, column: str | None = None) -> "Array":
    """The numbers in a file, with none missing."""
    import numpy as np

    from fieldwise.tables import read_numbers, read_table

    if path.suffix.lower() == ".npy":
        try:
            numbers = np.load(path).squeeze().astype(np.float64, casting="same_kind")
        except (ValueError, TypeError, EOFError, AttributeError) as error:
            raise InputError(f"{path} does not hold an array of real numbers.") from error
    elif column or path.suffix.lower() in (".parquet", ".xlsx", ".xls", ".ods"):
        table = read_table(path, expect=[column] if column else [])
        if not column and len(table.names) > 1:
            raise InputError(f"{path} has {len(table.names)} columns. Name the one with the samples in --column.")
        numbers = table.numbers(column or table.names[0], "Mend that cell.")
    else:
        try:
            numbers = read_numbers(path)
        except InputError as error:
            raise InputError(f"{error} If the samples are in a table, give --column.") from error
    if numbers.ndim != 1:
        raise InputError(f"{path} holds an array of shape {numbers.shape}. Save one series of samples.")
    if not np.isfinite(numbers).all():
        place = np.isfinite(numbers).argmin() + 1
        raise InputError(f"{path}: number {place} is missing or infinite. Put 0 in its place to keep the timing.")
    return numbers


def _to_scale(pulse: "Array", samples: "Array", levels: int, taps: int) -> "Array":
    """The pulse as it is, or scaled to the signal's power if that fits better, as when levels are 1, 3, 5..."""
    import numpy as np

    from fieldwise.signals.equalizer import Equalizer
    from fieldwise.signals.equalizer.levels import mean_power, misses

    values = Equalizer(levels, taps, "fixed").preset(pulse).process(samples[:_SCALED_ON], final=True).values
    scale = np.sqrt(np.mean(values**2) / mean_power(levels)) or 1.0
    return pulse * min(1.0, scale, key=lambda scale: misses(values / scale, levels).mean())


def _losses(locked: "Array") -> str:
    import numpy as np

    edges = np.flatnonzero(np.diff(locked, prepend=True, append=True)).reshape(-1, 2)
    if not len(edges):
        return "Locked throughout."
    spans = ", ".join(f"{start + 1:,} to {stop:,}" for start, stop in edges[:_SPANS_SHOWN])
    more = f" and {len(edges) - _SPANS_SHOWN:,} more spans" if len(edges) > _SPANS_SHOWN else ""
    return f"Lock was lost: do not trust symbols {spans}{more}."
