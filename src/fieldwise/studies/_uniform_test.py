"""What Figures 5 to 7 share: a trained system's four rates on uniform classes, beside the measures."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from fieldwise.classifiers.linext import Linext
from fieldwise.studies import Comparison, Study
from fieldwise.theory import Ensemble, UniformClasses, simulate

RATES = {"detection": (1, 1), "false alarm": (0, 1), "miss": (1, 0), "correct H0": (0, 0)}
TABULATED = (0.25, 0.5, 0.75)
SIZE = 100


def separations(first: float, step: float, quick: bool) -> list[float]:
    """Values of K up to one, with the tabulated ones among them."""
    return sorted({*TABULATED, *([] if quick else np.arange(first, 1.001, step).round(2).tolist())})


def rates_figure(system: str, mix: float, ensembles: Mapping[float, Ensemble]) -> Figure:
    figure = Figure(figsize=(8, 6), layout="constrained")
    grid = np.linspace(0, 1, 51)
    curves = [
        ("training-set measure (equation 8)", "--", "C1", [UniformClasses(k).training_set_measure(mix) for k in grid]),
        ("nearest-neighbour limit", "-", "C2", [UniformClasses(k).nearest_neighbour_limit(mix) for k in grid]),
        ("MAP test", ":", "black", [UniformClasses(k).map_test() for k in grid]),
    ]
    for axes, (rate, cell) in zip(figure.subplots(2, 2, sharex=True, sharey=True).flat, RATES.items(), strict=True):
        for label, style, colour, measures in curves:
            axes.plot(grid, [measure.conditional[cell] for measure in measures], style, color=colour, label=label)
        means, spreads = np.transpose([(each.conditional[cell], each.spread[cell]) for each in ensembles.values()])
        axes.errorbar(list(ensembles), means, spreads, fmt="o", markersize=3.5, label=f"{system}: mean and spread")
        axes.set(title=rate, ylim=(-0.03, 1.03), xlabel="separation K", ylabel="probability")
        axes.label_outer()
    n_sets = len(next(iter(ensembles.values())).sets)
    figure.suptitle(f"{system} on {n_sets} training sets of {SIZE * (1 - mix):.0f} H0 and {SIZE * mix:.0f} H1 rows")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure


def linext_study(mix: float, quick: bool) -> Study:
    ensembles = {
        k: simulate(Linext(), UniformClasses(k).problem(), SIZE, mix, n_sets=100 if quick else 1000, n_test=400)
        for k in separations(0, 0.05, quick)
    }
    table = []
    for k in TABULATED:
        published, limit = UniformClasses(k).training_set_measure(mix), UniformClasses(k).nearest_neighbour_limit(mix)
        for rate, cell in RATES.items():
            values = published.conditional[cell], ensembles[k].conditional[cell]
            note = f"published: equation 8; the exact limit is {limit.conditional[cell]:.3f}"
            table.append(Comparison(f"{rate} at K = {k}", *values, note))
    return Study(rates_figure("LINEXT", mix, ensembles), table)
