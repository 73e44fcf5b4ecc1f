"""Find the keyed tone in a stretch of audio, follow it, and shift it to zero frequency."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import kernel

LOWEST_TONE = 90.0
TONE_TOLERANCE = 50.0
FRAME_SECONDS = 0.002

_SPECTRUM_SECONDS = 0.064
_POOLED = 4  # spectra, half overlapping, for each step of the track
_STEP_COST, _JUMP_COST = 2.5, 14.0
_RANGE = 1e-3  # what is this much weaker than the strongest tone counts as background


def highest_tone(rate: float) -> float:
    """The top of the search. Nearer to half the rate, noise and its own mirror image add up to false marks."""
    return min(rate / 2 - 150, 12_000)


def baseband(samples: Array, rate: float, tone: float | None = None) -> tuple[Array, float]:
    """The tone's complex amplitude in frames of about 2 ms, and the exact length of a frame in seconds.

    `samples` has one column a channel. The channel in which the tone is clearest is used, or else their sum.
    """
    channels = list(samples.T)
    if len(channels) > 1:
        alike = all(np.array_equal(channels[0], channel) for channel in channels[1:])
        channels = channels[:1] if alike else [samples.sum(axis=1), *channels]
    tracks = [_track(channel, rate, tone) for channel in channels]
    best = int(np.argmax([clearness for clearness, _, _ in tracks]))
    _, times, tones = tracks[best]
    hop = max(1, round(FRAME_SECONDS * rate))
    frame_tones = np.interp(np.arange(len(samples) // hop) * hop / rate, times, tones)
    return mix_down(np.ascontiguousarray(channels[best]), frame_tones / rate, hop), hop / rate


def _track(samples: Array, rate: float, tone: float | None) -> tuple[float, Array, Array]:
    """How clear the best path through the spectrogram is, with its times and frequencies."""
    size = fft.next_fast_len(round(_SPECTRUM_SECONDS * rate), real=True)
    hop = size // 2
    pieces = sliding_window_view(np.pad(samples, (0, size * _POOLED)), size)[::hop]
    pieces = pieces[: len(pieces) // _POOLED * _POOLED]
    frequencies = fft.rfftfreq(size, 1 / rate)
    wanted = (frequencies >= LOWEST_TONE) & (frequencies <= highest_tone(rate))
    frequencies = frequencies[wanted]
    amplitude = np.abs(fft.rfft(pieces * np.hanning(size).astype(np.float32))[:, wanted])

    # Hum and carriers never stop, so taking away each frequency's quiet level leaves what is keyed.
    quiet = np.quantile(amplitude[: max(1, (len(samples) - size) // hop)], 0.1, axis=0)
    power = (np.maximum(amplitude - quiet, 0) ** 2).reshape(-1, _POOLED, len(frequencies)).mean(axis=1)
    average = power.mean(axis=0)
    background = np.maximum(ndimage.median_filter(average, 21, mode="mirror"), np.median(average))
    background += 0.05 * quiet**2  # the noise that rides on a carrier is not keying either
    if tone is not None:
        near = np.abs(frequencies - tone) <= TONE_TOLERANCE
        frequencies, power, background, average = frequencies[near], power[:, near], background[near], average[near]
    scores = np.log1p(0.5 * power / (background + _RANGE * average.max() + 1e-30))
    scale = max(1.0, float(np.quantile(scores.max(axis=1), 0.8)) / 1.5)
    # The costs grow with the scores, so that a pause must be as long to leave a strong tone as a weak one.
    path = best_track(scores.astype(np.float64), scale * _STEP_COST, scale * _JUMP_COST)

    steps = np.arange(len(path))
    runs = np.split(frequencies[path], np.flatnonzero(np.abs(np.diff(path)) > 1) + 1)
    tones = np.concatenate([ndimage.gaussian_filter1d(run, 8, mode="nearest") for run in runs])
    times = ((steps + 0.5) * _POOLED + 0.5) * hop / rate
    return float(scores[steps, path].sum()), times, tones


@kernel
def best_track(scores: Array, step_cost: float, jump_cost: float) -> Array:
    """The column for each row that collects most score, when a move to a neighbour or farther has a cost."""
    n_rows, n_columns = scores.shape
    came_from = np.empty((n_rows, n_columns), dtype=np.int32)
    totals = np.zeros((2, n_columns))
    leader = 0
    for row in range(n_rows):
        old, new, next_leader = totals[row % 2], totals[1 - row % 2], 0
        for column in range(n_columns):
            source, total = leader, old[leader] - jump_cost
            for near in range(max(column - 1, 0), min(column + 2, n_columns)):
                if old[near] - step_cost * (near != column) > total:
                    source, total = near, old[near] - step_cost * (near != column)
            came_from[row, column], new[column] = source, total + scores[row, column]
            if new[column] > new[next_leader]:
                next_leader = column
        leader = next_leader
    path = np.empty(n_rows, dtype=np.int64)
    for row in range(n_rows - 1, -1, -1):
        path[row], leader = leader, came_from[row, leader]
    return path


@kernel
def mix_down(samples: Array, cycles: Array, hop: int) -> Array:
    """Turn each frame of `hop` samples back by its `cycles` a sample, and average under a triangle two frames wide."""
    frames = np.zeros(len(cycles) + 1, dtype=np.complex128)
    phasor = 1.0 + 0.0j
    for frame in range(len(cycles)):
        angle = -2 * np.pi * cycles[frame]
        turn, flat, rising = complex(np.cos(angle), np.sin(angle)), 0.0j, 0.0j
        for offset in range(hop):
            turned = samples[frame * hop + offset] * phasor
            flat += turned
            rising += turned * (offset / hop)
            phasor *= turn
        frames[frame] += (flat - rising) * (1 / hop)
        frames[frame + 1] += rising * (1 / hop)
    return frames
