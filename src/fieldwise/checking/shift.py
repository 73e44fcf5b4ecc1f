"""Tell label shift from a shift of the scores themselves, and correct only for the former."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fieldwise.adaptation.diagnosis import Moved
from fieldwise.adaptation.mixture import ClassMixture
from fieldwise.adaptation.shares import estimate_shares
from fieldwise.checking.calibration import Calibrator, unseen_proba
from fieldwise.checking.scores import Scores
from fieldwise.core.arrays import Array, normalise, one_hot, widened
from fieldwise.core.shares import tilt
from fieldwise.forecasting.policy import Policy
from fieldwise.forecasting.uncertainty import Uncertainty
from fieldwise.meta.evidence import SHARES_GIVEN, Evidence, kinds
from fieldwise.meta.model import Weighing, uncertainty_of, weigh

FEWEST_ROWS = 5  # held-out rows that a class needs before decisions for it are corrected
_FITTED_ROWS, _COMPARED_ROWS = 20_000, 2000
_NAMES = ("unchanged", "label shift", "moved in the same shares")
_PLAIN: dict[Moved, tuple[str, float]] = {"nothing": ("unchanged", 100), "shares": ("label shift", 30)}
"""The hypothesis that each finding stands for, from so many held-out rows a class."""
_SHRINKAGE = 0.7  # decisions take this much of a correction for shares, as moved scores can pass for new shares
_CLEAR_DROP = 2  # standard errors of lost confidence
_LEAST_ERROR = 0.005  # however many rows there are, so that a trifling drop does not count

_ASSUMES: dict[Moved, str] = {
    "nothing": "It assumes that a score means in the field what it meant on the held-out rows.",
    "shares": "It assumes that each class gets the same scores as on the held-out rows.",
    "classes": "The scores have moved, so it leans on the class shares being about as they were or were given.",
}


@dataclass(frozen=True)
class ScoreShift:
    """The field's probabilities, weighed by the meta-model from three hypotheses, and what the tests found."""

    proba: Array
    evidence: Evidence
    weighing: Weighing
    rows: Array
    """The positions of the field rows behind the evidence."""
    moved: Moved
    confidence_fell: bool
    """A second sign of moved scores: they are less sure than those of held-out rows in the same shares."""
    unchanged: Array
    """The probabilities if nothing has moved."""
    shares_known: bool
    counts: Array
    """Each class's held-out rows."""
    own: Array

    @classmethod
    def estimate(
        cls, scores: Scores, priors: Array | None, seed: int, calibrator: Calibrator | None = None
    ) -> "ScoreShift":
        counts = np.bincount(scores.codes, minlength=len(scores.classes))
        seen = counts > 0
        calibrator = calibrator or calibrator_for(scores, seed)
        rows, sample = calibrator.rows, np.random.default_rng([seed, 1]).permutation(len(scores.field))[:_FITTED_ROWS]
        weighed = np.sort(sample[:_COMPARED_ROWS])
        if (comparable := seen[scores.own[sample]]).any():
            sample = sample[comparable]
        members = one_hot(scores.codes[rows], len(seen))[:, seen]
        held_out, proba = calibrator.held_out(scores), calibrator.field(scores)
        if priors is not None:
            ratios = (priors[seen] + 1e-9) / normalise(members.sum(axis=0))
            members, held_out, proba = members * ratios, normalise(held_out * ratios), normalise(proba * ratios)
        weights, moved, fell, features = _hypotheses(held_out, members, proba[sample], priors is not None)
        stack = np.array(_with_unseen([normalise(proba * each) for each in weights], scores, seen, priors))

        def wide(table: Any) -> Any:
            return widened(table, np.flatnonzero(seen), len(seen)) if np.shape(table)[-1:] == (seen.sum(),) else table

        features = {name: wide(cells) for name, cells in features.items()}
        features |= kinds("scores", _NAMES)
        features["scores: decided for unseen classes"] = np.mean(~seen[scores.own[weighed]])
        evidence = Evidence.of(stack[:, weighed], wide(held_out), wide(members), features)
        # The meta-model allows for scores that move unseen, and so hedges even where the tests leave no doubt.
        name, plenty = _PLAIN.get(moved, ("", np.inf))
        is_plain = not fell and len(held_out) >= plenty * seen.sum()
        weighing = Weighing.only(_NAMES.index(name), evidence) if is_plain else weigh(evidence)
        found = moved, fell, stack[0], priors is not None, counts, scores.own
        return cls(weighing(stack), evidence, weighing, weighed, *found)

    def correct(self, policy: Policy) -> Array:
        """The policy's decisions where they clearly save on the model's own.

        Held-out rows say nothing of moved scores, so those are not corrected. Priors and costs come from the user and
        not from those rows, so they apply in any case.
        """
        own, supported, labels = self.own, self.counts >= FEWEST_ROWS, min(self.counts.sum(), _FITTED_ROWS)
        has_costs = not policy.errors_cost_one
        trusted = self.shares_known or not (self.moved == "classes" or self.confidence_fell)
        if not (trusted or has_costs):
            return own
        part = 1.0 if self.shares_known else _SHRINKAGE * (trusted and self.moved == "shares")
        proba = self.unchanged + part * (self.proba - self.unchanged)
        chosen, risks, rows = policy.choose(proba), proba @ policy.costs, np.arange(len(own))
        clear = risks[rows, own] - risks[rows, chosen] > np.abs(risks).mean(axis=1) / np.sqrt(labels)
        return np.where(clear & supported[own] & (supported[chosen] | has_costs | self.shares_known), chosen, own)

    def aim_at(self, metric: str, policy: Policy) -> Array:
        """The decisions that are best by a metric, which the model's own were not made for."""
        if metric == "accuracy":
            return self.correct(replace(policy, costs=1 - np.eye(len(policy.costs))))
        return policy.aimed_at(metric, self.proba[self.rows]).choose(self.proba)

    def uncertainty(self, decided: Array) -> Uncertainty:
        return uncertainty_of(self.evidence, self.weighing, _ASSUMES[self.moved], decided[self.rows])


