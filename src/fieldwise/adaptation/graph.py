"""The graph of a field's nearest neighbours."""

import numpy as np
import scipy

from fieldwise.adaptation.embedding import Embedding, lifted_directions, usual_lift
from fieldwise.core.arrays import Array, one_hot
from fieldwise.core.geometry import shrunk, whitening
from fieldwise.core.graphs import link, random_walk
from fieldwise.core.neighbours import nearest

_NEIGHBOURS = 10
_CLOSE = 8


class NeighbourGraph:
    """Each row's neighbours, by three metrics, since no one metric suits all data."""

    def __init__(self, embedding: Embedding, placed: Array) -> None:
        directions, plain = embedding.directions(placed), _neighbours(placed)
        # Between neighbours, rows differ mostly in what does not matter. Whitening that leaves what does.
        jitter = placed - placed[plain[0][:, :_CLOSE]].mean(axis=1)
        steady = placed @ whitening(shrunk(jitter.T @ jitter / len(placed), 0.1))
        views = [plain, *map(_neighbours, (directions, lifted_directions(steady, usual_lift(steady))))]
        self._closest = np.hstack([found[:, :5] for found, _ in views[1:]])
        close = [_links(found[:, :_CLOSE], distances[:, :_CLOSE]) for found, distances in views]
        self.walk = _mean_walk([each + each.T for each in close])
        mutual = [2 * each.minimum(each.T) + 0.1 * (each + each.T) for each in (_links(*view) for view in views)]
        self.mutual_walk = _mean_walk(mutual)

    def features(self, decided: Array, n_classes: int) -> dict[str, Array]:
        """For the meta-model: how often each set of decisions parts close rows, also against what chance would give."""
        parted, chosen = (decided[:, self._closest] != decided[..., None]).mean(axis=2), one_hot(decided, n_classes)
        cut, counts = parted.mean(axis=1, keepdims=True), chosen.sum(axis=1)
        by_chance, by_class = 1 - counts / decided.shape[1], ((parted[:, None] @ chosen)[:, 0] + cut) / (counts + 1)
        return {
            "cut": cut,
            "cut against chance": np.log((cut + 0.005) / (np.average(by_chance, 1, counts, keepdims=True) + 0.005)),
            "class cut against chance": np.log((by_class + 0.01) / (by_chance + 0.01)),
        }


def _mean_walk(links: "list[scipy.sparse.csr_array]") -> "scipy.sparse.csr_array":
    return (sum(map(random_walk, links[1:]), random_walk(links[0])) / len(links)).astype(np.float32)


def _neighbours(points: Array) -> tuple[Array, Array]:
    narrow = points.astype(np.float32)
    return nearest(narrow, narrow, _NEIGHBOURS, same=True)


def _links(found: Array, distances: Array) -> "scipy.sparse.csr_array":
    """Link strengths that fall with distance, on the scale of each end's own neighbourhood."""
    reach = np.sqrt(distances[:, -1]) + 1e-6
    return link(found, np.exp(-2 * distances / (reach[:, None] * reach[found])) + 1e-9, len(found))
