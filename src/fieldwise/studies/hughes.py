"""The Hughes phenomenon: with few samples, one more feature can raise the error."""

from collections.abc import Callable
from itertools import product

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtr

from fieldwise.core.arrays import Array
from fieldwise.studies import Comparison, Study

PRINTED = {(0.6,): (0.48, 0.48), (0.6, 0.6): (0.49, 0.48), (0.6, 0.55): (0.49375, 0.4875), (0.6, 0.5): (0.495, 0.49)}
DIMENSIONS = (1, 2, 5, 10, 20, 50)
Vote = Callable[[Array, Array, Array], Array]


def cell_rule(samples: Array, signs: Array, rows: Array) -> Array:
    """Vote among the samples that equal the row. Signs are +1 for the first class and -1 for the second."""
    return (rows[:, None] == samples).all(axis=2) @ signs


def symmetric_rule(samples: Array, signs: Array, rows: Array) -> Array:
    """Plug-in Bayes that knows the classes to mirror each other, so both teach it about each bit."""
    return (2 * rows - 1) @ (signs @ (2 * samples - 1))


def training_sets(chances: tuple[float, ...], signs: Array, rule: Vote) -> dict[tuple[int, ...], tuple[float, float]]:
    """Each training set of samples with these signs, by its bits: its probability, and the rule's error after it.

    Bit i is one with `chances[i]` in the first class, and zero with that chance in the second. Ties toss a coin.
    """
    cells = np.array(list(product((0, 1), repeat=len(chances))))
    given = {sign: np.where(cells == (sign > 0), chances, 1 - np.array(chances)).prod(axis=1) for sign in (1, -1)}
    found = {}
    for picks in product(range(len(cells)), repeat=len(signs)):
        says_first = (1 + np.sign(rule(cells[list(picks)], signs, cells))) / 2
        probability = np.prod([given[sign][pick] for sign, pick in zip(signs, picks, strict=True)])
        error = (given[1] @ (1 - says_first) + given[-1] @ says_first) / 2
        found[tuple(cells[list(picks)].ravel().tolist())] = float(probability), float(error)
    return found


def expected_error(chances: tuple[float, ...], n_samples: int, rule: Vote) -> float:
    """With one sample, of either class, or with one of each."""
    return sum(p * error for p, error in training_sets(chances, np.array([1, -1])[:n_samples], rule).values())


def useless_dimensions(n_dimensions: int, n_samples: int, n_trials: int) -> float:
    """The nearest mean's error for unit Gaussians 2 apart on one axis, with one mean known and one estimated."""
    estimates = np.random.default_rng(0).normal(size=(n_trials, n_dimensions)) / np.sqrt(n_samples)
    estimates[:, 0] += 2
    lengths = np.linalg.norm(estimates, axis=1)
    return float(np.mean(ndtr(-lengths / 2) + ndtr(lengths / 2 - 2 * estimates[:, 0] / lengths)) / 2)


def run(quick: bool = False) -> Study:
    table = []
    for chances, printed in PRINTED.items():
        for m in (1, 2):
            name = f"bits of {', '.join(map(str, chances))}; {m} sample{'s' * (m - 1)}"
            note = "the printed value needs the symmetric rule" * (len(chances) == m == 1)
            table.append(Comparison(f"{name}; cell rule", printed[m - 1], expected_error(chances, m, cell_rule), note))
            table.append(Comparison(f"{name}; symmetric rule", None, expected_error(chances, m, symmetric_rule)))
    swapped = training_sets((0.6, 0.55), np.array([1, -1]), cell_rule)[0, 0, 1, 1][1]
    table.append(Comparison("bits of 0.6, 0.55; error after samples 00 and 11", 0.594, swapped, "misprinted"))
    curves = {n: [useless_dimensions(d, n, 4000 if quick else 100_000) for d in DIMENSIONS] for n in (2, 5, 20, 100)}
    table += [
        Comparison(f"5 samples in {d} dimensions", None, e, "simulated")
        for d, e in zip(DIMENSIONS, curves[5], strict=True)
    ]
    return Study(_figure(curves), table)


def _figure(curves: dict[int, list[float]]) -> Figure:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    bits, means = figure.subplots(1, 2)
    second = np.linspace(0.5, 0.7, 11)
    for name, rule, colour in (("cell rule", cell_rule, "C0"), ("symmetric rule", symmetric_rule, "C1")):
        bits.plot(second, [expected_error((0.6, chance), 2, rule) for chance in second], color=colour, label=name)
    bits.axhline(expected_error((0.6,), 2, cell_rule), color="grey", linestyle=":", label="first bit alone")
    bits.set(title="A weak second bit does harm", xlabel="the second bit's chance", ylabel="expected error")
    bits.set_xticks(second[::5])
    for n_samples, errors in curves.items():
        means.semilogx(DIMENSIONS, errors, "o-", label=f"{n_samples} samples")
    means.set(title="Useless dimensions must be paid for in samples", xlabel="dimensions, of which one is useful")
    for axes in (bits, means):
        axes.legend(frameon=False)
    return figure
