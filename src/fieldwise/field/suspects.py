"""Rank the labels that the other rows contradict, by each label's probability from a model that never saw it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array, widened
from fieldwise.core.inputs.labels import class_codes
from fieldwise.core.inputs.partitions import in_memory
from fieldwise.core.keys import row_keys
from fieldwise.field.model import Model
from fieldwise.frozen.out_of_fold import held_out_everywhere

_FIRM_ODDS, _FIRM_ROWS = 9.0, 10  # fewer rows of a class do not show all the ways it can look
_LEAST_ROWS = 3  # of a class, or nothing is left to learn it from


@dataclass(frozen=True)
class Taught:
    """What the user calls the answered rows. Model files do not hold this."""

    names: dict[int, tuple[int, str]]
    """By a row's key, its position among all the rows that were taught, and its id."""
    rows: int = 0

    def adding(self, values: Array, ids: Any) -> "Taught":
        texts = [""] * len(values) if ids is None else map(str, in_memory(ids))
        named = dict(zip(row_keys(values).tolist(), enumerate(texts, self.rows), strict=True))
        return Taught(self.names | named, self.rows + len(values))


def suspect_labels(model: Model, taught: Taught) -> dict[str, Array]:
    training, answers = model.training, model.answers
    first, answered = class_codes(training.classes, model.classes), class_codes(answers.labels, model.classes)
    codes = np.r_[first[training.rows.codes[training.places]], answered]
    held_out = widened(held_out_everywhere(model.within_sources)[training.places], first, len(model.classes))
    proba = np.vstack([held_out, model.out_of_fold_proba(answers.values, answered)])
    names = [taught.names.get(key, (-1, "")) for key in answers.keys.tolist()]

    counts, likelier = np.bincount(codes, minlength=len(model.classes)), proba.argmax(axis=1)
    own, rival = proba[np.arange(len(codes)), codes], proba.max(axis=1)
    # The rows of a rare class are all unlikely, so being rare is not held against a label.
    firm = rival * np.minimum(counts[codes] / np.maximum(counts[likelier], 1), 1) >= _FIRM_ODDS * own
    columns = {
        "source": np.repeat(["labelled", "answer"], [len(held_out), len(answers)]),
        "row": np.r_[training.numbers, np.array([row for row, _ in names], np.int64)],
        "id": np.array([""] * len(held_out) + [id for _, id in names], dtype=object),
        "label": model.classes[codes],
        "probability": own,
        "likelier": model.classes[likelier],
        "its_probability": rival,
        "firm": firm & (counts[codes] >= _FIRM_ROWS),
    }
    listed = np.flatnonzero((rival > own) & (counts[codes] >= _LEAST_ROWS))
    return {name: cells[listed[np.argsort(own[listed], kind="stable")]] for name, cells in columns.items()}
