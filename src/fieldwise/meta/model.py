"""The trained meta-model. `make meta-model` refits its weights, and docs/meta-model.md is its model card."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array, normalise
from fieldwise.forecasting.uncertainty import NORMAL_SCORES, Uncertainty
from fieldwise.meta import network
from fieldwise.meta.calibration import Calibration
from fieldwise.meta.evidence import Evidence

WEIGHTS = files("fieldwise.meta") / "weights.npz"
GUESS_WEIGHTS = files("fieldwise.meta") / "guesses.npz"

_FARTHEST = 5.0  # standard deviations of a feature, so that nothing is extrapolated far
_HIDDEN_SPREAD = 0.1  # on the arcsine scale, if all errors were hidden
_MOST_LOG_LABELS = 20
_NEGLIGIBLE_WEIGHT = 0.01
_NEGLIGIBLE_GAIN = 0.002  # in the Brier score, as a share of that of guessing by the class shares


@dataclass(frozen=True)
class Weighing:
    weights: Array
    """Of the candidates. They sum to one."""
    calibration: Calibration

    @classmethod
    def only(cls, candidate: int, evidence: Evidence) -> "Weighing":
        """The candidate at this position, unchanged."""
        return cls(np.eye(len(evidence.proba))[candidate], Calibration())

    def in_part(self, part: float) -> "Weighing":
        """So much of the way from the first candidate to this."""
        first = np.eye(len(self.weights))[0]
        return Weighing(first + part * (self.weights - first), self.calibration.in_part(part))

    def __call__(self, proba: Array) -> Array:
        """The calibrated mixture of a stack of the candidates' probabilities."""
        return self.calibration(np.tensordot(self.weights, proba, 1))


@dataclass(frozen=True)
class Network:
    """An ensemble, and how its inputs are scaled."""

    features: list[str]
    centres: Array
    scales: Array
    flagged: Array
    """One feature's position for each set that callers supply or lack together."""
    parameters: dict[str, Array]

    @classmethod
    def load(cls, file: Any, name: str) -> "Network":
        with file.open("rb") as stream, np.load(stream) as arrays:
            own = {key.removeprefix(f"{name}/"): arrays[key] for key in arrays if key.startswith(f"{name}/")}
        features, flagged = own.pop("features").tolist(), own.pop("flagged")
        numbers = {key: cells.astype(np.float32) for key, cells in own.items()}
        return cls(features, numbers.pop("centres"), numbers.pop("scales"), flagged, numbers)

    def inputs(self, table: Array) -> Array:
        """The standardised features, with zero for one that is lacking, and then flags for which are there."""
        known = np.isfinite(table)
        scaled = np.where(known, (table - self.centres) / self.scales, 0).clip(-_FARTHEST, _FARTHEST)
        return np.concatenate([scaled, known[..., self.flagged]], axis=-1, dtype=np.float32)

    def read(self, evidence: Evidence) -> Array:
        return self.inputs(evidence.table(self.features))[None]


@dataclass(frozen=True)
class MetaModel:
    weigher: Network
    forecaster: Network

    @classmethod
    def load(cls, file: Any) -> "MetaModel":
        return cls(Network.load(file, "weigher"), Network.load(file, "forecaster"))

    def weigh(self, evidence: Evidence) -> Weighing:
        """Where the best that it finds is hardly better than the first candidate, that one stands unchanged."""
        outputs = network.weighing_outputs(self.weigher.parameters, self.weigher.read(evidence), np)
        outputs, first = outputs.mean(axis=(0, 1), dtype=float), evidence.proba[0]
        weights = network.candidate_weights(outputs, np)
        weights = normalise(weights * (weights >= _NEGLIGIBLE_WEIGHT * weights.max()))
        shares, may_change = weights @ evidence.proba.mean(axis=1), not evidence.shares_given
        power, logs = network.calibration(outputs, weights, shares, may_change, np)
        weighing = Weighing(weights, Calibration(power.item(), np.exp(logs - logs.max())))
        gain = np.square(weighing(evidence.proba) - first).sum() / len(first)
        if gain <= _NEGLIGIBLE_GAIN * (1 - shares @ shares):
            return Weighing.only(0, evidence)
        return weighing

    def accuracy(self, evidence: Evidence, weights: Array, proba: Array, decided: Array) -> Array:
        """Quantiles of the accuracy on the arcsine scale, at `NORMAL_SCORES`, before the luck of the rows."""
        inputs = self.forecaster.read(evidence.with_result(weights, proba, decided))
        counts, confidence = pooling(weights, proba, decided)
        angles = network.accuracy_angles(self.forecaster.parameters, inputs, counts[None], confidence[None], np)
        return angles.mean(axis=(0, 1), dtype=float)


def pooling(weights: Array, proba: Array, decided: Array) -> tuple[Array, Array]:
    """How much each candidate and class counts in a result, and its mean confidence."""
    confidence = np.array(proba[np.arange(len(proba)), decided].mean().clip(0, 1), np.float32)
    return np.outer(weights, proba.mean(axis=0)).astype(np.float32), confidence


@cache
def shipped() -> MetaModel:
    return MetaModel.load(WEIGHTS)


@cache
def for_guesses() -> MetaModel:
    """A forecaster that has learned from tasks with guesses. Nothing is weighed there, so it stands in both places."""
    return MetaModel(forecaster := Network.load(GUESS_WEIGHTS, "forecaster"), forecaster)


def guessed_uncertainty(evidence: Evidence, assumes: str, at_best: float = 0.0) -> Uncertainty:
    """For the first candidate's likeliest classes. The 90% interval reaches up to `at_best` at least."""
    weights, proba = Weighing.only(0, evidence).weights, evidence.proba[0]
    quantiles = for_guesses().accuracy(evidence, weights, proba, proba.argmax(axis=1))
    short = np.arcsin(np.sqrt(at_best)) - np.interp(1.645, NORMAL_SCORES, quantiles)
    quantiles += max(short, 0) * np.interp(NORMAL_SCORES, [0, 1.645], [0, 1])
    return Uncertainty.around(float(proba.max(axis=1).mean()), quantiles, assumes)


def weigh(evidence: Evidence) -> Weighing:
    """The candidates' weights, and the calibration of their mixture."""
    return shipped().weigh(evidence)


def uncertainty_of(
    evidence: Evidence, weighing: Weighing, assumes: str, decided: Array | None = None, hidden: float = 0.0
) -> Uncertainty:
    """How far the accuracy may be from the mean confidence. The decisions are the likeliest classes, unless given.

    If a share of the rows may have `hidden` errors, the lower quantiles allow for that at least.
    """
    proba = weighing(evidence.proba)
    decided = proba.argmax(axis=1) if decided is None else decided
    quantiles = shipped().accuracy(evidence, weighing.weights, proba, decided)
    confidence = float(pooling(weighing.weights, proba, decided)[1])
    bound = np.arcsin(np.sqrt(confidence * (1 - hidden))) + _HIDDEN_SPREAD * np.sqrt(hidden) * NORMAL_SCORES
    quantiles = np.where((NORMAL_SCORES < -1) & (hidden > 0), np.minimum(quantiles, bound), quantiles)
    log_labels = evidence.features.get("labels")
    labels = None if log_labels is None else float(np.exp(np.mean(log_labels).clip(0, _MOST_LOG_LABELS)))
    return Uncertainty.around(confidence, quantiles, assumes, labels)
