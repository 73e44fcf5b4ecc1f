"""How probabilities become decisions, and which of those to hand to a person."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.settings import require_number
from fieldwise.forecasting.caps import Cap
from fieldwise.forecasting.metrics import loss_for

DISPUTED = "the caps disagree on it"
UNREADABLE = "what tells the classes apart is empty or stuck"
_REASONS = np.array(
    [
        "",
        "too uncertain for the error limit",
        "an error would cost more than a review",
        DISPUTED,
        "unlike any labelled row",
        UNREADABLE,
    ],
    dtype=object,
)


@dataclass(frozen=True)
class Policy:
    """Bayes' decision of least expected cost among those that the caps allow, with Chow's rule for rejects."""

    classes: Array
    costs: Array
    reject_cost: float | None = None
    max_error: float | None = None
    caps: tuple[Cap, ...] = ()
    positive: int | None = None
    """The position of that class, among two."""
    metric_loss: Array | None = None
    """What decisions minimise in place of the costs, if they aim at another metric."""

    def __post_init__(self) -> None:
        require_number("max_error", self.max_error, 0, 1, optional=True)
        require_number("reject_cost", self.reject_cost, -np.inf, optional=True)

    def aimed_at(self, metric: str, typical_proba: Array) -> "Policy":
        """For a field whose rows get probabilities like these."""
        return replace(self, metric_loss=loss_for(metric, typical_proba, self.costs, self.positive))

    def choose(self, proba: Array) -> Array:
        """The position of each row's cheapest decision."""
        if self.caps:
            return np.where(self._allowed(proba)[0], proba @ self.loss, np.inf).argmin(axis=1)
        return proba.argmax(axis=1) if self.errors_cost_one else (proba @ self.loss).argmin(axis=1)

    def confidence(self, proba: Array, chosen: Array | None = None) -> Array:
        return proba[np.arange(len(proba)), self.choose(proba) if chosen is None else chosen]

    def threshold(self, typical_confidence: Array) -> float:
        """The least confidence at which the rows that pass are forecast to err at most `max_error`."""
        if self.max_error is None:
            return 0.0
        ordered = np.sort(typical_confidence)[::-1]
        errors = np.cumsum(1 - ordered) / np.arange(1, len(ordered) + 1)
        last_of_its_value = np.r_[ordered[1:] < ordered[:-1], True]
        allowed = ordered[last_of_its_value & (errors <= self.max_error)]
        return float(min(allowed.min(initial=1.0), 1 - self.max_error))

    def decide(
        self,
        proba: Array,
        threshold: float,
        unfamiliar: Array | bool = False,
        unreadable: Array | bool = False,
        chosen: Array | None = None,
    ) -> dict[str, Array]:
        """Each row's decision, unless that is already `chosen`, its confidence, and whether and why it is rejected."""
        chosen = self.choose(proba) if chosen is None else chosen
        confidence = self.confidence(proba, chosen)
        costly = self.reject_cost is not None and np.einsum("ij,ji->i", proba, self.costs[:, chosen]) > self.reject_cost
        disputed = bool(self.caps) and self._allowed(proba)[1]
        why = (confidence < threshold).astype(np.intp)
        why[costly], why[disputed], why[unfamiliar], why[unreadable] = 2, 3, 4, 5
        return {
            "decision": self.classes[chosen],
            "confidence": np.where(unreadable, 0.0, confidence),
            "rejected": why > 0,
            "reason": _REASONS[why],
        }

    def _allowed(self, proba: Array) -> tuple[Array, Array]:
        """The decisions open to each row, and whether none suits every cap. A cap on misses then has its way."""
        claimed, barred, names = np.zeros(proba.shape, bool), np.zeros(proba.shape, bool), self.classes.tolist()
        for cap in self.caps:
            code = names.index(cap.name)
            (claimed if cap.kind == "miss" else barred)[:, code] |= cap.favours(proba, code)
        claims, none_left = claimed.sum(axis=1), barred.all(axis=1)
        allowed = np.where(claims[:, None] > 0, claimed, ~barred | barred.all(axis=1, keepdims=True))
        return allowed, (claims > 1) | (claimed & barred).any(axis=1) | none_left

    @property
    def loss(self) -> Array:
        return self.costs if self.metric_loss is None else self.metric_loss

    @cached_property
    def errors_cost_one(self) -> bool:
        return np.array_equal(self.loss, 1 - np.eye(len(self.costs)))
