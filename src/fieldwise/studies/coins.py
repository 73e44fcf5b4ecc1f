"""Nagy's three coins: the ML, MAP and Bayes estimates, with their bias and variance."""

import numpy as np
from matplotlib.figure import Figure
from scipy import integrate, stats

from fieldwise.estimation import BinomialEstimator
from fieldwise.studies import Comparison, Study

METHODS = {"ML": "ml", "MAP": "map", "Bayes": "bayes"}
PRIOR = stats.beta(2, 2)


def run(quick: bool = False) -> Study:
    coins = {name: BinomialEstimator(method, prior=2).fit([[1], [1], [0]]) for name, method in METHODS.items()}
    evidence = integrate.quad(lambda q: PRIOR.pdf(q) * stats.binom.pmf(2, 3, q), 0, 1)[0]
    table = [Comparison("chance of 2 heads in 3 under the prior", None, evidence)]
    for (name, coin), printed, variance in zip(
        coins.items(), (0.667, 0.6, 0.571), (1 / 16, None, 9 / 784), strict=True
    ):
        quality, bayes = coin.quality(0.25, 3), name == "Bayes"
        table += [
            Comparison(f"{name} estimate", printed, coin.chances_[0]),
            Comparison(
                f"{name} bias at q = 0.25", 0.14 if bayes else None, quality.bias, "the slides square it" * bayes
            ),
            Comparison(f"{name} variance at q = 0.25", variance, quality.variance),
            Comparison(f"{name} mean squared error at q = 0.25", None, quality.mean_squared_error),
            Comparison(f"{name} mean squared error over the prior", None, _risk(coin)),
        ]
    table.append(Comparison("Cramer-Rao bound at q = 0.25", None, quality.cramer_rao))
    return Study(_figure(coins), table)


def _risk(coin: BinomialEstimator) -> float:
    return float(integrate.fixed_quad(lambda q: PRIOR.pdf(q) * coin.quality(q, 3).mean_squared_error, 0, 1)[0])


def _figure(coins: dict[str, BinomialEstimator]) -> Figure:
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    belief, *panels = figure.subplots(1, 4)
    q = np.linspace(0, 1, 201)
    belief.plot(q, PRIOR.pdf(q), ":", color="grey", label="prior")
    belief.plot(q, stats.beta(4, 3).pdf(q), color="black", label="posterior")
    belief.set(title="two heads in three", xlabel="chance of heads")
    for number, (name, coin) in enumerate(coins.items()):
        belief.axvline(coin.chances_[0], color=f"C{number}", label=name)
        for axes, measure in zip(panels, ("bias", "variance", "mean_squared_error"), strict=True):
            axes.plot(q, getattr(coin.quality(q, 3), measure), color=f"C{number}")
            axes.set(title=measure.replace("_", " "), xlabel="true chance of heads")
    figure.legend(loc="outside right center", frameon=False)
    return figure
