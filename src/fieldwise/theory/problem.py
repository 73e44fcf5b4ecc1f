"""The classes of a decision problem: their distributions and their priors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.inputs.aliases import Classifier, LabelsLike, SharesLike, TableLike
from fieldwise.core.inputs.labels import class_codes, read_classes, read_labels
from fieldwise.core.inputs.options import read_priors
from fieldwise.core.inputs.partitions import partition_sizes, take_rows
from fieldwise.errors import InputError
from fieldwise.theory.sources import Distribution, Distributions, ScoredRows

_FOLDS = 5


def read_shares(shares: SharesLike, classes: Array, what: str) -> Array:
    """Shares by class name or in class order. Counts will do. With two classes, one number is the second's share."""
    try:
        return np.asarray(read_priors([1 - shares, shares] if isinstance(shares, Real) else shares, classes))
    except InputError as error:
        names = ", ".join(map(repr, classes[:10].tolist())) + (", ..." if len(classes) > 10 else "")
        raise InputError(
            f"The {what} must give a share, zero or more, for each class and no other: {names}."
        ) from error


@dataclass(frozen=True)
class Problem:
    """The hypotheses to decide among. Build one from distributions, from a fitted classifier or from a table.

    >>> from scipy.stats import norm
    >>> Problem.from_distributions({"noise": norm(0, 1), "signal": norm(2, 1)}, priors=[9, 1])
    Problem(classes=array(['noise', 'signal'], dtype='<U6'), priors=array([0.9, 0.1]))
    """

    classes: Array
    priors: Array
    source: Distributions | ScoredRows = field(repr=False)

    def __post_init__(self) -> None:
        if len(self.classes) < 2 or not self.priors.all():
            raise InputError("A problem needs at least two classes, each with a prior above zero.")

    @classmethod
    def from_distributions(
        cls,
        distributions: Sequence[Any] | Mapping[Any, Any],
        priors: SharesLike | None = None,
        *,
        n_samples: int = 100_000,
        random_state: int = 0,
    ) -> "Problem":
        """One SciPy distribution or fitted density model, such as a GaussianMixture, for each class.

        Priors are equal unless given. Distributions of one column give exact results. Others are sampled,
        `n_samples` times each.
        """
        named = distributions if isinstance(distributions, Mapping) else dict(enumerate(distributions))
        classes = np.array(list(named))
        source = Distributions([Distribution(model) for model in named.values()], n_samples, random_state)
        return cls(classes, read_shares(np.ones(len(classes)) if priors is None else priors, classes, "priors"), source)

    @classmethod
    def from_classifier(
        cls,
        model: Any,
        X: TableLike,
        y: LabelsLike | None = None,
        *,
        trained_on: SharesLike,
        priors: SharesLike | None = None,
    ) -> "Problem":
        """A fitted classifier's probabilities, on rows that it was not trained on.

        `trained_on` gives the class shares that its probabilities assume, which are also the default priors.
        Without labels the rows must be mixed in those shares, and the probabilities are taken on trust.
        """
        classes = np.asarray(model.classes_)
        assumed = read_shares(trained_on, classes, "training shares")
        likelihoods = partial(_likelihoods, model.predict_proba, assumed)
        held_out = likelihoods(X)
        if y is None:
            members = normalise(held_out * assumed)
        else:
            labels, known = read_labels(y, None, len(held_out))
            X, held_out = take_rows(X, np.flatnonzero(known)), held_out[known]
            members = one_hot(class_codes(labels, classes), len(classes))
            if not (members.any(axis=0).all() and members.any(axis=1).all()):
                raise InputError(f"The labels must hold each of the model's classes, {classes.tolist()}, and no other.")
        source = ScoredRows(X, members, y is not None, held_out, likelihoods)
        return cls(classes, assumed if priors is None else read_shares(priors, classes, "priors"), source)

    @classmethod
    def from_table(
        cls,
        X: TableLike,
        y: LabelsLike,
        priors: SharesLike | None = None,
        *,
        estimator: Classifier | None = None,
        random_state: int = 0,
    ) -> "Problem":
        """Labelled rows, through cross-fitted posteriors. The priors default to the rows' own shares.

        The default `estimator` is a smooth logistic model of number columns. For text columns, pass a FieldClassifier.
        """
        labels, known = read_labels(y, "auto", sum(partition_sizes(X)))
        classes = read_classes(labels)
        X, codes = take_rows(X, np.flatnonzero(known)), class_codes(labels, classes)
        counts = np.bincount(codes)
        if counts.min() < 2:
            raise InputError(f"The class {classes[counts.argmin()].item()!r} has one row; cross-fitting needs two.")
        model = _smooth_model(X, random_state) if estimator is None else clone(estimator)
        folds = StratifiedKFold(min(_FOLDS, counts.min()), shuffle=True, random_state=random_state)
        held_out = normalise(cross_val_predict(model, X, codes, cv=folds, method="predict_proba") / counts)
        likelihoods = partial(_likelihoods, model.fit(X, codes).predict_proba, counts)
        source = ScoredRows(X, one_hot(codes, len(classes)), True, held_out, likelihoods)
        return cls(classes, read_shares(counts if priors is None else priors, classes, "priors"), source)

    @classmethod
    def from_posteriors(cls, posteriors: ArrayLike, y: LabelsLike, priors: SharesLike | None = None) -> "Problem":
        """Probabilities that are already cross-fitted, with a column for each of the sorted labels.

        Such a problem's rows are their posteriors, which must assume the labels' own shares.
        """
        posteriors = np.asarray(posteriors, dtype=np.float64)
        labels, known = read_labels(y, "auto", len(posteriors))
        classes = read_classes(labels)
        if posteriors.shape[1:] != classes.shape or not (posteriors >= 0).all():
            raise InputError(f"The posteriors must be probabilities, with a column for each of {classes.tolist()}.")
        members, rows = one_hot(class_codes(labels, classes), len(classes)), posteriors[known]
        counts = members.sum(axis=0)
        likelihoods = partial(_likelihoods, np.asarray, counts)
        source = ScoredRows(rows, members, True, likelihoods(rows), likelihoods)
        return cls(classes, read_shares(counts if priors is None else priors, classes, "priors"), source)

    def posteriors(self, X: TableLike) -> Array:
        """Each row's probability of having come from each class (equation 2)."""
        return normalise(self.source.likelihoods(X) * self.priors)

    def read_mix(self, mix: SharesLike | None) -> Array:
        """The classes' shares of a training set, the paper's gamma. None means the priors."""
        return self.priors if mix is None else read_shares(mix, self.classes, "mix")


def _likelihoods(proba: Callable[[Any], Array], assumed: Array, X: Any) -> Array:
    return normalise(proba(X) / np.maximum(assumed, 1e-300))


def _smooth_model(X: Any, seed: int) -> Any:
    try:
        n_columns = np.asarray(X, dtype=np.float64).shape[1]
    except (TypeError, ValueError, IndexError) as error:
        raise InputError("X must be a table of numbers. For text columns, pass estimator=FieldClassifier().") from error
    features = make_union(FunctionTransformer(), RBFSampler(gamma=1 / n_columns, n_components=200, random_state=seed))
    return make_pipeline(SimpleImputer(), StandardScaler(), features, LogisticRegression(max_iter=1000))
