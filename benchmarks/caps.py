"""How often a 10% cap on misses holds on the two-class tasks, for each class in turn, and what it costs.

python benchmarks/caps.py DATA --tasks LIST... [--seeds N] [--kinds KIND ...]

On a moved task, random rows are then audited until 50 of the class have turned up, or with --class-only just those 50.
The cap is scored on the field's other rows.
"""

import argparse
from collections.abc import Iterator
from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
from tasks import BATCH_KINDS, Task, add_task_lists, read_tasks

from fieldwise import FieldClassifier

CAP, AUDITED = 0.1, 50


def measure(task: Task, class_only: bool) -> Iterator[dict]:
    free = FieldClassifier(random_state=task.seed).fit(task.X, task.y).adapt(task.field)
    for name in free.classes_:
        model, own = copy(free).set_params(max_miss={name: CAP}), np.flatnonzero(task.truth == name)
        yield {"kind": task.kind} | _figures(task, free, model, name, np.ones(len(task.truth), bool))
        if task.kind in ("shift", "mixed") and len(own) >= 2 * AUDITED:
            drawn = own[:AUDITED] if class_only else np.arange(own[AUDITED - 1] + 1)  # the field is in random order
            model.teach(task.field.iloc[drawn], task.truth[drawn], audit=True)
            rest = ~np.isin(np.arange(len(task.truth)), drawn)
            yield {"kind": f"{task.kind}, audited"} | _figures(task, free, model, name, rest)


def _figures(task: Task, free: FieldClassifier, model: FieldClassifier, name: str, rows: np.ndarray) -> dict:
    own, (before, after) = task.truth[rows] == name, (each.predict(task.field[rows]) == name for each in (free, model))
    missed, assured = 1 - after[own].mean(), model.caps_[0].assured
    return {
        "task": task.name,
        "holds": missed <= CAP + 1e-9,
        "called assured": assured,
        "assured and broken": assured and missed > CAP + 1e-9,
        "missed uncapped": 1 - before[own].mean(),
        "missed": missed,
        "false alarms uncapped": before[~own].mean(),
        "false alarms": after[~own].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    add_task_lists(parser)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--class-only", action="store_true")
    parser.add_argument("--kinds", nargs="+", default=BATCH_KINDS)
    options = parser.parse_args()
    tasks = (
        task for path in options.tasks for task in read_tasks(path, options.data, options.kinds, range(options.seeds))
    )
    table = pd.DataFrame(
        [line for task in tasks if len(set(task.y)) == 2 for line in measure(task, options.class_only)]
    )
    for keys in (["kind", "task"], ["kind"]):
        groups = table.groupby(keys)
        print((100 * groups.mean(numeric_only=True)).round(1).assign(runs=groups.size()).to_string())


if __name__ == "__main__":
    main()
