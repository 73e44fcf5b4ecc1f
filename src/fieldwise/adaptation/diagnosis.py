"""What moved between the labelled rows and the field, and what was done about it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fieldwise.adaptation.correction import KEPT
from fieldwise.core.arrays import Array
from fieldwise.features.columns import Columns
from fieldwise.features.kinds.category import UNKNOWN
from fieldwise.forecasting.forecast import LEVEL
from fieldwise.frozen.experts.trained import is_trained
from fieldwise.frozen.pool import Frozen
from fieldwise.frozen.training import FIELD_SAMPLE

Moved = Literal["nothing", "shares", "population", "classes"]

SUMMARIES: dict[Moved, str] = {
    "nothing": "The field looks like the labelled rows.",
    "shares": "Each class looks as it did, but the classes are mixed in other shares.",
    "population": "The field is another population, and the rule that was learned seems to hold for it still.",
    "classes": "The classes themselves have moved: the same class now gives other values.",
}
_LIKELY: dict[Moved, str] = {
    "nothing": "Each class looks as it did, and their shares have probably not changed.",
    "shares": "Each class looks as it did, and the classes are probably mixed in other shares.",
    "population": "The field differs from the labelled rows. It is probably another population under the same rule.",
    "classes": "The field differs from the labelled rows, probably because the same class now gives other values.",
}
_SHARES_UNCLEAR = "Each class looks as it did. It is unclear whether their shares have changed."
_CHANGE_UNCLEAR = (
    "The field differs from the labelled rows, but it is unclear how: it may be another population under the same "
    "rule, or the same class may now give other values."
)
SURE, LIKELY = 0.85, 2 / 3
SHARES_STEP = "correct the class shares"
_NOTICEABLE = 0.1
_PLAIN_GAP = 0.01  # a share that moved by less is no news, whatever the ratio


@dataclass(frozen=True)
class Step:
    """A correction that was tried, and why it was kept or refused."""

    name: str
    kept: bool
    reason: str

    def __str__(self) -> str:
        return f"{'Kept' if self.kept else 'Refused'}: {self.name}. {self.reason}"


@dataclass(frozen=True)
class ColumnChange:
    """How one column differs in the field."""

    name: str
    is_text: bool
    change: float
    """From 0 to 1: the largest gap between the two cumulative distributions, or for text the share that differs."""
    labelled_typical: float | str | None
    field_typical: float | str | None
    """The median or the commonest category; None if the column is empty."""
    labelled_gaps: float
    field_gaps: float
    unknown: float
    """The share of field rows with a category that no labelled row has."""


@dataclass(frozen=True)
class Diagnosis:
    """What moved, what was done about it, and on what evidence."""

    moved: Moved
    explanations: dict[str, float]
    """The weight of each of the four explanations. They sum to one, and `moved` has the most."""
    steps: tuple[Step, ...]
    columns: tuple[ColumnChange, ...]
    """Every feature column, the most changed first."""
    dropped: tuple[str, ...]
    """Columns that the model was refitted without, because the field hardly has them."""
    labelled_shares: Array
    field_shares: Array
    unfamiliar: float
    """The share of field rows that are unlike anything labelled."""
    new_class_shares: tuple[float, ...] = ()
    """The share of the field in each cluster of unfamiliar rows. Each may be a class that has no label yet."""

    @property
    def summary(self) -> str:
        """One sentence that is no surer than the evidence."""
        if self.sureness >= LIKELY:
            return (SUMMARIES if self.sureness >= SURE else _LIKELY)[self.moved]
        return _SHARES_UNCLEAR if self.moved in ("nothing", "shares") else _CHANGE_UNCLEAR

    @property
    def sureness(self) -> float:
        return self.explanations[self.moved]

    def with_shares(self, shares: Array, intervals: Array) -> "Diagnosis":
        """The diagnosis to show beside these field shares: no sentence denies a change that the reader can see.

        That is a share which changed threefold, or twofold with an interval well clear of the labelled share. The test
        for new shares only decides whether to correct for them. A realignment, given `priors`, answers and an audit all
        move the shares without it.
        """
        before = self.labelled_shares
        clear = np.abs(before - before.clip(*intervals.T)) >= _PLAIN_GAP
        plain = np.maximum(shares, before) >= np.where(clear, 2, 3) * np.minimum(shares, before)
        gaps = np.abs(shares - before) * plain
        if gaps.max() < _PLAIN_GAP:
            return replace(self, field_shares=shares)
        most = gaps.argmax()
        seen = f"One class has {before[most]:.1%} of the labelled rows, and about {shares[most]:.1%} of the field."
        reasons = {True: seen, False: f"{seen} The decisions show that without this correction."}
        steps = (replace(step, reason=reasons[step.kept]) if step.name == SHARES_STEP else step for step in self.steps)
        unmoved = self.explanations["nothing"] + self.explanations["shares"]
        nothing = min(self.explanations["nothing"], (1 - LEVEL) * unmoved)
        return replace(
            self,
            moved="shares" if self.moved == "nothing" else self.moved,
            explanations=self.explanations | {"nothing": nothing, "shares": unmoved - nothing},
            steps=tuple(steps),
            field_shares=shares,
        )

    def __str__(self) -> str:
        return "\n".join([self.summary, *map(str, self.steps)])


def extent(weight: Array | float) -> str:
    """How far the decisions follow a correction that has this weight."""
    if weight <= KEPT:
        return "On balance, the signs are against it."
    return "The signs are for it." if weight >= 1 - KEPT else "The signs are mixed, so the decisions follow it in part."


def frozen_steps(frozen: Frozen) -> Iterator[Step]:
    """What was done about the frozen model itself."""
    if dropped := frozen.dropped:
        names = ", ".join(dropped[:5]) + (f" and {len(dropped) - 5} more" if len(dropped) > 5 else "")
        if is_trained(frozen.training.estimator):
            yield Step("hold the lost columns at typical values", True, f"The field hardly has {names}.")
        else:
            reason = f"The field hardly has {names}, and filling in would pass a guess off as a measurement."
            yield Step("refit without the lost columns", True, reason)
    if frozen.memorised:
        reason = "It does so well on them that it seems to have been trained on them. Other rows would tell more."
        yield Step("judge your model by the labelled rows", False, reason)


def column_changes(columns: Columns, labelled: Array, field: Array) -> tuple[ColumnChange, ...]:
    changes = list(map(_change, columns.names, columns.categories, labelled.T[columns.firsts], field.T[columns.firsts]))
    for name, vector in columns.vectors.items():
        keys = changes[j := columns.names.index(name)]
        change = max(_vector_change(labelled[:, vector], field[:, vector]), abs(keys.field_gaps - keys.labelled_gaps))
        changes[j] = replace(keys, change=change, labelled_typical="varied", field_typical="varied", unknown=0.0)
    return tuple(sorted(changes, key=lambda column: -column.change))


def _vector_change(labelled: Array, field: Array) -> float:
    """The distance between the mean vectors, less what chance gives, against the rows' spread. At most one."""
    before, after = (rows[~np.isnan(rows[:, 0])] for rows in (labelled, field))
    if min(len(before), len(after)) < 2:
        return 0.0
    spreads = np.array([rows.var(axis=0, ddof=1).sum() for rows in (before, after)])
    apart = np.sum((before.mean(axis=0) - after.mean(axis=0)) ** 2) - spreads @ [1 / len(before), 1 / len(after)]
    return float(np.sqrt(np.clip(apart / (spreads.mean() + 1e-12), 0, 1)))


