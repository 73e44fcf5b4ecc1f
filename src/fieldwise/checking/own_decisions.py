"""Find the column of an export that holds the model's own decisions, and never one that holds true labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from fieldwise.checking.names import names_class, names_decisions, rules_out_decisions
from fieldwise.checking.rules import Cut, explained, is_confidence
from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.inputs.cells import as_number, category_key, distinct_cells, is_missing
from fieldwise.core.inputs.labels import class_codes, read_labels
from fieldwise.errors import InputError

_FOLLOWS = 0.9  # how far the scores must explain a column that could be decisions
_CLOSE = 0.05  # a cut leaves a narrower gap in the scores than this, unlike a feature that rules the model
_NAME_IT = "Name the model's decisions with --decision COL or decisions=, or pass '' for none."


@dataclass(frozen=True)
class DecisionColumn:
    """The cells of a column that may hold decisions. It may be missing on either side."""

    name: str
    held_out: Array | None
    field: Array | None
    stated: bool = False
    """Whether the user has said that it does."""


@dataclass(frozen=True)
class OwnDecisions:
    """A column of decisions, as positions in `classes`."""

    column: DecisionColumn
    classes: Array
    """Those of the scores. With a single score for many classes, also any other that is decided."""
    codes: Array
    """For the held-out rows and then the field's, as far as they have the column."""
    scores: Array
    """For the same rows."""
    labels: Array
    """Those of the held-out rows among them."""
    recoded: dict[str, Any]
    """Each value's class, if the column has names of its own for them."""

    @property
    def are_labels(self) -> bool:
        return len(self.labels) > 0 and np.array_equal(self.codes[: len(self.labels)], self.labels)

    @cached_property
    def with_confidence(self) -> bool:
        """Whether the one score is that of the decided class."""
        if self.scores.shape[1] > 1:
            return False
        return len(self.classes) > 2 or is_confidence(self.scores[:, 0], self.codes, self.labels)

    @property
    def are_highest_scores(self) -> bool:
        """Whether the scores alone would be read as these decisions."""
        if self.scores.shape[1] > 1:
            return np.array_equal(self.scores.argmax(axis=1), self.codes)
        high = self.scores[:, 0] > (0.5 if self.scores.min() >= 0 else 0)
        return len(self.classes) == 2 and not np.ptp(high ^ self.codes)

    def __str__(self) -> str:
        recoded = "".join(f", {value!r} as {name!r}" for value, name in list(self.recoded.items())[:8])
        return f"The model's decisions were read from {self.column.name!r}{recoded}."


def could_be_decisions(name: str, cells: Array, classes: Array) -> bool:
    """Whether a column holds classes, or has the name of decisions and no fractions."""
    values = [cell for cell in distinct_cells(cells)[0] if not is_missing(cell)]
    keys, known = set(map(category_key, values)), set(map(category_key, classes))
    if not values or rules_out_decisions(name):
        return False
    if not (names_decisions(name) or names_class(name)):
        return len(keys) > 1 and keys <= known
    return not any((as_number(key) or 0) % 1 > 0 for key in keys - known)


def find_decisions(
    columns: Sequence[DecisionColumn], held_out: Array, field: Array, labels: Array, classes: Array
) -> OwnDecisions | None:
    """The column that was stated, or that name and content show to be the decisions. One in doubt is an error.

    The scores are probabilities in the order of `classes`, or a single column. `labels` are positions in `classes`.
    """
    read = [own for column in columns if (own := _read(column, held_out, field, labels, classes))]
    judged = [(own, _holds_decisions(own)) for own in read]
    sure, doubtful = ([own for own, answer in judged if answer == kind] for kind in ("yes", "maybe"))
    named = [own for own in sure if names_decisions(own.column.name)]
    sure, rivals = named or sure, named or [*sure, *(own for own in doubtful if not own.are_labels)]
    if rivals := [own for own in rivals if sure and not np.array_equal(own.codes, sure[0].codes)]:
        raise InputError(f"Both {sure[0].column.name!r} and {rivals[0].column.name!r} look like decisions. {_NAME_IT}")
    if sure:
        return _complete(sure[0])
    if doubtful := [own for own in doubtful if not own.are_highest_scores]:
        raise InputError(f"Does the column {doubtful[0].column.name!r} hold the model's decisions? {_NAME_IT}")
    return None


