"""Diagnose what moved, then correct that."""

from dataclasses import dataclass, replace

import numpy as np

from fieldwise.adaptation.calibration import expected_accuracy, power_for, tempered
from fieldwise.adaptation.candidates import Candidates
from fieldwise.adaptation.corrections import CORRECTIONS, clusters
from fieldwise.adaptation.diagnosis import Moved, Step
from fieldwise.adaptation.embedding import Embedding
from fieldwise.adaptation.guidance import Guidance, propose_like_sources
from fieldwise.adaptation.rule import Rule
from fieldwise.adaptation.shift import ENOUGH_ROWS, Shift
from fieldwise.adaptation.weighing import log_odds
from fieldwise.core.arrays import Array
from fieldwise.core.odds import softmax
from fieldwise.forecasting.forecast import Uncertainty
from fieldwise.frozen.pool import Frozen

ASSUMES: dict[Moved, str] = {
    "nothing": "It assumes that rows which look alike have the same class here as among the labelled rows.",
    "shares": "It assumes that each class looks as it did, and only their shares have changed.",
    "population": "It assumes that the rule still mostly holds for this population. Only labels can confirm that.",
    "classes": "It assumes that the classes moved together and were matched rightly. Only labels can confirm that.",
}
_PADDING = 500


@dataclass(frozen=True)
class Adaptation:
    """What a random sample of the field's unlabelled rows has taught."""

    field: Array
    embedding: Embedding
    rule: Rule
    uncertainty: Uncertainty
    explanations: dict[Moved, float]
    steps: tuple[Step, ...]
    guidance: Guidance | None = None
    weighed: Candidates | None = None
    """Kept for the first answers, which weigh them again. They are not stored."""

    @classmethod
    def learn(cls, shift: Shift, usable: Array) -> "Adaptation":
        frozen, field = shift.frozen, shift.field
        embedding = embedding_for(frozen, field, usable)
        candidates = propose(shift, embedding)
        weights = softmax(log_odds(candidates))
        return cls.of(frozen, field, embedding, candidates, weights, expected_accuracy(candidates, weights))

    @classmethod
    def of(
        cls,
        frozen: Frozen,
        field: Array,
        embedding: Embedding,
        candidates: Candidates,
        weights: Array,
        expected: tuple[float, float, float],
    ) -> "Adaptation":
        """From the weighted candidates, and the accuracy `expected` of them with the ends of its interval."""
        rule = Rule.distil(candidates, weights, embedding, field)
        proba, (accuracy, low, high) = rule.proba(frozen, field), expected
        rule = replace(rule, power=power_for(proba, accuracy))
        reached = tempered(proba, rule.power).max(axis=1).mean()
        accounts = explanations(candidates, weights)
        uncertainty = Uncertainty.spanning(low, reached, high, ASSUMES[likeliest(accounts)])
        uncertainty = replace(uncertainty, may_swap=candidates.facts.moved)
        return cls(field, embedding, rule, uncertainty, accounts, _steps(candidates, weights), weighed=candidates)

    @property
    def moved(self) -> Moved:
        return likeliest(self.explanations)

    def candidates(self, frozen: Frozen) -> tuple[Candidates, Array]:
        """Those that were weighed, and their log odds. A model from a file proposes them again."""
        guidance, shares = self.guidance, self.guidance.shares if self.guidance else None
        candidates = self.weighed or propose(Shift.find(frozen, self.field, shares), self.embedding)
        return candidates, log_odds(candidates) + (guidance.added_odds(candidates) if guidance else 0)


def embedding_for(frozen: Frozen, field: Array, usable: Array) -> Embedding:
    return Embedding.learn(padded(field, frozen), frozen.training.columns.is_text, usable, frozen.encoding.spans)


def padded(field: Array, frozen: Frozen) -> Array:
    """The field's rows, and labelled ones too if there are too few to show its shape."""
    return field if len(field) >= ENOUGH_ROWS else np.vstack([field, frozen.checked.values[:_PADDING]])


def propose(shift: Shift, embedding: Embedding) -> Candidates:
    """Correct the sampled rows in every way that the shift test leaves open."""
    proposals = [proposal for correction in CORRECTIONS for proposal in correction.propose(shift)]
    proposals += propose_like_sources(shift)
    if not shift.enough:
        return Candidates.gather(shift, proposals)
    found = clusters.Clusters(embedding, shift.field, None if shift.moved else shift.test.labelled)
    smoothing = [found.blend, found.diffuse] if shift.on_vectors else [found.smooth]
    return Candidates.gather(shift, proposals, [*smoothing, found.regroup], found.graph)


def explanations(candidates: Candidates, weights: Array) -> dict[Moved, float]:
    if not candidates.facts.moved:
        changed = candidates.facts.shares_changed
        return {"nothing": 1 - changed, "shares": changed, "population": 0.0, "classes": 0.0}
    classes = min(float(weights @ candidates.realigned), 1.0)
    return {"nothing": 0.0, "shares": 0.0, "population": 1 - classes, "classes": classes}


def likeliest(explanations: dict[Moved, float]) -> Moved:
    return max(explanations, key=explanations.__getitem__)


def _steps(candidates: Candidates, weights: Array) -> tuple[Step, ...]:
    steps = tuple(correction.describe(candidates, weights) for correction in (*CORRECTIONS, clusters))
    if (n_rows := candidates.proba.shape[1]) >= ENOUGH_ROWS:
        return steps
    reason = f"That takes {ENOUGH_ROWS} field rows or more, and there are {n_rows}."
    return (*(step for step in steps if step.kept), Step("learn from the field's rows", False, reason))
