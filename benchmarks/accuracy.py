"""Score FieldClassifier, with its defaults, on real data. Figures are in points.

batch    adapt and forecast
fresh    decide rows that it did not adapt on, against adapting on them
audit    forecast from 50 random labels, beside the exact binomial interval
teach    30 labels that it asks for, against 30 random ones
novel    one class has no labels and is 2% of the field: is it among 20 asked rows?
rejects  the real error among accepted rows at max_error=0.05
costs    two classes, a miss costing five false alarms: the cost of a hundred rows
shares   the error of the class shares, beside QuaPy's (needs quapy)
peers    scikit-learn's classifiers on the same tasks, with their time
"""

import argparse
import copy
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tasks import BATCH_KINDS, Task, add_task_lists, generate_tasks, read_tasks

import fieldwise
from fieldwise.forecasting.forecast import rates


def fitted(task: Task, **options) -> fieldwise.FieldClassifier:
    return fieldwise.FieldClassifier(random_state=task.seed, **options).fit(task.X, task.y)


def judged(forecast: fieldwise.Forecast, actual: float) -> dict[str, float]:
    low, high = forecast.interval
    return {"forecast_error": abs(forecast.accuracy - actual), "covered": low <= actual <= high, "width": high - low}


def batch(task: Task) -> dict[str, float]:
    model = fitted(task)
    frozen, decided = model.score(task.field, task.truth), model.adapt(task.field).predict(task.field)
    adapted, forecast = np.mean(decided == task.truth), model.forecast(task.field)
    counts = confusion_matrix(task.truth, decided, labels=model.classes_)
    true, sizes = rates(counts / counts.sum()), counts.sum(axis=1)
    intervals = forecast.share_intervals, forecast.recall_intervals, forecast.precision_intervals
    held = {
        f"{name}_covered": np.mean(((low <= rate + 1e-9) & (rate - 1e-9 <= high))[~np.isnan(rate)])
        for name, rate, (low, high) in zip(
            ("share", "recall", "precision"), true, np.swapaxes(intervals, 1, 2), strict=True
        )
    }
    if ((sizes >= 10) & (2 * (counts - np.diag(counts.diagonal())).max(axis=1) > sizes)).any():
        held["recall_covered_if_swapped"] = held["recall_covered"]
    return {"frozen": frozen, "adapted": adapted, "gain": adapted - frozen} | judged(forecast, adapted) | held


def fresh(task: Task) -> dict[str, float]:
    model, rows, truth = fitted(task), task.field.iloc[1::2], task.truth[1::2]
    return {
        "unseen": model.adapt(task.field.iloc[::2]).score(rows, truth),
        "seen": model.adapt(rows).score(rows, truth),
    }


