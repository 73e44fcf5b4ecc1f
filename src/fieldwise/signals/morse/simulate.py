"""Simulated operators and receivers, for studies and tests."""

import string
from dataclasses import dataclass

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.signals.morse.code import DOT, UNIT_MS_AT_ONE_WPM, WORD_GAP, roles_of

NOISE_BANDWIDTH = 2500.0
Seed = int | np.random.Generator | None


@dataclass(frozen=True)
class Operator:
    """Someone who sends Morse. The defaults are those of a machine.

    `lengths` are the dot, dash, gap, letter gap and word gap in units, and `jitter` the standard deviation of
    their logarithms. The log speed wanders by `drift` from one duration to the next. `faults` is the share of
    durations that a glitch breaks in two, and half that share of the dots never sound.

    >>> Operator(wpm=20).send("AT").tolist()
    [60.0, 60.0, 180.0, 180.0, 180.0]
    """

    wpm: float = 20.0
    lengths: tuple[float, ...] = (1.0, 3.0, 1.0, 3.0, 7.0)
    jitter: tuple[float, ...] = (0.0,) * 5
    drift: float = 0.0
    faults: float = 0.0

    @classmethod
    def draw(cls, seed: Seed = None) -> "Operator":
        """An operator on a straight key, of random speed, habits and skill."""
        rng = np.random.default_rng(seed)
        gap, letter_gap = rng.lognormal(0, 0.15), rng.uniform(2.6, 4.5)
        lengths = (1.0, rng.uniform(2.5, 4.2), gap, gap * letter_gap, gap * letter_gap * rng.uniform(1.9, 2.8))
        jitter = rng.uniform(0.07, 0.19) * np.array([1, 0.8, 1, 1.4, 1.4]) * rng.lognormal(0, 0.25, 5)
        faults = rng.exponential(0.002)
        return cls(rng.uniform(10, 30), lengths, tuple(jitter.tolist()), rng.uniform(0.002, 0.015), faults)

    def send(self, text: str, seed: Seed = None) -> Array:
        """The durations of the marks and spaces of `text`, in milliseconds."""
        rng = np.random.default_rng(seed)
        roles = roles_of(text)
        wander = np.cumsum(rng.normal(0, self.drift, len(roles)))
        unit = UNIT_MS_AT_ONE_WPM / self.wpm * np.exp(wander)
        clean = unit * np.take(self.lengths, roles) * rng.lognormal(0, np.take(self.jitter, roles))
        durations: list[float] = []
        lost = False
        for position, (role, duration) in enumerate(zip(roles, clean, strict=True)):
            if lost:
                durations[-1] += duration
                lost = False
            elif role == DOT and 0 < position < len(roles) - 1 and rng.random() < self.faults / 2:
                durations[-1] += duration
                lost = True
            elif rng.random() < self.faults * (1 + (role == WORD_GAP)):
                glitch, share = min(unit[position], duration) * rng.uniform(0.1, 0.5), rng.uniform(0.15, 0.85)
                durations += [share * (duration - glitch), glitch, (1 - share) * (duration - glitch)]
            else:
                durations.append(duration)
        return np.array(durations)


def cipher_groups(n_groups: int, seed: Seed = None) -> str:
    """Groups of five random letters and digits, on which no knowledge of language can help."""
    characters = np.random.default_rng(seed).choice(list(string.ascii_uppercase + string.digits), (n_groups, 5))
    return " ".join(map("".join, characters))


def sound(
    durations: Array,
    rate: int = 8000,
    tone: float = 700.0,
    snr: float | None = None,
    fading: float = 0.0,
    drift: float = 0.0,
    seed: Seed = None,
) -> Array:
    """The audio of these durations, with half a second of quiet at each end.

    `snr` is the key-down power over the noise in 2,500 Hz, in decibels. The signal fades by as much as `fading`
    decibels below that every few seconds, and the tone moves by `drift` hertz a second.
    """
    rng = np.random.default_rng(seed)
    edges = 0.5 + np.r_[0, np.cumsum(durations)] / 1000
    seconds = np.arange(round((edges[-1] + 0.5) * rate)) / rate
    key_down = np.r_[0, np.cumsum(np.diff(edges) * (np.arange(len(durations)) % 2 == 0))]
    ramp = 0.004
    keying = (np.interp(seconds + ramp / 2, edges, key_down) - np.interp(seconds - ramp / 2, edges, key_down)) / ramp
    if fading:
        keying *= 10 ** (-fading / 20 * np.sin(np.pi * (seconds / rng.uniform(3, 9) + rng.random())) ** 4)
    samples = keying * np.sin(2 * np.pi * (tone + drift * seconds / 2) * seconds)
    if snr is not None:
        samples += rng.normal(0, np.sqrt(0.5 * 10 ** (-snr / 10) * rate / 2 / NOISE_BANDWIDTH), len(samples))
    return 0.8 * samples / np.abs(samples).max()
