"""Read the labels of an audit, and their inclusion probabilities."""

from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.labels import class_codes, read_answers
from fieldwise.errors import InputError


def read_audit(labels: Any, inclusion: Any, n_rows: int, classes: Array, unlabelled: Any) -> tuple[Array, Array | None]:
    """Each row's true class position and inclusion probability, as `audited_forecast` takes them."""
    truth = np.full(n_rows, -1)
    if labels is not None:
        answers, known = read_answers(labels, n_rows, classes, unlabelled)
        truth[known] = class_codes(answers, classes) % (len(classes) + 1)
    return truth, _read_inclusion(inclusion, n_rows) if (truth >= 0).any() else None


def read_drawn(audit: Any, n_rows: int) -> Array:
    """Each taught row's inclusion probability. True stands for equal ones, and zero for a chosen row."""
    inclusion = np.nan_to_num(np.asarray(audit, dtype=np.float64))
    if inclusion.shape not in ((), (n_rows,)) or ((inclusion < 0) | (inclusion > 1)).any():
        raise InputError(f"audit must be True, or give each of the {n_rows} rows its inclusion probability, up to 1.")
    return np.broadcast_to(inclusion, n_rows)


def _read_inclusion(inclusion: Any, n_rows: int) -> Array | None:
    """Inclusion probabilities, one a row. A draw is in random order, so they cannot be placed without its rows."""
    if inclusion is None:
        return None
    if isinstance(inclusion, tuple) and len(inclusion) == 2 and np.ndim(inclusion[0]) == 1:
        by_row = np.zeros(n_rows)
        by_row[inclusion[0]] = inclusion[1]
        return by_row
    if np.shape(inclusion) != (n_rows,):
        raise InputError(f"audit_chances must be the pair that draw_audit returned, or {n_rows} probabilities.")
    return np.asarray(inclusion)
