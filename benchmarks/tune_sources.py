"""Score the constants in sources/trial.py, and refit the forecast's with each data set left out in turn.

The jobs are those of source_tasks.py. In a series of batches, 20 asked rows of each are taught after it is scored.
"""

import argparse
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import source_tasks
from fitting import Record, accuracy_fit, end_fit, interval_end, left_out, task_weights
from scipy.special import expit, logsumexp, softmax

from fieldwise import FieldClassifier
from fieldwise.core.labels import class_codes
from fieldwise.sources import trial as constants
from fieldwise.sources.trial import Trial

SEEDS = 3, 4, 5  # the published figures use the seeds below these
TAIL = 0.05


@dataclass(frozen=True)
class Guided:
    """A field that the sources guided."""

    record: Record
    trials: list[Trial]

    def chosen(self, most_models: int = 2) -> tuple[Trial, np.ndarray]:
        best = max(map(replace, self.trials[:most_models]), key=lambda each: logsumexp(each.odds))
        return best, softmax(best.odds)

    def accuracy(self, most_models: int = 2) -> float:
        best, weights = self.chosen(most_models)
        return replace(self.record, candidates=best.candidates).accuracy(weights)


def guided_fields(kind: str, job: source_tasks.Job) -> Iterator[Guided]:
    labelled = job.labelled
    model = FieldClassifier(random_state=job.seed).fit(labelled.X, labelled.y, groups=labelled.domains)
    frozen = [model.score(field.X, field.y) for field in job.fields]
    for number, field in enumerate(job.fields):
        inner = model.adapt(field.X)._model
        if inner.adaptation.guidance:
            sampled, embedding = inner.adaptation.field, inner.adaptation.embedding
            trials = inner.sources.trials(sampled, embedding, inner.sources.suggested_shares(sampled))
            truth = class_codes(field.y[model._sample(field.X, len(field.y))[0]], model.classes_)
            name = f"{job.data_set} {job.seed} {number}"
            yield Guided(Record(kind, kind, name, 1.0, frozen[number], trials[0].candidates, truth), trials)
        if number + 1 < len(job.fields):
            asked = model.ask(field.X, 20)
            model.teach(field.X.iloc[asked], field.y[asked])


def score_odds(fields: list[Guided]) -> pd.DataFrame:
    """The accuracy with each weight as it is, without it and doubled, and without the common scale."""
    scores = {"frozen": [each.record.frozen for each in fields], "as it is": [each.accuracy() for each in fields]}
    scores["own scales"] = [each.accuracy(1) for each in fields]
    for name, weight in constants.ODDS.items():
        for factor in 0, 2:
            with mock.patch.dict(constants.ODDS, {name: factor * weight}):
                scores[f"{name} x{factor}"] = [each.accuracy() for each in fields]
    return pd.DataFrame(scores)


def fit_forecast(fields: list[Guided]) -> pd.DataFrame:
    records, actual = [each.record for each in fields], np.array([each.accuracy() for each in fields])
    found = pd.DataFrame(best.indicators(weights) for best, weights in (each.chosen() for each in fields))
    rows = np.array([len(record.truth) for record in records])

    def regress(part: str, fitter, *arguments) -> np.ndarray:
        table = found[list(getattr(constants, part))]
        fit = fitter(table.to_numpy(), *arguments)
        print(part, "=", dict(zip(table, fit(task_weights(records)).round(2).tolist(), strict=True)))
        return (table.to_numpy() * left_out(records, fit)).sum(axis=1)

    forecast = expit(regress("ACCURACY", accuracy_fit, actual))
    low, high = (
        interval_end(forecast, regress(part, end_fit, forecast, actual, rows, side, TAIL), rows, side)
        for part, side in (("BELOW", -1), ("ABOVE", 1))
    )
    holds = (low <= actual) & (actual <= high + 1e-3)
    return pd.DataFrame({"off by": np.abs(forecast - actual), "holds": holds, "width": high - low})


def collect(kind: str, data: Path, cache: Path | None) -> list[Guided]:
    if cache and (stored := cache / f"{kind}.pickle").exists():
        return pickle.loads(stored.read_bytes())
    jobs = (job for seed in SEEDS for job in getattr(source_tasks, kind)(data, seed))
    fields = [field for job in jobs for field in guided_fields(kind, job)]
    if cache:
        (cache / f"{kind}.pickle").write_bytes(pickle.dumps(fields))
    return fields


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of data sets with domains")
    parser.add_argument("--kinds", nargs="+", default=["sites", "seasons"], choices=["sites", "seasons"])
    parser.add_argument("--cache", type=Path, help="a folder that keeps the records between runs")
    args = parser.parse_args()
    fields = [field for kind in args.kinds for field in collect(kind, args.data, args.cache)]
    by_kind = pd.concat([score_odds(fields), fit_forecast(fields)], axis=1).groupby([f.record.kind for f in fields])
    print((100 * by_kind.mean()).assign(fields=by_kind.size()).T.round(1).to_string())
