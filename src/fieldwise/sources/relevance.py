"""How far older rows still predict the latest batch."""

import numpy as np

from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.neighbours import nearest

_NEIGHBOURS, _MOST_ROWS = 5, 1500
_IMAGINED_ROWS = 2.0  # that bear an older class out
_LEAST = 0.01


def relevance(points: Array, codes: Array, latest: Array, latest_codes: Array, n_classes: int) -> Array:
    """A weight for each class of an older source. It is one unless the latest batch has other classes in its place.

    Each older row that lies among the latest rows is judged by its neighbours there, against what its own source's
    neighbours would say under the latest shares. So neither a drift nor a class that is away counts against it.
    """
    points, codes = points[:_MOST_ROWS], codes[:_MOST_ROWS]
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
    borne_out = ((seen * among) @ own + _IMAGINED_ROWS) / ((expected * among) @ own + _IMAGINED_ROWS)
    covered = among @ own / np.maximum(own.sum(axis=0), 1)
    return np.maximum(1 - np.minimum(2 * covered, 1) * (1 - np.minimum(2 * borne_out, 1) ** 2), _LEAST)
