"""A model that the user has already trained, in scikit-learn's `FrozenEstimator`. Nothing here ever fits it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import is_missing
from fieldwise.core.inputs.labels import class_codes
from fieldwise.errors import InputError
from fieldwise.features.columns import Columns, as_table
from fieldwise.features.kinds.category import Category
from fieldwise.features.kinds.number import Number
from fieldwise.features.left_out import EMPTY
from fieldwise.features.typical import typical_values
from fieldwise.frozen.experts import Reads
from fieldwise.frozen.experts.classifier_scores import FLOOR, LARGEST, blaming, classifier_scores

_COMPARED_ROWS, _FINGERPRINT_ROWS = 500, 100
_REFUSALS = (ValueError, TypeError, KeyError, AttributeError)


def is_trained(estimator: Any) -> bool:
    if estimator is None:
        return False
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import Pipeline

    return is_trained(estimator[-1]) if isinstance(estimator, Pipeline) else isinstance(estimator, FrozenEstimator)


def unwrapped(estimator: Any) -> Any:
    from sklearn.frozen import FrozenEstimator

    return estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator


@dataclass(frozen=True)
class TrainedModel:
    """It gets the columns that it was trained on, as they were given."""

    model: Any
    columns: Columns
    codes: Array
    """The positions of its classes among the labelled ones."""
    n_classes: int
    typical: Array
    lost: Array
    """The columns that the field has lost are held at their `typical` values, as is any NaN that it refuses."""
    takes_missing: bool = True

    reads, knows_shares = Reads.VALUES, False

    @classmethod
    def wrap(cls, estimator: Any, columns: Columns, classes: Array, labelled: Array, used: Array) -> "TrainedModel":
        model, varied = unwrapped(estimator), np.fmax.reduce(labelled) > np.fmin.reduce(labelled)
        lost = varied & ~np.isin(np.arange(len(varied)), columns.with_keys(used))
        typical = typical_values(labelled, columns.is_text)
        trained = cls(model, columns, _class_positions(model, classes), len(classes), typical, lost)
        try:
            trained.scores(np.where(columns.is_text, labelled[:1], np.nan))
        except _REFUSALS:
            return replace(trained, takes_missing=False)
        return trained

    def scores(self, values: Array) -> Array:
        filled = self.lost | (np.isnan(values) & ~self.columns.is_text & (not self.takes_missing))
        values = np.where(filled, self.typical, values).clip(-LARGEST, LARGEST)
        scores = np.full((len(values), self.n_classes), np.log(FLOOR / 2))
        if len(values):
            with blaming(self.model, "decide these rows"):
                scores[:, self.codes] = _scores(self.model, self.columns.write(values, self.columns.left_out))
        return scores


def fingerprint(estimator: Any, columns: Columns, classes: Array, labelled: Array) -> Array | None:
    """A trained model's probabilities on some rows, by which a file can know it again. None for any other estimator.

    Two models that have memorised the labelled rows agree on them, so half of the rows are crosses between two.
    """
    if not is_trained(estimator):
        return None
    rows, every = labelled[:_FINGERPRINT_ROWS], np.arange(labelled.shape[1])
    crosses = np.where(every % 2, rows, labelled[::-1][: len(rows)])
    return np.exp(TrainedModel.wrap(estimator, columns, classes, labelled, every).scores(np.r_[rows, crosses]))


def columns_for(estimator: Any, columns: Columns, labelled: Any, codes: Array, kinds: Any) -> Columns:
    """These columns, so that their values give the model the same scores as the user's own cells do.

    A column of numbers that would be left out, such as a running number, stays in if the model depends on it.
    """
    model, table = unwrapped(estimator), as_table(labelled)
    some = _in_double_precision(table[:_COMPARED_ROWS])
    with blaming(model, "decide the labelled rows"):
        own = _scores(model, some)
    if _reproduces(own, model, columns, some):
        return _with_its_categories(columns, model)
    doubtful = [name for name, reason in columns.left_out.items() if reason != EMPTY]
    stated: dict[Any, Any] = dict.fromkeys(doubtful) | dict(kinds or {})
    suited = Columns.learn(labelled, codes, stated)
    numbers = {name: Number.name for name, kind in zip(suited.names, suited.kinds, strict=True) if type(kind) is Number}
    if _reproduces(own, model, wider := Columns.learn(labelled, codes, numbers | dict(kinds or {})), some):
        return _with_its_categories(wider, model)
    raise InputError(
        f"Your {type(model).__name__} depends on cells that cannot be handed back to it as they came, such as "
        "ids, times or codes written as digits. Name a column of codes in `kinds`, or give its scores to `check`."
    )


def _in_double_precision(table: Any) -> Any:
    """As all values are held. Rounding alone would send a row on a tree's threshold the other way."""
    if isinstance(table, nw.DataFrame):
        return table.with_columns(nw.selectors.by_dtype(nw.Float32).cast(nw.Float64)).to_native()
    return table.astype(np.float64) if table.dtype.kind == "f" else table


def _reproduces(scores: Array, model: Any, columns: Columns, rows: Any) -> bool:
    try:
        return np.allclose(_scores(model, columns.write(columns.read(rows), columns.left_out)), scores, atol=0.01)
    except _REFUSALS:
        return False


def _scores(model: Any, table: Any) -> Array:
    frame, names = nw.from_native(table, pass_through=True), getattr(model, "feature_names_in_", None)
    if isinstance(frame, nw.DataFrame) and names is not None:
        table = frame[:, [name for name in names.tolist() if name in frame.columns]].to_native()
    elif isinstance(frame, nw.DataFrame) and hasattr(model, "n_features_in_"):
        table = frame.to_numpy()
    return classifier_scores(model, table, _classes(model))


def _classes(model: Any) -> Array:
    if not hasattr(model, "classes_"):
        raise InputError(f"Your {type(model).__name__} has no `classes_`. Fit it before you freeze it.")
    return np.array(np.asarray(model.classes_).tolist())


def _class_positions(model: Any, classes: Array) -> Array:
    codes = class_codes(known := _classes(model), classes)
    if (codes < 0).any():
        raise InputError(
            f"Your {type(model).__name__} has the class {known[codes.argmin()].item()!r}, which no labelled row has. "
            "Give at least one row of each of its classes, spelled as it spells them."
        )
    return codes


def _with_its_categories(columns: Columns, model: Any) -> Columns:
    """Add the categories that its encoders know and the labelled rows lack, or they would reach it as missing."""
    lists = list(_encoded_categories(model))

    def widened(kind: Category) -> Category:
        own = set(kind.categories)
        known = {cell for cells in lists if 2 * len(own & cells) >= len(own) for cell in cells}
        return replace(kind, categories=(*kind.categories, *sorted(known - own, key=str)))

    return replace(
        columns, kinds=tuple(widened(kind) if isinstance(kind, Category) else kind for kind in columns.kinds)
    )


def _encoded_categories(part: Any) -> Iterator[set[Any]]:
    """The categories of each column of each encoder, however deep it lies."""
    from sklearn.base import BaseEstimator

    if isinstance(part, BaseEstimator):
        for cells in vars(part).get("categories_", ()):
            yield {cell for cell in cells.tolist() if isinstance(cell, str | int | float) and not is_missing(cell)}
        part = list(vars(part).values())
    if isinstance(part, list | tuple):
        for each in part:
            yield from _encoded_categories(each)
