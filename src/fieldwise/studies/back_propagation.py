"""Levine and Khuon's Figure 7: a back-propagation net trained with the overlap removed.

The paper gives the net's size only. The step, the momentum and the 5,000 epochs are our choice.
"""

from fieldwise.classifiers.net import BackPropagationNet
from fieldwise.studies import Comparison, Study
from fieldwise.studies._trials import run_trials
from fieldwise.studies._uniform_test import RATES, SIZE, TABULATED, rates_figure, separations
from fieldwise.theory import Ensemble, UniformClasses, simulate

MIX = 0.8
OTHER_TRAININGS = {"all": "overlap kept", "exact": "exact map"}


def run(quick: bool = False) -> Study:
    def nets(k: float, training: str) -> Ensemble:
        classes = UniformClasses(k)
        net = BackPropagationNet(16, training=training, overlap=classes.shared, epochs=5000, standardise=False)
        n_sets, n_test = (2, 4000) if quick else (10, 1000 * 400)
        return simulate(net, classes.problem(), SIZE, MIX, n_sets=n_sets, n_test=n_test)

    offsets = separations(0.1, 0.1, quick)
    trials = [(k, "without_overlap") for k in offsets] + [(0.5, training) for training in OTHER_TRAININGS]
    found = run_trials(nets, trials, quick)
    ensembles = dict(zip(offsets, found, strict=False))
    best = {k: UniformClasses(k).map_test().conditional for k in TABULATED}
    table = [
        Comparison(f"{rate} at K = {k}", best[k][cell], ensembles[k].conditional[cell], "published: the MAP test")
        for k in TABULATED
        for rate, cell in RATES.items()
    ]
    for name, ensemble in zip(OTHER_TRAININGS.values(), found[len(offsets) :], strict=True):
        table.append(Comparison(f"detection at K = 0.5, {name}", None, ensemble.detection))
        table.append(Comparison(f"false alarm at K = 0.5, {name}", None, ensemble.false_alarm))
    return Study(rates_figure("The net", MIX, ensembles), table)
