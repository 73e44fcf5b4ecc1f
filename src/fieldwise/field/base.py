"""What the classifier and the tracker share: their options, and how they take in labelled rows."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fieldwise.core.arrays import Array
from fieldwise.core.cells import is_gap
from fieldwise.core.evidence import labelled_accuracy
from fieldwise.core.labels import class_codes
from fieldwise.core.options import read_costs
from fieldwise.core.partitions import in_memory
from fieldwise.forecasting.policy import Policy
from fieldwise.frozen.own_estimator import check_estimator
from fieldwise.frozen.pool import Frozen
from fieldwise.frozen.training import Training


@dataclass(eq=False, repr=False)
class FieldEstimator(ClassifierMixin, BaseEstimator):
    estimator: Any = None
    _: KW_ONLY
    priors: Any = None
    costs: Any = None
    reject_cost: float | None = None
    max_error: float | None = None
    kinds: Any = None
    encoder: Any = None
    unlabelled: Any = "auto"
    random_state: Any = 0

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict` on the rows that have a label."""
        return labelled_accuracy(self, X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "classes_" in vars(self)

    def _training(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Training, Array | None, Array]:
        """The labelled rows, a sample of any others, and the costs, once all the options are found sound."""
        check_estimator(self.estimator)
        names = ("estimator", "priors", "kinds", "encoder", "unlabelled", "random_state")
        training, field = Training.read(X, y, sample_weight, groups, **{name: getattr(self, name) for name in names})
        policy = Policy(training.classes, read_costs(self.costs, training.classes), self.reject_cost, self.max_error)
        return training, field, policy.costs

    def _publish(self, frozen: Frozen, classes: Array, costs: Array) -> None:
        """Set the fitted attributes. Errors to do with a class that only answers have named cost as much as any."""
        columns, first = frozen.training.columns, class_codes(frozen.training.classes, classes)
        self.classes_, self.columns_, self._costs = classes, columns, costs
        self.costs_ = costs.max() * (1 - np.eye(len(classes)))
        self.costs_[np.ix_(first, first)] = costs
        self.held_out_accuracy_, self.n_features_in_ = frozen.accuracy, len(columns.given)
        self.__dict__.pop("feature_names_in_", None)
        if columns.library is not None:
            self.feature_names_in_ = np.array(columns.given, dtype=object)

    def _settings(self, training: Training) -> dict[str, Any]:
        """The options as a file can hold them."""
        classes, priors = training.classes, training.priors
        named = priors is not None and hasattr(self.priors, "items") and classes.dtype.kind in "Ubiuf"
        return {
            "priors": dict(zip(classes, np.asarray(priors), strict=True)) if named else priors,
            "costs": None if self.costs is None else self._costs,
            "reject_cost": self.reject_cost,
            "max_error": self.max_error,
            "kinds": None if self.kinds is None else dict(self.kinds),
            "encoder": self.encoder and str(self.encoder),
            "unlabelled": None if is_gap(self.unlabelled) else self.unlabelled,
            "random_state": self.random_state if isinstance(self.random_state, Integral) else None,
        }

    @property
    def _policy(self) -> Policy:
        """With the reject options as they are now, since `set_params` may change them at any time."""
        self._require_fitted()
        return Policy(self.classes_, self.costs_, self.reject_cost, self.max_error)

    def _read(self, X: Any) -> Array:
        self._require_fitted()
        return self.columns_.read(in_memory(X), type(self).__name__)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # scikit-learn's own check takes as long as deciding a row
            check_is_fitted(self)
