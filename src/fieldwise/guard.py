"""Keep a step only on evidence.

A learner that teaches itself can teach itself nonsense. So each step is scored on labelled rows that it did not
learn from, row by row beside the model that it would replace.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from fieldwise.core.arrays import Array

State = TypeVar("State")


@dataclass(frozen=True)
class StepVerdict:
    """What the validation rows said about one step."""

    kept: bool
    gain: float
    """The fall in the mean loss."""
    standard_error: float
    n_rows: float

    def __str__(self) -> str:
        outcome = "kept" if self.kept else "rolled back"
        return f"{outcome}: gain {self.gain:+.3f} ± {self.standard_error:.3f} on {self.n_rows:g} validation rows"


def judge(
    before: Array, after: Array, weights: Array | None = None, caution: float = 0.0, tolerance: float = 0.0
) -> StepVerdict:
    """Compare each validation row's loss before and after a step.

    The step is kept if it gains at least `caution` standard errors. Zero keeps whatever does no worse, a positive
    number demands proof of gain, and a negative one demands proof of harm. A step that buys something else, such as
    speed, may be allowed to lose `tolerance`. With no rows nothing is kept.

    >>> print(judge(before=[1, 1, 0, 0], after=[0, 1, 0, 0]))
    kept: gain +0.250 ± 0.217 on 4 validation rows
    >>> judge(before=[1, 1, 0, 0], after=[0, 1, 0, 0], caution=2).kept
    False
    """
    gains = np.asarray(before, dtype=np.float64) - np.asarray(after, dtype=np.float64)
    weights = np.ones(len(gains)) if weights is None else np.asarray(weights, dtype=np.float64)
    n_rows = float(weights.sum())
    if not n_rows:
        return StepVerdict(False, 0.0, 0.0, 0.0)
    gain = float(weights @ gains / n_rows)
    standard_error = float(np.sqrt(weights @ (gains - gain) ** 2) / n_rows)
    return StepVerdict(gain + tolerance >= caution * standard_error - 1e-12, gain, standard_error, n_rows)


class Guard(Generic[State]):
    """Hold the last state that passed validation.

    `losses(state)` gives each validation row's loss. An offer is judged against the best state so far, so harm
    that is too small to prove cannot pile up step by step.

    >>> x, y = np.array([1.0, 2.0, 3.0, 4.0]), np.array([False, False, True, True])
    >>> guard = Guard(0.0, lambda threshold: (x > threshold) != y)
    >>> guard.offer(2.5), guard.offer(9.0), guard.state
    (True, False, 2.5)
    """

    def __init__(
        self,
        state: State,
        losses: Callable[[State], Array],
        weights: Array | None = None,
        caution: float = 0.0,
        tolerance: float = 0.0,
    ) -> None:
        self.state = state
        self.verdicts: list[StepVerdict] = []
        self._losses, self._weights, self._bar = losses, weights, (caution, tolerance)
        self._best = losses(state)

    def offer(self, candidate: State) -> bool:
        """Make `candidate` the state if the validation rows allow it."""
        losses = self._losses(candidate)
        verdict = judge(self._best, losses, self._weights, *self._bar)
        self.verdicts.append(verdict)
        if verdict.kept:
            self.state = candidate
            if verdict.gain > 0:
                self._best = losses
        return verdict.kept
