"""Read any model's scores as probabilities, and work out which class each column is for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit, logit, softmax

from fieldwise.checking.names import named_columns
from fieldwise.checking.own_decisions import DecisionColumn, OwnDecisions, find_decisions
from fieldwise.checking.rules import Cut, are_percentages, as_probability, rank_evidence
from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.inputs.cells import category_key
from fieldwise.core.inputs.labels import class_codes, read_classes, read_labels
from fieldwise.errors import InputError

_ROUNDING = 0.02


@dataclass(frozen=True)
class Scores:
    """Probabilities in class order, with the held-out rows' classes and the model's own decisions as positions."""

    classes: Array
    held_out: Array
    codes: Array
    field: Array
    own: Array
    """For the field."""
    own_held_out: Array | None
    """Only if they were exported."""
    reading: str
    """How the scores were understood, in sentences."""
    decision_column: str | None = None
    cut: float | None = None
    """For two classes, the second's probability at which the model's decision changes, if that is its own choice."""
    are_probabilities: bool = True
    """False if they were made from logits or a score on its own scale."""

    @classmethod
    def read(
        cls,
        held_out: Any,
        labels: Any,
        field: Any,
        classes: Any,
        threshold: float | None,
        others: Sequence[DecisionColumn],
    ) -> "Scores":
        """`others` are the columns beside the scores that may hold the model's decisions."""
        names, held = _matrix(held_out, None, "held-out")
        field = _matrix(field, names, "field")[1]
        labels, known = read_labels(labels, None, len(held))
        others = [_of_known_rows(column, known, len(field)) for column in others]
        held = held[known]
        if field.shape[1] != held.shape[1]:
            raise InputError(f"The held-out rows have {held.shape[1]} score columns, but the field {field.shape[1]}.")
        if threshold is None:
            _refuse_strays(held, "held-out")
            _refuse_strays(field, "field")
        elif held.shape[1] > 1:
            raise InputError("A threshold goes with a single score column, but there are several.")
        elif any(column.stated for column in others):
            raise InputError("Give the model's decisions or its threshold, not both.")
        if held.shape[1] == 1:
            return cls._of_one_column(held, labels, field, classes, threshold, others)
        columns = _column_classes(names, held.shape[1], read_classes(labels), classes)
        return cls._of_each_class(held, labels, field, columns, others)

    @classmethod
    def _of_each_class(
        cls, held: Array, labels: Array, field: Array, columns: Array, others: Sequence[DecisionColumn]
    ) -> "Scores":
        bounded, order = _same_kind(held, field), np.argsort(columns, kind="stable")
        held, field = ((normalise(s) if bounded else softmax(s, axis=1))[:, order] for s in (held, field))
        classes, codes = columns[order], class_codes(labels, columns[order])
        if (codes < 0).any():
            raise InputError(f"No score column is for the held-out class {labels[codes < 0].tolist()[0]!r}.")
        _refuse_wrong_order(held, codes, classes)
        reading = f"The scores were read as {'probabilities' if bounded else 'logits'}."
        scores = cls(classes, held, codes, field, field.argmax(axis=1), None, reading, are_probabilities=bounded)
        return scores._with(find_decisions(others, held, field, codes, classes))

    @classmethod
    def _of_one_column(
        cls,
        held: Array,
        labels: Array,
        field: Array,
        given: Any,
        threshold: float | None,
        others: Sequence[DecisionColumn],
    ) -> "Scores":
        classes, bounded = read_classes(labels), _same_kind(held, field)
        codes, both = class_codes(labels, classes), np.r_[held, field][:, 0]
        own = find_decisions(others, held, field, codes, classes) if threshold is None else None
        if own and own.with_confidence:
            held, field = np.split(_from_confidence(own), [len(held)])
            reading = "The score was read as the confidence in each decision."
            return cls(own.classes, held, own.labels, field, field.argmax(axis=1), None, reading)._with(own)
        if own and not bounded and are_percentages(both):
            both, bounded = both / 100, True
        cut = Cut.fit(own.scores[:, 0], own.codes) if own else None
        shown = cut.above if own and cut and np.ptp(own.codes) else None
        positive = _positive_class(both[: len(held)], codes, classes, given, shown)
        name = classes.tolist()[positive]
        if cut is None:
            centre = _threshold(both, bounded, threshold)
            reading = f"A score over {centre:g} was read as the decision {name!r}."
        else:
            centre = 0.0 if both.min() < 0 else cut.threshold
            reading = f"A high score was read as speaking for {name!r}."
        proba = _two_sides(both, len(held), bounded, centre, positive)
        held, field = np.split(proba, [len(held)])
        scores = cls(classes, held, codes, field, field.argmax(axis=1), None, reading, are_probabilities=bounded)
        if threshold is None or threshold == (0.5 if bounded else 0):
            return scores._with(own)
        own_held_out, decided = np.split(np.where(both > threshold, positive, 1 - positive), [len(held)])
        at = 0.5 if not bounded else threshold if positive else 1 - threshold
        return replace(scores, own=decided, own_held_out=own_held_out, cut=at)

    def _with(self, own: OwnDecisions | None) -> "Scores":
        if own is None:
            return self
        held_out, field = np.split(own.codes, [len(own.labels)])
        return replace(
            self,
            own=field,
            own_held_out=held_out if len(held_out) else None,
            reading=f"{own} {self.reading}",
            decision_column=own.column.name,
            cut=_shown_cut(np.r_[self.held_out[: len(held_out)], self.field], own.codes),
        )


