"""The papers' experiments.

Each public module here is one study, named after the module with dashes for underscores. Its docstring's
first line describes it, and its `run(quick=False)` returns a `Study`. `quick` shrinks the sample sizes.
Any further parameter of `run` is an option, with a default and the type `Path`, `int`, `float` or `str`.
A study that needs an optional package gets it from `require`, and one that lacks anything else raises `Unavailable`.
"""

import ast
import csv
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

from matplotlib.figure import Figure

from fieldwise.atomic import replacing
from fieldwise.core.text_tables import aligned
from fieldwise.errors import InputError


class Unavailable(InputError):
    """A study needs something that is not installed."""


@dataclass(frozen=True)
class Comparison:
    """One computed value, beside the published one where there is one."""

    quantity: str
    published: float | None
    computed: float
    note: str = ""


@dataclass(frozen=True)
class Study:
    """What an experiment found."""

    figure: Figure
    table: list[Comparison]

    def __str__(self) -> str:
        return "\n".join(aligned(self._cells(), left=(0, 3)))

    def save(self, picture: Path) -> None:
        """Write the figure in the format of this path's suffix, and the table beside it as CSV."""
        with replacing(picture) as scratch:
            self.figure.savefig(scratch, dpi=110)
        with replacing(picture.with_suffix(".csv")) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(self._cells())

    def _cells(self) -> list[tuple[str, str, str, str]]:
        return [("quantity", "published", "computed", "note")] + [
            (row.quantity, "" if row.published is None else f"{row.published:.7g}", f"{row.computed:.7g}", row.note)
            for row in self.table
        ]


def require(module: str, extra: str) -> ModuleType:
    """Import an optional package, or say which extra installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise Unavailable(f"This study needs {module}. Install it with: pip install 'fieldwise[{extra}]'") from error


def study_names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__) if module.name[0] != "_"]


def describe(name: str) -> str:
    """A study's first line, read without importing it."""
    source = Path(__file__).with_name(f"{_module(name)}.py").read_text(encoding="utf-8")
    return (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]


def read_options(name: str, typed: Mapping[str, str]) -> dict[str, Any]:
    """Those of these options that the study takes, each converted to the type that it expects."""
    parameters = inspect.signature(_runner(name), eval_str=True).parameters
    options = {}
    for key in typed.keys() & parameters.keys() - {"quick"}:
        annotation = parameters[key].annotation
        kind = next((kind for kind in (Path, int, float) if kind in (annotation, *get_args(annotation))), str)
        try:
            options[key] = kind(typed[key])
        except ValueError as error:
            raise InputError(f"The option {key} takes a value of type {kind.__name__}, not {typed[key]!r}.") from error
    return options


def run_study(name: str, quick: bool = False, **options: Any) -> Study:
    return _runner(name)(quick=quick, **options)


def _module(name: str) -> str:
    if name.replace("_", "-") not in study_names():
        raise InputError(f"There is no study called {name!r}. Choose from: all, {', '.join(study_names())}.")
    return name.replace("-", "_")


def _runner(name: str) -> Callable[..., Study]:
    return import_module(f"{__name__}.{_module(name)}").run
