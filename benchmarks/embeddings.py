"""Accuracy, intervals and time on texts, images and a user's own embeddings, beside peers on the same vectors."""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import SelfTrainingClassifier
from tasks import FIELD_ROWS, Task, cut_table

from fieldwise import FieldClassifier
from fieldwise.features.columns import Columns

COUNTS = "office_caltech_surf"
TOPICS = ("banking77", "clinc150", "stackoverflow", "ag_news")
LINES = {
    "text": [
        *({"data": name, "per_class": count} for name in TOPICS for count in (2, 8)),
        {"data": "sentiment_sentences", "per_class": 8},
        {"data": "banking77", "per_class": 5, "keep": 6},
        {"data": "ag_news", "per_class": 25, "skew": 0.05},
        {"data": "sentiment_sentences", "source": ["amazon"], "field": ["imdb"], "rows": 200},
    ],
    "images": [{"data": name, "per_class": count} for name in ("neu_defects", "blood_cells") for count in (2, 8)],
    "counts": [
        {"data": COUNTS, "source": ["amazon"], "per_class": 5},
        *({"data": COUNTS, "source": [a], "field": [b]} for a, b in (("amazon", "webcam"), ("caltech", "amazon"))),
    ],
}


def read_table(name: str, folders: list[Path]) -> pd.DataFrame:
    table = pd.read_parquet(next(path for folder in folders if (path := folder / f"{name}.parquet").exists()))
    if name == COUNTS:  # as Hellinger vectors, which stand for a user's own embedding
        counts = table.select_dtypes("number")
        table = pd.concat([np.sqrt(counts.div(counts.sum(axis=1), axis=0)), table[["label", "domain"]]], axis=1)
    return table


def coded(task: Task) -> Task:
    """With numbers for the names of the classes."""
    names = np.unique(task.y)
    return replace(task, y=names.searchsorted(task.y), truth=names.searchsorted(task.truth))


def shuffled(task: Task) -> Task:
    """Each class gets the name of another."""
    names = np.random.default_rng(task.seed).permutation(np.unique(task.y))
    other = np.vectorize(dict(zip(names, np.roll(names, 1), strict=True)).get)
    return replace(task, y=other(task.y), truth=other(task.truth))


NAMES = {"own": lambda task: task, "codes": coded, "shuffled": shuffled}


def as_vectors(task: Task, encoder: str | None) -> Task:
    """As a user who has encoded the items would pass them."""
    columns = Columns.learn(task.X, np.unique(task.y, return_inverse=True)[1], encoder=encoder)
    X, field = (np.nan_to_num(columns.read(rows)[:, ~columns.is_text]) for rows in (task.X, task.field))
    return replace(task, X=X, field=field)


def ours(task: Task, encoder: str | None) -> dict[str, float]:
    model = FieldClassifier(encoder=encoder, random_state=task.seed).fit(task.X, task.y)
    frozen = np.mean(model.predict(task.field) == task.truth)
    adapted, forecast = np.mean(model.adapt(task.field).predict(task.field) == task.truth), model.forecast(task.field)
    low, high = forecast.interval
    figures = {"frozen": frozen, "adapted": adapted, "off_by": abs(forecast.accuracy - adapted)}
    moved = model.diagnosis_.moved in ("population", "classes")
    return figures | {"holds": low <= adapted <= high, "width": high - low, "moved": moved}


def accuracy(task: Task, encoder: str | None, plain: bool) -> dict[str, float]:
    vectors = as_vectors(task, encoder)
    peer = LogisticRegression(C=10, max_iter=1000).fit(vectors.X, task.y).score(vectors.field, task.truth)
    return {name: 100 * each for name, each in ({"logistic": peer} | ours(vectors if plain else task, encoder)).items()}


def speed(task: Task, encoder: str | None) -> dict[str, float]:
    """CPU seconds to learn from both tables and decide the field, once the items are encoded."""
    task = coded(as_vectors(task, encoder))
    rows, labels = np.vstack([task.X, task.field]), np.r_[task.y, np.full(len(task.field), -1)]
    jobs = {
        "fieldwise": lambda: FieldClassifier().fit(task.X, task.y).adapt(task.field),
        "self_training": lambda: SelfTrainingClassifier(LogisticRegression(C=10, max_iter=1000)).fit(rows, labels),
    }
    figures = {}
    for name, job in jobs.items():
        start = time.process_time()
        right = job().predict(task.field) == task.truth
        figures |= {f"{name}_seconds": time.process_time() - start, name: 100 * right.mean()}
    return figures


def tasks(lines: list[dict], folders: list[Path], seeds: int) -> Iterator[Task]:
    for line in lines:
        table = read_table(line["data"], folders)
        yield from (cut_table("few", line, table, seed, FIELD_ROWS) for seed in range(seeds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", choices=LINES)
    parser.add_argument("data", type=Path, nargs="+", help="the folders of the data sets")
    parser.add_argument("--encoder")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--names", choices=NAMES, default="own", help="what the classes are called")
    parser.add_argument("--plain", action="store_true", help="pass the vectors as number columns")
    parser.add_argument("--speed", action="store_true", help="time the job beside self-training")
    args = parser.parse_args()
    chosen = list(map(NAMES[args.names], tasks(LINES[args.sets], args.data, args.seeds)))
    if args.speed:
        speed(chosen[0], args.encoder)  # loads the compiled loops
    runs = [speed(task, args.encoder) if args.speed else accuracy(task, args.encoder, args.plain) for task in chosen]
    table = pd.DataFrame(runs, [task.name for task in chosen]).groupby(level=0, sort=False).mean()
    table.loc["mean"] = table.mean()
    print(table.round(2 if args.speed else 1).to_string())
