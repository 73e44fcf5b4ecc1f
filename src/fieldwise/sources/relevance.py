"""How much each source should count: whether it still predicts the latest batch, and whether the field is like it."""

import numpy as np

from fieldwise.adaptation.comparison import ENOUGH_ROWS
from fieldwise.adaptation.mixture import ClassMixture
from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.neighbours import nearest

_NEIGHBOURS = 5
_PSEUDO_COUNT = 2.0  # that bear an older class out
_LEAST = 0.01
_MIXED_ROWS = 1200  # of all sources together
_UNLIKE, _MOST_ALIKE = 0.25, 10.0


def likeness(sources: list[Array], sizes: Array, field: Array) -> Array:
    """A factor for each source, which moves their `sizes` most of the way to the mixture nearest to the field."""
    if len(field) < ENOUGH_ROWS:
        return np.ones(len(sources))
    samples = [points[: _MIXED_ROWS // len(sources)] for points in sources]
    members = one_hot(np.repeat(np.arange(len(samples)), list(map(len, samples))), len(samples))
    shares = ClassMixture(np.vstack(samples), members).compare(field).shares
    return _UNLIKE + (1 - _UNLIKE) * np.minimum(shares / normalise(sizes), _MOST_ALIKE)


def relevance(points: Array, codes: Array, latest: Array, latest_codes: Array, n_classes: int) -> Array:
    """A weight for each class of an older source. It is one unless the latest batch has other classes in its place.

    Each older row that lies among the latest rows is judged by its neighbours there, against what its own source's
    neighbours would say under the latest shares. So neither a drift nor a class that is away counts against it.
    """
    own, there, rows = one_hot(codes, n_classes), one_hot(latest_codes, n_classes), np.arange(len(codes))
    found, distances = nearest(points, latest, _NEIGHBOURS)
    reach = nearest(latest, latest, _NEIGHBOURS, same=True)[1][:, -1]
    among = distances[:, 0] <= reach[found[:, 0]]
    at_home = own[nearest(points, points, _NEIGHBOURS, same=True)[0]].mean(axis=1)
    tilted = at_home * there.mean(axis=0) / np.maximum(own.mean(axis=0), 1e-9)
    expected, seen = (
        (normalise(tilted) * tilted.any(axis=1)[:, None])[rows, codes],
        there[found, codes[:, None]].mean(axis=1),
    )
    borne_out = ((seen * among) @ own + _PSEUDO_COUNT) / ((expected * among) @ own + _PSEUDO_COUNT)
    covered = among @ own / np.maximum(own.sum(axis=0), 1)
    return np.maximum(1 - np.minimum(2 * covered, 1) * (1 - np.minimum(2 * borne_out, 1) ** 2), _LEAST)
