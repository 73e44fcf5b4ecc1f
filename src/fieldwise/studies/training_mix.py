"""Levine and Khuon's Figure 4: how the training mix moves detection and false alarms."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from fieldwise.studies import Comparison, Study
from fieldwise.theory import UniformClasses, map_test, training_set_measure

MIXES = (0.9, 0.8, 0.6, 0.4, 0.2, 0.1)
RATES = ("detection", "false_alarm")


def run(quick: bool = False) -> Study:
    classes = UniformClasses(0.5)
    problem = classes.problem()
    pairs = {
        f"H1 share {mix}": (classes.training_set_measure(mix), training_set_measure(problem, mix), "26 and 27")
        for mix in MIXES
    } | {"MAP test": (classes.map_test(), map_test(problem), "30 and 31")}
    table = [
        Comparison(
            f"{rate.replace('_', ' ')} at K = 0.5, {name}",
            getattr(closed, rate),
            getattr(integrated, rate),
            f"equations {equations} against integration",
        )
        for name, (closed, integrated, equations) in pairs.items()
        for rate in RATES
    ]
    return Study(_figure(), table)


def _figure() -> Figure:
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    grid = np.linspace(0, 1, 101)
    sweep = [UniformClasses(k) for k in grid]
    for axes, rate in zip(figure.subplots(1, 2, sharey=True), RATES, strict=True):
        for mix in MIXES:
            colour = colormaps["viridis"](0.95 * mix)
            published = [getattr(classes.training_set_measure(mix), rate) for classes in sweep]
            axes.plot(grid, published, color=colour, label=f"H1 share {mix}")
        axes.plot(grid, [getattr(classes.map_test(), rate) for classes in sweep], "k:", label="MAP test")
        axes.set(title=rate.replace("_", " "), xlabel="separation K")
    figure.axes[0].set_ylabel("probability")
    figure.suptitle("The training-set measure (equation 8), with equal priors")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure
