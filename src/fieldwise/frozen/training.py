"""What `fit` was given. Every adaptation starts again from here."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.labels import class_codes, group_codes, read_classes, read_labels
from fieldwise.core.options import read_priors, read_weights
from fieldwise.core.partitions import in_memory, is_partitioned, partition_sizes, sample_positions, take_rows
from fieldwise.core.rows import read_seed
from fieldwise.features.columns import Columns, as_table
from fieldwise.frozen.labelled import Labelled
from fieldwise.frozen.trained import columns_for, is_trained

FIELD_SAMPLE = 2000


@dataclass(frozen=True)
class Training:
    columns: Columns
    classes: Array
    rows: Labelled
    priors: Array | None
    seed: int
    estimator: Any = None
    """The user's own, which takes the place of the experts."""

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
        columns = Columns.learn(labelled, codes, kinds, encoder)
        if is_trained(estimator):
            columns = columns_for(estimator, columns, labelled, codes, kinds)
        others = others[sample_positions(len(others), FIELD_SAMPLE, seed)]
        field = columns.read(take_rows(table, others, sizes)) if len(others) else None
        rows = Labelled.gather(columns.read(labelled), codes, weights[counted], group_of, len(classes), seed)
        return cls(columns, classes, rows, shares, seed, estimator), field
