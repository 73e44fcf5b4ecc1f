"""Ways to learn from answers. Each also predicts every answer without having seen it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fieldwise.adaptation.embedding import Interpolator, interpolate
from fieldwise.core.arrays import Array, normalise, one_hot, widened
from fieldwise.core.geometry import squared_distances
from fieldwise.core.inputs.labels import class_codes
from fieldwise.core.keys import positions_among, row_keys
from fieldwise.frozen.experts.forest import Forest
from fieldwise.teaching.answers import ANSWER_WEIGHT, Answers
from fieldwise.teaching.kernel import KernelRows
from fieldwise.teaching.process import Centres, ResidualProcess
from fieldwise.teaching.sample import FieldSample

FLOOR = 1e-4
_FOLDS, _TREES_A_FOLD = 4, 8
_REFITTED_ROWS, _POOLED_ROWS = 800, 300
_BROAD_NOISE, _POOLED_NOISE = 1.5, 0.7
_LEAST_WEIGHT, _EVIDENCE_POWER = 0.005, 0.5  # no candidate is ruled out beforehand, and answers are not independent


@dataclass(frozen=True)
class Learned:
    held_out: Array
    """Answers by classes: the probabilities that each got from the others."""
    proba: Array
    """At the anchors."""
    forests: tuple[Forest, ...] = ()

    def floored(self) -> "Learned":
        """A Gaussian process may go below zero."""
        held_out, proba = (normalise(np.maximum(each, FLOOR)) for each in (self.held_out, self.proba))
        return Learned(held_out, proba, self.forests)


def votes(forests: Sequence[Forest], points: Array) -> Array:
    return np.mean([forest.shares(points) for forest in forests], axis=0)


class Learners:
    """Changes are learned at anchors: the answers' centres, and then the other sampled rows."""

    def __init__(self, sample: FieldSample, answers: Answers, classes: Array) -> None:
        self._sample, self._values, self._n_classes = sample, answers.values, len(classes)
        self._labelled = class_codes(sample.frozen.training.classes, classes)
        self.truth = one_hot(class_codes(answers.labels, classes), len(classes))
        self.proba = self._widened(sample.rule_proba(answers.values))
        embedding = sample.adaptation.embedding
        self._placed = embedding.place(answers.values)
        self._centres = Centres.among(answers.keys, embedding.directions(self._placed))
        free = ~np.isin(row_keys(sample.values), answers.keys[self._centres.rows])
        self.anchors = np.vstack([answers.values[self._centres.rows], sample.values[free]])
        self.at_anchors = np.vstack([self.proba[self._centres.rows], self._widened(sample.proba[free])])
        self.sampled = positions_among(row_keys(sample.values), row_keys(self.anchors))
        """Where the sampled rows are among the anchors."""

    def by_kernels(self) -> list[Learned]:
        """Gaussian processes on the rule's errors: a local and a broad one."""
        kernels, rows = self._sample.kernels, self._sample.kernels.describe(self.anchors, self.at_anchors)
        local = self._process(kernels.local, rows, self._sample.noise)
        return [local, self._process(kernels.broad, rows, _BROAD_NOISE)]

    def untaught(self) -> Learned:
        return Learned(self.proba, self.at_anchors)

    def settled(self) -> tuple[Learned, Array]:
        """Weigh the adaptation's candidates again, by Bayes' rule. Also returns their new weights."""
        sample, (candidates, before) = self._sample, self._sample.candidates
        embedding = sample.adaptation.embedding
        interpolator = Interpolator.between(embedding, sample.adaptation.field)
        around = interpolator.around(self._placed)
        calibrated = sample.adaptation.rule.calibration(candidates.proba)
        each = np.array([self._widened(interpolate(around, proba)) for proba in calibrated])
        evidence = _EVIDENCE_POWER * np.log(0.9 * (each * self.truth).sum(axis=2) + 0.1 / self._n_classes)
        odds = np.log(np.maximum(before / before.max(), _LEAST_WEIGHT)) + evidence.sum(axis=1)
        held_out = np.einsum("ca,cak->ak", softmax(odds[:, None] - evidence, axis=0), each)
        weights, around = softmax(odds), interpolator.around(embedding.place(self.anchors))
        proba = self._widened(interpolate(around, np.tensordot(weights, calibrated, 1)))
        return Learned(held_out, proba), weights

    def pooled(self) -> Learned:
        """A Gaussian process on the classes of the labelled rows and the realigned answers, free of the rule.

        Its kernel is linear plus Gaussian. Rows from the same side share more of it than others do (Daumé, 2007).
        """
        frozen, centres = self._sample.frozen, self._centres
        rows, n_centres = frozen.training.rows.take(slice(_POOLED_ROWS)), len(centres.rows)
        anchors, known = self._sample.points(self.anchors), frozen.encoding.points(rows.values)
        points = (np.vstack([known, anchors]) - anchors.mean(axis=0)).astype(np.float32)
        points /= np.sqrt(np.vecdot(points, points).mean()) + 1e-6
        given, in_field = points[: len(rows) + n_centres], np.arange(len(points)) >= len(rows)
        same_side = in_field[:, None] == in_field[: len(given)]
        covariance = (points @ given.T + np.exp(-squared_distances(points, given))) * (0.4 + 0.1 * same_side)
        covariance += 0.1 * same_side
        own = np.arange(len(rows))
        joined = Centres(np.r_[own, centres.rows + len(rows)], np.r_[own, centres.of_answer + len(rows)])
        shares = self.at_anchors[self.sampled].mean(axis=0)
        targets = np.vstack([self._widened(one_hot(rows.codes, rows.n_classes) - rows.shares), self.truth - shares])
        coefficients, held_out = ResidualProcess(joined, covariance[: len(given)], _POOLED_NOISE).fit(targets)
        return Learned(shares + held_out[len(rows) :], shares + covariance[len(rows) :] @ coefficients)

    def refitted(self) -> Learned:
        """Trees on the labelled rows, in the shares that the rule expects, and on the realigned answers."""
        frozen = self._sample.frozen
        rows = frozen.training.rows.take(slice(_REFITTED_ROWS))
        weights = self._sample.proba.mean(axis=0) / np.maximum(rows.shares, 1e-12)
        members = self._widened(rows.members * weights / (weights @ rows.shares))
        members = members.astype(np.float16).astype(float)  # or a weight's last digits would break ties between splits
        counted = members.any(axis=1)
        return self._trees(self._sample.points, frozen.encoding.points(rows.values[counted]), members[counted])

    def alone(self) -> Learned:
        """Trees on the answers alone."""
        encode = self._sample.adaptation.embedding.encoding.points
        if len(self.truth) < _FOLDS:
            return self.untaught()
        return self._trees(encode, encode(self._values[:0]), self.truth[:0])

    def unanswered(self, on_field: Array, held_out: Array) -> Array:
        """Each learner's probabilities for the sampled rows, as they would be if a row had no answer of its own."""
        answered, rows = self.sampled < len(self._centres.rows), self._centres.rows
        return np.where(answered[:, None], held_out[:, rows[np.minimum(self.sampled, len(rows) - 1)]], on_field)

    def _process(self, kernel: Callable[[KernelRows, KernelRows], Array], rows: KernelRows, noise: float) -> Learned:
        n_centres = len(self._centres.rows)
        covariance = kernel(rows, rows[:n_centres])
        process = ResidualProcess(self._centres, covariance[:n_centres], noise)
        coefficients, held_out = process.fit(self.truth - self.proba)
        return Learned(self.proba + held_out, self.at_anchors + covariance @ coefficients)

    def _trees(self, encode: Callable[[Array], Array], labelled: Array, members: Array) -> Learned:
        """Each of a few forests lacks a fold of the answers."""
        points = encode(self._values)
        folds, held_out, forests = np.arange(len(points)) % _FOLDS, np.zeros_like(self.truth), []
        for fold in range(_FOLDS):
            rows = np.vstack([labelled, points[folds != fold]])
            classes = np.vstack([members, ANSWER_WEIGHT * self.truth[folds != fold]])
            forests.append(Forest.fit(rows, classes, self._sample.frozen.training.seed + fold, _TREES_A_FOLD))
            held_out[folds == fold] = forests[-1].shares(points[folds == fold])
        return Learned(held_out, votes(forests, encode(self.anchors)), tuple(forests))

    def _widened(self, proba: Array) -> Array:
        return widened(proba, self._labelled, self._n_classes)
