"""Run several pieces of work on models of the same labelled rows at once."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from fieldwise.core.kernels.compiled import at_once, small_products
from fieldwise.frozen.experts.forest import growing
from fieldwise.frozen.training import Training

_SMALL = 2_000_000  # labelled cells


def side_by_side(training: Training, works: Sequence[Callable[[], Any]], *, may_fit: bool = True) -> list[Any]:
    """Not with an estimator or encoder, which may bear no threads. Nor large fits, which each have use for all."""
    if training.estimator is not None or training.columns.vectors or (may_fit and training.rows.values.size > _SMALL):
        return [work() for work in works]
    with growing() if may_fit else nullcontext():
        return at_once(*works)


def own_threads(training: Training) -> AbstractContextManager[None]:
    """A context for learning, in which BLAS has no threads, unless a large fit or an estimator has use for them."""
    return small_products() if training.estimator is None and training.rows.values.size <= _SMALL else nullcontext()
