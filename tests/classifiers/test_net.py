import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_iris
from sklearn.neighbors import KNeighborsClassifier

from fieldwise.classifiers.net import BackPropagationNet
from fieldwise.errors import InputError

X, y = load_iris(return_X_y=True)


def uniform_classes(seed, separation=0.5):
    labels = np.repeat([0, 1], [20, 80])
    return (np.random.default_rng(seed).uniform(-0.5, 0.5, 100) + separation * labels)[:, None], labels


def test_steps_follow_the_numerical_gradient_with_momentum():
    rows, labels = X[::10], y[::10]
    net = BackPropagationNet(3, standardise=False, epochs=1).fit(rows, labels)

    def weights():
        return np.r_[net.hidden_weights_.ravel(), net.output_weights_.ravel()]

    def loss(flat):
        hidden, output = flat[:15].reshape(5, 3), flat[15:].reshape(4, 3)
        outputs = expit(expit(rows @ hidden[1:] + hidden[0]) @ output[1:] + output[0])
        return 0.5 * ((outputs - np.eye(3)[labels]) ** 2).sum(axis=1).mean()

    path = [weights()]
    for _ in range(2):
        net.partial_fit(rows, labels)
        path.append(weights())
    slope = np.array([loss(path[1] + step) - loss(path[1] - step) for step in 1e-6 * np.eye(27)]) / 2e-6
    np.testing.assert_allclose(path[2] - path[1], 0.9 * (path[1] - path[0]) - 0.5 * slope, atol=1e-8)


def test_passes_of_partial_fit_equal_fit():
    net = BackPropagationNet()
    for _ in range(20):
        net.partial_fit(X, y, classes=[0, 1, 2])
    np.testing.assert_allclose(net.predict_proba(X), BackPropagationNet(epochs=20).fit(X, y).predict_proba(X))


def test_rows_with_no_label_are_left_out():
    some = BackPropagationNet(epochs=5).fit(X, [None, *y[1:].tolist()])
    np.testing.assert_array_equal(
        some.predict_proba(X), BackPropagationNet(epochs=5).fit(X[1:], y[1:]).predict_proba(X)
    )


def test_it_learns_from_a_stream_of_single_rows():
    net = BackPropagationNet(learning_rate=0.1)
    for row in np.random.default_rng(0).integers(150, size=400):
        net.partial_fit(X[[row]] * 1e7, y[[row]], classes=[0, 1, 2])
    assert net.score(X * 1e7, y) > 0.8


def test_the_exact_map_is_the_nearest_neighbour_rule_with_two_units_an_undulation():
    rows, labels = uniform_classes(0)
    net = BackPropagationNet(training="exact").fit(rows, labels)
    undulations = (np.diff(labels[np.argsort(rows[:, 0])]) < 0).sum()
    assert net.n_hidden_ == 2 * undulations + 1
    grid = np.r_[rows, np.linspace(-1, 2, 1000)[:, None]]
    np.testing.assert_array_equal(net.predict(grid), KNeighborsClassifier(1).fit(rows, labels).predict(grid))


def test_the_exact_map_holds_for_several_columns_and_classes():
    assert BackPropagationNet(training="exact").fit(X, y).score(X, y) == 1


def test_without_the_overlap_it_cuts_once_inside_it():
    net = BackPropagationNet(training="without_overlap", overlap=(0, 0.5)).fit(*uniform_classes(1))
    grid = np.linspace(-0.5, 1, 301)
    (cut,) = grid[1:][np.diff(net.predict(grid[:, None])) != 0]
    assert 0.1 < cut < 0.4


@pytest.mark.parametrize("options", [{"training": "best"}, {"hidden": 0}, {"momentum": 1}, {"learning_rate": "x"}])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        BackPropagationNet(**options).fit(X, y)
