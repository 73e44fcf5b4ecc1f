"""Compile hot loops, and spread them over as many threads as the user allows.

Numba's own threads ignore threadpoolctl and can abort under Dask, so kernels release the GIL and run
on an ordinary thread pool instead.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
from threadpoolctl import ThreadpoolController

from fieldwise import __version__
from fieldwise.core.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

# Sums may be reordered and fused so that loops vectorise, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}
_here = threading.local()


def kernel(function: Function) -> Function:
    """Compile `function` on first use. The code is cached beside the source or in the user's cache folder."""
    from numba import njit

    # An upgrade leaves the old cache behind, whose index may name types that are gone. The files are called after this.
    function.__qualname__ += "_" + __version__.replace(".", "_")
    try:
        compiled = njit(function, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:  # no cache can be written, as in a locked-down container
        compiled = njit(function, nogil=True, **_OPTIONS)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A part of a kernel, which is compiled into each kernel that calls it."""
    from numba.extending import register_jitable

    return register_jitable(forceinline=True, **_OPTIONS)(function)


def _blas() -> ThreadpoolController:
    return _loaded_blas(with_scipy="scipy.linalg" in sys.modules)


@cache
def _loaded_blas(*, with_scipy: bool) -> ThreadpoolController:
    """SciPy brings a BLAS of its own, so the controller must look again once that is loaded."""
    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """The number of threads that BLAS may use now, which threadpoolctl and OMP_NUM_THREADS set.

    threadpoolctl cannot see Apple's Accelerate. There every core is used, unless the environment sets a limit.
    """
    if kept := getattr(_here, "threads", None):
        return int(kept)
    if libraries := _blas().lib_controllers:
        return min(library.num_threads for library in libraries)
    import joblib

    limits = (os.environ.get(name, "").partition(",")[0] for name in ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"))
    return min([joblib.cpu_count(), *(int(limit) for limit in limits if limit.isdecimal() and int(limit))])


def one_thread() -> AbstractContextManager[None]:
    """A context in which BLAS, and any work that is spread here, keeps to one thread."""
    return _without_blas_threads(None)


@contextmanager
def small_products() -> Iterator[None]:
    """A context, or a decorator, in which only BLAS does.

    Its threads spin after each product, on the cores that ours would use, and those of SciPy's own BLAS.
    """
    with _without_blas_threads(thread_count()):
        yield


@contextmanager
def _without_blas_threads(ours: int | None) -> Iterator[None]:
    before, _here.threads = getattr(_here, "threads", None), ours
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _here.threads = before


def map_blocks(work: Callable[[slice], Result], n_rows: int, block: int) -> list[Result]:
    """Call `work` on consecutive slices of `block` rows, in parallel, and return the results in order."""
    slices = [slice(start, min(start + block, n_rows)) for start in range(0, n_rows, block)]
    threads = min(thread_count(), len(slices)) if len(slices) > 1 else 1
    if threads == 1:
        return [work(rows) for rows in slices]
    with one_thread(), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, slices))


def at_once(*works: Callable[[], Any]) -> list[Any]:
    """The results of these calls, which run in parallel. Put the longest first."""
    return map_blocks(lambda one: works[one.start](), len(works), 1)


def map_in_order(work: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
    """`map`, with the next few items worked on in parallel. Errors come in order too, also those of `items` itself."""
    items, threads = iter(items), thread_count()
    running = deque[Future[Result]]()
    with one_thread(), ThreadPoolExecutor(threads) as pool:
        while True:
            try:
                running.append(pool.submit(work, next(items)))
            except Exception as error:
                yield from (each.result() for each in running)
                if isinstance(error, StopIteration):
                    return
                raise
            if len(running) > threads + 1:
                yield running.popleft().result()


def map_rows_in_blocks(function: Callable[[Array], Array], values: Array, rows: int = 1024) -> Array:
    """Apply a function that gives one result a row, in blocks that suit the cache and seldom hand over the GIL."""
    block = max(256, min(rows, 2**20 // values.shape[1]))
    if len(values) <= block:
        return function(values)
    return np.concatenate(map_blocks(lambda rows: function(values[rows]), len(values), block))
