"""Refit the constants in adaptation/calibration.py and weighing.py, and score them on data sets left out in turn."""

import argparse
import pickle
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from fitting import Record, accuracy_fit, end_fit, interval_end, left_out, task_weights, weighing_fit
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from tasks import (
    BATCH_KINDS,
    Task,
    add_task_lists,
    gaussian_tasks,
    generate_tasks,
    moved_tasks,
    other_fields,
    read_tasks,
)

from fieldwise.adaptation import calibration, weighing
from fieldwise.adaptation.adapt import embedding_for, propose
from fieldwise.adaptation.candidates import Statistics
from fieldwise.adaptation.shift import Shift, usable_columns
from fieldwise.core.arrays import normalise
from fieldwise.forecasting.forecast import Uncertainty
from fieldwise.frozen.pool import Frozen
from fieldwise.frozen.training import Training

REFINEMENTS = {False: ("plain", "smoothed", "regrouped"), True: ("plain", "blended", "diffused", "regrouped")}
# Real shifts between whole domains are what users bring, so they count for more than those that we cut or simulate.
LISTED_WEIGHT = 4
CUT = {"generated": 1, "pairs": 0.7, "halves": 0.4, "drift": 0.25}
GROUP_WEIGHTS = CUT | {"ordinary": 5, "small": 0.3, "part": 0.4, "end": 0.5, "gaussians": 0.3}
TAILS = {"steady": (0.06, 0.04), "moved": (0.08, 0.04), "small": (0.05, 0.05)}  # of tasks, below and above
TAILS["vectors"] = 0.05, 0.04


def all_tasks(data: Path, more: Path, lists: list[Path]) -> Iterator[tuple[str, Task]]:
    for path in lists:
        yield from ((path.stem, task) for task in read_tasks(path, data, BATCH_KINDS, range(3)))
    for folder in (data, more):
        yield from (("generated", task) for task in generate_tasks(folder, 7))
        for task in moved_tasks(folder, 1):
            yield next((way for way in ("drift", "halves") if f"{way}=" in task.name), "pairs"), task
    yield from (("gaussians", task) for task in gaussian_tasks(0))


def all_records(data: Path, more: Path, lists: list[Path]) -> Iterator[Record]:
    rng = np.random.default_rng(0)
    for group, task in all_tasks(data, more, lists):
        training = Training.read(task.X, task.y, random_state=task.seed)[0]
        field, truth = training.columns.read(task.field), np.searchsorted(training.classes, task.truth)
        whole = Frozen.fit(training)
        frozen = whole.restricted(usable_columns(training.rows.values, field, training.columns.is_text))
        others = other_fields(task.kind, field, truth, frozen.encoding.numbers, rng) if group in CUT else ()
        for number, (way, rows, codes) in enumerate([(group, field, truth), *others]):
            weight = GROUP_WEIGHTS.get(way, LISTED_WEIGHT)
            yield record_of(way, task.kind, f"{task.name} {number}", weight, whole, frozen, rows, codes)


def record_of(
    group: str, kind: str, name: str, weight: float, whole: Frozen, frozen: Frozen, field: np.ndarray, truth: np.ndarray
) -> Record:
    candidates = propose(Shift.find(frozen, field), embedding_for(frozen, field, frozen.usable))
    before = float(np.mean(whole.proba(field).argmax(axis=1) == truth))
    return Record(group, kind, name, weight, before, candidates, truth)


