"""Read any kind of file that holds a table, whole or in chunks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fieldwise.atomic import file_digest
from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.features.kinds.image import picture_digest
from fieldwise.features.notation import TEXT_TYPES, Notation
from fieldwise.limits import MAX_CELL_CHARACTERS
from fieldwise.tables.formats.delimited import delimited_chunks
from fieldwise.tables.formats.image_folders import image_chunks, image_files, is_image_folder
from fieldwise.tables.formats.json_lines import is_json_lines, json_chunks
from fieldwise.tables.formats.parquet import Part, parquet_chunks, parquet_files, parquet_keys
from fieldwise.tables.formats.workbook import workbook_table
from fieldwise.tables.headers import below_headers, without_padding, without_repeated_headers, without_rules
from fieldwise.tables.table import Table, join
from fieldwise.tables.text import Source, is_standard_input, read_text, signature, source_name, utf8_blocks

MAX_HELD_ROWS = 5_000_000
MAX_HELD_BYTES = 2**31
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TOTAL = re.compile(r"(?i)\s*(grand )?(totals?|sum|summe|gesamt):?\s*")


def read_table(
    source: Source, *, expect: Sequence[str] = (), label: str | None = None, encoding: str | None = None
) -> Table:
    """A whole file. The arguments are those of `read_chunks`."""
    return gather(read_chunks(source, expect=expect, label=label, encoding=encoding))


def read_chunks(
    source: Source,
    *,
    expect: Sequence[str] = (),
    label: str | None = None,
    encoding: str | None = None,
    numbers: Sequence[str] = (),
) -> Iterator[Table]:
    """A file's rows in chunks of a few megabytes. None is empty, and a file with no rows is an error.

    A record whose cells are all missing is a row like any other, so that each row's result can be put beside it.

    `-` is standard input, whose rows come as soon as they arrive. The names in `expect` and `label` help to find
    the header below a title and the right sheet in a workbook; a missing one is no error here. A line may end
    before its `label` cell. `encoding` is what a text file is in, if not in UTF-8. The columns in `numbers` will only
    be asked for as numbers, so a chunk may hold those in place of their text.
    """
    done = 0
    for chunk in _tidy_chunks(source, [*expect, label] if label else expect, label, encoding, numbers):
        if len(chunk):
            _refuse_totals(chunk)
            yield replace(chunk, rows=np.arange(done + 1, done + len(chunk) + 1))
            done += len(chunk)
    if not done:
        raise InputError(f"{source_name(source)} has no rows below its header.")


def gather(chunks: Iterable[Table]) -> Table:
    """Chunks as one table, if they fit in memory."""
    kept, size, rows = [], 0, 0
    for chunk in chunks:
        kept.append(chunk)
        size, rows = size + chunk.cells.nbytes, rows + len(chunk)
        if size > MAX_HELD_BYTES or rows > MAX_HELD_ROWS:
            raise InputError(
                f"{chunk.source} is over the limit of {MAX_HELD_ROWS:,} rows or {MAX_HELD_BYTES:,} bytes. Use a sample."
            )
    return join(kept)


def read_numbers(source: Source, *, rows: bool = False, encoding: str | None = None) -> Array:
    """A list of numbers, one a line or parted by spaces, semicolons or commas, with NaN for words such as `n/a`.

    A first line without digits is a heading, and `#` starts a comment. Where each line holds one number, a comma in
    it is a decimal mark. With `rows`, a line may hold several, so `60,180` needs other lines to show what is meant.
    """
    name, text = source_name(source), read_text(source, encoding)
    bare = list(map(str.strip, re.sub(r"#(?![A-Z/0]+[!?]|N/A).*|[][]", "", text).split("\n")))
    numbers, lines = np.flatnonzero(list(map(len, bare))) + 1, list(filter(None, bare))
    heading = lines.pop(0) if lines and not any(map(str.isdigit, lines[0])) else ""
    if not lines:
        raise InputError(f"{name} holds no numbers.")
    numbers, body = numbers[bool(heading) :], "\n".join(lines)
    commas_part = text.lstrip().startswith("[") or not re.search(r"[\s;]", body)
    if rows and not commas_part and ";" not in body:
        commas_part = "," in heading or bool(re.search(r",\S+,\S|\.\d*,\d*\.", body))
        if not commas_part and (doubtful := re.search(r"\d,\d", body)):
            line = numbers[body.count("\n", 0, doubtful.start())]
            raise InputError(
                f"{name}, line {line}: this comma could make one number or two. "
                "Part numbers with spaces, and write decimals with a point."
            )
    spaced = re.sub(r"[^\S\n]|;", " ", body)
    spaced = spaced.replace(",", " ") if commas_part else re.sub(r"(?m),(?= |$)", " ", spaced)
    by_line = pc.split_pattern(pa.array(spaced.split("\n")), " ")
    words = pc.list_flatten(by_line)
    given = pc.not_equal(words, "")
    places = numbers[pc.list_parent_indices(by_line).filter(given).to_numpy()]
    words = pc.utf8_trim(words.filter(given), '"')
    cells = pa.table({"value": pc.if_else(pc.equal(words, ""), None, words)})
    return Table(name, cells, places, places, Notation(cells, ".")).numbers("value", "Write one number a line.")


def is_parquet(source: Source) -> bool:
    is_folder = not is_standard_input(source) and Path(source).is_dir()
    return signature(source) == b"PAR1" or (is_folder and not is_image_folder(source))


def source_digests(path: Path) -> list[str]:
    """The SHA-256 of the file, or of each that a folder's rows come from. An image's name counts too."""
    if is_image_folder(path):
        return [f"{file.relative_to(path).as_posix()!a} {picture_digest(file).hex()}" for file in image_files(path)]
    return [file_digest(file).hex() for file in parquet_files(path)]


def tidy(chunk: Table) -> Table:
    """The chunk, once no cell is found too long."""
    for name, cells in zip(chunk.names, chunk.cells.columns, strict=True):
        if cells.type in TEXT_TYPES and cells.nbytes > MAX_CELL_CHARACTERS:
            _refuse_long_cell(chunk, name, cells)
    return chunk


def _refuse_totals(chunk: Table) -> None:
    """A last row that says Total and holds a column's sum would be learned from or decided as if it were a case."""
    last = [chunk.cells.column(j)[-1] for j in range(min(3, chunk.cells.num_columns))]
    if len(chunk) > 2 and any(_TOTAL.fullmatch(str(cell)) for cell in last):
        columns = (chunk.try_numbers(name)[0] for name in chunk.names if chunk.is_plain(name))
        if any(numbers[-1] and np.isclose(numbers[-1], np.nansum(numbers[:-1])) for numbers in columns):
            raise InputError(f"{chunk.where(-1)}: this looks like a row of totals. Remove it.")


