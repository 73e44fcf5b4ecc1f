"""Fit the meta-model to recorded examples, and score it on the data sets that each member of the ensemble left out.

    python -m training.fit EXAMPLES... [--out WEIGHTS]

The forecaster learns from results that were weighed by the member that had not seen their data set. So it knows how
the weigher fares on new data.
"""

import argparse
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.stats import norm

from fieldwise.forecasting.uncertainty import NORMAL_SCORES
from fieldwise.meta import network
from fieldwise.meta.model import WEIGHTS, MetaModel, Network, Weighing, pooling
from training import examples, networks
from training.examples import Example
from training.losses import Result, WeighingLoss, pinball_loss, with_luck
from training.networks import MEMBERS, WIDTH, Schedule, fold_of, member

WEIGHER, FORECASTER = Schedule(epochs=6), Schedule(epochs=5, dropout=0.17, noise=0.12)
_NOT_WEIGHED = "track"


def fit_weigher(found: Sequence[Example], schedule: Schedule, loss: WeighingLoss) -> Network:
    found = [each for each in found if each.caller != _NOT_WEIGHED]
    return networks.train(networks.untrained(found, {"head": network.OUTPUTS}, 0), found, loss, schedule, 0)


def fit_forecaster(results: Sequence[Result], schedule: Schedule) -> Network:
    heads = {"result": WIDTH, "result mean": WIDTH, "head": len(NORMAL_SCORES)}
    return networks.train(networks.untrained(results, heads, 1), results, pinball_loss, schedule, 1)


def weighed(found: Sequence[Example], weigher: Network) -> tuple[list[Result], pd.DataFrame]:
    """Each example as the member that left it out decides it, and the scores of those decisions."""
    members, results, scores = [MetaModel(member(weigher, n), weigher) for n in range(MEMBERS)], [], []
    for each in found:
        evidence, as_it_is = each.evidence, Weighing.only(0, each.evidence)
        weighing = as_it_is if each.caller == _NOT_WEIGHED else members[fold_of(each)].weigh(evidence)
        proba, truth = weighing(evidence.proba), each.truth
        decided = proba.argmax(axis=1) if each.decided is None else each.decided
        results.append(_result(each, weighing, decided))
        before, right = np.mean(evidence.proba[0].argmax(axis=1) == truth), proba.argmax(axis=1) == truth
        errors = np.array([evidence.proba[0], proba]) - (truth[:, None] == np.arange(proba.shape[1]))
        briers, gain = np.square(errors).sum(axis=2).mean(axis=1), right.mean() - before
        recall = np.mean([right[truth == code].mean() for code in np.unique(truth)])
        scores.append([before, gain, gain < -0.04, gain < -0.15, recall, *briers])
    columns = ["before", "gain", "lose 4", "lose 15", "recall", "Brier before", "Brier"]
    return results, pd.DataFrame(scores, columns=columns, dtype=float)


def as_it_is(example: Example) -> Result:
    """With the likeliest classes of the first candidate."""
    return _result(example, Weighing.only(0, example.evidence), example.proba[0].argmax(axis=1))


def _result(example: Example, weighing: Weighing, decided: np.ndarray) -> Result:
    evidence, accuracy = example.evidence, np.mean(decided == example.truth)
    if example.everywhere is not None:
        evidence = replace(evidence, proba=example.everywhere.astype(np.float32))
        decided = weighing(evidence.proba).argmax(axis=1)
    told = evidence.with_result(weighing.weights, proba := weighing(evidence.proba), decided)
    parts = {"names": tuple(told.features), "table": told.table(list(told.features)).astype(np.float16)}
    parts["pooling"], parts["confidence"] = pooling(weighing.weights, proba, decided)
    return Result(**{each.name: getattr(example, each.name) for each in fields(Example)} | parts, accuracy=accuracy)


def forecast_scores(results: Sequence[Result], forecaster: Network) -> pd.DataFrame:
    """Of the forecast by the member that left each result out."""
    members, angles = [member(forecaster, n) for n in range(MEMBERS)], []
    for each in results:
        own = members[fold_of(each)]
        parts = own.read(each.evidence), each.pooling[None], each.confidence[None]
        angles.append(network.accuracy_angles(own.parameters, *parts, np)[0, 0])
    quantiles = np.sin(with_luck(torch.tensor(np.array(angles)), results).numpy().clip(0, np.pi / 2)) ** 2
    accuracy, scores = np.array([each.accuracy for each in results]), {}

    def at(level: float) -> np.ndarray:
        return np.array([np.interp(norm.ppf(level), NORMAL_SCORES, row) for row in quantiles])

    scores["off by"] = np.abs(at(0.5) - accuracy)
    for level in 0.5, 0.99, 0.9:
        low, high = at((1 - level) / 2), at((1 + level) / 2)
        miss = np.maximum(low - accuracy, accuracy - high).clip(0)
        scores[f"{level:.0%} holds"] = miss < 1e-6
    return pd.DataFrame(scores | {"width": high - low, "interval score": high - low + 20 * miss})


def report(results: Sequence[Result], scores: pd.DataFrame) -> str:
    """In points, by caller and for adapting also by the kind of field."""
    callers, kinds = (np.array([getattr(each, name) for each in results]) for name in ("caller", "kind"))
    groups = scores.groupby(callers), scores[callers == "adapt"].groupby(kinds[callers == "adapt"])
    return "\n\n".join((100 * each.mean()).round(1).assign(fields=each.size()).to_string() for each in groups)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    args = parser.parse_args()
    if not (found := examples.load(args.folders)):
        parser.error("These folders hold no examples. Make some with training.generate.")
    weigher = fit_weigher(found, WEIGHER, WeighingLoss())
    results, scores = weighed(found, weigher)
    forecaster = fit_forecaster(results, FORECASTER)
    networks.save(MetaModel(weigher, forecaster), args.out)
    print(report(results, scores.join(forecast_scores(results, forecaster))))


if __name__ == "__main__":
    main()
