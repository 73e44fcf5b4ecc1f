"""The evidence on the learners: how each predicted the answers before seeing them, and what it makes of the field."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array, normalise, one_hot, widened
from fieldwise.core.inputs.labels import class_codes
from fieldwise.core.shares import least_on_simplex
from fieldwise.meta.evidence import Evidence, Features, kinds, log_ratio
from fieldwise.meta.model import Weighing, weigh
from fieldwise.teaching.learners import Learned, Learners
from fieldwise.teaching.sample import FieldSample

_NAMES = ("untaught", "settled", "local", "broad", "pooled", "refitted", "alone")
_FOLDS = 5
_FEW = 2.5  # answers, which have half of the say
_STRATA = ("least", "middling", "most")


@dataclass(frozen=True)
class Lessons:
    on_field: Array
    held_out: Array
    """Learners by rows by classes, for the sampled rows and for the answers. None has seen the row's own answer."""
    truth: Array
    labelled: tuple[Array, Array]
    """The labelled rows' out-of-fold probabilities and their classes."""
    features: Features

    @classmethod
    def of(
        cls, sample: FieldSample, learners: Learners, learned: Sequence[Learned], keys: Array, classes: Array
    ) -> "Lessons":
        frozen, adaptation = sample.frozen, sample.adaptation
        held_out = np.array([each.held_out for each in learned])
        on_field = np.array([each.proba[learners.sampled] for each in learned])
        codes, confidence = class_codes(frozen.training.classes, classes), float(sample.proba.max(axis=1).mean())
        known, members = (widened(table, codes, len(classes)) for table in (frozen.held_out, frozen.checked.members))
        low, median, high = adaptation.uncertainty.accuracy_at(confidence, np.array([-1.645, 0, 1.645]))
        features: dict[str, Any] = kinds("learner", _NAMES)
        features |= {f"untaught: {name}": weight for name, weight in adaptation.explanations.items()}
        features |= {
            "untaught: room below": median - low,
            "untaught: room above": high - median,
            "untaught: overconfidence": confidence - median,
            "untaught: rows answered": np.sqrt(min(len(keys) / len(sample.values), 2)),
            "untaught: on vectors": bool(frozen.encoding.vectors),
            "untaught: shares were given": frozen.training.priors is not None,
            "columns": np.log(frozen.encoding.width),
        }
        on_field = learners.unanswered(on_field, _averaged_over_twins(held_out, keys))
        return cls(on_field, held_out, learners.truth, (known, members), features)

    def _evidence(self, counted: Array | slice) -> Evidence:
        """From these answers."""
        answers = self.held_out[:, counted], self.truth[counted]
        features = {**self.features, **_compared(*answers), **_by_confidence(self.on_field, *answers)}
        return Evidence.of(self.on_field, *self.labelled, features, answers)

    def weighed(self, counted: Array | slice = slice(None)) -> tuple[Evidence, Weighing]:
        """By the meta-model, within two limits that it cannot be trusted to learn.

        One or two answers may be slips, so they have little say. Many answers fix the temperature more exactly.
        """
        evidence, held_out, truth = self._evidence(counted), self.held_out[:, counted], self.truth[counted]
        found = weigh(evidence).in_part(len(truth) ** 2 / (len(truth) ** 2 + _FEW**2))
        mixed = np.tensordot(found.weights, held_out, 1)
        return evidence, Weighing(found.weights, found.calibration.refined(mixed, truth))

    def out_of_fold(self) -> Array:
        """Each answer's probabilities, under weights that it had no part in."""
        folds, proba = np.arange(len(self.truth)) % _FOLDS, self.held_out[0].copy()
        for fold in np.unique(folds) if len(folds) > 1 else ():
            proba[folds == fold] = self.weighed(folds != fold)[1](self.held_out[:, folds == fold])
        return proba


def _averaged_over_twins(held_out: Array, keys: Array) -> Array:
    """Leaving a twin out tilts its row's probabilities against its own answer, which would give that answer away."""
    _, starts, counts = np.unique(keys, return_index=True, return_counts=True)
    return np.repeat(normalise(np.add.reduceat(held_out, starts, axis=1)), counts, axis=1)


def _compared(held_out: Array, truth: Array) -> dict[str, Any]:
    """Each learner against their mean, and its weight in the stack with the least Brier score (Breiman, 1996)."""
    errors, n_answers = (held_out - truth).reshape(len(held_out), -1), len(truth)
    losses = np.square(held_out - truth).sum(axis=2)
    gaps = losses - np.square(held_out.mean(axis=0) - truth).sum(axis=1)
    right = held_out.argmax(axis=2) == truth.argmax(axis=1)
    away = np.eye(len(errors)) - 1 / len(errors)
    by_learner = {
        "stacked weight": np.sqrt(least_on_simplex(errors @ errors.T + 2 * away)),
        "Brier against the mean": np.arcsinh(30 * gaps.sum(axis=1) / (n_answers + 5)),
        "Brier against the mean in errors": np.arcsinh(gaps.sum(axis=1) / np.sqrt(np.square(gaps).sum(axis=1) + 0.01)),
        "Brier against untaught": log_ratio(losses.mean(axis=1), losses[0].mean()),
        "right against the others": (right - right.mean(axis=0)).sum(axis=1) / (n_answers + 5),
    }
    return {f"answers: {name}": figures[:, None] for name, figures in by_learner.items()}


def _by_confidence(on_field: Array, held_out: Array, truth: Array) -> dict[str, Any]:
    """Post-stratification: how far the answers bear out the confidence in each third of the field.

    Asked rows fall in the least confident third and say nothing of the others, while random rows check all three.
    """
    edges = np.quantile(on_field.mean(axis=0).max(axis=1), np.arange(1, len(_STRATA)) / len(_STRATA))
    strata = one_hot(edges.searchsorted(held_out.mean(axis=0).max(axis=1)), len(_STRATA))
    surplus, counts = (held_out.argmax(axis=2) == truth.argmax(axis=1)) - held_out.max(axis=2), strata.sum(axis=0)
    corrections = surplus @ strata / (counts + 8)
    features: dict[str, Any] = {"answers: stratified underconfidence": corrections.mean(axis=1, keepdims=True)}
    for number, name in enumerate(_STRATA):
        features[f"answers: underconfidence where {name} sure"] = corrections[:, number, None]
        features[f"answers: count where {name} sure"] = np.log(counts[number] + 2)
    return features
