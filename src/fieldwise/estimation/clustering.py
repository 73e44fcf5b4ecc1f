"""Clusters under limits, vectors from dissimilarities, and names for clusters."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import cut_tree, fcluster, linkage
from scipy.optimize import LinearConstraint, milp
from scipy.spatial.distance import cdist, pdist
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.manifold import MDS
from sklearn.utils import check_array

from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.evidence import Evidence
from fieldwise.core.inputs.partitions import in_memory, map_rows
from fieldwise.core.inputs.rows import read_values
from fieldwise.core.inputs.settings import read_seed, require_count, require_number
from fieldwise.core.kernels.compiled import small_products
from fieldwise.errors import InputError
from fieldwise.estimation.starts import divide

MAX_PAIRED_ROWS = 10_000
_ROUNDS = 10
_EXTRA_COUNTS = 10


@dataclass(eq=False, repr=False)
class LimitedClustering(ClusterMixin, BaseEstimator):
    """Compact clusters that obey every limit given, or an error. Distances are Euclidean, in the columns' own units.

    Parameters
    ----------
    n_clusters : the count. By default it is the fewest that `max_diameter` and `max_size` allow; without those, the
        most that `min_separation` and `min_size` allow; and without any limit, two.
    min_separation : rows of different clusters are at least this far apart.
    max_diameter : rows of one cluster are at most this far apart.
    min_size, max_size : the rows in a cluster.

    The search is local, so it can miss the only clustering that meets a tight `max_diameter` with other limits.
    The two limits on distance compare all pairs, and take at most 10,000 rows.

    >>> X = [[0.0], [1.0], [2.0], [3.0], [4.0], [20.0]]
    >>> LimitedClustering(min_separation=5).fit(X).labels_
    array([0, 0, 0, 0, 0, 1])
    >>> LimitedClustering(max_size=3).fit(X).labels_
    array([0, 0, 0, 1, 1, 1])
    """

    raw_distance = True

    n_clusters: int | None = None
    _: KW_ONLY
    min_separation: float | None = None
    max_diameter: float | None = None
    min_size: int | None = None
    max_size: int | None = None
    random_state: Any = 0

    @small_products()
    def fit(self, X: Any, y: Any = None) -> Self:
        for name in ("n_clusters", "min_size", "max_size"):
            require_count(name, getattr(self, name), optional=True)
        for name in ("min_separation", "max_diameter"):
            require_number(name, getattr(self, name), optional=True)
        values = np.asarray(read_values(self, in_memory(X), reset=True), dtype=np.float64)
        if len(values) > MAX_PAIRED_ROWS and (self.min_separation or self.max_diameter is not None):
            raise InputError(f"Limits on distance take at most {MAX_PAIRED_ROWS:,} rows. Cluster a sample.")
        points, blocks = values - values.mean(axis=0), np.arange(len(values))
        if self.min_separation and len(points) > 1:  # rows that are chained by shorter steps cannot be parted
            blocks = fcluster(linkage(points, "single"), np.nextafter(self.min_separation, 0), "distance") - 1
        labels = next((found for found in self._candidates(points, blocks) if self._obeys(points, found)), None)
        if labels is None:
            raise InputError(
                f"No clustering of n_samples={len(points)} rows was found within these limits. Loosen one."
            )
        _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
        self.labels_, self.n_clusters_ = np.argsort(np.argsort(first))[inverse], len(first)
        self.cluster_centers_ = _centres(values, self.labels_)
        return self

    def predict(self, X: Any) -> Any:
        """The nearest centre. The limits bind only the rows that were fitted."""
        values = read_values(self, X)
        return map_rows(lambda part: cdist(part, self.cluster_centers_).argmin(axis=1), values, self.labels_)

    def _candidates(self, points: Array, blocks: Array) -> Iterator[Array]:
        """Clusterings that keep blocks whole, for each count in turn: from k-means, then from complete linkage."""
        sizes, middles = np.bincount(blocks), _centres(points, blocks)
        fewest = math.ceil(len(points) / (self.max_size or len(points)))
        most = min(len(sizes), len(points) // (self.min_size or 1))
        tree = None
        if self.max_diameter is not None and len(sizes) > 1:
            tree = linkage(_farthest_apart(points, blocks), "complete")
        counts = [self.n_clusters or 2]
        if self.n_clusters is None and (self.max_size or self.max_diameter is not None):
            enough = max(fewest, 1 if tree is None else 1 + np.sum(tree[:, 2] > self.max_diameter))
            counts = list(range(max(fewest, enough - _EXTRA_COUNTS), enough + _EXTRA_COUNTS))
        elif self.n_clusters is None and (self.min_separation or self.min_size):
            counts = list(range(most, 0, -1))
        for count in (count for count in counts if fewest <= count <= most):
            starts = [divide(middles, sizes, count, read_seed(self.random_state)).argmax(axis=1)]
            starts += [] if tree is None else [cut_tree(tree, count)[:, 0]]
            for start in starts:
                if (balanced := self._balanced(middles, sizes, start, count)) is not None:
                    yield balanced[blocks]

    def _balanced(self, middles: Array, sizes: Array, labels: Array, count: int) -> Array | None:
        """Lloyd's rounds, in which blocks go to centres by an integer program that bounds each cluster's rows."""
        low, high = self.min_size or 1, self.max_size or np.inf
        populations = np.bincount(labels, sizes, count)
        if low <= populations.min() and populations.max() <= high:
            return labels
        once = LinearConstraint(sparse.kron(sparse.eye(len(sizes)), np.ones((1, count))), 1, 1)
        bounded = LinearConstraint(sparse.kron(sizes[None], sparse.eye(count)), low, high)
        whole = int(sizes.max() > 1)  # with single rows this is a transport problem, whose corners are whole anyway
        for _ in range(_ROUNDS):
            centres = normalise(one_hot(labels, count).T * sizes) @ middles
            costs = cdist(middles, centres, "sqeuclidean") * sizes[:, None]
            found = milp(
                costs.ravel() / (costs.mean() or 1),
                constraints=[once, bounded],
                integrality=whole,
                options={"mip_rel_gap": 0.01, "node_limit": 1000},
            )
            if found.x is None:
                return None
            labels, earlier = found.x.reshape(-1, count).argmax(axis=1), labels
            if np.array_equal(labels, earlier):
                break
        return labels

    def _obeys(self, points: Array, labels: Array) -> bool:
        sizes = np.bincount(labels)
        if sizes.min() < (self.min_size or 1) or sizes.max() > (self.max_size or np.inf):
            return False
        return self.max_diameter is None or all(
            pdist(points[labels == k]).max(initial=0) <= self.max_diameter * (1 + 1e-12) for k in range(len(sizes))
        )


def _centres(points: Array, labels: Array) -> Array:
    members = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    return members @ points / np.bincount(labels)[:, None]


def _farthest_apart(points: Array, blocks: Array) -> Array:
    """The greatest distance between the rows of each two blocks, in the order of `pdist`."""
    order = np.argsort(blocks, kind="stable")
    points, edges = points[order], np.r_[0, np.cumsum(np.bincount(blocks))]
    lines = []
    for block, end in enumerate(edges[1:-1]):
        reach = cdist(points[edges[block] : end], points[end:]).max(axis=0)
        lines.append(np.maximum.reduceat(reach, edges[block + 1 : -1] - end))
    return np.concatenate(lines)


def vectors_from(dissimilarities: Any, n_columns: int = 2) -> Array:
    """Rows whose distances match a symmetric table of dissimilarities, by scikit-learn's multidimensional scaling.

    >>> pdist(vectors_from([[0, 3, 4], [3, 0, 5], [4, 5, 0]])).round(3)
    array([3., 4., 5.])
    """
    require_count("n_columns", n_columns)
    table = check_array(dissimilarities, dtype=np.float64)
    if table.shape[0] != table.shape[1] or (table < 0).any() or not np.allclose(table, table.T, atol=0):
        raise InputError("The dissimilarities must be a square, symmetric table with no negative number.")
    if table.diagonal().max() > 1e-6 * table.max():
        raise InputError("A row's dissimilarity to itself must be zero. Turn similarities into dissimilarities first.")
    return MDS(n_columns, metric="precomputed", init="classical_mds", n_init=1).fit_transform((table + table.T) / 2)


@dataclass(frozen=True)
class ClusterNames:
    """Which class each cluster stands for."""

    classes: Array
    chances: Array
    """Clusters by classes: the probability that a row of the cluster has the class."""
    support: Array
    """The labelled rows in each cluster."""

    @property
    def names(self) -> list[Any]:
        """Each cluster's likeliest class, or None if under half a labelled row fell in it."""
        best = self.classes[self.chances.argmax(axis=1)].tolist()
        return [name if support >= 0.5 else None for name, support in zip(best, self.support, strict=True)]


