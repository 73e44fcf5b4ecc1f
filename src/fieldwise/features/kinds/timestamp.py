"""Columns of dates. They are features only on request, since the field's dates are mostly later than any labelled."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import ClassVar

import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.features.column import Column
from fieldwise.features.kinds.duration import Duration


@dataclass(frozen=True)
class Timestamp(Duration):
    """Typed dates and ISO 8601 text, as seconds since 1970. Without a time zone they are in UTC."""

    name: ClassVar[str] = "timestamp"
    example: ClassVar[str] = "2024-03-01 09:30"

    @classmethod
    def suits(cls, column: Column) -> bool:
        return column.is_dated or super().suits(column)

    def read(self, column: Column) -> Array:
        if not column.is_dated:
            return super().read(column)
        return column.cells.cast(pa.timestamp("ms"), safe=False).cast(pa.int64()).to_numpy(zero_copy_only=False) / 1e3

    @staticmethod
    def seconds(text: str) -> float | None:
        if re.match(r"\d{4}-\d\d-\d\d", text):
            with suppress(ValueError):
                moment = datetime.fromisoformat(text)
                return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        return None
