"""Write CSV files whole or not at all, in which a spreadsheet finds no formula."""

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
            lines = _csv_lines(columns, header=first)
            stream.write(csv_bytes(lines.decode()) if first else lines)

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
    return _csv_lines(columns, header).decode()


def unguard(texts: pa.Array) -> pa.Array:
    """Text as it was before it was written for a spreadsheet."""
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return texts
    return pc.replace_substring_regex(texts, GUARD, r"\1")


def _csv_lines(columns: Mapping[str, Any], header: bool) -> bytes:
    """Arrow's own writer would put all text in quotes."""
    cells = [_cells(values) for values in columns.values()]
    names = (",".join(_cells(list(columns)).to_pylist()) or '""') + "\n" if header else ""
    if not cells or not len(cells[0]):
        return names.encode()
    lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
    if len(cells) == 1:  # an empty line would be no row
        lines = pc.replace_substring_regex(lines, "^$", '""')
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0]
    return b"".join([names.encode(), text.as_buffer(), b"\n"])


def _cells(values: Any) -> pa.Array:
    cells = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, from_pandas=True)
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    if pa.types.is_float64(cells.type):  # slow to spell, and mostly rounded
        coded = cells.dictionary_encode()
        return coded.dictionary.cast(pa.string()).take(coded.indices)
    texts = pc.if_else(cells, "true", "false") if pa.types.is_boolean(cells.type) else cells.cast(pa.string())
    if pa.types.is_primitive(cells.type):
        return texts
    characters = bytes(texts.buffers()[2] or b"")  # far quicker to search than cell by cell
    if any(character in characters for character in b"=+-@\t\r"):
        risky = pc.and_not(pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _HARMLESS))
        texts = pc.if_else(risky, pc.binary_join_element_wise("'", texts, ""), texts)
    if any(character in characters for character in b'",\n\r'):
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
        texts = pc.if_else(pc.match_substring_regex(texts, r'[",\n\r]'), quoted, texts)
    return texts
