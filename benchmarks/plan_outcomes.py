"""What really happens when FieldClassifier is trained on more labels: the truth that plan.py checks against."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import StratifiedKFold, learning_curve

from fieldwise import FieldClassifier

LEAST_ROWS = 360  # smaller classes cannot spare 300 labels and a test set, and are left out
TEST_ROWS = 500


@cache
def load(path: Path):
    """The features, and the positions of each class's rows, from the largest class down."""
    table = pd.read_parquet(path)
    counts = table["label"].value_counts()
    pools = [np.flatnonzero((table["label"] == name).to_numpy(bool)) for name in counts.index[counts >= LEAST_ROWS]]
    return table.drop(columns=["label", "domain", "row", "col"], errors="ignore"), pools


def draw(path, counts, seed, n_test=TEST_ROWS):
    """X and y for training with these many rows of the largest classes, and X and y for testing with others."""
    X, pools = load(path)
    rng = np.random.default_rng([seed, *counts])
    parts = [np.split(rng.permutation(pool)[: n + n_test], [n]) for pool, n in zip(pools, counts, strict=False)]
    return [
        (X.iloc[np.concatenate(rows)], np.arange(len(rows)).repeat([len(some) for some in rows]))
        for rows in zip(*parts, strict=True)
    ]


def outcome(path, counts, seed):
    """P(decided | true) of one FieldClassifier, trained on a fresh draw."""
    training, (X, y) = draw(path, counts, seed)
    return confusion_matrix(y, FieldClassifier(random_state=seed).fit(*training).predict(X), normalize="true")


def pilot_learning_curve(path, counts, seed):
    """Training sizes, and the errors that scikit-learn's learning_curve finds for them within one pilot."""
    folds, sizes = StratifiedKFold(5, shuffle=True, random_state=seed), [0.25, 0.5, 0.75, 1.0]
    sizes, _, scores = learning_curve(
        FieldClassifier(), *draw(path, counts, seed)[0], train_sizes=sizes, cv=folds, shuffle=True, random_state=seed
    )
    return sizes, 1 - scores.mean(axis=1)


def power_law(sizes, errors, at, with_floor):
    """Fit a * n ** -b, plus a floor if asked, with every parameter held between zero and one."""

    def law(n, a, b, floor=0.0):
        return a * (n / sizes[0]) ** -b + floor

    start = [max(errors[0] / 2, 0.01), 0.3, 0.01][: 2 + with_floor]
    return law(np.asarray(at), *curve_fit(law, sizes, errors, start, bounds=(0, 1), maxfev=10_000)[0])
