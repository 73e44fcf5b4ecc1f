"""FieldClassifier's methods, `check` and `plan`, on pandas frames with categories and gaps."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial

import joblib
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_predict
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.semi_supervised import SelfTrainingClassifier

import fieldwise
from fieldwise import FieldClassifier
from races import peers
from races.bench import Bench, Race
from races.inputs import Job, Shape, draw, shapes, sites

TREES, ANSWERS, SAMPLE = "extra trees", 100, 2000


def races(bench: Bench) -> Iterator[Race]:
    for shape, warm in zip(shapes(bench), (True, False), strict=True):
        for group in (learning, deciding, others):
            yield from (replace(race, warm=warm) for race in group(bench, shape))
    long, wide, varied = (150_000, 32, 8), (2500, 768, 20), (6000, 20, 100)
    for n_field, n_columns, n_classes in (long, wide, varied):
        yield whole_job(
            bench, Shape(max(1000, 15 * n_classes), bench.scaled(n_field), n_columns, n_classes, 0, bench.seed)
        )


def whole_job(bench: Bench, shape: Shape) -> Race:
    def ours(job: Job) -> np.ndarray:
        model = FieldClassifier().fit(job.X, job.y).adapt(job.field)
        model.forecast(job.field)
        return model.predict(job.field)

    def accuracy(decided: np.ndarray) -> float:
        return np.mean(decided == draw(shape).truth)

    call = partial(bench.call, given=lambda: (draw(shape),))
    theirs = call(lambda job: self_trained(job, job.field).predict(job.field))
    work, size = "`fit`, `adapt`, `forecast` and `predict`", f"{shape}, {shape.classes} classes"
    return Race(work, size, call(ours), "self-training", theirs, warm=False, accuracy=accuracy)


def learning(bench: Bench, shape: Shape) -> Iterator[Race]:
    plain, by_site = (partial(bench.call, given=lambda each=each: (draw(shape, each),)) for each in (False, True))
    groups, folds = sites(shape.labelled), f"{TREES}, five folds"
    yield Race("`fit`", shape.of_labels, plain(lambda j: FieldClassifier().fit(j.X, j.y)), folds, plain(validated))
    yield Race(
        "`fit` with `groups`",
        shape.of_labels,
        by_site(lambda job: FieldClassifier().fit(job.X, job.y, groups=groups)),
        f"{TREES}, by site",
        by_site(lambda job: validated(job, groups=groups, cv=GroupKFold(4))),
    )
    ours = plain(lambda job: FieldClassifier().fit(job.X, job.y).suspect_labels())
    yield Race("`fit` and `suspect_labels`", shape.of_labels, ours, "cleanlab", plain(label_issues), needs="cleanlab")
    ours = bench.call(lambda model, job: model.adapt(job.field), lambda: (deepcopy(fitted(shape)), draw(shape)))
    theirs = plain(lambda job: self_trained(job, job.field[:SAMPLE]))
    yield Race("`adapt`", str(shape), ours, f"self-training, {SAMPLE:,} rows", theirs)
    field_sites = sites(shape.field)
    yield Race(
        "`adapt` with `groups`",
        str(shape),
        bench.call(
            lambda m, job: m.adapt(job.field, field_sites), lambda: (deepcopy(fitted(shape)), draw(shape, True))
        ),
        "self-training, by site",
        by_site(lambda job: [self_trained(job, rows[:SAMPLE]) for _, rows in job.field.groupby(field_sites)]),
    )
    ours = bench.call(teach, lambda: (deepcopy(adapted(shape)), draw(shape)))
    yield Race(f"`teach` {ANSWERS} rows", str(shape), ours, f"{TREES}, refitted", plain(refitted))
    ours = bench.call(FieldClassifier.remember, lambda: (deepcopy(fitted(shape)), with_answers(shape)))
    yield Race("`remember`", shape.of_labels, ours, f"{TREES}, refitted", plain(refitted))
    ours, theirs = plain(lambda job: fieldwise.plan(job.X, job.y)), plain(lambda job: peers.curve(job.X, job.y))
    yield Race("`fieldwise.plan`", shape.of_labels, ours, "`learning_curve`", theirs)


def deciding(bench: Bench, shape: Shape) -> Iterator[Race]:
    ours = partial(bench.call, given=lambda: (adapted(shape), draw(shape).field))
    theirs = partial(bench.call, given=lambda: (forest(shape), draw(shape).field))
    for method, peer, work in [
        ("predict", TREES, lambda model, rows: model.predict(rows)),
        ("predict_proba", TREES, lambda model, rows: model.predict_proba(rows)),
        ("decide", TREES, lambda model, rows: model.predict_proba(rows).max(axis=1)),
        ("forecast", f"{TREES}' mean confidence", lambda m, rows: m.predict_proba(rows[:20_000]).max(axis=1).mean()),
        ("ask", f"{TREES}' least margins", least_margins),
        ("is_own_field", f"{TREES} that tell the fields apart", lambda _, rows: told_apart(rows)),
        ("novelty", "`NearestNeighbors`", lambda _, rows: distances(shape, rows)),
    ]:
        yield Race(f"`{method}`", str(shape), ours(getattr(FieldClassifier, method)), peer, theirs(work))
    n_rows, few = min(shape.field, 10_000), 30 if shape.labelled < 1000 else 2
    yield Race(
        "`explain`",
        str(replace(shape, field=n_rows)),
        ours(lambda model, rows: model.explain(rows[:n_rows])),
        f"SHAP's TreeExplainer, scaled from {few} rows",
        bench.call(shapley, lambda: explainer(shape, few), n_rows / few),
        needs="shap",
    )
    fresh = bench.call(FieldClassifier.ask, lambda: (deepcopy(adapted(shape)), draw(shape).field))
    yield Race("`ask`, a model's first", str(shape), fresh, f"{TREES}' least margins", theirs(least_margins))


def others(bench: Bench, shape: Shape) -> Iterator[Race]:
    file, other = bench.folder / "model.fieldwise", bench.folder / "model.joblib"
    yield Race(
        "`save` and `load`",
        shape.of_labels,
        bench.call(lambda model: (model.save(file), fieldwise.load(file)), lambda: (adapted(shape),)),
        f"joblib, {TREES}",
        bench.call(lambda model: joblib.load(joblib.dump(model, other)[0]), lambda: (forest(shape),)),
    )
    ours, theirs = (bench.call(work, lambda: scores(shape)) for work in (fieldwise.check, peers.reweighted))
    yield Race("`fieldwise.check`", f"{shape.field:,} x {shape.classes}", ours, "QuaPy's EM", theirs, needs="quapy")
    ours, theirs = (
        bench.call(lambda job, folds=folds: list(folds(5).split(job.field, job.truth)), lambda: (draw(shape),))
        for folds in (fieldwise.LabelledKFold, StratifiedKFold)
    )
    yield Race("`LabelledKFold.split`", str(shape), ours, "`StratifiedKFold`", theirs)


@cache
def fitted(shape: Shape) -> FieldClassifier:
    return FieldClassifier().fit(draw(shape).X, draw(shape).y)


@cache
def adapted(shape: Shape) -> FieldClassifier:
    return deepcopy(fitted(shape)).adapt(draw(shape).field)


def teach(model: FieldClassifier, job: Job) -> FieldClassifier:
    """Most of the learning waits for the first decision."""
    model.teach(job.field[:ANSWERS], job.truth[:ANSWERS]).predict(job.field[:1])
    return model


@cache
def with_answers(shape: Shape) -> FieldClassifier:
    return teach(deepcopy(adapted(shape)), draw(shape))


@cache
def forest(shape: Shape):
    return peers.trees(draw(shape).X, shape.field).fit(draw(shape).X, draw(shape).y)


@cache
def scores(shape: Shape) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A linear model's held-out probabilities, their classes, and its probabilities in the field."""
    job = draw(shape)
    model, codes = make_pipeline(peers.scaled(job.X), LogisticRegression()), np.unique(job.y, return_inverse=True)[1]
    held_out = cross_val_predict(model, job.X, codes, method="predict_proba")
    return held_out, codes, model.fit(job.X, codes).predict_proba(job.field)


