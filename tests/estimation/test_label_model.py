import numpy as np

from fieldwise.estimation.label_model import Votes, fit_label_model


def simulated(accuracies, n=1500, shares=(0.6, 0.3, 0.1), coverage=1.0, seed=0):
    rng, k = np.random.default_rng(seed), len(shares)
    truth = rng.choice(k, n, p=shares)
    rows, sources = np.nonzero(rng.random((n, len(accuracies))) < coverage)
    wrong = rng.random(len(rows)) > np.array(accuracies)[sources]
    classes = (truth[rows] + wrong * rng.integers(1, k, len(rows))) % k
    return Votes(rows, sources, classes, n, len(accuracies), k), truth


def test_agreement_alone_tells_the_accuracies():
    accuracies = [0.9, 0.75, 0.6, 0.6, 0.34]
    votes, truth = simulated(accuracies)
    model = fit_label_model(votes)
    np.testing.assert_allclose(model.accuracy().value, accuracies, atol=0.05)
    assert np.mean(model.proba.argmax(1) == truth) > 0.89


def test_votes_that_nothing_checks_leave_the_interval_wide():
    votes, truth = simulated([0.8])
    alone, checked = fit_label_model(votes).accuracy(), fit_label_model(votes, truth).accuracy()
    assert alone.high - alone.low > 0.3
    assert checked.low < 0.8 < checked.high < checked.low + 0.05


def test_true_labels_stand_and_a_row_without_votes_gets_the_class_shares():
    votes = Votes(np.array([0, 0]), np.array([0, 1]), np.array([1, 1]), 2, 2, 2)
    model = fit_label_model(votes, np.array([0, -1]))
    np.testing.assert_array_equal(model.proba[0], [1, 0])
    np.testing.assert_allclose(model.proba[1], (model.proba.sum(axis=0) + 1) / (2 + 2), atol=1e-3)
