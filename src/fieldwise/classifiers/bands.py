"""Rank columns, such as spectral bands, by how far apart they keep the classes."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fieldwise.core.arrays import Array
from fieldwise.core.evidence import Evidence
from fieldwise.core.inputs.aliases import Label, LabelsLike, TableLike
from fieldwise.core.inputs.partitions import is_partitioned
from fieldwise.core.inputs.rows import Rows, match_columns, read_values
from fieldwise.core.inputs.settings import require_count
from fieldwise.estimation.families import Normal, check_normal
from fieldwise.estimation.starts import class_moments


def bhattacharyya_distance(
    mean: ArrayLike, covariance: ArrayLike, other_mean: ArrayLike, other_covariance: ArrayLike
) -> float:
    """Minus the log of the overlap of two Gaussians. With equal shares, Bayes' error is at most exp(-distance) / 2.

    >>> bhattacharyya_distance(0, 1, 2, 1)
    0.5
    """
    step = np.atleast_1d(np.subtract(mean, other_mean))
    first, second = np.atleast_2d(covariance), np.atleast_2d(other_covariance)
    middle = (first + second) / 2
    volumes = np.linalg.slogdet([first, second, middle])[1]
    return float(step @ np.linalg.solve(middle, step) / 8 + volumes @ [-0.25, -0.25, 0.5])


@dataclass(eq=False, repr=False)
class BhattacharyyaSelector(SelectorMixin, BaseEstimator):
    """Pick columns one by one, each time the one that most lowers the Bhattacharyya bound on the error.

    The bound sums over all pairs of classes, so the closest pair counts most. A column is judged together with
    those already picked, so a near copy of one adds nothing. Unlabelled rows are ignored.

    Parameters
    ----------
    n_columns : the columns to keep, or all that there are.
    shrinkage : as for `GaussianClassifier`, but "auto" is sized for the columns that are kept.

    Attributes
    ----------
    ranking_ : the picked columns' positions, best first.
    distances_ : after each pick, the Bhattacharyya distance between the two closest classes.

    References
    ----------
    Kailath (1967), The divergence and Bhattacharyya distance measures in signal selection.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(400) % 2
    >>> X = rng.normal(size=(400, 4)) + np.outer(y, [0, 1, 0, 3])
    >>> BhattacharyyaSelector(2).fit(X, y).ranking_
    array([3, 1])
    """

    n_columns: int = 10
    _: KW_ONLY
    shrinkage: float | str = "auto"
    unlabelled: Label | None = "auto"

    def fit(self, X: TableLike, y: LabelsLike, sample_weight: ArrayLike | None = None) -> Self:
        require_count("n_columns", self.n_columns)
        rows = Rows.read(self, X, sample_weight)
        evidence = Evidence.read(y, len(rows), self.unlabelled, weights=rows.weights)
        rows = replace(rows, codes=evidence.codes)[evidence.codes >= 0].counted()
        n_classes, n_picks = len(evidence.classes), min(self.n_columns, rows.n_columns)
        check_normal("full", self.shrinkage, n_classes, rows.n_columns)
        moments = class_moments(rows, evidence.likelihoods, rows.column_moments().means[:, 0], diagonal=False)
        gaussians = Normal.suited_to(moments, "full", self.shrinkage, n_columns=n_picks).estimate(moments)
        self.ranking_, self.distances_ = _pick(gaussians.means, gaussians.covariances, moments.counts, n_picks)
        return self

    def transform(self, X: TableLike) -> Any:
        """The picked columns, in their original order."""
        X = match_columns(self, X)
        return read_values(self, X)[:, self.get_support(indices=True)] if is_partitioned(X) else super().transform(X)

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.ranking_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _pick(means: Array, covariances: Array, counts: Array, n_picks: int) -> tuple[Array, Array]:
    """Greedy search. Each pair's mean covariance is factorised as it goes, which leaves every other column's
    variance and mean difference given the picked ones: all that its gain depends on. A class pairs with itself too."""
    first, second = np.triu_indices(len(means))
    alone, apart = np.flatnonzero(first == second), first != second
    variances = np.diagonal(covariances, axis1=1, axis2=2)
    constant, free = variances[0] == 0, np.ones(means.shape[1], dtype=bool)
    left, steps = (variances[first] + variances[second]) / 2 + constant, (means[first] - means[second]) * ~constant
    factors: list[Array] = []
    distances, ranking, closest = np.zeros(len(first)), [], []
    for _ in range(n_picks):
        logs = np.log(left)
        gains = steps**2 / left / 8 + logs / 2 - (logs[alone[first]] + logs[alone[second]]) / 4
        weights = np.sqrt(counts[first] * counts[second])[apart, None]
        bounds = logsumexp(-(distances[:, None] + gains)[apart], axis=0, b=weights)
        best = np.flatnonzero(free)[bounds[free].argmin()]
        distances, free[best] = distances + gains[:, best], False
        ranking.append(best)
        closest.append(distances[apart].min())
        line = (covariances[first, best] + covariances[second, best]) / 2 - sum(f * f[:, [best]] for f in factors)
        factors.append(line / np.sqrt(left[:, [best]]))
        steps = steps - line * (steps[:, [best]] / left[:, [best]])
        left = np.maximum(left - factors[-1] ** 2, 1e-15 * left)
    return np.array(ranking), np.array(closest)
