"""An equalizer that keeps its state from one block of samples to the next."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.settings import require_choice
from fieldwise.errors import InputError
from fieldwise.guard import Guard
from fieldwise.signals.equalizer import rules, starts
from fieldwise.signals.equalizer.levels import MAX_LEVELS, amplitudes, mean_power, misses, nearest
from fieldwise.signals.equalizer.rules import REJECTED, RULES, UNKNOWN, WINDOW, UpdateRule

MAX_TAPS = 511
MIN_TRAINING = 8
_CHUNK = 2**14  # samples filtered at a time, so that they stay in the cache


@dataclass(frozen=True, repr=False)
class Equalized:
    """The symbols decided from one block, numbered from the lowest level, and the filtered values behind them."""

    symbols: Array
    values: Array
    locked: bool
    """False if the equalizer was out of lock at any time in this block."""

    def __repr__(self) -> str:
        return f"Equalized({len(self.symbols):,} symbols, {'locked' if self.locked else 'not locked'})"


class Equalizer:
    """A filter that undoes a channel's smearing, and goes on adjusting itself from its own decisions.

    It takes one sample a symbol. Open the eye with `preset`, `train` or `acquire`, then feed it blocks of any
    size with `process`. Symbol k of the output is the one whose peak is in sample k.

    Parameters
    ----------
    levels, taps : the symbols' evenly spaced amplitudes, from 2 to 16, and the filter's odd length.
    rule : how the taps move: "lms", "lucky" (up-down counters), "rls" or "fixed".
    step : how far a tap moves, for a signal scaled to the levels' own power.
    counter, forget : the counts that one of Lucky's counters holds, and the forgetting factor of RLS.

    References
    ----------
    Lucky (1966), Techniques for adaptive equalization of digital communication systems.

    Examples
    --------
    >>> from fieldwise.signals import transmit
    >>> sent = np.random.default_rng(0).integers(16, size=5000)
    >>> received = transmit(sent, 16, [0.1, 1, -0.2], snr_db=40, random_state=0)
    >>> equalizer = Equalizer(levels=16, taps=11, rule="lucky").preset([0.1, 1, -0.2])
    >>> result = equalizer.process(received, final=True)
    >>> result, int((result.symbols != sent).sum())
    (Equalized(5,000 symbols, locked), 0)
    """

    def __init__(
        self,
        levels: int = 2,
        taps: int = 31,
        rule: str = "lms",
        *,
        step: float | None = None,
        counter: int = 8,
        forget: float = 0.999,
    ) -> None:
        if levels not in range(2, MAX_LEVELS + 1):
            raise InputError(f"levels must be a whole number from 2 to {MAX_LEVELS}, not {levels}.")
        if taps not in range(1, MAX_TAPS + 1, 2):
            raise InputError(f"taps must be an odd number from 1 to {MAX_TAPS}, not {taps}.")
        require_choice("rule", rule, RULES)
        if not (step is None or 0 < step < 1) or not counter >= 1 or not 0.5 <= forget <= 1:
            raise InputError("step must lie between 0 and 1, forget between 0.5 and 1, and counter must be 1 or more.")
        self.levels, self.rule, self.counter, self.forget = int(levels), rule, int(counter), float(forget)
        self.step = step or (_lms_step(taps, levels) if rule == "lms" else min(0.002, 0.01 / (levels - 1)))
        self.set_taps(np.arange(taps) == taps // 2)

    @property
    def taps(self) -> Array:
        """The filter now, as `numpy.convolve` takes it."""
        return self._rule.weights[::-1] * self._gain

    @property
    def locked(self) -> bool:
        """Whether the latest window of symbols sat near the levels. False until there has been one."""
        return self._judged > (self.lost[-1][1] if self.lost else 0)

    def set_taps(self, taps: ArrayLike, offset: float = 0.0) -> Self:
        """Begin a new stream with these taps, which apply to the samples less `offset`."""
        taps = _real(taps, "taps")
        if len(taps) % 2 == 0 or not taps.any():
            raise InputError("There must be an odd number of taps, and they must not all be zero.")
        typical = np.median(np.abs(np.fft.fft(taps, 8 * len(taps))))
        return self._begin(starts.Start(taps, np.copysign(typical, taps[len(taps) // 2]), offset))

    def _begin(self, start: starts.Start, delay: int = 0) -> Self:
        taps, gain, n = start.taps, float(start.gain), len(start.taps)
        self.offset, self.delay, self._gain = float(start.offset), delay, gain
        self.lost: list[tuple[int, int]] = []
        """The spans of symbols, each from its first to one past its last, that were decided out of lock."""
        self._done = self._judged = 0
        self._samples, self._known = np.zeros(WINDOW + n // 2), np.empty(0, np.int8)
        self._rule = UpdateRule(
            RULES.index(self.rule),
            self.levels,
            0.0 if self.rule == "fixed" else float(self.step),
            self.counter,
            self.forget,
            weights=taps[::-1] / gain,
            proven=np.tile(taps[::-1] / gain, (2, 1)),
            counters=np.zeros(n, np.int32),
            signs=np.zeros((2, n), np.int32),
            inverse=self._first_inverse(n),
            tally=np.zeros(3),
        )
        return self

    def preset(self, pulses: ArrayLike, step: float | None = None) -> Self:
        """Set the taps from what arrived when a lone pulse of the top level was sent: one row for each pulse.

        With a `step`, each pulse moves every tap by that much, as Lucky's hardware did. Without, the taps are
        solved for from the mean pulse: by zero forcing, where his steps end, or by least squares for LMS and RLS.
        """
        if np.ndim(pulses) not in (1, 2):
            raise InputError("Give one test pulse, or a table with a row for each.")
        rows = np.array([_real(row, "test pulses") for row in np.atleast_2d(np.asarray(pulses))])
        if not rows.size or not rows.mean(axis=0).any():
            raise InputError("The test pulses are empty or all zero. Give the samples that arrived after a pulse.")
        pulse, n = rows.mean(axis=0), len(self.taps)
        exact = self.rule in ("lucky", "fixed")
        taps = starts.step_through_pulses(rows, n, step) if step else starts.solve_pulse(pulse, n, zero_forcing=exact)
        return self._begin(starts.Start(taps, np.sign(pulse[np.abs(pulse).argmax()]) / np.linalg.norm(pulse)))

    def train(self, samples: ArrayLike, symbols: ArrayLike) -> Self:
        """Set the taps from samples that begin with known `symbols`. `delay` becomes the sample where they peak."""
        received, sent = _real(samples, "samples"), self._symbols(symbols, lowest=0)
        if min(len(sent), len(received)) < MIN_TRAINING or np.ptp(sent) == 0 or np.ptp(received[: len(sent)]) == 0:
            raise InputError(f"Training takes at least {MIN_TRAINING} symbols and samples, and both must vary.")
        return self._begin(*starts.fit_known(received, amplitudes(sent[: len(received)], self.levels), len(self.taps)))

    def acquire(self, samples: ArrayLike) -> Self:
        """Set the taps from samples alone. The symbols must be near random, and the channel's peak positive."""
        start, _ = starts.fit_blind(_real(samples, "samples"), [self.levels], len(self.taps))
        return self._begin(start)

    def process(
        self,
        samples: ArrayLike,
        known: ArrayLike | None = None,
        *,
        control: Callable[[Array], ArrayLike] | None = None,
        final: bool = False,
    ) -> Equalized:
        """Decide the symbols of the next block, and learn from them.

        A symbol needs the `taps // 2` samples after it, so that many wait for the next block unless this one is
        `final`. `known` gives the symbol sent for each sample, or -1, and is learned from in place of the decision.

        `control` is external error control, such as a decoder or a checksum. It is given the block's decisions
        before anything is learned, and returns them corrected, with -1 for each that it cannot vouch for.
        """
        received = _real(samples, "samples")
        hints = np.full(len(received), UNKNOWN, np.int8) if known is None else self._symbols(known, lowest=-1)
        if len(hints) != len(received):
            raise InputError(f"There are {len(received)} samples but {len(hints)} known symbols. Use -1 for unknown.")
        waiting = len(self.taps) // 2
        hints = np.concatenate([self._known, hints])
        count = len(hints) if final else max(len(hints) - waiting, 0)
        chunks = [received[start : start + _CHUNK] for start in range(0, len(received), _CHUNK)]
        chunks += [np.full(waiting, self.offset)] * final
        if control is not None and count:
            hints[:count] = self._checked(np.concatenate(chunks), control)
        if final:
            hints[max(count - waiting, 0) :] = REJECTED  # their samples are cut short

        first, values, symbols = self._done, np.empty(count), np.empty(count, np.int8)
        for chunk in chunks:
            at = self._done - first
            self._samples = self._extended(chunk)
            self._filter(hints[at:], values[at:], symbols[at:])
        self._known = hints[count:].copy()
        if final:
            self._judge_the_rest()
            self._samples = np.zeros(WINDOW + waiting)
        return Equalized(symbols, values, self.locked and not (self.lost and self.lost[-1][1] > first))

    def _extended(self, received: Array) -> Array:
        """The last window's samples, those that wait, and these."""
        return np.concatenate([self._samples, (received - self.offset) * self._gain])

    def _filter(self, known: Array, values: Array, symbols: Array) -> None:
        """Decide every symbol whose samples are in, and keep only the samples that are still needed."""
        rule, n = self._rule, len(self._rule.weights)
        count, at = max(len(self._samples) - WINDOW - n + 1, 0), 0
        while at < count:
            part = self._samples[WINDOW + at :], known[at:count], values[at:count], symbols[at:count]
            made, lost = rules.run_while_locked(rule, *part, self._done)
            at, self._done = at + made, self._done + made
            self._judged = max(self._judged, self._done - self._done % WINDOW)
            if lost:
                self._note_loss(self._done - WINDOW)
                self._fall_back(self._samples[at : at + WINDOW + n - 1])
        self._samples = self._samples[count:].copy()

    def _fall_back(self, recent: Array) -> None:
        """Return to the last taps that held the lock if they clearly do better, as they do after a dropout."""
        rule = self._rule
        guard = Guard(rule.weights, lambda weights: misses(np.correlate(recent, weights), self.levels), caution=4)
        for weights in rule.proven:
            if guard.offer(weights) and guard.verdicts[-1].gain > 0:
                rule.weights[:], rule.inverse[:] = weights, self._first_inverse(len(weights))

    def _first_inverse(self, n: int) -> Array:
        """For RLS, the taps that it starts from count as a hundred symbols."""
        return np.eye(n) / (100 * mean_power(self.levels))

    def _judge_the_rest(self) -> None:
        """Judge an unfinished window if it is all there is or long enough. Else it shares the last verdict."""
        rest = self._done % WINDOW
        if rest:
            alone = rest == self._done or rest >= WINDOW // 2
            if not (rules.is_locked(self._rule.tally, rest) if alone else self.locked):
                self._note_loss(self._done - rest)
            self._judged = self._done

    def _note_loss(self, start: int) -> None:
        if self.lost and self.lost[-1][1] >= start:
            start = self.lost.pop()[0]
        self.lost.append((start, self._done))

    def _checked(self, received: Array, control: Callable[[Array], ArrayLike]) -> Array:
        decisions = nearest(np.correlate(self._extended(received)[WINDOW:], self._rule.weights), self.levels)
        corrected = self._symbols(control(decisions), lowest=-1)
        if len(corrected) != len(decisions):
            raise InputError(f"control was given {len(decisions)} symbols but returned {len(corrected)}.")
        return np.where(corrected < 0, REJECTED, corrected)

    def _symbols(self, symbols: ArrayLike, lowest: int) -> Array:
        numbers = _real(symbols, "symbols")
        if not np.isin(numbers, np.arange(lowest, self.levels)).all():
            raise InputError(f"Symbols are whole numbers from 0 to {self.levels - 1}, counted from the lowest level.")
        return numbers.astype(np.int8)


def _lms_step(taps: int, levels: int) -> float:
    """The step whose own jitter adds 4% to the least possible error."""
    return 0.08 / (max(taps, 10) * mean_power(levels))


def _real(values: ArrayLike, what: str) -> Array:
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise InputError(f"The {what} must be one series of real numbers.")
    if not np.isfinite(array).all():
        raise InputError(f"Number {np.argmin(np.isfinite(array)) + 1} of the {what} is missing or infinite.")
    return np.ascontiguousarray(array, dtype=np.float64)
