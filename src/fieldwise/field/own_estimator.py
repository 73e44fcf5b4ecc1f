"""The user's own classifier in place of the built-in experts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from fieldwise.core.arrays import Array, one_hot
from fieldwise.errors import InputError
from fieldwise.field.columns import Columns
from fieldwise.field.encoding import Encoding
from fieldwise.field.labelled import Labelled

_FLOOR = 1e-3
_NEEDED = ("fit", "predict", "get_params")


@dataclass(frozen=True)
class OwnEstimator:
    """A pipeline gets the feature columns as they were given. Any other classifier gets numbers with no gaps."""

    model: Any
    columns: Columns
    encoding: Encoding
    present: Array
    n_classes: int

    @classmethod
    def fit(cls, estimator: Any, rows: Labelled, columns: Columns, encoding: Encoding, seed: int) -> "OwnEstimator":
        model = clone(estimator)
        unseeded = [key for key, value in model.get_params().items() if key.endswith("random_state") and value is None]
        model.set_params(**dict.fromkeys(unseeded, seed))
        own = cls(model, columns, encoding, np.unique(rows.codes), rows.n_classes)
        if len(own.present) == 1:
            return own
        codes = np.searchsorted(own.present, rows.codes)
        if np.ptp(rows.weights) > 0 and has_fit_parameter(model, "sample_weight"):
            model.fit(own._table(rows.values), codes, sample_weight=rows.weights)
        else:
            copies = np.clip(np.round(rows.weights / rows.weights.min()), 1, 100).astype(np.intp)
            model.fit(own._table(np.repeat(rows.values, copies, axis=0)), np.repeat(codes, copies))
        return own

    def scores(self, values: Array) -> Array:
        scores = np.full((len(values), self.n_classes), np.log(_FLOOR))
        scores[:, self.present] = self._scores(self._table(values)) if len(self.present) > 1 else 0
        return scores

    def _table(self, values: Array) -> Any:
        """The rows for the model, or for a search that wraps it."""
        inner = getattr(self.model, "estimator", None)
        piped = isinstance(self.model, Pipeline) or isinstance(inner, Pipeline)
        return self.columns.write(values) if piped else self.encoding.filled(values)

    def _scores(self, table: Any) -> Array:
        if hasattr(self.model, "predict_proba"):
            return np.log(self.model.predict_proba(table) + _FLOOR)
        if hasattr(self.model, "decision_function"):
            margins = self.model.decision_function(table)
            return log_softmax(np.column_stack([-margins, margins]) if margins.ndim == 1 else margins, axis=1)
        return np.log(one_hot(self.model.predict(table), len(self.present)) + 0.1)


def check_estimator(estimator: Any) -> None:
    if estimator is not None and (isinstance(estimator, type) or not all(hasattr(estimator, name) for name in _NEEDED)):
        raise InputError(f"The estimator must be a scikit-learn classifier such as SVC(), not {estimator!r}.")
