"""What rejects are worth: fewer errors now, and the most useful labels later."""

import numpy as np
from matplotlib.figure import Figure
from scipy.special import logit, ndtr
from sklearn.linear_model import LogisticRegression

from fieldwise.classifiers import GaussianClassifier
from fieldwise.core.arrays import Array
from fieldwise.studies import Comparison, Study
from fieldwise.studies._trials import run_trials

SOURCES = ("rejects", "random rows", "surest rows")
_COLUMNS, _BATCH, _ROUNDS = 10, 10, 8


def trade_off(threshold: float | Array) -> tuple[Array, Array]:
    """The shares rejected and wrong for unit Gaussians 2 apart, if a posterior under 1 - threshold is rejected."""
    half_width = -logit(threshold) / 2
    return ndtr(1 + half_width) - ndtr(1 - half_width), ndtr(-1 - half_width)


def run(quick: bool = False) -> Study:
    X, y = _rows(20_000 if quick else 400_000, 1, np.random.default_rng(0))
    proba = GaussianClassifier("tied").fit(X[: len(y) // 2], y[: len(y) // 2]).predict_proba(X[len(y) // 2 :])
    wrong, table = proba.argmax(axis=1) != y[len(y) // 2 :], []
    for threshold in (0.2, 0.1):
        rejected = proba.max(axis=1) < 1 - threshold
        simulated = rejected.mean(), np.mean(wrong & ~rejected)
        for name, exact, found in zip(("rejected", "wrong"), trade_off(threshold), simulated, strict=True):
            table.append(Comparison(f"{name} at threshold {threshold}", None, float(exact), f"simulated: {found:.4f}"))
    trials = [(source, seed) for seed in range(2 if quick else 60) for source in SOURCES]
    curves = np.reshape(run_trials(_learning, trials, quick), (-1, len(SOURCES), _ROUNDS + 1)).mean(axis=0)
    table += [
        Comparison(
            f"error after {_BATCH * _ROUNDS} more labels on {source}", None, curve[-1], "simulated; Bayes 0.1587"
        )
        for source, curve in zip(SOURCES, curves, strict=True)
    ]
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    now, later = figure.subplots(1, 2)
    now.plot(*trade_off(np.linspace(0.005, 0.5, 100)))
    now.set(title="Rejecting removes errors", xlabel="share rejected", ylabel="share wrong")
    later.plot(_BATCH * np.arange(_ROUNDS + 1), curves.T, "o-", label=SOURCES)
    later.set(title="Rejects are where the boundary is", xlabel="labels added to the first 20", ylabel="error")
    later.legend(frameon=False)
    return Study(figure, table)


def _rows(n_rows: int, n_columns: int, rng: np.random.Generator) -> tuple[Array, Array]:
    y = np.arange(n_rows) % 2
    return rng.normal(size=(n_rows, n_columns)) + np.outer(2 * y - 1, np.arange(n_columns) == 0), y


def _learning(source: str, seed: int) -> list[float]:
    """The exact error of a logistic rule, as an operator labels batch after batch of field rows."""
    rng = np.random.default_rng(seed)
    X, y = _rows(1000, _COLUMNS, rng)
    labelled, errors = np.arange(len(y)) < 20, []
    for _ in range(_ROUNDS + 1):
        rule = LogisticRegression().fit(X[labelled], y[labelled])
        margins = (rule.coef_[0, 0] + np.array([1, -1]) * rule.intercept_) / np.linalg.norm(rule.coef_)
        errors.append(float(ndtr(-margins).mean()))
        sureness = np.abs(rule.decision_function(X))
        turn = {"rejects": sureness, "random rows": rng.random(len(y)), "surest rows": -sureness}[source]
        labelled[np.argsort(np.where(labelled, np.inf, turn))[:_BATCH]] = True
    return errors
