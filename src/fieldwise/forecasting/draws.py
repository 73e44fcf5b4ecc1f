"""Simulated outcomes of a set of decisions. Every metric's interval is read from the same ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, ndtri

from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.forecasting.metrics import Ranked
from fieldwise.forecasting.ranking import Ranking
from fieldwise.forecasting.uncertainty import Uncertainty, log_odds

_FEWEST, _IN_THE_TAILS, _MOST = 40, 40, 10_000
_MOST_CELLS = 2_000_000  # over all draws, so that many classes get fewer
_MOST_CURVES = 4000
_SHUFFLE = 0.9  # the noise in the order of the draws, in standard deviations of that order
_FORECAST_ROWS, _CONTRARY = 2.0, 0.5  # pseudo-counts, over all the decisions and for each of two
_NONE_HIDDEN = 0.4  # the probability that the field has no class but those that the audit found


@dataclass(frozen=True)
class Draws:
    confusions: Array
    """Draws by true classes by decisions, as shares of the rows."""
    costs: Array
    positive: int | None = None
    ranking: Ranking | None = None
    of_scores: Array | None = None
    """The confusions that go with the scores, if some decisions have since been replaced by answers."""

    @classmethod
    def joined(cls, parts: Sequence["Draws"], rows: Array) -> "Draws":
        """The parts are taken to do well or badly together."""

        def mean(stacks: list[Array]) -> Array:
            n_draws = min(map(len, stacks))
            ordered = (each[_evenly(np.argsort(_accuracies(each)), n_draws)] for each in stacks)
            return sum(map(np.multiply, ordered, normalise(rows)), np.zeros(1))

        rankings = [each.ranking for each in parts if each.ranking]
        return replace(
            parts[0],
            confusions=mean([each.confusions for each in parts]),
            ranking=Ranking.joined(rankings) if rankings else None,
            of_scores=mean([each._of_scores for each in parts])
            if any(each.of_scores is not None for each in parts)
            else None,
        )

    def with_answers(self, audited: Array, known: Array, n_before: int, n_rows: int) -> "Draws":
        """The `audited` rows, as counts in a confusion matrix, give way to so many `known` ones of each class."""
        unanswered = normalise(np.maximum(n_before * self.confusions - audited, 0).reshape(len(self.confusions), -1))
        counts = (n_rows - known.sum()) * unanswered.reshape(self.confusions.shape) + np.diag(known)
        return replace(self, confusions=counts / n_rows, of_scores=self._of_scores)

    def stretched(self, before: Sequence[float], after: Sequence[float]) -> "Draws":
        """With the accuracy's low end, best guess and high end moved from the first three to the second."""
        stack, same = self.confusions, np.eye(len(self.costs))
        now = _accuracies(stack)
        wanted = np.interp(now, [0, *before, 1], [0, *after, 1])[:, None, None]
        by_chance = stack.sum(axis=2, keepdims=True) * stack.sum(axis=1, keepdims=True) + 1e-9
        right, wrong = ((stack + 1e-6 * by_chance) * mask for mask in (same, 1 - same))
        right, wrong = (each / each.sum(axis=(1, 2), keepdims=True) for each in (right, wrong))
        return replace(self, confusions=wanted * right + (1 - wanted) * wrong)

    def ranked(self) -> list[Ranked]:
        """For the positive class, or for each."""
        if self.ranking is None:
            return []
        codes = range(len(self.costs)) if self.positive is None else [self.positive]
        some = _evenly(self._of_scores, max(len(self._of_scores) * _MOST_CURVES // 400 // len(codes), _FEWEST))
        rng = np.random.default_rng(0)
        return [self.ranking.draws(code, some, rng) for code in codes]

    def around(self, confusion: Array) -> "Draws":
        """With nothing uncertain but the luck of the rows, unless answers have parted the decisions from the scores."""
        if self.ranking is None or self.of_scores is not None:
            return self
        confusions = np.broadcast_to(confusion, (len(self.confusions) // 2, *confusion.shape))
        return replace(self, confusions=confusions, ranking=replace(self.ranking, spread=0.0))

    @property
    def _of_scores(self) -> Array:
        return self.confusions if self.of_scores is None else self.of_scores


def plausible(
    confusion: Array,
    uncertainty: Uncertainty,
    accuracy_at: Callable[[Array], Array],
    n_rows: int,
    level: float,
    rng: np.random.Generator,
) -> Array:
    """A stack of confusion matrices that the same decisions could have. How often each class is decided is known.

    A class may be commoner than believed, and any one pair of classes may be confused more or less. The draws are then
    brought to the accuracy's quantiles in about the order that they have, so that what the shares explain is not put
    down to worse scores as well. Last comes the luck of these particular rows.
    """
    decided, n_classes = confusion.sum(axis=0), len(confusion)
    counts, same = np.round(decided * n_rows).astype(np.int64), np.eye(n_classes)
    wanted = min(round(_IN_THE_TAILS / min(1 - level, 0.1)), _MOST)
    n_draws = int(np.clip(_MOST_CELLS // confusion.size, _FEWEST, wanted))
    noise = uncertainty.of_pairs(confusion.T) * rng.standard_normal((n_draws, n_classes, n_classes))
    noise += uncertainty.shares * rng.standard_normal((n_draws, 1, n_classes))
    given_decision = normalise((confusion.T + 1e-12) * np.exp(noise))  # draws by decisions by true classes
    right = np.diagonal(given_decision, axis1=1, axis2=2)
    steps = _normal_scores(_normal_scores(right @ decided) + _SHUFFLE * rng.standard_normal(n_draws))[:, None, None]
    right = averaging(right[:, :, None], decided, accuracy_at(steps))
    given_decision = right * same + (1 - right) * normalise(given_decision * (1 - same))
    return rng.multinomial(counts, given_decision).swapaxes(1, 2) / max(counts.sum(), 1)


def averaging(proba: Array, weights: Array, mean: Array) -> Array:
    """A column of probabilities, or a stack of them, moved alike in log odds until its weighted mean is this."""
    for _ in range(8):
        proba = expit(log_odds(proba) + log_odds(mean) - log_odds(weights @ proba)[..., None])
    return proba


def after_audit(
    prior: Array, counts: Array, said: Array, true: Array, others: Array, rng: np.random.Generator
) -> Array:
    """Confusion matrices by the Bayesian bootstrap of an audit, within each decision, of which there are `counts`.

    Each decision gets a few more rows, as heavy as any: one as in a draw of the label-free forecast, and some that are
    right or wrong whatever that says. A class that the model has never met counts as any wrong one.
    """
    n_classes, same = len(counts), np.eye(len(counts))
    by_forecast = normalise(prior.swapaxes(1, 2) + 1e-12)  # draws by decisions by true classes
    wrong = normalise(by_forecast.mean(axis=0) * (1 - same) + 1e-9 * (1 - same))
    truths, strata = (
        np.where((true == n_classes)[:, None], wrong[said], one_hot(true, n_classes)),
        one_hot(said, n_classes),
    )
    known, total, squares = (strata.T @ (truths * each[:, None]) for each in (np.ones(len(said)), others, others**2))
    heaviest, scale = (strata * others[:, None]).max(axis=0, initial=1)[:, None], squares / np.maximum(total, 1e-12)
    weights = rng.gamma(total / np.maximum(scale, 1e-12), scale, by_forecast.shape)
    pseudo_counts = (_FORECAST_ROWS * by_forecast + _CONTRARY * (same + wrong) * 2) / n_classes
    is_there = known.any(axis=0) | (rng.random((len(prior), 1, 1)) > _NONE_HIDDEN)
    weights += is_there * (heaviest * rng.gamma(pseudo_counts) + 1e-9 * by_forecast)
    unseen = np.round(counts - strata.sum(axis=0)).clip(0).astype(np.int64)
    return (known + rng.multinomial(unseen, normalise(weights))).swapaxes(1, 2) / (unseen.sum() + len(said))


def _normal_scores(values: Array) -> Array:
    return ndtri((values.argsort().argsort() + 0.5) / len(values))


def _accuracies(confusions: Array) -> Array:
    return np.trace(confusions, axis1=1, axis2=2)


def _evenly(items: Array, n: int) -> Array:
    return items if n >= len(items) else items[((np.arange(n) + 0.5) * len(items) / n).astype(np.intp)]
