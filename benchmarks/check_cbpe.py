"""Write NannyML's CBPE forecast of accuracy beside each file of scores. check.py runs this; it needs only nannyml."""

import argparse
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd


def cbpe(held_out: np.ndarray, labels: np.ndarray, field: np.ndarray) -> float:
    os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"
    import nannyml

    columns = {code: f"p{code}" for code in range(field.shape[1])}
    binary = len(columns) == 2
    reference, analysis = (
        pd.DataFrame(scores, columns=list(columns.values())).assign(decided=scores.argmax(axis=1))
        for scores in (held_out, field)
    )
    estimator = nannyml.CBPE(
        metrics=["accuracy"],
        y_pred="decided",
        y_pred_proba="p1" if binary else columns,
        y_true="label",
        problem_type="classification_binary" if binary else "classification_multiclass",
        chunk_number=1,
    )
    try:
        results = estimator.fit(reference.assign(label=labels)).estimate(analysis)
    except nannyml.exceptions.CalculatorException:  # as when a class has one held-out row
        return np.nan
    return float(results.filter(period="analysis").to_df()["accuracy", "value"].iloc[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    for path in parser.parse_args().files:
        if not path.with_suffix(".cbpe").exists():
            with np.load(path) as saved, warnings.catch_warnings(action="ignore"):
                forecast = cbpe(saved["held_out"], saved["labels"], saved["field"])
            path.with_suffix(".cbpe").write_text(repr(forecast))


if __name__ == "__main__":
    main()
