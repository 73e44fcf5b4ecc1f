"""Stack the learners by how well each predicted the answers before seeing them."""

from dataclasses import dataclass

import numpy as np

from fieldwise.adaptation.adapt import explanations
from fieldwise.adaptation.calibration import power_for, tempered
from fieldwise.adaptation.diagnosis import Moved
from fieldwise.adaptation.embedding import Interpolator, interpolate
from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.keys import occurrences, positions_among, row_keys
from fieldwise.core.labels import class_codes
from fieldwise.core.shares import least_on_simplex, tilt
from fieldwise.forecasting.forecast import Uncertainty
from fieldwise.frozen.forest import Forest
from fieldwise.teaching.accuracy import Evidence
from fieldwise.teaching.answers import Answers
from fieldwise.teaching.learners import Learned, Learners, votes
from fieldwise.teaching.sample import FieldSample

_PULL = 1.0  # toward the default weights
_IMAGINED_ANSWERS = 30  # on typical field rows, that bear out the default weights
_FOLDS = 5
_PLAINLY = 3.0  # log odds
_ONE_SIDED_SAY = 0.25  # no answer can show where the trees are wrong
_FLOOR = 1e-4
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
    floor: float = _FLOOR
    power: float = 1.0
    held_out: Array | None = None
    """Each answer's probabilities from a model that had not seen it. They are not stored."""

    @classmethod
    def learn(cls, sample: FieldSample, answers: Answers, classes: Array) -> "Teaching":
        learners, adaptation = Learners(sample, answers, classes), sample.adaptation
        settled, candidate_weights = learners.settled()
        refitted, alone = learners.refitted(), learners.alone()
        learned = [settled, learners.local(), learners.broad(), refitted, alone]
        on_field = np.array([each.proba[learners.sampled] for each in learned])
        weights, held_out = _stack(np.array([each.held_out for each in learned]), learners.truth, on_field)
        interpolator = Interpolator.between(adaptation.embedding, learners.anchors)
        certain = ~answers.may_have_twins(answers.keys, adaptation.field)
        if answers.are_one_sided and _picked_by_class(learners):
            changes = _at_the_same_shares(learners, refitted)
            untaught = adaptation.uncertainty, adaptation.explanations
            return cls(interpolator, changes, (), (), np.eye(3)[0], *untaught, certain, held_out=learners.proba)
        by_row = _averaged_over_twins(held_out, answers.keys)
        proba = learners.unanswered(normalise(np.maximum(np.tensordot(weights, on_field, 1), _FLOOR)), by_row)
        right = held_out.argmax(axis=1) == learners.truth.argmax(axis=1)
        before = sample.proba.max(axis=1).mean(), adaptation.uncertainty.accuracy
        accuracy, spread = Evidence(proba, by_row, right, sample.frozen.accuracy, *before).forecast()
        power, of_trees = power_for(proba, accuracy), weights * [bool(each.forests) for each in learned]
        return cls(
            interpolator,
            np.tensordot(weights - of_trees, [each.proba - learners.at_anchors for each in learned], 1),
            refitted.forests,
            alone.forests,
            np.r_[1 - of_trees.sum(), of_trees[-2:]],
            Uncertainty(spread, spread, _ASSUMES),
            explanations(sample.candidates[0], candidate_weights),
            certain,
            power=power,
            held_out=tempered(held_out, power),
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
        return tempered(normalise(np.maximum(proba, self.floor)), self.power)

    def recall(self, proba: Array, values: Array, answers: Answers, classes: Array) -> Array:
        """These probabilities, with each row that was answered for sure given its answer."""
        keys, certain = row_keys(values), answers.keys[self.certain]
        if len(rows := np.flatnonzero(occurrences(keys, certain))):
            labels = answers.labels[self.certain][positions_among(keys[rows], certain)]
            proba[rows] = normalise(one_hot(class_codes(labels, classes), len(classes)) + self.floor)
        return proba


def _picked_by_class(learners: Learners) -> bool:
    """Whether answers of one class were picked as examples, like confirmed frauds, and so say nothing of its share.

    Their rows are then far likelier as a sample of that class than as one of the field.
    """
    named = learners.truth[0].argmax()
    share = learners.at_anchors[learners.sampled, named].mean()
    return bool(np.log((learners.proba[:, named] + _FLOOR) / (share + _FLOOR)).sum() > _PLAINLY)


def _at_the_same_shares(learners: Learners, refitted: Learned) -> Array:
    """The changes at the anchors that the refitted trees call for, with the field's shares left as they were."""
    before, sampled = learners.at_anchors, learners.sampled
    taught = before + _ONE_SIDED_SAY * (refitted.proba - before) + _FLOOR
    return normalise(taught * tilt(taught[sampled], before[sampled].mean(axis=0))) - before


def _averaged_over_twins(held_out: Array, keys: Array) -> Array:
    """Leaving a twin out tilts its row's probabilities against its own answer, which would give that answer away."""
    _, starts, counts = np.unique(keys, return_index=True, return_counts=True)
    return np.repeat(normalise(np.add.reduceat(held_out, starts)), counts, axis=0)


def _stack(held_out: Array, truth: Array, on_field: Array) -> tuple[Array, Array]:
    """The learners' weights, and each answer's probabilities under weights that it had no part in.

    The weights have the least Brier score. Asked rows are not typical, so a learner that suits them and would change
    many other rows needs more evidence: imagined answers on the field's own rows side with the default weights.
    """
    n_learners, n_answers, _ = held_out.shape
    default = normalise(np.array([0.1, 0.4, 0.35, 0.15, 0.3 * n_answers / (n_answers + 200)]))
    away, unlike = np.eye(n_learners) - default, (on_field - np.tensordot(default, on_field, 1)).reshape(n_learners, -1)
    prior = _PULL * away @ away.T + _IMAGINED_ANSWERS * unlike @ unlike.T / on_field.shape[1]

    def weights(counted: Array) -> Array:
        errors = (held_out[:, counted] - truth[counted]).reshape(n_learners, -1)
        return least_on_simplex(prior + errors @ errors.T)

    folds, blind = np.arange(n_answers) % _FOLDS, np.empty_like(truth)
    for fold in range(_FOLDS):
        blind[folds == fold] = np.tensordot(weights(folds != fold), held_out[:, folds == fold], 1)
    return weights(folds >= 0).round(9), normalise(np.maximum(blind, _FLOOR))
