"""Stand-in scores for the rows of a class that lives in one group.

Holding that group out takes the class away, so its rows would all count as errors that the whole model never makes.
Holding out its rows one by one would let them vouch for each other.
"""

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.frozen.labelled import Labelled


def with_stand_ins(scores: Array, rows: Labelled, held: Array) -> Array:
    """Each such row among those `held` out takes another row's scores, with their two classes exchanged.

    So its class counts as being as hard as the others. `scores` are (experts by) rows by classes.
    """
    lone, codes = rows.in_lone_class[held], rows.codes[held]
    if rows.groups is None or lone.all() or not lone.any():
        return scores
    takers = np.flatnonzero(lone)
    donors, columns = (
        np.resize(np.flatnonzero(~lone), len(takers)),
        np.tile(np.arange(rows.n_classes), (len(takers), 1)),
    )
    columns[np.arange(len(takers)), codes[takers]] = codes[donors]
    columns[np.arange(len(takers)), codes[donors]] = codes[takers]
    scores = scores.copy()
    scores[..., takers, :] = scores[..., donors[:, None], columns]
    return scores
