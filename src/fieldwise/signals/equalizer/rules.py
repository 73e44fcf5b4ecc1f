"""The compiled loops: filter a sample, decide its symbol, and move the taps.

`weights` are the taps from the oldest sample to the newest, so output t is `weights @ samples[t : t + n]`.
"""

from typing import NamedTuple

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import kernel
from fieldwise.signals.equalizer.levels import LOCKED_MISS

RULES = ("lucky", "lms", "rls", "fixed")
UNKNOWN, REJECTED = -1, -2  # in place of a known symbol: learn from the decision, or learn nothing
WINDOW = 256  # symbols between checks of the lock
_LEAST_SWING = 0.25  # a silent line rests on one level, and that is no lock
_LARGEST_INVERSE = 1e4


class UpdateRule(NamedTuple):
    """An update rule's settings, and the arrays that it changes in place."""

    number: int
    levels: int
    step: float
    capacity: int
    forget: float
    weights: Array
    proven: Array  # the weights after each of the last two locked windows, since trouble may begin late in one
    counters: Array
    signs: Array  # of recent decisions and errors, oldest first
    inverse: Array  # of the samples' running correlation matrix
    tally: Array  # this window's sums of misses, amplitudes and squared amplitudes


@kernel
def run_while_locked(
    rule: UpdateRule, samples: Array, known: Array, values: Array, symbols: Array, done: int
) -> tuple[int, bool]:
    """Fill `values` and `symbols`, `done` symbols into the stream. Return how many, and whether lock was lost there."""
    start = 0
    while start < len(values):
        stop = min(len(values), start + WINDOW - (done + start) % WINDOW)
        part = samples[start:], known[start:stop], values[start:stop], symbols[start:stop]
        if rule.number == 0:
            _lucky(rule, *part)
        elif rule.number == 2:
            _rls(rule, *part)
        else:
            _lms(rule, *part)
        _tally(rule.tally, values[start:stop], symbols[start:stop], rule.levels)
        if (done + stop) % WINDOW == 0:
            locked = is_locked(rule.tally, WINDOW)
            rule.tally[:] = 0
            if not locked:
                return stop, True
            for tap in range(len(rule.weights)):
                rule.proven[0, tap], rule.proven[1, tap] = rule.proven[1, tap], rule.weights[tap]
        start = stop
    return start, False


@kernel
def is_locked(tally: Array, count: int) -> bool:
    """Whether these `count` outputs sat near the levels, and moved between them."""
    return tally[0] / count < LOCKED_MISS and tally[2] / count - (tally[1] / count) ** 2 > _LEAST_SWING**2


@kernel
def _tally(tally: Array, values: Array, symbols: Array, levels: int) -> None:
    missed = total = squares = 0.0
    for t in range(len(values)):
        level = symbols[t] * (2 / (levels - 1)) - 1
        miss = abs(values[t] - level) * (levels - 1)
        missed += miss if miss < 1 else 1.0
        total += level
        squares += level * level
    tally[0] += missed
    tally[1] += total
    tally[2] += squares


@kernel
def _decide(value: float, known: int, levels: int) -> tuple[float, float, float]:
    """The nearest symbol, the amplitude to learn from, and the error, limited so that no spike can blow the taps up."""
    half = (levels - 1) / 2
    symbol = min(max(np.rint(value * half + half), 0.0), levels - 1.0)
    if known == REJECTED:
        return symbol, 0.0, 0.0
    wanted = (symbol if known == UNKNOWN else known) / half - 1
    return symbol, wanted, min(max(value - wanted, -1.0), 1.0)


@kernel
def _lucky(rule: UpdateRule, samples: Array, known: Array, values: Array, symbols: Array) -> None:
    """Count the sign of each error times that of each decision around it. A full counter steps its tap and clears."""
    weights, counters, n = rule.weights, rule.counters, len(rule.weights)
    decisions, errors = np.empty(n + len(values), np.int32), np.empty(n + len(values), np.int32)
    for i in range(n):
        decisions[i], errors[i] = rule.signs[0, i], rule.signs[1, i]
    for t in range(len(values)):
        window, value = samples[t : t + n], 0.0
        for i in range(n):
            value += weights[i] * window[i]
        symbol, wanted, error = _decide(value, known[t], rule.levels)
        values[t], symbols[t] = value, symbol
        decisions[n + t], errors[n + t] = (wanted > 1e-9) - (wanted < -1e-9), np.sign(error)
        # The error waits half the span, until the decisions that follow it are in.
        sign, around = errors[n + t - n // 2], decisions[t + 1 : t + 1 + n]
        for i in range(n):
            counters[i] += sign * around[i]
            if abs(counters[i]) >= rule.capacity:
                weights[i] -= rule.step if counters[i] > 0 else -rule.step
                counters[i] = 0
    for i in range(n):
        rule.signs[0, i], rule.signs[1, i] = decisions[len(values) + i], errors[len(values) + i]


@kernel
def _lms(rule: UpdateRule, samples: Array, known: Array, values: Array, symbols: Array) -> None:
    """Move the weights against the error times the samples.

    Each move is made one symbol late, in the same pass as the next output, and that output is corrected for it by
    the overlap of the two windows. The result is plain LMS, but the filter need not wait for the decision.
    """
    weights, n, step, levels = rule.weights, len(rule.weights), rule.step, rule.levels
    move = overlap = 0.0
    for t in range(len(values)):
        before, value = max(t - 1, 0), 0.0
        for i in range(n):  # unsigned, so that no test for a negative index stops the loop from vectorising
            value += weights[i] * samples[np.uintp(t + i)]
            weights[i] -= move * samples[np.uintp(before + i)]
        if t == 1:
            for i in range(n):
                overlap += samples[i] * samples[i + 1]
        elif t > 1:
            overlap += samples[t + n - 2] * samples[t + n - 1] - samples[t - 2] * samples[t - 1]
        value -= move * overlap
        symbol, _, error = _decide(value, known[t], levels)
        values[t], symbols[t], move = value, symbol, step * error
    for i in range(n):
        weights[i] -= move * samples[len(values) - 1 + i]


@kernel
def _rls(rule: UpdateRule, samples: Array, known: Array, values: Array, symbols: Array) -> None:
    """Keep the weights at the least-squares fit to the past, which fades by `forget` a symbol."""
    weights, inverse, n = rule.weights, rule.inverse, len(rule.weights)
    gain = np.empty(n)
    for t in range(len(values)):
        window, value = samples[t : t + n], 0.0
        for i in range(n):
            value += weights[i] * window[i]
        symbol, _, error = _decide(value, known[t], rule.levels)
        values[t], symbols[t] = value, symbol
        if known[t] == REJECTED:
            continue
        spread = trace = 0.0
        for i in range(n):
            total = 0.0
            for j in range(n):
                total += inverse[i, j] * window[j]
            gain[i] = total
            spread += total * window[i]
            trace += inverse[i, i]
        forget = rule.forget if trace < _LARGEST_INVERSE else 1.0  # in silence the inverse would grow for ever
        scale = 1 / np.sqrt(forget + max(spread, 0.0))
        for i in range(n):
            gain[i] *= scale
            weights[i] -= error * scale * gain[i]
        for i in range(n):
            for j in range(n):
                inverse[i, j] = (inverse[i, j] - gain[i] * gain[j]) / forget
