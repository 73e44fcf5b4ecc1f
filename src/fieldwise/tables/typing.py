"""Which of a file's columns are features, and of what kind, given the user's options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.features.kinds.category import Category
from fieldwise.features.kinds.choice import Kind, learn_kinds
from fieldwise.features.kinds.text import Text
from fieldwise.features.left_out import EMPTY, UNHELPFUL
from fieldwise.tables.features import converted
from fieldwise.tables.names import UNNAMED
from fieldwise.tables.table import Table


@dataclass(frozen=True)
class Typing:
    kinds: dict[str, Kind]
    left_out: dict[str, str]
    """Why a column is not among the features."""
    set_aside: tuple[str, ...]
    """The columns that an option left out, and no rule."""
    notes: tuple[str, ...]

    @classmethod
    def learn(
        cls,
        table: Table,
        label: str,
        codes: Array | None,
        ignore: Sequence[str],
        roles: Mapping[str, str],
        category: Sequence[str],
        use: Sequence[str],
        text: Sequence[str],
        fixed: Mapping[str, Kind] | None = None,
    ) -> "Typing":
        """`codes` are the rows' classes, if they have any. The options are those of `read_labelled`.

        Columns of guesses come with `fixed` kinds.
        """
        left_out = {table.require(name): "set aside by an option" for name in ignore}
        left_out |= {found: role for name, role in roles.items() if (found := table.find(name))}
        fixed = dict(fixed or {})
        left_out = {name: why for name, why in left_out.items() if name not in fixed}
        set_aside, others = tuple(left_out), {label, *left_out, *fixed}
        columns = {name: table.column(name) for name in table.names if name not in others}
        given = [(use, None), (category, Category.name), (text, Text.name)]
        stated = {table.require(name): kind for names, kind in given for name in names}
        if stated.get(label) == Category.name:  # which only says that the labels are classes as they stand
            del stated[label]
        if taken := [name for name in stated if name not in columns]:
            role = left_out.get(taken[0], "given to --guess" if taken[0] in fixed else "the label")
            raise InputError(
                f"The column {taken[0]!r} is {role}, so it cannot be given to --use, --category or --text too."
            )
        kinds, useless = learn_kinds(list(columns.values()), codes, stated)
        left_out |= {name: why for name, why in useless.items() if why != EMPTY or not name.startswith(UNNAMED)}
        option = "--text COL" if UNHELPFUL in useless.values() else "--use COL"
        advice = [f"To learn from a column that was left out, pass {option}."] * bool(set(useless.values()) - {EMPTY})
        if not (kinds or fixed):
            reasons = "".join(f"; {name!r} is {reason}" for name, reason in list(useless.items())[:5])
            nothing = f"{table.source} has no column to learn from beside {label!r}{reasons}."
            raise InputError(" ".join([nothing, *advice]))
        notes = (*(note for name, kind in kinds.items() for note in kind.notes(columns[name])), *advice)
        return cls(kinds | fixed, left_out, set_aside, notes)

    @property
    def kind_names(self) -> dict[str, str]:
        return {name: kind.name for name, kind in self.kinds.items()}

    def features(self, table: Table) -> pa.Table:
        return converted(table, self.kinds)
