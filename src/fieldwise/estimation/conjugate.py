"""Maximum-likelihood, MAP and Bayes estimates for coins, dice and normal measurements.

Each adds pseudo-counts to the real rows. They trade variance for bias, and in a stream they set the weight of
old samples against new ones.
"""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from fieldwise.core.arrays import Array, normalise
from fieldwise.core.inputs.rows import Rows
from fieldwise.core.inputs.settings import require_choice, require_count, require_number
from fieldwise.core.moments import Moments
from fieldwise.errors import InputError


@dataclass(frozen=True)
class Quality:
    """How an estimate behaves over repeated samples. All is exact."""

    bias: Any
    variance: Any
    cramer_rao: Any
    """The least variance that an unbiased estimate can have."""

    @property
    def mean_squared_error(self) -> Any:
        return self.bias**2 + self.variance

    @property
    def efficiency(self) -> Any:
        """The bound over the mean squared error. A biased estimate can exceed one, where its prior is right."""
        return self.cramer_rao / self.mean_squared_error


class _Conjugate(BaseEstimator, ABC):
    method: str
    forgetting: float

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self.moments_ = self._summarise(X, sample_weight, reset=True)
        return self._estimate()

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add these rows to the earlier ones, which lose the share `forgetting` of their weight with each."""
        if not hasattr(self, "moments_"):
            return self.fit(X, sample_weight=sample_weight)
        new = self._summarise(X, sample_weight, reset=False)
        self.moments_ = (1 - self.forgetting) ** new.counts * self.moments_ + new
        return self._estimate()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _summarise(self, X: Any, sample_weight: Any, reset: bool) -> Moments:
        self._check()
        rows = Rows.read(self, X, sample_weight, reset=reset)
        return replace(rows, values=self._coded(rows.values)).column_moments()

    def _check(self) -> None:
        require_choice("method", self.method, ("ml", "map", "bayes"))
        require_number("forgetting", self.forgetting, 0, 1)

    def _coded(self, values: Any) -> Any:
        return values

    @abstractmethod
    def _estimate(self) -> Self: ...


@dataclass(eq=False, repr=False)
class _Discrete(_Conjugate):
    method: str = "bayes"
    _: KW_ONLY
    prior: Any = 1.0
    forgetting: float = 0.0

    def _pseudo_counts(self, n_outcomes: int) -> Array:
        """The counts that the method adds: none, the prior's less one for its mode, or the prior's for its mean."""
        least = 1 if self.method == "map" else 0
        if np.shape(self.prior) not in ((), (n_outcomes,)):
            raise InputError(f"prior must be one number, or {n_outcomes}: one for each outcome.")
        for count in np.ravel(self.prior):
            require_number("prior", count, least)
        return np.broadcast_to(np.subtract(self.prior, least) * (self.method != "ml"), n_outcomes)

    def _quality(self, chances: Array, n: int, pseudo: Any, pseudo_total: float) -> Quality:
        self._check()
        require_count("n", n)
        if not np.all((chances >= 0) & (chances <= 1)):
            raise InputError("A probability must lie between 0 and 1.")
        spread, weight = chances * (1 - chances), n + pseudo_total
        return Quality((pseudo - pseudo_total * chances) / weight, n * spread / weight**2, spread / n)


class BinomialEstimator(_Discrete):
    """Estimate each column's probability of success. A row is one trial, and every number but zero is a success.

    `method` is "ml", "map" (the posterior's mode) or "bayes" (its mean). `prior` is the beta prior's pair of
    successes and failures, or one number for both: 1 is uniform, and 2 is 6q(1-q).

    >>> tosses = [[1], [1], [0]]
    >>> [BinomialEstimator(method, prior=2).fit(tosses).chances_.round(3) for method in ("ml", "map", "bayes")]
    [array([0.667]), array([0.6]), array([0.571])]
    """

    def quality(self, chance: Any, n: int) -> Quality:
        """Bias and variance after `n` trials, if this is the true probability."""
        pseudo = self._pseudo_counts(2)
        return self._quality(np.asarray(chance, dtype=np.float64), n, pseudo[0], pseudo.sum())

    def _coded(self, values: Any) -> Any:
        return np.abs(np.sign(values))

    def _estimate(self) -> Self:
        rates = self.moments_.means * [1, -1] + [0, 1]
        self.chances_ = normalise(rates * self.moments_.counts[:, None] + self._pseudo_counts(2))[:, 0]
        return self


class MultinomialEstimator(_Discrete):
    """Estimate the probabilities of several outcomes. Each column is an outcome, and each row holds counts of them.

    `prior` is the Dirichlet prior's count for each outcome, or one for all. `method` is as for `BinomialEstimator`.

    >>> MultinomialEstimator().fit([[3, 1, 0], [2, 1, 0]]).chances_
    array([0.6, 0.3, 0.1])
    """

    def quality(self, chances: Any, n: int) -> Quality:
        """Each outcome's bias and variance after `n` trials, if these are the true probabilities."""
        if np.ndim(chances) != 1 or not np.isclose(np.sum(chances), 1):
            raise InputError("The chances must be a list that sums to one.")
        pseudo = self._pseudo_counts(len(chances))
        return self._quality(np.asarray(chances, dtype=np.float64), n, pseudo, pseudo.sum())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _estimate(self) -> Self:
        counts = self.moments_.counts * self.moments_.means[:, 0]
        self.chances_ = normalise(counts + self._pseudo_counts(len(counts)))
        return self


@dataclass(eq=False, repr=False)
class NormalEstimator(_Conjugate):
    """Estimate each column's mean and variance.

    The prior is normal-inverse-gamma: `prior_rows` pseudo-rows with `prior_mean` and `prior_variance`, each one
    number or one a column. "map" gives the posterior's joint mode, and "bayes" its mean, in which the variance is
    infinite until real and pseudo-rows number more than two. "ml" ignores the prior.

    >>> model = NormalEstimator("bayes", prior_mean=10, prior_rows=2).fit([[12.0], [14.0]])
    >>> model.means_, model.variances_
    (array([11.5]), array([6.5]))
    """

    method: str = "ml"
    _: KW_ONLY
    prior_mean: Any = 0.0
    prior_variance: Any = 1.0
    prior_rows: float = 0.0
    forgetting: float = 0.0

    def quality(self, mean: Any, variance: Any, n: int) -> tuple[Quality, Quality]:
        """The quality of the mean and of the variance after `n` rows, if these are the true ones."""
        self._check()
        require_count("n", n)
        pseudo, off = self._prior_weight, np.subtract(self.prior_mean, mean)
        weight, pull = n + pseudo, pseudo / (n + pseudo)
        # The scatter is the prior's, a chi-square within the sample, and a noncentral one between the two means.
        expected = pseudo * np.asarray(self.prior_variance) + (n - 1) * variance + pull * (variance + n * off**2)
        spread = 2 * (n - 1) * variance**2 + pull**2 * 2 * variance * (variance + 2 * n * off**2)
        of_mean = Quality(pull * off, n * variance / weight**2, variance / n)
        bias = self._per_row(expected, weight) - variance
        return of_mean, Quality(bias, self._per_row(self._per_row(spread, weight), weight), 2 * variance**2 / n)

    @property
    def _prior_weight(self) -> float:
        return 0.0 if self.method == "ml" else self.prior_rows

    def _per_row(self, scatter: Any, n_rows: Any) -> Any:
        divisor = n_rows + {"ml": 0, "map": 3, "bayes": -2}[self.method]
        return np.where(divisor > 0, scatter / np.where(divisor > 0, divisor, 1), np.inf)[()]

    def _check(self) -> None:
        super()._check()
        require_number("prior_rows", self.prior_rows)
        for name, low in (("prior_mean", -np.inf), ("prior_variance", 0)):
            for number in np.ravel(getattr(self, name)):
                require_number(name, number, low)

    def _estimate(self) -> Self:
        ones = np.ones(self.n_features_in_)
        if {np.shape(self.prior_mean), np.shape(self.prior_variance)} - {(), ones.shape}:
            raise InputError(f"prior_mean and prior_variance must each be one number, or {len(ones)}: one a column.")
        prior = Moments(ones, (ones * self.prior_mean)[:, None], (ones * self.prior_variance)[:, None])
        posterior = self._prior_weight * prior + self.moments_
        self.means_, self.variances_ = posterior.means[:, 0], self._per_row(posterior.scatter[:, 0], posterior.counts)
        return self