def name_clusters(clusters: Any, y: Any, *, label_noise: Any = 0.0, unlabelled: Any = "auto") -> ClusterNames:
    """Chittineni's cluster labelling: the likeliest classes of clusters, given a few labels.

    `clusters` is each row's cluster number (negative for none), or its probability of each. `y` is as for
    `GaussianClassifier`.

    >>> name_clusters([0, 0, 0, 1, 1, 2], ["oak", None, "oak", "elm", None, None]).names
    ['oak', 'elm', None]
    """
    memberships = check_array(clusters, ensure_2d=False)
    evidence = Evidence.read(y, len(memberships), unlabelled, label_noise)
    known = evidence.codes >= 0
    memberships = (
        one_hot(memberships[known], int(memberships.max()) + 1) if memberships.ndim == 1 else memberships[known]
    )
    likelihoods = evidence.likelihoods[evidence.codes[known]]
    counts = np.ones((memberships.shape[1], len(evidence.classes)))
    for _ in range(200):
        chances = normalise(counts)
        fits = np.sum(memberships @ chances * likelihoods, axis=1, keepdims=True)
        counts = chances * (memberships.T @ (likelihoods / np.maximum(fits, 1e-300)))
        if np.abs(normalise(counts) - chances).max() < 1e-12:
            break
    return ClusterNames(evidence.classes, normalise(counts), counts.sum(axis=1))
