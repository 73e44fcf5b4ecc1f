"""Scores that act as log odds, from any scikit-learn classifier."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.special import log_softmax

from fieldwise.core.arrays import Array
from fieldwise.errors import InputError

FLOOR = 1e-3
LARGEST = 1e30  # scikit-learn's trees refuse what float32 cannot hold


def classifier_scores(model: Any, table: Any, classes: Array) -> Array:
    """From its probabilities, or else its margins, or else its decisions among `classes`."""
    if hasattr(model, "predict_proba"):
        return np.log(np.nan_to_num(model.predict_proba(table)) + FLOOR)
    if hasattr(model, "decision_function") and "ovo" not in map(str, model.get_params().values()):
        margins = model.decision_function(table)
        scores = log_softmax(np.column_stack([-margins, margins]) if margins.ndim == 1 else margins, axis=1)
        return np.fmax(scores, -LARGEST)
    return np.log((np.ravel(model.predict(table))[:, None] == classes) + 0.1)


@contextmanager
def blaming(model: Any, task: str) -> Iterator[None]:
    """Say whose error it is, since the user never called their estimator on these rows."""
    try:
        yield
    except ValueError as error:
        if isinstance(error, InputError):
            raise
        cause = str(error).strip().partition("\n")[0]
        remedy = " Give its encoder a handle_unknown setting." * ("unknown categories" in cause)
        raise InputError(f"Your {type(model).__name__} could not {task}: {cause.rstrip('.')}.{remedy}") from error
