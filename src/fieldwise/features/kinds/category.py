"""Columns of names and codes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import lgamma, log
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import (
    MISSING_AMONG_WORDS,
    category_key,
    is_missing,
    spelling,
    typed_key,
    without_slips,
)
from fieldwise.features.column import Column

UNKNOWN = -1.0  # the code of a category that no labelled row has
_NUMERIC = re.compile(r"[-+]?[\d.,]*\d")
_CLEARLY = log(10)


@dataclass(frozen=True)
class Category:
    """Each cell is read as its category's position. Case and slips matter only where categories differ by them."""

    name: ClassVar[str] = "category"
    width: ClassVar[int] = 1
    categories: tuple[Any, ...]
    gaps: tuple[str, ...] = MISSING_AMONG_WORDS
    """The words that mean "no value"."""

    @staticmethod
    def suits(column: Column) -> bool:
        return True

    @classmethod
    def learn(cls, column: Column, labels: Array | None) -> "Category":
        cells, positions = column.distinct
        categories = []
        for _, places in sorted(_places_by_key(cells).items()):
            spellings = defaultdict(list)
            for place in places:
                spellings[spelling(cells[place])].append(place)
            apart = len(spellings) > 1 and labels is not None and _differ(labels, positions, list(spellings.values()))
            categories += [cells[each[0]] for each in (spellings.values() if apart else [places])]
        return cls(tuple(cell if isinstance(cell, str | int | float) else str(cell) for cell in categories))

    def notes(self, column: Column) -> tuple[str, ...]:
        """A sentence on the spellings that were merged."""
        cells, merged = column.distinct[0], defaultdict(set)
        for places in _places_by_key(cells).values():
            for place in places if len(places) > 1 else []:
                merged[self._code(cells[place])].add(str(cells[place]).strip())
        merges = [" = ".join(map(repr, sorted(texts)[:4])) for texts in merged.values() if len(texts) > 1]
        more = f", and {len(merges) - 3:,} more" if len(merges) > 3 else ""
        return (
            (f"Spellings in {column.name!r} taken as one category: {', '.join(merges[:3])}{more}.",) if merges else ()
        )

    def read(self, column: Column) -> Array:
        cells, positions = column.distinct
        self._refuse_numbers(column, [type(cell) in (int, float) and cell == cell for cell in cells])
        return np.array(list(map(self._code, cells)), np.float64)[positions]

    def value(self, cell: Any) -> float | None:
        """What `read` makes of a cell, or None if it may be a mistake or is of an unusual type."""
        if isinstance(cell, str):
            return self._exact[cell] if cell in self._exact else self._code(cell)
        is_code = isinstance(cell, int | float | np.integer | np.bool_) and not self._are_words
        return self._code(cell) if is_code or is_missing(cell) else None

    def convert(self, column: Column) -> Any:
        """A file has no types, so only a whole column of numbers is taken for a mistake."""
        cells, positions = column.distinct
        nothing = {word for word in MISSING_AMONG_WORDS if word not in self._codes}
        texts = [None if category_key(cell) in nothing else cell for cell in cells]
        converted = pa.array(texts, pa.string()).take(positions)
        if len(converted) > converted.null_count + 1 and all(map(_NUMERIC.fullmatch, filter(None, texts))):
            self._refuse_numbers(column, [text is not None for text in texts])
        return converted

    def _code(self, cell: Any) -> float:
        text = "" if is_missing(cell) else spelling(cell)
        codes = self._codes.get(text.casefold())
        if codes is None:
            if not text or text.casefold() in self.gaps:
                return np.nan
            codes = self._codes_without_slips.get((text := without_slips(text)).casefold(), {})
        return next(iter(codes.values())) if len(codes) == 1 else codes.get(text, UNKNOWN)

    @cached_property
    def _codes(self) -> dict[str, dict[str, int]]:
        return _codes_by_key(map(spelling, self.categories))

    @cached_property
    def _codes_without_slips(self) -> dict[str, dict[str, int]]:
        return _codes_by_key(map(without_slips, self.categories))

    @cached_property
    def _exact(self) -> dict[str, float]:
        return {name: self._code(name) for name in self.categories if isinstance(name, str)}

    @cached_property
    def _are_words(self) -> bool:
        return all(isinstance(name, str) and not re.search(r"\d", name) for name in self.categories)

    def _refuse_numbers(self, column: Column, numeric: list[bool]) -> None:
        if any(numeric) and self._are_words:
            cells, positions = column.distinct
            row = int(np.array(numeric)[positions].argmax())
            raise column.error(
                row,
                f"holds numbers such as {cells[positions[row]]!r}, but the labelled rows have text there, "
                f"such as {self.categories[0]!r}. Write it the same way in both.",
            )


def _codes_by_key(spellings: Iterable[str]) -> dict[str, dict[str, int]]:
    """For each key, the code of each of its spellings."""
    codes: dict[str, dict[str, int]] = {}
    for code, text in enumerate(spellings):
        codes.setdefault(text.casefold(), {}).setdefault(text, code)
    return codes


def _places_by_key(cells: list[Any]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for place, cell in sorted(enumerate(cells), key=lambda pair: str(pair[1])):
        if not is_missing(cell) and category_key(cell) not in MISSING_AMONG_WORDS:
            places[typed_key(cell)].append(place)
    return places


def _differ(labels: Array, positions: Array, spellings: list[list[int]]) -> bool:
    """Whether the labels are ten times likelier if each spelling has class shares of its own: a Bayes factor."""
    counts = np.array([np.bincount(labels[np.isin(positions, each)], minlength=labels.max() + 1) for each in spellings])
    counts = counts[:, counts.any(axis=0)]
    return sum(map(_log_evidence, counts)) - _log_evidence(counts.sum(axis=0)) > _CLEARLY


def _log_evidence(counts: Array) -> float:
    """The Dirichlet-multinomial likelihood, under a prior that is worth one row."""
    prior = 1 / len(counts)
    return sum(lgamma(count + prior) - lgamma(prior) for count in counts) - lgamma(counts.sum() + 1)
