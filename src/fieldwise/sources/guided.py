"""Adapt to a field as to one more source: the labelled ones choose the correction and set the forecast.

benchmarks/tune_sources.py fits the weights below, and scores them on data sets that it left out.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, logit, logsumexp, softmax

from fieldwise.adaptation.adapt import Adaptation, embedding_for, propose
from fieldwise.adaptation.calibration import expected_accuracy, turned
from fieldwise.adaptation.candidates import Candidates
from fieldwise.adaptation.diagnosis import Step
from fieldwise.adaptation.embedding import Embedding
from fieldwise.adaptation.guidance import Guidance, names
from fieldwise.adaptation.shift import Shift
from fieldwise.adaptation.weighing import log_odds
from fieldwise.core.arrays import Array, one_hot
from fieldwise.core.derived import Caching
from fieldwise.frozen.pool import Frozen
from fieldwise.frozen.trained import is_trained
from fieldwise.sources.rehearsal import rehearse
from fieldwise.sources.styles import Styles, find_sources, on_one_scale

ODDS = {"rehearsed": 6.9, "usual shares": 2.0}
ACCURACY = {"confidence": 0.98, "rehearsed": 0.32}
BELOW = {"one": 0.3, "width": 1.57}
ABOVE = {"one": -1.07, "width": 0.35}

_EVEN_SOURCES = 2  # with so many rehearsals, they have half of their full say


@dataclass(frozen=True)
class Trial:
    """The candidates of one frozen model for the field, with how each did on the sources."""

    frozen: Frozen
    candidates: Candidates
    rehearsed: Array
    """Candidates by sources."""
    usual_shares: Array
    allowed: Array

    def evidence(self) -> dict[str, Array]:
        return {"rehearsed": -self._say * np.log(1.05 - self.rehearsed).mean(axis=1), "usual shares": self.usual_shares}

    @cached_property
    def added_odds(self) -> Array:
        return np.where(self.allowed, _weighed(ODDS, self.evidence()), -np.inf)

    @cached_property
    def odds(self) -> Array:
        return log_odds(self.candidates) + self.added_odds

    def indicators(self, weights: Array) -> dict[str, float]:
        confidence = _odds(np.tensordot(weights, self.candidates.proba, 1).max(axis=1).mean())
        low, high = np.arcsin(np.sqrt(expected_accuracy(self.candidates, weights)[1:]))
        return {
            "one": 1.0,
            "confidence": confidence,
            "rehearsed": self._say * (_odds((weights @ self.rehearsed).mean()) - confidence),
            "width": float(np.log(high - low)),
        }

    def expected_accuracy(self, weights: Array) -> tuple[float, float, float]:
        found = self.indicators(weights)
        accuracy, below, above = (
            expit(_weighed(ACCURACY, found)),
            *np.exp([_weighed(BELOW, found), _weighed(ABOVE, found)]),
        )
        return float(accuracy), float(turned(accuracy, -below)), float(turned(accuracy, above))

    @property
    def _say(self) -> float:
        return self.rehearsed.shape[1] / (self.rehearsed.shape[1] + _EVEN_SOURCES)


@dataclass(frozen=True)
class Sources(Caching):
    """A frozen model whose rows may come from several sources. What they teach is worked out once, on first need."""

    frozen: Frozen

    def adapt(self, field: Array, usable: Array) -> tuple[Frozen, Adaptation]:
        """The frozen model to build on, which may have learned the sources on one scale, and its adaptation."""
        if not self.guides(field):
            return self.frozen, Adaptation.learn(self.frozen, field, usable)
        embedding, shares = embedding_for(self.frozen, field, usable), self._suggested_shares(field)
        trial = max(self.trials(field, embedding), key=lambda each: logsumexp(each.odds))
        weights, named = softmax(trial.odds), zip(names(trial.candidates), trial.added_odds.tolist(), strict=True)
        adaptation = Adaptation.of(
            trial.frozen, field, embedding, trial.candidates, weights, trial.expected_accuracy(weights)
        )
        guidance = Guidance(shares, {name: odds for name, odds in named if np.isfinite(odds)})
        return trial.frozen, replace(
            adaptation, guidance=guidance, steps=(*self._steps(trial, weights), *adaptation.steps)
        )

    def guides(self, field: Array) -> bool:
        """Whether the field is a new source, and others can be held out to rehearse for it."""
        if not len(self._groups) or is_trained(self.frozen.training.estimator):
            return False
        shift = Shift.find(self.frozen, field)
        return shift.enough and shift.moved and not shift.among_labelled and bool(self._rehearsals[0])

    def trials(self, field: Array, embedding: Embedding) -> list[Trial]:
        trials, shares = [], self._suggested_shares(field)
        for frozen, rehearsed in zip(self._models, self._rehearsals, strict=True):
            candidates = propose(Shift.find(frozen, field, shares), embedding)
            decided = one_hot(candidates.proba.argmax(axis=2), len(shares)).mean(axis=1)
            usual = self._styles.log_chance(decided) * (frozen.training.priors is None)
            allowed = candidates.realigned | (frozen is self.frozen)
            trials.append(
                Trial(frozen, candidates, np.array([rehearsed[name] for name in names(candidates)]), usual, allowed)
            )
        return trials

    def _suggested_shares(self, field: Array) -> Array:
        priors = self.frozen.training.priors
        return self._styles.suggested_shares(field) if priors is None else priors

    def _steps(self, trial: Trial, weights: Array) -> list[Step]:
        right, n_sources = weights @ trial.rehearsed, len(self._groups)
        reason = (
            f"Held out in turn, they were decided {right.min():.0%} to {right.max():.0%} right by the same corrections."
        )
        steps = [Step(f"rehearse on {len(right)} of the {n_sources} sources", True, reason)]
        if len(self._models) > 1:
            kept = trial.frozen is not self.frozen
            reason = (
                f"That suits the rehearsals and this field {'better' if kept else 'less well'} than their own scales."
            )
            steps.append(Step("bring the sources onto one scale", kept, reason))
        return steps

    @cached_property
    def _groups(self) -> Array:
        return find_sources(self.frozen.training.rows)

    @cached_property
    def _models(self) -> list[Frozen]:
        """Learned from the sources as they are and, if they have number columns, on one scale."""
        frozen = self.frozen
        if not len(frozen.encoding.numbers):
            return [frozen]
        common = on_one_scale(frozen.training.rows, self._groups, frozen.encoding)
        return [frozen, Frozen.fit(replace(frozen.training, rows=common), frozen.usable)]

    @cached_property
    def _styles(self) -> Styles:
        return Styles.learn(
            self.frozen.training.rows, self._models[-1].training.rows, self._groups, self.frozen.encoding
        )

    @cached_property
    def _rehearsals(self) -> list[dict[str, Array]]:
        return [rehearse(model, self.frozen.training.rows, self._groups, self._styles) for model in self._models]


def _weighed(weights: dict[str, float], found: dict) -> Array:
    return np.sum([weight * found[name] for name, weight in weights.items()], axis=0)


def _odds(probability: float) -> float:
    return float(logit(np.clip(probability, 0.02, 0.985)))
