"""Where each class's rows may lie in the order of the scores, given how many of them each decision holds.

So the ROC and precision-recall curves are drawn from the same simulated confusion matrices as the other metrics.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from fieldwise.core.arrays import Array, normalise
from fieldwise.forecasting.metrics import Ranked
from fieldwise.forecasting.uncertainty import log_odds

_MOST_ROWS, _GROUPS = 20_000, 20
_SLOPE_PRIOR = 4.0  # times the variance that luck gives the strata's log odds ratio
_SLOPE_SPREAD = 0.12  # times that of the class shares
_AUDITED_SLOPE_SPREAD = 1.0
_FORECAST_ROWS = 4.0  # audited rows of a stratum that the forecast is worth, in two draws of three


@dataclass(frozen=True)
class Ranking:
    """A random sample of the rows: the scores that rank them, their classes' probabilities, and their decisions."""

    scores: Array
    proba: Array
    decided: Array
    weights: Array
    """How many rows each stands for."""
    spread: float
    """The standard deviation of the class shares' log odds."""
    audit: "AuditedScores | None" = None

    @classmethod
    def of(cls, scores: Array, proba: Array, decided: Array, n_rows: int, spread: float) -> "Ranking":
        some = np.random.default_rng(0).permutation(len(decided))[:_MOST_ROWS] if len(decided) > _MOST_ROWS else ...
        decided = decided[some]
        return cls(scores[some], proba[some], decided, np.full(len(decided), n_rows / len(decided)), spread)

    @classmethod
    def joined(cls, parts: Sequence["Ranking"]) -> "Ranking":
        columns = zip(*((each.scores, each.proba, each.decided, each.weights) for each in parts), strict=True)
        scores, proba, decided, weights = map(np.concatenate, columns)
        return cls(scores, proba, decided, weights, max(each.spread for each in parts))

    def audited(self, scores: Array, decided: Array, truth: Array, others: Array) -> "Ranking":
        return replace(self, audit=AuditedScores(scores, decided, truth, others))

    def draws(self, code: int, confusions: Array, rng: np.random.Generator) -> Ranked:
        """Of one class against the rest. The rows that were decided as that class are a stratum, and the others too."""
        lowest, tied = _groups(self.scores[:, code])

        def table(scores: Array, decided: Array, weights: Array) -> Array:
            cells = (decided == code) * len(lowest) + np.searchsorted(-lowest[:-1], -scores[:, code])
            return np.bincount(cells, weights, 2 * len(lowest)).reshape(2, -1)

        rows, members = (table(self.scores, self.decided, self.weights * each) for each in (1, self.proba[:, code]))
        found, passed = confusions[:, code, code], confusions[:, :, code].sum(axis=1)
        lost, others = confusions[:, code].sum(axis=1) - found, confusions.sum(axis=(1, 2)) - passed
        rates = np.c_[lost, found] / np.maximum(np.c_[others, passed], 1e-12)
        spread = _AUDITED_SLOPE_SPREAD if self.audit else _SLOPE_SPREAD * self.spread
        positives = _placed(rows, members, rates.clip(0, 1), spread, rng)
        sides = [positives, rows - positives]
        if audit := self.audit:
            heaviest = np.array([audit.heaviest(code, decided=each) for each in (False, True)])
            say = _FORECAST_ROWS * (np.arange(len(rates)) % 3 > 0)[:, None, None]  # the same draws for every class
            terms = np.ones(len(audit.others)), audit.others, audit.others * (1 + audit.others)
            for side, own in enumerate([audit.truth == code, audit.truth != code]):
                tables = np.array([table(audit.scores, audit.decided, own * term) for term in terms])
                sides[side] = _bootstrapped(sides[side], tables, heaviest, say, rng)
        return Ranked(lowest, sides[0].sum(axis=1), sides[1].sum(axis=1), tied)


@dataclass(frozen=True)
class AuditedScores:
    scores: Array
    decided: Array
    truth: Array
    others: Array
    """How many rows without a label each stands for."""

    def heaviest(self, code: int, *, decided: bool) -> float:
        return float(self.others[(self.decided == code) == decided].max(initial=1))


def _groups(scores: Array) -> tuple[Array, Array]:
    """Each group's lowest score, and whether it has only that. The top groups are smallest, and ties stay whole."""
    distinct, counts = (each[::-1] for each in np.unique(scores, return_counts=True))
    ranks = np.r_[np.geomspace(1, len(scores), _GROUPS), np.linspace(1, len(scores), _GROUPS)].round()
    ends = np.searchsorted(counts.cumsum(), ranks)
    ends = np.union1d(ends, ends[(counts[ends] > 1) & (ends > 0)] - 1)
    return distinct[ends], np.diff(ends, prepend=-1) == 1


def _placed(rows: Array, members: Array, rates: Array, spread: float, rng: np.random.Generator) -> Array:
    """Draws by strata by groups: the positive rows, if they make up these `rates` of the strata.

    Where a draw parts the two strata less well than the probabilities do, they are that much flatter within each too.
    """
    sizes = rows.sum(axis=1)
    counts, expected = rates * sizes, members.sum(axis=1)
    drawn, believed = (np.diff(np.log((each + 0.5) / (sizes - each + 0.5))) for each in (counts, expected))
    doubt = _SLOPE_PRIOR * np.sum(1 / (expected + 0.5) + 1 / (sizes - expected + 0.5))
    slopes = (drawn * believed + doubt) / (believed**2 + doubt) + spread * rng.standard_normal((len(rates), 1))
    odds, wanted = slopes[..., None] * log_odds(members / np.maximum(rows, 1e-12)), log_odds(rates)
    shares = normalise(rows)
    for _ in range(6):  # Newton's method for the intercepts
        proba = expit(odds)
        mean, slope = (shares * proba).sum(axis=2), (shares * proba * (1 - proba)).sum(axis=2)
        odds += ((wanted - log_odds(mean)) * np.clip(mean * (1 - mean) / (slope + 1e-12), 1, 2))[..., None]
    whole, proba = np.ceil(rows).astype(np.int64), expit(odds)
    lucky = (rng.binomial(whole, proba) + 1e-6 * whole * proba) * rows / np.maximum(whole, 1) / (1 + 1e-6)
    # The luck of the strata's totals is in the rates already.
    excess = (lucky.sum(axis=2) - counts)[..., None]
    room = np.where(excess > 0, lucky, np.maximum(rows - lucky, 0))
    return (lucky - excess * normalise(room)).clip(0, rows * (rates > 0)[..., None])


def _bootstrapped(forecast: Array, audited: Array, heaviest: Array, say: Array, rng: np.random.Generator) -> Array:
    """The rows without a label lie where the audited ones do, by the Bayesian bootstrap, or else as was `forecast`."""
    known, others, variance = audited
    scale = variance / np.maximum(others, 1e-12)
    weights = rng.gamma(others / np.maximum(scale, 1), scale, forecast.shape)
    prior = heaviest[:, None] * rng.gamma(say * normalise(forecast + 1e-12)) + 1e-9 * forecast
    unseen = np.maximum(forecast.sum(axis=2) - known.sum(axis=1), 0)
    return known + unseen[..., None] * normalise(weights + prior)
