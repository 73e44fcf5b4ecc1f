"""Imports point down the list of layers, and nothing slow loads before it is needed."""

import ast
import subprocess
import sys
from collections import Counter
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import fieldwise

LAYERS = [
    {"__main__", "__init__"},
    {"cli"},
    {"web"},
    {"jobs"},
    {"answers"},
    {"studies", "report", "exporting"},
    {"rasters"},
    {"tables"},
    {"planning", "signals", "spatial"},
    {"field"},
    {"checking"},
    {"guesses", "sources"},
    {"teaching", "tracking"},
    {"adaptation"},
    {"meta"},
    {"forecasting"},
    {"frozen"},
    {"features"},
    {"classifiers", "guard", "storage"},
    {"theory", "estimation"},
    {"core"},
    {"atomic", "errors", "limits"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
ROOT = Path(fieldwise.__file__).parent


MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


@cache
def imported_names(path):
    found = []
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        found += [name for name in names if name.startswith("fieldwise.")]
    return found


def imported_parts(path):
    return [name.split(".")[1] for name in imported_names(path)]


def test_imports_point_down():
    upward = [
        f"{path.relative_to(ROOT)} imports {part}"
        for path in ROOT.rglob("*.py")
        for part in imported_parts(path)
        if part != "__version__" and DEPTH[part] < DEPTH[path.relative_to(ROOT).parts[0].removesuffix(".py")]
    ]
    assert upward == []


def test_no_import_goes_round_in_a_circle():
    """Late imports count too. The package's own `__init__` imports everything, on demand."""
    graph = {
        module: {name if name in MODULES else name.rpartition(".")[0] for name in imported_names(path)} - {"fieldwise"}
        for module, path in MODULES.items()
    }
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)


def test_a_folder_can_be_taken_in_at_a_glance():
    sizes = Counter(path.parent.relative_to(ROOT).as_posix() for path in MODULES.values())
    assert {folder for folder, size in sizes.items() if size > 18} <= {"studies"}


def test_the_command_line_starts_without_numpy():
    script = "import sys, fieldwise.cli; print('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
