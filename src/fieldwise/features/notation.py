"""Numbers as spreadsheets show them: decimal commas, thousands marks, percentages, currencies and missing values."""

import re
import unicodedata
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import as_number

EITHER_WAY = r"^[^\d.,]*[1-9]\d{0,2}[.,]\d{3}[^\d.,]*$"  # 1,234 or 1.234: the mark may be decimal or for thousands
TEXT_TYPES = (pa.string(), pa.large_string())
_EVIDENCE_ROWS = 2000
_WITH_MARK = {
    mark: rf"(?:\d*|[1-9]\d{{0,2}}(?:[{other} ']\d{{2,3}})*[{other} ']\d{{3}})(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    for mark, other in (".,", ",.")
}
_DIGITS = {mark: re.compile(pattern) for mark, pattern in _WITH_MARK.items()}
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_CURRENCY = re.compile(r" ?[$\u20ac\u00a3\u00a5] ?")
_SIGNED = re.compile(r"\((?P<bracketed>.+)\)|-(?P<led>.+)|(?P<trailed>.+)-|\+?(?P<positive>.+)", re.DOTALL)
_USUAL_MISSING = ("NA", "N/A", "n/a", "#N/A", "?", "-", "null", "NULL", "None")
_TRUTH = {"true": 1.0, "false": 0.0}
_LOOKALIKES = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})


class Notation:
    """Which decimal mark each column uses.

    `head` is the first rows of the file, and `usual` the mark that goes with its separator, if one does.
    A `settled` mark is known from elsewhere.
    """

    def __init__(self, head: pa.Table | None = None, usual: str | None = None, settled: str | None = None) -> None:
        columns = {} if head is None else dict(zip(head.column_names, head.columns, strict=True))
        self._texts = {name: cells[:_EVIDENCE_ROWS] for name, cells in columns.items() if cells.type in TEXT_TYPES}
        self._usual, self._settled = usual, settled
        self._shown: dict[str, set[str]] = {}

    @cached_property
    def favours_points(self) -> bool:
        """Whether nothing speaks against the plain reading of `1.234`."""
        return "," not in (self._usual, self._settled) and not any(has(cells, ",") for cells in self._texts.values())

    def mark(self, name: str, cells: pa.Array) -> str | None:
        """The mark of these cells of a column. None if a cell such as `1.234` has two plausible readings."""
        if shown := self._shown_in(name):
            return min(shown) if len(shown) == 1 else None
        used = {mark for mark in ".," if has(cells, mark)}
        if shown := used and (marks_shown(cells) or set(self._settled or "")):
            return min(shown) if len(shown) == 1 else None
        if used == {"."}:
            return self._mark_beside_points(name, cells)
        if used == {","}:
            signs = self._shown_anywhere | ({","} if self._usual == "," else set())
            return min(signs) if len(signs) == 1 else None
        return None if used else "."

    def fixed_mark(self, name: str) -> str | None:
        """The mark of a column's plain numbers, if the head has settled it for all later rows."""
        shown = {"."} if self.favours_points else self._shown_in(name)
        return min(shown) if len(shown) == 1 else None

    def _mark_beside_points(self, name: str, cells: pa.Array) -> str | None:
        """`2.665` is 2665 only where decimal commas elsewhere and its own column's `586` both say so."""
        if "." in self._shown_anywhere:
            return "."
        hundreds = pc.any(pc.match_substring_regex(self._texts.get(name, cells), r"^\D*\d{3}\D*$")).as_py()
        signs = bool(hundreds) + bool(self._shown_anywhere)
        if signs == 2:
            return None if self._usual == "." else ","
        return None if self._usual == "," or (signs and self._usual is None) else "."

    def _shown_in(self, name: str) -> set[str]:
        if name not in self._shown:
            self._shown[name] = marks_shown(self._texts[name]) if name in self._texts else set()
        return self._shown[name]

    @cached_property
    def _shown_anywhere(self) -> set[str]:
        return set().union(*map(self._shown_in, self._texts))


def has(cells: pa.Array, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(cells, mark)).as_py())


def marks_shown(cells: pa.Array) -> set[str]:
    """The decimal marks of the cells that can be read in one way only."""
    telling = cells.filter(pc.invert(pc.match_substring_regex(cells, EITHER_WAY)))
    fits = {
        mark: pc.match_substring_regex(telling, rf"^[^\w.,]*{pattern}[^\w.,]*$") for mark, pattern in _WITH_MARK.items()
    }
    return {mark for mark, other in (".,", ",.") if pc.any(pc.and_not(fits[mark], fits[other])).as_py()}


def parse_numbers(cells: pa.Array, name: str, notation: Notation) -> tuple[Array, Array]:
    """A text column as numbers with NaN for missing values, and the mask of the cells that are neither."""
    if notation.favours_points and (numbers := _cast(cells)) is not None:
        return numbers, np.zeros(len(cells), bool)
    mark = notation.mark(name, cells)
    pointed = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".") if mark == "," else cells
    if mark and (numbers := _cast(pointed)) is not None:
        return numbers, np.zeros(len(cells), bool)
    plain = pc.match_substring_regex(pointed, _PLAIN).fill_null(True)
    numbers = pc.if_else(plain, pointed, None).cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    others = cells.filter(pc.invert(plain)).dictionary_encode()
    meanings = [parse_number(text, mark) for text in others.dictionary.to_pylist()]
    unread = ~plain.to_numpy(zero_copy_only=False)
    numbers[unread] = np.array(meanings, dtype=np.float64)[others.indices]
    unread[unread] = np.array([meaning is None for meaning in meanings], bool)[others.indices]
    if mark is None:
        unread |= pc.match_substring_regex(cells, EITHER_WAY).fill_null(False).to_numpy(zero_copy_only=False)
        numbers[unread] = np.nan
    return numbers, unread


def _cast(cells: pa.Array) -> Array | None:
    """The quick way, for plain numbers and usual missing values. Arrow is slow to fail, so a few cells go first."""
    missing = pc.is_in(cells, pa.array(_USUAL_MISSING, cells.type))
    cells = pc.if_else(missing, None, cells) if missing.true_count else cells
    try:
        cells[:16].cast(pa.float64())
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def parse_number(text: str, mark: str | None) -> float | None:
    """One cell as a number, NaN if it is missing, or None if it is neither or could be read in two ways.

    >>> parse_number("1.234,5", None), parse_number("(12%)", None), parse_number("1,234", ".")
    (1234.5, -0.12, 1234.0)
    """
    text = _CURRENCY.sub("", unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)).strip()
    signed = _SIGNED.fullmatch(text)
    if signed is None or text.startswith("#") or not any(map(str.isdigit, text)):
        return _TRUTH.get(text.casefold(), as_number(text))
    digits = signed[signed.lastindex or 0]
    scale = (1 if signed.lastgroup == "positive" else -1) * (100 if digits.endswith("%") else 1)
    digits = digits.removesuffix("%").strip()
    marks = [each for each, pattern in _DIGITS.items() if pattern.fullmatch(digits)]
    if len(marks) == 2 and (mark or "," not in digits):
        marks = [mark or "."]
    if len(marks) != 1:
        return None
    number = as_number(re.sub(rf"[^\deE+\-{marks[0]}]", "", digits).replace(",", "."))
    return None if number is None else number / scale
