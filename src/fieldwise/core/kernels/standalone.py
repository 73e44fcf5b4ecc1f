"""Kernels that run without Numba, which takes longer to start than a small file takes to decide.

Numba compiles such a kernel once. Its object code is cached, and from then on llvmlite alone loads it. So it can lean
on nothing of Numba's: it takes integers and contiguous arrays, allocates nothing, and writes its results into those
arrays. Each array is annotated with its type and number of axes, as in `Annotated[Array, np.float32, 2]`.

Within one release, the cache misses a change to an `inlined` function or a constant in another file, as Numba's does.
"""

import ctypes
import gc
import hashlib
import inspect
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property, update_wrapper
from importlib import import_module
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, Any, ClassVar

import numpy as np

from fieldwise import __version__
from fieldwise.core.kernels.compiled import thread_count

_ENTRY = "fieldwise_entry"
_DIGEST = hashlib.sha256().digest_size
_MADE_BY = [Path(__file__).with_name(name) for name in ("compiled.py", "object_code.py", "standalone.py")]
_loading = threading.Lock()


class Standalone:
    """A decorator, like `kernel`. The GIL is released while the function runs."""

    ahead: ClassVar[IO[bytes] | None] = None
    """Gives a line for each kernel that another process has cached for this one."""

    def __init__(self, function: Callable[..., None]) -> None:
        update_wrapper(self, function)
        self._function, self._source, self._entry = function, Path(inspect.getfile(function)), None
        hints = [
            getattr(each.annotation, "__metadata__", None) for each in inspect.signature(function).parameters.values()
        ]
        self._kinds = [hint and (np.dtype(hint[0]), hint[1]) for hint in hints]

    def __call__(self, *arguments: Any) -> None:
        for given, kind in zip(arguments, self._kinds, strict=True):
            if kind and not (
                isinstance(given, np.ndarray) and (given.dtype, given.ndim) == kind and given.flags.c_contiguous
            ):
                raise TypeError(f"{self._function.__name__} needs a contiguous array of {kind[0]} with {kind[1]} axes.")
        if (self._entry or self._load())(*arguments):
            raise RuntimeError(f"{self._function.__name__} raised an exception.")

    def __reduce__(self) -> str:
        return self._function.__qualname__

    def cached(self) -> bytes | None:
        """The object code, from the first folder that has it whole."""
        for path in self._paths():
            with suppress(OSError):
                content = path.read_bytes()
                if content[:_DIGEST] == hashlib.sha256(content[_DIGEST:]).digest():
                    return content[_DIGEST:]
        return None

    def compile(self) -> bytes:
        """The object code, which is kept in the first folder that can be written, if there is one."""
        from fieldwise.core.kernels.object_code import object_code

        code = object_code(self._function, self._kinds, _ENTRY, _machine())
        for path in self._paths():
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(hashlib.sha256(code).digest() + code)
                break
        return code

    def _load(self) -> Any:
        with _loading:
            if self._entry is None:
                while not (code := self.cached()) and self.ahead and self.ahead.readline():
                    pass
                types = [ctypes.py_object if kind else ctypes.c_ssize_t for kind in self._kinds]
                self._entry = _linked(code or self.compile(), ctypes.CFUNCTYPE(ctypes.c_int32, *types))
        return self._entry

    def _paths(self) -> Iterator[Path]:
        if chosen := os.environ.get("NUMBA_CACHE_DIR"):
            yield Path(chosen, "fieldwise", self._file_name)
            return
        yield self._source.parent / "__pycache__" / self._file_name
        from platformdirs import user_cache_path

        yield user_cache_path("fieldwise") / "kernels" / self._file_name

    @cached_property
    def _file_name(self) -> str:
        sources = b"".join(path.read_bytes() for path in (self._source, *_MADE_BY))
        version = hashlib.sha256(
            sources + repr((__version__, _processor(), object.__basicsize__)).encode()
        ).hexdigest()[:16]
        return f"{self._source.stem}.{self._function.__name__}-{version}.kernel"


@contextmanager
def compiling_ahead(*modules: str) -> Iterator[None]:
    """Have a second process compile the kernels of these modules, in this order, unless they are cached.

    This one meanwhile gets on with its work. Should the other fail, each kernel is compiled here when it is needed.
    """
    if not _missing(modules) or thread_count() == 1:
        yield
        return
    command = [sys.executable, "-P", "-c", f"import {__name__} as it; it.compile_modules({modules!r})"]
    with Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL) as other:
        Standalone.ahead = other.stdout
        try:
            yield
        finally:
            Standalone.ahead = None
            other.kill()


def compile_modules(modules: Iterable[str]) -> None:
    """What the second process does. It gives up where nothing can be cached."""
    gc.disable()
    for kernel in _missing(modules):
        if kernel.compile() != kernel.cached():
            return
        print(flush=True)


def _missing(modules: Iterable[str]) -> list[Standalone]:
    members = (member for name in modules for member in vars(import_module(name)).values())
    return [member for member in members if isinstance(member, Standalone) and not member.cached()]


def _linked(code: bytes, prototype: Any) -> Any:
    from llvmlite import binding

    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    entry = prototype(engine.get_function_address(_ENTRY))
    entry.engine = engine  # which owns the code
    return entry


def _machine() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    triple, name, features = _processor()
    return binding.Target.from_triple(triple).create_target_machine(name, features, opt=3, jit=True)


@cache
def _processor() -> tuple[str, str, str]:
    from llvmlite import binding

    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system
        features = ""
    return binding.get_process_triple(), binding.get_host_cpu_name(), features
