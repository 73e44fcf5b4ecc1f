"""Measure what each kind of context adds to an adapted FieldClassifier, on real data."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from fieldwise import FieldClassifier
from fieldwise.field.context import by_source, in_order, with_priors

LABELLED, FIELD = 500, 3000
# For each data set: the start of the labelled domains' names, and the kinds of context that it offers.
SETS = {
    "pendigits": ("tes_writer0", ["source", "order"]),
    "gas_drift": ("batch01", ["source", "priors"]),
    "keystroke": ("block00", ["source"]),
    "outdoor": ("block00", ["source", "order"]),
    "noaa_weather": ("block00", ["order"]),
    "elec2": ("block00", ["order"]),
    "portal_rodents": ("1977", ["source", "priors"]),
    "gss_degree": ("1970s", ["priors"]),
}


def measure(table: pd.DataFrame, start: str, kinds: list[str], seed: int) -> dict[str, float]:
    """The field is a stretch of the file in its own order for `order`, and a sample of it otherwise."""
    source = table["domain"].str.startswith(start)
    labelled = table[source].sample(frac=1, random_state=seed)[:LABELLED]
    rest = table[~source & table["label"].isin(labelled["label"])]
    field = rest[:FIELD] if "order" in kinds else rest.sample(frac=1, random_state=seed)[:FIELD]
    X, X_field = (rows.drop(columns=["label", "domain"]) for rows in (labelled, field))
    model = FieldClassifier(random_state=seed).fit(X, labelled["label"]).adapt(X_field)
    # Each row's priors are the class counts of its domain, among the rows outside the field.
    others = rest.drop(field.index)
    counts = pd.crosstab(others["domain"], others["label"]).reindex(columns=model.classes_, fill_value=0) + 1
    ways = {
        "source": lambda: by_source(model, X_field, field["domain"]),
        "order": lambda: in_order(model, X_field),
        "priors": lambda: with_priors(model, X_field, counts.reindex(field["domain"])),
    }

    def accuracy(proba: np.ndarray) -> float:
        return 100 * np.mean(model.classes_[proba.argmax(axis=1)] == field["label"].to_numpy(str))

    adapted = accuracy(model.predict_proba(X_field))
    return {"adapted": adapted} | {kind: accuracy(ways[kind]()) - adapted for kind in kinds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of Parquet data sets")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    runs = pd.DataFrame(
        {"data": name, **measure(pd.read_parquet(args.data / f"{name}.parquet"), *SETS[name], seed)}
        for name in SETS
        for seed in range(args.seeds)
    )
    print(runs.groupby("data", sort=False).mean().round(1).to_string(na_rep=""))


if __name__ == "__main__":
    main()
