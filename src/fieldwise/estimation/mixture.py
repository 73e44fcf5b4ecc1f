"""Finite mixtures of Gaussian, Bernoulli or Poisson components."""

import warnings
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fieldwise.core.arrays import Array
from fieldwise.core.evidence import Evidence
from fieldwise.core.gaussians import Gaussians
from fieldwise.core.inputs.options import read_priors, read_weights
from fieldwise.core.inputs.partitions import in_memory, map_rows
from fieldwise.core.inputs.rows import Rows, read_values
from fieldwise.core.inputs.settings import read_seed, require_choice, require_count, require_number
from fieldwise.core.kernels.compiled import small_products
from fieldwise.core.moments import Moments
from fieldwise.errors import InputError
from fieldwise.estimation.em import Density, climb
from fieldwise.estimation.families import Counts, Family, KnownVariance, Normal, check_normal
from fieldwise.estimation.starts import START_ROWS, divide, filled, nearest

FAMILIES = ("gaussian", "bernoulli", "poisson")
_WARM_UP_ROWS = 30  # for each component


def count_parameters(n_components: int, n_columns: int, covariance: str | None = "full") -> int:
    """The free parameters of a mixture. The shares sum to one, so the last is not free. None is for counts.

    >>> count_parameters(10, 5)
    209
    """
    triangle = n_columns * (n_columns + 1) // 2
    spreads = {"full": n_components * triangle, "tied": triangle, "diag": n_components * n_columns, "spherical": 1}
    return n_components - 1 + n_components * n_columns + (spreads[covariance] if covariance else 0)


