"""A field of several domains, decided as one and source by source, with groups that are sites and others."""

import argparse
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd

from fieldwise import FieldClassifier

LABELLED_ROWS, SITES, SITE_ROWS = 400, 5, 300


def fields(data: Path, seed: int) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Labelled rows from one or two domains, and a field from up to five others."""
    for path in sorted(data.glob("*.parquet")):
        table = (
            pd.read_parquet(path).drop(columns=["row", "col"], errors="ignore").astype({"label": str, "domain": str})
        )
        table, sizes = table.sample(frac=1, random_state=seed), table.domain.value_counts().sort_index()
        domains = np.random.default_rng(seed).permutation(sizes.index[sizes >= 120].to_numpy())
        first = 1 if len(domains) < 7 else 2
        labelled = table[table.domain.isin(domains[:first])][:LABELLED_ROWS]
        field = table[table.domain.isin(domains[first : first + SITES]) & table.label.isin(labelled.label)]
        if field.domain.nunique() > 1 and labelled.label.nunique() > 1:
            yield path.stem, labelled, field.groupby("domain").head(SITE_ROWS)


def score(labelled: pd.DataFrame, field: pd.DataFrame, seed: int) -> Iterator[dict[str, object]]:
    X, rows, truth = *(table.drop(columns=["label", "domain"]) for table in (labelled, field)), field.label.to_numpy()
    fitted = FieldClassifier(random_state=seed).fit(X, labelled.label)
    pooled = deepcopy(fitted).adapt(rows)
    before, plain = pooled.predict(rows) == truth, pooled.forecast(rows)
    kinds = {
        "sites": field.domain,
        "patients of 20 rows": field.domain + (field.groupby("domain").cumcount() // 20).astype(str),
        "at random": pd.Series(np.arange(len(field)) % SITES, field.index),
        "one class of one site": field.domain + field.label,
    }
    for kind, groups in kinds.items():
        model = deepcopy(fitted).adapt(rows, groups)
        right, forecast = model.predict(rows, groups) == truth, model.forecast(rows, groups=groups)
        each = [(source, right[groups == name].mean()) for name, source in forecast.sources.items()]
        yield {
            "groups": kind,
            "gain": right.mean() - before.mean(),
            "off_as_one": abs(plain.accuracy - before.mean()),
            "off": abs(forecast.accuracy - right.mean()),
            "holds": forecast.interval[0] <= right.mean() <= forecast.interval[1],
            "source_off": np.mean([abs(source.accuracy - true) for source, true in each] or np.nan),
            "source_holds": np.mean(
                [source.interval[0] <= true <= source.interval[1] for source, true in each] or np.nan
            ),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of Parquet data sets")
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    runs = pd.DataFrame(
        {"data": name} | figures
        for seed in range(args.seeds)
        for name, labelled, field in fields(args.data, seed)
        for figures in score(labelled, field, seed)
    )
    table = 100 * runs.groupby(["groups", "data"]).mean()
    summary = table.groupby("groups").mean().assign(worst_gain=table.gain.groupby("groups").min())
    print(table.gain.unstack(0).round(1).to_string(), summary.round(1).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
