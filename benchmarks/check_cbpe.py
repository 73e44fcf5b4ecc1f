"""Write NannyML's CBPE forecasts beside each file of scores. Other benchmarks run this; it needs only nannyml."""

import argparse
import json
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

METRICS = ["accuracy", "f1", "roc_auc", "average_precision"]


def cbpe(held_out: np.ndarray, labels: np.ndarray, field: np.ndarray) -> dict[str, float]:
    """Of two classes, the one with fewer labels is the positive one."""
    os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"
    import nannyml

    columns = {code: f"p{code}" for code in range(field.shape[1])}
    binary = len(columns) == 2
    reference, analysis = (
        pd.DataFrame(scores, columns=list(columns.values())).assign(decided=scores.argmax(axis=1))
        for scores in (held_out, field)
    )
    if binary and labels.mean() > 0.5:
        labels = 1 - labels
        reference, analysis = (
            each.assign(p1=each["p0"], decided=1 - each["decided"]) for each in (reference, analysis)
        )
    estimator = nannyml.CBPE(
        metrics=METRICS,
        y_pred="decided",
        y_pred_proba="p1" if binary else columns,
        y_true="label",
        problem_type="classification_binary" if binary else "classification_multiclass",
        chunk_number=1,
    )
    try:
        results = estimator.fit(reference.assign(label=labels)).estimate(analysis)
    except nannyml.exceptions.CalculatorException:  # as when a class has one held-out row
        return dict.fromkeys(METRICS, np.nan)
    table = results.filter(period="analysis").to_df()
    return {name: float(table[name, "value"].iloc[0]) for name in METRICS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    for path in parser.parse_args().files:
        if not path.with_suffix(".cbpe").exists():
            with np.load(path) as saved, warnings.catch_warnings(action="ignore"):
                forecasts = cbpe(saved["held_out"], saved["labels"], saved["field"])
            path.with_suffix(".cbpe").write_text(json.dumps(forecasts))


if __name__ == "__main__":
    main()
