"""Draw labelled rows from a table, and several fields for them, each with another kind of shift."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from training.tables import features, has_items, measurements

Generator = np.random.Generator
UNMOVED = "same", "rare"
"""The kinds of field that are like the labelled rows."""


@dataclass(frozen=True)
class Field:
    kind: str
    table: pd.DataFrame

    @property
    def X(self) -> pd.DataFrame:
        return features(self.table)

    @property
    def y(self) -> np.ndarray:
        return self.table["label"].to_numpy()


@dataclass(frozen=True)
class Task:
    labelled: Field
    rest: pd.DataFrame
    """The rows that are like the labelled ones."""
    others: list[Field]
    """Other domains, or the other side of a cut."""
    grouped: bool
    """Whether the model is told each labelled row's domain."""

    @classmethod
    def draw(cls, table: pd.DataFrame, rng: Generator) -> "Task | None":
        grouped = (table["domain"].value_counts() >= 60).sum() > 2 and rng.random() < 0.2
        source, others = _populations(table, rng, grouped=grouped)
        if design := not grouped and rng.random() < 0.12:
            source = _with_a_rare_class(source, rng)
        if grouped:
            labelled = source.groupby("domain").head(round(np.exp(rng.uniform(np.log(40), np.log(250)))))
        else:
            labelled = _labelled(source, rng, rare=design, spared=not others)
        rest, classes = source.drop(labelled.index), labelled["label"].unique()
        if len(classes) > 2 and rng.random() < 0.06:
            labelled = labelled[labelled["label"] != rng.choice(classes)]
        elif rng.random() < 0.85:  # otherwise a class that happens to have no label stays in the field
            rest = rest[rest["label"].isin(classes)]
            others = [Field(each.kind, each.table[each.table["label"].isin(classes)]) for each in others]
        if rng.random() < 0.05:
            wrong = rng.random(len(labelled)) < rng.uniform(0.05, 0.3)
            labelled = labelled.assign(label=labelled["label"].mask(wrong, rng.permutation(labelled["label"])))
        if labelled["label"].nunique() < 2:
            return None
        others = [each for each in others if len(each.table) >= 40]
        return cls(Field("rare" if design else "same", labelled), rest, others, grouped)

    def fields(self, rng: Generator) -> Iterator[Field]:
        if len(self.rest) >= 60:
            rare, can_drift = self.labelled.kind == "rare", bool(measurements(self.rest))
            yield Field(self.labelled.kind, sample(self.rest, rng))
            if not rare or rng.random() < 0.5:
                yield Field("prior", skewed(self.rest, rng))
            if not rare and rng.random() < 0.6:
                yield Field("prior", skewed(self.rest, rng))
            for _ in range(can_drift * rng.choice([0, 1, 1, 2])):
                rows = skewed(self.rest, rng) if rng.random() < 0.35 else sample(self.rest, rng)
                yield drifted(rows, self.rest, rng)
            if not has_items(self.rest) and rng.random() < 0.1:
                yield Field("dead", with_dead_columns(sample(self.rest, rng), rng))
        for other in self.others:
            yield Field(other.kind, sample(other.table, rng))
            if rng.random() < 0.6:
                yield Field("mixed", skewed(other.table, rng))


def field_size(rng: Generator) -> int:
    low, high = [(2, 30), (30, 150), (150, 600), (600, 2000)][rng.choice(4, p=[0.06, 0.12, 0.72, 0.1])]
    return round(np.exp(rng.uniform(np.log(low), np.log(high))))


