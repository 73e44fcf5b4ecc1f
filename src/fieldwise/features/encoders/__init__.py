"""Encoders turn texts and images into vectors of unit length. An item's vector never depends on the other items."""

from collections.abc import Sequence
from typing import Any, Protocol

from fieldwise.core.arrays import Array


class Encoder(Protocol):
    @property
    def width(self) -> int: ...

    @property
    def identity(self) -> str:
        """All that its vectors depend on."""

    def encode(self, items: Sequence[Any]) -> Array:
        """Items by `width`, with NaN for an item that cannot be read."""