def _shown_cut(proba: Array, decided: Array) -> float | None:
    """Where exported decisions between two classes cut the scores, if they do so cleanly and not at even odds."""
    if proba.shape[1] != 2 or not np.ptp(decided):
        return None
    cut = Cut.fit(proba[:, 1], decided)
    overruled = np.mean(decided != proba.argmax(axis=1))
    return cut.threshold if cut.above == 1 and cut.errors <= 0.001 * len(decided) and overruled > 0.01 else None


def _of_known_rows(column: DecisionColumn, known: Array, n_field: int) -> DecisionColumn:
    for cells, n_rows, whose in [(column.held_out, len(known), "held-out"), (column.field, n_field, "field")]:
        if cells is not None and cells.shape != (n_rows,):
            raise InputError(f"There are {n_rows} {whose} rows but {cells.size} decisions. Give one decision a row.")
    return column if column.held_out is None else replace(column, held_out=column.held_out[known])


def _from_confidence(own: OwnDecisions) -> Array:
    """The decided class gets the confidence. The others share the rest as they do that decision's held-out errors."""
    if (confidence := as_probability(own.scores[:, 0])) is None:
        raise InputError("The confidence is no probability, percentage or logit. Give it as one of these.")
    n_classes = len(own.classes)
    decided = one_hot(own.codes, n_classes)
    errors = (decided[: len(own.labels)].T @ one_hot(own.labels, n_classes) + 1) * (1 - np.eye(n_classes))
    return confidence[:, None] * decided + (1 - confidence[:, None]) * normalise(errors)[own.codes]


