import numpy as np
import scipy

from fieldwise import FieldClassifier
from fieldwise.core.geometry import directions
from fieldwise.core.graphs import diffusion, link, random_walk
from fieldwise.core.neighbours import nearest


def test_diffusion_in_single_precision_gives_the_cosines_of_the_exact_inverse():
    points = np.random.default_rng(0).normal(size=(300, 2)) + np.repeat([0, 20], 150)[:, None]
    found = nearest(points, points, 8, same=True)[0]
    walk = random_walk(link(found, np.ones(found.shape, np.float32), 300))
    links = (walk + walk.T).toarray().astype(float) / 2
    scale = (links.sum(axis=1) + 0.05) ** -0.5
    reach = directions(scipy.linalg.inv(np.eye(300) - 0.99 * scale[:, None] * links * scale))
    np.testing.assert_allclose(diffusion(walk, 0.99), reach @ reach.T, atol=2e-3)


def test_the_last_digits_of_the_field_s_probabilities_do_not_change_what_answers_teach():
    y = np.arange(330) % 3
    X = np.random.default_rng(0).normal(size=(330, 4)) + y[:, None]
    found = []
    for error in 0, 1e-9:
        model = FieldClassifier().fit(X[:30], y[:30]).adapt(X[30:])
        model._model.sample.proba[:, 0] += error
        found.append(model.teach(X[30:55], y[30:55]).predict_proba(X[55:]))
    np.testing.assert_allclose(*found, atol=1e-4)
