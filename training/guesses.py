"""Train the meta-model's forecaster for models that learn from guesses or from the names of the classes.

    python -m training.guesses FOLDER... --examples EXAMPLES [--draws N] [--out WEIGHTS]

Each draw adds its examples to that folder, and all that are there are learned from. A table's own `guess:` columns
serve in some draws. The others get simulated sources or, for texts, only the names.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from fieldwise.core.inputs.labels import class_codes
from fieldwise.errors import InputError
from fieldwise.field.classifier import FieldClassifier
from fieldwise.forecasting.uncertainty import NORMAL_SCORES
from fieldwise.meta import model
from fieldwise.meta.evidence import Evidence
from training import examples, sources, tables
from training.examples import NOT_SCORED, Example

_WIDEST, _LEAST_ROWS = 150, 150
_TEXT_WEIGHT, _WIDENINGS = 12, 20


class _Told:
    """Stands in for the forecaster, which may not exist yet."""

    def accuracy(self, evidence: Evidence, weights: np.ndarray, proba: np.ndarray, decided: np.ndarray) -> np.ndarray:
        self.last = evidence
        return np.arcsin(np.sqrt(proba.max(axis=1).mean())) + 0.1 * NORMAL_SCORES


def draw(table: pd.DataFrame, rng: np.random.Generator) -> Iterator[Example]:
    """One field, first with no true label and then after rounds of random or asked ones."""
    own = table.filter(regex="^(guess|confidence):")
    table, has_texts = table.drop(columns=own.columns), "text" in table
    kind = rng.choice([*sources.KINDS, "model", *["names"] * 4 * has_texts, *["own"] * 6 * (not own.empty)])
    if kind == "names":
        classes = rng.permutation(table["label"].unique())
        table = table[table["label"].isin(classes[: rng.integers(2, 2 * len(classes))])]
    elif kind != "own":
        table = tables.varied(table.iloc[:, :_WIDEST].assign(**table[["label", "domain"]]), rng)
    weights = table["label"].map({name: rng.lognormal(0, 0.5) for name in table["label"].unique()})
    order = np.argsort(rng.exponential(size=len(table)) / weights.to_numpy(float))
    table = table.iloc[order[: round(np.exp(rng.uniform(np.log(_LEAST_ROWS), np.log(1500))))]]
    if len(table) < _LEAST_ROWS or table["label"].nunique() < 2:
        return
    X, y = tables.features(table), table["label"].to_numpy(str)
    if kind == "own":
        names = own.filter(like="guess:").columns
        X = X.join(
            own.drop(columns=names[rng.random(len(names)) * (np.arange(len(names)) > 0) > rng.uniform(0.4, 1.5)])
        )
    elif kind != "names":
        X = X.join(guessed := sources.simulated_guesses(table, kind, rng))
        X = guessed if rng.random() < 0.05 else X
    classifier = FieldClassifier(guesses=None if kind == "names" else "guess:*", descriptions=np.unique(y))
    told, is_asked = np.zeros(len(y), bool), rng.random() < 0.3
    with patch.object(model, "for_guesses", lambda forecaster=_Told(): forecaster):  # noqa: B008
        classifier.fit(X, None)
        for total in 0, *np.unique(np.exp(rng.normal(3.5, 1.2, 2)).clip(1, len(y) / 2).astype(int)):
            if n_new := int(total - told.sum()):
                rows = classifier.ask(X, n_new) if is_asked else rng.permutation(np.flatnonzero(~told))[:n_new]
                told[rows] = True
                classifier.teach(X.iloc[rows], y[rows])
            places = classifier._model.expert.consensus.space.rows(classifier.columns_.read(X)).sampled
            truth = np.where(told, NOT_SCORED, class_codes(y, classifier.classes_))[np.argsort(places, kind="stable")]
            caller = "guesses" if total else "no label"
            yield Example.of(caller, kind, model.for_guesses().last, truth)


def generate(paths: list[Path], seeds: range, out: Path, until: float) -> None:
    weights = np.array([_TEXT_WEIGHT if "text" in tables.read(path) else 1 for path in paths])
    for seed in (seed for seed in seeds if time.time() < until):
        rng = np.random.default_rng(seed)
        path = paths[rng.choice(len(paths), p=weights / weights.sum())]
        try:
            with warnings.catch_warnings(action="ignore"):
                found = list(draw(tables.read(path), rng))
        except InputError:  # such as names that are codes
            continue
        for example in found:
            example.data = path.stem.partition("_")[0]  # related sets share rows
        examples.save(found, out / f"{seed:07}.examples")


def widened(forecaster: model.Network, factor: float) -> model.Network:
    """With the same medians."""
    head, biases = (forecaster.parameters[name].copy() for name in ("head", "head biases"))
    head[..., 0] /= factor
    biases[..., 0] /= factor
    biases[..., 1:] += np.log(factor)
    return replace(forecaster, parameters=forecaster.parameters | {"head": head, "head biases": biases})


def main() -> None:
    from training import fit, networks

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--examples", type=Path, required=True)
    parser.add_argument("--draws", type=int, default=1500)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first")
    parser.add_argument("--minutes", type=float, default=15, help="stop after so long, with fewer draws")
    parser.add_argument("--out", type=Path, default=model.GUESS_WEIGHTS)
    args = parser.parse_args()
    args.examples.mkdir(parents=True, exist_ok=True)
    paths = [path for folder in args.folders for path in sorted(folder.glob("*.parquet"))]
    generate(paths, range(args.first, args.first + args.draws), args.examples, time.time() + 60 * args.minutes)
    results = [fit.as_it_is(example) for example in examples.load([args.examples])]
    forecaster = fit.fit_forecaster(results, networks.Schedule(epochs=14, dropout=0.2, noise=0.2))
    for _ in range(_WIDENINGS):  # so few data sets are learned in part by heart
        if (scores := fit.forecast_scores(results, forecaster))["90% holds"].mean() >= 0.9:
            break
        forecaster = widened(forecaster, 1.05)
    networks.save({"forecaster": forecaster}, args.out)
    groups = scores.groupby([[each.caller for each in results], [each.kind for each in results]])
    print((100 * groups.mean()).round(1).assign(fields=groups.size()).to_string())


if __name__ == "__main__":
    main()
