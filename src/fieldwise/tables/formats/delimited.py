"""Read delimited text. Arrow and the csv module split the cells."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.features.notation import Notation
from fieldwise.limits import MAX_CELL_CHARACTERS, MAX_COLUMNS
from fieldwise.tables.formats.unsupported import refuse_other_text
from fieldwise.tables.names import HEAD_ROWS, UNNAMED, column_names, count_expected, find_header, match_name
from fieldwise.tables.table import Table, text_cells
from fieldwise.tables.text import UnfinishedLine

_SEPARATORS = "\t;|,"  # the first wins a tie, and commas are the likeliest to stand inside cells
_USUAL_MARK = {",": ".", ";": ","}
_PIECE_BYTES, _PIECE_LINES = 2**18, 500  # each of Arrow's threads splits so much at a time, which fits its cache
_GLANCE = 200
_EMPTY_LINE = re.compile(r'[\s,;|"]*|```\w*')  # also the fence around a table that was copied from a page


def delimited_chunks(
    blocks: Iterator[bytes], name: str, expect: Sequence[str], label: str | None, numbers: Sequence[str]
) -> Iterator[Table]:
    """The first chunk is all text, and shows which of the `numbers` Arrow can parse as it splits the later ones."""
    head, line = _head(blocks, name)
    refuse_other_text(head, name)
    separator = _separator(head, name, expect)
    records = list(islice(_records(head, separator, name, line), HEAD_ROWS))
    if not any(cell.strip() for _, _, cells in records for cell in cells):
        raise InputError(f"{name} has no header: its first line is empty or opens a quote that is never closed.")
    _, last, header = records[find_header([cells for _, _, cells in records], expect)]
    layout = _Layout(name, separator, column_names(header, name), label)
    body = chain([_after_lines(head, last + 1 - line).encode()], blocks)
    line, rest, notation, as_text = last + 1, b"", None, None
    for block in body:
        if as_text is not None and numbers:
            layout, as_text = layout.parsing(numbers, as_text), None
            numbers = layout.numbers
        data, rest = rest + block, b""
        fault = InputError if data.endswith(b"\n") else UnfinishedLine
        parsed = layout.split_even(data, line, layout.numbers) if layout.numbers else None
        split = parsed or layout.split_even(data, line, ())
        if split is None:
            try:
                split = layout.split_uneven(text := data.decode(), line)
            except InputError as error:
                raise fault(str(error)) from error
            rest = _after_lines(text, split[2]).encode()
        cells, lines, used = split
        table = Table(name, cells, lines, lines, notation or Notation(cells, _USUAL_MARK.get(separator)))
        line += used
        if len(table) and not parsed:
            notation, as_text = table.notation, table
        yield replace(table, unfinished=fault is UnfinishedLine)
    if rest.strip():
        raise fault(f"{name}, line {line}: a quote is opened and never closed. Close it, or remove it.")


@dataclass(frozen=True)
class _Layout:
    """Splits blocks of text into cells. Both ways give the cells, each row's line and the number of lines used."""

    source: str
    separator: str
    names: list[str]
    label: str | None
    numbers: Sequence[str] = ()
    """The columns that have held only plain numbers with this decimal `mark`, and empty cells."""
    mark: str = "."

    def parsing(self, numbers: Sequence[str], text: Table) -> "_Layout":
        """With those of these columns that are plain in a chunk of text. None has a name that passes for a number."""
        found = [name for name in map(text.find, numbers) if name and re.search(r"[^\d\W_eE]", name)]
        marks = {name: text.notation.fixed_mark(name) for name in found if not name.startswith(UNNAMED)}
        mark = max(".,", key=list(marks.values()).count)
        plain = rf"^ *-?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?\d+)? *$"
        cells = text.cells if self.numbers else text.cells[:_GLANCE]  # after a failure, its cause must be found
        kept = [name for name in marks if marks[name] == mark and _all_match(cells[name], plain)]
        return replace(self, numbers=kept, mark=mark)

    def split_even(self, data: bytes, line: int, numbers: Sequence[str]) -> tuple[pa.Table, Array, int] | None:
        """The quick way, for a block in which each line is one full row, with no words among its `numbers`."""
        if (quoted := b'"' in data) and (_count(data, '"') % 2 or f'{self.separator} "'.encode() in data):
            return None
        count = _count(data, "\n") + (not data.endswith(b"\n"))
        types = dict.fromkeys(self.names, pa.string()) | dict.fromkeys(numbers, pa.float64())
        piece = max(_PIECE_BYTES, _PIECE_LINES * len(data) // count)
        try:
            cells = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=self.names, use_threads=len(data) > piece, block_size=piece),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=quoted),
                pyarrow.csv.ConvertOptions(
                    column_types=types,
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                    decimal_point=self.mark,
                ),
            ).combine_chunks()
        except pa.ArrowInvalid:
            return None
        is_even = len(cells) == count and all(_is_finite(cells[name]) for name in numbers)
        return (cells, np.arange(line, line + count), count) if is_even else None

    def split_uneven(self, text: str, line: int) -> tuple[pa.Table, Array, int]:
        """The careful way, for a block with blank lines, cells of several lines or rows of another length.

        With one column, a blank line is a row if another follows, so any at the end are left for the next block.
        """
        rows, lines, last = [], list[int](), line - 1
        for first, end, cells in _records(text, self.separator, self.source, line):
            if len(self.names) == 1:
                if not cells:
                    continue
                rows += [[""]] * (first - last - 1)
                lines += range(last + 1, first)
            last = end
            if len(cells) > 1 or cells == [""] * len(self.names) or (cells and not _EMPTY_LINE.fullmatch(cells[0])):
                rows.append(cells if len(cells) == len(self.names) else self._fitted(cells, first))
                lines.append(first)
        return text_cells(rows, self.names), np.array(lines, np.int64), last + 1 - line

    def _fitted(self, cells: list[str], line: int) -> list[str]:
        """A row of the header's length, if it lacks no more than its label and has nothing too much."""
        missing = [name for name in self.names[len(cells) :] if not name.startswith(UNNAMED)]
        lacks_values = missing and (len(missing) > 1 or not match_name(self.label or "", missing))
        if "".join(cells[len(self.names) :]).strip() or (lacks_values and "".join(cells).strip()):
            advice = "Add the missing cells, or remove the line." if missing else "Quote cells that hold the separator."
            raise InputError(
                f"{self.source}, line {line}: the header has {len(self.names)} cells, "
                f"but this line has {len(cells)}. {advice}"
            )
        return (cells + [""] * len(self.names))[: len(self.names)]