@dataclass(eq=False, repr=False)
class Mixture(DensityMixin, BaseEstimator):
    """A mixture fitted by EM, from arrays, frames, a stream or Dask. Missing values are integrated out.

    Parameters
    ----------
    n_components : the number of components.
    family : "gaussian"; "bernoulli", in which every number but zero is a yes; or "poisson".
    covariance : for Gaussians, "full", "tied" (one for all), "diag", or "spherical" (one variance for all).
    shrinkage : "auto", or the weight from 0 (maximum likelihood) to 1 of what the components have in common.
    shares, variance : the mixing shares and the one variance, where they are known.
    start : the means to start from. By default k-means finds them, `n_init` times, and the best result is kept.
    max_iter, tol : EM stops after this many passes, or when the objective rises by less than this a row.
    forgetting : the share of the earlier rows' weight that `partial_fit` drops with each new row.

    Attributes
    ----------
    shares_, means_, covariances_ : the estimates. `density_` holds them as one object.
    moments_ : the sufficient statistics behind them.
    objectives_ : log-likelihood plus log prior, per row, at each pass.
    names_ : the label of each component that `labels` named, then None for the others.

    >>> rng = np.random.default_rng(0)
    >>> counts = rng.poisson(np.repeat([2, 12], [700, 300]))[:, None]
    >>> mixture = Mixture(2, family="poisson").fit(counts)
    >>> np.sort(mixture.shares_).round(1), np.sort(mixture.means_[:, 0]).round()
    (array([0.3, 0.7]), array([ 2., 12.]))
    """

    n_components: int = 2
    _: KW_ONLY
    family: str = "gaussian"
    covariance: str = "full"
    shrinkage: float | str = "auto"
    shares: Any = None
    variance: float | None = None
    start: Any = None
    n_init: int = 1
    max_iter: int = 300
    tol: float = 1e-4
    forgetting: float = 0.0
    unlabelled: Any = "auto"
    random_state: Any = 0
    _early: Rows | None = field(init=False)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, labels: Any = None) -> Self:
        """`labels` ties some rows to a named component, or to a set of them; the rest have None. `y` is ignored."""
        rows = self._read(X, sample_weight, reset=True)
        likelihoods, names = None, []
        if labels is not None:
            evidence = Evidence.read(labels, len(rows), self.unlabelled, weights=rows.weights)
            rows, names = replace(rows, codes=evidence.codes), evidence.classes.tolist()
            if len(names) > self.n_components:
                raise InputError(f"The labels name {len(names)} components, but n_components is {self.n_components}.")
            likelihoods = np.pad(evidence.likelihoods, ((0, 0), (0, self.n_components - len(names))))
            likelihoods[-1] = 1
        self._fit(rows.counted(), likelihoods, names)
        if not self.converged_ and self.tol:
            warnings.warn(f"EM had not settled after {self.max_iter} passes. Raise max_iter.", ConvergenceWarning, 2)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add these rows' expected moments to the earlier ones, and estimate again.

        Until 30 rows a component have come they are kept and fitted afresh, so a stream may come one row at a time.
        """
        first = not hasattr(self, "density_")
        rows = self._read(X, sample_weight, reset=first)
        if first or self._early is not None:
            if not first and self._early is not None:
                rows = self._early + replace(rows, values=in_memory(rows.values))
            self._fit(rows[rows.counts > 0], None, [])
            if len(rows) < _WARM_UP_ROWS * self.n_components:
                self._early = Rows(np.array(rows.values), rows.counts)
            return self
        moments = (1 - self.forgetting) ** rows.counts.sum() * self.moments_ + self.density_.expect(rows).moments
        self._keep(self._estimate(moments, self._family(moments)), moments)
        return self

    def predict_proba(self, X: Any) -> Any:
        values = self._values(X)
        return map_rows(self.density_.posteriors, values, np.empty((0, len(self.shares_))))

    def predict(self, X: Any) -> Any:
        """Each row's likeliest component."""
        values = self._values(X)
        return self.density_.decisions(values)

    def fit_predict(self, X: Any, y: Any = None, **options: Any) -> Any:
        return self.fit(X, **options).predict(X)

    def score_samples(self, X: Any) -> Any:
        """The log of the density at each row."""
        values = self._values(X)
        return map_rows(self.density_.log_likelihoods, values, np.empty(0))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood."""
        scores = in_memory(self.score_samples(X))
        return float(np.average(scores, weights=read_weights(in_memory(sample_weight), len(scores))))

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion, for choosing `n_components`. Lower is better."""
        scores = in_memory(self.score_samples(X))
        return float(self.n_parameters_ * np.log(len(scores)) - 2 * scores.sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[Array, Array]:
        """Draw rows, and say which component each came from."""
        check_is_fitted(self)
        require_count("n_samples", n_samples)
        seed = read_seed(self.random_state if random_state is None else random_state)
        return self.density_.draw(n_samples, np.random.default_rng(seed))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.positive_only = True, self.family == "poisson"
        return tags

    def _values(self, X: Any) -> Any:
        return self._coded(read_values(self, X))

    def _coded(self, values: Any) -> Any:
        return np.abs(np.sign(values)) if self.family == "bernoulli" else values

    def _read(self, X: Any, sample_weight: Any, reset: bool) -> Rows:
        require_choice("family", self.family, FAMILIES)
        for name in ("n_components", "n_init", "max_iter"):
            require_count(name, getattr(self, name))
        require_number("tol", self.tol)
        require_number("forgetting", self.forgetting, 0, 1)
        require_number("variance", self.variance, 1e-300, optional=True)
        rows = Rows.read(self, X, sample_weight, reset=reset)
        covariance = self.covariance if self.family == "gaussian" else "diag"
        self._diagonal = check_normal(covariance, self.shrinkage, self.n_components, rows.n_columns)
        return replace(rows, values=self._coded(rows.values))

    @small_products()
    def _fit(self, rows: Rows, likelihoods: Array | None, names: list[Any]) -> None:
        seed, columns = read_seed(self.random_state), rows.column_moments()
        sample = rows.sample(START_ROWS, seed)
        sample = replace(sample, values=filled(sample.values, columns.means[:, 0]))
        scales = np.sqrt(columns.variances[:, 0])
        plain = self.family != "gaussian" or self.covariance == "spherical" or self.variance is not None
        scales = np.where(plain | (scales == 0), 1.0, scales)
        guides = rows[rows.labels >= 0].sample(START_ROWS, seed) if names else None
        starts = [
            self._start(sample, scales, (seed + turn) % 2**31, guides, likelihoods) for turn in range(self.n_init)
        ]
        # The sample may have missed the few rows on which a column varies, so the prior sees all rows' variances.
        family = self._family(_widened(starts[0] * (rows.counts.sum() / sample.counts.sum()), columns))
        options: dict[str, Any] = {"known_shares": self._known_shares(), "max_iter": self.max_iter, "tol": self.tol}
        climbs = [climb(rows, self._estimate(start, family), family, likelihoods, **options) for start in starts]
        best = max(climbs, key=lambda found: found.objectives[-1])
        self._keep(best.density, best.moments)
        self.objectives_, self.n_iter_, self.converged_ = best.objectives, len(best.objectives), best.converged
        self.names_ = names + [None] * (self.n_components - len(names))
        self._early = None

    def _start(self, sample: Rows, scales: Array, seed: int, guides: Rows | None, likelihoods: Array | None) -> Moments:
        """Moments of k-means clusters, put in the order of the named components, or of rows nearest to `start`."""
        if self.start is not None:
            means = np.array(self.start, dtype=np.float64)
            if means.shape != (self.n_components, sample.n_columns) or not np.isfinite(means).all():
                raise InputError(f"start must hold {self.n_components} means of {sample.n_columns} numbers each.")
            members = nearest(sample.values / scales, means / scales) * sample.counts[:, None]
            members += 1e-6 * sample.counts[:, None] * ~members.any(axis=0)
            return replace(Moments.of(sample.values, members, diagonal=self._diagonal), means=means)
        points = (sample.values - sample.values[0]) / scales
        members = divide(points, sample.counts, self.n_components, seed)
        found = Moments.of(sample.values, members, diagonal=self._diagonal)
        found = replace(found, means=np.where(found.counts[:, None] > 0, found.means, found.total().means))
        if guides is None or likelihoods is None:
            return found
        places = nearest(filled(guides.values, found.total().means) / scales, found.means / scales)
        return found[linear_sum_assignment((likelihoods[guides.labels].T * guides.counts) @ places, maximize=True)[1]]

    def _family(self, moments: Moments) -> Family:
        if self.family != "gaussian":
            return Counts.suited_to(moments, self.family == "bernoulli", self.shrinkage)
        if self.variance is not None:
            return KnownVariance(self.variance)
        return Normal.suited_to(moments, self.covariance, self.shrinkage)

    def _known_shares(self) -> Array | None:
        return read_priors(self.shares, np.arange(self.n_components))

    def _estimate(self, moments: Moments, family: Family) -> Density:
        return Density.estimate(moments, family, np.arange(self.n_components), self._known_shares())

    def _keep(self, density: Density, moments: Moments) -> None:
        self.density_, self.moments_ = density, moments
        self.shares_, self.means_ = density.shares, density.components.means
        if isinstance(density.components, Gaussians):
            self.covariances_ = density.components.covariances
        estimated = self.covariance if self.family == "gaussian" and self.variance is None else None
        known_shares = 0 if self.shares is None else self.n_components - 1
        self.n_parameters_ = count_parameters(self.n_components, self.n_features_in_, estimated) - known_shares


def _widened(moments: Moments, columns: Moments) -> Moments:
    """Give the columns that are constant in `moments` the variance that they have in `columns`."""
    missed = np.where(moments.total().variances[0] > 0, 0.0, columns.variances[:, 0])
    extra = np.multiply.outer(moments.counts, missed if moments.diagonal else np.diag(missed))
    return replace(moments, scatter=moments.scatter + extra)
