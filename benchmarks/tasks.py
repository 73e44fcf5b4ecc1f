"""Cut labelled and field tables from a folder of Parquet data sets.

Each data set has a `label` column, a `domain` column (the sensor age, writer or place that shifts), and features.
README.md describes the lists of tasks.
"""

import argparse
import tomllib
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

BATCH_KINDS = ["few", "same", "prior", "shift", "mixed"]
LABELLED_ROWS, FIELD_ROWS, STREAM_ROWS = 1200, 2000, 10_000


@dataclass(frozen=True)
class Task:
    kind: str
    name: str
    seed: int
    X: pd.DataFrame
    y: np.ndarray
    field: pd.DataFrame
    truth: np.ndarray

    @property
    def data_set(self) -> str:
        return self.name.split()[0]


def add_task_lists(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument("--tasks", type=Path, nargs="+", required=required, metavar="LIST", help="TOML lists of tasks")


def read_tasks(path: Path, data: Path, kinds: Iterable[str], seeds: range) -> Iterator[Task]:
    """The tasks of a task file, once for each seed."""
    lines = tomllib.loads(path.read_text(encoding="utf-8"))
    for kind in kinds:
        for line in lines.get(kind, []):
            yield from (cut(kind, line, data, seed) for seed in seeds)


def generate_tasks(data: Path, seed: int) -> Iterator[Task]:
    """Up to nine small tasks from every data set in the folder: other label counts, shares and pairs of domains."""
    for path in sorted(data.glob("*.parquet")):
        table, own_seed = _table(path), seed + zlib.crc32(path.stem.encode()) % 1000
        counts, sizes = table["label"].value_counts(), table["domain"].value_counts().sort_index()
        plenty = int(min(counts.min() // 2, 400 // len(counts)))
        lines = [("few", {"per_class": 4}), ("few", {"per_class": 12}), ("same", {"rows": min(500, len(table) // 2)})]
        if (counts - plenty >= 50).sum() >= 2:
            lines.append(("prior", {"per_class": max(plenty, 10), "skew": 0.1}))
        pairs = list(permutations(sizes.index[sizes >= 100], 2))
        chosen = np.random.default_rng(own_seed).permutation(len(pairs))
        variants = [("shift", {"rows": 600}), ("shift", {"rows": 600}), ("mixed", {"rows": 600, "skew": 0.2})]
        variants += [("shift", {"per_class": 15}), ("shift", {"rows": 300})]
        for (kind, line), pair in zip(variants, np.resize(chosen, min(2 * len(pairs), 5)), strict=False):
            lines.append((kind, {"source": [pairs[pair][0]], "field": [pairs[pair][1]], **line}))
        for kind, line in lines:
            task = cut(kind, {"data": path.stem, **line}, data, own_seed, field_rows=1000)
            if len(task.truth) >= 50 and len(set(task.y)) > 1:
                yield task


def cut(kind: str, line: dict, data: Path, seed: int, field_rows: int = FIELD_ROWS) -> Task:
    return cut_table(kind, line, _table(data / f"{line['data']}.parquet"), seed, field_rows)


def cut_table(kind: str, line: dict, table: pd.DataFrame, seed: int, field_rows: int) -> Task:
    rng = np.random.default_rng(seed)
    if "halves" in line:
        lower = table[line["halves"]].sample(frac=1, random_state=seed).rank(method="first", pct=True) < 0.5
        table = table.drop(columns=line["halves"]).assign(domain=lower.map({seed % 2 == 0: "a", seed % 2 == 1: "b"}))
    labels, domains = table["label"].to_numpy(str), table["domain"].to_numpy(str)

    def shuffled(prefixes: list[str]) -> np.ndarray:
        return rng.permutation(np.flatnonzero(table["domain"].str.startswith(tuple(prefixes)).to_numpy(bool)))

    source = shuffled(line.get("source", [""]))
    if "per_class" in line:
        firsts = [source[labels[source] == name][: line["per_class"]] for name in np.unique(labels[source])]
        labelled = rng.permutation(np.concatenate(firsts))
    else:
        labelled = source[: line.get("rows", LABELLED_ROWS)]

    if kind == "stream":
        field = np.sort(rng.permutation(np.setdiff1d(np.arange(len(table)), source))[:STREAM_ROWS])
        if not line.get("ordered"):  # within a domain, the order of these files gives the labels away
            field = field[np.lexsort((rng.random(len(field)), domains[field]))]
    else:
        field = shuffled(line["field"]) if "field" in line else source[~np.isin(source, labelled)]
    field = field[np.isin(labels[field], labels[labelled])]
    if "keep" in line or "skew" in line:
        field = _thinned(field, labels, line.get("keep"), line.get("skew", 1.0), rng)
    if kind != "stream":
        field = field[:field_rows]

    words = ["+".join(value) if isinstance(value, list) else f"{key}={value}" for key, value in line.items()]
    features = table.drop(columns=["label", "domain"])
    X, X_field = (features.iloc[rows].reset_index(drop=True) for rows in (labelled, field))
    return Task(kind, " ".join([line["data"], *words[1:]]), seed, X, labels[labelled], X_field, labels[field])


def _thinned(rows: np.ndarray, labels: np.ndarray, keep: int | None, skew: float, rng) -> np.ndarray:
    """Keep some classes, in shares that fall geometrically to `skew` times the first."""
    names, counts = np.unique(labels[rows], return_counts=True)
    by_class = [rows[labels[rows] == name] for name in rng.permutation(names[counts >= 50])[:keep]]
    if not by_class:
        return rows[:0]
    sizes = min(len(by_class[0]), FIELD_ROWS) * skew ** np.linspace(0, 1, len(by_class))
    return rng.permutation(np.concatenate([some[: round(size)] for some, size in zip(by_class, sizes, strict=True)]))


@cache
def _table(path: Path) -> pd.DataFrame:
    return pd.read_parquet(path).drop(columns=["row", "col"], errors="ignore")
