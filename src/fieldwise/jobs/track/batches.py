"""A stream's rows as they are journalled: one Arrow table with the features and all else that a decision needs."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.core.keys import canonical
from fieldwise.errors import InputError
from fieldwise.jobs.rows.field import FieldFile
from fieldwise.tables.table import Table
from fieldwise.tables.text import UnfinishedLine

ROW, ID, TRUTH, REJECTED, PRIOR = (f"fieldwise:{name}" for name in ("row", "id", "truth", "rejected", "prior "))
_ROWS, _UNFINISHED = 1000, {b"unfinished": b""}


@dataclass(frozen=True)
class StreamFile:
    file: FieldFile
    classes: Array
    row_priors: str | None
    note: Callable[[str], None]

    def batches(self) -> Iterator[pa.Table]:
        """A last line with no line end may be half written. It comes alone and marked, if it can be read at all."""
        try:
            for chunk in self.file.chunks():
                whole = np.arange(len(chunk) - chunk.unfinished)
                if len(whole):
                    batch = self._read(chunk.take(whole) if chunk.unfinished else chunk)
                    yield from (batch.slice(start, _ROWS) for start in range(0, len(batch), _ROWS))
                if chunk.unfinished:
                    yield self._read_unfinished(chunk.take(np.array([len(whole)])))
        except UnfinishedLine as error:
            self.note(f"The last line is left until it is whole. {error}")

    def checksum(self, batch: pa.Table, before: int = 0) -> int:
        """Of the features of all rows so far, however they were cut into batches or saved."""
        values = self.file.columns.without_vectors(self.file.columns.read(batch))
        return zlib.crc32(canonical(values).tobytes(), before)

    def _read_unfinished(self, line: Table) -> pa.Table:
        try:
            return self._read(line).replace_schema_metadata(_UNFINISHED)
        except InputError as error:
            raise UnfinishedLine(str(error)) from error

    def _read(self, chunk: Table) -> pa.Table:
        batch = self.file.read(chunk).features.append_column(TRUTH, pa.array(self.file.labels(chunk), pa.string()))
        if self.file.id is not None:
            batch = batch.append_column(ID, chunk.text(self.file.id))
        if self.row_priors is not None:
            priors = np.array([chunk.numbers(f"{self.row_priors}{name}") for name in self.classes])
            usable = np.isnan(priors).all(axis=0) | ((priors >= 0).all(axis=0) & priors.any(axis=0))
            if not usable.all():
                raise InputError(
                    f"{chunk.where(int(usable.argmin()))}: the priors must be all empty, or shares and not all zero."
                )
            for code, shares in enumerate(priors):
                batch = batch.append_column(f"{PRIOR}{code}", pa.array(shares))
        return batch


def is_unfinished(batch: pa.Table) -> bool:
    return batch.schema.metadata == _UNFINISHED


def completes(batch: pa.Table, unfinished: pa.Table) -> bool:
    """Whether a batch's first row could be an unfinished one, written to its end."""
    begun, whole = (each.slice(0, 1).to_pylist()[0] for each in (unfinished, batch))
    cells = ((str(cell).removesuffix(".0"), str(whole[name])) for name, cell in begun.items())
    return all(start in ("None", "nan") or cell.startswith(start) for start, cell in cells)


def priors_of(batch: pa.Table) -> Array | None:
    columns = [batch[name].to_numpy() for name in batch.column_names if name.startswith(PRIOR)]
    return np.column_stack(columns) if columns else None


def packed(batch: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_table(batch.combine_chunks())
    return sink.getvalue().to_pybytes()


def unpacked(data: bytes) -> pa.Table:
    batch = pa.ipc.open_stream(data).read_all()
    batch.validate(full=True)
    return batch