def calibrator_for(scores: Scores, seed: int) -> Calibrator:
    return Calibrator.of(scores, np.random.default_rng(seed).permutation(len(scores.codes))[:_FITTED_ROWS])


def _hypotheses(
    held_out: Array, members: Array, field: Array, shares_known: bool
) -> tuple[list[Array], Moved, bool, dict[str, Any]]:
    """Class weights for each of `_NAMES`, what has moved, whether confidence fell, and features for the meta-model."""
    shares = normalise(members.sum(axis=0))
    mismatch = ClassMixture(np.sqrt(held_out[:_COMPARED_ROWS]), members[:_COMPARED_ROWS]).compare(np.sqrt(field))
    features = {f"scores: {name}": cells for name, cells in mismatch.features(shares).items()}
    weights = [np.ones(len(shares)), np.ones(len(shares)), tilt(field, shares)]
    if shares_known:
        moved = mismatch.unchanged > 2 * mismatch.noise
        return weights, "classes" if moved else "nothing", False, features | {SHARES_GIVEN: True}
    estimate = estimate_shares(field, held_out, members, mismatch.misfit)
    weights[1] = tilt(field, estimate.shares)
    found = (estimate.shares + mismatch.shares) / 2  # the error of either can pass for a drop
    drop = _confidence_drop(held_out, members, field, found)
    features |= estimate.features | {SHARES_GIVEN: False, "scores: confidence drop in errors": np.arcsinh(drop)}
    # A misfit counts if it is more than chance, and more than a sliver of what other shares would explain.
    misfit = _weight(mismatch.closest, 2 * mismatch.noise) * _weight(mismatch.closest, 0.05 * mismatch.unchanged) > 0.5
    changed = mismatch.unchanged - mismatch.closest > 4 * mismatch.noise
    return weights, "classes" if misfit else "shares" if changed else "nothing", drop > _CLEAR_DROP, features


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
