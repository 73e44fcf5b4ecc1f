import importlib
import os
import pickle
import subprocess
import sys
from typing import Annotated

import numpy as np
import pytest

from fieldwise.core.arrays import Array
from fieldwise.core.kernels import standalone
from fieldwise.core.kernels.standalone import Standalone, compiling_ahead

MODULE = """
from typing import Annotated
import numpy as np
from fieldwise.core.kernels.standalone import Standalone

@Standalone
def scale(table: Annotated[np.ndarray, np.float32, 2], by: int, out: Annotated[np.ndarray, np.float64, 1]):
    if by == 0:
        raise ValueError
    for row in range(len(table)):
        out[row] = by * table[row, -1]
"""
TABLE = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def loops(tmp_path, monkeypatch):
    """Gives a kernel as a new process would find it."""
    (tmp_path / "loops.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    yield lambda: importlib.reload(importlib.import_module("loops")).scale
    sys.modules.pop("loops", None)


def scaled(scale, by=-2, table=TABLE):
    scale(table, by, out := np.zeros(2))
    return out.tolist()


def test_a_cached_kernel_runs_without_numba(loops):
    assert scaled(loops()) == [-4, -10]
    script = "import sys, loops, numpy as n; loops.scale(n.ones((1, 1), 'f'), 7, o := n.ones(1)); print(o, 'numba' in sys.modules)"  # noqa: E501
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[7.] False\n"


def test_a_damaged_cache_or_a_changed_source_is_compiled_again(loops, tmp_path):
    scaled(loops())
    (file,) = tmp_path.glob("__pycache__/*.kernel")
    file.write_bytes(file.read_bytes()[:200])
    assert scaled(loops()) == [-4, -10]
    (tmp_path / "loops.py").write_text(MODULE.replace("row, -1", "row, 0"))
    assert scaled(loops()) == [0, -6]


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache folder is redirected the Linux way")
def test_the_cache_moves_where_the_install_is_read_only(loops, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()
    assert scaled(loops()) == [-4, -10]
    assert len(list(tmp_path.glob("cache/fieldwise/kernels/*"))) == 1
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "__pycache__" / "nowhere"))
    assert loops().cached() is None
    assert scaled(loops()) == [-4, -10]


@pytest.mark.parametrize("table", [TABLE.astype(float), TABLE[0], TABLE[:, ::2], TABLE.astype(">f4"), TABLE.tolist()])
def test_other_arrays_never_reach_the_code(loops, table):
    with pytest.raises(TypeError, match="contiguous array of float32 with 2 axes"):
        scaled(loops(), table=table)


def test_an_exception_in_a_kernel_is_not_lost(loops):
    with pytest.raises(RuntimeError, match="scale raised"):
        scaled(loops(), by=0)


def test_a_kernel_that_needs_a_library_is_refused():
    @Standalone
    def product(left: Annotated[Array, np.float64, 1], out: Annotated[Array, np.float64, 1]):
        out[0] = np.arctan2(left[0], left[1])

    with pytest.raises(TypeError, match="cannot stand alone"):
        product(np.ones(2), np.ones(1))


def test_a_kernel_is_pickled_by_name(loops):
    scale = loops()
    assert pickle.loads(pickle.dumps(scale)) is scale


def test_a_second_process_compiles_ahead(loops, monkeypatch):
    scale = loops()
    monkeypatch.setattr(standalone, "thread_count", lambda: 2)
    monkeypatch.delattr(Standalone, "compile")
    with compiling_ahead("loops"):
        assert scaled(scale) == [-4, -10]


def test_a_second_process_that_fails_costs_nothing(loops, monkeypatch):
    scale = loops()
    monkeypatch.setattr(standalone, "thread_count", lambda: 2)
    monkeypatch.setenv("PYTHONPATH", "")
    with compiling_ahead("loops"):
        assert scaled(scale) == [-4, -10]
