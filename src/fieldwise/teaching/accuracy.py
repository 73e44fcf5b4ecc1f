"""How accurate the taught decisions are, and how sure that figure is.

Asked rows are the hard ones, so their own accuracy says little of the field's. A small regression gives a first
figure, and each answer then corrects it for rows of like confidence. benchmarks/tune_answers.py fits the weights
below, and scores them on data sets that it left out.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fieldwise.adaptation.calibration import power_for, tempered
from fieldwise.core.arrays import Array, normalise
from fieldwise.core.odds import expit, logit

_odds = partial(logit, least=0.02, most=0.995)

# The log odds of a right decision, and the log of their standard deviation.
ACCURACY = {
    "one": -1.04,
    "sharpened confidence": 1.31,
    "margin": -0.37,
    "labelled accuracy": 0.2,
    "concentration": -0.82,
}
SPREAD = {"one": -1.36, "sharpened confidence": 0.23, "unchecked": 0.11}

_EVEN_ANSWERS = 5  # with so many, the forecast without labels still has half of the say
_STRATA = 5
_IMAGINED_ANSWERS = 50  # on random rows, that bear out the first figure


@dataclass(frozen=True)
class Evidence:
    proba: Array
    """The stacked learners' probabilities on a sample of the field, none from a model that saw the row's answer."""
    held_out: Array
    right: Array
    """The same for the answered rows, and whether each answer was predicted rightly."""
    labelled_accuracy: float
    untaught_accuracy: float
    untaught_spread: float

    def forecast(self) -> tuple[float, float]:
        """The accuracy in the field, and its standard deviation in log odds."""
        found = self.indicators()
        odds, log_spread = (sum(weight * found[name] for name, weight in table.items()) for table in (ACCURACY, SPREAD))
        return self.checked(self.first_figure(odds)), self.spread(log_spread)

    def indicators(self) -> dict[str, float]:
        second, first = np.sort(self.proba, axis=1)[:, -2:].T
        shares, stratum = self._strata(self.proba, self.held_out)
        unchecked = 1 / (1 + np.bincount(stratum, minlength=len(shares)) / (_IMAGINED_ANSWERS * shares))
        return {
            "one": 1.0,
            "sharpened confidence": _odds(normalise(self.proba**2).max(axis=1).mean()),
            "margin": _odds(np.mean(first - second)),
            "labelled accuracy": _odds(self.labelled_accuracy),
            "concentration": float(np.square(self.proba.mean(axis=0)).sum()),
            "unchecked": float(np.log(shares @ unchecked)),
        }

    def first_figure(self, odds: float) -> float:
        return float(expit(self._say * odds + (1 - self._say) * _odds(self.untaught_accuracy)))

    def spread(self, log_spread: float) -> float:
        return float(np.exp(self._say * log_spread + (1 - self._say) * np.log(self.untaught_spread)))

    def checked(self, accuracy: float) -> float:
        """Post-stratify by confidence: in each fifth of the field, see how far the answers bear this accuracy out."""
        power = power_for(self.proba, accuracy)
        field, answers = tempered(self.proba, power), tempered(self.held_out, power)
        shares, stratum = self._strata(field, answers)
        surplus = np.bincount(stratum, self.right - answers.max(axis=1), len(shares))
        correction = shares @ (surplus / (np.bincount(stratum, minlength=len(shares)) + _IMAGINED_ANSWERS * shares))
        return float(np.clip(field.max(axis=1).mean() + correction, 0.01, 0.999))

    @property
    def _say(self) -> float:
        return len(self.right) / (len(self.right) + _EVEN_ANSWERS)

    @staticmethod
    def _strata(field: Array, answers: Array) -> tuple[Array, Array]:
        """Each stratum's share of the field, and each answer's stratum. Equal rows share one."""
        levels, counts = np.unique(field.max(axis=1).round(6), return_counts=True)
        cuts = np.unique(np.cumsum(counts).searchsorted(np.arange(1, _STRATA) / _STRATA * len(field)))
        cuts = cuts[cuts < len(levels) - 1]
        edges = (levels[cuts] + levels[cuts + 1]) / 2
        return np.bincount(edges.searchsorted(levels), counts) / len(field), edges.searchsorted(answers.max(axis=1))