def validated(job: Job, **folds):
    """A model and its held-out probabilities, both of which `fit` gives."""
    model = peers.trees(job.X, len(job.X))
    return cross_val_predict(model, job.X, job.y, method="predict_proba", **folds), model.fit(job.X, job.y)


def refitted(job: Job):
    X, y = pd.concat([job.X, job.field[:ANSWERS]]), np.r_[job.y, job.truth[:ANSWERS]]
    return peers.trees(X, len(X)).fit(X, y)


def self_trained(job: Job, field: pd.DataFrame):
    model = make_pipeline(peers.scaled(job.X), SelfTrainingClassifier(LogisticRegression()))
    return model.fit(pd.concat([job.X, field]), np.r_[job.y.astype(object), np.full(len(field), -1)])


def label_issues(job: Job) -> np.ndarray:
    from cleanlab.filter import find_label_issues

    codes = np.unique(job.y, return_inverse=True)[1]
    proba = cross_val_predict(peers.trees(job.X, len(job.X)), job.X, codes, method="predict_proba")
    return find_label_issues(codes, proba, return_indices_ranked_by="self_confidence", n_jobs=1)


@cache
def explainer(shape: Shape, n_rows: int) -> tuple:
    from shap import TreeExplainer

    return TreeExplainer(forest(shape)[-1]), forest(shape)[0].transform(draw(shape).field[:n_rows])


def shapley(explainer, points: np.ndarray) -> np.ndarray:
    return explainer.shap_values(points, check_additivity=False)


def least_margins(model, rows: pd.DataFrame) -> np.ndarray:
    return np.argsort(np.diff(np.sort(model.predict_proba(rows))[:, -2:])[:, 0])[:10]


def told_apart(rows: pd.DataFrame) -> float:
    both = rows[:SAMPLE]
    model = peers.trees(both, len(both)).set_params(extratreesclassifier__bootstrap=True)
    return model.set_params(extratreesclassifier__oob_score=True).fit(both, np.arange(len(both)) % 2)[-1].oob_score_


def distances(shape: Shape, rows: pd.DataFrame) -> np.ndarray:
    points = peers.scaled(rows).fit(X := draw(shape).X)
    return NearestNeighbors(n_neighbors=1).fit(points.transform(X)).kneighbors(points.transform(rows))[0]
