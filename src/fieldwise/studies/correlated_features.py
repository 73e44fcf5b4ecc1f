"""Correlation can be all that separates two classes, yet ignoring it can beat estimating it from few rows."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.base import clone

from fieldwise.classifiers import GaussianClassifier
from fieldwise.core.arrays import Array
from fieldwise.core.gaussians import Gaussians
from fieldwise.studies import Comparison, Study
from fieldwise.studies._trials import run_trials

MODELS = {
    "independent": GaussianClassifier("diag", shrinkage=0),
    "full covariances": GaussianClassifier("full", shrinkage=0),
    "shrunken (default)": GaussianClassifier("full"),
}
SIZES = (10, 20, 50, 200, 1000)


def run(quick: bool = False) -> Study:
    X, y = np.array([[0, 0], [1, 1], [0, 1], [1, 0]]), np.array(["A", "A", "B", "B"])
    full, independent = MODELS["full covariances"], MODELS["independent"]
    table = [
        Comparison("error with both bits", 0, 1 - clone(full).fit(X, y).score(X, y), "A: equal; B: unequal"),
        Comparison("error with one bit", None, 1 - clone(full).fit(X[:, :1], y).score(X[:, :1], y)),
        Comparison("error with the bits taken as independent", None, 1 - clone(independent).fit(X, y).score(X, y)),
    ]
    errors = np.mean(run_trials(_errors, [(seed,) for seed in range(2 if quick else 50)], quick), axis=0)
    table += [
        Comparison(f"8 Gaussian columns, {SIZES[size]} rows a class: {name}", None, errors[size, number], "simulated")
        for size in (0, -1)
        for number, name in enumerate(MODELS)
    ]
    figure = Figure(figsize=(8.5, 3.6), layout="constrained")
    bits, curves = figure.subplots(1, 2, width_ratios=[2, 3])
    for name, marker in (("A", "o"), ("B", "s")):
        bits.scatter(*X[y == name].T, s=200, marker=marker, color="black" if name == "A" else "0.7")
    bits.set(title="Equal margins, no error", xticks=[0, 1], yticks=[0, 1], xlim=(-0.5, 1.5), ylim=(-0.5, 1.5))
    curves.semilogx(SIZES, errors, "o-", label=list(MODELS))
    curves.set(title="Correlations of +0.4 and -0.1 on 8 columns", xlabel="rows a class", ylabel="error")
    curves.legend(frameon=False)
    return Study(figure, table)


def _errors(seed: int) -> Array:
    covariances = np.array([(1 - rho) * np.eye(8) + rho for rho in (0.4, -0.1)])
    classes = Gaussians(np.array([np.zeros(8), np.tile([0.6, -0.6], 4)]), covariances)
    y = np.arange(4000) % 2
    X = classes.draw(y, np.random.default_rng(seed))
    return np.array(
        [[1 - clone(m).fit(X[: 2 * n], y[: 2 * n]).score(X[2000:], y[2000:]) for m in MODELS.values()] for n in SIZES]
    )
