"""Adapt to a field as to one more source: the labelled ones choose the correction and set the forecast."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from fieldwise.adaptation.adapt import Adaptation, embedding_for, propose
from fieldwise.adaptation.candidates import Candidates
from fieldwise.adaptation.comparison import ShiftTest
from fieldwise.adaptation.diagnosis import Step
from fieldwise.adaptation.embedding import Embedding
from fieldwise.adaptation.graph import NeighbourGraph
from fieldwise.adaptation.shift import Shift
from fieldwise.core.arrays import Array, one_hot
from fieldwise.core.derived import Caching
from fieldwise.frozen.experts.trained import is_trained
from fieldwise.frozen.labelled import Labelled
from fieldwise.frozen.pool import Frozen
from fieldwise.frozen.side_by_side import side_by_side
from fieldwise.frozen.training import Training
from fieldwise.meta.evidence import Evidence, Features, log_odds
from fieldwise.meta.model import weigh
from fieldwise.sources.styles import Styles, find_sources, on_one_scale
from fieldwise.sources.validation import leave_one_source_out

_CLEAR_LEAD = 0.8  # of the weight that two frozen models share


@dataclass(frozen=True)
class Sources(Caching):
    """Rows that may come from several sources. Their models, and what they teach, are worked out on first need."""

    from_labels: Frozen
    pooled: Training | None = None
    """The labelled rows with the earlier batches, if there are any."""
    usable: Array | None = None
    """The columns that a model of those may use."""

    def adapt(self, field: Array, usable: Array, winner: Frozen | None = None) -> tuple[Frozen, Adaptation]:
        """The frozen model to build on, which may have learned the sources on one scale, and its adaptation.

        The clear `winner` in a field has no rival in a part of that field.
        """
        has_batches, is_fixed = self.pooled is not None, is_trained(self._training.estimator)
        frozen = self._unfitted if has_batches and not is_fixed else self.frozen
        shift, embedding = self.shift(frozen, field), embedding_for(frozen, field, usable)
        if is_fixed or not (has_batches or len(self._groups)):
            return frozen, Adaptation.learn(propose(shift, embedding), embedding)
        features: dict[str, Any] = {"sources: count": np.log1p(len(self._groups)), "sources: has batches": has_batches}
        features["sources: moved from the labels"] = (
            self.shift(self.from_labels, field) if has_batches else shift
        ).moved
        if shift.enough and shift.moved and not shift.among_labelled and self._validations[0]:
            return self._guided(field, embedding, features, winner)
        is_known = shift.among_labelled or not (shift.moved and len(self._groups))
        frozen = self.within if is_known else self.frozen
        features["sources: validated within"] = frozen.training is not self._training
        candidates = propose(shift if frozen is shift.frozen else self.shift(frozen, field), embedding)
        return frozen, Adaptation.learn(candidates.adding(features), embedding)

    def shift(self, frozen: Frozen, field: Array, suggested_shares: Array | None = None) -> Shift:
        if id(frozen) not in self._tests:
            self._tests[id(frozen)] = ShiftTest(frozen)
        return Shift.find(self._tests[id(frozen)], field, suggested_shares)

    @cached_property
    def frozen(self) -> Frozen:
        """The model of all the rows, validated source against source."""
        return self.from_labels if self.pooled is None else Frozen.fit(self.pooled, self.usable)

    @cached_property
    def within(self) -> Frozen:
        """The frozen model for rows of the known sources, calibrated within them. Small groups are still kept whole.

        The errors on a source that was held out say how a new one may fare, and would mislead about these.
        """
        training, given = self._training, self.from_labels.training.rows
        if training.rows.groups is None or is_trained(training.estimator):
            return self.frozen
        small = np.empty(0) if given.groups is None else np.setdiff1d(given.groups, find_sources(given))
        free = ~np.isin(training.rows.groups, small)
        if not free.any():
            return self.frozen
        return Frozen.fit(replace(training, rows=training.rows.freed(free)), self._usable)

    def _guided(
        self, field: Array, embedding: Embedding, features: Features, winner: Frozen | None
    ) -> tuple[Frozen, Adaptation]:
        """The frozen models' candidates are weighed together, and the model that gets more of the weight is kept."""
        shares, graph = self.suggested_shares(field), NeighbourGraph(embedding, embedding.place(field))

        def rival(frozen: Frozen, by_name: dict[str, Array]) -> tuple[Candidates, Array]:
            candidates = propose(self.shift(frozen, field, shares), embedding, graph).adding(features)
            validated = np.array([by_name[name] for name in candidates.names])
            return candidates.adding(self._features(candidates, validated)), validated

        pairs = list(zip(self._models, self._validations, strict=True))
        pairs = [pair for pair in pairs if pair[0] is winner] or pairs
        rivals = side_by_side(self.frozen.training, [partial(rival, *pair) for pair in pairs], may_fit=False)
        together = weigh(Evidence.joined([candidates.evidence for candidates, _ in rivals])).weights
        first = together[: len(rivals[0][1])].sum()
        candidates, validated = rivals[int(first < 0.5)]
        frozen, adaptation = candidates.shift.frozen, Adaptation.learn(candidates, embedding)
        steps = *self._steps(frozen, adaptation.candidates(frozen)[1] @ validated), *adaptation.steps
        return frozen, replace(adaptation, steps=steps, won_clearly=bool(max(first, 1 - first) > _CLEAR_LEAD))

    def _features(self, candidates: Candidates, validated: Array) -> Features:
        """For the meta-model, from each candidate's accuracy on each source that was held out."""
        every = np.array([accuracies for by_name in self._validations for accuracies in by_name.values()])
        errors, gains = np.log(1.05 - validated) - np.log(1.05 - every).mean(axis=0), validated - every[0]
        decided = one_hot(candidates.proba.argmax(axis=2), candidates.proba.shape[2]).mean(axis=1)
        by_candidate = {
            "accuracy": log_odds(validated.mean(axis=1)),
            "worst accuracy": validated.min(axis=1),
            "accuracy's spread": validated.std(axis=1),
            "errors against the others": errors.mean(axis=1),
            "behind the best": np.sqrt(every.mean(axis=1).max() - validated.mean(axis=1) + 1e-9),
            "gain": np.arcsinh(20 * gains.mean(axis=1)),
            "least gain": np.arcsinh(20 * gains.min(axis=1)),
            "usual shares": self._styles.log_chance(decided),
        }
        return {f"sources: {name}": figures[:, None] for name, figures in by_candidate.items()} | {
            "sources: held out": np.log(validated.shape[1]),
            "sources: on one scale": candidates.shift.frozen is not self.frozen,
            "sources: spread of shares": self._styles.shares.std(axis=0),
        }

    def suggested_shares(self, field: Array) -> Array:
        priors = self.frozen.training.priors
        return self._styles.suggested_shares(field) if priors is None else priors

    def _steps(self, frozen: Frozen, right: Array) -> list[Step]:
        reason = (
            f"Held out in turn and corrected in the same way, they were {right.min():.0%} to {right.max():.0%} right."
        )
        steps = [Step(f"validate on {len(right)} of the {len(self._groups)} sources", True, reason)]
        if len(self._models) > 1:
            kept = frozen is not self.frozen
            reason = f"For held-out sources and this field, it is {'better' if kept else 'worse'} than their own."
            steps.append(Step("bring the sources onto one scale", kept, reason))
        return steps

    @property
    def _training(self) -> Training:
        return self.pooled or self.from_labels.training

    @property
    def _usable(self) -> Array | None:
        return self.from_labels.usable if self.pooled is None else self.usable

    @cached_property
    def _unfitted(self) -> Frozen:
        """Enough for the shift test, which tells which of the two models to fit."""
        return Frozen.unfitted(self._training, self.usable)

    @cached_property
    def _tests(self) -> dict[int, ShiftTest]:
        return {}

    @cached_property
    def _groups(self) -> Array:
        return find_sources(self._training.rows)

    @cached_property
    def _common(self) -> Labelled:
        return on_one_scale(self.frozen.training.rows, self._groups, self.frozen.encoding)

    @cached_property
    def _models(self) -> list[Frozen]:
        """Learned from the sources as they are, and on one scale. A batch's classes are too unsure for the second."""
        frozen = self.frozen
        if self.pooled or not (len(frozen.encoding.numbers) or frozen.encoding.vectors):
            return [frozen]
        return [frozen, Frozen.fit(replace(frozen.training, rows=self._common), frozen.usable)]

    @cached_property
    def _styles(self) -> Styles:
        return Styles.learn(self.frozen.training.rows, self._common, self._groups, self.frozen.encoding)

    @cached_property
    def _validations(self) -> list[dict[str, Array]]:
        if not len(self._groups):
            return [{}]
        return [
            leave_one_source_out(model, self.frozen.training.rows, self._groups, self._styles) for model in self._models
        ]
