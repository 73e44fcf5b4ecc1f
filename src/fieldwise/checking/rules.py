"""How a model's decisions follow from its scores: by a cut, by costs, or with the score as their confidence."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from fieldwise.core.arrays import Array, rank_shares

_FITTED_ROWS = 2000
_LARGEST_LOGIT = 20


@dataclass(frozen=True)
class Cut:
    """The threshold on one score that best parts two decisions."""

    threshold: float
    above: int
    """The decision for high scores."""
    errors: int
    gap: float
    """The distance between the scores on its two sides, as a share of their range."""

    @classmethod
    def fit(cls, scores: Array, decided: Array) -> "Cut":
        """Equal scores may fall on either side, since exports round them."""
        cuts, sides = [], [np.sort(scores[decided == code]) for code in (0, 1)]
        for above in (1, 0):
            high, others = sides[above], sides[1 - above]
            passed = np.r_[0, np.searchsorted(high, others)]  # the high rows under a cut above so many others
            at = int((errors := passed + np.arange(len(others), -1, -1)).argmin())
            low = others[at - 1] if at else scores.min()
            up = min([*others[at : at + 1], *high[passed[at] : passed[at] + 1]], default=low)
            cuts.append(cls(float(low + up) / 2, above, int(errors[at]), (up - low) / (np.ptp(scores) or 1)))
        return min(cuts, key=lambda cut: cut.errors)


def explained(scores: Array, decided: Array) -> float:
    """How far a rule on the scores gives these decisions: 1 if on every row, 0 if no better than a constant does.

    The rule is a cut for two classes. For more it is linear in the probabilities, as decisions of least cost are, or
    in their logarithms.
    """
    if scores.shape[1] <= 2:
        errors = Cut.fit(scores[:, -1], decided).errors
    elif errors := int(np.sum(scores[np.arange(len(scores)), decided] < scores.max(axis=1))):
        errors = min(errors, _linear_errors(scores, decided))
    return 1 - errors / max(len(decided) - np.bincount(decided).max(), 1)


def are_percentages(scores: Array) -> bool:
    return bool(scores.min() >= 0 and _LARGEST_LOGIT < scores.max() <= 100)


def as_probability(scores: Array) -> Array | None:
    """A single score from 0 to 1, be it a probability, a percentage or a logit. None if it has a scale of its own."""
    if scores.min() >= 0 and scores.max() <= 1 + 1e-6:
        return np.minimum(scores, 1)
    if are_percentages(scores):
        return scores / 100
    return expit(scores) if np.median(np.abs(scores)) <= _LARGEST_LOGIT else None


def is_confidence(scores: Array, decided: Array, labels: Array) -> bool:
    """Whether one score for two classes is for the decided class of each row, and not for one class throughout.

    `labels` are the classes of the first rows. That reading must fit the decisions better, and the labels as well.
    """
    if (confidence := as_probability(scores)) is None:
        return False
    second, n = np.where(decided == 1, confidence, 1 - confidence), len(labels)
    if Cut.fit(second, decided).errors >= Cut.fit(scores, decided).errors:
        return False
    return not n or rank_evidence(second[:n], labels) > abs(rank_evidence(scores[:n], labels)) - 2


def rank_evidence(scores: Array, codes: Array) -> float:
    """In standard errors, how clearly the second of two classes has the higher scores."""
    ranks = rank_shares(np.sort(scores), scores)
    return float(np.sqrt(len(codes)) * np.corrcoef(ranks, codes)[0, 1]) if np.ptp(scores) else 0.0


def _linear_errors(proba: Array, decided: Array) -> int:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    rows = np.random.default_rng(0).permutation(len(proba))[:_FITTED_ROWS]
    if not np.ptp(decided[rows]):
        return int(np.sum(decided != decided[rows[0]]))
    features = np.c_[10 * proba, np.log(proba + 1e-4)]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        # Heavy rows weaken the penalty, whose own parameter scikit-learn 1.10 renames.
        rule = LogisticRegression().fit(features[rows], decided[rows], np.full(len(decided[rows]), 100.0))
    return int(np.sum(rule.predict(features) != decided))
