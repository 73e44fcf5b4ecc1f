"""Gaussian classifiers that learn from labelled and unlabelled rows."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from fieldwise.classifiers.neighbourhood import (
    Trust,
    gaussians_of,
    learn_neighbourhoods,
    looks_gaussian,
    without_outliers,
)
from fieldwise.core.arrays import Array, normalise
from fieldwise.core.evidence import Evidence, labelled_accuracy
from fieldwise.core.inputs.aliases import Label, LabelsLike, SharesLike, TableLike
from fieldwise.core.inputs.options import read_priors
from fieldwise.core.inputs.partitions import map_rows
from fieldwise.core.inputs.rows import Rows, read_values
from fieldwise.core.inputs.settings import read_seed, require_choice, require_count, require_number
from fieldwise.core.kernels.compiled import small_products
from fieldwise.estimation.em import Climb, Density, climb
from fieldwise.estimation.families import Normal, check_normal
from fieldwise.estimation.starts import START_ROWS, class_moments, divide_classes, filled

_GRAPH_ROWS = 5000
_TRIAL_PASSES = 15
_FEWEST_UNLABELLED = 10  # for each class

Blend = list[tuple[float, Density]]


@dataclass(eq=False, repr=False)
class GaussianClassifier(ClassifierMixin, BaseEstimator):
    """Model each class by Gaussians, and decide by Bayes' rule. Missing values are integrated out.

    In `y`, None or NaN marks an unlabelled row, and a set such as {"oak", "elm"} narrows a row to those classes.
    Dask input is taken, and gives Dask output.

    Parameters
    ----------
    covariance : "full" (quadratic), "tied" (linear), "diag" (independent columns) or "spherical" (minimum distance).
    shrinkage : "auto", or the weight from 0 (maximum likelihood) to 1 of the pooled covariance and its diagonal.
    n_components : the Gaussians in each class.
    adaptation : what is done with unlabelled rows.
        "em" is Shahshahani and Landgrebe's EM. It is best if the classes are Gaussian, and can do harm if not.
        "auto" runs that only if the classes pass a test of it. Otherwise it lets labels spread among neighbours and
        fits many Gaussians a class. Either result counts less as the classes overlap.
        "none" ignores them.
    priors : the class shares, where they are known. By default they are estimated.
    label_noise : the probability that a label is wrong, or a matrix of P(label | class), true classes as rows.
    max_iter, tol : EM stops after this many passes, or when the objective rises by less than this a row.

    Attributes
    ----------
    shares_, means_, covariances_, owners_ : the components, and the position in `classes_` of each one's class.
    adaptation_ : what was done with the unlabelled rows: "em", "neighbourhoods" or "none".
    trust_ : the weight of those components' posteriors. The rest goes to the fit to the labels alone.
    objectives_ : the last EM run's log-likelihood plus log prior, per row, at each pass.

    References
    ----------
    Shahshahani and Landgrebe (1994), The effect of unlabeled samples in reducing the small sample size problem and
    mitigating the Hughes phenomenon.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(600, 2)) + np.tile([[0, 0], [4, 0]], (300, 1))
    >>> model = GaussianClassifier().fit(X, ["a", "b"] * 5 + [None] * 590)
    >>> model.adaptation_, model.means_.round() + 0
    ('em', array([[0., 0.],
           [4., 0.]]))
    >>> model.predict([[1.0, 0.0], [3.0, np.nan]])
    array(['a', 'b'], dtype='<U1')
    """

    covariance: str = "full"
    _: KW_ONLY
    shrinkage: float | str = "auto"
    n_components: int = 1
    adaptation: str = "auto"
    priors: SharesLike | None = None
    label_noise: ArrayLike = 0.0
    max_iter: int = 100
    tol: float = 1e-4
    unlabelled: Label | None = "auto"
    random_state: int | np.random.RandomState | None = 0

    @property
    def raw_distance(self) -> bool:
        """Whether one column's unit matters."""
        return self.covariance == "spherical"

    def fit(self, X: TableLike, y: LabelsLike, sample_weight: ArrayLike | None = None) -> Self:
        require_choice("adaptation", self.adaptation, ("auto", "em", "none"))
        require_count("n_components", self.n_components)
        require_count("max_iter", self.max_iter)
        require_number("tol", self.tol)
        rows = Rows.read(self, X, sample_weight)
        evidence = Evidence.read(y, len(rows), self.unlabelled, self.label_noise, rows.weights)
        rows = replace(rows, codes=evidence.codes).counted()
        self.classes_, self._likelihoods = evidence.classes, evidence.likelihoods
        self._priors, self._seed = read_priors(self.priors, self.classes_), read_seed(self.random_state)
        self.objectives_ = np.empty(0)

        first, family = self._learn_labels(rows[rows.labels >= 0], evidence.exact)
        self.adaptation_, self.trust_, density = self._learn_unlabelled(rows, first, family)
        self._blend = [pair for pair in [(self.trust_, density), (1 - self.trust_, first)] if pair[0] > 0]
        self.shares_, self.owners_, self.n_iter_ = density.shares, density.owners, max(len(self.objectives_), 1)
        self.means_, self.covariances_ = density.components.means, gaussians_of(density).covariances
        return self

    def predict_proba(self, X: TableLike) -> Array:
        values = read_values(self, X)
        return map_rows(partial(_posteriors, self._blend), values, np.empty((0, len(self.classes_))))

    def predict(self, X: TableLike) -> Array:
        values = read_values(self, X)
        return map_rows(partial(_decisions, self._blend, self.classes_), values, self.classes_)

    def score(self, X: TableLike, y: LabelsLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy on the rows that have a label."""
        return labelled_accuracy(self, X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @small_products()
    def _learn_labels(self, rows: Rows, exact: bool) -> tuple[Density, Normal]:
        """One pass is enough for exact labels, whole rows and one Gaussian a class. Anything else needs EM."""
        owners = np.arange(len(self.classes_))
        diagonal = check_normal(self.covariance, self.shrinkage, len(owners) * self.n_components, rows.n_columns)
        columns = rows.column_moments()
        moments = class_moments(rows, self._likelihoods, columns.means[:, 0], diagonal)
        if self.n_components > 1:
            sample = rows.sample(START_ROWS, self._seed)
            values = filled(sample.values, columns.means[:, 0])
            metric = Normal.suited_to(moments, "spherical" if self.covariance == "spherical" else "tied")
            members = normalise(self._likelihoods)[sample.labels] * (self._likelihoods > 0)[sample.labels]
            members *= sample.counts[:, None]
            points = metric.estimate(moments).whiten(values, 0)
            n_parts = np.full(len(owners), self.n_components)
            parts, owners = divide_classes(values, points, members, n_parts, self._seed, diagonal=diagonal)
            # Each component keeps a trace of its whole class, in case the sample missed a rare class or column.
            moments = parts * (rows.counts.sum() / sample.counts.sum()) + 1e-6 * moments[owners]
        family = Normal.suited_to(moments, self.covariance, self.shrinkage)
        density = Density.estimate(moments, family, owners, self._priors)
        if not exact or self.n_components > 1 or not np.allclose(columns.counts, rows.counts.sum(), rtol=1e-12):
            density = self._record(self._climb(rows, density, family, self.max_iter))
        return density, family

    @small_products()
    def _learn_unlabelled(self, rows: Rows, first: Density, family: Normal) -> tuple[str, float, Density]:
        blank = rows.labels < 0
        if self.adaptation == "em" and blank.any():
            return "em", 1.0, self._record(self._climb(rows, first, family, self.max_iter))
        if self.adaptation == "none" or not blank.any():
            return "none", 1.0, first
        labelled, unlabelled = (
            without_outliers(rows[part].sample(_GRAPH_ROWS, self._seed), first) for part in (~blank, blank)
        )
        if not len(labelled) or unlabelled.counts.sum() < _FEWEST_UNLABELLED * len(self.classes_):
            return "none", 1.0, first
        # Along a single column, few shapes fail the test, and a row's neighbours say no more than its value does.
        single = gaussians_of(first).used.sum() < 2
        trial = self._climb(labelled + unlabelled, first, family, min(_TRIAL_PASSES, self.max_iter))
        if looks_gaussian(trial.density, labelled, unlabelled, self._likelihoods):
            whole = self._climb(rows, trial.density, family, self.max_iter)
            # A wild row that the sample lacks would show here.
            density = self._record(
                whole if looks_gaussian(whole.density, labelled, unlabelled, self._likelihoods) else trial
            )
            return "em", Trust.of(density, labelled, unlabelled).classes / (2 if single else 1), density
        trust = Trust.of(first, labelled, unlabelled)
        if single or not trust.classes:
            return "none", 1.0, first
        density = learn_neighbourhoods(
            first, labelled, unlabelled, self._likelihoods, self.covariance, trust, self._seed
        )
        return "neighbourhoods", trust.classes * trust.sampling, density.reshared(self._priors)

    def _climb(self, rows: Rows, density: Density, family: Normal, max_iter: int) -> Climb:
        return climb(
            rows, density, family, self._likelihoods, known_shares=self._priors, max_iter=max_iter, tol=self.tol
        )

    def _record(self, found: Climb) -> Density:
        self.objectives_ = found.objectives
        return found.density


def _posteriors(blend: Blend, values: Array) -> Array:
    if len(blend) == 1:
        return blend[0][1].posteriors(values)
    return np.sum([weight * density.posteriors(values) for weight, density in blend], axis=0)


def _decisions(blend: Blend, classes: Array, values: Array) -> Array:
    return classes[_posteriors(blend, values).argmax(axis=1)]
