"""The classifiers whose scores are pooled, and what the pool needs of each."""

from enum import Enum
from typing import NamedTuple, Protocol

from fieldwise.core.arrays import Array


class Reads(Enum):
    VALUES = "the columns as they were read"
    POINTS = "the encoded columns, without the vectors"


class Expert(Protocol):
    @property
    def reads(self) -> Reads | int:
        """What `scores` takes. A number stands for that one of the encoding's vectors."""

    @property
    def knows_shares(self) -> bool:
        """Whether its scores hold the class priors of the rows that it was fitted to."""

    def scores(self, points: Array, /) -> Array:
        """Rows by classes, on the scale of log odds."""


class Member(NamedTuple):
    expert: Expert
    default_weight: float
    """In the pool, until held-out rows say otherwise."""