def _change(name: str, categories: tuple[object, ...] | None, labelled: Array, field: Array) -> ColumnChange:
    before, after = (np.sort(cells[~np.isnan(cells)]) for cells in (labelled, field))
    gaps = 1 - len(before) / len(labelled), 1 - len(after) / len(field)
    change = 0.0
    if len(before) and len(after):
        levels = np.union1d(before, after)
        apart = before.searchsorted(levels, "right") / len(before) - after.searchsorted(levels, "right") / len(after)
        change = np.abs(apart).max() if categories is None else np.abs(np.diff(apart, prepend=0)).sum() / 2
    unknown = 0.0 if categories is None else float(np.mean(field == UNKNOWN))
    typical = _typical(before, categories), _typical(after, categories)
    return ColumnChange(
        name, categories is not None, float(max(change, abs(gaps[1] - gaps[0]))), *typical, *gaps, unknown
    )


def _typical(ordered: Array, categories: tuple[object, ...] | None) -> float | str | None:
    if categories is None:
        return float(ordered[len(ordered) // 2]) if len(ordered) else None
    known = ordered[ordered >= 0].astype(np.intp)
    return str(categories[np.bincount(known).argmax()]) if len(known) else None


def chance_change(n_labelled: int, n_field: int, n_columns: int) -> float:
    """The change that one of the columns may show, one time in ten, between two samples of the same population."""
    sampling = 1 / np.clip(n_labelled, 1, 5000) + 1 / min(n_field, FIELD_SAMPLE)
    return min(float(np.sqrt(sampling * np.log(20 * n_columns) / 2)), 1.0)


def has_moved(column: ColumnChange, chance: float) -> bool:
    """A column that is mostly empty is compared on few rows, and so differs more by chance."""
    filled = 1 - max(column.labelled_gaps, column.field_gaps)
    emptier = abs(column.labelled_gaps - column.field_gaps)
    return max(column.change * np.sqrt(filled), emptier) > max(chance, _NOTICEABLE)
