"""Three ways to open the eye before decisions can be trusted: test pulses, known symbols, or the data alone."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, ndimage, optimize

from fieldwise.core.arrays import Array, one_hot
from fieldwise.errors import InputError
from fieldwise.signals.equalizer.levels import LOCKED_MISS, MAX_LEVELS, amplitudes, mean_power, misses, nearest

MIN_BLIND = 100
_SAMPLES_A_TAP = 20  # with fewer, a filter can bend noise into any levels
_BLIND_SPANS = (4_000, 16_000, 1_000)  # short enough for a drifting channel; longer for a hard one; shorter for a fast
_LONGEST_DELAY = 512
_BLOCK = 32
_MOST_CORRELATION = 0.4


@dataclass(frozen=True)
class Start:
    """Taps to begin with, and the constant to take off the samples first."""

    taps: Array
    gain: float
    """Brings the samples to the levels' own power, and the right way up, so that step sizes have no units."""
    offset: float = 0.0


def solve_pulse(response: Array, n_taps: int, zero_forcing: bool) -> Array:
    """The taps that cancel a pulse's tails: exactly within their own span, or all of them in least squares.

    >>> solve_pulse(np.array([0.1, 1, -0.2]), 3, zero_forcing=True).round(6)
    array([-0.096154,  0.961538,  0.192308])
    """
    effects, wanted, span = _pulse_system(response, n_taps)
    rows = span if zero_forcing else slice(None)
    return linalg.lstsq(effects[rows], wanted[rows])[0]


def step_through_pulses(pulses: Array, n_taps: int, step: float) -> Array:
    """Lucky's preset: after each test pulse, every tap moves one step against the sign of the error at its place."""
    mean = pulses.mean(axis=0)
    peak = int(np.abs(mean).argmax())
    _, wanted, span = _pulse_system(mean, n_taps)
    taps = wanted[span] / mean[peak]
    for pulse in pulses:
        taps -= step / mean[peak] * np.sign((np.convolve(pulse, taps) - wanted)[span])
    return taps


