"""Refit the constants in teaching/accuracy.py, and score them on data sets left out in turn.

Each task is taught asked rows and, apart from that, random ones. A third of its field is never taught, and scores it.
"""

import argparse
import copy
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logit, ndtri
from tasks import BATCH_KINDS, Task, add_task_lists, read_tasks

from fieldwise import FieldClassifier
from fieldwise.teaching import accuracy
from fieldwise.teaching.accuracy import Evidence

BUDGETS = {"asked": (10, 30, 60, 100, 300), "random": (3, 30, 200)}
SEED = 3  # the published figures use the seeds below it
MISS = 1.3  # what a miss costs, in widths: set so that the intervals hold near their level


@dataclass(frozen=True)
class Record:
    about: dict
    evidence: Evidence


def records_of(group: str, task: Task) -> Iterator[Record]:
    everyone, rng = np.arange(len(task.truth)), np.random.default_rng(task.seed)
    test, untaught = everyone[::3], FieldClassifier(random_state=task.seed).fit(task.X, task.y).adapt(task.field)
    for arm, budgets in BUDGETS.items():
        model, free, taught = copy.copy(untaught), np.setdiff1d(everyone, test), 0
        actual = model.score(task.field.iloc[test], task.truth[test])
        for budget in (budget for budget in budgets if budget < len(everyone) / 2):
            rows, gain, before = rng.choice(free, budget - taught, replace=False), np.nan, actual
            if arm == "asked":
                asked, expected = model._questions(task.field.iloc[free], budget - taught, None)
                rows, gain = free[asked], expected()
            with mock.patch.object(Evidence, "forecast", autospec=True, side_effect=Evidence.forecast) as forecast:
                model.teach(task.field.iloc[rows], task.truth[rows]).predict(task.field[:1])
            free, taught, actual = (
                np.setdiff1d(free, rows),
                budget,
                model.score(task.field.iloc[test], task.truth[test]),
            )
            about = {"group": group, "data_set": task.data_set, "arm": arm, "answers": budget, "rows": len(test)}
            about |= {"actual": actual, "gain": actual - before, "expected_gain": gain}
            yield Record(about, forecast.call_args.args[0])


def left_out(data_sets: np.ndarray, table: np.ndarray, loss, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The constants from all records, and each record's weighted sum with its data set left out of the fit."""

    def fit(counted: np.ndarray, start: np.ndarray) -> np.ndarray:
        return minimize(lambda constants: 100 * loss(table @ constants)[counted].mean(), start, method="L-BFGS-B").x

    constants = fit(np.ones(len(table), bool), start)
    blind = {name: fit(data_sets != name, constants) for name in set(data_sets)}
    return constants, np.array([row @ blind[name] for row, name in zip(table, data_sets, strict=True)])


def tune(records: list[Record]) -> pd.DataFrame:
    runs, evidence = pd.DataFrame(each.about for each in records), [each.evidence for each in records]
    found, actual, names = (
        pd.DataFrame(each.indicators() for each in evidence),
        runs["actual"].to_numpy(),
        runs["data_set"].to_numpy(),
    )
    say, untaught = np.array([[each._say, logit(each.first_figure(0.0))] for each in evidence]).T
    untaught_spread = np.array([each.spread(0.0) for each in evidence])

    def error(odds: np.ndarray) -> np.ndarray:
        return np.hypot(expit(say * odds + untaught) - actual, 0.01)

    constants, odds = left_out(
        names, found[list(accuracy.ACCURACY)].to_numpy(), error, np.zeros(len(accuracy.ACCURACY))
    )
    print("ACCURACY =", dict(zip(accuracy.ACCURACY, constants.round(2).tolist(), strict=True)))
    forecast = np.array([each.checked(each.first_figure(own)) for each, own in zip(evidence, odds, strict=True)])
    sampling = 1 / (runs["rows"].to_numpy() * forecast * (1 - forecast) + 1)

    def interval(log_spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        reach = ndtri(0.95) * np.sqrt((untaught_spread * np.exp(say * log_spread)) ** 2 + sampling)
        return expit(logit(forecast) - reach), expit(logit(forecast) + reach)

    def cost(log_spread: np.ndarray) -> np.ndarray:
        """The width and the misses, both on the scale of the forecast's own errors, so that every task counts alike."""
        low, high = interval(log_spread)
        edge = 0.075 * (high - low) + 0.003
        misses = expit((low - actual) / edge) + expit((actual - high) / edge)
        return (high - low) / (2 * np.sqrt(forecast * (1 - forecast))) + MISS * misses

    constants, spreads = left_out(names, found[list(accuracy.SPREAD)].to_numpy(), cost, np.zeros(len(accuracy.SPREAD)))
    print("SPREAD =", dict(zip(accuracy.SPREAD, constants.round(2).tolist(), strict=True)))
    low, high = interval(spreads)
    return runs.assign(
        off_by=np.abs(forecast - actual), holds=(low <= actual) & (actual <= high + 1e-3), width=high - low
    )


def report(runs: pd.DataFrame) -> None:
    print("\nWith each data set left out of every fit:")
    for by in (["arm", "answers"], ["group"]):
        print((100 * runs.groupby(by)[["actual", "off_by", "holds", "width"]].mean()).round(1).to_string(), end="\n\n")
    gains = 100 * runs[["expected_gain", "gain"]].dropna()
    gains["off_by"] = (gains["expected_gain"] - gains["gain"]).abs()
    by_size = gains.groupby(pd.cut(gains["expected_gain"], [0, 0.5, 1, 2, 4, 100]), observed=True)
    print(by_size.mean().assign(rounds=by_size.size()).round(1).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets that the task files name")
    add_task_lists(parser)
    parser.add_argument("--cache", type=Path, help="a file that keeps the records between runs")
    args = parser.parse_args()
    if args.cache and args.cache.exists():
        records = pickle.loads(args.cache.read_bytes())
    else:
        tasks = (
            (path.stem, task)
            for path in args.tasks
            for task in read_tasks(path, args.data, BATCH_KINDS, range(SEED, SEED + 1))
        )
        records = [record for group, task in tasks if len(task.truth) >= 400 for record in records_of(group, task)]
        if args.cache:
            args.cache.write_bytes(pickle.dumps(records))
    report(tune(records))
