"""The average precision of `suspect_labels` beside cleanlab's, with a tenth of the labels flipped at random.

pip install cleanlab; python benchmarks/suspects.py DATA [--rows N] [--seeds N]

cleanlab ranks every row from five-fold probabilities, and gets the best of its three scores for each data set.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tasks import cut

from fieldwise import FieldClassifier

DATA_SETS = [
    *("optdigits", "har_phone", "anuran_calls", "forest_cover"),
    *("noaa_weather", "abalone_age", "promise_defects", "tcell_cytometry"),
]
PEERS = {
    "cleanlab, logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
    "cleanlab, extra trees": ExtraTreesClassifier(200, random_state=0),
}
SCORES = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")


def measure(X: pd.DataFrame, y: np.ndarray, seed: int) -> dict[str, float]:
    rng, codes = np.random.default_rng(seed), np.unique(y, return_inverse=True)[1]
    flipped = rng.random(len(y)) < 0.1
    labels = (codes + flipped * rng.integers(1, codes.max() + 1, len(y))) % (codes.max() + 1)
    rows, doubt = FieldClassifier(random_state=seed).fit(X, labels).suspect_labels()["row"], np.zeros(len(y))
    doubt[rows] = np.arange(len(rows), 0, -1)
    figures, numbers = {"fieldwise": average_precision_score(flipped, doubt)}, pd.get_dummies(X).astype(float)
    for name, peer in PEERS.items():
        proba = cross_val_predict(peer, numbers.fillna(numbers.median()), labels, method="predict_proba")
        qualities = (get_label_quality_scores(labels, proba, method=score) for score in SCORES)
        figures[name] = max(average_precision_score(flipped, -quality) for quality in qualities)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The least populated class")
    lines = []
    for name in DATA_SETS:
        for seed in range(options.seeds):
            task = cut("same", {"data": name, "rows": options.rows}, options.data, seed)
            lines.append({"data": name} | measure(task.X, task.y, seed))
    table = pd.DataFrame(lines).groupby("data", sort=False).mean()
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
