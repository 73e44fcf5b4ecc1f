"""Ways to time one run: a call, a whole process, or either under release 0.1."""

import compileall
import json
import os
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from shutil import unpack_archive
from tempfile import TemporaryDirectory
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor

RELEASE, RELEASE_COMMIT = "release 0.1", "735ed1a"
# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import json, os, subprocess, sys, time
start = time.perf_counter()
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([status, time.perf_counter() - start, used.ru_utime + used.ru_stime, peak]))
"""
Arguments = Callable[[], Sequence[object]]


@dataclass(frozen=True)
class Run:
    seconds: float
    result: Any = None
    peak_bytes: int | None = None


Side = Callable[[], Run]


@dataclass(frozen=True)
class Race:
    work: str
    input: str
    ours: Side
    peer: str
    theirs: Side
    goal: float = 2.0
    needs: str | None = None
    """A package or C library without which the peer is skipped."""
    warm: bool = True
    """Whether each side runs once untimed. A large input needs no such run if a small one has come before."""
    agree: Callable[[Any, Any], bool] | None = None
    """Given both results, whether they are the same."""
    accuracy: Callable[[Any], float] | None = None
    """The share of a result's decisions that are right."""


class Bench(ExitStack):
    def __init__(self, folder: Path, options: Namespace) -> None:
        super().__init__()
        self.folder, self.seed, self.scale, self._options = folder, options.seed, options.scale, options
        _as_installed(Path(__file__).parents[2] / "src")

    def scaled(self, count: int) -> int:
        return round(count * self.scale)

    def call(self, work: Callable[..., Any], given: Callable[[], tuple] = tuple, times: float = 1) -> Side:
        """Time `work(*given())`, but not `given`. `times` scales that, as from a share of the rows to all."""
        clock = time.process_time if self._options.cpu_time else time.perf_counter

        def run() -> Run:
            inputs, start = given(), clock()
            result = work(*inputs)
            return Run((clock() - start) * times, result)

        return run

    def in_release(self, side: Side) -> Side:
        """The same call, in a process that imports release 0.1."""
        return lambda: Run(self._worker.submit(lambda: side().seconds).result())

    def command(self, arguments: Arguments, *, release: bool = False, first_time: bool = False) -> Side:
        """Time `fieldwise`, in a new folder. The first time, no kernel has been compiled."""

        def run() -> Run:
            with TemporaryDirectory(dir=self.folder) as cache:
                changes = {"NUMBA_CACHE_DIR": cache} if first_time else {}
                changes |= {"PYTHONPATH": str(self._release)} if release else {}
                return self._process(["-m", "fieldwise", *arguments()], changes)

        return run

    def script(self, name: str, arguments: Arguments) -> Side:
        """Time a function of peers.py as a process."""
        return lambda: self._process([Path(__file__).with_name("peers.py"), name, *arguments()], {})

    def _process(self, arguments: Sequence[object], changes: dict[str, str]) -> Run:
        command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
        with TemporaryDirectory(dir=self.folder) as place:
            done = subprocess.run(command, cwd=place, env=os.environ | changes, capture_output=True, text=True)
        status, wall, cpu, peak = json.loads(done.stdout)
        if status:
            raise RuntimeError(f"{' '.join(command[3:])} failed:\n{done.stderr}")
        return Run(cpu if self._options.cpu_time else wall, peak_bytes=peak)

    @cached_property
    def _release(self) -> Path:
        if self._options.release:
            return _as_installed(self._options.release.resolve() / "src")
        archive = self.folder / "release.tar"
        command = ["git", "archive", "--output", archive, RELEASE_COMMIT, "src"]
        subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
        unpack_archive(archive, self.folder)
        return _as_installed(self.folder / "src")

    @cached_property
    def _worker(self) -> ProcessPoolExecutor:
        source = str(self._release)
        return self.enter_context(ProcessPoolExecutor(1, initializer=lambda: sys.path.insert(0, source)))


def _as_installed(source: Path) -> Path:
    """With bytecode, as pip leaves every package. Python itself writes none under PYTHONDONTWRITEBYTECODE."""
    compileall.compile_dir(source, quiet=1)
    return source
