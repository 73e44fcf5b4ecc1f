"""Spare a command the libraries that Arrow and scikit-learn import, though its work has no use for them."""

import sys
import threading
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

_leaving = threading.Lock()


class SparingFinder(PathFinder):
    """It does not find pandas, which only Dask needs here."""

    @classmethod
    def find_spec(cls, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = None if fullname == "pandas" else super().find_spec(fullname, path, target)
        if fullname in ("sklearn", "sklearn.tree") and spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _SparingLoader(fullname, spec.loader.path)
        return spec


class _SparingLoader(SourceFileLoader):
    """Two packages would take over half of the time, so they have stand-ins until this one is imported."""

    def exec_module(self, module: ModuleType) -> None:
        stats, neighbours = _StandIn("scipy.stats"), _StandIn("sklearn.neighbors")
        neighbours.__path__ = [str(Path(sys.modules["sklearn"].__path__[0], "neighbors"))]  # trees link to one file
        for stand_in in stats, neighbours:
            sys.modules.setdefault(stand_in.__name__, stand_in)
        try:
            super().exec_module(module)
        finally:
            stats._leave()
            neighbours._leave()


class _StandIn(ModuleType):
    """Whoever holds it gets the real package's attributes, by an ordinary import when the first is asked for."""

    def __getattr__(self, name: str) -> Any:
        self._leave()
        return getattr(import_module(self.__name__), name)

    def _leave(self) -> None:
        with _leaving:
            if sys.modules.get(self.__name__) is self:
                del sys.modules[self.__name__]
