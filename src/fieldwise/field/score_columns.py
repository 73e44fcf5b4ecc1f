"""Read any model's scores as probabilities, and work out which class each column is for."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit, logit, softmax

from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.cells import category_key
from fieldwise.core.labels import class_codes, read_classes, read_labels
from fieldwise.errors import InputError

_ROUNDING = 0.02


@dataclass(frozen=True)
class Scores:
    """Probabilities in class order. The highest in a row is the model's own decision."""

    classes: Array
    held_out: Array
    codes: Array
    field: Array
    reading: str
    """How the scores were understood, as a sentence."""

    @classmethod
    def read(cls, held_out: Any, labels: Any, field: Any, classes: Any, threshold: float | None) -> "Scores":
        names, held = _matrix(held_out, None, "held-out")
        labels, known = read_labels(labels, None, len(held))
        seen, held = read_classes(labels), held[known]
        field = _matrix(field, names, "field")[1]
        if field.shape[1] != held.shape[1]:
            raise InputError(f"The held-out rows have {held.shape[1]} score columns, but the field {field.shape[1]}.")
        if threshold is None:
            _refuse_strays(held, "held-out")
            _refuse_strays(field, "field")
        bounded = _same_kind(held, field)
        if held.shape[1] == 1:
            held, field = held[:, 0], field[:, 0]
            positive = _positive_class(held, class_codes(labels, seen), seen, classes)
            threshold = _threshold(np.r_[held, field], bounded, threshold)
            held, field = _two_sides(held, field, bounded, threshold, positive)
            columns, reading = seen, f"A score over {threshold:g} was read as the decision {seen.tolist()[positive]!r}."
        else:
            if threshold is not None:
                raise InputError("A threshold goes with a single score column, but there are several.")
            columns = _column_classes(names, held.shape[1], seen, classes)
            held, field = (normalise(s) if bounded else softmax(s, axis=1) for s in (held, field))
            reading = f"The scores were read as {'probabilities' if bounded else 'logits'}."
        order = np.argsort(columns, kind="stable")
        codes = class_codes(labels, columns[order])
        if (codes < 0).any():
            raise InputError(f"No score column is for the held-out class {labels[codes < 0].tolist()[0]!r}.")
        _refuse_wrong_order(held[:, order], codes, columns[order])
        return cls(columns[order], held[:, order], codes, field[:, order], reading)


def named_columns(names: Sequence[str], classes: Sequence[Any]) -> list[dict[str, Any]]:
    """Every way in which columns are named after all these classes, as a class for each column.

    Other columns that are named in the same way are included, since a class may have no labelled row.

    >>> named_columns(["id", "P(Cat)", "P(Dog)", "P(Owl)"], ["cat", "dog"])
    [{'P(Cat)': 'cat', 'P(Dog)': 'dog', 'P(Owl)': 'Owl'}]
    """
    known = {class_key(name): name for name in classes}
    texts = {name: unicodedata.normalize("NFC", name) for name in names}
    longest = max(known, key=len)
    affixes = {
        (text[:start], text[start + length :])
        for text in texts.values()
        for length in {len(longest), len(str(known[longest]))}
        for start in range(len(text))
        if (part := text[start : start + length]) == part.strip(" _") and class_key(part) == longest
    }
    ways = []
    for prefix, suffix in sorted(affixes | {("", "")}):
        stems = {
            name: text[len(prefix) : len(text) - len(suffix)]
            for name, text in texts.items()
            if text.startswith(prefix) and text.endswith(suffix) and len(text) > len(prefix + suffix)
        }
        if set(known) <= set(map(class_key, stems.values())):
            ways.append({name: known.get(class_key(stem), stem) for name, stem in stems.items()})
    chosen = {frozenset(name for name in way if way[name] in known.values()): way for way in ways}
    return list(chosen.values())


def class_key(name: Any) -> str:
    """What a class shares with its spelling in a column's name, where a space often becomes an underscore."""
    return category_key(str(name).replace("_", " "))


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
    if (gaps := np.isnan(matrix).any(axis=1)).any():
        raise InputError(f"Row {gaps.argmax()} of the {whose} scores has a gap. Leave out rows that were not scored.")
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


def _positive_class(scores: Array, codes: Array, seen: Array, given: Any) -> int:
    """The position of the class that a single score speaks for."""
    if len(seen) != 2:
        raise InputError(f"One score column serves two classes, but there are {len(seen)}. Give one a class.")
    if given is not None:
        name = np.atleast_1d(np.asarray(given))[-1:]
        if (position := int(class_codes(name, seen)[0])) < 0:
            raise InputError(f"The score is said to be for {name.tolist()[0]!r}, which no held-out row has as label.")
        return position
    ranks = np.unique(scores, return_inverse=True)[1]
    evidence = np.sqrt(len(codes)) * np.corrcoef(ranks, codes)[0, 1] if ranks.any() else 0.0
    if abs(evidence) > 2:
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


def _two_sides(held: Array, field: Array, bounded: bool, threshold: float, positive: int) -> list[Array]:
    """One score as two probabilities that are equal at the threshold. Its scale is left to the calibration."""
    if bounded:
        odds = [logit(np.clip(scores, 0, 1)) - logit(threshold) for scores in (held, field)]
    else:
        odds = [(scores - threshold) / (np.median(np.abs(held - threshold)) / 2 or 1.0) for scores in (held, field)]
    odds = [np.where(side == 0, -1e-9, side) * (1 if positive else -1) for side in odds]
    return [expit(np.column_stack([-side, side])) for side in odds]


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
