"""Extremely randomised trees, grown by scikit-learn and kept as plain arrays."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.derived import Caching
from fieldwise.core.kernels.compiled import inlined, kernel, map_blocks
from fieldwise.frozen.experts import Reads
from fieldwise.limits import MAX_CLASSES

TREES = 40
_ROWS_A_TREE = 10_000
_MOST_COLUMNS_A_SPLIT = 40
_LARGEST_LEAF, _LARGEST_DEEP_LEAF = 8, 2
_BLOCK = 256
COMPARED_ROWS = 256
_SURE_STEPS = 6  # few rows reach a leaf sooner, so it does not pay to look for them

Export = TypeVar("Export")
Tree = tuple[Array, ...]
"""Each node's column, threshold, children and number of votes, and each vote's class and size."""


@dataclass(frozen=True)
class Forest(Caching):
    """The nodes of all trees in one list. A leaf is its own child, and has a run of votes."""

    roots: Array
    columns: Array
    thresholds: Array
    children: Array
    vote_starts: Array
    vote_classes: Array
    votes: Array
    n_classes: int
    floor: float = 0.02

    reads, knows_shares = Reads.POINTS, True

    def __post_init__(self) -> None:
        """The compiled walk checks no bounds, so arrays from a file are checked here."""
        nodes = np.arange(len(self.columns))
        sound = (
            self.children.shape == (len(nodes), 2)
            and self.thresholds.shape == nodes.shape
            and self.vote_starts.shape == (len(nodes) + 1,)
            and self.votes.ndim == self.roots.ndim == self.columns.ndim == 1
            and self.votes.shape == self.vote_classes.shape
            and ((self.children > nodes[:, None]).all(axis=1) | (self.children == nodes[:, None]).all(axis=1)).all()
            and all(array.dtype == np.uint32 for array in (self.roots, self.columns, self.children))
            and all(array.dtype == np.uint32 for array in (self.vote_starts, self.vote_classes))
            and max(self.children.max(), self.roots.max()) < len(nodes)
            and (self.vote_starts[0], self.vote_starts[-1]) == (0, len(self.votes))
            and (self.vote_starts[1:] >= self.vote_starts[:-1]).all()
            and self.vote_classes.max() < self.n_classes <= MAX_CLASSES
        )
        if not sound:
            raise ValueError("These arrays do not form trees.")

    @classmethod
    def fit(cls, points: Array, members: Array, seed: int, n_trees: int = TREES, *, deep: bool = False) -> "Forest":
        from sklearn import config_context
        from sklearn.tree import ExtraTreeClassifier

        rng = np.random.default_rng(seed)
        narrow, codes, weights = points.astype(np.float32), members.argmax(axis=1), members.sum(axis=1)
        many, n_columns = len(points) > _ROWS_A_TREE, points.shape[1]
        samples = [
            rng.choice(len(points), _ROWS_A_TREE, replace=False) if many else slice(None) for _ in range(n_trees)
        ]
        seeds = rng.integers(2**31, size=n_trees)
        largest_leaf = _LARGEST_DEEP_LEAF if deep else _LARGEST_LEAF

        def grow(block: slice) -> list[Tree]:
            model = ExtraTreeClassifier(max_features=min(n_columns, int(3 * n_columns**0.5), _MOST_COLUMNS_A_SPLIT))
            model.random_state, trees = np.random.RandomState(), list[Tree]()
            with config_context(skip_parameter_validation=True, assume_finite=True):
                for rows, seed in zip(samples[block], seeds[block], strict=True):
                    model.random_state.seed(seed)  # a new generator would cost as much as a small tree
                    _grow(model, narrow[rows], codes[rows], weights[rows], largest_leaf)
                    if not trees and not _can_export(model, narrow[:COMPARED_ROWS], members.shape[1]):
                        return [abstaining(members.shape[1])] * len(seeds[block])
                    trees.append(_exported(model))
            return trees

        at_once = 4 if points.size > 20_000 else n_trees  # small trees spend their time holding the GIL
        with growing():
            trees = [tree for block in map_blocks(grow, n_trees, at_once) for tree in block]
        return cls.join(trees, members.shape[1], n_trees)

    @classmethod
    def join(cls, trees: list[Tree], n_classes: int, n_voters: int) -> "Forest":
        """Votes are divided by `n_voters`."""
        sizes = [len(tree[0]) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        columns, thresholds, children, vote_counts, vote_classes, votes = map(np.concatenate, zip(*trees, strict=True))
        return cls(
            roots.astype(np.uint32),
            columns.astype(np.uint32),
            _rounded_down(thresholds),
            (children + np.repeat(roots, sizes)[:, None]).astype(np.uint32),
            np.r_[0, np.cumsum(vote_counts)].astype(np.uint32),
            vote_classes.astype(np.uint32),
            (votes / n_voters).astype(np.float32),
            n_classes,
        )

    def shares(self, points: Array) -> Array:
        """Each row's mean vote over the trees."""
        if points.ndim != 2 or points.shape[1] < self._least_columns:
            raise ValueError("The trees split on more columns than these points have.")
        shares = np.zeros((len(points), self.n_classes))
        _walk(
            points.astype(np.float32).ravel(), points.shape[1], *self._packed, np.empty((2, _BLOCK), np.uint32), shares
        )
        return shares

    def scores(self, points: Array) -> Array:
        return np.log(self.shares(points) + self.floor)

    def splits(self, n_columns: int) -> Array:
        """How many nodes split on each column."""
        return np.bincount(self.columns[self.children[:, 0] != self.children[:, 1]], minlength=n_columns)

    @cached_property
    def _least_columns(self) -> int:
        return int(self.columns.max()) + 1

    @cached_property
    def _packed(self) -> tuple[Array, Array, Array, Array, Array]:
        """The roots, each node as four words that one read of memory fetches, and the runs of votes."""
        nodes = np.column_stack([4 * self.children, self.columns, self.thresholds.astype(np.float32).view(np.uint32)])
        return (
            4 * self.roots,
            nodes.ravel(),
            self.vote_starts.copy(),
            self.vote_classes.copy(),
            self.votes.astype(float),
        )


