"""Each class's usual values in the columns that tell the classes apart, to set a row's cells against."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array, rank_shares
from fieldwise.core.inputs.cells import category_key
from fieldwise.report.wording import number

_MOST_COLUMNS = 12
_USUAL = 0.1, 0.9
_SCALE_ROWS = 1000
_FEW_VALUES = 5


@dataclass(frozen=True)
class NumberRanges:
    """Values are placed by their rank in the field, so that a long tail cannot squash the others."""

    scale: Array
    classes: dict[str, dict[str, Any]]

    @classmethod
    def of(cls, cells: pa.ChunkedArray, labels: Array, field: pa.ChunkedArray) -> "NumberRanges":
        values, scale = cells.to_numpy(), _scale(field)
        classes = {}
        for name in np.unique(labels[~np.isnan(values)]):
            ends = np.nanquantile(values[labels == name], _USUAL, method="nearest")
            low, high = np.searchsorted(scale, ends[0], "left"), np.searchsorted(scale, ends[1], "right")
            says = " to ".join(map(number, ends))
            classes[str(name)] = {"from": low / len(scale), "to": high / len(scale), "says": says}
        return cls(scale, classes)

    def against(self, value: Any) -> dict[str, Any]:
        is_blank = value is None or not np.isfinite(value)
        return {"at": None if is_blank else float(rank_shares(self.scale, value)), "classes": self.classes}


@dataclass(frozen=True)
class CategoryShares:
    counts: dict[str, Counter[str]]

    @classmethod
    def of(cls, cells: pa.ChunkedArray, labels: Array) -> "CategoryShares":
        keys = _keys(cells)
        return cls({str(name): Counter(keys[labels == name].tolist()) for name in np.unique(labels)})

    def against(self, value: Any) -> dict[str, Any]:
        """The share of each class that has this category."""
        shares = {name: counts[str(category_key(value))] / counts.total() for name, counts in self.counts.items()}
        return {"classes": {name: {"share": share, "says": f"{share:.0%}"} for name, share in shares.items()}}


def usual_values(
    features: pa.Table, labels: Array, field: pa.Table, names: Sequence[str]
) -> dict[str, NumberRanges | CategoryShares]:
    """For those of these columns that differ most between the classes, in their own order."""
    codes = np.unique(labels, return_inverse=True)[1]
    telling = set(sorted(names, key=lambda name: -_between_classes(features[name], codes))[:_MOST_COLUMNS])
    usual: dict[str, NumberRanges | CategoryShares] = {}
    for name in filter(telling.__contains__, names):
        if _is_measured(field[name]):
            usual[name] = NumberRanges.of(features[name], labels, field[name])
        else:
            usual[name] = CategoryShares.of(features[name], labels)
    return usual


def _is_measured(cells: pa.ChunkedArray) -> bool:
    """A range says little of numbers that take only a few values."""
    return bool(cells.type == "double") and len(np.unique(_scale(cells))) > _FEW_VALUES


def _between_classes(cells: pa.ChunkedArray, codes: Array) -> float:
    """The share of the variance that lies between the classes: of the ranks, or of a flag for each common category."""
    if cells.type == "double":
        parts = rank_shares(_scale(cells), cells.to_numpy())[None]
    else:
        keys = _keys(cells)
        parts = np.array([keys == key for key, _ in Counter(keys.tolist()).most_common(10)], float)
    parts = parts - parts.mean(axis=1, keepdims=True)
    between = sum((np.bincount(codes, part) ** 2 / np.bincount(codes)).sum() for part in parts)
    return float(between / ((parts**2).sum() + 1e-12))


def _scale(cells: pa.ChunkedArray) -> Array:
    values = cells.to_numpy()[:: 1 + len(cells) // _SCALE_ROWS]
    return np.sort(values[~np.isnan(values)]) if not np.isnan(values).all() else np.zeros(1)


def _keys(cells: pa.ChunkedArray) -> Array:
    return np.array([str(category_key(cell)) for cell in cells.to_pylist()])
