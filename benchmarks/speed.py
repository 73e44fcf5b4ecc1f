"""Time every command and public method beside its peer, in one run with equal threads, and print a Markdown table.

    python benchmarks/speed.py [GROUP ...] [--only TEXT]

The groups are the modules in races/, and with none all run. A peer that is not installed is skipped by name.
docs/speed.md gives the method.
"""

import argparse
import os
import sys
import warnings
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

GROUPS = ("headline", "commands", "classifier", "streams", "media", "papers", "signals")
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "LOKY_MAX_CPU_COUNT")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}")
    parser.add_argument("--only", default="", metavar="TEXT", help="just the rows whose work or input holds this")
    parser.add_argument("--nannyml", type=Path, metavar="PYTHON", help="one that has nannyml, quapy and cleanlab")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows or pixels of the large inputs")
    parser.add_argument("--seed", type=int, default=0, help="draws other inputs")
    parser.add_argument("--repeats", type=int, default=1, help="the fewest runs of each side; the fastest counts")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, with --threads 1")
    parser.add_argument("--worst-first", action="store_true", help="sort the rows by their ratio")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"There is no group called {min(unknown)}.")
    options.groups = options.groups or GROUPS
    return options


def main() -> None:
    options = arguments()
    os.environ |= dict.fromkeys(THREAD_LIMITS, str(options.threads))  # before NumPy loads, and for every child
    os.environ |= {"FIELDWISE_CACHE": "", "PYTHONWARNINGS": "ignore"}  # or a second run would only look vectors up
    warnings.simplefilter("ignore")
    from races.bench import Bench
    from races.table import HEADER, Result

    results = []
    with TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options)
        for group in options.groups:
            for race in import_module(f"races.{group}").races(bench):
                if options.only in f"{race.work} {race.input}":
                    results.append(Result.of(race, options.repeats))
                    print(results[-1], file=sys.stderr, flush=True)
    worst = sorted(results, key=lambda result: result.ratio)
    print(HEADER, *(worst if options.worst_first else results), sep="\n")
    if scored := [result.accuracies for result in results if result.race.accuracy]:
        print("", *scored, sep="\n")
    if wrong := [f"{result.race.work} on {result.race.input}" for result in results if not result.agreed]:
        sys.exit(f"The result differs from the peer's in: {'; '.join(wrong)}")


if __name__ == "__main__":
    main()
