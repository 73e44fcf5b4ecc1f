"""Draw tasks from folders of tables, and record what each caller tells the meta-model about them.

    python -m training.generate FOLDER... --out EXAMPLES

A table is a Parquet file with the features, a `label`, and perhaps a `domain`. A column of texts is called `text`, and
one of images `image`. Answers, batches and maps build on an adaptation, which the present weights make.
"""

import argparse
import sys
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed, parallel_config

from fieldwise.errors import InputError
from training import examples, scenes, tables
from training.callers import Callers
from training.examples import Example, Recorder
from training.tasks import Task

CALLERS = ["adapt", "teach", "check", "track", "map"]
_DRAWS_A_FILE = 25
_SIMULATED, _SCENES = 0.12, 0.6


def draw(paths: list[Path], weights: np.ndarray, seed: int, wanted: set[str], recorder: Recorder) -> Iterator[Example]:
    """The examples of one set of labelled rows."""
    rng = np.random.default_rng(seed)
    path = None if rng.random() < _SIMULATED else paths[rng.choice(len(paths), p=weights / weights.sum())]
    table = tables.simulated(rng) if path is None else tables.varied(tables.read(path), rng)
    task = "adapt" in wanted and Task.draw(table, rng)
    found = Callers(task, recorder, rng).all(wanted) if task else iter(())
    suits_a_scene = len(tables.measurements(table)) >= 4 and table["label"].nunique() > 2
    if "map" in wanted and suits_a_scene and rng.random() < _SCENES:
        found = chain(found, scenes.mapped(table, recorder, rng))
    for example in found:
        example.data = path.stem if path else f"simulated {seed}"
        if len(example.truth):
            yield example


def write(paths: list[Path], weights: np.ndarray, seeds: range, wanted: set[str], out: Path, until: float) -> Counter:
    found, counts = [], Counter()
    with examples.recording() as recorder, warnings.catch_warnings(action="ignore"):
        for seed in seeds:
            try:
                found += draw(paths, weights, seed, wanted, recorder) if time.time() < until else ()
            except InputError:  # such as a table that has no column of any use left
                counts["refused"] += 1
            except Exception:  # one draw must not cost the others, but the command fails
                counts["failed"] += 1
                print(f"Draw {seed}: {traceback.format_exc()}", file=sys.stderr)
    if found:
        examples.save(found, out / f"{seeds[0]:07}.examples")
    return counts + Counter(example.caller for example in found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--draws", type=int, default=5000, help="sets of labelled rows, each with several fields")
    parser.add_argument("--first", type=int, default=0, help="the seed of the first")
    parser.add_argument("--minutes", type=float, default=40, help="stop after so long, with fewer draws")
    parser.add_argument("--callers", nargs="*", default=CALLERS, choices=CALLERS, help="all but a map need adapt")
    parser.add_argument("--without", nargs="*", default=[], metavar="NAME", help="tables to leave out")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    until, last = time.time() + 60 * args.minutes, args.first + args.draws
    paths = [
        path for folder in args.folders for path in sorted(folder.glob("*.parquet")) if path.stem not in args.without
    ]
    if not paths:
        parser.error("These folders hold no Parquet file.")
    weights = np.array([tables.weight(tables.read(path)) for path in paths])
    args.out.mkdir(parents=True, exist_ok=True)
    runs = (range(start, min(start + _DRAWS_A_FILE, last)) for start in range(args.first, last, _DRAWS_A_FILE))
    with parallel_config("loky", inner_max_num_threads=1):
        counts = Parallel(args.jobs)(
            delayed(write)(paths, weights, run, set(args.callers), args.out, until) for run in runs
        )
    print(f"Examples from {len(paths)} tables:", dict(total := sum(counts, Counter())))
    sys.exit(total["failed"] > 0)


if __name__ == "__main__":
    main()
