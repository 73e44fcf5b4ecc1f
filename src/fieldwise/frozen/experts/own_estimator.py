"""The user's own classifier in place of the built-in experts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.labels import class_codes
from fieldwise.errors import InputError
from fieldwise.features.columns import Columns
from fieldwise.features.encoding import Encoding
from fieldwise.frozen.effects import Inputs
from fieldwise.frozen.experts import Reads
from fieldwise.frozen.experts.classifier_scores import FLOOR, LARGEST, blaming, classifier_scores
from fieldwise.frozen.experts.pipeline_columns import expected_columns, takes_table
from fieldwise.frozen.labelled import Labelled
from fieldwise.frozen.training import Training

_NEEDED = ("fit", "predict", "get_params")


@dataclass(frozen=True)
class PipelineInput:
    """How a pipeline gets its rows: the feature columns, in the kind of table that was given."""

    columns: Columns
    encoding: Encoding
    blank: tuple[str, ...]
    """Left-out columns that the pipeline expects to find, though it learns nothing from them."""
    idle: Array
    constants: Array
    """The columns that are not in use, such as those that the field has lost, are each held at one value."""

    @classmethod
    def arrange(cls, pipeline: Any, rows: Labelled, columns: Columns, encoding: Encoding) -> "PipelineInput":
        idle = np.setdiff1d(np.arange(columns.width), columns.with_keys(encoding.used))
        constants = np.nan_to_num(np.fmax.reduce(rows.values[:, idle]))
        return cls(columns, encoding, expected_columns(pipeline, columns), idle, constants)

    def __call__(self, values: Array) -> Any:
        """A pipeline need not expect a missing value where the labelled rows had none, so that gets the median."""
        values, encoding = values.copy(), self.encoding
        values[:, self.idle] = self.constants
        full = ~np.isin(encoding.numbers, encoding.flag_columns)
        numbers = values[:, encoding.numbers[full]]
        values[:, encoding.numbers[full]] = np.where(np.isnan(numbers), encoding.median[full], numbers)
        for vector in encoding.vectors:
            values[:, vector.span] = vector.filled(values)
        return self.columns.write(values, self.blank)


@dataclass(frozen=True)
class OwnEstimator:
    """A pipeline gets the feature columns as they were given. Any other classifier gets numbers, with none missing."""

    model: Any
    pipeline_input: PipelineInput | None
    inputs: Inputs
    least_effects: Array
    """Effects are counted from here, since some classifiers refuse negative numbers."""
    present: Array
    n_classes: int

    reads, knows_shares = Reads.VALUES, False

    @classmethod
    def fit(cls, training: Training, rows: Labelled, inputs: Inputs) -> "OwnEstimator":
        from sklearn.utils.validation import has_fit_parameter

        present, codes = np.unique(rows.codes, return_inverse=True)
        model = _prepared(training.estimator, training.classes, present, training.seed)
        piped = takes_table(model, training.columns)
        pipeline_input = PipelineInput.arrange(model, rows, training.columns, inputs.encoding) if piped else None
        effects = inputs.to_learn_from(rows)[:, inputs.encoding.width :]
        own = cls(model, pipeline_input, inputs, effects.min(axis=0), present, rows.n_classes)
        if len(present) == 1:
            return own
        with blaming(model, f"learn from {len(rows):,} of the labelled rows"):
            if np.ptp(rows.weights) > 0 and has_fit_parameter(model, "sample_weight"):
                model.fit(own._table(rows.values, effects), codes, sample_weight=rows.weights)
            else:
                copies = np.clip(np.round(rows.weights / rows.weights.min()), 1, 100).astype(np.intp)
                repeated = np.repeat(np.arange(len(rows)), copies)
                model.fit(own._table(rows.values[repeated], effects[repeated]), codes[repeated])
        return own

    def scores(self, values: Array) -> Array:
        scores = np.full((len(values), self.n_classes), np.log(FLOOR))
        if len(self.present) == 1 or not len(values):
            scores[:, self.present] = 0
            return scores
        effects = self.inputs(values)[:, self.inputs.encoding.width :] if self.inputs.effects else values[:, :0]
        with blaming(self.model, "decide held-out or new rows"):
            table = self._table(values, effects)
            scores[:, self.present] = classifier_scores(self.model, table, np.arange(len(self.present)))
        return scores

    def _table(self, values: Array, effects: Array) -> Any:
        values = np.clip(values, -LARGEST, LARGEST)
        if self.pipeline_input is not None:
            return self.pipeline_input(values)
        return np.hstack([self.inputs.encoding.filled(values), np.maximum(effects - self.least_effects, 0)])


def check_estimator(estimator: Any) -> None:
    if estimator is None:
        return
    from sklearn.utils import get_tags

    usable = not isinstance(estimator, type) and all(hasattr(estimator, name) for name in _NEEDED)
    tagged = usable and hasattr(estimator, "__sklearn_tags__")
    if not usable or (tagged and get_tags(estimator).estimator_type not in ("classifier", None)):
        given = " ".join(repr(estimator).split())
        raise InputError(f"The estimator must be a scikit-learn classifier such as SVC(), not {given}.")


def _prepared(estimator: Any, classes: Array, present: Array, seed: int) -> Any:
    """A seeded copy. It learns the classes by their positions in `present`, so its class weights must use those."""
    from sklearn.base import clone

    model, settings = clone(estimator), dict[str, Any]()
    for key, value in model.get_params().items():
        if key.endswith("random_state") and value is None:
            settings[key] = seed
        if key.endswith("class_weight") and isinstance(value, Mapping):
            codes = class_codes(np.array(list(value)), classes)
            if (codes < 0).any():
                raise InputError(f"The estimator's {key} names {list(value)[codes.argmin()]!r}, which is no class.")
            by_code = dict(zip(codes, value.values(), strict=True))
            settings[key] = {position: by_code.get(code, 1.0) for position, code in enumerate(present)}
    return model.set_params(**settings)
