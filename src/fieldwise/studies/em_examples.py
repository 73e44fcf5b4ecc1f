"""Nagy's two worked examples of EM, and the Jensen bound that makes it climb."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
from scipy.special import xlogy

from fieldwise.core.arrays import Array
from fieldwise.core.gaussians import Gaussians
from fieldwise.estimation import Density, Mixture
from fieldwise.studies import Comparison, Study

SAMPLES = np.array([[0.2], [0.7]])


def hidden_count(r: float) -> float:
    """Example 1's E step: how many of the 80 belong to the second partition."""
    return 80 * r / (2 + r)


def printed_step(r: float) -> float:
    """The slides' M step. It has the right limit but does not maximise, so it oscillates."""
    return 0.5 * hidden_count(r) / (0.75 * hidden_count(r) - 8)


def true_step(r: float) -> float:
    """The M step that maximises the complete likelihood, once the fractions are scaled to sum to one."""
    first = 80 - hidden_count(r)
    return 2 * (first + 32) / (3 * first)


def iterate(step: Callable[[float], float], n_steps: int) -> list[float]:
    values = [0.7]
    for _ in range(n_steps):
        values.append(step(values[-1]))
    return values


def two_means(n_steps: int, variance: float = 0.1) -> Density:
    """Example 2 after so many steps."""
    if not n_steps:
        return Density(np.full(2, 0.5), Gaussians(np.array([[0.0], [1.0]]), np.full((2, 1, 1), variance)), np.arange(2))
    return Mixture(2, shares=[1, 1], variance=variance, start=[[0], [1]], max_iter=n_steps, tol=0).fit(SAMPLES).density_


def jensen_bound(present: Density, other: Density) -> float:
    """A lower bound on the log-likelihood of `other`, which is exact at `present`. The M step maximises it."""
    memberships = present.posteriors(SAMPLES)
    complete = other.components.log_densities(SAMPLES) + other.log_shares
    return float(np.sum(memberships * complete - xlogy(memberships, memberships)))


def run(quick: bool = False) -> Study:
    printed, true = iterate(printed_step, 40), iterate(true_step, 40)
    table = []
    for step, (count, r) in enumerate([(20.75, 1.37), (32.5, 0.992), (26.53, 1.115)]):
        table += [
            Comparison(f"example 1, step {step + 1}: x2", count, hidden_count(printed[step])),
            Comparison(f"example 1, step {step + 1}: r", r, printed[step + 1]),
            Comparison(f"example 1, step {step + 1}: r by true EM", None, true[step + 1]),
        ]
    steps = [two_means(step) for step in range(3)]
    memberships, means = steps[0].posteriors(SAMPLES), steps[1].components.means[:, 0]
    table += [
        Comparison("example 1, limit", 1.077, printed[-1], "14/13, by either step"),
        Comparison("example 2, z11", 0.9525, memberships[0, 0]),
        Comparison("example 2, z21", 0.1192, memberships[1, 0]),
        Comparison("example 2, first mean", 0.2586, means[0], "misprinted"),
        Comparison("example 2, second mean", 0.6744, means[1]),
    ]
    table += [
        Comparison(f"example 2, log-likelihood after {n} steps", None, _log_likelihood(d)) for n, d in enumerate(steps)
    ]
    for variance in (0.01, 0.04, 0.06, 0.1):
        note = "the means merge from a variance of 0.0625" * (variance > 0.0625)
        limit = two_means(150 if quick else 400, variance).components.means[0, 0]
        table.append(Comparison(f"example 2, lower limit at variance {variance}", None, limit, note))
    return Study(_figure(printed[:8], true[:8], steps), table)


def _log_likelihood(density: Density) -> float:
    return float(density.log_likelihoods(SAMPLES).sum())


def _with_means(density: Density, means: Array) -> Density:
    return replace(density, components=replace(density.components, means=means))


def _figure(printed: list[float], true: list[float], steps: list[Density]) -> Figure:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    first, second = figure.subplots(1, 2)
    first.plot(printed, "o-", label="as printed")
    first.plot(true, "s-", label="true EM")
    first.axhline(14 / 13, color="grey", linestyle=":")
    first.set(title="Example 1", xlabel="step", ylabel="r")
    grid = np.linspace(-0.1, 0.6, 60)
    path = [_with_means(steps[0], np.array([[mean], [1.0]])) for mean in grid]
    second.plot(grid, [_log_likelihood(density) for density in path], color="black", label="log-likelihood")
    for start in (0.0, 0.5):
        present = _with_means(steps[0], np.array([[start], [1.0]]))
        (line,) = second.plot(grid, [jensen_bound(present, other) for other in path], "--", label=f"bound from {start}")
        second.plot(start, _log_likelihood(present), "o", color=line.get_color())
    second.set(title="Example 2: each bound touches from below", xlabel="first mean, with the second at 1")
    for axes in (first, second):
        axes.legend(frameon=False)
    return figure
