"""Simulated channels, as responses to one pulse sampled once a symbol."""

import numpy as np
import scipy
from numpy.typing import ArrayLike

from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.signals.equalizer.levels import amplitudes


def peak_distortion(response: ArrayLike) -> float:
    """The most that the other symbols can add to one, as a share of its own height. Below 1 a binary eye is open.

    >>> round(peak_distortion([0.1, 1, -0.2]), 3)
    0.3
    """
    heights = np.abs(response)
    return float(heights.sum() / heights.max() - 1)


def transmit(
    symbols: ArrayLike,
    levels: int,
    response: ArrayLike,
    *,
    drift_to: ArrayLike | None = None,
    snr_db: float = np.inf,
    random_state: int | np.random.Generator | None = None,
) -> Array:
    """What arrives when `symbols` go through a channel. Sample k holds the peak of symbol k.

    With `drift_to`, the response turns steadily into that one by the last symbol. `snr_db` is the received
    power over that of the white noise.

    >>> transmit([1, 1, 0], 2, [0.1, 1, -0.2])
    array([ 1.1,  0.7, -1.2])
    """
    sent, first = amplitudes(np.asarray(symbols), levels), np.asarray(response, dtype=np.float64)
    peak = int(np.abs(first).argmax())
    received = np.convolve(sent, first)[peak : peak + len(sent)]
    if drift_to is not None:
        last = np.asarray(drift_to, dtype=np.float64)
        if last.shape != first.shape:
            raise InputError(f"drift_to has {last.size} samples but the response has {first.size}. Pad one with zeros.")
        received += np.linspace(0, 1, len(sent)) * np.convolve(sent, last - first)[peak : peak + len(sent)]
    noise = np.sqrt(np.mean(received**2)) * 10 ** (-snr_db / 20)
    return received + np.random.default_rng(random_state).normal(0, noise, len(sent))


def line_response(
    hz: ArrayLike,
    loss_db: ArrayLike,
    delay_ms: ArrayLike,
    *,
    baud: float = 2400,
    carrier_hz: float = 2400,
    vestige_hz: float = 400,
    length: int = 64,
) -> Array:
    """The response of a telephone line, given by its loss and envelope delay, to a vestigial-sideband modem.

    The lower sideband is sent, with cosine edges `vestige_hz` to either side of the carrier and of half the symbol
    rate below it. The receiver takes the carrier phase and the sampling instant that give the highest peak.

    >>> round(peak_distortion(line_response([0, 4000], loss_db=[3, 3], delay_ms=[0, 0])), 3)
    0.0
    """
    hz, loss_db, delay_ms = np.array([hz, loss_db, delay_ms])[:, np.argsort(hz, kind="stable")]
    oversampling, n_symbols = 32, 8 * length
    offset = np.fft.fftfreq(oversampling * n_symbols, 1 / (oversampling * baud))
    order = np.argsort(offset)
    on_line = carrier_hz + offset
    phase = np.empty_like(offset)
    delay = np.interp(on_line[order], hz, delay_ms) / 1000
    phase[order] = -2 * np.pi * scipy.integrate.cumulative_trapezoid(delay, offset[order], initial=0)
    inside = np.minimum(-offset, offset + baud / 2) / vestige_hz
    shape = (1 + np.sin(np.pi / 2 * np.clip(inside, -1, 1))) / 2
    gain = 10 ** (-np.interp(on_line, hz, loss_db) / 20)
    pulse = np.fft.ifft(shape * gain * np.exp(1j * phase))
    peak = int(np.abs(pulse).argmax())
    return (np.roll(pulse, length // 2 * oversampling - peak)[::oversampling][:length] / pulse[peak]).real
