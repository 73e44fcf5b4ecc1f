import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fieldwise.core.kernels.compiled import map_blocks, small_products, thread_count

MODULE = """
from fieldwise.core.kernels.compiled import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), sum(double.stats.cache_hits.values()))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache folder is redirected the Linux way")
def test_compiled_code_is_cached_where_the_install_is_read_only(tmp_path):
    # A file where a folder is needed stops even the superuser, whom permissions would not.
    (tmp_path / "loops.py").write_text(MODULE)
    (tmp_path / "__pycache__").touch()

    def run(cache):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_CACHE")}
        environment["XDG_CACHE_HOME"] = str(cache)
        return subprocess.run(
            [sys.executable, tmp_path / "loops.py"], env=environment, capture_output=True, text=True
        ).stdout

    assert [run(tmp_path / "cache"), run(tmp_path / "cache")] == ["42 0\n", "42 1\n"]
    assert run(tmp_path / "__pycache__" / "nowhere") == "42 0\n"


def test_a_model_learns_and_decides_with_the_compiler_switched_off():
    script = """
import numpy as np, fieldwise
from fieldwise.estimation import Mixture
y = np.arange(8) % 2
X = np.random.default_rng(0).normal(size=(8, 2)) + 9 * y[:, None]
print(fieldwise.FieldClassifier().fit(X, y).score(X, y), Mixture(2).fit(X).shares_.round(1))
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout == "1.0 [0.5 0.5]\n", done.stderr


def test_blocks_respect_the_thread_limit_and_keep_their_order():
    with threadpool_limits(1):
        assert set(map_blocks(lambda rows: threading.get_ident(), 100, 7)) == {threading.get_ident()}
    with threadpool_limits(2):
        assert map_blocks(lambda rows: rows.stop, 20, 7) == [7, 14, 20]


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.mark.skipif(not blas_threads(), reason="threadpoolctl cannot see this BLAS")
def test_small_products_leave_the_threads_to_our_own_work():
    with threadpool_limits(2):
        with small_products():
            assert (blas_threads(), thread_count()) == ({1}, 2)
            assert map_blocks(lambda rows: thread_count(), 2, 1) == [1, 1]
        assert blas_threads() == {2}


@pytest.mark.skipif(not blas_threads(), reason="threadpoolctl cannot see this BLAS")
def test_as_a_decorator_it_follows_the_limit_of_each_call():
    work = small_products()(lambda: (blas_threads(), thread_count()))
    for limit in 1, 2:
        with threadpool_limits(limit):
            assert work() == ({1}, limit)


@pytest.mark.skipif(not blas_threads(), reason="threadpoolctl cannot see this BLAS")
def test_calls_that_overlap_in_two_threads_give_blas_its_threads_back():
    first, second = small_products(), small_products()
    with threadpool_limits(2), ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == {2}


@pytest.mark.parametrize(
    ("limits", "threads"), [({}, 8), ({"OMP_NUM_THREADS": "3,1"}, 3), ({"VECLIB_MAXIMUM_THREADS": "2"}, 2)]
)
def test_a_blas_that_cannot_be_seen_gets_every_core_unless_limited(limits, threads, monkeypatch):
    monkeypatch.setattr("fieldwise.core.kernels.compiled._blas", lambda: SimpleNamespace(lib_controllers=[]))
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    monkeypatch.setattr(os, "environ", limits)
    assert thread_count() == threads
