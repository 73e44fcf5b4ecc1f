"""Column names as people type them, and the row of a sheet that holds them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from fieldwise.errors import InputError
from fieldwise.limits import MAX_COLUMNS
from fieldwise.tables.writing import GUARD

UNNAMED = "unnamed "
NO_HEADER = "It seems to have no header. Add a first line that names the columns."
HEAD_ROWS = 50  # the header is looked for this far down


def name_key(name: str) -> str:
    """What the spellings of one name share: `Sepal length`, `sepal_length` and `sepalLength `."""
    return re.sub(r"[\s_]+|(?<=\w)[-.](?=[^\W\d])", "", unicodedata.normalize("NFKC", name).casefold())


def match_name(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that is `name` or, failing that, differs from it only in letter case and spacing.

    >>> match_name("Sepal Length", ["sepal_length", "species "])
    'sepal_length'
    """
    names, key = list(names), name_key(name)
    if name in names:
        return name
    matches = [other for other in names if name_key(other) == key]
    if len(matches) > 1:
        raise InputError(f"{name!r} could mean the column {listed(matches, ' or ')}. Spell it exactly.")
    return matches[0] if matches else None


def listed(names: Sequence[object], joint: str = ", ", most: int = 8) -> str:
    """A few names, quoted and cut to a length that suits a one-line message."""
    texts = [repr(text if len(text) <= 40 else text[:37] + "...") for text in map(str, names[:most])]
    return joint.join(texts) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def count_expected(row: Iterable[str], expect: Sequence[str]) -> int:
    return len({name_key(cell) for cell in row} & {name_key(name) for name in expect})


def find_header(rows: Sequence[Sequence[str]], expect: Sequence[str]) -> int:
    """The position of the header among a sheet's first rows, below any title and notes.

    It is the row with the most expected names or, if no row has one, the first that spans the table.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual_length = Counter(len(row) for row, count in zip(rows, filled, strict=True) if count).most_common(1)[0][0]
    wide = [i for i, count in enumerate(filled) if 2 * count > max(filled)]
    return max(wide, key=lambda i: (count_expected(rows[i], expect), len(rows[i]) >= usual_length, -i))


def column_names(header: Sequence[str], source: str) -> list[str]:
    """The header's names without stray spaces. A column that has none is named after its position."""
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{source} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}.")
    names = [re.sub(GUARD, r"\1", " ".join(name.split())) or f"{UNNAMED}{j + 1}" for j, name in enumerate(header)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        remedy = NO_HEADER if any(map(is_number, names)) else "Give each its own name."
        raise InputError(f"{source} has more than one column called {listed(repeated)}. {remedy}")
    return names


def is_number(name: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?", name))


def counting_order(name: object) -> str:
    """A key that sorts as people count: part 2 before part 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(name))
