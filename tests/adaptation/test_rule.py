from dataclasses import replace

import numpy as np

from fieldwise import FieldClassifier
from fieldwise.adaptation.correction import Correction
from fieldwise.adaptation.corrections.drift import Matcher
from fieldwise.adaptation.rule import Rule


def test_two_alignments_become_one_only_if_that_gives_the_same_probabilities():
    y = np.arange(600) % 2
    X = np.random.default_rng(0).normal(size=(600, 3)) + 2 * y[:, None]
    frozen, field = FieldClassifier().fit(X[:200], y[:200])._model.frozen, X[200:] + 5
    alignment = Matcher(frozen.encoding, frozen.checked, field).at(frozen.shares)

    def merged(other):
        rule = Rule(tuple(Correction(each, np.ones(2)) for each in (alignment, other)), np.array([0.75, 0.25]))
        return rule._merged(frozen, field, rule.proba(frozen, field)).corrections

    (one,) = merged(replace(alignment, shift=alignment.shift + 0.2))
    np.testing.assert_allclose(one.alignment(field), alignment(field) + 0.05)
    assert len(merged(None)) == len(merged(replace(alignment, compressed=True))) == 2
