"""Exact digests of rows and of runs of rows, written in letters so that a spreadsheet leaves them alone.

They cover the features only. Those stand beside them on the sheet, so a digest gives away nothing that is kept off it.
"""

import hashlib
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.core.keys import mixed
from fieldwise.features.columns import Columns
from fieldwise.tables.features import comparable, without_guesses
from fieldwise.tables.names import name_key

_DIGITS, _LETTERS = "0123456789abcdef", "bcdfghjkmnpqrstv"
_HASH_BITS = 48


def row_hashes(features: pa.Table) -> Array:
    """A hash of each row's exact values. The order of the columns and the file's format play no part."""
    total, features = np.zeros(len(features), np.uint64), without_guesses(features)
    for name, cells in zip(features.column_names, features.columns, strict=True):
        total += mixed(_cell_bits(comparable(cells)) ^ np.uint64(_text_hash(name_key(name))))
    return mixed(total) >> np.uint64(64 - _HASH_BITS)


def column_tag(columns: Columns) -> str:
    """Hashes can be compared only if they cover the same columns of the same kinds, which options may change."""
    pairs = zip(columns.names, columns.is_text[columns.firsts], strict=True)
    guesses = columns.optional if columns.optional != columns.names else ()
    kinds = sorted(f"{name_key(name)} {is_text}" for name, is_text in pairs if name not in guesses)
    return _spelled(_text_hash("\n".join(kinds)), 4)


def fingerprint(tag: str, row: int, row_hash: int) -> str:
    """The row number's check letters show if it was parted from the rest of its line."""
    return tag + row_check(row) + _spelled(row_hash, _HASH_BITS // 4)


def row_check(row: int) -> str:
    return _spelled(_text_hash(str(row)), 3)


def read_fingerprint(text: str | None, tag: str) -> tuple[str, int]:
    """The check letters, and the row's hash if it covers these columns. Empty and -1 for what is not there."""
    found = re.fullmatch(f"([{_LETTERS}]{{4}})([{_LETTERS}]{{3}})([{_LETTERS}]{{12}})", (text or "").lower())
    if not found:
        return "", -1
    return found[2], int(found[3].translate(str.maketrans(_LETTERS, _DIGITS)), 16) if found[1] == tag else -1


@dataclass(frozen=True)
class Span:
    """A run of field rows that an audit was drawn from, with a digest of them that their order does not change."""

    first: int
    last: int
    tag: str = ""
    digest: str = ""

    @classmethod
    def of(cls, first: int, last: int, tag: str, sum_of_hashes: int) -> "Span":
        return cls(first, last, tag, _spelled(sum_of_hashes, _HASH_BITS // 4))

    @classmethod
    def read(cls, text: str) -> "Span":
        found = re.fullmatch(r"rows (\d+) to (\d+) ([a-z]{4})([a-z]+)", " ".join(text.lower().split()))
        return cls(int(found[1]), int(found[2]), found[3], found[4]) if found else OTHER_ROWS

    def __str__(self) -> str:
        return f"rows {self.first} to {self.last} {self.tag}{self.digest}" if self.last else "other rows"


OTHER_ROWS = Span(0, 0)


def _cell_bits(cells: pa.ChunkedArray) -> Array:
    if pa.types.is_floating(cells.type):
        numbers = cells.to_numpy().astype(np.float64, copy=False) + 0.0  # one zero
        numbers[np.isnan(numbers)] = np.nan  # and one NaN
        return numbers.view(np.uint64)
    texts = cells.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
    return np.array([_text_hash(text) for text in texts.dictionary.to_pylist()], np.uint64)[texts.indices.to_numpy()]


def _text_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def _spelled(number: int, letters: int) -> str:
    return f"{number % 16**letters:0{letters}x}".translate(str.maketrans(_DIGITS, _LETTERS))
