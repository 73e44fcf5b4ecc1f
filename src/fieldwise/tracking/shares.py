"""Follow label shift: the class shares of a stream whose classes look as they did."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from fieldwise.adaptation.comparison import ENOUGH_ROWS, ShiftTest
from fieldwise.adaptation.shares import evidence_of_change
from fieldwise.core.arrays import Array, normalise
from fieldwise.core.shares import likeliest_shares

_PRIOR_ODDS = -2.5
_MAX_WEIGHT = 0.7  # the estimate lags behind the stream, so it never rules a class out
_MOST_EXCESS, _MOST_MISFIT = 0.15, 0.8  # beyond these the rows have drifted, and a drift passes for new shares


@dataclass
class Shares:
    plain: Array
    """The frozen model's own probabilities for the window's rows. Zeros stand for a row that does not count."""
    ratios: Array
    """Each class's estimated share over its labelled share."""
    borne_out: bool = False

    @classmethod
    def start(cls, window: int, n_classes: int) -> "Shares":
        return cls(np.zeros((window, n_classes)), np.ones(n_classes))

    def weigh(self, proba: Array) -> Array:
        return normalise(proba * self.ratios) if self.borne_out else proba

    def estimate(self, test: ShiftTest, values: Array, excess: float) -> None:
        """Saerens' EM on the window, as far as the evidence of a change goes, and some mixture of the classes fits.

        It starts from the shares that the held-out probabilities add up to. From the labelled shares it would run
        away with any class that the model overrates.
        """
        plain, members = _counted(self.plain), test.labelled.members
        self.ratios = np.ones_like(self.ratios)

        def changed(misfit: float) -> float:
            return float(expit(_PRIOR_ODDS + evidence_of_change(plain, test.held_out, members, 1 + 4 * misfit**2)))

        if len(plain) < ENOUGH_ROWS or excess >= _MOST_EXCESS or changed(0) < 0.5:
            return
        if (misfit := test.mismatch(values[self.plain.any(axis=1)]).misfit) < _MOST_MISFIT:
            usual = np.average(test.held_out, axis=0, weights=test.labelled.weights) + 1e-9
            found = likeliest_shares(plain, usual, 0.5 * len(usual) * (1 + len(plain) / len(members)))
            self.ratios += _MAX_WEIGHT * changed(max(misfit, 0)) * (found / usual - 1)

    def check(self, slots: slice, excess: float) -> None:
        """Use the estimate only while it makes the latest rows likelier than the labelled shares do."""
        self.borne_out = bool(excess < _MOST_EXCESS and np.log(_counted(self.plain[slots]) @ self.ratios).sum() > 0)


def _counted(plain: Array) -> Array:
    return plain[plain.any(axis=1)]