def _holds_decisions(own: OwnDecisions) -> str:
    """Whether a column is the model's decisions: yes, maybe or no."""
    name, named = own.column.name, names_decisions(own.column.name)
    if own.column.stated:
        if own.are_labels and not own.with_confidence and explained(own.scores, own.codes) < _FOLLOWS:
            raise InputError(f"{name!r} repeats the true labels and does not follow from the scores. {_NAME_IT}")
        return "yes"
    if not named and (own.are_labels or not len(own.labels)):
        return "maybe" if own.are_labels and names_class(name) and own.with_confidence else "no"
    if own.with_confidence:  # the scores cannot bear out any column
        return "yes" if (named or names_class(name)) and not own.are_labels else "maybe"
    follows = explained(own.scores, own.codes)
    if named:
        may_be_labels = own.are_labels or not len(own.labels)
        return "yes" if follows >= (1 if may_be_labels else _FOLLOWS) else "maybe"
    if follows == 1 and np.ptp(own.codes) and len(own.classes) == 2:
        return "yes" if Cut.fit(own.scores[:, -1], own.codes).gap < _CLOSE else "maybe"
    return "maybe" if follows >= _FOLLOWS else "no"


def _complete(own: OwnDecisions) -> OwnDecisions | None:
    """Refuse decisions that are missing where they are needed."""
    column = own.column
    if column.field is None:
        if own.are_highest_scores and not column.stated:
            return None
        raise InputError(f"The field lacks {column.name!r}, the model's decisions. Export that column for it too.")
    if column.held_out is None and own.with_confidence:
        raise InputError(f"The held-out rows lack {column.name!r}, the decisions that their scores are for. Add it.")
    return own


def _read(column: DecisionColumn, held_out: Array, field: Array, labels: Array, classes: Array) -> OwnDecisions | None:
    """The column as classes, or None if it holds something else."""
    sides = [side for side in [(column.held_out, held_out), (column.field, field)] if side[0] is not None]
    cells, scores = (np.concatenate(parts) for parts in zip(*sides, strict=True))
    values, filled = read_labels(cells, None)
    if not filled.any() and not column.stated:
        return None
    labels = labels[: 0 if column.held_out is None else None]
    codes = np.full(len(cells), -1)
    codes[filled] = class_codes(values, classes)
    recoded = _recoding(values, codes, labels, classes) if filled.all() and (codes < 0).any() else {}
    if recoded:
        codes = class_codes(np.array([recoded[value] for value in values.astype(str)]), classes)
    elif (codes < 0).any():
        mostly = np.mean(codes >= 0) > 0.5
        if mostly and filled.all() and scores.shape[1] == 1 and len(classes) > 2:
            wider = np.unique(np.r_[classes, values[codes < 0]])
            return _read(column, held_out, field, class_codes(classes, wider)[labels], wider)
        partly = mostly or ((codes >= 0).any() and len(np.unique(values)) <= 2 * len(classes))
        if not (column.stated or (partly and names_decisions(column.name))):
            return None
        stray = cells[codes < 0].tolist()[0]
        problem = "a missing value" if is_missing(stray) else f"{stray!r}, which is no class"
        raise InputError(f"The decisions in {column.name!r} have {problem}. Mend it, or remove its rows. {_NAME_IT}")
    return OwnDecisions(column, classes, codes, scores, labels, recoded)


def _recoding(values: Array, codes: Array, labels: Array, classes: Array) -> dict[str, Any]:
    """The class of each value such as `LABEL_0`, if the held-out labels clearly show it."""
    names, positions = np.unique(values.astype(str), return_inverse=True)
    if not len(labels) or not 1 < len(names) <= len(classes):
        return {}
    counts = one_hot(positions[: len(labels)], len(names)).T @ one_hot(labels, len(classes))
    if not counts.any(axis=1).all() or scipy.stats.chi2_contingency(counts[:, counts.any(axis=0)]).pvalue > 1e-3:
        return {}
    matched = scipy.optimize.linear_sum_assignment(normalise(counts.T).T, maximize=True)
    if counts[matched].sum() <= 2 * np.sum(codes[: len(labels)] == labels):
        return {}
    return dict(zip(names.tolist(), classes[matched[1]].tolist(), strict=True))