def weigh(records: list[Record], names: list[str]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The constants from all records, and each record's candidate weights with its data set left out."""
    found = [weighing.evidence(each.candidates) for each in records]
    tables = [np.column_stack([each[name] for name in names]) for each in found]
    fit = weighing_fit(records, tables)
    blind = [softmax(table @ constants) for table, constants in zip(tables, left_out(records, fit), strict=True)]
    return fit(task_weights(records)), blind


def accuracies(records: list[Record], mixtures: list[np.ndarray]) -> np.ndarray:
    return np.array([each.accuracy(mixture) for each, mixture in zip(records, mixtures, strict=True)])


def without(record: Record, step: str) -> Record:
    """The record with no candidate of this proposal or refinement."""
    found = record.candidates
    names = np.array([each.name for each in found.proposals])[found.proposal]
    kept = (names != step) & (np.array(REFINEMENTS[found.facts.on_vectors])[found.refinement] != step)
    rest = {name: getattr(found, name)[kept] for name in ("proposal", "refinement", "proba")}
    statistics = Statistics(**{name: values[kept] for name, values in vars(found.statistics).items()})
    return replace(record, candidates=replace(found, statistics=statistics, **rest))


def show(title: str, names: list[str], constants: np.ndarray) -> None:
    print(f"{title} = {dict(zip(names, constants.round(2).tolist(), strict=True))}")


def tune_weighing(records: list[Record], situation: str, ablate: bool) -> list[np.ndarray]:
    """Each record's candidate weights, with its data set left out."""
    names = list(getattr(weighing, situation.upper()))
    constants, mixtures = weigh(records, names)
    show(f"{situation} weighing", names, constants)
    if ablate:
        trials = {name: (records, [other for other in names if other != name]) for name in names}
        proposed = {proposal.name for each in records for proposal in each.candidates.proposals} - {"as it is"}
        for step in (*sorted(proposed if situation == "moved" else ()), *REFINEMENTS[situation == "vectors"][1:]):
            trials[f"the step {step!r}"] = [without(each, step) for each in records], names
        for name, (some, evidence) in trials.items():
            lost = accuracies(records, mixtures) - accuracies(some, weigh(some, evidence)[1])
            print(f"  {name} is worth {100 * np.average(lost, weights=task_weights(records)):.2f} points")
    return mixtures


def tune_forecast(records: list[Record], situation: str, mixtures: list[np.ndarray]) -> pd.DataFrame:
    """Each record's figures, with its data set left out."""
    found = pd.DataFrame(map(calibration.indicators, (each.candidates for each in records), mixtures))
    frozen, rows = np.array([[each.frozen, len(each.truth)] for each in records]).T
    actual = accuracies(records, mixtures)

    def regress(part: str, fitter: Callable, *given: object) -> np.ndarray:
        names = list(getattr(calibration.REGRESSIONS[situation], part))
        fit = fitter(found[names].to_numpy(), *given)
        show(f"{situation} {part}", names, fit(task_weights(records)))
        return (found[names].to_numpy() * left_out(records, fit)).sum(axis=1)

    forecast = expit(regress("accuracy", accuracy_fit, actual))
    starts = forecast * (1 - found["overshoot"].to_numpy()), forecast
    low, high = (
        interval_end(start, regress(part, end_fit, start, actual, rows, side, tail), rows, side)
        for part, start, side, tail in zip(("below", "above"), starts, (-1, 1), TAILS[situation], strict=True)
    )
    figures = {"frozen": frozen, "adapted": actual, "forecast_error": np.abs(forecast - actual)}
    figures |= {"covered": (low <= actual) & (actual <= high), "width": high - low}
    index = pd.MultiIndex.from_tuples([(each.group, each.kind, each.name) for each in records])
    return 100 * pd.DataFrame(figures, index.set_names(["group", "kind", "task"]), dtype=float)


def tune_swaps(records: list[Record], mixtures: list[np.ndarray]) -> None:
    """Regress whether most of a class went to another, among the classes that the forecast mostly finds."""
    pairs = []
    for each, mixture in zip(records, mixtures, strict=True):
        proba = np.tensordot(mixture, each.candidates.proba, 1)
        accuracy, low, high = calibration.expected_accuracy(each.candidates, mixture)
        proba, same = calibration.tempered(proba, calibration.power_for(proba, accuracy)), np.eye(proba.shape[1])
        spread = Uncertainty.spanning(low, proba.max(axis=1).mean(), high, "").accuracy
        astray, counts = (table.T @ same[proba.argmax(axis=1)] for table in (proba, same[each.truth]))
        astray, sizes = normalise(astray), counts.sum(axis=1, keepdims=True)
        kept = (sizes >= 10) & (astray.diagonal() == astray.max(axis=1))[:, None] & (same == 0)
        found = {"astray": logit(astray[kept].clip(0.005, 0.995)), "spread": np.log(spread)}
        pairs.append(pd.DataFrame(found | {"swapped": (2 * counts > sizes)[kept], "data_set": each.data_set}))
    pairs, names, model = pd.concat(pairs), ["astray", "spread"], LogisticRegression(fit_intercept=False)
    X, y = pairs[names], pairs["swapped"]
    show("swaps", names, model.fit(X, y).coef_[0])
    chances = cross_val_predict(model, X, y, groups=pairs["data_set"], cv=LeaveOneGroupOut(), method="predict_proba")
    named = chances[:, 1] > 0.05
    print(f"  left out, {y[named].sum()} of {y.sum()} swaps are among the {named.sum()} named in {len(records)} runs")


def report(records: list[Record], reweigh: bool, ablate: bool) -> None:
    parts = []
    for situation in ("steady", "moved", "small"):
        some = [each for each in records if calibration.situation(each.candidates) == situation]
        mixtures = [softmax(weighing.log_odds(each.candidates)) for each in some]
        if reweigh and situation != "small":
            mixtures = tune_weighing(some, situation, ablate)
        parts.append(tune_forecast(some, situation, mixtures))
        if situation == "moved":
            tune_swaps(some, mixtures)
    tasks = pd.concat(parts).groupby(["group", "kind", "task"]).mean()
    tasks["lose_over_4"] = 100 * (tasks["frozen"] - tasks["adapted"] > 4)
    print("\nWith each data set left out of every fit:")
    for by in ("group", "kind"):
        print(tasks.groupby(by).mean().assign(tasks=tasks.groupby(by).size()).round(1).to_string(), end="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets that the task files name")
    parser.add_argument("more", type=Path, help="the folder `tuning` that more_data.py writes")
    add_task_lists(parser)
    parser.add_argument("--cache", type=Path, help="a file that keeps the candidates between runs")
    parser.add_argument("--reweigh", action="store_true", help="refit the weighing too, and not only the forecast")
    parser.add_argument("--ablate", action="store_true", help="refit without each step and each piece of evidence")
    args = parser.parse_args()
    if args.cache and args.cache.exists():
        records = pickle.loads(args.cache.read_bytes())
    else:
        records = list(all_records(args.data, args.more, args.tasks))
        if args.cache:
            args.cache.write_bytes(pickle.dumps(records))
    report(records, args.reweigh or args.ablate, args.ablate)
