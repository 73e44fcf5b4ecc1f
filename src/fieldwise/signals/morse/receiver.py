"""Find the marks in one stretch of a tone, learning the channel and the rhythm from the decisions made so far."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from fieldwise.core.arrays import Array
from fieldwise.signals.morse.rhythm import any_timing, heard_timing
from fieldwise.signals.morse.squelch import without_carriers, without_noise
from fieldwise.signals.morse.trellis import Channel, Marks, Timing, best_marks

_ROUNDS = 3
_FRAMES_IN_A_UNIT = 10
# However quiet the band, a dot is trusted only as if it had this much energy over the noise. Echoes, clicks and
# the traces of compression are then too faint to pass for marks.
_CLEAREST_DOT = 40.0


def find_marks(signal: Array, frame: float) -> Array:
    """The start and the end of each mark, in seconds. `signal` is the tone's complex amplitude in frames."""
    if not np.abs(signal).max() > 0:
        return np.empty((0, 2))
    signal = _retune(signal / np.abs(signal).max(), _frames(0.024, frame), frame)
    noise = _noise_beside(signal, frame)
    level, variance = _rough_level(signal, noise, frame)
    signal = _lock_phase(signal, level, variance, frame)

    pool = 2
    excess = np.maximum(level - 2.3 * np.sqrt(variance), 0)
    floor = excess**2 * _frames(0.03, frame) / _CLEAREST_DOT
    channel = Channel(signal, np.maximum(noise, floor), excess, (0.3 * excess) ** 2 + 2 * variance)
    marks = _search(channel, any_timing(frame * pool), pool)
    for _ in range(_ROUNDS):
        if not len(marks.starts):
            break
        pool = max(1, round(np.quantile(marks.units, 0.1) / _FRAMES_IN_A_UNIT))
        channel = _learn_channel(signal, noise, marks, frame)
        timing = heard_timing(Marks(*(values / pool for values in marks)), frame * pool)
        earlier, marks = marks, without_noise(_search(channel, timing, pool), channel, frame)
        if len(earlier.starts) == len(marks.starts) and np.all(np.abs(earlier.ends - marks.ends) < marks.units / 3):
            break
    marks = without_carriers(marks, channel, frame)
    return np.c_[marks.starts, marks.ends] * frame


def _search(channel: Channel, timing: Timing, pool: int) -> Marks:
    """Search in coarser frames, each of `pool` fine ones."""
    whole = len(channel.signal) // pool * pool
    signal, noise, level, level_variance = (values[:whole].reshape(-1, pool).mean(axis=1) for values in channel)
    marks = best_marks(Channel(signal, noise / pool, level, level_variance), timing)
    return Marks(*(values * pool for values in marks))


def _frames(seconds: float, frame: float) -> int:
    return max(1, round(seconds / frame))


def _mean(values: Array, size: int) -> Array:
    return ndimage.uniform_filter1d(values, size, mode="reflect")


def _retune(signal: Array, lag: int, frame: float, keyed: Array | float = 1.0) -> Array:
    """Take out what is left of the tone's frequency, as the turn of the phase over `lag` frames shows it."""
    smooth = _mean(signal * keyed, lag)
    turns = np.r_[np.zeros(min(lag, len(signal))), smooth[lag:] * smooth[:-lag].conj()]
    span = max(_frames(3.0, frame), 60 * lag)
    return signal * np.exp(-1j * np.cumsum(np.angle(_mean(_mean(turns, span), span)) / lag))


