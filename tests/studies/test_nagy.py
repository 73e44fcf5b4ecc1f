"""The values of Nagy's examples, recomputed independently to the digits shown."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fieldwise.studies import castelli_cover, em_examples, hughes, rejects, run_study


def computed(name):
    return {row.quantity: row.computed for row in run_study(name, quick=True).table}


def test_coins():
    table = computed("coins")
    assert table["chance of 2 heads in 3 under the prior"] == pytest.approx(0.3)
    risks = [table[f"{name} mean squared error over the prior"] for name in ("ML", "MAP", "Bayes")]
    assert_allclose(risks, [1 / 15, 4 / 125, 1 / 35])


def test_em_example_1():
    printed, true = (em_examples.iterate(step, 40) for step in (em_examples.printed_step, em_examples.true_step))
    assert_allclose(printed[1:4], [1.372549, 0.991501, 1.115360], atol=1e-6)
    assert_allclose([em_examples.hidden_count(r) for r in printed[:3]], [20.7407, 32.5581, 26.5152], atol=1e-4)
    assert_allclose(true[1:4], [1.026667, 1.070222, 1.076030], atol=1e-6)
    assert_allclose([printed[-1], true[-1]], 14 / 13)


def test_em_example_2():
    steps = [em_examples.two_means(n) for n in range(3)]
    assert_allclose(steps[0].posteriors(em_examples.SAMPLES)[:, 0], [0.952574, 0.119203], atol=1e-6)
    means = [step.components.means[:, 0] for step in steps[1:]]
    assert_allclose(means, [[0.255610, 0.674453], [0.332819, 0.572996]], atol=1e-6)
    log_likelihoods = [step.log_likelihoods(em_examples.SAMPLES).sum() for step in steps]
    assert_allclose(log_likelihoods, [-1.396071, -0.337932, -0.215767], atol=1e-6)


@pytest.mark.parametrize(("variance", "lower"), [(0.01, 0.200002), (0.04, 0.230067), (0.06, 0.364793), (0.1, 0.45)])
def test_em_example_2_merges_its_means_when_the_variance_is_large(variance, lower):
    assert_allclose(em_examples.two_means(200, variance).components.means[:, 0], [lower, 0.9 - lower], atol=1e-6)


def test_the_jensen_bound_touches_from_below_and_the_step_raises_it():
    steps = [em_examples.two_means(n) for n in range(4)]
    bounds = np.array([em_examples.jensen_bound(steps[0], step) for step in steps])
    log_likelihoods = np.array([step.log_likelihoods(em_examples.SAMPLES).sum() for step in steps])
    assert bounds[0] == pytest.approx(log_likelihoods[0])
    assert (bounds[1:] < log_likelihoods[1:]).all()
    assert bounds.argmax() == 1


def test_correlated_features():
    table = list(computed("correlated-features").values())
    assert table[:3] == [0, 0.5, 0.5]
    (independent_few, full_few, _), (independent_many, full_many, _) = table[3:6], table[6:9]
    assert independent_few < full_few and full_many < independent_many


@pytest.mark.parametrize(
    ("chances", "cell", "symmetric"),
    [
        ((0.6,), (0.49, 0.48), (0.48, 0.48)),
        ((0.6, 0.6), (0.49, 0.48), (0.48, 0.4704)),
        ((0.6, 0.55), (0.49375, 0.4875), (0.4875, 0.48135)),
        ((0.6, 0.5), (0.495, 0.49), (0.49, 0.485)),
    ],
)
def test_the_hughes_table(chances, cell, symmetric):
    assert_allclose([hughes.expected_error(chances, m, hughes.cell_rule) for m in (1, 2)], cell)
    assert_allclose([hughes.expected_error(chances, m, hughes.symmetric_rule) for m in (1, 2)], symmetric)


def test_the_hughes_training_sets():
    sets = hughes.training_sets((0.6, 0.55), np.array([1, -1]), hughes.cell_rule)
    assert_allclose(
        [sets[1, 1, 0, 0], sets[0, 0, 1, 1], sets[0, 1, 0, 1]], [(0.1089, 0.425), (0.0324, 0.575), (0.0594, 0.5)]
    )


def test_useless_dimensions_cost_less_with_more_samples():
    errors = [hughes.useless_dimensions(d, 5, 40_000) for d in (1, 2, 5, 10)]
    assert_allclose(errors, [0.1646, 0.1711, 0.1916, 0.2262], atol=0.002)
    assert hughes.useless_dimensions(10, 50, 4000) < errors[1]


@pytest.mark.parametrize(
    ("share", "best", "alpha", "errors"),
    [(0.5, 0.158655, 0.5, [0.266968, 0.212349, 0.167307]), (0.3, 0.138749, 0.587177, [0.238995, 0.183911, 0.144293])],
)
def test_castelli_and_cover(share, best, alpha, errors):
    assert_allclose([castelli_cover.bayes_error(share), castelli_cover.exponent(share)], [best, alpha], atol=1e-6)
    assert_allclose([castelli_cover.error(share, m) for m in (1, 2, 5)], errors, atol=1e-6)
    assert_allclose(castelli_cover.simulated_errors(share, 20_000)[[0, 1, 3]], errors, atol=0.012)
    assert all(castelli_cover.swap_chance(share, m) <= np.exp(-alpha * m) / 2 for m in range(1, 30))
    assert np.log(castelli_cover.swap_chance(share, 400) / castelli_cover.swap_chance(share, 401)) == pytest.approx(
        alpha, abs=0.01
    )


def test_rejects():
    assert_allclose(
        [rejects.trade_off(0.2), rejects.trade_off(0.1)], [(0.334264, 0.045214), (0.521351, 0.017926)], atol=1e-6
    )
    table = computed("rejects")
    assert table["error after 80 more labels on rejects"] < table["error after 80 more labels on surest rows"]


def test_on_indian_pines_textbook_em_does_harm_and_the_default_does_not():
    pytest.importorskip("tensorly")
    from fieldwise.studies._indian_pines import SUBSETS, Scene

    scene = Scene.load(SUBSETS[0])
    training, unlabelled, test = scene.draw("adjacent", 0)
    used = np.r_[training.ravel(), unlabelled, test]
    assert len(set(used)) == len(used) and scene.free[used].all()
    textbook, default = np.mean([scene.errors("random", (10,), seed)[0, :, :, 0] for seed in range(2)], axis=0)
    assert textbook[-1] > textbook[0]
    assert default[-1] < default[0] < textbook[0]
