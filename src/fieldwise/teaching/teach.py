"""Learn from answers in several ways, and let the meta-model weigh those."""

from dataclasses import dataclass

import numpy as np

from fieldwise.adaptation.adapt import explanations
from fieldwise.adaptation.diagnosis import Moved
from fieldwise.adaptation.embedding import Interpolator, interpolate
from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.derived import Deferred
from fieldwise.core.inputs.labels import class_codes
from fieldwise.core.kernels.compiled import at_once
from fieldwise.core.keys import occurrences, positions_among, row_keys
from fieldwise.core.shares import tilt
from fieldwise.forecasting.uncertainty import Uncertainty
from fieldwise.frozen.experts.forest import Forest, growing
from fieldwise.frozen.side_by_side import own_threads
from fieldwise.meta.calibration import Calibration
from fieldwise.meta.model import uncertainty_of
from fieldwise.teaching.answers import Answers
from fieldwise.teaching.learners import FLOOR, Learned, Learners, votes
from fieldwise.teaching.lessons import Lessons
from fieldwise.teaching.sample import FieldSample

_PLAINLY = 3.0  # log odds
_ONE_SIDED_SAY = 0.25  # no answer can show where the trees are wrong
_ASSUMES = "It assumes that the answers are right, and that the rows far from them hold no surprise."


@dataclass(frozen=True)
class Teaching:
    """What the answers have taught: changes to the rule near the sampled rows, and two kinds of trees."""

    interpolator: Interpolator
    changes: Array
    refitted: tuple[Forest, ...]
    alone: tuple[Forest, ...]
    weights: Array
    """Of the rule and of the two kinds of trees."""
    uncertainty: Uncertainty
    explanations: dict[Moved, float]
    certain: Array
    """Which answers are their row's class for sure, as no other row has the same values."""
    floor: float = FLOOR
    calibration: Calibration = Calibration()  # noqa: RUF009
    held_out: Deferred[Array] | None = None
    """Each answer's probabilities from a model that had not seen it. They are not stored."""

    @classmethod
    def learn(cls, sample: FieldSample, answers: Answers, classes: Array) -> "Teaching":
        with own_threads(sample.frozen.training):
            return cls._learned(sample, answers, classes)

    @classmethod
    def _learned(cls, sample: FieldSample, answers: Answers, classes: Array) -> "Teaching":
        learners, adaptation = Learners(sample, answers, classes), sample.adaptation
        interpolator = Interpolator.between(adaptation.embedding, learners.anchors)
        certain = ~answers.may_have_twins(answers.keys, adaptation.field)
        if answers.are_one_sided and _picked_by_class(learners):
            changes = _at_the_same_shares(learners, learners.refitted())
            untaught = adaptation.uncertainty, adaptation.explanations
            return cls(
                interpolator, changes, (), (), np.eye(3)[0], *untaught, certain, held_out=Deferred(learners.proba)
            )
        with growing():
            found = at_once(learners.by_kernels, learners.refitted, learners.alone, learners.pooled, learners.settled)
        by_kernels, refitted, alone, pooled, (settled, candidate_weights) = found
        learned = [each.floored() for each in (learners.untaught(), settled, *by_kernels, pooled, refitted, alone)]
        lessons = Lessons.of(sample, learners, learned, answers.keys, classes)
        evidence, weighing = lessons.weighed()
        weights = weighing.weights
        of_trees = weights * [bool(each.forests) for each in learned]
        return cls(
            interpolator,
            np.tensordot(weights - of_trees, [each.proba - learners.at_anchors for each in learned], 1),
            refitted.forests,
            alone.forests,
            np.r_[1 - of_trees.sum(), of_trees[-2:]],
            uncertainty_of(evidence, weighing, _ASSUMES),
            explanations(sample.candidates[0], candidate_weights),
            certain,
            calibration=weighing.calibration,
            held_out=Deferred(work=lessons.out_of_fold),
        )

    def proba(self, sample: FieldSample, values: Array, rule_proba: Array) -> Array:
        embedding = self.interpolator.embedding
        proba = self.weights[0] * rule_proba + interpolate(
            self.interpolator.around(embedding.place(values)), self.changes
        )
        kinds = (self.refitted, sample.points), (self.alone, embedding.encoding.points)
        for weight, (forests, encode) in zip(self.weights[1:], kinds, strict=True):
            if weight:
                proba += weight * votes(forests, encode(values))
        return self.calibration(normalise(np.maximum(proba, self.floor)))

    def recall(self, proba: Array, values: Array, answers: Answers, classes: Array) -> Array:
        """These probabilities, with each row that was answered for sure given its answer."""
        return recalled(proba, values, answers.keys[self.certain], answers.labels[self.certain], classes, self.floor)


def recalled(proba: Array, values: Array, keys: Array, labels: Array, classes: Array, floor: float = FLOOR) -> Array:
    """These probabilities, with each row that has one of the keys given that key's label."""
    if len(keys) and len(rows := np.flatnonzero(occurrences(own := row_keys(values), keys))):
        codes = class_codes(labels[positions_among(own[rows], keys)], classes)
        proba[rows] = normalise(one_hot(codes, len(classes)) + floor)
    return proba


def _picked_by_class(learners: Learners) -> bool:
    """Whether answers of one class were picked as examples, like confirmed frauds, and so say nothing of its share.

    Their rows are then far likelier as a sample of that class than as one of the field.
    """
    named = learners.truth[0].argmax()
    share = learners.at_anchors[learners.sampled, named].mean()
    return bool(np.log((learners.proba[:, named] + FLOOR) / (share + FLOOR)).sum() > _PLAINLY)


def _at_the_same_shares(learners: Learners, refitted: Learned) -> Array:
    """The changes at the anchors that the refitted trees call for, with the field's shares left as they were."""
    before, sampled = learners.at_anchors, learners.sampled
    taught = before + _ONE_SIDED_SAY * (refitted.proba - before) + FLOOR
    return normalise(taught * tilt(taught[sampled], before[sampled].mean(axis=0))) - before
