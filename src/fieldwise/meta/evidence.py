"""What a caller tells the meta-model: candidate probabilities for the same rows, and named features.

A feature has one number for each candidate and class, or broadcasts to that. A caller leaves out those that it lacks.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from fieldwise.core.arrays import Array, normalise, one_hot

Features = Mapping[str, Any]

SHARES_GIVEN = "shares are given"
"""The feature by which a caller forbids a change of the class shares."""

_LEAST_SHARE = 0.003  # added to a share before its log is taken
_LEAST_ERROR = 0.005


@dataclass(frozen=True)
class Evidence:
    proba: Array
    """Candidates by rows by classes. The first candidate is what would be decided without the meta-model."""
    features: Features

    @classmethod
    def of(
        cls,
        proba: Array,
        held_out: Array,
        members: Array,
        features: Features,
        answers: tuple[Array, Array] | None = None,
    ) -> "Evidence":
        """With the features that every caller has.

        `held_out` are out-of-fold probabilities for some labelled rows, and `members` has each of those rows' weight in
        the column of its class. `answers` is the same pair for labelled field rows, with probabilities by candidate.
        """
        proba = proba.astype(np.float32, copy=False)
        field = _Summary.of(proba, np.full(proba.shape[1], 1 / proba.shape[1], np.float32))
        found = _of_candidates(proba, field) | _against_held_out(field, held_out[None], members)
        if answers is not None:
            found |= {f"answers: {name}": cells for name, cells in _against_held_out(field, *answers).items()}
        return cls(proba, found | dict(features))

    @classmethod
    def unlabelled(cls, proba: Array, features: Features) -> "Evidence":
        """With those of them that need no labelled row."""
        proba = proba.astype(np.float32, copy=False)
        field = _Summary.of(proba, np.full(proba.shape[1], 1 / proba.shape[1], np.float32))
        return cls(proba, _of_candidates(proba, field) | dict(features))

    @classmethod
    def joined(cls, parts: Sequence["Evidence"]) -> "Evidence":
        """The candidates of all the parts."""
        names = list({name: None for part in parts for name in part.features})
        table = np.concatenate([part.table(names) for part in parts])
        return cls(
            np.concatenate([part.proba for part in parts]), dict(zip(names, table.transpose(2, 0, 1), strict=True))
        )

    @property
    def shares_given(self) -> bool:
        return bool(np.any(self.features.get(SHARES_GIVEN, False)))

    def adding(self, features: Features) -> "Evidence":
        return Evidence(self.proba, {**self.features, **features})

    def table(self, names: Sequence[str]) -> Array:
        """Candidates by classes by these features, with NaN for one that is lacking."""
        table = np.empty((len(names), len(self.proba), self.proba.shape[2]), np.float32)
        for cells, name in zip(table, names, strict=True):
            cells[:] = self.features.get(name, np.nan)
        return table.transpose(1, 2, 0)

    def with_result(self, weights: Array, proba: Array, decided: Array) -> "Evidence":
        """With the features of the final probabilities and decisions, whose accuracy is to be forecast."""
        chosen, n_rows = one_hot(decided, proba.shape[1]), len(decided)
        confidence, shares, counts = (proba * chosen).sum(axis=1), proba.mean(axis=0), chosen.sum(axis=0)
        support = np.einsum("cnk,nk->ck", self.proba, chosen.astype(np.float32))
        own, others = (self.proba.argmax(axis=2) == decided).mean(axis=1), weights @ support.sum(axis=1) / n_rows
        return self.adding(
            {
                "result: weight": np.sqrt(weights)[:, None],
                "result: agreement": own[:, None],
                "result: weighted agreement": weights @ own,
                "result: support": (support + 0.5) / (counts + 1),
                "result: mean support": support.sum(axis=1, keepdims=True) / n_rows,
                "result: weighted support": log_odds(others),
                "result: confidence": confidence.mean(),
                "result: confidence odds": log_odds(confidence.mean()),
                "result: confidence spread": confidence.std(),
                "result: confidence forgone": proba.max(axis=1).mean() - confidence.mean(),
                "result: class confidence": (confidence @ chosen + 0.5) / (counts + 1),
                "result: share": log_ratio(shares, 1 / len(shares)),
                "result: decided share": counts / n_rows,
                "result: class concentration": counts @ counts / n_rows**2,
                "result: share change": np.abs(shares - self.proba[0].mean(axis=0)).sum() / 2,
            }
        )


def kinds(prefix: str, names: Sequence[str], positions: Array | None = None) -> dict[str, Array]:
    """A feature for each name, which only the candidates of that kind have. By default there is one of each in turn."""
    positions = np.arange(len(names)) if positions is None else positions
    return {f"{prefix}: {name}": np.where(positions == n, 1, np.nan)[:, None] for n, name in enumerate(names)}


def log_ratio(shares: Any, usual: Any) -> Array:
    return np.log((shares + _LEAST_SHARE) / (usual + _LEAST_SHARE))


def log_odds(share: Any) -> Array:
    return logit(np.clip(share, _LEAST_ERROR, 1 - _LEAST_ERROR))


@dataclass(frozen=True)
class _Summary:
    """Of each candidate's probabilities, over weighted rows. All but the first two are candidates by classes."""

    chosen: Array
    confidence: Array
    shares: Array
    decided: Array
    variance: Array

    @classmethod
    def of(cls, proba: Array, weights: Array) -> "_Summary":
        best = proba.argmax(axis=2)[..., None]
        chosen, shares = (best == np.arange(proba.shape[2])).astype(proba.dtype), weights @ proba
        variance = np.maximum(weights @ proba**2 - shares**2, 0)
        return cls(chosen, np.take_along_axis(proba, best, 2)[..., 0], shares, weights @ chosen, variance)

    @property
    def separation(self) -> Array:
        """From 0 if every row has the same probability of the class, to 1 if each is sure."""
        return self.variance / (self.shares * (1 - self.shares) + 1e-4)


