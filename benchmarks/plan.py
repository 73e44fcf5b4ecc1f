"""Check the forecasts of `fieldwise.plan` against what FieldClassifier then does.

Every pilot has 30 labels a class. Errors are averaged over the classes. Mixes and caps use each set's two largest
classes. The constants of `plan` were chosen on the tuning sets alone.
"""

import argparse
from collections import defaultdict
from dataclasses import astuple
from pathlib import Path

import joblib
import numpy as np
from plan_outcomes import TEST_ROWS, draw, load, outcome, pilot_learning_curve, power_law
from scipy.stats import binom

from fieldwise.planning import false_alarm_threshold, plan

SETS = {
    "tuning": "abalone_age city_rain gas_drift gss_degree keystroke noaa_weather pendigits star_lunch storm_status",
    "held aside": "chile_vote elec2 heart_hospitals indian_pines loan_grade optdigits portal_rodents usps_mnist "
    "wine_quality",
}
PILOT, SIZES, SIZE_REPEATS = 30, (60, 150, 300), 4
MIX_LABELS, ALARM_LABELS, MIX_REPEATS = 200, (20, 60, 100, 140, 180), 6
CAP, CONFIDENCE, DRAWS, SCORES = 0.1, 0.9, 200, 80
FIRST_PILOT = 1000  # the outcomes use the seeds from zero
TABLES = {
    "Error at 2, 5 and 10 times the labels: points off, and % of intervals that hold": (
        *("error at 10x", "off", "off at 2x", "off at 5x", "off at 10x", "held", "width"),
        *("recall off", "recall held", "floor", "floor low ok"),
    ),
    "Points off on the pilots that also got a learning_curve": ("plan", "power law", "with a floor"),
    "Detection and false alarms at mixes from 10:90 to 90:10": ("rates off", "at the ends", "rates held"),
    f"A cap of {CAP:.0%} at {CONFIDENCE:.0%} confidence, from {SCORES} scores, over {DRAWS} draws (%)": (
        *("cap held", "detects", "umbrella held", "umbrella detects", "never less"),
    ),
    "The same cap, from the pilot alone (%)": (
        "threshold held",
        "it detects",
        "as foretold",
        "mix held",
        "mix detects",
    ),
}


def check_sizes(path, arguments, cached, found):
    n_classes = len(load(path)[1])
    runs = {n: np.array([cached(outcome)(path, (n,) * n_classes, s) for s in range(SIZE_REPEATS)]) for n in SIZES}
    recalls = {n: np.diagonal(rates, axis1=1, axis2=2) for n, rates in runs.items()}
    errors = {n: 1 - each.mean(axis=1) for n, each in recalls.items()}
    truth, labels = np.array([errors[n].mean() for n in SIZES]), n_classes * np.array(SIZES)
    found["error at 10x"].append(truth[-1])
    for seed in range(FIRST_PILOT, FIRST_PILOT + arguments.pilots):
        result = plan(*draw(path, (PILOT,) * n_classes, seed)[0], random_state=seed)
        outlooks = [result.forecast(int(n)) for n in labels]
        off = np.abs([outlook.error.value for outlook in outlooks] - truth)
        found["off"].append(off.mean())
        for n, outlook, miss in zip(SIZES, outlooks, off, strict=True):
            found[f"off at {n // PILOT}x"].append(miss)
            found["held"].append(within(errors[n], outlook.error.low, outlook.error.high))
            found["width"].append(outlook.error.high - outlook.error.low)
            found["recall off"].append(np.abs(outlook.rates.diagonal() - recalls[n].mean(axis=0)).mean())
            found["recall held"].append(rates_within(recalls[n], *outlook.rate_intervals.diagonal()))
        found["floor"].append(result.floor.value)
        found["floor low ok"].append(result.floor.low <= truth.min())
        if seed - FIRST_PILOT < arguments.curves:
            curve = cached(pilot_learning_curve)(path, (PILOT,) * n_classes, seed)
            found["plan"].append(off.mean())
            for name, with_floor in (("power law", False), ("with a floor", True)):
                found[name].append(np.abs(power_law(*curve, labels, with_floor) - truth).mean())


