"""What columns of texts and of images share: each cell is an item, which is read as a key and then a vector."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from operator import length_hint
from typing import Any, ClassVar

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.features.column import Column
from fieldwise.features.encoders import Encoder
from fieldwise.features.encoders.cache import STORED, open_cache
from fieldwise.features.encoders.pretrained import Pretrained
from fieldwise.features.kinds.category import UNKNOWN
from fieldwise.features.listening import LISTENER


@dataclass(frozen=True)
class Items:
    """The key is a digest of the item, below -1. To an encoding it is a category that is too rare for a flag.

    A missing value is NaN throughout. An item that cannot be read has the key UNKNOWN, and NaN for its vector.
    """

    name: ClassVar[str]
    categories: ClassVar[tuple[()]] = ()
    block: ClassVar[int]
    """How many items are encoded between two reports of progress."""
    unreadable: ClassVar[str]
    """The reason for which a row is rejected if its item cannot be read."""
    encoder: Encoder
    pinned: dict[float, Array] = field(default_factory=dict, compare=False, repr=False, kw_only=True)
    """The vectors of some keys, as a model file holds them. Another processor may round them differently."""

    @property
    def width(self) -> int:
        return 1 + self.encoder.width

    def item(self, cell: Any) -> Any:
        """What the cell stands for, or None for a missing value."""
        raise NotImplementedError

    def digest(self, item: Any) -> bytes:
        """The item's SHA-256."""
        raise NotImplementedError

    def can_read(self, item: Any) -> bool:
        """False if that is plain without the encoder."""
        return True

    def encoded(self, items: Sequence[Any]) -> Array:
        return self.encoder.encode(items)

    def notes(self, column: Column) -> tuple[str, ...]:
        return ()

    def read(self, column: Column) -> Array:
        cells, positions = column.distinct
        return self.values(cells)[positions]

    def encode(self, cells: Sequence[Any]) -> Array:
        """The vectors of any items, such as the names of the classes."""
        return self.values(cells)[:, 1:]

    def values(self, cells: Sequence[Any]) -> Array:
        items = {row: item for row, item in enumerate(map(self.item, cells)) if item is not None}
        digests = {row: self.digest(item) for row, item in items.items() if self.can_read(item)}
        vectors = self._vectors({digest: items[row] for row, digest in digests.items()})
        values = np.full((len(cells), self.width), np.nan)
        values[list(items), 0] = UNKNOWN
        for row, digest in digests.items():
            key = key_of(digest)
            values[row, 1:] = self.pinned.get(key, vectors[digest])
            values[row, 0] = UNKNOWN if np.isnan(values[row, 1]) else key
        return values

    def pin(self, values: Array) -> None:
        """Give these rows' items just these values from now on, so that a taught row is known on any machine."""
        self.pinned.update((row[0], row[1:].astype(STORED)) for row in values if row[0] < UNKNOWN)

    def _vectors(self, items: dict[bytes, Any]) -> dict[bytes, Array]:
        """Each item's vector by its digest, from the cache or else from the encoder."""
        encoder = self.encoder
        cache = open_cache(lasting=isinstance(encoder, Pretrained))
        names = {key: key + encoder.cache_tag(items[key]) if isinstance(encoder, Pretrained) else key for key in items}
        cached = cache.get(encoder.identity, names.values())
        vectors = {digest: cached[name] for digest, name in names.items() if name in cached}
        missing = [digest for digest in items if digest not in vectors]
        missing.sort(key=lambda digest: length_hint(items[digest]))  # texts of one length share a batch
        progress = LISTENER.get().progress(f"Encoding {self.name}s", len(missing))
        with progress if len(missing) > self.block else nullcontext(lambda count: None) as advance:
            for start in range(0, len(missing), self.block):
                some = missing[start : start + self.block]
                encoded = self.encoded([items[digest] for digest in some]).astype(STORED)
                vectors.update(zip(some, encoded, strict=True))
                readable = (digest for digest in some if not np.isnan(vectors[digest][0]))
                cache.put(encoder.identity, {names[digest]: vectors[digest] for digest in readable})
                advance(len(some))
        return vectors


def key_of(digest: bytes) -> float:
    return UNKNOWN - 1 - int.from_bytes(digest[:6])
