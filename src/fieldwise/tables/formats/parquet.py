"""Read a Parquet file, or a folder of them, in batches."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from fieldwise.core.inputs.cells import plain_table, stored_index
from fieldwise.errors import InputError
from fieldwise.features.kinds.image import SUFFIXES
from fieldwise.features.notation import Notation
from fieldwise.tables.folders import files_below
from fieldwise.tables.names import column_names, counting_order
from fieldwise.tables.table import Table
from fieldwise.tables.text import signature

BATCH_CELLS, BATCH_BYTES = 2**20, 2**26
_SUFFIX = re.compile(r"(?i)\.(parquet|parq|pq)(\.(gzip|gz|snappy|zstd?))?$")
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"


class Part(NamedTuple):
    """Some row groups of a file, or all for None, and the cells that its folders' names give to every row."""

    groups: range | None
    keys: dict[str, str | None]


def parquet_files(path: Path) -> list[Path]:
    """The file itself, or the folder's Parquet files in the order people count them: part 2 before part 10."""
    if not path.is_dir():
        return [path]
    if (path / "_delta_log").is_dir():
        raise InputError(f"{path} is a Delta table, whose files may hold deleted rows. Export it as plain Parquet.")
    if not (files := sorted(filter(partial(_holds_rows, path), files_below(path)), key=counting_order)):
        raise InputError(f"{path} is a folder with no Parquet file and no image in it. Name a file.")
    return files


def has_parquet(folder: Path) -> bool:
    return any(_holds_rows(folder, file) for file in files_below(folder) if not file.name.lower().endswith(SUFFIXES))


def parquet_keys(path: Path) -> dict[Path, dict[str, str | None]]:
    """Each file with its partition keys: `town=Bonn/part.0` has Bonn in the column town. They are text, as typed."""
    own = {file: _keys(Path(os.path.relpath(file, path))) for file in parquet_files(path)}
    missing = dict.fromkeys(key for keys in own.values() for key in keys)
    return {file: missing | {key: text for key, text in keys.items() if text != _NO_KEY} for file, keys in own.items()}


def parquet_parts(path: Path) -> Iterator[tuple[Path, Part]]:
    """Files and runs of their row groups that can be read apart, each of at least a batch where the file allows."""
    for each, keys in parquet_keys(path).items():
        with _opened(each) as file:
            cells = file.metadata.num_rows * file.metadata.num_columns
            groups = range(file.num_row_groups)
        step = max(1, BATCH_CELLS * len(groups) // max(cells, 1))
        yield from ((each, Part(groups[start : start + step], keys)) for start in groups[::step])


def parquet_chunks(path: Path, part: Part) -> Iterator[Table]:
    with _opened(path) as file:
        stored = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        keys = {key: pa.scalar(text, pa.string()) for key, text in part.keys.items() if key not in stored}
        names = column_names([*stored, *keys], str(path))
        index = tuple(names[stored.index(name)] for name in stored_index(file.schema_arrow) if name in stored)
        done = sum(file.metadata.row_group(group).num_rows for group in range(part.groups.start if part.groups else 0))
        size = max(256, BATCH_CELLS // max(len(names), 1))
        size = min(size, max(16, BATCH_BYTES // _row_bytes(file.metadata)))
        for batch in file.iter_batches(size, part.groups and list(part.groups), use_threads=False):
            columns = [
                *plain_table(batch).select(stored).columns,
                *(pa.repeat(key, len(batch)) for key in keys.values()),
            ]
            cells, lines = pa.table(columns, names), np.arange(done + 1, done + len(batch) + 1)
            yield Table(str(path), cells, lines, lines, Notation(cells), index=index)
            done += len(batch)


def _row_bytes(metadata: Any) -> int:
    """On average. With an image in each row, a batch holds few."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return int(1 + sum(group.total_byte_size for group in groups) // max(metadata.num_rows, 1))


def _keys(inside: Path) -> dict[str, str]:
    pairs = (name.split("=", 1) for name in inside.parts[:-1] if "=" in name)
    return {unquote(key): unquote(text) for key, text in pairs}


def _holds_rows(folder: Path, file: Path) -> bool:
    """Not a summary, an unfinished part or a note. A damaged part counts, so that it is refused."""
    if any(name.startswith("_") and "=" not in name for name in file.relative_to(folder).parts):
        return False
    return bool(_SUFFIX.search(file.name)) or signature(file) == b"PAR1"


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow.parquet

    with path.open("rb") as stream:
        try:
            yield pyarrow.parquet.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{path} is not Parquet, or is cut short or damaged. Export it again.") from error