def _matrix(scores: Any, names: list[str] | None, whose: str) -> tuple[list[str] | None, Array]:
    """The scores as rows by columns. A frame's columns are matched to `names`, if there are any."""
    frame = nw.from_native(scores, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        present = [str(name) for name in frame.columns]
        names = names or present
        if missing := [name for name in names if name not in present]:
            raise InputError(f"The {whose} scores lack the column {missing[0]!r}.")
        scores = frame[:, [present.index(name) for name in names]].to_numpy()
    try:
        matrix = np.asarray(scores, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {whose} scores must be numbers, with no other columns among them.") from error
    if matrix.ndim not in (1, 2) or not matrix.size:
        raise InputError(f"The {whose} scores must have at least one row, and one column a class or a single column.")
    matrix = matrix.reshape(len(matrix), -1)
    if (unscored := np.isnan(matrix).any(axis=1)).any():
        raise InputError(f"Row {unscored.argmax()} of the {whose} scores has a missing value. Leave out unscored rows.")
    return names, np.clip(matrix, -1e100, 1e100)


def _refuse_strays(scores: Array, whose: str) -> None:
    """Refuse probabilities among which a few are none, such as -1 for "not scored". They would pass for logits."""
    stray = np.abs(scores - 0.5) > 0.5 + 1e-6
    if 0 < stray.any(axis=1).mean() <= 0.05:
        raise InputError(
            f"The {whose} scores look like probabilities, but one is {scores[stray][0]:g}. Mend it, or remove its row."
        )


def _same_kind(held: Array, field: Array) -> bool:
    """Whether the scores are probabilities, or votes with one total, rather than logits."""

    def bounded(scores: Array) -> bool:
        totals = scores.sum(axis=1)
        votes = scores.shape[1] > 1 and np.ptp(totals) <= _ROUNDING * totals.mean()
        return bool(scores.min() >= 0 and (scores.max() <= 1 + 1e-6 or votes))

    # A few logits may look like probabilities by chance.
    if bounded(held) != bounded(field) and (bounded(held) or field.size >= 30):
        raise InputError("One set of scores looks like probabilities and the other like logits. Give both in one form.")
    return bounded(held)


def _positive_class(scores: Array, codes: Array, seen: Array, given: Any, shown: int | None) -> int:
    """The position of the class that a single score speaks for: as given, or shown by decisions, or by labels."""
    if len(seen) != 2:
        raise InputError(
            f"One score column serves two classes, but there are {len(seen)}. "
            "Give one a class, or the model's decisions with --decision COL or decisions=."
        )
    if given is not None:
        name = np.atleast_1d(np.asarray(given))[-1:]
        if (position := int(class_codes(name, seen)[0])) < 0:
            raise InputError(f"The score is said to be for {name.tolist()[0]!r}, which no held-out row has as label.")
        return position
    if shown is not None:
        return shown
    if abs(evidence := rank_evidence(scores, codes)) > 2:
        return int(evidence > 0)
    if [category_key(name) for name in seen] in (["0", "1"], ["-1", "1"], ["false", "true"], ["no", "yes"]):
        return 1
    raise InputError(
        f"The held-out rows do not show whether a high score means {seen.tolist()[0]!r} or {seen.tolist()[1]!r}. "
        "Say which, with --score CLASS=COLUMN or classes=[CLASS]."
    )


def _threshold(scores: Array, bounded: bool, given: float | None) -> float:
    if given is None and not bounded and scores.min() >= 0:
        raise InputError("The score is no probability or logit. Give the threshold at which the model decides.")
    if given is not None and not (0 < given < 1 if bounded else np.isfinite(given)):
        raise InputError(f"The threshold {given:g} lies outside the range of the scores.")
    return (0.5 if bounded else 0.0) if given is None else given


def _two_sides(scores: Array, n_held_out: int, bounded: bool, threshold: float, positive: int) -> Array:
    """One score as two probabilities. One that is no probability gets even odds at the threshold, and a rough scale."""
    if bounded:
        odds = logit(np.minimum(scores, 1))
    else:
        odds = (scores - threshold) / (np.median(np.abs(scores[:n_held_out] - threshold)) / 2 or 1.0)
    odds = np.where(odds == 0, -1e-9, odds) * (1 if positive else -1)
    return expit(np.column_stack([-odds, odds]))


def _column_classes(names: list[str] | None, n_columns: int, seen: Array, given: Any) -> Array:
    """Each column's class: as given, or by its name, or else in sorted order as scikit-learn has them."""
    if given is None and names:
        ways = [way for way in named_columns(names, seen.tolist()) if len(way) == n_columns]
        given = [ways[0][name] for name in names] if ways else None
    columns = seen if given is None else np.array(list(given))
    if len(columns) != n_columns or len(set(map(category_key, columns))) != n_columns:
        raise InputError(
            f"There are {n_columns} score columns for {len(set(map(category_key, columns)))} classes. "
            "Give one column a class, and say whose each is with classes= or by its name."
        )
    return columns


def _refuse_wrong_order(held: Array, codes: Array, classes: Array) -> None:
    """Refuse columns that would do far better if they were given to other classes."""
    members = one_hot(codes, len(classes))
    found = normalise(members.T @ one_hot(held.argmax(axis=1), len(classes)))
    found -= found.mean(axis=0)
    found *= members.sum(axis=0)[:, None] > 0
    true, column = linear_sum_assignment(found, maximize=True)
    gains = found[true, column] - np.diag(found)
    clear = gains > 0.5 + 1.5 / np.sqrt(members.sum(axis=0) + 1e-9)
    if clear.sum() >= 2:
        first = int(gains.argmax())
        raise InputError(
            f"The scores taken for {classes.tolist()[column[first]]!r} seem to be those of "
            f"{classes.tolist()[first]!r}. Check which class each score column is for."
        )
