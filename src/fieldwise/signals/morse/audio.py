"""Turn audio of any length into the durations of its marks and spaces, a few stretches at a time."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import map_in_order
from fieldwise.errors import InputError
from fieldwise.signals.morse.receiver import find_marks
from fieldwise.signals.morse.tone import LOWEST_TONE, baseband, highest_tone

LOWEST_RATE, HIGHEST_RATE = 1_000, 768_000
MAX_CHANNELS = 16
_BLOCK_SECONDS = 8
_BLOCKS_IN_A_STRETCH = 5  # of which the last is also the first of the next stretch
_SHORTEST_SECONDS = 0.05


def listen(samples: ArrayLike, rate: float, tone: float | None = None) -> Array:
    """The durations of the marks and spaces in audio, in milliseconds. Silence and noise give none.

    `samples` holds `rate` values a second, with a column for each channel if there are several. The strongest keyed
    tone is followed, or else the one within 50 Hz of `tone`.

    >>> from fieldwise.signals.morse import sound
    >>> listen(sound([100, 100, 300, 300, 100], rate=8000), 8000).round(-2).tolist()
    [100.0, 100.0, 300.0, 300.0, 100.0]
    """
    audio = np.asarray(samples)
    if audio.ndim not in (1, 2) or audio.dtype.kind not in "iuf":
        raise InputError("Give the samples as real numbers, in one column for each channel.")
    audio = audio[:, None] if audio.ndim == 1 else audio
    _check(rate, audio.shape[1], tone)
    size = round(_BLOCK_SECONDS * rate)
    return _durations((audio[start : start + size] for start in range(0, len(audio), size)), rate, tone)


def listen_to_file(path: str | os.PathLike[str], tone: float | None = None) -> Array:
    """`listen` to a WAV, FLAC, Ogg or MP3 file, of which about a minute for each thread is in memory at a time."""
    try:
        import soundfile
    except ImportError:
        raise InputError("Reading audio needs soundfile. Install it with: pip install 'fieldwise[audio]'") from None

    class Stream(soundfile.SoundFile):
        def seekable(self) -> bool:
            return False  # or soundfile seeks after every read, which makes an MP3 decoder lose its place

    try:
        with Path(path).open("rb") as raw, Stream(raw) as file:
            _check(file.samplerate, file.channels, tone)
            return _durations(_blocks(file), file.samplerate, tone)
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path} cannot be read as audio: {error.error_string} Save it as WAV, FLAC or Ogg.") from None


def _blocks(file: Any) -> Iterator[Array]:
    # SoundFile.blocks trusts the length in the header, and pads a recording that was cut short with stale samples.
    while len(block := file.read(_BLOCK_SECONDS * file.samplerate, dtype="float32", always_2d=True)):
        yield block


def _check(rate: float, n_channels: int, tone: float | None) -> None:
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise InputError(f"The sample rate is {rate:g} Hz. It must be from {LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz.")
    if not 1 <= n_channels <= MAX_CHANNELS:
        raise InputError(f"The audio has {n_channels} channels. Give at most {MAX_CHANNELS}, one in each column.")
    if tone is not None and not LOWEST_TONE <= tone <= highest_tone(rate):
        raise InputError(
            f"The tone must be from {LOWEST_TONE:g} to {highest_tone(rate):g} Hz for this audio, not {tone:g}."
        )


def _durations(blocks: Iterable[Array], rate: float, tone: float | None) -> Array:
    """Find the marks in overlapping stretches, and pass from each to the next in the middle of a space."""

    def heard(stretch: tuple[int, int, Array]) -> tuple[int, Array]:
        start, fresh, samples = stretch
        return fresh, _marks(samples, rate, tone) + start / rate

    settled: list[Array] = []
    latest = np.empty((0, 2))
    for fresh, marks in map_in_order(heard, _stretches(blocks)):
        if fresh > 0:
            seam = _seam(
                np.r_[latest, marks], fresh / rate - 0.75 * _BLOCK_SECONDS, fresh / rate - 0.25 * _BLOCK_SECONDS
            )
            settled.append(latest[latest[:, 0] < seam])
            marks = marks[marks[:, 0] > settled[-1][:, 1].max(initial=seam)]
        latest = marks
    return 1000 * np.diff(np.concatenate([*settled, latest]).ravel())


def _stretches(blocks: Iterable[Array]) -> Iterator[tuple[int, int, Array]]:
    """Each stretch's first sample, its first sample that no earlier stretch had, and its samples."""
    held: deque[Array] = deque(maxlen=_BLOCKS_IN_A_STRETCH)
    read = given = unheard = 0
    for block in chain(blocks, [None]):
        if block is not None:
            held.append(block)
            read, unheard = read + len(block), unheard + 1
        if unheard == _BLOCKS_IN_A_STRETCH - (given > 0) or (block is None and unheard):
            yield read - sum(map(len, held)), given, np.concatenate(held)
            given, unheard = read, 0


def _marks(samples: Array, rate: float, tone: float | None) -> Array:
    if not np.isfinite(samples).all():
        raise InputError("The audio holds samples that are not finite numbers. Save it again as 16-bit WAV.")
    lowest, highest = samples.min(axis=0).astype(float), samples.max(axis=0).astype(float)
    if len(samples) < _SHORTEST_SECONDS * rate or np.all(lowest == highest):
        return np.empty((0, 2))
    scaled = ((samples - samples.mean(axis=0, dtype=float)) / (highest - lowest).max()).astype(np.float32)
    return find_marks(*baseband(scaled, rate, tone))


def _seam(marks: Array, earliest: float, latest: float) -> float:
    """The moment between these two that lies farthest from every mark."""
    moments = np.linspace(earliest, latest, 801)[:, None]
    clearance = np.maximum(marks[:, 0] - moments, moments - marks[:, 1]).min(axis=1, initial=np.inf)
    return float(moments[clearance.argmax(), 0])
