"""How far `explain`'s columns lower a decision's probability, and its time beside SHAP's on the same model.

pip install shap; python benchmarks/explain.py DATA [--timed NAME ...]

Three columns of each row get the field's median or commonest category. SHAP picks its own model-agnostic algorithm,
with its usual 100 background rows. Times are CPU seconds.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from tasks import cut

from fieldwise import FieldClassifier

DATA_SETS = [
    *("noaa_weather", "star_lunch", "wine_quality", "forest_cover", "heart_hospitals", "pendigits"),
    *("loan_grade", "har_phone", "optdigits", "gas_drift", "usps_mnist"),
]


def drop(model: FieldClassifier, field: pd.DataFrame, chosen: np.ndarray) -> float:
    """The mean fall in the decisions' probabilities when each row's `chosen` columns get typical values."""
    changed = field.astype(dict.fromkeys(field.select_dtypes("number"), float))
    for name, cells in changed.items():
        typical = cells.median() if cells.dtype == float else cells.mode()[0]
        changed[name] = cells.mask((chosen == name).any(axis=1), typical)
    before = model.predict_proba(field)
    return float(
        np.mean(before.max(axis=1) - model.predict_proba(changed)[np.arange(len(field)), before.argmax(axis=1)])
    )


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def race(name: str, data: Path) -> str:
    import shap

    task = cut("same", {"data": name, "rows": 400}, data, 0)
    X, field = task.X.to_numpy(float), task.field.to_numpy(float)
    model, rows = FieldClassifier().fit(X, task.y).adapt(field), np.resize(field, (10_000, X.shape[1]))
    peer = shap.Explainer(model.predict_proba, X[:100])
    model.explain(rows[:2]), peer(rows[:1], silent=True)  # both compile on first use
    ours, theirs = seconds(lambda: model.explain(rows)), seconds(lambda: peer(rows[:100], silent=True))
    algorithm = type(peer).__name__
    return f"{name}, {X.shape[1]} columns: 10,000 rows in {ours:.2f} s; SHAP's {algorithm}, 100 rows in {theirs:.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--timed", nargs="*", default=["storm_status", "elec2", "noaa_weather", "pendigits"])
    options = parser.parse_args()
    lines, rng = {}, np.random.default_rng(0)
    for name in DATA_SETS:
        task = cut("same", {"data": name, "rows": 400}, options.data, 0, field_rows=1000)
        model = FieldClassifier().fit(task.X, task.y).adapt(task.field)
        telling = model.explain(task.field)[["column_1", "column_2", "column_3"]].to_numpy()
        at_random = rng.permuted(np.tile(np.array(model.columns_.names), (len(telling), 1)), axis=1)[:, :3]
        ours, chance = (100 * drop(model, task.field, chosen) for chosen in (telling, at_random))
        lines[name] = {"columns": len(model.columns_.names), "telling": ours, "random": chance, "ratio": ours / chance}
    print(pd.DataFrame.from_dict(lines, orient="index").round(1).to_string())
    for name in options.timed:
        print(race(name, options.data))


if __name__ == "__main__":
    main()