def _of_candidates(proba: Array, own: _Summary) -> dict[str, Any]:
    _, n_rows, n_classes = proba.shape
    each = np.full(n_rows, 1 / n_rows, np.float32)
    one = 1 / n_rows
    kept, support, votes = (each @ (own.chosen * other) for other in (own.chosen[0], proba[0], own.chosen.mean(axis=0)))
    confidence = own.confidence.mean(axis=1, keepdims=True)
    return {
        "rows": np.log(n_rows),
        "classes": np.log(n_classes),
        "two classes": n_classes == 2,
        "is first": np.arange(len(proba))[:, None] == 0,
        "share": own.shares,
        "share against even": log_ratio(own.shares, 1 / n_classes),
        "share against first": log_ratio(own.shares, own.shares[0]),
        "decided share": own.decided,
        "decided against share": log_ratio(own.decided, own.shares),
        "decided against first": log_ratio(own.decided, own.decided[0]),
        "class concentration": (own.decided**2).sum(axis=1, keepdims=True),
        "separation": np.sqrt(own.separation),
        "class confidence": (each @ (own.chosen * proba) + one * confidence) / (own.decided + one),
        "confidence": confidence,
        "confidence odds": log_odds(confidence),
        "confidence spread": own.confidence.std(axis=1, keepdims=True),
        "decisions kept": (kept + one) / (own.decided[0] + one),
        "agreement": kept.sum(axis=1, keepdims=True),
        "support of first": support.sum(axis=1, keepdims=True),
        "gain over first": np.sqrt(np.maximum(confidence - (each @ (own.chosen[0] * proba)).sum(1, keepdims=True), 0)),
        "consensus": votes.sum(axis=1, keepdims=True),
    }


def _against_held_out(field: _Summary, held_out: Array, members: Array) -> dict[str, Any]:
    n_labels, n_classes = members.shape
    weights = normalise(members.sum(axis=1))
    truth, shares = (members > 0).astype(float), normalise(members.sum(axis=0))
    held, counts, one = _Summary.of(held_out, weights), truth.sum(axis=0), 1 / n_labels
    hits, on_own = weights @ (held.chosen * truth), weights @ (held_out * truth)
    accuracy, confidence = hits.sum(axis=1, keepdims=True), (held.confidence @ weights)[:, None]
    recall = (hits + one * accuracy) / (shares + one)
    slope = (on_own - shares * held.shares) / (shares * (1 - shares) + one)
    brier = (weights @ (held_out - truth) ** 2).sum(axis=1, keepdims=True)
    log_loss = -(weights @ (truth * np.log(held_out + 0.01 / n_classes))).sum(axis=1, keepdims=True)
    moved = field.shares - held.shares
    error = np.sqrt(held.variance * one + field.variance / field.confidence.shape[1] + 1e-6)
    # The threshold that as many held-out rows pass as are right: Garg and others' average thresholded confidence.
    wrong = np.round((1 - accuracy) * (n_labels - 1)).astype(np.intp).clip(0)
    threshold = np.take_along_axis(np.sort(held.confidence, axis=1), wrong, 1)
    return {
        "labels": np.log(n_labels),
        "labels a class": np.log(n_labels / n_classes),
        "class labels": np.log(counts + 0.5),
        "equal counts": np.ptp(counts) == 0,
        "nearly equal counts": np.mean(counts == counts.max()),
        "labelled share": log_ratio(shares, 1 / n_classes),
        "labelled concentration": shares @ shares,
        "share against labelled": log_ratio(field.shares, shares),
        "share change": np.abs(field.shares - shares).sum(axis=1, keepdims=True) / 2,
        "decided against held out": log_ratio(field.decided, held.decided),
        "held-out accuracy": accuracy,
        "held-out accuracy odds": log_odds((accuracy + one) / (1 + 2 * one)),
        "held-out accuracy over majority": (accuracy - shares.max()) / (1.02 - shares.max()),
        "held-out accuracy in these shares": (field.shares * recall).sum(axis=1, keepdims=True),
        "held-out confidence": log_odds(confidence),
        "held-out underconfidence": accuracy - confidence,
        "held-out Brier skill": np.maximum(1 - brier / (1.01 - shares @ shares), -1),
        "held-out log loss": log_loss,
        "held-out recall": recall,
        "held-out precision": (hits + one * accuracy) / (held.decided + one),
        "held-out slope": slope,
        "held-out slope in errors": np.arcsinh(slope * np.sqrt(shares * (1 - shares) / one / (held.variance + 1e-5))),
        "held-out class bias": log_ratio(held.shares, shares),
        "held-out class step": (shares - held.shares) / (held.shares * (1 - held.shares) - held.variance + 2 * one),
        "separation against held out": log_ratio(field.separation, held.separation),
        "share moved": np.arcsinh(moved / error),
        "shares moved": np.log(np.mean((moved / error) ** 2, axis=1, keepdims=True) + 0.1),
        "adjusted share": np.arcsinh(moved * np.maximum(slope, 0) / (slope**2 * (shares + 0.02) + error**2 * 8)),
        "confidence drop": confidence - field.confidence.mean(axis=1, keepdims=True),
        "thresholded confidence": (field.confidence >= threshold).mean(axis=1, keepdims=True),
    }
