"""Keep the start and the end of a command short. These settings are for a process of our own, never for a library."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS = 50_000  # between garbage collections; at Python's own rate, they take a tenth of the imports' time
_BLAS_SPIN = "18"  # log2 of the cycles that idle BLAS threads spin; NumPy's and SciPy's would take each other's cores
_SWITCH_SECONDS = 5e-4  # a thread that reads ahead or takes an answer may wait so long for the GIL after each call


@contextmanager
def own_process() -> Iterator[None]:
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", _BLAS_SPIN)
    gc.set_threshold(_NEW_OBJECTS)
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        gc.freeze()  # or Python would search all the modules for garbage as it exits
