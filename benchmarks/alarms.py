"""How often `predict` says that rows are not from the model's field: where accuracy is lost, and where nothing moved.

The model is adapted to unlabelled rows of its own source. For a `same` task those are one half of the field, and the
other half is predicted. For the others they are source rows that were not labelled, and the task's field is predicted.
"""

import argparse
import tempfile
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from tasks import add_task_lists, cut

from fieldwise import FieldClassifier
from fieldwise.jobs import Listener
from fieldwise.jobs.options import PredictOptions
from fieldwise.jobs.predict import predict

LOSS, OWN_ROWS = 0.1, 60


def score(kind: str, line: dict, data: Path, seed: int, folder: Path) -> dict[str, object]:
    task = cut(kind, line, data, seed)
    X, y, field, truth = task.X, task.y, task.field, task.truth
    if kind == "same":
        half = len(truth) // 2
        own, own_truth, field, truth = field[:half], truth[:half], field[half:], truth[half:]
    else:
        home = cut("same", {key: line[key] for key in line.keys() - {"field", "skew", "keep"}}, data, seed)
        own, own_truth = home.field, home.truth
        if len(own) < OWN_ROWS:  # the whole source was labelled, so a third of it becomes the field
            third = len(y) // 3
            own, own_truth, X, y = X[:third], y[:third], X[third:], y[third:]
    model = FieldClassifier(random_state=seed).fit(X, y).adapt(own)
    model.save(folder / "model.fieldwise")
    field.to_parquet(folder / "field.parquet")
    files = {"model": folder / "model.fieldwise", "field": folder / "field.parquet", "out": folder / "decisions.csv"}
    flagged = "not from the model's field" in predict(PredictOptions(**files), Listener()).text
    loss = model.score(own, own_truth) - model.score(field, truth)
    return {"kind": kind, "task": task.name, "loss": loss, "flagged": flagged}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of Parquet data sets")
    add_task_lists(parser)
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    lists = [tomllib.loads(path.read_text(encoding="utf-8")) for path in args.tasks]
    lines = [(kind, line) for tasks in lists for kind in ("same", "shift", "mixed") for line in tasks.get(kind, [])]
    with tempfile.TemporaryDirectory() as folder:
        runs = pd.DataFrame(
            score(kind, line, args.data, seed, Path(folder)) for kind, line in lines for seed in range(args.seeds)
        )
    moved = np.where(runs.loss > LOSS, "moved, loses over 10 points", "moved, loses less")
    runs["field"] = np.where(runs.kind == "same", "same", moved)
    print(runs[runs.flagged == (runs.kind == "same")].round(3).to_string(), end="\n\n")
    print(runs.groupby("field").flagged.agg(["size", "sum", "mean"]).round(3).to_string())


if __name__ == "__main__":
    main()
