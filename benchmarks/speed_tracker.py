"""Time the tracker on a drifting stream beside river's GaussianNB and scikit-learn's extra trees. Needs river."""

import argparse
import time
from collections.abc import Callable
from copy import deepcopy

import numpy as np
from river.naive_bayes import GaussianNB
from sklearn.ensemble import ExtraTreesClassifier

from fieldwise import Tracker

LABELLED, CHUNK, SINGLE_ROWS = 1000, 1000, 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--columns", type=int, default=32)
    parser.add_argument("--classes", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a machine that is busy")
    args = parser.parse_args()
    clock = time.process_time if args.cpu else time.perf_counter

    rng = np.random.default_rng(0)
    labels = rng.integers(args.classes, size=LABELLED + args.rows)
    rows = 0.6 * rng.normal(size=(args.classes, args.columns))[labels] + rng.normal(size=(len(labels), args.columns))
    X, y, truth = rows[:LABELLED], labels[:LABELLED], labels[LABELLED:]
    stream = rows[LABELLED:] + np.linspace(0, 1.5, args.rows)[:, None] * rng.normal(size=args.columns)

    tracker, bayes, trees = Tracker().fit(X, y), GaussianNB(), ExtraTreesClassifier(random_state=0).fit(X, y)
    for row, label in zip(X.tolist(), y.tolist(), strict=True):
        bayes.learn_one(dict(enumerate(row)), label)
    records = [dict(enumerate(row)) for row in stream.tolist()]
    deepcopy(tracker).track(stream[:100])  # compiles

    def river_rows(model: GaussianNB) -> list[int]:
        """With no labels to hand, it learns from its own decisions."""
        decided = []
        for record in records:
            decided.append(model.predict_one(record))
            model.learn_one(record, decided[-1])
        return decided

    def in_chunks(decide: Callable, size: int, n_rows: int) -> np.ndarray:
        return np.concatenate([decide(stream[start : start + size]) for start in range(0, n_rows, size)])

    def timed(name: str, model: object, work: Callable) -> float:
        seconds = []
        for _ in range(args.repeats):
            fresh, start = deepcopy(model), clock()
            decided = work(fresh)
            seconds.append((clock() - start) / len(decided))
        print(f"{name:<44}{1e6 * min(seconds):9.1f} µs a row, {np.mean(decided == truth[: len(decided)]):6.1%} right")
        return min(seconds)

    peer = timed("river GaussianNB, predict and learn", bayes, river_rows)
    ours = timed(f"Tracker, chunks of {CHUNK:,}", tracker, lambda model: in_chunks(model.track, CHUNK, args.rows))
    print(f"{peer / ours:.1f} times as fast\n")
    peer = timed("Extra trees, predict one row", trees, lambda model: in_chunks(model.predict, 1, SINGLE_ROWS))
    ours = timed("Tracker, one row", tracker, lambda model: in_chunks(model.track, 1, SINGLE_ROWS))
    print(f"{peer / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
