"""Keep the start and the end of a command short. These settings are for a process of our own, never for a library."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder

from fieldwise.cli.imports import SparingFinder

_NEW_OBJECTS = 50_000  # between garbage collections; at Python's own rate, they take a tenth of the imports' time
_BLAS_SPIN = "18"  # log2 of the cycles that idle BLAS threads spin; NumPy's and SciPy's would take each other's cores
_SWITCH_SECONDS = 5e-4  # a thread that reads ahead or takes an answer may wait so long for the GIL after each call
_KERNELS = ("fieldwise.frozen.experts.forest", "fieldwise.core.kernels.sums", "fieldwise.core.neighbours")


@contextmanager
def own_process() -> Iterator[None]:
    if not any(word.startswith("--scheduler") for word in sys.argv):
        sys.meta_path[:] = [SparingFinder if finder is PathFinder else finder for finder in sys.meta_path]
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", _BLAS_SPIN)
    gc.set_threshold(_NEW_OBJECTS)
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        gc.freeze()  # or Python would search all the modules for garbage as it exits


@contextmanager
def learning() -> Iterator[None]:
    """For a command that fits a model. The first time, its kernels compile while it reads and imports."""
    from fieldwise.core.kernels.standalone import compiling_ahead

    with compiling_ahead(*_KERNELS):
        yield
