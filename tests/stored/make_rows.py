"""The made-up rows of the stored samples."""

import numpy as np
import pandas as pd

CROPS = np.array(["barley", "oats", "wheat", "rye"])
CENTRES = np.array([[0, 0], [4, 0], [0, 4], [9, 9]])
DRIFT = np.array([3, -2])


def draw(rng, codes, drift=0, bands=0):
    numbers = (CENTRES[codes] + 0.7 * rng.standard_normal((len(codes), 2)) + drift).round(2)
    rows = pd.DataFrame({"height": numbers[:, 0], "weight": numbers[:, 1]})
    rows["soil"] = rng.choice(["clay", "sand"], len(codes))
    mixed = numbers @ np.random.default_rng(1).normal(size=(2, bands)) + rng.standard_normal((len(codes), bands))
    return rows.join(pd.DataFrame(mixed.round()).add_prefix("band ")), CROPS[codes]


def cycle(n, classes=3):
    return np.arange(n) % classes