def _pulse_system(response: Array, n_taps: int) -> tuple[Array, Array, slice]:
    """What each tap adds to the equalized pulse, the pulse that is wanted, and the part of it that the taps span."""
    peak = int(np.abs(response).argmax())
    effects = linalg.convolution_matrix(response, n_taps)
    return effects, one_hot(np.array(peak + n_taps // 2), len(effects)), slice(peak, peak + n_taps)


def fit_known(samples: Array, sent: Array, n_taps: int) -> tuple[Start, int]:
    """The least-squares taps for samples that begin with the amplitudes `sent`, and the channel's delay."""
    samples = samples[: len(sent) + _LONGEST_DELAY + n_taps]
    match = _correlation(samples - samples.mean(), sent - sent.mean())[len(sent) - 1 :]
    # A short pattern can match later data by chance, so the best few lags are told apart by how well they fit.
    lags = np.argsort(-np.abs(match[: min(_LONGEST_DELAY, max(len(samples) - len(sent) // 2, 1))]))[:8]
    n_fitted = _odd(min(n_taps, len(sent) // 3))
    windows = _windows(samples, n_fitted)
    fits = {int(lag): _least_squares(windows[lag : lag + len(sent)], sent[: len(windows) - lag]) for lag in lags}
    best = min(error for _, error in fits.values())
    delay = next(lag for lag, (_, error) in fits.items() if error <= 4 * best + 1e-6)
    return _padded(fits[delay][0], n_taps), delay


def fit_blind(samples: Array, choices: list[int], n_taps: int) -> tuple[Start, int]:
    """Taps from the samples alone, and the number of levels among `choices` that they bring out most sharply."""
    if len(samples) < MIN_BLIND:
        raise InputError(f"{len(samples)} samples are too few to learn from alone. Give {MIN_BLIND}, or a test pulse.")
    samples, found = _after_silence(samples), []
    for span in dict.fromkeys(min(span, len(samples)) for span in _BLIND_SPANS):
        if not np.ptp(samples[:span]):
            continue
        windows = _windows(samples[:span], _odd(min(n_taps, span // _SAMPLES_A_TAP)))
        basis = linalg.orth(windows - windows.mean(axis=0), rcond=1e-6) * np.sqrt(span)
        flat = _flatten(basis, samples[:span])
        miss, levels, sent = min((_settle(basis, flat, levels) for levels in choices), key=lambda fit: fit[:2])
        if not _looks_random(sent):
            continue
        # A blind filter may have found the symbols early, late or upside down. The channel's peak says which.
        match = _correlation(samples[:span] - samples[:span].mean(), sent)[(span - 1) // 2 :][:span]
        peak = int(np.abs(match).argmax())
        start, _ = _least_squares(windows, np.sign(match[peak]) * np.roll(sent, peak - span // 2))
        found.append((miss, _padded(start, n_taps), levels))
        if miss < LOCKED_MISS:
            break
    if not found:
        raise InputError(
            "The samples do not vary as random symbols do. Check that they are one series with one sample a symbol, "
            "or start from training symbols or a test pulse."
        )
    return min(found, key=lambda fit: fit[0])[1:]


def count_levels(samples: Array, taps: int = 31) -> int:
    """The number of levels, from 2 to 16, that a signal most likely has."""
    return fit_blind(np.asarray(samples, dtype=np.float64), list(range(2, MAX_LEVELS + 1)), taps)[1]


def _correlation(first: Array, second: Array) -> Array:
    """At every lag, by FFT. Importing scipy.signal for this would take longer than equalizing a short recording."""
    lags = len(first) + len(second) - 1
    size = 1 << lags.bit_length()
    return np.fft.irfft(np.fft.rfft(first, size) * np.fft.rfft(second[::-1], size), size)[:lags]


def _after_silence(samples: Array) -> Array:
    """The samples from the first block that is about as loud as most, if that leaves enough."""
    spreads = samples[: len(samples) // _BLOCK * _BLOCK].reshape(-1, _BLOCK).std(axis=1)
    first = int(np.argmax(spreads >= np.quantile(spreads, 0.9) / 4))
    rest = samples[(first + 1) * _BLOCK :]
    return rest if first and len(rest) >= MIN_BLIND else samples


def _looks_random(sent: Array) -> bool:
    """Whether neighbours are unrelated, as a blind start assumes. Oversampling makes them alike."""
    centred = sent - sent.mean()
    return all(abs(centred[lag:] @ centred[:-lag]) < _MOST_CORRELATION * (centred @ centred) for lag in (1, 2, 3))


def _flatten(basis: Array, samples: Array) -> Array:
    """The filtered signal, of unit power, with the lightest tails. Mixing symbols can only make them heavier."""

    def tails(weights: Array, doublings: int) -> tuple[float, Array]:
        values = basis @ weights
        slope = values
        for _ in range(doublings - 1):
            slope = slope * slope * values
        moment, power = slope @ values, weights @ weights
        return np.log(moment) / 2**doublings - np.log(power) / 2, slope @ basis / moment - weights / power

    weights = samples @ basis
    for doublings in (2, 3, 4):  # the 4th moment is the safest to start on, and the 16th the most exact
        weights = optimize.minimize(tails, weights / linalg.norm(weights), (doublings,), "L-BFGS-B", jac=True).x
    return basis @ weights / linalg.norm(weights)


def _settle(basis: Array, flat: Array, levels: int) -> tuple[float, int, Array]:
    """Decide and refit in turns. Return the mean miss (plus 1 if a level is unused), `levels` and the amplitudes."""
    values = flat * np.sqrt(mean_power(levels))
    values = values - np.mean(np.quantile(values, [0.01, 0.99]))  # the top and bottom levels are equally far out
    for _ in range(30):
        sent = amplitudes(nearest(values, levels), levels)
        values, before = basis @ (sent @ basis) / len(basis) + sent.mean(), values
        if np.array_equal(values, before):
            break
    # Spare levels can soak up a dropout or a jump of the channel, but they stand empty where the signal is clean.
    missed = misses(values, levels)
    nearby = ndimage.uniform_filter1d(missed, 4 * _BLOCK)
    used = np.bincount(nearest(sent[nearby <= np.median(nearby)], levels), minlength=levels)
    return float(missed.mean() + (used.min() < used.mean() / 5)), levels, sent


def _windows(samples: Array, n_taps: int) -> Array:
    """For each sample, those that the taps multiply when it is under the centre one."""
    padded = np.pad(samples, n_taps // 2, mode="mean")
    return np.lib.stride_tricks.sliding_window_view(padded, n_taps)[:, ::-1]


def _least_squares(windows: Array, sent: Array) -> tuple[Start, float]:
    """The best filter and its mean squared error, leaving out the rows at the ends, which may see past the signal."""
    edge = windows.shape[1] // 2
    windows, sent = windows[edge : len(sent) - edge], sent[edge : len(sent) - edge]
    means = windows.mean(axis=0)
    taps = linalg.lstsq(windows - means, sent - sent.mean(), cond=1e-6)[0]
    errors = (windows - means) @ taps + sent.mean() - sent
    offset = (means @ taps - sent.mean()) / taps.sum() if taps.sum() else means.mean()
    centre = windows[:, edge] - means[edge]
    gain = np.copysign(sent.std() / centre.std(), centre @ sent) if sent.std() and centre.any() else 1.0
    return Start(taps, float(gain), float(offset)), float(errors @ errors / max(len(errors) - len(taps) - 1, 1))


def _padded(start: Start, n_taps: int) -> Start:
    return replace(start, taps=np.pad(start.taps, (n_taps - len(start.taps)) // 2))


def _odd(count: int) -> int:
    return max(count - 1, 0) // 2 * 2 + 1
