"""Adapt to a field as to one more source: the labelled ones choose the correction and set the forecast."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import scipy

from fieldwise.adaptation.adapt import Adaptation, embedding_for, propose
from fieldwise.adaptation.diagnosis import Step
from fieldwise.adaptation.embedding import Embedding
from fieldwise.adaptation.guidance import Guidance, names
from fieldwise.adaptation.shift import Shift
from fieldwise.core.arrays import Array, one_hot
from fieldwise.core.derived import Caching
from fieldwise.core.odds import softmax
from fieldwise.frozen.labelled import Labelled
from fieldwise.frozen.pool import Frozen
from fieldwise.frozen.side_by_side import side_by_side
from fieldwise.frozen.trained import is_trained
from fieldwise.sources.rehearsal import rehearse
from fieldwise.sources.styles import Styles, find_sources, on_one_scale
from fieldwise.sources.trial import Trial

_BETWEEN_SOURCES = 0.3  # the standard deviation of the accuracy's log odds, where the rows look alike


@dataclass(frozen=True)
class Sources(Caching):
    """A frozen model whose rows may come from several sources. What they teach is worked out once, on first need."""

    frozen: Frozen
    from_labels: Frozen
    """The same, unless `frozen` has also learned from earlier batches."""

    def adapt(self, field: Array, usable: Array) -> tuple[Frozen, Adaptation]:
        """The frozen model to build on, which may have learned the sources on one scale, and its adaptation."""
        frozen, has_batches = self.frozen, self.frozen is not self.from_labels
        shift = Shift.find(frozen, field)
        if is_trained(frozen.training.estimator) or not (has_batches or len(self._groups)):
            return frozen, Adaptation.learn(shift, usable)
        if shift.enough and shift.moved and not shift.among_labelled and self._rehearsals[0]:
            return self._guided(field, embedding_for(frozen, field, usable))
        if shift.among_labelled or not (shift.moved and len(self._groups)):
            frozen = self.within
        adaptation = Adaptation.learn(shift if frozen is shift.frozen else Shift.find(frozen, field), usable)
        if (Shift.find(self.from_labels, field) if has_batches else shift).moved:
            adaptation = replace(adaptation, uncertainty=adaptation.uncertainty.widened(_BETWEEN_SOURCES))
        return frozen, adaptation

    @cached_property
    def within(self) -> Frozen:
        """The frozen model for rows of the known sources, calibrated within them. Small groups are still kept whole.

        The errors on a source that was held out say how a new one may fare, and would mislead about these.
        """
        training, given = self.frozen.training, self.from_labels.training.rows
        if training.rows.groups is None or is_trained(training.estimator):
            return self.frozen
        small = np.empty(0) if given.groups is None else np.setdiff1d(given.groups, find_sources(given))
        free = ~np.isin(training.rows.groups, small)
        if not free.any():
            return self.frozen
        return Frozen.fit(replace(training, rows=training.rows.freed(free)), self.frozen.usable)

    def trials(self, field: Array, embedding: Embedding, shares: Array) -> list[Trial]:
        """One for each frozen model. One that has learned a common scale must be given the field on that scale."""

        def trial(frozen: Frozen, by_name: dict[str, Array]) -> Trial:
            candidates = propose(Shift.find(frozen, field, shares), embedding)
            rehearsed = np.array([by_name[name] for name in names(candidates)])
            decided = one_hot(candidates.proba.argmax(axis=2), len(shares)).mean(axis=1)
            usual = self._styles.log_chance(decided) * (frozen.training.priors is None)
            return Trial(candidates, rehearsed, usual, candidates.realigned | (frozen is self.frozen))

        pairs = zip(self._models, self._rehearsals, strict=True)
        return side_by_side(self.frozen.training, [partial(trial, *pair) for pair in pairs])

    def _guided(self, field: Array, embedding: Embedding) -> tuple[Frozen, Adaptation]:
        shares = self.suggested_shares(field)
        rivals = zip(self._models, self.trials(field, embedding, shares), strict=True)
        frozen, trial = max(rivals, key=lambda rival: scipy.special.logsumexp(rival[1].odds))
        weights, candidates = softmax(trial.odds), trial.candidates
        adaptation = Adaptation.of(frozen, field, embedding, candidates, weights, trial.expected_accuracy(weights))
        odds = {
            name: float(add) for name, add in zip(names(candidates), trial.added_odds, strict=True) if add > -np.inf
        }
        steps = *self._steps(frozen, weights @ trial.rehearsed), *adaptation.steps
        return frozen, replace(adaptation, guidance=Guidance(shares, odds), steps=steps)

    def suggested_shares(self, field: Array) -> Array:
        priors = self.frozen.training.priors
        return self._styles.suggested_shares(field) if priors is None else priors

    def _steps(self, frozen: Frozen, right: Array) -> list[Step]:
        reason = (
            f"Held out in turn and corrected in the same way, they were {right.min():.0%} to {right.max():.0%} right."
        )
        steps = [Step(f"rehearse on {len(right)} of the {len(self._groups)} sources", True, reason)]
        if len(self._models) > 1:
            kept = frozen is not self.frozen
            reason = f"For the rehearsals and this field, it is {'better' if kept else 'worse'} than their own scales."
            steps.append(Step("bring the sources onto one scale", kept, reason))
        return steps

    @cached_property
    def _groups(self) -> Array:
        return find_sources(self.frozen.training.rows)

    @cached_property
    def _common(self) -> Labelled:
        return on_one_scale(self.frozen.training.rows, self._groups, self.frozen.encoding)

    @cached_property
    def _models(self) -> list[Frozen]:
        """Learned from the sources as they are, and on one scale. A batch's classes are too unsure for the second."""
        frozen = self.frozen
        if frozen is not self.from_labels or not (len(frozen.encoding.numbers) or frozen.encoding.vectors):
            return [frozen]
        return [frozen, Frozen.fit(replace(frozen.training, rows=self._common), frozen.usable)]

    @cached_property
    def _styles(self) -> Styles:
        return Styles.learn(self.frozen.training.rows, self._common, self._groups, self.frozen.encoding)

    @cached_property
    def _rehearsals(self) -> list[dict[str, Array]]:
        if not len(self._groups):
            return [{}]
        return [rehearse(model, self.frozen.training.rows, self._groups, self._styles) for model in self._models]
