"""The sources of guesses, as votes for classes."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import scipy

from fieldwise.core.arrays import Array, rank_shares
from fieldwise.core.kernels.compiled import kernel
from fieldwise.estimation.label_model import Votes
from fieldwise.features.column import Column
from fieldwise.features.columns import Columns
from fieldwise.features.kinds.guess import Guess

Sparse: TypeAlias = "scipy.sparse.csr_array"

_COPY = 0.96  # Cohen's kappa between two sources, from which they are one
_LEVELS = np.linspace(0, 1, 21)
_CONFIDENCE_SCALE = 2.5


@dataclass(frozen=True)
class Panel:
    columns: Array
    confidences: Array
    """Each source's position among the values, and that of its confidence or -1."""
    class_of_reply: Array
    """-1 for a reply that names no class. The last stands for every reply that is not known."""
    quantiles: Array
    """Of each source's confidence."""
    original: Array
    """For each source, the first of which it is a copy, or itself."""
    n_classes: int

    @classmethod
    def learn(cls, columns: Columns, classes: Array, values: Array) -> "Panel":
        kinds = {name: columns.kind_of(name) for name in columns.guesses}
        places = np.array([columns.spans[name].start for name in kinds], np.intp)
        sure = np.array([columns.spans[k.confidence].start if k.confidence else -1 for k in kinds.values()], np.intp)
        replies: Any = next(iter(kinds.values()), Guess(())).categories
        codes = Guess(tuple(classes.tolist())).read(Column("", np.array([*replies, None], object)))
        given = [values[:, j][np.isfinite(values[:, j]) & (j >= 0)] for j in sure]
        quantiles = np.array([np.quantile(each if len(each) else 0.0, _LEVELS) for each in given])
        parts = np.nan_to_num(codes, nan=-1).astype(np.intp), quantiles.reshape(len(sure), len(_LEVELS))
        panel = cls(places, sure, *parts, np.arange(len(places)), len(classes))
        return replace(panel, original=panel._originals(values)) if len(places) > 1 else panel

    @property
    def weights(self) -> Array:
        """Copies of one source count once together."""
        return 1 / np.bincount(self.original)[self.original]

    def said(self, values: Array) -> Array:
        """Rows by sources: the class that each names, or -1."""
        return self.class_of_reply[np.fmax(values.take(self.columns, axis=1), -1).astype(np.intp)]

    def votes(self, values: Array) -> Votes:
        rows, sources = np.nonzero((said := self.said(values)) >= 0)
        return Votes(rows, sources, said[rows, sources], len(values), len(self.columns), self.n_classes)

    def indicators(self, values: Array) -> tuple[Sparse, Array]:
        """A column for each source and class, and then those again times the centred rank of any confidence.

        Also returns each row's number of votes.
        """
        rated = np.flatnonzero(self.confidences >= 0)
        ranks = [_CONFIDENCE_SCALE * self._rank(values[:, self.confidences[j]], self.quantiles[j]) for j in rated]
        columns, factors = np.r_[self.columns, self.columns[rated]], np.reshape(ranks, (len(rated), len(values)))
        parts = _sparse_votes(np.ascontiguousarray(values), columns, self.class_of_reply, factors, self.n_classes)
        indicators = scipy.sparse.csr_array(parts, shape=(len(values), len(columns) * self.n_classes))
        return indicators, indicators @ np.repeat(np.r_[self.weights, 0.0 * rated], self.n_classes)

    @property
    def column_weights(self) -> Array:
        """The weight of the source behind each column of the indicators."""
        return np.repeat(np.r_[self.weights, self.weights[self.confidences >= 0]], self.n_classes)

    @staticmethod
    def _rank(confidence: Array, quantiles: Array) -> Array:
        return np.where(np.isnan(confidence), 0, 2 * rank_shares(quantiles, confidence) - 1)

    def _originals(self, values: Array) -> Array:
        """Sources are compared on the rows on which either votes."""
        said = self.said(values)
        voted, by_class = (said >= 0).astype("f4"), [(said == code).astype("f4") for code in range(self.n_classes)]
        either = np.maximum(voted.sum(axis=0) + voted.sum(axis=0)[:, None] - voted.T @ voted, 1)
        agreed, shares = sum(each.T @ each for each in by_class) / either, np.array([e.mean(axis=0) for e in by_class])
        by_chance = shares.T @ shares * len(said) / either
        copies = (agreed - by_chance >= _COPY * (1 - by_chance)) | np.eye(len(either), dtype=bool)
        groups = scipy.sparse.csgraph.connected_components(scipy.sparse.csr_array(copies), directed=False)[1]
        return np.unique(groups, return_index=True)[1][groups]


@kernel
def _sparse_votes(
    values: Array, columns: Array, class_of_reply: Array, factors: Array, n_classes: int
) -> tuple[Array, Array, Array]:
    """The parts of a CSR matrix with a block for each of these columns. The last ones are multiplied by `factors`."""
    cells, places = np.empty(len(values) * len(columns) + 1), np.empty(len(values) * len(columns) + 1, np.int32)
    starts, n_plain, end = np.zeros(len(values) + 1, np.int32), len(columns) - len(factors), 0
    for row in range(len(values)):
        for j in range(len(columns)):
            reply = values[row, columns[j]]
            code = class_of_reply[int(reply if reply >= 0 else -1.0)]
            cells[end], places[end] = 1.0 if j < n_plain else factors[j - n_plain, row], j * n_classes + code
            end += code >= 0  # with no branch to mispredict
        starts[row + 1] = end
    return cells[:end], places[:end], starts
