"""Tasks on texts, images and other unit vectors, in which the classes may or may not be the clusters."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
from tasks import Task, cut_table

TEXTS = ("banking77", "clinc150", "stackoverflow", "ag_news", "sentiment_sentences")
IMAGES = ("neu_defects", "blood_cells")
COUNTS = "office_caltech_surf"
FIELD_ROWS = 1000


def read_table(name: str, folders: list[Path]) -> pd.DataFrame:
    table = pd.read_parquet(next(path for folder in folders if (path := folder / f"{name}.parquet").exists()))
    if name == COUNTS:  # as Hellinger vectors, which stand for a user's own embedding
        counts = table.select_dtypes("number")
        table = pd.concat([np.sqrt(counts.div(counts.sum(axis=1), axis=0)), table[["label", "domain"]]], axis=1)
    return table


def vector_tasks(name: str, table: pd.DataFrame, seed: int) -> Iterator[tuple[str, Task]]:
    """Tasks with what their classes are: the set's `own`, several of those `merged`, a `length` or a `word`."""
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    for number, (classes, kind, line, some) in enumerate(_lines(table, rng)):
        n_rows = line.pop("field_rows", FIELD_ROWS)
        task = cut_table(kind, {"data": name, **line}, some, int(rng.integers(1000)), n_rows)
        if len(task.truth) >= 30 and len(set(task.y)) > 1:
            task = replace(task, name=f"{task.name} {number}")
            yield classes, coded(task) if rng.random() < 0.4 else task


def coded(task: Task) -> Task:
    """With numbers for the names of the classes."""
    names = np.unique(task.y)
    return replace(task, y=names.searchsorted(task.y), truth=names.searchsorted(task.truth))


def _lines(table: pd.DataFrame, rng: np.random.Generator) -> Iterator[tuple[str, str, dict, pd.DataFrame]]:
    names = table["label"].unique()
    plenty = min(len(table) // 3, 600)
    for per_class in (1, 2, 2, 3, 5, 8, 20):
        yield "own", "few", {"per_class": per_class}, table
    for line in ({"rows": 40}, {"rows": plenty}, {"per_class": 3, "field_rows": 60}, {"rows": 150, "field_rows": 200}):
        yield "own", "same", line, table
    for per_class in (2, 5, 15):
        yield "own", "prior", {"per_class": per_class, "skew": rng.choice([0.05, 0.2])}, table
        if len(names) > 2:
            yield "own", "prior", {"per_class": per_class, "keep": max(2, len(names) // rng.integers(2, 5))}, table
    for per_class in (2, 4, 10) if len(names) > 4 else ():
        some = rng.choice(names, rng.integers(2, 6), replace=False)
        yield "own", "few", {"per_class": per_class}, table[table["label"].isin(some)]
    for line in ({"per_class": 4}, {"rows": 60}, {"rows": plenty}):
        if len(names) > 3:
            groups = dict(zip(rng.permutation(names), np.arange(len(names)) % rng.integers(2, 4), strict=True))
            yield "merged", "same", dict(line), table.assign(label=table["label"].map(groups))
        if "text" in table:
            length = table["text"].str.len()
            yield (
                "length",
                "same",
                dict(line),
                table.assign(label=(length > length.quantile(rng.uniform(0.3, 0.9))) * 1),
            )
    for line, size in (({"per_class": 5}, 0.0), ({"per_class": 5}, 1.0), ({"rows": 200}, 0.5), ({"rows": 200}, 1.5)):
        centres = size * rng.normal(size=(len(names), 3))[pd.factorize(table["label"])[0]]
        numbers = dict(zip(("age", "size", "price"), (centres + rng.normal(size=centres.shape)).T, strict=True))
        yield "beside numbers", "same", line, table.assign(**numbers)
    if table["domain"].nunique() == 1:  # two populations, which use other words
        has_word = table["text"].str.contains(r"(?i)\b(?:the|my)\b") if "text" in table else None
        table = table if has_word is None else table.assign(domain=has_word.map({True: "a", False: "b"}))
    pairs = list(permutations(table["domain"].unique(), 2))
    for number in range(min(3 * len(pairs), 12)):
        source, field = pairs[number % len(pairs)]
        line = [{"per_class": 5}, {"rows": 200}, {"rows": 200, "skew": 0.15}][rng.integers(3)]
        yield "own", "mixed" if "skew" in line else "shift", {"source": [source], "field": [field], **line}, table
    for line in ({"per_class": 15}, {"rows": 200}, {"rows": plenty}) if "text" in table else ():
        word = rng.choice(table["text"].str.lower().str.findall("[a-z]+").explode().value_counts().index[1:12])
        yield "word", "same", line, table.assign(label=table["text"].str.contains(rf"(?i)\b{word}\b") * 1)
