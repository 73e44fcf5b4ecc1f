"""Castelli and Cover: once unlabelled rows have shown the mixture, each label cuts the excess error by a factor."""

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from fieldwise.core.arrays import Array
from fieldwise.core.gaussians import Gaussians
from fieldwise.estimation import Density, Mixture
from fieldwise.studies import Comparison, Study

DISTANCE = 2.0  # between two unit Gaussians
LABELS = (1, 2, 3, 5)


def bayes_error(share: float) -> float:
    shift = np.log(share / (1 - share)) / DISTANCE
    return float(share * stats.norm.cdf(-DISTANCE / 2 - shift) + (1 - share) * stats.norm.cdf(-DISTANCE / 2 + shift))


def exponent(share: float) -> float:
    """Alpha: the Bhattacharyya distance, weighted by the priors."""
    return float(DISTANCE**2 / 8 - np.log(2 * np.sqrt(share * (1 - share))))


def swap_chance(share: float, n_labels: int) -> float:
    """The chance that the labels give the two components each other's names."""
    if not n_labels:
        return 0.5
    of_first = np.arange(n_labels + 1)
    evidence = n_labels * DISTANCE**2 / 2 + (2 * of_first - n_labels) * np.log(share / (1 - share))
    return float(stats.binom.pmf(of_first, n_labels, share) @ stats.norm.cdf(-evidence / DISTANCE / np.sqrt(n_labels)))


def error(share: float, n_labels: int) -> float:
    """With endless unlabelled rows."""
    return bayes_error(share) + (1 - 2 * bayes_error(share)) * swap_chance(share, n_labels)


def simulated_errors(share: float, n_rows: int) -> Array:
    """Fit a mixture without labels, then name its components from each of many small sets of labelled rows."""
    truth = Density(np.array([share, 1 - share]), Gaussians(np.array([[0], [DISTANCE]]), np.ones((2, 1))), np.arange(2))
    X, y = truth.draw(2 * n_rows, np.random.default_rng(0))
    proba = Mixture(2, covariance="tied", tol=1e-7).fit(X[:n_rows]).predict_proba(X[n_rows:])
    votes = np.log(proba[:, 1] / proba[:, 0]) * (2 * y[n_rows:] - 1)
    as_numbered = np.mean(votes < 0)
    swapped = np.array([np.mean(votes[: n_rows // m * m].reshape(-1, m).sum(axis=1) < 0) for m in LABELS])
    return as_numbered + (1 - 2 * as_numbered) * swapped


def run(quick: bool = False) -> Study:
    figure = Figure(figsize=(6.5, 3.8), layout="constrained")
    axes, table, counts = figure.subplots(), [], np.arange(1, 13)
    for share, colour in ((0.5, "C0"), (0.3, "C1")):
        best, simulated = bayes_error(share), simulated_errors(share, 10_000 if quick else 200_000)
        y = np.random.default_rng(0).random((2, 200_000)) < share
        name = f"share {share}"
        table += [
            Comparison(f"{name}: no label", 0.5, error(share, 0)),
            Comparison(
                f"{name}: one label, no unlabelled row", 2 * share * (1 - share), np.mean(y[0] != y[1]), "simulated"
            ),
            Comparison(f"{name}: endless labels, P*", None, best),
            Comparison(f"{name}: one label", 2 * best * (1 - best), error(share, 1), "2P*(1 - P*)"),
            *(Comparison(f"{name}: {m} labels", None, error(share, m)) for m in (2, 5)),
            Comparison(f"{name}: 5 labels, after EM", None, simulated[LABELS.index(5)], "simulated"),
            Comparison(f"{name}: exponent", None, exponent(share), "the slides misprint its sign"),
        ]
        axes.semilogy(counts, [error(share, m) - best for m in counts.tolist()], color=colour, label=f"exact, {name}")
        axes.plot(counts, (1 - 2 * best) * np.exp(-exponent(share) * counts) / 2, ":", color=colour, label="its bound")
        axes.plot(LABELS, simulated - best, "o", color=colour, label="after EM")
    axes.set(title="The exponential value of labels", xlabel="labelled rows", ylabel="error above Bayes'")
    axes.legend(frameon=False)
    return Study(figure, table)