@contextmanager
def growing() -> Iterator[None]:
    """Enter this before any threads that grow trees, since Python's imports and warning filters are shared by all."""
    import sklearn.tree  # noqa: F401

    with warnings.catch_warnings():  # with one label a class, each tree would suspect a regression
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


def verified(export: Callable[[], Export], proba: Callable[[Export], Array], expected: Array) -> Export | None:
    """Trees as read from inside scikit-learn, if they give the probabilities `expected` from its `predict_proba`."""
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        if np.allclose(proba(trees := export()), expected, atol=1e-4):
            return trees
    warnings.warn("This scikit-learn's trees cannot be read, so they are left out. Upgrade fieldwise.", stacklevel=2)
    return None


def abstaining(n_classes: int) -> Tree:
    """One leaf that votes for all classes alike. It takes the place of trees that cannot be read."""
    zero, votes = np.zeros(1, np.intp), np.full(n_classes, 1 / n_classes)
    return zero, np.zeros(1), np.zeros((1, 2), np.intp), zero + n_classes, np.arange(n_classes), votes


def _grow(model: Any, points: Array, codes: Array, weights: Array, largest_leaf: int) -> None:
    rows_a_class = len(points) / np.count_nonzero(np.bincount(codes))
    model.min_samples_leaf = int(min(max(rows_a_class**0.5 / 3, 1), largest_leaf))
    model.fit(points, codes, sample_weight=None if (weights == 1).all() else weights, check_input=False)


def _can_export(model: Any, points: Array, n_classes: int) -> bool:
    def proba(tree: Tree) -> Array:
        return Forest.join([tree], n_classes, 1).shares(points)[:, model.classes_]

    return verified(lambda: _exported(model), proba, model.predict_proba(points, check_input=False)) is not None


def _exported(model: Any) -> Tree:
    tree = model.tree_
    is_leaf = tree.children_left < 0
    children = np.where(is_leaf, np.arange(tree.node_count), [tree.children_left, tree.children_right]).T
    votes = tree.value[:, 0]
    nodes, classes = np.divmod(np.flatnonzero((votes > 0) & is_leaf[:, None]), votes.shape[1])
    counts = np.bincount(nodes, minlength=tree.node_count)
    columns, thresholds = np.maximum(tree.feature, 0), tree.threshold.copy()  # a view would keep the whole tree alive
    return columns, thresholds, children, counts, model.classes_[classes], votes[nodes, classes]


def _rounded_down(thresholds: Array) -> Array:
    """In single precision, with every single on the same side as before."""
    narrow = thresholds.astype(np.float32)
    return np.where(narrow > thresholds, np.nextafter(narrow, np.float32(-np.inf)), narrow)


@inlined
def _step(nodes: Array, node: Any, cells: Array, row_start: int) -> Any:
    """The child of the node for this row. Positions are unsigned, or Numba would check each for a negative one."""
    column, threshold = nodes[np.uintp(node + 2)], np.uint32(nodes[np.uintp(node + 3)]).view(np.float32)
    return nodes[np.uintp(node + (cells[np.uintp(row_start + column)] > threshold))]


@kernel
def _walk(
    cells: Array,
    n_columns: int,
    roots: Array,
    nodes: Array,
    starts: Array,
    classes: Array,
    votes: Array,
    scratch: Array,
    shares: Array,
) -> None:
    """Step a block of rows down one tree together, without branches, so that their memory reads overlap."""
    reached, active = scratch[0], scratch[1]
    for first in range(0, len(shares), _BLOCK):
        size = min(_BLOCK, len(shares) - first)
        for root in roots:
            for row in range(size):
                reached[row], active[row] = root, row
            for _ in range(_SURE_STEPS):
                for row in range(size):
                    reached[row] = _step(nodes, reached[row], cells, (first + row) * n_columns)
            n_active = size
            while n_active:
                still = 0
                for i in range(n_active):
                    at = active[i]
                    node = _step(nodes, reached[at], cells, (first + at) * n_columns)
                    reached[at], active[np.uintp(still)] = node, at
                    still += nodes[node] != node
                n_active = still
            for row in range(size):
                leaf = reached[row] // 4
                for vote in range(starts[leaf], starts[leaf + 1]):
                    shares[np.uintp(first + row), classes[vote]] += votes[vote]
