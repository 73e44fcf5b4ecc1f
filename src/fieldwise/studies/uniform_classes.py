"""Levine and Khuon's Figure 3: two uniform classes, and their overlap matrix."""

import numpy as np
from matplotlib.figure import Figure

from fieldwise.studies import Comparison, Study
from fieldwise.theory import UniformClasses, overlap, training_set_bounds


def run(quick: bool = False) -> Study:
    classes = UniformClasses(offset=1, widths=(1, 2), prior=0.7)
    closed, integrated = classes.overlap().rho, overlap(classes.problem()).rho
    table = [
        Comparison(f"rho {j}{k}", closed[j, k], integrated[j, k], f"equation {equation} against integration")
        for equation, (j, k) in {23: (0, 0), 24: (0, 1), 25: (1, 1)}.items()
    ]
    return Study(_figure(classes), table + _bounds())


def _bounds() -> list[Comparison]:
    cap, classes = 0.05, UniformClasses(0.5, prior=0.3)
    rho, bounds = classes.overlap().rho, training_set_bounds(classes.problem(), cap)
    case = f"at K = 0.5, p0 = 0.7, cap {cap}"
    return [
        Comparison(f"largest H1 share {case}", cap / ((1 - classes.prior) * rho[1, 0]), bounds.mix),
        Comparison(f"largest detection {case}", cap * rho[1, 1] / rho[1, 0], bounds.detection, "misprint: p1 for p0"),
    ]


def _figure(classes: UniformClasses) -> Figure:
    figure = Figure(figsize=(7, 3), layout="constrained")
    axes = figure.subplots()
    for k, (centre, width) in enumerate(zip((0, classes.offset), classes.widths, strict=True)):
        edges = centre + width * np.array([-0.5, 0.5])
        axes.stairs([1 / width], edges, fill=True, alpha=0.45, label=f"H{k}: width {width}, centre {centre}")
    axes.axvspan(*classes.shared, facecolor="none", edgecolor="grey", hatch="//", linewidth=0, label="overlap")
    axes.set(title="The binary test on uniform classes", xlabel="x", ylabel="density", ylim=(0, 1.15))
    axes.legend(frameon=False)
    return figure
