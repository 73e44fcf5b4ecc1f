"""Read a Parquet file, or a folder of them, in batches."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from fieldwise.errors import InputError
from fieldwise.tables.names import column_names
from fieldwise.tables.notation import Notation
from fieldwise.tables.table import Table

BATCH_CELLS = 2**20


def parquet_files(path: Path) -> list[Path]:
    """The file itself, or the folder's Parquet files in the order people count them: part 2 before part 10."""
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in path.rglob("*")
        if file.suffix.lower() in (".parquet", ".parq", ".pq")
        and file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
    ]
    if not files:
        raise InputError(f"{path} is a folder with no Parquet file in it. Name a file.")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def parquet_chunks(path: Path, row_groups: Sequence[int] | None = None) -> Iterator[Table]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            stored = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            names = column_names(stored, str(path))
            done = sum(file.metadata.row_group(group).num_rows for group in range(row_groups[0] if row_groups else 0))
            size = max(256, BATCH_CELLS // max(len(names), 1))
            for batch in file.iter_batches(size, row_groups, use_threads=False):
                cells = pa.Table.from_batches([batch]).select(stored).rename_columns(names)
                lines = np.arange(done + 1, done + len(cells) + 1)
                yield Table(str(path), cells, lines, lines, Notation(cells))
                done += len(cells)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not Parquet, or is cut short or damaged. Export it again.") from error
