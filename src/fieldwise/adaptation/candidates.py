"""Every proposed correction, plain and refined by the field's clusters, with what speaks for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fieldwise.adaptation.correction import Correction, Proposal
from fieldwise.adaptation.graph import NeighbourGraph
from fieldwise.adaptation.shift import Shift
from fieldwise.core.arrays import Array, normalise

_RARE = 0.5  # of an even share
_ERASED = 0.5  # of a class's decisions


@dataclass(frozen=True)
class FieldFacts:
    """What holds for the field as a whole."""

    moved: bool
    among_labelled: bool
    misfit: float
    excess_error: float
    expected_shares: Array
    """The given ones, or else those of the labelled rows."""
    shares_known: bool
    shares_changed: float
    confidence: float
    """The frozen model's mean confidence in the field."""
    held_out_confidence: float
    held_out_accuracy: float
    labels: int
    columns: int
    on_vectors: bool

    @classmethod
    def of(cls, shift: Shift) -> "FieldFacts":
        frozen, priors = shift.frozen, shift.frozen.training.priors
        return cls(
            moved=shift.moved,
            among_labelled=shift.among_labelled,
            misfit=shift.mismatch.misfit,
            excess_error=shift.distance.standard_error,
            expected_shares=frozen.shares if priors is None else priors,
            shares_known=priors is not None,
            shares_changed=shift.shares_changed,
            confidence=float(shift.proba.max(axis=1).mean()),
            held_out_confidence=float(np.average(frozen.held_out.max(axis=1), weights=frozen.checked.weights)),
            held_out_accuracy=frozen.accuracy,
            labels=len(frozen.checked),
            columns=len(frozen.encoding.used),
            on_vectors=shift.on_vectors,
        )


@dataclass(frozen=True)
class Statistics:
    """Each has one number a candidate."""

    excess: Array
    """How much further the rows lie from labelled rows than those do from each other, as a log ratio."""
    agreement: Array
    """The share of its decisions that the frozen model makes too."""
    support: Array
    """The mean probability that the frozen model gives its decisions, once the columns are realigned."""
    variety: Array
    """The chance that two rows get different decisions."""
    cut: Array
    """The same chance for two neighbours."""
    spread: Array
    """The spread within its classes over that within the labelled classes, as a log ratio."""
    overshoot: Array
    """The surplus share of rows that lie beyond the class that the frozen model gives them."""
    confirmed: Array
    """The share of the labelled rows' neighbours in the field that it gives their class. Measured on vectors alone."""


@dataclass(frozen=True)
class Candidates:
    """Rival sets of probabilities for the same field rows. The first is plain and not realigned."""

    proposals: Sequence[Proposal]
    proposal: Array
    refinement: Array
    """Each candidate's position among the proposals and among the refinements, of which the first changes nothing."""
    proba: Array
    """Candidates by rows by classes."""
    statistics: Statistics
    facts: FieldFacts

    @classmethod
    def gather(
        cls,
        shift: Shift,
        proposals: Sequence[Proposal],
        refinements: Sequence[Callable[[Array], Array]] = (),
        graph: NeighbourGraph | None = None,
    ) -> "Candidates":
        facts, rows, proba, statistics = FieldFacts.of(shift), np.arange(len(shift.field)), [], []
        frozen_decided = Correction.none(shift.frozen).weigh(shift.proba).argmax(axis=1)
        labelled, on_columns = shift.test.labelled, not shift.on_vectors
        around = graph.around(labelled.values) if graph and shift.on_vectors else None
        for each in proposals:
            plain = each.correction.weigh(each.frozen_proba)
            realigned = each.correction.alignment is not None
            points = shift.frozen.encoding.points(each.correction.aligned(shift.field)) if realigned else shift.points
            excess = (shift.test.distance(points) if realigned else shift.distance).excess
            overshoot = shift.test.overshoot(points, each.frozen_proba.argmax(axis=1)) if on_columns else 0
            for refined in [plain, *(_keeping_rare(refine(plain), plain, facts) for refine in refinements)]:
                proba.append(normalise(refined * each.correction.possible).astype(np.float32))
                decided = proba[-1].argmax(axis=1)
                agreement, shares = np.mean(decided == frozen_decided), np.bincount(decided) / len(rows)
                support = (plain if facts.shares_known else each.frozen_proba)[rows, decided].mean()
                cut = graph.cut(decided) if graph else 0
                spread = shift.test.spread(points, decided) if graph and on_columns else 0
                confirmed = 0 if around is None else np.mean(decided[around] == labelled.codes[:, None])
                statistics.append((excess, agreement, support, 1 - shares @ shares, cut, spread, overshoot, confirmed))
        proposal, refinement = np.divmod(np.arange(len(proba)), 1 + len(refinements))
        return cls(proposals, proposal, refinement, np.array(proba), Statistics(*np.array(statistics).T), facts)

    def own_evidence(self, name: str) -> Array:
        return np.array([each.evidence.get(name, 0.0) for each in self.proposals])[self.proposal]

    @property
    def refined(self) -> Array:
        return self.refinement > 0

    @property
    def unrefined(self) -> Array:
        """For each candidate, the position of its proposal's plain one."""
        return np.searchsorted(self.proposal, self.proposal)

    @property
    def realigned(self) -> Array:
        return np.array([each.correction.alignment is not None for each in self.proposals])[self.proposal]


def _keeping_rare(refined: Array, plain: Array, facts: FieldFacts) -> Array:
    """Give back its plain probabilities to a rare class that a refinement has mostly erased.

    Unless it has a cluster of its own, a rare class is outvoted by its neighbours whether or not it is there.
    """
    n_classes = plain.shape[1]
    before, after = (np.bincount(proba.argmax(axis=1), minlength=n_classes) for proba in (plain, refined))
    rare = np.minimum(facts.expected_shares, plain.mean(axis=0)) < _RARE / n_classes
    erased = rare & (after < _ERASED * before)
    if not erased.any():
        return refined
    return np.where(erased, plain, normalise((refined + 1e-9) * ~erased) * (plain @ ~erased)[:, None])
