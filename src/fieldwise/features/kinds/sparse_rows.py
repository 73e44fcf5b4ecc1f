"""A wide sparse matrix, such as a vectorizer gives, as one column of vectors."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.features.encoders.ngrams import Ngrams
from fieldwise.features.kinds.items import Items
from fieldwise.limits import MAX_COLUMNS

Row = tuple[Array, Array]
_MANY = 256


@dataclass(frozen=True)
class Folding:
    """Some columns have a place of their own, and the others share the rest. An arcsinh tames large counts."""

    n_columns: int
    width: int
    own: tuple[int, ...] = field(repr=False)
    """In rising order. Column j of the others takes place j modulo the number of those that are left."""

    @classmethod
    def learn(cls, matrix: Any) -> "Folding":
        """The labelled rows' commonest columns get their own places, so that no collision passes for likeness."""
        n_columns, width = matrix.shape[1], Ngrams().width
        if n_columns <= width:
            return cls(n_columns, n_columns, ())
        columns, counts = np.unique(matrix.nonzero()[1], return_counts=True)
        own = columns[np.argsort(-counts, kind="stable")[: 3 * width // 4]]
        return cls(n_columns, width, tuple(sorted(own.tolist())))

    @property
    def identity(self) -> str:
        return hashlib.sha256(repr((self, self.own)).encode()).hexdigest()

    def encode(self, items: Sequence[Row]) -> Array:
        from sklearn.preprocessing import normalize

        own = np.array([*self.own, self.n_columns])

        def places(columns: Array) -> Array:
            rank = own.searchsorted(columns)
            return np.where(own[rank] == columns, rank, len(self.own) + columns % (self.width - len(self.own)))

        return normalize([np.bincount(places(columns), np.arcsinh(cells), self.width) for columns, cells in items])

    def __str__(self) -> str:
        return f"{self.n_columns:,} sparse columns"


@dataclass(frozen=True)
class SparseRows(Items):
    name: ClassVar[str] = "sparse-row"
    block: ClassVar[int] = 4096
    unreadable: ClassVar[str] = "the row cannot be read"
    encoder: Folding

    @classmethod
    def of(cls, matrix: Any, exactly: bool) -> "SparseRows | None":
        """For a matrix that is too wide for a table or, unless it is wanted `exactly`, has rows of length one."""
        width = matrix.shape[1]
        lengths = np.asarray(matrix.astype(np.float64).power(2).sum(axis=1))
        are_vectors = width > _MANY and np.allclose(lengths[lengths != 0], 1, atol=1e-4) and not exactly
        return cls(Folding.learn(matrix)) if width > MAX_COLUMNS or are_vectors else None

    def item(self, cell: Row) -> Row:
        return cell

    def digest(self, item: Row) -> bytes:
        return hashlib.sha256(item[0].tobytes() + item[1].tobytes()).digest()

    def read_matrix(self, matrix: Any) -> Array:
        from scipy import sparse

        rows = sparse.csr_array(matrix, dtype=np.float64, copy=True)
        rows.sum_duplicates()
        rows.data[~np.isfinite(rows.data)] = 0
        rows.eliminate_zeros()
        places, cells = (np.split(each, rows.indptr[1:-1]) for each in (rows.indices.astype(np.int64), rows.data))
        return self.values(list(zip(places, cells, strict=True)))
