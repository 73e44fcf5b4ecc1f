"""The papers' estimators and measures."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.manifold import MDS
from sklearn.metrics import pairwise_distances
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.semi_supervised import SelfTrainingClassifier

from fieldwise import classifiers, estimation, theory
from races.bench import Bench, Race
from races.inputs import Shape, draw

PASSES, EPOCHS, ROUNDS = 10, 100, 5


def races(bench: Bench) -> Iterator[Race]:
    small, large = Shape(200, 1000, 5, 3, seed=bench.seed), Shape(2000, bench.scaled(60_000), 19, 6, seed=bench.seed)
    for shape in (small, large):
        for group in (classifying, estimating, measuring):
            yield from (replace(race, warm=shape is small) for race in group(bench, shape))
    for n_rows, n_columns, n_classes in ((500_000, 4, 4), (50_000, 64, 16)):
        shape = Shape(100 * n_columns, bench.scaled(n_rows), n_columns, n_classes, seed=bench.seed)
        yield from (replace(race, warm=False) for race in gaussians(bench, shape))


@cache
def arrays(shape: Shape) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    job = draw(shape)
    X, field = (np.ascontiguousarray(table) for table in (job.X, job.field))
    return X, np.unique(job.y, return_inverse=True)[1], field


def partly_labelled(model, X, y, field, blank=np.nan):
    return model.fit(np.vstack([X, field]), np.r_[y, np.full(len(field), blank)]).predict(field)


def classifying(bench: Bench, shape: Shape) -> Iterator[Race]:
    call, quadratic = partial(bench.call, given=lambda: arrays(shape)), QuadraticDiscriminantAnalysis(reg_param=0.01)
    for ours, name, peer, most in [
        (classifiers.GaussianClassifier(), "QDA", quadratic, shape.field),
        (
            classifiers.DecisionDirectedClassifier(),
            "MLPClassifier",
            MLPClassifier(16, learning_rate_init=0.02, max_iter=20),
            8000,
        ),
        (classifiers.SelfCorrectingClassifier(), "QDA", quadratic, shape.field),
        (classifiers.AdaptiveNeighbours(), "five neighbours", KNeighborsClassifier(), 8000),
    ]:
        some = replace(shape, field=min(most, shape.field))
        yield Race(
            f"`{type(ours).__name__}`, with unlabelled rows",
            str(some),
            bench.call(partial(partly_labelled, ours), partial(arrays, some)),
            f"self-training, {name}",
            bench.call(
                partial(partly_labelled, SelfTrainingClassifier(peer, max_iter=ROUNDS), blank=-1), partial(arrays, some)
            ),
        )
    net = MLPClassifier(16, "logistic", solver="sgd", batch_size=shape.labelled, max_iter=EPOCHS, tol=0, shuffle=False)
    for ours, peer in [
        (classifiers.Linext(), KNeighborsClassifier(1)),
        (classifiers.BackPropagationNet(16, epochs=EPOCHS), net),
    ]:
        sides = [call(lambda X, y, field, model=model: model.fit(X, y).predict(field)) for model in (ours, peer)]
        yield Race(f"`{type(ours).__name__}`", str(shape), sides[0], f"`{type(peer).__name__}`", sides[1])
    ours, theirs = (
        call(lambda X, y, _, model=model: model.fit(X, y))
        for model in (
            classifiers.BhattacharyyaSelector(4),
            SequentialFeatureSelector(quadratic, n_features_to_select=4),
        )
    )
    yield Race("`BhattacharyyaSelector`", shape.of_labels, ours, "`SequentialFeatureSelector`", theirs)
    yield from gaussians(bench, shape)


def gaussians(bench: Bench, shape: Shape) -> Iterator[Race]:
    """With equal results, and both mixtures from one start."""

    def close(ours: np.ndarray, theirs: np.ndarray) -> bool:
        return np.allclose(ours, theirs, rtol=0, atol=1e-6)

    def trained(model):
        return cache(lambda: (model.fit(*arrays(shape)[:2]), arrays(shape)[2]))

    ours, theirs = (
        bench.call(lambda model, field: model.predict_proba(field), trained(model))
        for model in (classifiers.GaussianClassifier(shrinkage=0), QuadraticDiscriminantAnalysis())
    )
    yield Race("`GaussianClassifier.predict_proba`", str(shape), ours, "QDA", theirs, agree=close)

    @cache
    def first() -> tuple:
        X, _, field = arrays(shape)
        return estimation.Mixture(shape.classes, max_iter=1, tol=0).fit(X), field

    def our_passes(start, field: np.ndarray) -> np.ndarray:
        from fieldwise.core.inputs.rows import Rows
        from fieldwise.estimation.em import climb
        from fieldwise.estimation.families import Normal

        family = Normal.suited_to(start.moments_, "full", 0)
        return climb(Rows(field), start.density_, family, max_iter=PASSES, tol=0).density.components.means

    def their_passes(start, field: np.ndarray) -> np.ndarray:
        initial = {"weights_init": start.shares_, "means_init": start.means_}
        initial["precisions_init"] = np.linalg.inv(start.covariances_)
        return GaussianMixture(shape.classes, reg_covar=0, tol=0, max_iter=PASSES, **initial).fit(field).means_

    ours, theirs = (bench.call(work, first) for work in (our_passes, their_passes))
    yield Race(f"{PASSES} passes of EM", str(shape), ours, "`GaussianMixture`", theirs, agree=close)


def estimating(bench: Bench, shape: Shape) -> Iterator[Race]:
    call, k = partial(bench.call, given=lambda: arrays(shape)[2:]), shape.classes
    for ours, peer in [
        (estimation.Mixture(k), GaussianMixture(k, tol=1e-4, random_state=0)),
        (estimation.LimitedClustering(k), KMeans(k, n_init=3, random_state=0)),
    ]:
        yield Race(
            f"`{type(ours).__name__}.fit`", str(shape), call(ours.fit), f"`{type(peer).__name__}`", call(peer.fit)
        )
    ours, theirs = (
        bench.call(work, cache(lambda: (pairwise_distances(arrays(shape)[0][: shape.labelled // 4]),)))
        for work in (estimation.vectors_from, MDS(metric="precomputed", init="classical_mds", n_init=1).fit_transform)
    )
    yield Race("`vectors_from`", f"{shape.labelled // 4} rows", ours, "`MDS`", theirs)


def measuring(bench: Bench, shape: Shape) -> Iterator[Race]:
    n_sets = shape.labelled // 4

    def ensemble(problem: theory.Problem) -> np.ndarray:
        return theory.simulate(classifiers.Linext(), problem, 100, [20, 80], n_sets=n_sets).sets[:, :, 1]

    def loop(problem: theory.Problem) -> list[np.ndarray]:
        return [
            np.bincount(sets.truth, KNeighborsClassifier(1).fit(rows, sets.labels).predict(test))
            / np.bincount(sets.truth)
            for sets in theory.draw_sets(problem, 100, [20, 80], n_sets=n_sets)
            for rows, test in zip(sets.training, sets.test, strict=True)
        ]

    ours, theirs = (bench.call(work, lambda: (theory.UniformClasses(0.5).problem(),)) for work in (ensemble, loop))
    yield Race("`simulate`", f"{n_sets} training sets", ours, "`KNeighborsClassifier`", theirs, agree=np.array_equal)