def check_mixes_and_caps(path, arguments, cached, found):
    mixes = [(MIX_LABELS - n, n) for n in ALARM_LABELS]
    runs = [np.array([cached(outcome)(path, mix, seed)[:, 1] for seed in range(MIX_REPEATS)]) for mix in mixes]
    for seed in range(FIRST_PILOT, FIRST_PILOT + arguments.pilots):
        pilot, (X, y) = draw(path, (PILOT, PILOT), seed, n_test=3000)
        result = plan(
            *pilot, labels=MIX_LABELS, alarm=1, max_false_alarms=CAP, confidence=CONFIDENCE, random_state=seed
        )
        for mix, rates in zip(mixes, runs, strict=True):
            outlook = result.forecast(mix=mix)
            found["rates off"].append(np.abs(outlook.rates[:, 1] - rates.mean(axis=0)).mean())
            found["rates held"].append(rates_within(rates, *outlook.rate_intervals[:, 1].T))
            if mix in (mixes[0], mixes[-1]):
                found["at the ends"].append(found["rates off"][-1])
        proba = result.model.predict_proba(X)
        alarms = proba[:, 1] > result.cap.threshold
        found["threshold held"].append(alarms[y == 0].mean() <= CAP)
        found["it detects"].append(detected := alarms[y == 1].mean())
        found["as foretold"].append(within(detected, *astuple(result.cap.threshold_detection)[1:]))
        if n := result.cap.alarm_labels:
            false_alarms, detections = cached(outcome)(path, (MIX_LABELS - n, n), seed)[:, 1]
            found["mix held"].append(false_alarms <= CAP)
            found["mix detects"].append(detections)
    odds = np.log(proba) @ [-1, 1]
    check_threshold(odds[y == 0], odds[y == 1], found)


def check_threshold(quiet, loud, found):
    """The scores of one model stand for the population, so each draw's true rates are known exactly."""
    rng = np.random.default_rng(0)
    rank = next(k for k in range(SCORES) if binom.sf(k, SCORES, 1 - CAP) <= 1 - CONFIDENCE)
    for _ in range(DRAWS):
        scores = rng.choice(quiet, SCORES)
        ours, umbrella = false_alarm_threshold(scores, CAP, CONFIDENCE), np.sort(scores)[rank]
        found["cap held"].append(np.mean(quiet > ours) <= CAP)
        found["umbrella held"].append(np.mean(quiet > umbrella) <= CAP)
        found["detects"].append(np.mean(loud > ours))
        found["umbrella detects"].append(np.mean(loud > umbrella))
        found["never less"].append(found["detects"][-1] >= found["umbrella detects"][-1])


def within(values, low, high):
    return np.mean((low <= values) & (values <= high))


def rates_within(rates, low, high):
    """A measured rate moves by whole test rows, and is often exactly zero or one, so half a row is allowed."""
    return within(rates, low - 0.5 / TEST_ROWS, high + 0.5 / TEST_ROWS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of Parquet files")
    parser.add_argument("--sets", nargs="+", help="only these sets")
    parser.add_argument("--pilots", type=int, default=6, help="pilots a set (default: 6)")
    parser.add_argument(
        "--curves", type=int, default=2, help="of which get a learning_curve, at 20 fits each (default: 2)"
    )
    parser.add_argument("--cache", type=Path, help="keep the outcomes here; empty it when FieldClassifier changes")
    arguments = parser.parse_args()
    cached = joblib.Memory(arguments.cache, verbose=0).cache
    groups = {group: [n for n in names.split() if n in (arguments.sets or [n])] for group, names in SETS.items()}
    groups["all"] = [name for names in groups.values() for name in names]
    means = {}
    for name in groups["all"]:
        found = defaultdict(list)
        for check in (check_sizes, check_mixes_and_caps):
            check(arguments.data / f"{name}.parquet", arguments, cached, found)
        means[name] = {column: 100 * np.mean(values) for column, values in found.items()}
        print(f"{name}: error off by {means[name]['off']:.1f}, rates by {means[name]['rates off']:.1f}", flush=True)
    rows = {name: [name] for name in means} | {group.upper(): names for group, names in groups.items() if names}
    for title, columns in TABLES.items():
        print(f"\n{title}\n{'':16}", *(f"{column:>6}" for column in columns), sep="  ")
        for row, names in rows.items():
            values = [[means[name][column] for name in names if column in means[name]] for column in columns]
            cells = [f"{np.mean(each):.1f}" if each else "-" for each in values]
            print(f"{row:16}", *(cell.rjust(max(len(c), 6)) for cell, c in zip(cells, columns, strict=True)), sep="  ")


if __name__ == "__main__":
    main()
