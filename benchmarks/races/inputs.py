"""Simulated tables: classes that overlap, each two clusters in correlated columns, in a field that has drifted."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from races.bench import Bench

SITES, LEVELS = 4, (3, 12, 40)


@dataclass(frozen=True)
class Shape:
    labelled: int
    field: int
    numbers: int
    classes: int
    categories: int = 0
    """A table with categories also has gaps, and classes of unequal shares."""
    seed: int = 0

    def __str__(self) -> str:
        return f"{self.field:,} x {self.numbers + self.categories}"

    @property
    def of_labels(self) -> str:
        return f"{self.labelled:,} x {self.numbers + self.categories}"


@dataclass(frozen=True)
class Job:
    X: pd.DataFrame
    y: np.ndarray
    field: pd.DataFrame
    truth: np.ndarray


def shapes(bench: Bench) -> tuple[Shape, Shape]:
    """The small and the large table of most races."""
    return Shape(240, 900, 11, 3, 2, bench.seed), Shape(2500, bench.scaled(80_000), 41, 12, 4, bench.seed)


def only_numbers(shape: Shape) -> Shape:
    return replace(shape, categories=0)


def sites(n_rows: int) -> np.ndarray:
    return np.array([f"site {letter}" for letter in "ABCDEFGH"[:SITES]])[np.arange(n_rows) % SITES]


@cache
def draw(shape: Shape, by_site: bool = False) -> Job:
    rng, k, d, n = np.random.default_rng(shape.seed), shape.classes, shape.numbers, shape.labelled
    spread = 1.5 * np.sqrt(np.log(k) / d**0.8)
    centres = spread * (rng.normal(size=(k, 1, d)) + 0.5 * rng.normal(size=(k, 2, d)))
    factors, gains, offsets = 0.4 * rng.normal(size=(4, d)), np.exp(0.15 * rng.normal(size=d)), 0.4 * rng.normal(size=d)
    shares = np.linspace(1, 4 if shape.categories else 1, k)
    codes = rng.choice(k, n + shape.field, p=shares / shares.sum())
    values = centres[codes, rng.integers(2, size=len(codes))]
    values += rng.normal(size=values.shape) + rng.normal(size=(len(codes), len(factors))) @ factors
    values[n:] = values[n:] * gains + offsets
    if by_site:
        values += 0.7 * rng.normal(size=(SITES, d))[np.r_[:n, : shape.field] % SITES]
    if shape.categories:
        values[:, ::3][rng.random(values[:, ::3].shape) < 0.03] = np.nan
    table = pd.DataFrame(values.round(4), columns=[f"x{j}" for j in range(d)])
    for j in range(shape.categories):
        levels = np.array([f"kind {level}" for level in range(LEVELS[j % len(LEVELS)])], object)
        usual, other = rng.integers(len(levels), size=k)[codes], rng.integers(len(levels), size=len(codes))
        table[f"c{j}"] = levels[np.where(rng.random(len(codes)) < 0.3, usual, other)]
    labels = np.array([f"class{code}" for code in range(k)])[codes]
    return Job(table[:n], labels[:n], table[n:].reset_index(drop=True), labels[n:])


def write(path: Path, table: pd.DataFrame) -> Path:
    rows = pa.Table.from_pandas(table, preserve_index=False)
    if path.suffix == ".csv":
        pyarrow.csv.write_csv(rows, path, pyarrow.csv.WriteOptions(quoting_style="none"))
    else:
        pyarrow.parquet.write_table(rows, path)
    return path


@cache
def files(bench: Bench, shape: Shape, suffix: str = "csv", by_site: bool = False) -> tuple[Path, Path]:
    """The labelled file, with a column `label`, and the field."""
    job, name = draw(shape, by_site), f"{hash((shape, by_site)):x}".lstrip("-")
    tables = job.X.assign(label=job.y), job.field
    labelled, field = (table.assign(site=sites(len(table))) if by_site else table for table in tables)
    return write(bench.folder / f"{name}-labelled.csv", labelled), write(bench.folder / f"{name}.{suffix}", field)


@cache
def prose() -> dict[str, str]:
    """English that every Python has: the topics of its `help`."""
    from pydoc_data.topics import topics

    return {
        name: " ".join(word for word in text.split() if word.rstrip(".,").isalpha()) for name, text in topics.items()
    }
