"""Keep the ledger's classes in step with the labelled rows, and with the user's own renames."""

from collections.abc import Collection, Mapping, Sequence
from itertools import groupby, islice
from operator import itemgetter

from fieldwise.answers.history import LABELS, OPTION
from fieldwise.answers.ledger import Ledger
from fieldwise.errors import InputError
from fieldwise.sources.renaming import find_renames

LABELLED, GIVEN = "some labelled rows", "renames given"
_ROWS_A_CLASS = 30


def follow_classes(
    ledger: Ledger, labelled: Sequence[tuple[int, str]], given: Mapping[str, str], mentioned: Collection[str]
) -> list[str]:
    """Rename the classes that call for it, and return sentences on that.

    `labelled` has each labelled row's key and class, and `mentioned` the names that may be `given` a new one.
    """
    if unknown := sorted(given.keys() - {*ledger.history.former_names, *mentioned}):
        raise InputError(f"--rename names {unknown[0]!r}, which is no class of this job.")
    if ledger.facts.get(GIVEN) == given:  # the same command again must not swap two names back
        given = {}
    in_use = {ledger.history.label(event) for event in ledger.history.standing.values()} - {None}
    renames = find_renames(map(tuple, ledger.facts.get(LABELLED, [])), labelled, in_use, given)
    for name in renames.keys() - ledger.history.former_names.keys():
        ledger.class_id(name, OPTION)
    ledger.rename(renames, OPTION if given else LABELS)
    note_labelled(ledger, labelled)
    if given:
        ledger.note(GIVEN, given)
    return [f"The class {old!r} is now {new!r}, and its answers follow." for old, new in renames.items()]


def note_labelled(ledger: Ledger, labelled: Sequence[tuple[int, str]]) -> None:
    """Keep some rows of each class, by which it will be known under another name."""
    by_class = groupby(sorted(labelled, key=itemgetter(1, 0)), itemgetter(1))
    kept = [row for _, rows in by_class for row in islice(rows, _ROWS_A_CLASS)]
    for name in dict.fromkeys(name for _, name in kept):
        ledger.class_id(name, LABELS)
    ledger.note(LABELLED, kept)
