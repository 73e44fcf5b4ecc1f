"""Training from end to end, on a few simulated tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from fieldwise.meta import network
from fieldwise.meta.model import MetaModel
from training import examples, generate, scenes, tables


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("training"), np.random.default_rng(0)
    paths = [folder / f"table {number}.parquet" for number in range(6)]
    for path in paths:
        tables.simulated(rng, 700).to_parquet(path)
    counts = generate.write(paths, np.ones(6), range(16), set(generate.CALLERS), folder, np.inf)
    assert not counts["failed"]
    with examples.recording() as recorder:
        X, y = load_digits(return_X_y=True)
        maps = list(scenes.mapped(pd.DataFrame(X).add_prefix("x").assign(label=y, domain="all"), recorder, rng))
    return examples.load([folder]) + maps


@pytest.mark.parametrize("caller", ["adapt", "teach", "check", "track", "map"])
def test_each_row_s_truth_is_its_own(found, caller):
    """With the rows out of step, the first candidate would be no better than with the truth shuffled."""
    own = [each for each in found if each.caller == caller and each.kind != "rule"]
    right = [[np.mean(each.proba[0].argmax(axis=1) == np.roll(each.truth, by)) for by in (0, 1)] for each in own]
    in_step, out_of_step = np.mean(right, axis=0)
    assert in_step > out_of_step + 0.1


@pytest.mark.pretrained
def test_training_lowers_both_losses_and_numpy_runs_what_pytorch_learned(found, tmp_path):
    import torch

    from training import fit, losses, networks

    def mean_loss(loss, ensemble, told):
        torch.manual_seed(0)
        own = {name: torch.tensor(cells) for name, cells in ensemble.parameters.items()}
        return np.mean([loss(own, torch.tensor(ensemble.read(each.evidence)), [each]).mean() for each in told])

    schedule, loss = networks.Schedule(epochs=6), losses.WeighingLoss()
    weighed = [each for each in found if each.caller != "track"]
    untrained, weigher = (fit.fit_weigher(found, each, loss) for each in (replace(schedule, epochs=0), schedule))
    assert mean_loss(loss, weigher, weighed) < mean_loss(loss, untrained, weighed) - 0.01
    results, scores = fit.weighed(found, weigher)
    before, forecaster = (fit.fit_forecaster(results, each) for each in (replace(schedule, epochs=0), schedule))
    assert mean_loss(losses.pinball_loss, forecaster, results) < 0.95 * mean_loss(losses.pinball_loss, before, results)
    assert "interval score" in fit.report(results, scores.join(fit.forecast_scores(results, forecaster)))

    networks.save(MetaModel(weigher, forecaster), path := tmp_path / "weights.npz")
    loaded, evidence = MetaModel.load(path).weigher, weighed[0].evidence
    parameters = {name: torch.tensor(cells) for name, cells in weigher.parameters.items()}
    trained = network.weighing_outputs(parameters, torch.tensor(weigher.read(evidence)), torch).numpy()
    assert np.abs(trained).max() > 0.05
    assert network.weighing_outputs(loaded.parameters, loaded.read(evidence), np) == pytest.approx(trained, abs=0.005)
