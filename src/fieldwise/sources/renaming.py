"""Tell from the labelled rows whether a class has been renamed, or merged into another."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any

from fieldwise.core.inputs.cells import typed_key
from fieldwise.errors import InputError

Labels = Iterable[tuple[Hashable, Any]]
"""Labelled rows, each as a key that it keeps from file to file, and its class."""

_MOST = 0.8
_ENOUGH_ROWS = 3  # fewer rows that join another class may just have been corrected


def find_renames(before: Labels, after: Labels, in_use: Collection[Any], given: Mapping[Any, Any]) -> dict[Any, Any]:
    """The new name of each class that has one. Where the rows cannot tell for a class `in_use`, it must be `given`.

    >>> find_renames([(1, "a"), (2, "b")], [(1, "apple"), (2, "b")], ["a", "b"], {})
    {'a': 'apple'}
    """
    was, now = _classes_by_key(before), _classes_by_key(after)
    old_names, names = (set().union(*each.values()) for each in (was, now))
    spelled, doubts = {typed_key(name): name for name in names}, {}
    renames = {old: spelled[typed_key(old)] for old in {*old_names, *in_use} - names if typed_key(old) in spelled}
    for old in sorted(old_names):
        found = Counter(min(now[key]) for key, own in was.items() if own == {old} and len(now.get(key, ())) == 1)
        new, count = (found.most_common(1) or [(old, 0)])[0]
        is_gone, moved = (
            typed_key(old) not in spelled,
            typed_key(new) != typed_key(old) and count >= _MOST * found.total(),
        )
        if is_gone and moved and (count >= _ENOUGH_ROWS or new not in old_names):
            renames[old] = new
        elif is_gone or (moved and count >= _ENOUGH_ROWS):
            doubts[old] = new if moved else None
    unexplained = sorted(names - old_names - {*renames.values(), *given.values()})
    for old, new in doubts.items():
        if old in in_use and old not in given and (new is not None or unexplained):
            raise _question(old, unexplained[0] if new is None else new)
    if kept := [old for old, new in given.items() if old in names and new not in names]:
        raise InputError(
            f"The labelled rows still have the class {kept[0]!r}. Rename it there, and its answers follow."
        )
    return {old: new for old, new in (renames | dict(given)).items() if old != new}


def _classes_by_key(labels: Labels) -> dict[Hashable, set[Any]]:
    classes = defaultdict(set)
    for key, name in labels:
        classes[key].add(name)
    return dict(classes)


def _question(old: Any, new: Any) -> InputError:
    yes, no = (shlex.quote(f"{old}={name}") for name in (new, old))
    return InputError(
        f"The labels have changed. Do the earlier answers {old!r} now mean {new!r}? Pass --rename {yes} if so, or "
        f"--rename {no} if they stay. In Python, that is rename={{{old!r}: {new!r}}}."
    )
