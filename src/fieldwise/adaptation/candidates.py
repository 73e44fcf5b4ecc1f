"""Every proposed correction, plain and refined by the field's clusters, with the evidence on each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fieldwise.adaptation.correction import Proposal
from fieldwise.adaptation.graph import NeighbourGraph
from fieldwise.adaptation.shift import Shift
from fieldwise.core.arrays import Array, normalise
from fieldwise.core.kernels.compiled import map_blocks
from fieldwise.meta.evidence import Evidence, Features, kinds

Refinement = Callable[[Array], Array]
"""From a stack of probabilities for the sampled rows to another."""

_CHANCE_SLOPE = 2.0  # standard errors, at which a correction is halved
_RARE = 0.5  # of an even share
_ERASED = 0.5  # of a class's decisions
_CELLS = 2**16


@dataclass(frozen=True)
class Candidates:
    """Rival sets of probabilities for the same field rows. The first is the frozen model's."""

    shift: Shift
    proposals: Sequence[Proposal]
    proposal: Array
    refinement: Array
    """Each candidate's position among the proposals and among the refinements, of which the first changes nothing."""
    evidence: Evidence
    graph: NeighbourGraph | None = None

    @classmethod
    def gather(
        cls,
        shift: Shift,
        proposals: Sequence[Proposal],
        refinements: Mapping[str, Refinement],
        graph: NeighbourGraph | None = None,
    ) -> "Candidates":
        plain = np.array([each.correction.weigh(each.view.proba) for each in proposals])
        refined = [
            _keeping_rare(_in_parts(refine, plain), plain, shift.expected_shares) for refine in refinements.values()
        ]
        proba = np.stack([plain, *refined], axis=1, dtype=np.float32).reshape(-1, *plain.shape[1:])
        proposal, refinement = np.divmod(np.arange(len(proba)), 1 + len(refinements))
        proba = normalise(proba * proposals[0].correction.possible)

        decided = proba.argmax(axis=2).reshape(len(proposals), -1, len(shift.field))
        own = [each.features | each.view.features(its) for each, its in zip(proposals, decided, strict=True)]
        features = shift.features | _stacked(own, decided.shape[1], proba.shape[2])
        features |= kinds("proposal", [each.name for each in proposals], proposal)
        features |= kinds("refined", ["no", *refinements], refinement)
        features |= graph.features(decided.reshape(len(proba), -1), proba.shape[2]) if graph else {}
        frozen = shift.frozen
        evidence = Evidence.of(proba, frozen.held_out, frozen.checked.members, features)
        return cls(shift, proposals, proposal, refinement, evidence, graph)

    def adding(self, features: Features) -> "Candidates":
        return replace(self, evidence=self.evidence.adding(features))

    @property
    def proba(self) -> Array:
        """Candidates by rows by classes."""
        return self.evidence.proba

    @property
    def names(self) -> list[str]:
        pairs = zip(self.proposal, self.refinement, strict=True)
        return [f"{self.proposals[proposal].name}, refinement {refinement}" for proposal, refinement in pairs]

    @property
    def refined(self) -> Array:
        return self.refinement > 0

    @property
    def reliability(self) -> float:
        """How far a correction can be trusted in a field that is like a random sample of labelled rows.

        There it rests on the model telling the classes apart, and a slope that chance could give inflates it.
        """
        shift, slopes = self.shift, np.sinh(self.evidence.table(["held-out slope in errors"])[0, :, 0])
        if shift.moved or not shift.shares or np.ptp(shift.frozen.checked.counts) <= 1:
            return 1.0
        strength = max(float(slopes.max()), 0.0) ** 4
        return strength / (strength + _CHANCE_SLOPE**4)

    @property
    def overshoot(self) -> Array:
        """The share of rows that a drift may have carried into another class, where they look flawless."""
        return self.evidence.table(["overshoot"])[:, 0, 0] ** 2

    @property
    def realigned(self) -> Array:
        return np.array([each.correction.alignment is not None for each in self.proposals])[self.proposal]


def _in_parts(refine: Refinement, plain: Array) -> Array:
    """A large stack is refined on several threads."""
    return np.concatenate(map_blocks(lambda some: refine(plain[some]), len(plain), 1 + _CELLS // plain[0].size))


def _stacked(by_proposal: Sequence[Mapping[str, Any]], n_each: int, n_classes: int) -> dict[str, Array]:
    """Each feature for all the candidates, with NaN for those of a proposal that lacks it."""
    names = list({name: None for features in by_proposal for name in features})
    table = np.empty((len(names), len(by_proposal), n_each, n_classes), np.float32)
    for name, cells in zip(names, table, strict=True):
        for features, own in zip(by_proposal, cells, strict=True):
            own[:] = features.get(name, np.nan)
    return dict(zip(names, table.reshape(len(names), -1, n_classes), strict=True))


def _keeping_rare(refined: Array, plain: Array, expected_shares: Array) -> Array:
    """Give back its plain probabilities to a rare class that a refinement has mostly erased.

    Unless it has a cluster of its own, a rare class is outvoted by its neighbours whether or not it is there.
    """
    n_classes = plain.shape[2]
    for own, before in zip(refined, plain, strict=True):
        counts = [np.bincount(proba.argmax(axis=1), minlength=n_classes) for proba in (before, own)]
        rare = np.minimum(expected_shares, before.mean(axis=0)) < _RARE / n_classes
        if (erased := rare & (counts[1] < _ERASED * counts[0])).any():
            own[:] = np.where(erased, before, normalise((own + 1e-9) * ~erased) * (before @ ~erased)[:, None])
    return refined