def _noise_beside(signal: Array, frame: float) -> Array:
    """The variance of a frame, from the frequencies on both sides of the tone. It follows static and gain control."""
    size = _frames(0.064, frame)
    window = np.hanning(size)
    pieces = sliding_window_view(np.pad(signal, size // 2), size)[:: size // 4]
    offsets = np.abs(fft.fftfreq(size, frame))
    power = np.abs(fft.fft(pieces * window)[:, (offsets > 35) & (offsets < 130)]) ** 2
    noise = np.median(power, axis=1) / (0.62 * (window**2).sum())
    usual = ndimage.median_filter(_mean(noise, 8), 121, mode="reflect")
    swell = _mean(noise, 16)
    usual = np.where(
        swell > 1.4 * usual, np.minimum(swell, 3 * ndimage.median_filter(noise, 17, mode="reflect")), usual
    )
    noise = np.where(noise > 2.5 * usual, 1.5 * ndimage.maximum_filter1d(noise, 3), usual)
    noise = np.interp(np.arange(len(signal)), np.arange(len(noise)) * (size // 4), noise) + 1e-7
    # A narrow filter leaves more noise on the tone than beside it.
    short = _frames(0.016, frame)
    quietest = np.quantile(np.abs(_mean(signal, short)) ** 2 * short / noise, 0.1) / 0.105
    return noise * max(1.0, quietest * np.interp(quietest, [3, 7], [0.35, 1.2]))


def _rough_level(signal: Array, noise: Array, frame: float) -> tuple[Array, Array]:
    """The envelope with its spaces filled in, and the variance that noise gives the envelope."""
    size = _frames(0.024, frame)
    envelope = np.abs(_mean(signal, size))
    level = ndimage.maximum_filter1d(ndimage.grey_closing(envelope, _frames(1.5, frame)), _frames(0.4, frame))
    return np.maximum(level, 0.1 * ndimage.maximum_filter1d(envelope, _frames(4.0, frame))), noise / size


def _lock_phase(signal: Array, level: Array, variance: Array, frame: float) -> Array:
    """Hold the phase still wherever the tone stands clear of the noise, so that chirp and flutter cost nothing."""
    size = _frames(0.016, frame)
    smooth = _mean(_mean(signal, size), size)
    clear = np.abs(smooth) > np.maximum(3.5 * np.sqrt(variance), 0.3 * level)
    turns = np.angle(smooth[1:] * smooth[:-1].conj()) * (clear[1:] & clear[:-1])
    return signal * np.exp(-1j * np.r_[0, np.cumsum(turns)])


def _learn_channel(signal: Array, noise: Array, marks: Marks, frame: float) -> Channel:
    """Measure the frequency and the level on the marks, and the noise between them."""
    frames = np.arange(len(signal))
    starts, ends, _ = marks
    keyed = np.searchsorted(starts, frames, side="right") > np.searchsorted(ends, frames, side="right")
    unit = max(2, round(np.median(marks.units)))
    signal = _retune(signal, max(unit, _frames(0.024, frame)), frame, keyed)

    size = min(max(2, round(0.75 * unit)), _frames(0.06, frame))
    quiet = ~ndimage.maximum_filter1d(keyed, size + 2) & (noise > 0.3 * np.quantile(noise, 0.8))
    if quiet.sum() > 4 * size:
        noise = noise * max(0.5, np.median((np.abs(_mean(signal, size)) ** 2 * size / noise)[quiet]) / np.log(2))

    middles, sums = (starts + ends) // 2, np.r_[0, np.cumsum(signal)]
    variances = noise[middles] / (ends - starts)
    amplitudes = np.sqrt(np.maximum(np.abs((sums[ends] - sums[starts]) / (ends - starts)) ** 2 - variances / 2, 1e-12))
    levels, spread = _follow_level(middles * frame, amplitudes, variances / 2, (ends - starts) / marks.units)
    level = np.interp(frames, middles, levels)
    floor = level**2 * np.interp(frames, middles, marks.units) / _CLEAREST_DOT
    return Channel(signal, np.maximum(noise, floor), level, 2 * (spread * level) ** 2)


def _follow_level(times: Array, amplitudes: Array, variances: Array, lengths: Array) -> tuple[Array, float]:
    """Smooth the marks' amplitudes over the time that predicts each best from the others. Also give the miss."""
    if len(times) < 4:
        return amplitudes, 0.2
    weights, apart = np.minimum(lengths, 3), np.abs(times[:, None] - times)
    np.fill_diagonal(apart, np.inf)
    apart -= apart.min(axis=1, keepdims=True)
    fits = []
    for seconds in (0.12, 0.35, 1.0, 4.0):
        near = np.exp(-apart / seconds) * weights
        total, mass = near @ amplitudes, near.sum(axis=1)
        miss = np.average((amplitudes - total / mass) ** 2, weights=weights)
        fits.append((miss, (total + weights * amplitudes) / (mass + weights)))
    miss, levels = min(fits, key=lambda fit: fit[0])
    excess = (miss - np.average(variances, weights=weights)) / np.average(levels**2, weights=weights)
    return levels, float(np.sqrt(np.clip(excess, 0.06**2, 0.3**2)))
