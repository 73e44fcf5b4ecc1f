import joblib
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import ExtraTreeClassifier

from fieldwise.classifiers.linext import Linext
from fieldwise.errors import InputError
from fieldwise.theory import Problem, UniformClasses, draw_sets, simulate

UNIFORM = UniformClasses(0.5).problem()


@pytest.mark.parametrize(
    ("mix", "k", "expected"),
    [
        (0.5, 0.5, (0.747, 0.253)),
        (0.8, 0.25, (0.849, 0.616)),
        (0.8, 0.5, (0.899, 0.415)),
        (0.8, 0.75, (0.949, 0.216)),
        (0.9, 0.25, (0.925, 0.716)),
        (0.9, 0.5, (0.950, 0.486)),
        (0.9, 0.75, (0.975, 0.261)),
    ],
)
def test_linext_on_sets_of_100(mix, k, expected):
    ensemble = simulate(Linext(), UniformClasses(k).problem(), 100, mix, n_sets=4000)
    assert (ensemble.detection, ensemble.false_alarm) == approx(expected, abs=0.004)
    assert ensemble.standard_error() == approx(ensemble.spread / np.sqrt(4000))


def test_large_sets_follow_the_limit_and_not_equation_8():
    gaussians = Problem.from_distributions([stats.norm(0, 1), stats.norm(2, 1)])
    ensemble = simulate(Linext(), gaussians, 5000, 0.8, n_sets=100, n_test=2000)
    assert (ensemble.detection, ensemble.false_alarm) == approx((0.898, 0.408), abs=0.006)


def test_linext_equals_a_nearest_neighbour_classifier_on_every_set():
    problem = Problem.from_distributions({"c": stats.norm(0), "a": stats.norm(1), "b": stats.expon()}, [1, 2, 3])
    fast, slow = (simulate(model, problem, 30, [3, 0, 1], n_sets=20) for model in (Linext(), KNeighborsClassifier(1)))
    np.testing.assert_array_equal(fast.sets, slow.sets)


def random_trees(**options):
    return simulate(ExtraTreeClassifier(), UNIFORM, 30, n_sets=12, **options).sets


def test_the_seed_alone_sets_the_result():
    alone = random_trees()
    with joblib.parallel_config("threading"):
        np.testing.assert_array_equal(random_trees(n_jobs=3), alone)
    assert not np.array_equal(random_trees(random_state=1), alone)


def test_dask_workers_give_the_same_result(dask_client):
    trees, linext = random_trees(), simulate(Linext(), UNIFORM, 100, n_sets=300).sets
    with joblib.parallel_config("dask"), dask_client.as_current():
        np.testing.assert_array_equal(random_trees(n_jobs=-1), trees)
        np.testing.assert_array_equal(simulate(Linext(), UNIFORM, 100, n_sets=300, n_jobs=-1).sets, linext)


def test_a_table_is_never_tested_on_its_training_rows():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), index=np.arange(60)[::-1], columns=["a", "b"])
    problem = Problem.from_table(X, ["no", "yes"] * 30, estimator=DummyClassifier())
    (sets,) = draw_sets(problem, 40, {"no": 1, "yes": 1}, n_sets=5)
    assert all(
        len(set(rows)) == 40 and not set(rows) & set(test) for rows, test in zip(sets.training, sets.test, strict=True)
    )
    assert simulate(Linext(), problem, 40, n_sets=20).error > 0.35
    assert simulate(DummyClassifier(strategy="constant", constant="yes"), problem, 40, n_sets=2).false_alarm == 1
    with pytest.raises(InputError, match="too few"):
        simulate(Linext(), problem, 60)
