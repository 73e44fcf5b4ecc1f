"""Score the forecasts of each metric, and the decisions that aim at one, on any model's scores.

    python benchmarks/metrics.py MODE SCORES [--nannyml PYTHON]

forecast   without labels, beside NannyML's CBPE if --nannyml names an interpreter that has it
audit      how often the intervals hold with 100 audit rows, at three levels
decide     F1 and balanced accuracy on two classes, beside scikit-learn's TunedThresholdClassifierCV

SCORES is a folder of the files that check.py writes. The true values are scikit-learn's. Figures are in points.
"""

import argparse
import json
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from check import MODELS
from sklearn import metrics
from sklearn.model_selection import StratifiedKFold, TunedThresholdClassifierCV

from fieldwise.checking.check import check
from fieldwise.field.audit import draw_audit

LEVELS = 0.9, 0.95, 0.99
_TUNED: dict[tuple, TunedThresholdClassifierCV] = {}  # several fields share their labelled rows


def true_values(saved: dict, decided: np.ndarray) -> dict[str, float]:
    truth, scores = saved["truth"], saved["field"]
    classes = [_positive(saved)] if scores.shape[1] == 2 else np.unique(truth)
    values = {
        "accuracy": metrics.accuracy_score(truth, decided),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, decided),
        "f1": metrics.f1_score(truth, decided, labels=classes if scores.shape[1] == 2 else None, average="macro"),
    }
    if len(set(truth)) > 1:
        for name, score in ("roc_auc", metrics.roc_auc_score), ("average_precision", metrics.average_precision_score):
            values[name] = np.mean([score(truth == code, scores[:, code]) for code in classes])
    return values


def forecast(path: Path, saved: dict) -> list[dict]:
    found = check(saved["held_out"], saved["labels"], saved["field"]).as_given.metrics
    peer = json.loads(cbpe.read_text()) if (cbpe := path.with_suffix(".cbpe")).exists() else {}
    rows = []
    for name, true in true_values(saved, saved["field"].argmax(axis=1)).items():
        own, theirs = found[name], abs(peer.get(name, np.nan) - true)
        rows.append({"metric": name, "off": abs(own.value - true), **_judged(own, true)})
        rows[-1] |= {"off beside CBPE": rows[-1]["off"] + 0 * theirs, "CBPE": theirs}
    return rows


def audit(path: Path, saved: dict) -> list[dict]:
    field, truth, rows = saved["field"], saved["truth"], []
    if len(truth) < 250:
        return []
    proba, decided = check(saved["held_out"], saved["labels"], field).proba, field.argmax(axis=1)
    drawn = draw_audit(decided, 100, np.random.default_rng(truth), proba=proba)
    labels, values = np.full(len(truth), None), true_values(saved, decided)
    labels[drawn[0]] = truth[drawn[0]]
    for level in LEVELS:
        found = check(saved["held_out"], saved["labels"], field, audit=labels, audit_chances=drawn, level=level)
        for name, true in values.items():
            own = found.as_given.metrics[name]
            rows.append({"metric": f"{name} {level:.0%}", "off": abs(own.value - true), **_judged(own, true)})
    return rows


def decide(path: Path, saved: dict) -> list[dict]:
    if "X" not in saved:
        return []
    labels, positive, rows = saved["labels"], _positive(saved), []
    model = MODELS["logistic" if "logistic" in path.name else "extra trees"]
    folds = StratifiedKFold(int(min(5, np.bincount(labels).min())), shuffle=True, random_state=0)
    for name in "f1", "balanced_accuracy":
        own = check(saved["held_out"], labels, saved["field"], metric=name).decisions["decision"]
        try:
            if (key := (str(model), name, saved["X"].tobytes(), labels.tobytes())) not in _TUNED:
                _TUNED[key] = TunedThresholdClassifierCV(model, scoring=name, cv=folds).fit(
                    saved["X"], labels == positive
                )
        except ValueError:  # as when the model's scores are all the same
            continue
        ways = {"check": own, "tuned": np.where(_TUNED[key].predict(saved["F"]), positive, 1 - positive)}
        ways["likeliest"] = saved["field"].argmax(axis=1)
        rows.append({"metric": name} | {way: true_values(saved, decided)[name] for way, decided in ways.items()})
    return rows


def _positive(saved: dict) -> int:
    return int(saved["labels"].mean() <= 0.5)


def _judged(metric, true: float) -> dict[str, float]:
    return {"holds": metric.low - 1e-9 <= true <= metric.high + 1e-9, "width": metric.high - metric.low}


def main() -> None:
    modes = {mode.__name__: mode for mode in (forecast, audit, decide)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("scores", type=Path)
    parser.add_argument("--nannyml", metavar="PYTHON")
    args = parser.parse_args()
    paths = sorted(args.scores.glob("*.npz"))
    if args.nannyml:
        subprocess.run([args.nannyml, Path(__file__).with_name("check_cbpe.py"), *paths], check=True)
    with warnings.catch_warnings(action="ignore"):
        found = ((path.name.split("-")[0], modes[args.mode](path, dict(np.load(path)))) for path in paths)
        runs = pd.DataFrame([row | {"kind": kind} for kind, rows in found for row in rows])
    groups = pd.concat([runs.assign(kind="all"), runs]).groupby(["kind", "metric"], sort=False)
    print((100 * groups.mean()).round(1).assign(runs=groups.size()).to_string())


if __name__ == "__main__":
    main()
