"""The measures against values worked out by other means."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity

from fieldwise import theory
from fieldwise.errors import InputError
from fieldwise.theory import Problem, UniformClasses

GAUSSIANS = Problem.from_distributions([stats.norm(0, 1), stats.norm(2, 1)])
BAYES_ERROR, RHO = 0.158655, np.array([[1.550400, 0.449600], [0.449600, 1.550400]])


def rates(performance):
    return performance.detection, performance.false_alarm


def gaussian_rows(n, seed=0):
    labels = np.repeat([0, 1], n)
    return np.random.default_rng(seed).normal(2 * labels)[:, None], labels


def test_overlap_of_unequal_uniforms():
    classes, expected = UniformClasses(1, (1, 2), 0.7), np.array([[2.435897, 0.384615], [0.384615, 1.263736]])
    assert classes.overlap().rho == approx(expected, abs=1e-6)
    assert theory.overlap(classes.problem()).rho == approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("mix", "k", "published", "limit"),
    [
        (0.5, 0.5, (0.75, 0.25), (0.75, 0.25)),
        (0.8, 0.25, (0.86957, 0.70588), (0.85, 0.6)),
        (0.8, 0.5, (0.92308, 0.57143), (0.9, 0.4)),
        (0.8, 0.75, (0.96552, 0.36364), (0.95, 0.2)),
        (0.9, 0.25, (0.9375, 0.84375), (0.925, 0.675)),
        (0.9, 0.5, (0.96429, 0.75), (0.95, 0.45)),
        (0.9, 0.75, (0.98438, 0.5625), (0.975, 0.225)),
    ],
)
def test_equation_8_and_the_nearest_neighbour_limit(mix, k, published, limit):
    classes = UniformClasses(k)
    assert rates(classes.training_set_measure(mix)) == approx(published, abs=1e-5)
    assert rates(classes.nearest_neighbour_limit(mix)) == approx(limit)
    assert rates(classes.training_set_measure(1 - mix)) == approx((1 - published[1], 1 - published[0]), abs=1e-5)


def test_closed_forms_are_equations_26_to_29():
    k, p1, g1 = 0.3, 0.6, 0.15
    p0, g0, measure = 1 - p1, 1 - g1, UniformClasses(k, prior=p1).training_set_measure(g1)
    assert measure.detection == approx(g1 * (k + (1 - k) * p1) / (g1 * k + (1 - k) * p1))
    assert measure.false_alarm == approx(g1 * p0 * (1 - k) / (g0 * k + (1 - k) * p0))
    assert measure.miss == approx(g0 * p1 * (1 - k) / (g1 * k + (1 - k) * p1))
    assert measure.correct_h0 == approx(g0 * (k + (1 - k) * p0) / (g0 * k + (1 - k) * p0))


@pytest.mark.parametrize(
    "classes",
    [UniformClasses(0.5), UniformClasses(0.2, (1, 3), 0.3), UniformClasses(4), UniformClasses(-0.4, (2, 1), 1 / 3)],
    ids=["tied", "nested", "apart", "tied by unequal priors"],
)
def test_closed_forms_equal_the_integrals(classes):
    problem = classes.problem()
    assert theory.map_test(problem).joint == approx(classes.map_test().joint, abs=1e-7)
    for measure in ("training_set_measure", "nearest_neighbour_limit"):
        for mix in (0.8, 1):
            assert getattr(theory, measure)(problem, mix).joint == approx(
                getattr(classes, measure)(mix).joint, abs=1e-7
            )


def test_equation_5_is_no_joint_distribution_and_no_best_case():
    classes = UniformClasses(0.5)
    assert classes.training_set_measure(0.8).joint[1, 1] == approx(0.6)
    assert classes.training_set_measure(0.8).error == approx(0.3242, abs=1e-4)
    assert classes.nearest_neighbour_limit(0.8).error == approx(0.25)


def test_gaussian_classes():
    assert theory.overlap(GAUSSIANS).rho == approx(RHO, abs=1e-6)
    assert rates(theory.training_set_measure(GAUSSIANS, 0.8)) == approx((0.932403, 0.537028), abs=1e-6)
    assert rates(theory.nearest_neighbour_limit(GAUSSIANS, 0.8)) == approx((0.898016, 0.407937), abs=1e-6)
    assert theory.stochastic_net(GAUSSIANS).error == approx(0.224800, abs=1e-6)
    assert theory.map_test(GAUSSIANS).error == approx(BAYES_ERROR, abs=1e-6)
    assert theory.map_test(GAUSSIANS).standard_error("error") == 0


@pytest.mark.parametrize(("gap", "matched", "best"), [(1, 0.602027, 0.691462), (3, 0.901379, 0.933193)])
@pytest.mark.parametrize("unit", [1e-7, 1e7])
def test_a_mix_like_the_priors_does_not_give_the_map_test(gap, matched, best, unit):
    problem = Problem.from_distributions([stats.Normal(mu=0, sigma=unit), stats.norm(gap * unit, unit)])
    assert theory.training_set_measure(problem).detection == approx(matched, abs=1e-6)
    assert theory.map_test(problem).detection == approx(best, abs=1e-6)


def test_nor_does_it_for_uniforms_with_unequal_priors():
    classes = UniformClasses(0.5, prior=0.7)
    assert rates(classes.training_set_measure(0.7)) == approx((0.85, 0.35))
    assert rates(classes.map_test()) == approx((1, 0.5))


def test_a_narrow_class_inside_a_wide_one_is_not_missed():
    problem = Problem.from_distributions([stats.cauchy(), stats.uniform(3, 1e-4)])
    inside = stats.cauchy.cdf(3 + 1e-4) - stats.cauchy.cdf(3)
    assert rates(theory.map_test(problem)) == approx((1, inside), abs=1e-7)


def test_neyman_pearson_bounds():
    problem = UniformClasses(0.5, prior=0.3).problem()
    published, real = theory.training_set_bounds(problem, 0.05), theory.nearest_neighbour_bounds(problem, 0.05)
    assert (published.mix, published.detection) == approx((0.142857, 0.092857), abs=1e-6)
    assert (real.mix, real.detection) == approx((0.142857, 0.171429), abs=1e-6)
    assert theory.training_set_measure(GAUSSIANS, 0.2).joint[0, 1] == approx(0.044960, abs=1e-6)
    assert theory.nearest_neighbour_limit(GAUSSIANS, 0.2).joint[0, 1] == approx(0.050992, abs=1e-6)


@pytest.mark.parametrize("bounds", [theory.training_set_bounds, theory.nearest_neighbour_bounds])
def test_a_loose_cap_allows_any_mix_and_sampled_bounds_carry_an_error(bounds):
    assert bounds(UniformClasses(2).problem(), 0.05).mix == 1
    models = [stats.multivariate_normal([mean, 0]) for mean in (0, 2)]
    sampled, exact = bounds(Problem.from_distributions(models, n_samples=5000), 0.05), bounds(GAUSSIANS, 0.05)
    assert abs(sampled.mix - exact.mix) < 4 * sampled.mix_error < 0.03
    assert abs(sampled.detection - exact.detection) < 4 * sampled.detection_error < 0.03


def test_three_discrete_classes_against_a_direct_sum():
    models, priors = [stats.poisson(1), stats.binom(8, 0.4), stats.geom(0.2)], np.array([0.5, 0.3, 0.2])
    problem = Problem.from_distributions(models, priors)
    masses = np.array([model.pmf(np.arange(300)) for model in models])
    rho = (masses / (priors @ masses)) @ masses.T
    assert theory.overlap(problem).rho == approx(rho)
    assert theory.stochastic_net(problem).joint == approx(np.outer(priors, priors) * rho)
    assert theory.training_set_measure(problem, [1, 1, 2]).joint == approx(np.outer(priors, [0.25, 0.25, 0.5]) * rho)
    assert theory.map_test(problem).error == approx(1 - (priors[:, None] * masses).max(axis=0).sum())
    with pytest.raises(InputError, match="two classes"):
        _ = theory.map_test(problem).detection


def test_discrete_values_need_not_be_whole():
    models = [stats.rv_discrete(values=([0.25, 0.5], shares)) for shares in ([0.8, 0.2], [0.3, 0.7])]
    assert theory.map_test(Problem.from_distributions(models)).error == approx(0.25, abs=0.005)


def test_a_three_way_tie_is_split():
    assert theory.map_test(Problem.from_distributions([stats.norm()] * 3)).conditional == approx(np.full((3, 3), 1 / 3))


def test_the_standard_error_is_the_spread_between_samples():
    models = [stats.multivariate_normal([mean, mean]) for mean in (0, np.sqrt(2))]
    problems = [Problem.from_distributions(models, n_samples=500, random_state=seed) for seed in range(60)]
    results = [theory.training_set_measure(problem, 0.8) for problem in problems]
    alarms = [result.false_alarm for result in results]
    assert np.mean(alarms) == approx(0.537028, abs=0.007)
    assert np.mean([result.standard_error("false_alarm") for result in results]) == approx(np.std(alarms), rel=0.25)


def test_the_sample_form_is_equation_4_and_averages_to_equation_5():
    by_hand = theory.training_sample_measure(UniformClasses(0.5).problem(), [-0.2, 0.2, 0.3, 0.9], [0, 0, 1, 1])
    assert by_hand.joint == approx(np.array([[1.5, 0.5], [0.5, 1.5]]) / 4)
    large = theory.training_sample_measure(GAUSSIANS, *gaussian_rows([4000, 16000]))
    assert (
        abs(large.joint - theory.training_set_measure(GAUSSIANS, 0.8).joint) < 4 * large.standard_error("joint")
    ).all()


@pytest.mark.parametrize("model", [GaussianMixture(2, random_state=0), KernelDensity(bandwidth=0.2)], ids=type)
def test_fitted_density_models(model):
    X, y = gaussian_rows(500)
    models = [type(model)(**model.get_params()).fit(X[y == k]) for k in (0, 1)]
    result = theory.map_test(Problem.from_distributions(models, n_samples=2000))
    assert result.error == approx(BAYES_ERROR, abs=0.03)
    assert 0 < result.standard_error("error") < 0.01


@pytest.mark.parametrize("labelled", [True, False])
def test_a_fitted_classifier_is_corrected_for_its_training_shares(labelled):
    model, (X, y) = LogisticRegression().fit(*gaussian_rows([4000, 1000])), gaussian_rows([8000, 2000], seed=1)
    problem = Problem.from_classifier(model, X, y if labelled else None, trained_on=[4, 1], priors=[1, 1])
    assert theory.overlap(problem).rho == approx(RHO, abs=0.04)


@pytest.mark.parametrize("frame", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_a_labelled_table(frame):
    X, y = gaussian_rows([900, 300])
    X[0], labels = np.nan, [None, None, *np.array(["no", "yes"])[y[2:]]]
    problem = Problem.from_table(frame(X), labels, priors={"yes": 1, "no": 1})
    best = theory.map_test(problem)
    assert abs(best.error - BAYES_ERROR) < 3 * best.standard_error("error") < 0.05
    assert theory.training_sample_measure(problem).joint.sum(axis=0) == approx([0.75, 0.25], abs=0.001)


def test_cross_fitting_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    problem = Problem.from_table(rng.normal(size=(200, 100)), np.arange(200) % 2)
    assert theory.map_test(problem).error > 0.4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Problem.from_distributions([stats.norm()]), "two classes"),
        (lambda: Problem.from_distributions([stats.norm(), 3]), "SciPy distribution"),
        (lambda: Problem.from_distributions([stats.norm(), stats.poisson(1)]), "all discrete"),
        (lambda: Problem.from_distributions([stats.norm(), stats.multivariate_normal([0, 0])]), "number of columns"),
        (lambda: Problem.from_distributions([stats.norm()] * 2, [1, 0]), "above zero"),
        (lambda: Problem.from_table([["a"], ["b"], ["a"], ["b"]], [0, 0, 1, 1]), "FieldClassifier"),
        (lambda: Problem.from_table([[1], [2], [3]], [0, 0, 1]), "one row"),
        (lambda: theory.training_set_measure(GAUSSIANS, 80), "mix"),
        (lambda: theory.training_set_measure(GAUSSIANS, {0: 1, 5: 1}), "mix"),
        (lambda: theory.training_sample_measure(GAUSSIANS, [0, 1], [0, 7]), "labels"),
        (lambda: theory.training_set_bounds(GAUSSIANS, 5), "cap"),
        (lambda: UniformClasses(0.5, (1, 0)), "widths"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
