"""The earlier batches that were given answers, kept in bounded space."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.keys import row_keys
from fieldwise.teaching.answers import Answers, as_classes

MOST_BATCHES, MOST_ANSWERS = 24, 5000
SAMPLED_ROWS = 300  # of one batch
_ALL_SAMPLED_ROWS = 1500


@dataclass(frozen=True)
class Batch:
    answers: Answers
    values: Array
    """A random sample of its rows."""
    imputed: Array
    """A class for each, drawn from its probabilities once the answers were in.

    Learning from the likeliest class would make each model surer than the last, whether or not it is right.
    """
    accuracy: float
    """That of the decisions once the answers were in."""
    seen: Array
    """The keys of more of its rows, by which it is known again."""

    @classmethod
    def of(cls, answers: Answers, field: Array, proba: Callable[[Array], Array], classes: Array) -> "Batch":
        found, seen = proba(values := field[:SAMPLED_ROWS]), np.union1d(row_keys(field), answers.keys)
        draws = np.random.default_rng(len(answers)).random((len(values), 1))
        drawn = (found.cumsum(axis=1)[:, :-1] < draws).sum(axis=1)
        return cls(answers, values, classes[drawn], float(found.max(axis=1).mean()), seen)

    @property
    def has_twins(self) -> Array:
        """For each answer, whether other rows are likely to have its values."""
        return self.answers.may_have_twins(self.answers.keys, self.values)

    def may_be(self, field: Array) -> bool:
        """Whether it shares rows with this field, or has only answered ones, as when `teach` came before `adapt`."""
        return bool(np.isin(row_keys(field), self.seen).any() or np.isin(self.seen, self.answers.keys).all())

    def shortened(self, n_rows: int) -> "Batch":
        return replace(self, values=self.values[:n_rows], imputed=self.imputed[:n_rows])

    def converted(self, convert: Callable[[Array], Array], classes: Array, renames: Mapping[Any, Any]) -> "Batch":
        """For a model with other labelled rows, whose values `convert` gives."""

        def named(labels: Array) -> Array:
            return as_classes(np.array([renames.get(label, label) for label in labels.tolist()]), classes)

        answers = Answers(convert(self.answers.values), named(self.answers.labels), self.answers.ids)
        values, imputed = convert(self.values), named(self.imputed)
        seen = np.union1d(self.seen, np.r_[answers.keys, row_keys(values)])
        return replace(self, answers=answers, values=values, imputed=imputed, seen=seen)


def bounded(batches: tuple[Batch, ...]) -> tuple[Batch, ...]:
    """The latest batches, each with as many sampled rows as there is room for. A row's latest answer alone stands."""
    kept: list[Batch] = []
    for batch in batches[::-1][:MOST_BATCHES]:
        later = np.concatenate([np.empty(0, np.uint64), *(each.answers.keys for each in kept)])
        if len(later) >= MOST_ANSWERS:
            break
        stands = ~np.isin(batch.answers.keys, later) | batch.has_twins
        kept.append(replace(batch, answers=batch.answers.take(stands)))
    return tuple(batch.shortened(_ALL_SAMPLED_ROWS // len(kept)) for batch in kept[::-1])
