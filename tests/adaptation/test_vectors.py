"""Embeddings and texts: the vector as one block, the names of the classes, and following the field's neighbours."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from fieldwise import FieldClassifier, Tracker, load
from fieldwise.core.arrays import one_hot
from fieldwise.frozen.experts.class_names import aptness
from fieldwise.frozen.experts.vectors import VectorExpert

WIDTH = 128
TOPICS, TONE, SITE = np.split(normalize(np.random.default_rng(0).standard_normal((6, WIDTH))), [4, 5])
SUBJECTS = np.array(["billing", "delivery", "password", "refund"])


def embeddings(n, seed, *, size=0.45, tone=0.0, site=0.0):
    """Unit vectors around four topics, and each row's topic and tone. The tone cuts across the topics."""
    rng, topics, tones = np.random.default_rng(seed), np.arange(n) % 4, np.arange(n) // 4 % 2
    noise = rng.standard_normal((n, WIDTH)) / np.sqrt(WIDTH)
    return (
        normalize(size * TOPICS[topics] + tone * (2 * tones[:, None] - 1) * TONE + site * SITE + noise),
        topics,
        tones,
    )


def tickets(n, seed):
    """Texts of common words, of which most also name their subject."""
    rng, subjects = np.random.default_rng(seed), SUBJECTS[np.arange(n) % 4]
    words = ["".join(word) for word in np.random.default_rng(0).choice(list("acehkmotuz"), (40, 6))]
    texts = [" ".join([*rng.choice(words, 8), *[subject][: rng.random() < 0.9]]) for subject in subjects]
    return pd.DataFrame({"text": texts}), subjects


def accuracy(model, X, y):
    return np.mean(model.predict(X) == y)


def vectors_of(X, y):
    return [(each.start, each.stop) for each in FieldClassifier().fit(X, y)._model.frozen.encoding.spans]


def test_an_embedding_is_found_among_other_columns_and_after_rounding():
    X, y, _ = embeddings(12, 1)
    frame = pd.DataFrame(X.round(3)).add_prefix("e")
    frame.insert(0, "price", np.arange(12.0) % 5)
    assert vectors_of(frame.assign(age=np.arange(12) % 7), y) == [(1, 1 + WIDTH)]
    assert vectors_of(X, y) == [(0, WIDTH)]


NOISE = np.random.default_rng(0).standard_normal((80, WIDTH))


@pytest.mark.parametrize(
    "table",
    [NOISE, normalize(NOISE.cumsum(axis=1)), normalize(NOISE * 0.8 ** np.arange(WIDTH)), np.eye(80, WIDTH)],
    ids=["measurements", "spectra", "unlike units", "flags"],
)
def test_other_wide_tables_are_no_embeddings(table):
    assert vectors_of(table, np.arange(80) % 2) == []


