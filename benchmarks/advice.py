"""What 30 more asked labels really add, when the report says to stop and when it says to go on.

python benchmarks/advice.py DATA --tasks LIST... [--every N]
"""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from tasks import BATCH_KINDS, Task, add_task_lists, read_tasks

from fieldwise import FieldClassifier
from fieldwise.field.advice import BATCH
from fieldwise.report.findings import Findings
from fieldwise.report.steps import next_steps


def rounds(task: Task) -> Iterator[dict]:
    field, truth = task.field[:1000], task.truth[:1000]
    model, free = FieldClassifier().fit(task.X, task.y).adapt(field), np.ones(len(truth), bool)
    for _ in range(min(3, len(truth) // (2 * BATCH))):
        findings = Findings(
            model, task.X, task.y, field, model.decide(field), model.forecast(field), answers=truth[~free]
        )
        stops = any(step.startswith("Stop buying") for step in next_steps(findings))
        before, asked = model.predict(field) == truth, model.ask(field, BATCH)
        after, free[asked] = model.teach(field.iloc[asked], truth[asked]).predict(field) == truth, False
        yield {"advice": "stop" if stops else "go on", "gained": 100 * (after[free].mean() - before[free].mean())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    add_task_lists(parser)
    parser.add_argument("--every", type=int, default=3, help="take every N-th task")
    options = parser.parse_args()
    tasks = (task for path in options.tasks for task in read_tasks(path, options.data, BATCH_KINDS, range(1)))
    table = pd.DataFrame([line for task in islice(tasks, 0, None, options.every) for line in rounds(task)])
    gains = table.groupby("advice")["gained"]
    print(gains.agg(["size", "mean", "max"]).assign(over_a_point=gains.agg(lambda x: np.mean(x > 1))).round(2))


if __name__ == "__main__":
    main()
