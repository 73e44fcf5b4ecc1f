"""What groups and earlier batches add, on the jobs of source_tasks.py.

sites    a new site is decided without and with the labelled sites as groups
seasons  each batch after the first is decided without and with the earlier ones, of which 20 asked rows were taught
"""

import argparse
from collections.abc import Iterator
from copy import copy
from pathlib import Path

import pandas as pd
import source_tasks
from source_tasks import Job, Rows

from fieldwise import FieldClassifier


def scores(model: FieldClassifier, field: Rows, arm: str) -> dict:
    accuracy, forecast = model.adapt(field.X).score(field.X, field.y), model.forecast(field.X)
    low, high = forecast.interval
    figures = {"accuracy": accuracy, "off by": abs(forecast.accuracy - accuracy), "holds": low <= accuracy <= high}
    return {"arm": arm, **figures, "width": high - low}


def sites(job: Job) -> Iterator[dict]:
    labelled, (field,) = job.labelled, job.fields
    for arm, groups in ("without", None), ("with", labelled.domains):
        yield scores(FieldClassifier(random_state=job.seed).fit(labelled.X, labelled.y, groups=groups), field, arm)


def seasons(job: Job) -> Iterator[dict]:
    model = FieldClassifier(random_state=job.seed).fit(job.labelled.X, job.labelled.y)
    alone, last = copy(model), job.fields[0]
    model.adapt(last.X)
    for field in job.fields[1:]:
        asked = model.ask(last.X, 20)
        model.teach(last.X.iloc[asked], last.y[asked])
        yield from (scores(alone, field, "without"), scores(model, field, "with"))
        last = field


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=["sites", "seasons"])
    parser.add_argument("data", type=Path, help="a folder of data sets with domains")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    jobs = (job for seed in range(args.seeds) for job in getattr(source_tasks, args.mode)(args.data, seed))
    run = {"sites": sites, "seasons": seasons}[args.mode]
    runs = pd.DataFrame({"data set": job.data_set, **found} for job in jobs for found in run(job))
    by_set = 100 * runs.groupby(["data set", "arm"]).mean()
    print(by_set["accuracy"].unstack().round(1), by_set.groupby("arm").mean().round(1), sep="\n\n")
