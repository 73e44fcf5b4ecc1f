import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import adjusted_rand_score

from fieldwise.errors import InputError
from fieldwise.estimation import LimitedClustering, name_clusters, vectors_from

TRUTH = np.repeat([0, 1, 2], [40, 15, 5])
X = np.random.default_rng(0).normal(size=(60, 2)) + np.array([[0, 0], [12, 0], [0, 12]])[TRUTH]


@pytest.mark.parametrize(
    "limits",
    [
        {"n_clusters": 4},
        {"min_separation": 0.8},
        {"max_diameter": 2.5},
        {"min_size": 13},
        {"max_size": 20},
        {"n_clusters": 3, "min_size": 20, "max_size": 20},
        {"min_separation": 0.3, "max_size": 18, "min_size": 5},
        {"min_separation": 0.3, "max_diameter": 4, "max_size": 25},
    ],
    ids=str,
)
def test_every_limit_holds(limits):
    labels = LimitedClustering(**limits).fit_predict(X)
    distances, together, sizes = squareform(pdist(X)), labels[:, None] == labels, np.bincount(labels)
    assert len(sizes) == limits.get("n_clusters", len(sizes))
    assert distances[~together].min() >= limits.get("min_separation", 0)
    assert distances[together].max() <= limits.get("max_diameter", np.inf)
    assert limits.get("min_size", 1) <= sizes.min() and sizes.max() <= limits.get("max_size", 60)


@pytest.mark.parametrize("limits", [{"n_clusters": 3}, {"min_separation": 4}, {"max_diameter": 7}], ids=str)
def test_any_one_fitting_limit_finds_the_groups(limits):
    assert adjusted_rand_score(LimitedClustering(**limits).fit_predict(X), TRUTH) == 1


@pytest.mark.parametrize(
    "limits", [{"n_clusters": 2, "max_diameter": 7}, {"min_separation": 4, "max_size": 30}, {"min_size": 61}], ids=str
)
def test_limits_that_cannot_be_met_are_refused(limits):
    with pytest.raises(InputError, match="Loosen"):
        LimitedClustering(**limits).fit(X)


def test_dissimilarities_become_vectors_with_those_distances():
    assert_allclose(pdist(vectors_from(squareform(pdist(X)))), pdist(X), atol=1e-6)
    with pytest.raises(InputError, match="similarities into"):
        vectors_from(np.exp(-squareform(pdist(X))))


def test_soft_memberships_are_unmixed():
    rng = np.random.default_rng(0)
    memberships = rng.dirichlet([1, 1], 3000)
    y = (rng.random(3000) < memberships @ [0.1, 0.8]).astype(int)
    assert_allclose(name_clusters(memberships, y).chances, [[0.9, 0.1], [0.2, 0.8]], atol=0.04)


def test_sets_of_classes_narrow_a_name_down():
    assert name_clusters([0, 0, 1, -1], [{"oak", "elm"}, {"elm", "ash"}, "oak", "ash"]).names == ["elm", "oak"]
