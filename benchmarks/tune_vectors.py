"""Refit the constants for vectors in adaptation/calibration.py and weighing.py, with each data set left out in turn."""

import argparse
import pickle
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pandas as pd
from fitting import Record
from tune import record_of, tune_forecast, tune_weighing
from vector_tasks import COUNTS, IMAGES, TEXTS, read_table, vector_tasks

from fieldwise.adaptation.calibration import situation
from fieldwise.frozen.pool import Frozen
from fieldwise.frozen.training import Training

# Most tasks of these two are hardly better than a guess, and would outweigh the others.
WEIGHTS = {"blood_cells": 0.4, COUNTS: 0.4}


def all_records(folders: list[Path], seed: int) -> Iterator[Record]:
    """N-grams are slow, so they get every other task."""
    runs = [(name, None) for name in (*TEXTS, *IMAGES, COUNTS)] + [(name, "ngrams") for name in TEXTS]
    for name, encoder in runs:
        tasks = vector_tasks(name, read_table(name, folders), seed)
        for classes, task in islice(tasks, seed % 2, None, 2) if encoder else tasks:
            kinds = {"text": "text"} if name in TEXTS else None
            training = Training.read(task.X, task.y, kinds=kinds, encoder=encoder, random_state=task.seed)[0]
            field, truth = training.columns.read(task.field), training.classes.searchsorted(task.truth)
            frozen, title = Frozen.fit(training), f"{task.name} {encoder} {seed}"
            record = record_of(classes, task.kind, title, WEIGHTS.get(name, 1), frozen, frozen, field, truth)
            if situation(record.candidates) == "vectors":
                yield record


def cached_records(folders: list[Path], seed: int, cache: Path | None) -> list[Record]:
    file = cache and cache / f"vectors-{seed}.pickle"
    if file and file.exists():
        return pickle.loads(file.read_bytes())
    records = list(all_records(folders, seed))
    if file:
        file.write_bytes(pickle.dumps(records))
    return records


def report(records: list[Record], ablate: bool) -> None:
    figures = tune_forecast(records, "vectors", tune_weighing(records, "vectors", ablate))
    figures["lose_over_4"] = 100 * (figures["frozen"] - figures["adapted"] > 4)
    encoders = pd.Index(["n-grams" if "ngrams" in each.name else "pretrained or given" for each in records])
    print("\nWith each data set left out of every fit:")
    for by in (pd.Index([each.data_set for each in records]), encoders, "group", "kind"):
        print(figures.groupby(by).mean().assign(tasks=figures.groupby(by).size()).round(1).to_string(), end="\n\n")
    print(figures.mean().round(1).to_dict())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+", help="the folders of the data sets that vector_tasks.py names")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the candidates between runs")
    parser.add_argument("--ablate", action="store_true", help="refit without each step and each piece of evidence")
    args = parser.parse_args()
    report([each for seed in range(args.seeds) for each in cached_records(args.data, seed, args.cache)], args.ablate)
