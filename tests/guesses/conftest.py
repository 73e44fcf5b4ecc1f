"""Crops with guesses at their class."""

import numpy as np
import pytest


@pytest.fixture(scope="session")
def guessed(crop_frame):
    """Draws rows with a column for each of these accuracies, whose errors are independent."""

    def draw(n=600, seed=0, *, spread=1.5, **accuracies):
        (X, y), rng = crop_frame(n, seed, spread=spread), np.random.default_rng(seed + 1)
        classes, codes = np.unique(y, return_inverse=True)
        for name, accuracy in accuracies.items():
            X[name] = classes[(codes + (rng.random(n) > accuracy) * rng.integers(1, 3, n)) % 3]
        return X, y

    return draw


@pytest.fixture(scope="session")
def topics():
    """Draws texts that often hold a word of their class's name, and the classes."""
    words = {
        "money refund": "refund money charge payment invoice card",
        "late delivery": "delivery late parcel courier tracking address",
        "broken screen": "screen broken crack display glass pixel",
    }

    def draw(n=240):
        rng, labels = np.random.default_rng(0), np.resize(list(words), n)
        texts = [f"my {' '.join(rng.choice(words[each].split(), 3))} please help {i}x" for i, each in enumerate(labels)]
        return texts, labels

    return draw
