"""Score the tracker beside its frozen model, with its forecast, late answers and the context of order."""

import argparse
from collections.abc import Iterable, Iterator
from copy import deepcopy
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from stream_tasks import made_streams, natural_streams
from tasks import Task, add_task_lists, read_tasks

from fieldwise import Tracker

BLOCK, DELAY, ANSWERED = 400, 100, 0.05


def fitted(tasks: Iterable[Task]) -> Iterator[tuple[Task, Tracker]]:
    """Streams that share their labelled rows share one fit."""
    labelled = None
    for task in tasks:
        if task.X is not labelled:
            labelled, tracker = task.X, Tracker(random_state=task.seed).fit(task.X, task.y)
        yield task, tracker


def score(task: Task, fresh: Tracker, extras: list[str]) -> dict[str, float]:
    tracker, scores = deepcopy(fresh), {"frozen": fresh.score(task.field, task.truth)}
    right, errors, covered, widths = [], [], [], []
    for rows in _blocks(task, BLOCK):
        right.append(tracker.track(task.field.iloc[rows]) == task.truth[rows])
        if len(right[-1]) == BLOCK:
            last = tracker.history_[-1]
            errors.append(abs(last.accuracy - right[-1].mean()))
            covered.append(last.low <= right[-1].mean() <= last.high)
            widths.append(last.high - last.low)
    scores["tracked"] = np.concatenate(right).mean()
    scores["gain"] = scores["tracked"] - scores["frozen"]
    if errors:
        scores |= {"forecast_error": np.mean(errors), "covered": np.mean(covered), "width": np.mean(widths)}
    scores["in_alarm"] = tracker.history_.alarm.mean()
    if "answers" in extras:
        scores["with_answers"] = _answered(deepcopy(fresh), task)
    if "new-class" in extras and len(set(task.y)) > 2:
        names, counts = np.unique(task.truth, return_counts=True)
        others = task.y != names[np.argsort(counts)[len(names) // 2]]
        without = Tracker(random_state=task.seed).fit(task.X[others], task.y[others])
        scores["class_missing"] = np.mean(deepcopy(without).track(task.field) == task.truth)
        scores["class_taught"] = _answered(without, task)
    if "order" in extras:
        ordered = Tracker(transitions="learn", random_state=task.seed).fit(task.X, task.y)
        scores["with_order"] = np.mean(ordered.track(task.field) == task.truth)
    return {name: 100 * value for name, value in scores.items()}


def _answered(tracker: Tracker, task: Task) -> float:
    """An operator checks one row in twenty, a block later, and reports only the errors."""
    rng, decided = np.random.default_rng(task.seed), []
    for rows in _blocks(task, DELAY):
        block, truth = task.field.iloc[rows], task.truth[rows]
        decided.append(tracker.track(block))
        if (caught := (decided[-1] != truth) & (rng.random(len(truth)) < ANSWERED)).any():
            tracker.teach(block[caught], truth[caught])
    return np.mean(np.concatenate(decided) == task.truth)


def _blocks(task: Task, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, len(task.truth), size))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of Parquet data sets")
    add_task_lists(parser, required=False)
    parser.add_argument("--streams", nargs="+", default=["listed"], choices=["listed", "natural", "made"])
    parser.add_argument("--with", dest="extras", nargs="+", default=[], choices=["answers", "new-class", "order"])
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    if "listed" in args.streams and not args.tasks:
        parser.error("give --tasks, or other --streams")
    seeds = range(args.seeds)
    streams = {
        "listed": (task for path in args.tasks or () for task in read_tasks(path, args.data, ["stream"], seeds)),
        "natural": (task for seed in seeds for task in natural_streams(args.data, seed)),
        "made": (task for seed in seeds for task in made_streams(args.data, seed)),
    }
    tasks = chain.from_iterable(streams[name] for name in args.streams)
    runs = pd.DataFrame(
        {"kind": task.kind, "data": task.data_set, **score(task, tracker, args.extras)}
        for task, tracker in fitted(tasks)
    )
    table = runs.groupby(["kind", "data"], sort=False).mean()
    summary = table.groupby("kind", sort=False).mean().assign(worst_gain=table["gain"].groupby("kind").min())
    print(table.round(1).to_string(), summary.round(1).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
