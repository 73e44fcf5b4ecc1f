"""What `fit` was given, and the frozen model. Every adaptation starts again from here."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldwise.archive import stored
from fieldwise.core.arrays import Array
from fieldwise.core.cells import as_cells, category_key, is_gap
from fieldwise.core.labels import class_codes, read_classes, read_labels
from fieldwise.core.options import read_priors, read_weights
from fieldwise.core.partitions import in_memory, is_partitioned, partition_sizes, sample_positions, take_rows
from fieldwise.core.rows import read_seed
from fieldwise.errors import InputError
from fieldwise.field.columns import Columns, as_table
from fieldwise.field.frozen import Frozen
from fieldwise.field.labelled import Labelled
from fieldwise.field.own_estimator import check_estimator

FIELD_SAMPLE = 2000


@stored("groundwork")
@dataclass(frozen=True)
class Groundwork:
    columns: Columns
    classes: Array
    rows: Labelled
    priors: Array | None
    seed: int
    frozen: Frozen

    @classmethod
    def lay(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        estimator: Any = None,
        priors: Any = None,
        unlabelled: Any = "auto",
        random_state: Any = 0,
    ) -> tuple["Groundwork", Array | None]:
        """Learn from the rows that have a label. Also return a random sample of the others, if there are any."""
        check_estimator(estimator)
        table = X if is_partitioned(X) else as_table(X)
        n_rows = sum(partition_sizes(table))
        labels, known = read_labels(in_memory(y), unlabelled, n_rows)
        weights = read_weights(in_memory(sample_weight), n_rows)[known]
        classes = read_classes(labels[weights > 0])
        labelled = in_memory(table if known.all() else take_rows(table, np.flatnonzero(known)))
        columns, seed = Columns.learn(labelled), read_seed(random_state)
        codes, group_codes = class_codes(labels, classes), _group_codes(groups, known)
        rows = Labelled.gather(columns.read(labelled), codes, weights, group_codes, len(classes), seed)
        shares = read_priors(priors, classes)
        frozen = Frozen.fit(rows, columns, np.ones(len(columns.names), bool), estimator, seed)
        others = np.flatnonzero(~known)[sample_positions(n_rows - len(labels), FIELD_SAMPLE, seed)]
        field = columns.read(take_rows(table, others)) if len(others) else None
        return cls(columns, classes, rows, shares, seed, frozen), field


def _group_codes(groups: Any, known: Array) -> Array | None:
    """A number for each labelled row's group. A row with no group is a group of its own."""
    if groups is None:
        return None
    cells = as_cells(in_memory(groups))
    if cells.shape != known.shape:
        raise InputError(f"There are {len(known)} rows but {len(cells)} groups. Give one group a row.")
    keys = [f"\0{row}" if is_gap(cell) else category_key(cell) for row, cell in enumerate(cells[known].tolist())]
    return np.unique(np.array(keys, dtype=object), return_inverse=True)[1]
