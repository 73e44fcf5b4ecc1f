"""Read what `fit` was given, where guesses or the classes' names stand in for labels."""

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.labels import class_codes, group_codes, read_classes, read_labels
from fieldwise.core.inputs.options import read_priors, read_weights
from fieldwise.core.inputs.partitions import in_memory, is_partitioned, partition_sizes, sample_positions, take_rows
from fieldwise.core.inputs.settings import read_seed
from fieldwise.errors import InputError
from fieldwise.features.columns import Columns, as_table, columns_of
from fieldwise.features.kinds.text import Text
from fieldwise.frozen.experts.class_names import class_texts
from fieldwise.frozen.labelled import Labelled
from fieldwise.frozen.training import Training
from fieldwise.guesses.columns import Replies, find_guesses, guess_kinds
from fieldwise.teaching.answers import as_classes

GUESS_SAMPLE = 4000
NAMES_CANNOT_START = (
    "Class names alone can start only a job on texts, and must be words or have descriptions. "
    "Label a few rows of each class."
)


def read_descriptions(given: Any) -> dict[Any, str]:
    """From a mapping of classes to descriptions, or a list of classes."""
    if given is None:
        return {}
    if isinstance(given, str) or not hasattr(given, "__iter__"):
        raise InputError("`descriptions` must map classes to texts, as in {'refund': 'wants the money back'}.")
    pairs = given.items() if hasattr(given, "items") else ((name, "") for name in given)
    return {np.array(name).item(): text.strip() if isinstance(text, str) else "" for name, text in pairs}


def guess_settings(columns: Columns, descriptions: Any) -> dict[str, Any]:
    """The two options as a file can hold them."""
    guesses = {name: columns.kind_of(name).confidence for name in columns.guesses}
    return {"guesses": guesses or None, "descriptions": read_descriptions(descriptions) or None}


def names_can_start(kinds: Any, descriptions: Mapping[Any, str]) -> bool:
    """Whether there is a column of texts, and words to compare them with."""
    worded = sum(map(bool, class_texts(list(descriptions), descriptions)))
    return worded > max(1, len(descriptions) / 2) and any(isinstance(kind, Text) for kind in kinds)


def read_guessed(
    X: Any, y: Any, sample_weight: Any, groups: Any, options: Mapping[str, Any]
) -> tuple[Training, Array | None] | None:
    """As `Training.read`, though there may be no labelled row. None if the labels alone are to teach."""
    descriptions, guesses = read_descriptions(options["descriptions"]), options["guesses"]
    has_guesses = guesses is not None and (not isinstance(guesses, Sized) or len(guesses) > 0)
    if not has_guesses and not descriptions:
        return None
    if has_guesses and options["estimator"] is not None:
        raise InputError("`guesses` cannot go with an estimator of your own. Give its predictions as one more guess.")
    sizes, seed = partition_sizes(table := X if is_partitioned(X) else as_table(X)), read_seed(options["random_state"])
    none = np.empty(0), np.zeros(sum(sizes), bool)
    labels, known = none if y is None else read_labels(in_memory(y), options["unlabelled"], sum(sizes))
    weights = read_weights(in_memory(sample_weight), len(known))
    counted, others = np.flatnonzero(known & (weights > 0)), np.flatnonzero(~known & (weights > 0))
    labels, others = labels[weights[known] > 0], others[sample_positions(len(others), GUESS_SAMPLE, seed)]
    classes = _with(labels, list(descriptions))
    if not has_guesses and (options["estimator"] is not None or len(classes) == len(np.unique(labels))):
        return None

    rows = take_rows(table, np.r_[counted, others], sizes)
    columns, classes = _columns(rows, labels, classes, guesses if has_guesses else (), list(descriptions), options)
    if not has_guesses and not names_can_start(columns.kinds, descriptions):
        if not len(labels):
            raise InputError(NAMES_CANNOT_START)
        return None
    values, field = np.split(columns.read(rows), [len(counted)])
    codes, weights = class_codes(labels, classes), np.where(columns.unreadable(values), 0, weights[counted])
    labelled = Labelled.gather(values, codes, weights, group_codes(groups, len(known), counted), len(classes), seed)
    places = labelled.places_of(values[weights > 0], codes[weights > 0])
    shares = read_priors(options["priors"], classes)
    training = Training(columns, classes, labelled, shares, seed, counted[weights > 0], places)
    return training, field if len(field) else None


def _columns(
    rows: Any, labels: Array, classes: Array, stated: Any, described: list[Any], options: Mapping[str, Any]
) -> tuple[Columns, Array]:
    """The features are typed on all the rows, and without labels. Unless the classes were listed, replies add some."""
    given = columns_of(rows)
    guesses = find_guesses(stated, list(given))
    replies = Replies([given[name] for name in guesses])
    is_full_list = len(described) > 1 and (class_codes(labels, np.array(described)) >= 0).all()
    if not is_full_list:
        classes = _with(classes, replies.classes(labels if len(labels) else classes))
    if len(classes) < 2:
        raise InputError("The guesses and labels name fewer than two classes. Check the column, or list the classes.")
    kinds = guess_kinds(guesses, [*classes.tolist(), *replies.besides(classes.tolist())])
    said = [kinds[name].read(given[name]) for name in guesses]
    if np.isfinite(said).any() and not np.isin(said, np.arange(len(classes))).any():
        examples = ", ".join(repr(name) for name in replies.besides([])[:3])
        raise InputError(
            f"No guess names a class. They say {examples or 'other things'}, and not {classes[0].item()!r}."
        )
    return Columns.learn(rows, None, options["kinds"], options["encoder"], fixed=kinds), read_classes(classes)


def _with(labels: Array, names: list[Any]) -> Array:
    """The sorted classes of the labels and of these names, which take the labels' type and spelling."""
    if not names:
        return np.unique(labels)
    named = np.array(names)
    if named.dtype.kind == "f" and not (named % 1).any():  # whole numbers in a column with blanks
        named = named.astype(np.int64)
    return np.union1d(labels, as_classes(named, np.unique(labels))) if len(labels) else np.unique(named)
