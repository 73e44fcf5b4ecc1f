"""Run a study's trials on every core. They are many small fits, which threads would not speed up."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from joblib import Parallel, delayed

from fieldwise.core.kernels.compiled import thread_count

Result = TypeVar("Result")


def run_trials(trial: Callable[..., Result], settings: Iterable[tuple[Any, ...]], quick: bool) -> list[Result]:
    """Each trial's result, in order. Quick ones stay in this process, as they take less time than starting others."""
    return Parallel(1 if quick else thread_count())(delayed(trial)(*each) for each in settings)
