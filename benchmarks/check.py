"""Compare `check` with ATC and NannyML's CBPE as forecasts of a model's accuracy, from the same scores.

    python benchmarks/check.py DATA --tasks LIST... --scores DIR [--nannyml PYTHON]

The models are scikit-learn's extra trees and logistic regression, and their held-out scores come from five-fold
cross-validation. All methods forecast the same decisions: the class with the highest score. NannyML pins old
packages, so it runs in an environment of its own, whose interpreter --nannyml names. Figures are in points.
"""

import argparse
import json
import re
import subprocess
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tasks import BATCH_KINDS, Task, add_task_lists, read_tasks

from fieldwise.checking.check import check

MODELS = {"extra trees": ExtraTreesClassifier(random_state=0), "logistic": LogisticRegression(max_iter=300)}


def save_scores(task: Task, model: str, path: Path) -> None:
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")),
    )
    gaps = dict.fromkeys(task.X.select_dtypes(exclude="number"), "missing")
    X, field = encoder.fit_transform(task.X.fillna(gaps)), encoder.transform(task.field.fillna(gaps))
    classes, labels = np.unique(task.y, return_inverse=True)
    folds = StratifiedKFold(int(min(5, np.bincount(labels).max())), shuffle=True, random_state=task.seed)
    with warnings.catch_warnings(action="ignore"):
        held_out = cross_val_predict(MODELS[model], X, labels, cv=folds, method="predict_proba")
        scores = clone(MODELS[model]).fit(X, labels).predict_proba(field)
    truth, features = np.searchsorted(classes, task.truth), {"X": X, "F": field} if len(classes) == 2 else {}
    np.savez(path, held_out=held_out, labels=labels, field=scores, truth=truth, **features)


def cases(files: list[Path], data: Path, folder: Path, seeds: range) -> Iterator[tuple[dict[str, str], Path]]:
    """Each task's names and its file of scores, which is made if it is not there yet."""
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        for task in read_tasks(file, data, BATCH_KINDS, seeds):
            for model in MODELS:
                path = folder / (re.sub(r"\W+", "-", f"{task.kind} {task.name} {model} {task.seed}") + ".npz")
                if not path.exists():
                    save_scores(task, model, path)
                yield {"file": file.stem, "kind": task.kind, "model": model}, path


def atc(held_out: np.ndarray, labels: np.ndarray, field: np.ndarray) -> dict[str, float]:
    """Average thresholded confidence: the share of the field above the score that held-out accuracy marks off."""
    error = np.mean(held_out.argmax(axis=1) != labels)
    measures = {"ATC max": lambda p: p.max(axis=1), "ATC entropy": lambda p: (p * np.log(p + 1e-20)).sum(axis=1)}
    return {name: np.mean(of(field) >= np.quantile(of(held_out), error)) for name, of in measures.items()}


def compare(path: Path, top_only: bool) -> dict[str, float]:
    with np.load(path) as saved:
        held_out, labels, field, truth = (saved[name] for name in ("held_out", "labels", "field", "truth"))
    own = held_out.argmax(axis=1), field.argmax(axis=1)
    if top_only:
        checked = check(held_out.max(axis=1), labels, field.max(axis=1), decisions=own)
    else:
        checked = check(held_out, labels, field)
    actual = np.mean(own[1] == truth)
    forecasts = {"check": checked.as_given.accuracy, **atc(held_out, labels, field)}
    if (cbpe := path.with_suffix(".cbpe")).exists():
        forecasts["CBPE"] = json.loads(cbpe.read_text())["accuracy"]
    forecasts["held out"] = np.mean(held_out.argmax(axis=1) == labels)
    low, high = checked.as_given.interval
    shares = np.bincount(truth, minlength=field.shape[1]) / len(truth)
    corrected = np.mean(checked.decisions["decision"] == truth)
    return {name: abs(forecast - actual) for name, forecast in forecasts.items()} | {
        "covered": low <= actual <= high,
        "width": high - low,
        "shares error": np.abs(checked.shares - shares).sum() / 2,
        "by counting": np.abs(checked.as_given.confusion.sum(axis=0) - shares).sum() / 2,
        "gain": corrected - actual,
        "corrected error": abs(checked.forecast.accuracy - corrected),
        "corrected covered": checked.forecast.interval[0] <= corrected <= checked.forecast.interval[1],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of Parquet data sets")
    parser.add_argument("--scores", type=Path, required=True, help="a folder that keeps the scores between runs")
    parser.add_argument("--nannyml", metavar="PYTHON", help="an interpreter that can import nannyml")
    add_task_lists(parser)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--top-only", action="store_true", help="give check only each decision and its confidence")
    args = parser.parse_args()

    seeds = range(args.first_seed, args.first_seed + args.seeds)
    names, paths = zip(*cases(args.tasks, args.data, args.scores, seeds), strict=True)
    if args.nannyml:
        subprocess.run([args.nannyml, Path(__file__).with_name("check_cbpe.py"), *paths], check=True)
    results = [compare(path, args.top_only) for path in paths]
    runs = 100 * pd.DataFrame(results, pd.MultiIndex.from_frame(pd.DataFrame(names)), dtype=float)
    losses = ", ".join(f"over {points}: {(runs['gain'] < -points).sum()}" for points in (2, 5))
    print(f"worst gain: {runs['gain'].min():.1f}; of {len(runs)} runs, those that lose {losses}\n")
    if "CBPE" in runs:
        print(f"{runs['CBPE'].isna().sum()} runs on which CBPE fails are left out, for every method.\n")
        runs = runs.dropna()
    for by in (["model", "file"], ["kind"]):
        print(runs.groupby(by, sort=False).mean().round(1).to_string(), end="\n\n")
    print("all:", runs.mean().round(1).to_dict())


if __name__ == "__main__":
    main()
