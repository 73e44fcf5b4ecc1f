"""Pearson's Naples crabs: two Gaussians by moments, by direct maximisation, by the gradient and by EM."""

import numpy as np
from matplotlib.figure import Figure

from fieldwise.estimation import (
    Density,
    Mixture,
    ascend_likelihood,
    count_parameters,
    match_moments,
    maximise_likelihood,
)
from fieldwise.studies import Comparison, Study

# Weldon's 1,000 crabs by the ratio of forehead to body length (Pearson, 1894). Bin k is the ratio 0.5775 + 0.004 k.
COUNTS = np.array(
    [1, 3, 5, 2, 7, 10, 13, 19, 20, 25, 40, 31, 60, 62, 54, 74, 84, 86, 96, 85, 75, 47, 43, 24, 19, 9, 5, 0, 1]
)
BINS = np.arange(1.0, 30)[:, None]


def run(quick: bool = False) -> Study:
    by_moments = match_moments(BINS, COUNTS)
    direct = maximise_likelihood(BINS, by_moments[0].density, COUNTS)
    passes = 100 if quick else 5000
    em = Mixture(2, shrinkage=0, start=by_moments[0].means[:, None], tol=0 if quick else 1e-12, max_iter=passes)
    fits = {f"moments, root {fit.root:.4f}": fit.density for fit in by_moments} | {
        "direct ML": direct.density,
        "gradient ML": ascend_likelihood(BINS, by_moments[0].density, COUNTS, max_iter=passes).density,
        "EM": em.fit(BINS, sample_weight=COUNTS).density_,
    }
    table = []
    for name, density in fits.items():
        table.append(Comparison(f"{name}: share of the smaller crabs", None, density.shares[0]))
        table += [Comparison(f"{name}: mean {k + 1}", None, density.components.means[k, 0]) for k in range(2)]
        table.append(Comparison(f"{name}: log-likelihood", None, COUNTS @ density.log_likelihoods(BINS)))
    table += [
        Comparison("Lagrange multiplier", None, direct.multipliers.mean(), "the number of crabs"),
        Comparison("parameters for 5 features and 10 classes", 170, count_parameters(10, 5) + 1, "5 means, not 1"),
    ]
    return Study(_figure({"moments": by_moments[0].density, "maximum likelihood": direct.density}), table)


def _figure(fits: dict[str, Density]) -> Figure:
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes, grid = figure.subplots(), np.linspace(0, 30, 200)[:, None]
    axes.bar(BINS[:, 0], COUNTS, color="0.85")
    for (name, density), colour in zip(fits.items(), ("C0", "C1"), strict=True):
        parts = COUNTS.sum() * density.shares * np.exp(density.components.log_densities(grid))
        axes.plot(grid, parts.sum(axis=1), color=colour, label=name)
        axes.plot(grid, parts, ":", color=colour)
    axes.set(
        title="Matching moments is not maximum likelihood", xlabel="bin of forehead to body length", ylabel="crabs"
    )
    axes.legend(frameon=False)
    return figure
