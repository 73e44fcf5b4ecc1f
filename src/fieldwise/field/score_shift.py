"""Tell from a model's scores whether the class shares or the scores have moved, and correct only for the former."""

from dataclasses import dataclass

import numpy as np

from fieldwise.adaptation.diagnosis import Moved
from fieldwise.adaptation.mixture import ClassMixture
from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.odds import logit
from fieldwise.core.shares import likeliest_shares, tilt
from fieldwise.field.score_calibration import calibrate, unseen_proba
from fieldwise.field.score_columns import Scores
from fieldwise.forecasting.forecast import Uncertainty
from fieldwise.forecasting.policy import Policy

FEWEST_ROWS = 5  # held-out rows that a class needs before decisions for it are corrected
_FITTED_ROWS, _COMPARED_ROWS = 20_000, 2000
_SHARES_PRIOR = 0.05  # of the field, imagined to be mixed as the held-out rows are
_STEADY_SHARES = 0.8  # when the scores have moved, the probability that the shares have not
_SHRINKAGE = 0.7  # decisions take this much of a correction for shares, as moved scores can pass for new shares
_CLEAR_DROP = 3  # standard errors of lost confidence at which moved scores are as likely as not
_LEAST_ERROR = 0.005  # however many rows there are, so that a trifling drop does not count

_ASSUMES: dict[Moved, str] = {
    "nothing": "It assumes that a score means in the field what it meant on the held-out rows.",
    "shares": "It assumes that each class gets the same scores as on the held-out rows.",
    "classes": "The scores have moved, so it leans on the class shares being about as they were or were given.",
}


