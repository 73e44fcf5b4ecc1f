"""The signal tools on files: Morse code, ciphers and smeared symbols."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fieldwise import signals
from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.jobs import Listener
from fieldwise.jobs.folder import refuse_overwrite, writing_files
from fieldwise.tables import read_numbers, read_table, read_text, write_csv
from fieldwise.tables.text import signature

_AUDIO_SIGNATURES = (b"RIFF", b"RF64", b"fLaC", b"OggS", b"FORM", b"ID3")
_AUDIO_SUFFIXES = {".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".au", ".caf", ".m4a", ".aac", ".wma"}
_PICTURES = (".png", ".svg", ".pdf")
_FEW_LETTERS, _SPANS_SHOWN = 50, 5


def morse(file: Path, tone: float | None, method: str, language: bool, encoding: str | None) -> str:
    if file.suffix.lower() in _AUDIO_SUFFIXES or signature(file).startswith(_AUDIO_SIGNATURES):
        return signals.morse.decode(signals.morse.listen_to_file(file, tone), method, language)
    if tone is not None:
        raise InputError(f"--tone is for audio, and {file} is not an audio file.")
    return signals.morse.decode(read_numbers(file, rows=True, encoding=encoding), method, language)


def decipher(
    file: Path, corpus: Sequence[Path], spaces: str, key: bool, encoding: str | None, seed: int, listener: Listener
) -> None:
    ciphertext = read_text(file, encoding)
    language = signals.Language.learn("\n".join(read_text(path, encoding) for path in corpus)) if corpus else None
    found = signals.decipher(ciphertext, language, spaces=spaces, random_state=seed)
    listener.output(found.text.rstrip("\n") + "\n")
    if key:
        listener.note(" ".join(f"{symbol}={letter}" for symbol, letter in sorted(found.key.items())))
    if (n_letters := sum(map(str.isalpha, found.text))) < _FEW_LETTERS:
        listener.note(f"With only {n_letters} letters, other readings may fit as well as this one.")
    elif not found.readable:
        expected = "the corpus" if corpus else "English"
        listener.note(f"This does not read like {expected}. It may be another language or kind of cipher.")


def equalize(
    file: Path,
    listener: Listener,
    *,
    rule: str,
    taps: int,
    column: str | None = None,
    levels: int | None = None,
    training: Path | None = None,
    pulse: Path | None = None,
    out: Path | None = None,
    eye: Path | None = None,
    encoding: str | None = None,
) -> None:
    from fieldwise.signals.equalizer.recording import equalize_recording

    if training and pulse:
        raise InputError("Give --training or --pulse, not both.")
    if eye and (eye.suffix.lower() not in _PICTURES or (out and out.resolve() == eye.resolve())):
        raise InputError(f"--eye takes a file of its own that ends in {', '.join(_PICTURES)}.")
    for path in filter(None, (out, eye)):
        refuse_overwrite(path, [file, training, pulse])
    signals.Equalizer(taps=taps)  # refuses a wrong length before a long file is read
    samples = _read(file, encoding, column)
    starts = (_read(path, encoding) if path else None for path in (training, pulse))
    equalizer, result, locked = equalize_recording(samples, levels, taps, rule, *starts)
    symbols, values, locked = (each[equalizer.delay :] for each in (result.symbols, result.values, locked))
    files = [path for path in (out if locked.any() else None, eye) if path]  # the picture shows why it never locked
    with writing_files(files, [file, training, pulse], listener) as scratches:
        if out in files:
            write_csv(scratches[0], {"symbol": symbols, "value": values.round(6), "locked": locked})
        if eye:
            from fieldwise.report.eye import eye_diagrams

            eye_diagrams(samples, result.values).savefig(scratches[-1], dpi=110)
    if not locked.any():
        raise InputError(
            f"The equalizer never locked on {equalizer.levels} levels, so there are no symbols. Check that there is "
            "one sample a symbol, or try --levels, more --taps, or --training on a longer run of random symbols."
        )
    if not out:
        listener.output("\n".join(map(str, symbols.tolist())) + "\n")
    listener.note(f"{len(symbols):,} symbols on {equalizer.levels} levels. {_losses(locked)}")


def _read(path: Path, encoding: str | None, column: str | None = None) -> Array:
    """The numbers in a file, with none missing."""
    if path.suffix.lower() == ".npy":
        try:
            numbers = np.load(path).squeeze().astype(np.float64, casting="same_kind")
        except (ValueError, TypeError, EOFError, AttributeError) as error:
            raise InputError(f"{path} does not hold an array of real numbers.") from error
    elif column or path.suffix.lower() in (".parquet", ".xlsx", ".xls", ".ods"):
        table = read_table(path, expect=[column] if column else [], encoding=encoding)
        if not column and len(table.names) > 1:
            raise InputError(f"{path} has {len(table.names)} columns. Name the one with the samples in --column.")
        numbers = table.numbers(column or table.names[0], "Mend that cell.")
    else:
        try:
            numbers = read_numbers(path, encoding=encoding)
        except InputError as error:
            raise InputError(f"{error} If the samples are in a table, give --column.") from error
    if numbers.ndim != 1:
        raise InputError(f"{path} holds an array of shape {numbers.shape}. Save one series of samples.")
    if not np.isfinite(numbers).all():
        place = np.isfinite(numbers).argmin() + 1
        raise InputError(f"{path}: number {place} is missing or infinite. Put 0 in its place to keep the timing.")
    return numbers


def _losses(locked: Array) -> str:
    edges = np.flatnonzero(np.diff(locked, prepend=True, append=True)).reshape(-1, 2)
    if not len(edges):
        return "Locked throughout."
    spans = ", ".join(f"{start + 1:,} to {stop:,}" for start, stop in edges[:_SPANS_SHOWN])
    more = f" and {len(edges) - _SPANS_SHOWN:,} more spans" if len(edges) > _SPANS_SHOWN else ""
    return f"Lock was lost: do not trust symbols {spans}{more}."