@pytest.mark.parametrize("per_class", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_few_labels_do_not_pass_for_a_moved_field(per_class, seed):
    (X, y, _), (field, truth, _) = embeddings(4 * per_class, seed), embeddings(400, 9)
    model = FieldClassifier().fit(X, y)
    errors = 1 - accuracy(model, field, truth)
    assert model.adapt(field).diagnosis_.moved == "nothing"
    assert 1 - accuracy(model, field, truth) < errors / 2 + 0.01


def test_clusters_do_not_overrule_classes_that_cut_across_them():
    (X, _, y), (field, _, truth) = (embeddings(n, n, size=1.0, tone=0.13) for n in (160, 400))
    model = FieldClassifier().fit(X, y)
    before = accuracy(model, field, truth)
    assert accuracy(model.adapt(field), field, truth) > before - 0.02 > 0.75


def test_a_moved_embedding_is_noticed_and_the_model_is_stored_whole(tmp_path):
    (X, y, _), (field, truth, _) = embeddings(40, 1), embeddings(400, 2, site=0.8)
    model = FieldClassifier().fit(X, y).adapt(field := normalize(field + 0.25 * TOPICS[0]))
    assert model.diagnosis_.moved in ("population", "classes")
    assert accuracy(model, field, truth) > 0.95
    model.save(tmp_path / "model")
    proba = model.predict_proba(field)
    assert np.array_equal(load(tmp_path / "model").predict_proba(field), proba)
    assert np.allclose(model.predict_proba(field[7:8]), proba[7:8])


def test_numbers_beside_a_vector_still_decide():
    (X, y, tone), (field, topics, tones) = embeddings(80, 1, size=0.8), embeddings(300, 2, size=0.8)
    X, field = (
        pd.DataFrame(rows).add_prefix("e").assign(price=side + np.linspace(0, 0.5, len(rows)))
        for rows, side in ((X, tone), (field, tones))
    )
    assert accuracy(FieldClassifier().fit(X, tone).adapt(field), field, tones) > 0.98
    assert accuracy(FieldClassifier().fit(X, y + 4 * tone).adapt(field), field, topics + 4 * tones) > 0.95


@pytest.mark.parametrize("estimator", [None, make_pipeline(LogisticRegression())], ids=["built in", "pipeline"])
def test_gaps_and_wild_cells_in_an_embedding_spoil_no_other_row(estimator):
    (X, y, _), (field, truth, _) = embeddings(40, 1), embeddings(200, 2)
    field[0], field[1, 3], field[2, 5] = np.nan, np.nan, 999999
    model = FieldClassifier(estimator).fit(X, y).adapt(field)
    assert np.isfinite(model.predict_proba(field)).all()
    assert accuracy(model, field, truth) > 0.95


@pytest.mark.parametrize("beside", [0, 1], ids=["alone", "beside a number"])
def test_sites_guide_the_adaptation_of_embeddings(beside):
    styles, y = 0.6 * normalize(NOISE[-4:]), np.arange(60) % 4
    sites = [normalize(embeddings(60, seed + 1)[0] + style) for seed, style in enumerate(styles)]
    tables = [pd.DataFrame(X).add_prefix("e").assign(size=beside * (y + X[:, 0] * 9)) for X in sites]
    model = FieldClassifier().fit(pd.concat(tables[:3]), np.arange(180) % 4, groups=np.arange(180) // 60)
    assert accuracy(model.adapt(tables[3]), tables[3], y) > 0.9
    assert model._model.adaptation.suggested_shares is not None


def test_a_tracker_follows_an_embedding_that_drifts():
    (X, y, _), (field, truth, _) = embeddings(40, 1), embeddings(800, 2)
    field, tracker = normalize(field + np.linspace(0, 0.4, 800)[:, None] * TOPICS[0]), Tracker().fit(X, y)
    assert accuracy(tracker, field[600:], truth[600:]) < 0.8
    assert np.mean((tracker.track(field) == truth)[600:]) > 0.9


def test_class_names_help_and_do_no_harm_when_they_mislead():
    field, truth = tickets(300, 9)

    def accuracy_under(names):
        draws = (tickets(8, seed) for seed in range(5))
        models = (FieldClassifier(encoder="ngrams").fit(X, names[SUBJECTS.searchsorted(y)]) for X, y in draws)
        return np.mean([accuracy(model, field, names[SUBJECTS.searchsorted(truth)]) for model in models])

    coded, misled, named = map(accuracy_under, (np.array(["c1", "c2", "c3", "c4"]), np.roll(SUBJECTS, 1), SUBJECTS))
    assert named > coded + 0.1
    assert misled > coded - 0.02


def test_codes_are_not_read_as_words():
    X, y = tickets(8, 1)
    named, coded = (
        FieldClassifier(encoder="ngrams").fit(X, labels)._model.frozen.experts for labels in (y, np.arange(8) % 4)
    )
    assert all(isinstance(expert, VectorExpert) for expert in named)
    assert len(coded) == len(named) - 1


def test_one_misleading_name_is_told_from_the_apt_ones():
    members = one_hot(np.arange(40) % 4, 4)
    likeness = members * [1, 1, 1, -1] + 0.3 * np.random.default_rng(0).standard_normal(members.shape)
    chances = aptness(likeness, members)
    assert chances[:3].min() > 0.99 and chances[3] < 0.2
