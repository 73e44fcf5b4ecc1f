"""Tasks with several labelled sources, and with batches that arrive in turn, drawn from every data set with domains."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

LEAST_ROWS, MOST_COLUMNS = 60, 300
LABELLED_ROWS, FIELD_ROWS, BATCH_ROWS = 700, 700, 400


@dataclass(frozen=True)
class Rows:
    X: pd.DataFrame
    y: np.ndarray
    domains: np.ndarray


@dataclass(frozen=True)
class Job:
    data_set: str
    seed: int
    labelled: Rows
    fields: list[Rows]


def sites(data: Path, seed: int) -> Iterator[Job]:
    """Two to eight domains are labelled, and another is the field. With one seed in three, its shares are skewed."""
    for name, table, domains, rng in _tables(data, seed):
        labelled = _rows(table, domains[1 : 1 + rng.integers(2, 9)], LABELLED_ROWS, rng)
        field = table[table["label"].isin(labelled.y)]
        if seed % 3 == 2:
            kept = dict(
                zip(rng.permutation(classes := np.unique(labelled.y)), np.geomspace(1, 0.15, len(classes)), strict=True)
            )
            field = field[rng.random(len(field)) < field["label"].map(kept).to_numpy(float)]
        if len((rows := _rows(field, domains[:1], FIELD_ROWS, rng)).y) >= 40:
            yield Job(name, seed, labelled, [rows])


def seasons(data: Path, seed: int, n_batches: int = 4) -> Iterator[Job]:
    """One domain is labelled, and others follow in the order of their names."""
    for name, table, domains, rng in _tables(data, seed):
        first, *later = np.sort(domains[: 1 + n_batches])
        labelled = _rows(table, [first], 300, rng)
        yield Job(name, seed, labelled, [_rows(table, [domain], BATCH_ROWS, rng) for domain in later])


def _tables(data: Path, seed: int) -> Iterator[tuple[str, pd.DataFrame, np.ndarray, np.random.Generator]]:
    """Each table of numbers and categories that has three sizeable domains, with those in random order."""
    for path in sorted(data.glob("*.parquet")):
        table = pd.read_parquet(path).drop(columns=["row", "col"], errors="ignore").astype({"label": str})
        sizes, rng = (
            table["domain"].value_counts().sort_index(),
            np.random.default_rng([seed, zlib.crc32(path.stem.encode())]),
        )
        if (sizes >= LEAST_ROWS).sum() >= 3 and 3 < table.shape[1] <= MOST_COLUMNS:
            yield path.stem, table, rng.permutation(sizes.index[sizes >= LEAST_ROWS].to_numpy(str)), rng


def _rows(table: pd.DataFrame, domains, most: int, rng: np.random.Generator) -> Rows:
    some = table[table["domain"].isin(domains)]
    some = some.iloc[rng.permutation(len(some))[:most]].reset_index(drop=True)
    return Rows(some.drop(columns=["label", "domain"]), some["label"].to_numpy(str), some["domain"].to_numpy(str))