def _refuse_long_cell(chunk: Table, name: str, cells: pa.ChunkedArray) -> None:
    if (pc.max(pc.binary_length(cells)).as_py() or 0) > MAX_CELL_CHARACTERS:
        position = pc.index(pc.greater(pc.utf8_length(cells), MAX_CELL_CHARACTERS), True).as_py()
        if position >= 0:
            raise InputError(
                f"{chunk.where(position)}: column {name!r} has a cell over the limit of "
                f"{MAX_CELL_CHARACTERS:,} characters."
            )


def _tidy_chunks(
    source: Source, expect: Sequence[str], label: str | None, encoding: str | None, numbers: Sequence[str]
) -> Iterator[Table]:
    if is_image_folder(source):
        return image_chunks(Path(source), [name for name in expect if name != label], label)
    if is_parquet(source):
        files = parquet_keys(Path(source)).items()
        return (tidy(chunk) for file, keys in files for chunk in parquet_chunks(file, Part(None, keys)))
    if signature(source) in _WORKBOOKS:
        return _below_headers([workbook_table(Path(source), expect)])
    name, blocks = source_name(source), utf8_blocks(source, encoding)
    first = next(blocks, b"")
    if is_json_lines(first.decode()):
        return map(tidy, json_chunks(map(bytes.decode, chain([first], blocks)), name))
    return _below_headers(delimited_chunks(chain([first], blocks), name, expect, label, numbers))


def _below_headers(chunks: Iterable[Table]) -> Iterator[Table]:
    rows = without_padding(without_rules(without_repeated_headers(tidy(chunk))) for chunk in chunks)
    for number, chunk in enumerate(rows):
        yield chunk if number else below_headers(chunk)