@dataclass(frozen=True)
class ScoreShift:
    """The field's probabilities under three hypotheses, and the weight of evidence for each."""

    unchanged: Array
    label_shift: Array
    """If only the class shares have changed."""
    matched: Array
    """If the scores have moved but the shares have not: tilted until they add up to those shares."""
    shares_changed: float
    scores_moved: float
    confidence_fell: float
    """A second sign of moved scores: they are less sure than those of held-out rows in the same shares."""
    shares_known: bool
    counts: Array
    """Each class's held-out rows."""
    own: Array

    @classmethod
    def estimate(cls, scores: Scores, priors: Array | None, rng: np.random.Generator) -> "ScoreShift":
        counts = np.bincount(scores.codes, minlength=len(scores.classes))
        seen = counts > 0
        rows, sample = (rng.permutation(len(part))[:_FITTED_ROWS] for part in (scores.codes, scores.field))
        if (comparable := seen[scores.own[sample]]).any():
            sample = sample[comparable]
        members = one_hot(scores.codes[rows], len(seen))[:, seen]
        held_out, proba = calibrate(scores, rows, seen)
        shares = normalise(np.maximum(members.sum(axis=0), 0.5))
        if priors is not None:
            ratios, shares = (priors[seen] + 1e-9) / shares, normalise(priors[seen])
            members, held_out, proba = members * ratios, normalise(held_out * ratios), normalise(proba * ratios)
        mixture = ClassMixture(np.sqrt(held_out[:_COMPARED_ROWS]), members[:_COMPARED_ROWS])
        mismatch = mixture.compare(np.sqrt(proba[sample]))
        matched = normalise(proba * tilt(proba[sample], shares))
        if priors is not None:
            shifted, changed, moved, fell = proba, 0.0, _weight(mismatch.unchanged, 2 * mismatch.noise), 0.0
        else:
            shifted = normalise(proba * likeliest_shares(proba[sample], shares, _SHARES_PRIOR * len(sample)) / shares)
            changed = _weight(mismatch.unchanged - mismatch.closest, 4 * mismatch.noise)
            # A misfit counts if it is more than chance, and more than a sliver of what other shares would explain.
            moved = _weight(mismatch.closest, 2 * mismatch.noise) * _weight(mismatch.closest, 0.05 * mismatch.unchanged)
            found = (shifted[sample].mean(axis=0) + mismatch.shares) / 2  # the error of either can pass for a drop
            fell = _weight(_confidence_drop(held_out, members, proba[sample], found), _CLEAR_DROP)
        proba, shifted, matched = _with_unseen([proba, shifted, matched], scores, seen, priors)
        return cls(proba, shifted, matched, changed, moved, fell, priors is not None, counts, scores.own)

    @property
    def moved(self) -> Moved:
        return "classes" if self.scores_moved > 0.5 else "shares" if self.shares_changed > 0.5 else "nothing"

    @property
    def proba(self) -> Array:
        weight = self.scores_moved * (1 if self.shares_known else _STEADY_SHARES)
        return _blend(_blend(self.unchanged, self.label_shift, self.shares_changed), self.matched, weight)

    def correct(self, policy: Policy) -> Array:
        """The policy's decisions where they clearly save on the model's own, even if the scores may have moved.

        Held-out rows say nothing of moved scores, so under that hypothesis a correction is counted as a mistake.
        Priors and costs come from the user and not from those rows, so they apply in any case.
        """
        own, supported = self.own, self.counts >= FEWEST_ROWS
        has_costs = not np.array_equal(policy.costs, 1 - np.eye(len(supported)))
        if self.shares_known:
            proba = self.proba
        else:
            if_shifted = _blend(self.unchanged, self.label_shift, _SHRINKAGE * self.shares_changed)
            if_moved = self.unchanged if has_costs else one_hot(own, len(supported))
            proba = _blend(if_shifted, if_moved, max(self.scores_moved, self.confidence_fell))
        chosen, risks, rows = policy.choose(proba), proba @ policy.costs, np.arange(len(own))
        clear = risks[rows, own] - risks[rows, chosen] > np.abs(risks).mean(axis=1) / np.sqrt(self._labels)
        return np.where(clear & supported[own] & (supported[chosen] | has_costs | self.shares_known), chosen, own)

    def uncertainty(self, decided: Array) -> Uncertainty:
        """Few labels, moved scores, hypotheses that disagree and classes with no held-out row widen the intervals."""
        rows = np.arange(len(decided))
        accuracies = [p[rows, decided].mean() for p in (self.unchanged, self.label_shift, self.matched)]
        shifted, matched = logit(accuracies[1:], 0.01)
        sampling = 2 / (self._labels * accuracies[0] * (1 - accuracies[0]) + 1)
        moved = max(self.scores_moved, self.confidence_fell if self.confidence_fell > 0.5 else 0)
        movement = moved * (0.6 + 0.3 * (matched - shifted) ** 2)
        correction = 0 if self.shares_known else 0.1 * self.shares_changed + np.mean(decided != self.own)
        unseen = np.mean(self.counts[decided] == 0)
        shares = 0.1 if self.shares_known else 0.2 + 0.6 * self.scores_moved
        return Uncertainty(float(np.sqrt(sampling + movement + correction + unseen)), shares, _ASSUMES[self.moved])

    @property
    def _labels(self) -> int:
        return min(int(self.counts.sum()), _FITTED_ROWS)


def _confidence_drop(held_out: Array, members: Array, field: Array, shares: Array) -> float:
    """In standard errors, how far the field's mean confidence is below that of the held-out classes in its shares."""
    held, found, counts = held_out.max(axis=1), field.max(axis=1), np.maximum(members.sum(axis=0), 1)
    means = held @ members / counts
    variances = (held - members @ means) ** 2 @ members / counts
    error = np.sqrt(shares**2 @ (variances / counts) + found.var() / len(found))
    return float((shares @ means - found.mean()) / max(error, _LEAST_ERROR))


def _with_unseen(hypotheses: list[Array], scores: Scores, seen: Array, priors: Array | None) -> list[Array]:
    """Probabilities of the `seen` classes as probabilities of all."""
    if seen.all():
        return hypotheses
    unseen, order = unseen_proba(scores, seen, priors), np.argsort(np.argsort(~seen, kind="stable"))
    rest = np.maximum(1 - unseen.sum(axis=1, keepdims=True), 0)
    return [np.c_[rest * proba, unseen][:, order] for proba in hypotheses]


def _weight(evidence: float, even: float) -> float:
    """From 0 for no evidence, through a half at `even`, toward 1."""
    return evidence**2 / (evidence**2 + even**2) if evidence > 0 else 0.0


def _blend(first: Array, second: Array, weight: float) -> Array:
    return first + weight * (second - first)
