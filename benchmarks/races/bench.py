"""Ways to time one run: a call, or a whole process."""

import compileall
import json
import os
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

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
    needs: str | None = None
    """A package or C library without which the peer is skipped."""
    warm: bool = True
    """Whether each side runs once untimed. A large input needs no such run if a small one has come before."""
    agree: Callable[[Any, Any], bool] | None = None
    """Given both results, whether they are the same."""
    accuracy: Callable[[Any], float] | None = None
    """The share of a result's decisions that are right."""


class Bench:
    def __init__(self, folder: Path, options: Namespace) -> None:
        self.folder, self.seed, self.scale, self._options = folder, options.seed, options.scale, options
        self.nannyml = options.nannyml
        compileall.compile_dir(Path(__file__).parents[2] / "src", quiet=1)  # as pip leaves every package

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

    def command(self, arguments: Arguments, *, first_time: bool = False) -> Side:
        """Time `fieldwise`, in a new folder. The first time, no kernel has been compiled."""

        def run() -> Run:
            with TemporaryDirectory(dir=self.folder) as cache:
                changes = {"NUMBA_CACHE_DIR": cache} if first_time else {}
                return self._process([sys.executable, "-m", "fieldwise", *arguments()], changes)

        return run

    def script(self, name: str, arguments: Arguments, python: Path | None = None) -> Side:
        """Time a function of peers.py as a process."""
        start = [python or sys.executable, Path(__file__).with_name("peers.py"), name]
        return lambda: self._process([*start, *arguments()], {})

    def _process(self, arguments: Sequence[object], changes: dict[str, str]) -> Run:
        command = [sys.executable, "-c", LAUNCHER, *map(str, arguments)]
        with TemporaryDirectory(dir=self.folder) as place:
            done = subprocess.run(command, cwd=place, env=os.environ | changes, capture_output=True, text=True)
        status, wall, cpu, peak = json.loads(done.stdout)
        if status:
            raise RuntimeError(f"{' '.join(command[3:])} failed:\n{done.stderr}")
        return Run(cpu if self._options.cpu_time else wall, peak_bytes=peak)
