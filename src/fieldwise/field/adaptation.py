"""Diagnose what moved, then correct that."""

from dataclasses import dataclass, replace

from scipy.special import softmax

from fieldwise.archive import stored
from fieldwise.core.arrays import Array
from fieldwise.field.calibration import BELOW, expected_accuracy, power_for
from fieldwise.field.candidates import Candidates, propose
from fieldwise.field.diagnosis import Moved
from fieldwise.field.forecast import Doubt
from fieldwise.field.frozen import Frozen
from fieldwise.field.rule import Rule
from fieldwise.field.space import Space
from fieldwise.field.survey import Survey
from fieldwise.field.weighing import log_odds

ASSUMES: dict[Moved, str] = {
    "nothing": "It assumes that rows which look alike have the same class here as among the labelled rows.",
    "shares": "It assumes that each class looks as it did, and only their shares have changed.",
    "population": "It assumes that the rule still mostly holds for this population. Only labels can confirm that.",
    "classes": "It assumes that the classes moved together and were matched rightly. Only labels can confirm that.",
}


@stored("adaptation")
@dataclass(frozen=True)
class Adaptation:
    """What the unlabelled rows have to say: rival candidates for a sample of the field, and their log odds."""

    field: Array
    space: Space
    candidates: Candidates
    odds: Array

    @classmethod
    def learn(cls, frozen: Frozen, field: Array, space: Space, priors: Array | None) -> "Adaptation":
        candidates = propose(Survey(frozen), space, field, priors)
        return cls(field, space, candidates, log_odds(candidates))

    @property
    def weights(self) -> Array:
        return softmax(self.odds)

    @property
    def explanations(self) -> dict[Moved, float]:
        """How much weight each account of the field has."""
        candidates = self.candidates
        if not candidates.facts.moved:
            changed = candidates.facts.shares_changed
            return {"nothing": 1 - changed, "shares": changed, "population": 0.0, "classes": 0.0}
        classes = float(self.weights @ candidates.realigned)
        return {"nothing": 0.0, "shares": 0.0, "population": 1 - classes, "classes": classes}

    @property
    def moved(self) -> Moved:
        explanations = self.explanations
        return max(explanations, key=explanations.__getitem__)

    def settle(self, frozen: Frozen) -> tuple[Rule, Doubt]:
        """The rule for any row of this field, calibrated to the accuracy that it is expected to have."""
        rule = Rule.distil(self.candidates, self.weights, self.space, self.field)
        accuracy, spread = expected_accuracy(self.candidates, self.weights)
        rule = replace(rule, power=power_for(rule.proba(frozen, self.field), accuracy))
        return rule, Doubt(spread, spread, ASSUMES[self.moved], BELOW)
