"""Extremely randomised trees, grown by scikit-learn and kept as plain arrays."""

from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeClassifier

from fieldwise.archive import stored
from fieldwise.core.arrays import Array
from fieldwise.core.compiled import kernel, map_blocks

_TREES = 40
_ROWS_A_TREE = 10_000
_MOST_COLUMNS_A_SPLIT = 40
_LARGEST_LEAF = 8
_VOTE_FLOOR = 0.02


@stored("forest")
@dataclass(frozen=True)
class Forest:
    """The nodes of all trees in one list. A leaf is its own child, and has a run of votes."""

    roots: Array
    columns: Array
    thresholds: Array
    children: Array
    vote_starts: Array
    vote_classes: Array
    votes: Array
    n_classes: int

    def __post_init__(self) -> None:
        """The compiled walk checks no bounds, so arrays from a file are checked here."""
        nodes = np.arange(len(self.columns))
        sound = (
            self.children.shape == (len(nodes), 2)
            and self.thresholds.shape == nodes.shape
            and self.vote_starts.shape == (len(nodes) + 1,)
            and self.votes.shape == self.vote_classes.shape
            and ((self.children > nodes[:, None]).all(axis=1) | (self.children == nodes[:, None]).all(axis=1)).all()
            and all(array.dtype == np.uint32 for array in (self.roots, self.columns, self.children))
            and all(array.dtype == np.uint32 for array in (self.vote_starts, self.vote_classes))
            and max(self.children.max(), self.roots.max()) < len(nodes)
            and self.vote_starts.max() <= len(self.votes)
            and self.vote_classes.max() < self.n_classes
        )
        if not sound:
            raise ValueError("These arrays do not form trees.")

    @classmethod
    def fit(cls, points: Array, members: Array, seed: int) -> "Forest":
        rng = np.random.default_rng(seed)
        narrow, codes, weights = points.astype(np.float32), members.argmax(axis=1), members.sum(axis=1)
        many = len(points) > _ROWS_A_TREE
        samples = [rng.choice(len(points), _ROWS_A_TREE, replace=False) if many else slice(None) for _ in range(_TREES)]
        seeds = rng.integers(2**31, size=_TREES)

        def grow(block: slice) -> list[tuple[Array, ...]]:
            pairs = zip(samples[block], seeds[block], strict=True)
            return [_grow(narrow[rows], codes[rows], weights[rows], seed) for rows, seed in pairs]

        at_once = 4 if points.size > 20_000 else _TREES  # small trees spend their time holding the GIL
        trees = [tree for block in map_blocks(grow, _TREES, at_once) for tree in block]
        sizes = [len(tree[0]) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        columns, thresholds, children, vote_counts, vote_classes, votes = map(np.concatenate, zip(*trees, strict=True))
        return cls(
            roots.astype(np.uint32),
            columns.astype(np.uint32),
            thresholds.astype(np.float32),
            (children + np.repeat(roots, sizes)[:, None]).astype(np.uint32),
            np.r_[0, np.cumsum(vote_counts)].astype(np.uint32),
            vote_classes.astype(np.uint32),
            (votes / _TREES).astype(np.float32),
            members.shape[1],
        )

    def shares(self, points: Array) -> Array:
        """Each row's mean vote over the trees."""
        if self.columns.max() >= points.shape[1]:
            raise ValueError("The trees split on more columns than these points have.")
        shares = np.zeros((len(points), self.n_classes))
        nodes = self.roots, self.columns, self.thresholds, self.children
        _walk(points.astype(np.float32), *nodes, self.vote_starts, self.vote_classes, self.votes, shares)
        return shares

    def scores(self, points: Array) -> Array:
        return np.log(self.shares(points) + _VOTE_FLOOR)


def _grow(points: Array, codes: Array, weights: Array, seed: int) -> tuple[Array, ...]:
    columns = min(points.shape[1], int(3 * points.shape[1] ** 0.5), _MOST_COLUMNS_A_SPLIT)
    leaf = int(np.clip((len(points) / len(np.unique(codes))) ** 0.5 / 3, 1, _LARGEST_LEAF))
    model = ExtraTreeClassifier(max_features=columns, min_samples_leaf=leaf, random_state=seed)
    with config_context(skip_parameter_validation=True):
        model.fit(points, codes, sample_weight=weights, check_input=False)
    tree = model.tree_
    is_leaf = tree.children_left < 0
    children = np.where(is_leaf, np.arange(tree.node_count), [tree.children_left, tree.children_right]).T
    votes = tree.value[:, 0] * is_leaf[:, None]
    nodes, classes = votes.nonzero()
    counts = np.bincount(nodes, minlength=tree.node_count)
    return np.maximum(tree.feature, 0), tree.threshold, children, counts, model.classes_[classes], votes[nodes, classes]


@kernel
def _walk(
    points: Array,
    roots: Array,
    columns: Array,
    thresholds: Array,
    children: Array,
    vote_starts: Array,
    vote_classes: Array,
    votes: Array,
    shares: Array,
) -> None:
    """Step many rows down one tree together, without branches, so that their memory reads overlap."""
    nodes = np.empty(len(points), dtype=np.uint32)
    active = np.empty(len(points), dtype=np.uint32)
    for root in roots:
        for row in range(len(points)):
            nodes[row], active[row] = root, row
        n_active = len(points)
        while n_active:
            still = 0
            for i in range(n_active):
                row = active[i]
                node = nodes[row]
                child = children[node, np.uint32(points[row, columns[node]] > thresholds[node])]
                nodes[row] = child
                active[np.uint32(still)] = row
                still += child != node
            n_active = still
        for row in range(len(points)):
            for vote in range(vote_starts[nodes[row]], vote_starts[nodes[row] + np.uint32(1)]):
                shares[row, vote_classes[vote]] += votes[vote]