def sample(table: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    return table.iloc[rng.permutation(len(table))[: field_size(rng)]]


def skewed(table: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """A sample in other class shares: unrelated to the table's or some way from them, perhaps with classes absent."""
    codes, size = pd.factorize(table["label"])[0], field_size(rng)
    counts = np.bincount(codes)
    if rng.random() < 0.75:
        shares = rng.dirichlet(np.full(len(counts), np.exp(rng.uniform(-1, 0.8)))) + 0.01
    else:
        shares = counts * np.exp(rng.normal(size=len(counts)) * rng.uniform(0.3, 1.2))
    if len(counts) > 2 and rng.random() < 0.25:
        shares[rng.permutation(len(counts))[: rng.integers(1, max(2, round(0.8 * len(counts))))]] = 0
    shares /= shares.sum()
    size = min(size, max((counts / (shares + 1e-9)).min(), 200))
    rows = [rng.permutation(np.flatnonzero(codes == code))[: round(size * share)] for code, share in enumerate(shares)]
    return table.iloc[rng.permutation(np.concatenate(rows))] if sum(map(len, rows)) > 1 else table.head(2)


def drifted(rows: pd.DataFrame, usual: pd.DataFrame, rng: Generator) -> Field:
    """With new offsets and gains in one column, some or all; perhaps noisier, bent, or only in part of the rows."""
    names = rng.permutation(measurements(usual))
    names = names[: max(1, round(len(names) * rng.choice([0, 0.3, 0.6, 0.8, 1], p=[0.1, 0.15, 0.25, 0.25, 0.25])))]
    cells, known = (table[names].to_numpy(float, na_value=np.nan) for table in (rows, usual.head(1000)))
    centre, spread, size = np.nanmean(known, axis=0), np.nanstd(known, axis=0) + 1e-9, rng.uniform(0.1, 1.3)
    size *= 1 + 2.5 * (rng.random() < 0.1)
    offsets, gains = rng.normal(size=(2, len(names) if rng.random() < 0.85 else 1)) * size
    scores, way = (cells - centre) / spread, rng.choice(["offset", "gain", "both", "bent", "noisy", "class"], p=_WAYS)
    if way == "gain":
        moved = cells * np.exp(0.4 * gains)
    else:
        scores = scores * np.exp(0.3 * gains * (way != "offset")) + offsets
        scores += (way == "bent") * 0.5 * gains * np.tanh(scores) + (way == "noisy") * size * rng.normal(
            size=cells.shape
        )
        codes = pd.factorize(rows["label"])[0]
        scores += (way == "class") * 0.5 * size * rng.normal(size=(codes.max() + 1, len(names)))[codes]
        moved = scores * spread + centre
    if rng.random() < 0.3:  # an instrument that keeps its precision
        moved = np.where((np.nan_to_num(known) % 1 == 0).all(axis=0), moved.round(), moved)
    if in_part := rng.random() < 0.2:
        moved = np.where(rng.random((len(rows), 1)) < rng.uniform(0.1, 0.9), moved, cells)
    changed = pd.concat([rows.drop(columns=names), pd.DataFrame(moved, rows.index, names)], axis=1)
    return Field("part" if in_part else "drift", changed[rows.columns])


_WAYS = [0.2, 0.12, 0.48, 0.07, 0.07, 0.06]


def stream_of(task: Task, rng: Generator) -> Field:
    """Rows in an order: steady, in other shares, drifting at once or by degrees, or from other domains in turn."""
    rows, numbers = task.rest.sample(min(len(task.rest), 1200), random_state=rng), measurements(task.rest)
    kind = rng.choice(["same", "prior", "drift", "drift"] if numbers else ["same", "prior"])
    if task.others and rng.random() < 0.75:
        kind, rows = "domain", pd.concat([other.table.head(rng.integers(300, 800)) for other in task.others])
    elif kind == "prior":
        rows = pd.concat([rows.head(rng.integers(300)), skewed(task.rest, rng), skewed(task.rest, rng)])
    elif kind == "drift":
        time = np.linspace(0, 1, len(rows))[:, None]
        way = time if rng.random() < 0.5 else time > rng.uniform(0, 0.6)
        before, after = (table[numbers].astype(float) for table in (rows, drifted(rows, task.rest, rng).table))
        rows = pd.concat([rows.drop(columns=numbers), before + way * (after - before)], axis=1)[rows.columns]
    if rng.random() < 0.15:  # the classes come in runs
        codes = pd.factorize(rows["label"])[0]
        spells = rng.random((codes.max() + 1, 4))[codes, np.arange(len(rows)) * 4 // len(rows)]
        kind, rows = "runs", rows.iloc[np.argsort(spells + np.arange(len(rows)) * 4 // len(rows), kind="stable")]
    return Field(kind, rows.head(1600))


def with_another_rule(field: Field, rng: Generator) -> Field:
    """The same rows under other labels, everywhere or on one side of a cut. Only answers can show that."""
    table, numbers = field.table, measurements(field.table)
    codes, classes = pd.factorize(table["label"])
    ranks = table[rng.choice(numbers)].rank(pct=True).fillna(0.5).to_numpy() if numbers else rng.random(len(table))
    others = [
        classes[(codes + 1) % len(classes)],
        classes[(ranks * len(classes)).astype(int) % len(classes)],
        classes[rng.choice(len(classes), len(table), p=rng.dirichlet(np.full(len(classes), 0.7)))],
    ]
    changed = ranks <= rng.choice([0.25, 0.5, 1, 1])
    return Field("rule", table.assign(label=np.where(changed, others[rng.integers(len(others))], table["label"])))


def with_dead_columns(rows: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """Some columns are empty, stuck or shuffled, in all the rows or in some."""
    columns, rows = features(rows).columns, rows.copy()
    dead, way = rng.random(len(rows)) < rng.choice([0.3, 1, 1]), rng.integers(3)
    for name in rng.permutation(columns)[: 1 + int(rng.random() ** 2 * len(columns) * 0.7)]:
        column = rows[name]
        rows[name] = column.mask(dead, [np.nan, column.iloc[0], rng.permutation(column.to_numpy())][way])
    return rows


def _populations(table: pd.DataFrame, rng: Generator, *, grouped: bool) -> tuple[pd.DataFrame, list[Field]]:
    """The rows that labels may come from, and other populations."""
    sizes, numbers, way = table["domain"].value_counts(), measurements(table), rng.random()
    large = rng.permutation(sizes.index[sizes >= 60])
    if grouped or (len(large) > 1 and way < 0.6):
        n_own = rng.integers(1 + grouped, min(len(large), 8)) if grouped or rng.random() < 0.25 else 1
        others = [Field("domain", table[table["domain"] == name]) for name in large[n_own:][: 3 + 2 * grouped]]
        return table[table["domain"].isin(large[:n_own])], others
    if way < 0.72 or not numbers or table.shape[1] < 5 or has_items(table):
        return table, []
    ranks = table[rng.choice(numbers, rng.choice([1, 1, 1, 3]))].rank(pct=True).fillna(0.5)
    place = ranks.to_numpy() @ rng.choice([-1, 1], ranks.shape[1]) + rng.normal(size=len(table)) * rng.uniform(0, 0.25)
    lower = place < np.quantile(place, rng.uniform(0.35, 0.7))
    table = table.drop(columns=ranks.columns[0]) if rng.random() < 0.65 else table
    if rng.random() < 0.25:  # the field is one end of the labelled population
        own = rng.random(len(table)) < 0.5
        return table[own], [Field("end", table[~own & ~lower])]
    return table[lower], [Field("cut", table[~lower])]


def _with_a_rare_class(table: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    counts = table["label"].value_counts()
    rare = table["label"] == rng.choice(counts.index[1:] if len(counts) > 1 else counts.index)
    kept = np.exp(rng.uniform(np.log(0.015), np.log(0.1))) * (~rare).sum()
    return table[~rare | (rare.cumsum() <= kept)].sample(frac=1, random_state=rng)


def _labelled(source: pd.DataFrame, rng: Generator, *, rare: bool, spared: bool) -> pd.DataFrame:
    """So many of each class, or a random sample. Where there is no other population, half is spared for the field."""
    room = source.head(len(source) // 2 if spared or rng.random() < 0.3 else len(source))
    if not rare and rng.random() < 0.4:
        each = rng.choice([1, 2, 3, 4, 5, 8, 10, 15, 25, 60, 200], p=np.array([2, 3, 6, 3, 7, 6, 5, 6, 4, 2, 1]) / 45)
        return (room if each > 15 else source).groupby("label").head(each).head(1500)
    low, high = (200, 2500) if rare else (800, 3500) if rng.random() < 0.08 else (25, 800)
    return room.head(round(np.exp(rng.uniform(np.log(low), np.log(high)))))
