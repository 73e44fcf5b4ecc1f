"""What `fit` was given. Every adaptation starts again from here."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import category_key
from fieldwise.core.inputs.labels import class_codes, group_codes, read_classes, read_labels
from fieldwise.core.inputs.options import read_priors, read_weights
from fieldwise.core.inputs.partitions import in_memory, is_partitioned, partition_sizes, sample_positions, take_rows
from fieldwise.core.inputs.settings import read_seed
from fieldwise.errors import InputError
from fieldwise.features.columns import Columns, as_table
from fieldwise.frozen.copies import with_exact_copies
from fieldwise.frozen.experts.pipeline_columns import is_piped, raw_texts
from fieldwise.frozen.experts.trained import columns_for, is_trained, unwrapped
from fieldwise.frozen.labelled import Labelled
from fieldwise.limits import MAX_COLUMNS

FIELD_SAMPLE = 2000


@dataclass(frozen=True)
class Training:
    columns: Columns
    classes: Array
    rows: Labelled
    priors: Array | None
    seed: int
    numbers: Array
    places: Array
    """Each labelled row that was given: its position in that table, and its place among `rows`."""
    estimator: Any = None
    """The user's own, which takes the place of the experts."""
    descriptions: dict[str, str] = field(default_factory=dict)
    """By a class's `category_key`."""

    def described(self, descriptions: Mapping[Any, str]) -> "Training":
        return replace(self, descriptions={category_key(name): text for name, text in descriptions.items() if text})

    def numbered(self, numbers: Any) -> "Training":
        """With the user's own number for each row of the table, if there are any."""
        if numbers is None:
            return self
        if (
            (given := np.asarray(numbers)).ndim != 1
            or given.dtype.kind not in "iu"
            or len(given) <= self.numbers.max(initial=0)
        ):
            raise InputError("row_numbers must give each row a whole number.")
        return replace(self, numbers=given[self.numbers])

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        estimator: Any = None,
        priors: Any = None,
        kinds: Any = None,
        encoder: Any = None,
        unlabelled: Any = "auto",
        random_state: Any = 0,
    ) -> tuple["Training", Array | None]:
        """The rows that have a label, and a random sample of the others if there are any."""
        table = X if is_partitioned(X) else as_table(X)
        sizes = partition_sizes(table)
        labels, known = read_labels(in_memory(y), unlabelled, sum(sizes))
        weights = read_weights(in_memory(sample_weight), len(known))
        counted, others = np.flatnonzero(known & (weights > 0)), np.flatnonzero(~known & (weights > 0))
        labels = labels[weights[known] > 0]
        classes, seed = read_classes(labels), read_seed(random_state)
        shares, group_of = read_priors(priors, classes), group_codes(groups, len(known), counted)

        labelled = in_memory(table) if len(counted) == len(known) else take_rows(table, counted, sizes)
        codes = class_codes(labels, classes)
        others = others[sample_positions(len(others), FIELD_SAMPLE, seed)]
        unknown = take_rows(table, others, sizes) if len(others) else None
        columns = _columns(labelled, codes, kinds, encoder, estimator, unknown)
        field = None if unknown is None else columns.read(unknown)
        values = columns.read(labelled)
        if groups is None:
            values = with_exact_copies(values, codes)
        weights = _without_unreadable(weights[counted], columns.unreadable(values), codes, classes)
        rows = Labelled.gather(values, codes, weights, group_of, len(classes), seed)
        places = rows.places_of(values[weights > 0], codes[weights > 0])
        return cls(columns, classes, rows, shares, seed, counted[weights > 0], places, estimator), field


def _columns(labelled: Any, codes: Array, kinds: Any, encoder: Any, estimator: Any, field: Any) -> Columns:
    """The user's own estimator gets its columns as they came, as far as it can."""
    if estimator is not None and scipy.sparse.issparse(labelled) and labelled.shape[1] <= MAX_COLUMNS:
        labelled = labelled.toarray()
    reads_tables = estimator is not None and (is_piped(estimator) or is_trained(estimator))
    raw = partial(raw_texts, unwrapped(estimator)) if reads_tables else None
    columns = Columns.learn(labelled, codes, kinds, encoder, raw, field)
    checkable = is_trained(estimator) and not columns.is_list
    return columns_for(estimator, columns, labelled, codes, kinds) if checkable else columns


def _without_unreadable(weights: Array, unreadable: Array, codes: Array, classes: Array) -> Array:
    """A row whose image cannot be read teaches nothing."""
    if unreadable.any() and len(lost := np.setdiff1d(codes, codes[~unreadable])):
        raise InputError(
            f"No image of the class {str(classes[lost[0]])!r} can be read. Mend them, or remove the class."
        )
    return np.where(unreadable, 0.0, weights)
