"""Write CSV files whole or not at all, in which a spreadsheet finds no formula."""

import csv
import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fieldwise.atomic import replacing
from fieldwise.tables.text import Source

_FORMULA = r"^'*[=+\-@\t\r]"
GUARD = r"^'('*[=+\-@\t\r])"
_HARMLESS = r"^[-+]*$|^[-+][\d.,]+([eE][-+]?\d+)?$"


def write_csv(path: Source, columns: Mapping[str, Any]) -> None:
    """Write named columns (lists, NumPy or Arrow arrays). None and NaN become empty cells."""
    with csv_writer(path) as write:
        write(columns)


@contextmanager
def csv_writer(path: Source) -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """Yield a function that takes named columns, a chunk at a time. The file appears when the block ends."""
    with replacing(path) as scratch, scratch.open("wb") as stream:

        def write(columns: Mapping[str, Any]) -> None:
            first = not stream.tell()
            text = csv_text(columns, header=first)
            stream.write(csv_bytes(text) if first else text.encode())

        yield write


def csv_bytes(start: str) -> bytes:
    """Without a byte-order mark, Excel takes UTF-8 for a Windows code page."""
    return start.encode("utf-8" if start.isascii() else "utf-8-sig")


def csv_text(columns: Mapping[str, Any], *, header: bool = True) -> str:
    """Named columns as lines of CSV. Text that would run as a formula gets an apostrophe, which our reader drops.

    >>> print(csv_text({"id": ["007", "=1+1"], "x": [-0.5, None], "ok": [True, False]}), end="")
    id,x,ok
    007,-0.5,true
    '=1+1,,false
    """
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if header:
        writer.writerow(_guarded(list(columns)))
    writer.writerows(zip(*map(_guarded, columns.values()), strict=True))
    return text.getvalue()


def unguard(texts: pa.Array) -> pa.Array:
    """Text as it was before it was written for a spreadsheet."""
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return texts
    return pc.replace_substring_regex(texts, GUARD, r"\1")


def _guarded(values: Any) -> list[str | None]:
    cells = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, from_pandas=True)
    texts = cells.cast(pa.string())
    if not pa.types.is_primitive(cells.type):
        risky = pc.and_not(pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _HARMLESS))
        if pc.any(risky).as_py():
            texts = pc.if_else(risky, pc.binary_join_element_wise("'", texts, ""), texts)
    return texts.to_numpy(zero_copy_only=False).tolist()