def audit(task: Task) -> dict[str, float]:
    model, rng, draws = fitted(task).adapt(task.field), np.random.default_rng(task.seed), []
    right = model.predict(task.field) == task.truth
    for _ in range(20):
        rows = rng.choice(len(right), min(50, len(right) // 2), replace=False)
        labels = np.where(np.isin(np.arange(len(right)), rows), task.truth, None)
        exact = binomtest(int(right[rows].sum()), len(rows)).proportion_ci(0.9)
        draws.append(judged(model.forecast(task.field, audit=labels), right.mean()) | {"exact_width": np.ptp(exact)})
    return pd.DataFrame(draws).mean().to_dict()


def teach(task: Task) -> dict[str, float]:
    """Three rounds of ten labels. Every model is scored on the rows that none was told about."""
    rng, everyone = np.random.default_rng(task.seed), np.arange(len(task.truth))
    models, unseen = {"untaught": fitted(task).adapt(task.field)}, everyone
    for arm in ("asked", "random"):
        models[arm], rest = copy.deepcopy(models["untaught"]), everyone
        for _ in range(3):
            rows = rest[models[arm].ask(task.field.iloc[rest], 10)] if arm == "asked" else rng.choice(rest, 10, False)
            models[arm].teach(task.field.iloc[rows], task.truth[rows])
            rest = np.setdiff1d(rest, rows)
        unseen = np.intersect1d(unseen, rest)
    return {arm: model.score(task.field.iloc[unseen], task.truth[unseen]) for arm, model in models.items()}


def novel(task: Task) -> dict[str, float]:
    classes, counts = np.unique(task.truth, return_counts=True)
    if len(classes) < 4 or len(task.truth) < 500:
        return {}
    rare = round(0.02 * len(task.truth))
    hidden = np.random.default_rng(task.seed).choice(classes[counts >= rare])
    kept, known = (task.truth != hidden) | (np.cumsum(task.truth == hidden) <= rare), task.y != hidden
    field, is_new = task.field[kept], task.truth[kept] == hidden
    model = fieldwise.FieldClassifier(random_state=task.seed).fit(task.X[known], task.y[known]).adapt(field)
    return {"found": is_new[model.ask(field, 20)].any(), "found_at_random": 1 - (1 - is_new.mean()) ** 20}


def rejects(task: Task) -> dict[str, float]:
    decided = fitted(task, max_error=0.05).adapt(task.field).decide(task.field)
    wrong = (decided["decision"] != task.truth)[~decided["rejected"]]
    return {"accepted_error": wrong.mean(), "rejected": decided["rejected"].mean()}


def costs(task: Task) -> dict[str, float]:
    """The rarer labelled class is the one that must not be missed."""
    classes, counts = np.unique(task.y, return_counts=True)
    if len(classes) != 2:
        return {}
    rare, common = classes[np.argsort(counts, kind="stable")]
    model = fitted(task, costs={(rare, common): 5})

    def cost() -> float:
        return np.mean((model.predict(task.field) != task.truth) * np.where(task.truth == rare, 5, 1))

    frozen = cost()
    model.adapt(task.field)
    return {"frozen_cost": frozen, "adapted_cost": cost()}


def shares(task: Task) -> dict[str, float]:
    """Half the summed absolute errors of the shares."""
    from quapy.method.aggregative import EMQ, KDEyML

    (X, field), (classes, codes) = encoded(task), np.unique(task.y, return_inverse=True)
    found = {"fieldwise": fitted(task).adapt(task.field).forecast(task.field).shares}
    for name, method in (("quapy_em", EMQ), ("quapy_kdey", KDEyML)):
        found[name] = method(LogisticRegression(max_iter=300)).fit(X, codes).predict(field)
    true = np.mean(task.truth[:, None] == classes, axis=0)
    return {name: np.abs(estimate - true).sum() / 2 for name, estimate in found.items()}


def peers(task: Task) -> dict[str, float]:
    (X, field), scores = encoded(task), {}
    models = {
        "logistic": LogisticRegression(max_iter=300),
        "extra_trees": ExtraTreesClassifier(random_state=0),
        "boosting": HistGradientBoostingClassifier(random_state=0),
    }
    for name, model in models.items():
        start = time.perf_counter()
        scores[name] = model.fit(X, task.y).score(field, task.truth)
    return scores | {"boosting_seconds": (time.perf_counter() - start) / 100}


def encoded(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """Imputed, standardised and one-hot, as a user would prepare the rows for a peer."""
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")),
    )
    text = dict.fromkeys(task.X.select_dtypes(exclude="number").columns, str)
    return encoder.fit_transform(task.X.astype(text)), encoder.transform(task.field.astype(text))


def main() -> None:
    modes = {mode.__name__: mode for mode in (batch, fresh, audit, teach, novel, rejects, costs, shares, peers)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("data", type=Path, help="a folder of Parquet data sets")
    add_task_lists(parser, required=False)
    parser.add_argument("--generate", action="store_true", help="make tasks from every data set in the folder")
    parser.add_argument("--kinds", nargs="+", default=BATCH_KINDS, choices=BATCH_KINDS)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    if not (args.tasks or args.generate):
        parser.error("give --tasks or --generate")
    warnings.filterwarnings("ignore", module="sklearn|quapy")

    seeds, runs = range(args.seeds), []
    if args.generate:
        groups = {"generated": (task for seed in seeds for task in generate_tasks(args.data, seed))}
    else:
        groups = {path.stem: read_tasks(path, args.data, args.kinds, seeds) for path in args.tasks}
    for group, tasks in groups.items():
        for task in (task for task in tasks if task.kind in args.kinds):
            start = time.perf_counter()
            if scores := {name: 100.0 * score for name, score in modes[args.mode](task).items()}:
                runs.append({"group": group, "kind": task.kind, "task": task.name} | scores)
                runs[-1]["seconds"] = time.perf_counter() - start
    by_task = pd.DataFrame(runs).groupby(["group", "kind", "task"], sort=False).mean()
    tables = [by_task, *(by_task.groupby(by, sort=False).mean() for by in (["group", "kind"], "group"))]
    print(*(table.round(1).to_string() for table in tables), by_task.mean().round(2).to_dict(), sep="\n\n")


if __name__ == "__main__":
    main()
