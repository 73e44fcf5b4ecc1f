"""Run several pieces of work on models of the same labelled rows at once."""

from collections.abc import Callable, Sequence
from typing import Any

from fieldwise.core.kernels.compiled import at_once
from fieldwise.frozen.experts.forest import growing
from fieldwise.frozen.training import Training

_SMALL = 200_000  # labelled cells


def side_by_side(training: Training, works: Sequence[Callable[[], Any]]) -> list[Any]:
    """Only small ones do. A large one has use for all threads, and an estimator or encoder may bear none."""
    if training.estimator is not None or training.columns.vectors or training.rows.values.size > _SMALL:
        return [work() for work in works]
    with growing():
        return at_once(*works)
