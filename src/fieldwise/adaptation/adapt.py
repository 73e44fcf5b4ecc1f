"""Diagnose what moved, then correct that."""

from dataclasses import dataclass, replace

import numpy as np

from fieldwise.adaptation.candidates import Candidates
from fieldwise.adaptation.comparison import ENOUGH_ROWS, ShiftTest
from fieldwise.adaptation.corrections import CORRECTIONS, clusters
from fieldwise.adaptation.diagnosis import Moved, Step
from fieldwise.adaptation.embedding import Embedding
from fieldwise.adaptation.graph import NeighbourGraph
from fieldwise.adaptation.rule import Rule
from fieldwise.adaptation.shift import Shift
from fieldwise.core.arrays import Array, normalise
from fieldwise.forecasting.uncertainty import Uncertainty
from fieldwise.frozen.pool import Frozen
from fieldwise.meta.model import Weighing, uncertainty_of, weigh

ASSUMES: dict[Moved, str] = {
    "nothing": "It assumes that rows which look alike have the same class here as among the labelled rows.",
    "shares": "It assumes that each class looks as it did, and only their shares have changed.",
    "population": "It assumes that the rule still mostly holds for this population. Only labels can confirm that.",
    "classes": "It assumes that the classes moved together and were matched rightly. Only labels can confirm that.",
}
_PADDING = 500
_PLAIN_TEMPERATURE = 0.1  # in its log


@dataclass(frozen=True)
class Adaptation:
    """What a random sample of the field's unlabelled rows has taught."""

    field: Array
    embedding: Embedding
    rule: Rule
    uncertainty: Uncertainty
    explanations: dict[Moved, float]
    steps: tuple[Step, ...]
    suggested_shares: Array | None
    """What the labelled sources suggested, if the field was taken for another source."""
    weights: dict[str, float] | None
    """Each candidate's, by its name. A file of an earlier version may have none."""
    weighed: Candidates | None = None
    """Kept for the first answers, which weigh them again. They are not stored."""
    won_clearly: bool = False
    """Whether its frozen model far outweighed any other that the sources gave. Nor is this stored."""

    @classmethod
    def learn(cls, candidates: Candidates, embedding: Embedding) -> "Adaptation":
        shift, evidence = candidates.shift, candidates.evidence
        weighing = (
            Weighing.only(0, evidence) if shift.plainly_unmoved else weigh(evidence).in_part(candidates.reliability)
        )
        rule = Rule.distil(candidates, weighing, embedding)
        accounts = explanations(candidates, weighing.weights)
        uncertainty = uncertainty_of(
            evidence, weighing, ASSUMES[likeliest(accounts)], hidden=float(candidates.overshoot @ weighing.weights)
        )
        uncertainty, steps = replace(uncertainty, may_swap=shift.moved), _steps(candidates, weighing)
        weights = dict(zip(candidates.names, weighing.weights.tolist(), strict=True))
        parts = embedding, rule, uncertainty, accounts, steps, shift.suggested_shares, weights
        return cls(shift.field, *parts, candidates)

    @property
    def moved(self) -> Moved:
        return likeliest(self.explanations)

    def candidates(self, frozen: Frozen) -> tuple[Candidates, Array]:
        """Those that were weighed, and their weights. A model from a file proposes them again."""
        candidates = self.weighed or propose(
            Shift.find(ShiftTest(frozen), self.field, self.suggested_shares), self.embedding
        )
        if self.weights is None:
            return candidates, weigh(candidates.evidence).weights
        return candidates, normalise(np.array([self.weights.get(name, 0.0) for name in candidates.names]))


def embedding_for(frozen: Frozen, field: Array, usable: Array) -> Embedding:
    return Embedding.learn(padded(field, frozen), frozen.training.columns.is_text, usable, frozen.encoding.spans)


def padded(field: Array, frozen: Frozen) -> Array:
    """The field's rows, and labelled ones too if there are too few to show its shape."""
    return field if len(field) >= ENOUGH_ROWS else np.vstack([field, frozen.checked.values[:_PADDING]])


def propose(shift: Shift, embedding: Embedding, graph: NeighbourGraph | None = None) -> Candidates:
    """Correct the sampled rows in every way that the shift test leaves open."""
    proposals = [proposal for correction in CORRECTIONS for proposal in correction.propose(shift)]
    if not shift.enough:
        return Candidates.gather(shift, proposals, {})
    found = clusters.Clusters(embedding, shift.field, None if shift.moved else shift.test.labelled, graph)
    smoothing = {"blended": found.blend, "diffused": found.diffuse} if shift.on_vectors else {"smoothed": found.smooth}
    return Candidates.gather(shift, proposals, smoothing | {"regrouped": found.regroup}, found.graph)


def explanations(candidates: Candidates, weights: Array) -> dict[Moved, float]:
    if not (shift := candidates.shift).moved:
        changed = shift.shares.changed if shift.shares else 0.0
        return {"nothing": 1 - changed, "shares": changed, "population": 0.0, "classes": 0.0}
    classes = min(float(weights @ candidates.realigned), 1.0)
    return {"nothing": 0.0, "shares": 0.0, "population": 1 - classes, "classes": classes}


def likeliest(explanations: dict[Moved, float]) -> Moved:
    return max(explanations, key=explanations.__getitem__)


def _steps(candidates: Candidates, weighing: Weighing) -> tuple[Step, ...]:
    steps = [correction.describe(candidates, weighing) for correction in CORRECTIONS]
    if (n_rows := candidates.proba.shape[1]) >= ENOUGH_ROWS:
        return (*steps, clusters.describe(candidates, weighing), *_calibrating(weighing))
    reason = f"That takes {ENOUGH_ROWS} field rows or more, and there are {n_rows}."
    kept = (step for step in steps if step.kept)
    return (*kept, Step("learn from the field's clusters and drift", False, reason), *_calibrating(weighing))


def _calibrating(weighing: Weighing) -> list[Step]:
    if abs(np.log(power := weighing.calibration.power)) < _PLAIN_TEMPERATURE:
        return []
    way = "too sure" if power < 1 else "not sure enough"
    return [Step("calibrate the probabilities", True, f"In fields with the same signs, they were {way}.")]
