"""Many data sets from each table: other columns, other labels and other classes. Also simulated ones."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

MOST_COLUMNS = 1000
ITEMS = ["text", "image"]


@lru_cache(256)
def read(path: Path) -> pd.DataFrame:
    """The features, a `label` and a `domain`."""
    table = pd.read_parquet(path).drop(columns=["row", "col"], errors="ignore").dropna(subset="label")
    domains = table["domain"].astype(str) if "domain" in table else "all"
    return table.assign(label=table["label"].astype(str), domain=domains).reset_index(drop=True)


def features(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=["label", "domain"])


def has_items(table: pd.DataFrame) -> bool:
    return bool(table.columns.isin(ITEMS).any())


def measurements(table: pd.DataFrame) -> list[str]:
    """The columns of numbers that are more than codes."""
    numbers = features(table).head(500).select_dtypes("number")
    return numbers.columns[numbers.nunique() > 4].tolist()


def weight(table: pd.DataFrame) -> float:
    """How often it is drawn. Most public tables are small surveys, while many users have sensors, texts and images."""
    return 1 + 2 * has_items(table) + 1.5 * (len(measurements(table)) >= 16) + 0.4 * (table["domain"].nunique() > 1)


def varied(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """A new problem on the same rows, so that a network cannot learn a data set by its size and its classes."""
    table = table.sample(min(len(table), 8000), random_state=rng).reset_index(drop=True)
    columns = features(table).columns
    if len(columns) > MOST_COLUMNS or (len(columns) > 3 and rng.random() < 0.4):
        n_kept = min(max(2, round(len(columns) * rng.uniform(0.3, 0.95))), MOST_COLUMNS)
        table = table.drop(columns=rng.permutation(columns)[n_kept:])
    if has_items(table):
        table = _with_other_items(table, rng)
    elif table.shape[1] > 5 and rng.random() < 0.2:
        table = _with_another_label(table, rng)
    classes = rng.permutation(table["label"].unique())
    if len(classes) > 2 and rng.random() < 0.12:
        merged = dict(zip(classes, np.arange(len(classes)) % rng.integers(2, min(len(classes), 6)), strict=True))
        table = table.assign(label=table["label"].map(merged).astype(str))
    elif len(classes) > 3 and rng.random() < 0.25:
        table = table[table["label"].isin(classes[: rng.integers(2, len(classes))])]
    return table.reset_index(drop=True)


def _with_another_label(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """A column, or bins of it, becomes the label."""
    column = table[name := rng.choice(features(table).columns)]
    if column.nunique() > 12 and pd.api.types.is_numeric_dtype(column):
        cuts = column.quantile(np.cumsum(rng.dirichlet(np.full(rng.choice([2, 2, 3, 4, 5]), 4)))[:-1])
        column = pd.Series(np.searchsorted(cuts, column)).where(column.notna())
    counts = column.value_counts().head(15)
    kept = column.isin(counts.index[counts >= 15])
    if (counts >= 15).sum() < 2 or kept.sum() < 300:
        return table
    return table.drop(columns=name).assign(label=column.astype(str))[kept]


def _with_other_items(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Labels that the clusters do not follow, names that give nothing away, and numbers beside the items."""
    if "text" in table and (kind := rng.random()) < 0.2:
        words = table["text"].head(300).str.lower().str.findall("[a-z]+").explode().value_counts().index[1:12]
        lengths = table["text"].str.len()
        has_word = table["text"].str.contains(rf"(?i)\b{rng.choice(words)}\b")
        return table.assign(
            label=(has_word if kind < 0.1 else lengths > lengths.quantile(rng.uniform(0.3, 0.9))).map(
                {True: "k1", False: "k0"}
            )
        )
    codes = pd.factorize(table["label"])[0]
    if "text" in table and table["domain"].nunique() == 1:
        table = table.assign(domain=table["text"].str.contains(r"(?i)\b(?:the|my)\b").astype(str))
    if rng.random() < 0.12:
        numbers = rng.uniform(0, 1.5) * rng.normal(size=(codes.max() + 1, 3))[codes] + rng.normal(size=(len(codes), 3))
        table = table.assign(**{f"number {j}": column for j, column in enumerate(numbers.T)})
    return table.assign(label=np.char.mod("k%d", codes)) if rng.random() < 0.4 else table


def simulated(rng: np.random.Generator, n_rows: int = 5000) -> pd.DataFrame:
    """Gaussian classes of one or more clusters, from hopeless to separable, in domains that each have a style."""
    n_classes, n_columns = rng.choice([2, 2, 2, 3, 3, 4, 6, 10]), round(np.exp(rng.uniform(0.5, 3.6)))
    n_clusters, n_domains = n_classes * rng.choice([1, 1, 1, 2, 3]), rng.choice([1, 1, 6])
    centres = rng.normal(size=(n_clusters, n_columns)) * (rng.random(n_columns) < rng.choice([0.4, 1, 1]))
    if rng.random() < 0.25:  # in a line, along which a drift of all columns takes one class for the next
        centres = np.outer(np.arange(n_clusters), np.ones(n_columns))
    centres[:, 0] += rng.normal(size=n_clusters) * 0.3
    centres *= np.exp(rng.uniform(-0.2, 2)) / np.sqrt(2 * centres.var(axis=0, ddof=1).sum())
    cluster = rng.choice(n_clusters, n_rows, p=rng.dirichlet(np.full(n_clusters, rng.choice([3, 100]))))
    mixing = np.eye(n_columns) + rng.choice([0, 0, 0.7]) * rng.normal(size=(n_columns, n_columns)) / n_columns**0.5
    domain, styles = (
        rng.integers(n_domains, size=n_rows),
        rng.uniform(0.1, 1.2) * rng.normal(size=(n_domains, n_columns)),
    )
    own_ways = rng.choice([0, 0.2, 0.6]) * rng.normal(size=(n_domains, n_clusters, n_columns)) * (n_domains > 1)
    rows = centres[cluster] + styles[domain] + own_ways[domain, cluster] + rng.normal(size=(n_rows, n_columns)) @ mixing
    if rng.random() < 0.1:  # so coarse that most rows have twins
        rows = np.digitize(rows[:, :3], [-0.7, 0.7][: rng.integers(1, 3)]).astype(float)
    return pd.DataFrame(rows).add_prefix("x").assign(label=(cluster % n_classes).astype(str), domain=domain.astype(str))