def _count(data: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def _all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    """False if all are empty."""
    return bool(pc.all(pc.match_substring_regex(cells, pattern)).as_py())


def _is_finite(numbers: pa.ChunkedArray) -> bool:
    """Arrow also reads `NaN` and `inf`, which stand for missing values and are counted as text."""
    return math.isfinite(pc.sum(numbers, min_count=0).as_py())


def _head(blocks: Iterator[bytes], name: str) -> tuple[str, int]:
    """Enough text to show a header and a row, and the number of its first line."""
    head, line = "", 1
    for block in blocks:
        text = head + block.decode()
        head = text.lstrip("\n")
        line += len(text) - len(head)
        if "\n" in head.strip():
            break
    if not head.strip():
        raise InputError(f"{name} is empty.")
    return head, line


def _separator(head: str, name: str, expect: Sequence[str]) -> str:
    """The separator that brings out the most expected names. Among equals, the one that splits most lines alike."""
    lines = [line for line in head.split("\n", HEAD_ROWS)[:HEAD_ROWS] if not _EMPTY_LINE.fullmatch(line)]
    sample = "\n".join(lines) + "\n"
    present = [separator for separator in _SEPARATORS if separator in sample] or [","]
    if any(line.count(separator) > 4 * MAX_COLUMNS for separator in present for line in lines[:1]):
        raise InputError(f"{name} has more columns than the limit of {MAX_COLUMNS:,}.")
    unquoted = re.sub(r'"[^"]*"', "", sample).split("\n")

    def merit(separator: str) -> tuple[int, int]:
        widths = Counter(line.count(separator) for line in unquoted if separator in line)
        return count_expected(re.split(f'[{separator}\n"]', sample), expect), max(widths.values(), default=0)

    best = max(present, key=merit)
    is_stray = best not in sample.partition("\n")[0] and 3 * merit(best)[1] <= len(lines)  # in one column of texts
    return "," if is_stray and merit(best)[0] <= merit(",")[0] and "," not in "".join(unquoted) else best


def _records(text: str, separator: str, name: str, line: int) -> Iterator[tuple[int, int, list[str]]]:
    """Each complete record's first line, last line and cells, where `text` starts at `line`."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    first = line
    try:
        for cells in reader:
            yield first, line + reader.line_num - 1, cells
            first = line + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(
                f"{name}, line {first}: a cell is over the limit of {MAX_CELL_CHARACTERS:,} characters, "
                "or a quote is never closed."
            ) from error
        if "end of data" not in str(error):  # that record goes on in the next block
            raise InputError(f"{name}, line {first}: a stray quote. Remove it, or double it inside quotes.") from error


def _after_lines(text: str, count: int) -> str:
    parts = text.split("\n", count)
    return parts[count] if len(parts) > count else ""
