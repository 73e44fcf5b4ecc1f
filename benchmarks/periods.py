"""Time `fieldwise check --by` against NannyML's CBPE on twelve months of 100,000 simulated scores, from the same files.

    python benchmarks/periods.py --nannyml PYTHON

Both read the files and forecast accuracy, F1, ROC AUC and average precision for each month, beside the true values of
the first ten. Only fieldwise also writes a page.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit

ROWS, MONTHS = 100_000, 12
CBPE = """
import nannyml, pandas as pd
reference, analysis = pd.read_csv("held_out.csv"), pd.read_csv("field.csv")
print(nannyml.CBPE(
    metrics=["accuracy", "f1", "roc_auc", "average_precision"], y_pred="y_pred", y_pred_proba="y_pred_proba",
    y_true="y", timestamp_column_name="date", problem_type="classification_binary", chunk_period="M",
).fit(reference).estimate(analysis).to_df())
"""


def month(number: int, rng: np.random.Generator) -> pd.DataFrame:
    proba = expit(rng.normal(-3.5 + 0.02 * number, 1.3, ROWS)).round(6)
    days = pd.Timestamp("2026-01-01") + pd.DateOffset(months=number) + pd.to_timedelta(np.arange(ROWS) % 28, "D")
    truth = pd.array(rng.random(ROWS) < proba, "Int8") if number < MONTHS - 2 else None
    return pd.DataFrame({"date": days, "y_pred_proba": proba, "y_pred": 1 * (proba > 0.2), "y": truth})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nannyml", metavar="PYTHON", required=True)
    ours = [
        sys.executable,
        *[
            "-m",
            "fieldwise",
            "check",
            "held_out.csv",
            "field.csv",
            "--label",
            "y",
            "--by",
            "date",
            "--report",
            "page.html",
        ],
    ]
    commands = {"fieldwise": ours, "NannyML": [parser.parse_args().nannyml, "-c", CBPE]}
    rng, environment = np.random.default_rng(0), os.environ | {"NML_DISABLE_USAGE_LOGGING": "1"}
    with TemporaryDirectory() as folder:
        month(-1, rng).to_csv(Path(folder, "held_out.csv"), index=False)
        pd.concat([month(number, rng) for number in range(MONTHS)]).to_csv(Path(folder, "field.csv"), index=False)
        for name, command in [*commands.items()] * 2:
            start = time.perf_counter()
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
            print(f"{name:10} {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
