"""The forecast on top of a model that is already trained, whose labelled rows it may or may not have seen.

python benchmarks/trained.py DATA [--rows N]
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tasks import cut

from fieldwise import FieldClassifier

DATA_SETS = ["optdigits", "har_phone", "forest_cover", "abalone_age", "city_rain", "anuran_calls"]
MODELS = {
    "forest": lambda: RandomForestClassifier(40, random_state=0),
    "boosting": lambda: HistGradientBoostingClassifier(max_iter=30, max_leaf_nodes=15),
    "logistic": LogisticRegression,
    "neighbours": KNeighborsClassifier,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=300)
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    n, lines = options.rows, []
    trained_on = {"these rows": slice(n), "these and more": slice(1500), "other rows": slice(n, n + 1500)}
    for name in DATA_SETS:
        task = cut("same", {"data": name, "rows": n + 1500}, options.data, 0, field_rows=1000)
        X, field = (table.select_dtypes("number") for table in (task.X, task.field))
        for case, rows in trained_on.items():
            for kind, make in MODELS.items():
                own = make_pipeline(SimpleImputer(), StandardScaler(), make()).fit(X[rows], task.y[rows])
                model = FieldClassifier(FrozenEstimator(own)).fit(X[:n], task.y[:n]).adapt(field)
                forecast, truth = model.forecast(field), model.score(field, task.truth)
                figures = {
                    "own accuracy": own.score(field, task.truth),
                    "adapted": truth,
                    "hopeful by": forecast.accuracy - truth,
                    "off by": abs(forecast.accuracy - truth),
                    "holds": forecast.interval[0] <= truth <= forecast.interval[1],
                    "its own score is hopeful by": own.score(X[:n], task.y[:n]) - own.score(field, task.truth),
                    "taken as seen": any("trained on" in step.reason for step in model.diagnosis_.steps),
                }
                lines.append({"trained on": case, "model": kind} | {key: np.float64(x) for key, x in figures.items()})
    table = pd.DataFrame(lines)
    for keys in (["trained on", "model"], ["trained on"]):
        print((100 * table.groupby(keys, sort=False).mean(numeric_only=True)).round(1).to_string())


if __name__ == "__main__":
    main()
