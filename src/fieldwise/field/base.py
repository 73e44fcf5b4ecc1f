"""What the classifier and the tracker share: their options, and how they take in labelled rows."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fieldwise.core.arrays import Array
from fieldwise.core.evidence import labelled_accuracy
from fieldwise.core.inputs.aliases import (
    Classifier,
    CostsLike,
    EncoderLike,
    Label,
    LabelsLike,
    SharesLike,
    TableLike,
)
from fieldwise.core.inputs.cells import is_missing
from fieldwise.core.inputs.options import Costs
from fieldwise.core.inputs.partitions import in_memory
from fieldwise.features.encoder_choice import encoder_setting
from fieldwise.forecasting.policy import Policy
from fieldwise.frozen.experts.own_estimator import check_estimator
from fieldwise.frozen.pool import Frozen
from fieldwise.frozen.training import Training


@dataclass(eq=False, repr=False)
class FieldEstimator:
    estimator: Classifier | None = None
    _: KW_ONLY
    priors: SharesLike | None = None
    costs: CostsLike | None = None
    reject_cost: float | None = None
    max_error: float | None = None
    kinds: Mapping[Any, str] | None = None
    encoder: EncoderLike | None = None
    unlabelled: Label | None = "auto"
    random_state: int | np.random.RandomState | None = 0

    def score(self, X: TableLike, y: LabelsLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy of `predict` on the rows that have a label."""
        return labelled_accuracy(self, X, y, sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return "classes_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]  # scikit-learn's bases come after this one
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _training(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, read: tuple[Training, Array | None] | None = None
    ) -> tuple[Training, Array | None, Costs]:
        """The labelled rows, a sample of any others, and the costs, once all the options are found sound."""
        check_estimator(self.estimator)
        names = ("estimator", "priors", "kinds", "encoder", "unlabelled", "random_state")
        options = {name: getattr(self, name) for name in names}
        training, field = read or Training.read(X, y, sample_weight, groups, **options)
        costs = Costs.read(self.costs, training.classes)
        Policy(training.classes, costs.matrix, self.reject_cost, self.max_error)
        return training, field, costs

    def _publish(self, frozen: Frozen, classes: Array, costs: Costs) -> None:
        """Set the fitted attributes."""
        columns = frozen.training.columns
        self.classes_, self.columns_, self._costs, self.costs_ = classes, columns, costs, costs.over(classes)
        self.held_out_accuracy_, self.n_features_in_ = frozen.accuracy, columns.n_given
        self.__dict__.pop("feature_names_in_", None)
        if columns.library is not None:
            self.feature_names_in_ = np.array(columns.given, dtype=object)

    def _settings(self, training: Training) -> dict[str, Any]:
        """The options as a file can hold them."""
        classes, priors = training.classes, training.priors
        named = priors is not None and hasattr(self.priors, "items") and classes.dtype.kind in "Ubiuf"
        for_all = len(self._costs.classes) > len(classes)
        return {
            "priors": self._all_priors or (dict(zip(classes, np.asarray(priors), strict=True)) if named else priors),
            "costs": None if self.costs is None else self.costs_ if for_all else self._costs.matrix,
            "reject_cost": self.reject_cost,
            "max_error": self.max_error,
            "kinds": None if self.kinds is None else dict(self.kinds),
            "encoder": encoder_setting(self.encoder),
            "unlabelled": None if is_missing(self.unlabelled) else self.unlabelled,
            "random_state": self.random_state if isinstance(self.random_state, Integral) else None,
        }

    @property
    def _all_priors(self) -> dict[Any, float] | None:
        """The given shares by class, if they also name one that no labelled row has."""
        return None

    @property
    def _policy(self) -> Policy:
        """With the reject options as they are now, since `set_params` may change them at any time."""
        self._require_fitted()
        return Policy(self.classes_, self.costs_, self.reject_cost, self.max_error)

    def _decide_with_proba(self: Any, X: Any) -> tuple[Any, Array]:
        return self.decide(X), self.predict_proba(X)

    def _read(self, X: Any) -> Array:
        self._require_fitted()
        return self.columns_.read(in_memory(X), type(self).__name__)

    def _by_parts(self, function: Callable[[Array], Array], X: Any) -> Array:
        """Apply a function of values that gives one result a row, with only so many vectors in memory."""
        self._require_fitted()
        return np.concatenate([function(self._read(part)) for part in self.columns_.in_parts(in_memory(X))])

    def _decided(self, decide: Callable[[Array], dict[str, Array]], X: Any) -> dict[str, Array]:
        """The same for a table of decisions."""
        self._require_fitted()
        values = map(self._read, self.columns_.in_parts(in_memory(X)))
        first, *others = (self._rejecting_unreadable(decide(some), some) for some in values)
        return {name: np.concatenate([each[name] for each in (first, *others)]) for name in first} if others else first

    def _rejecting_unreadable(self, decisions: dict[str, Array], values: Array) -> dict[str, Array]:
        if not self.columns_.vectors or not (broken := self.columns_.unreadable(values)).any():
            return decisions
        marks: dict[str, Any] = {"confidence": 0.0, "rejected": True, "reason": self.columns_.why_unreadable(values)}
        return decisions | {name: np.where(broken, marks[name], decisions[name]) for name in marks if name in decisions}

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call `fit` first.")
