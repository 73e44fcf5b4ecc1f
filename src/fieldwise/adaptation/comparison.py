"""Compare field rows with the labelled rows: as a whole, and row by row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fieldwise.adaptation.mixture import ClassMixture, Mismatch
from fieldwise.core.arrays import Array, one_hot
from fieldwise.core.geometry import class_means, directions
from fieldwise.core.moments import Moments
from fieldwise.core.neighbours import Search, nearest
from fieldwise.frozen.experts.kernel_ridge import ANCHORS
from fieldwise.frozen.pool import Frozen
from fieldwise.meta.evidence import log_ratio

ENOUGH_ROWS = 30  # fewer field rows show neither clusters nor a column's spread
COMPARED_ROWS, _REVERSED_ROWS = 600, 300
_OVERSHOOT = 2.0  # standard deviations of a class


@dataclass(frozen=True)
class Distance:
    """How much further field rows lie from the nearest labelled row than labelled rows do, as a log ratio."""

    excess: float
    standard_error: float
    local_excess: float
    """The same against that labelled row's own neighbourhood, which allows for places where rows are sparse."""
    nearest: Array
    by_row: Array
    """For the first rows, the position of that labelled row, and the log ratio."""


class ShiftTest:
    """The labelled rows, ready to be compared with a field whose rows are in random order."""

    def __init__(self, frozen: Frozen) -> None:
        self.frozen = frozen
        self.labelled = frozen.checked.take(slice(ANCHORS))
        self.held_out = frozen.held_out[:ANCHORS]
        self.points = frozen.encoding.points(self.labelled.values)
        self._mixture = ClassMixture(self.points, self.labelled.members)
        self._search = Search(self.points)
        neighbours, apart = self._search.nearest(self.points, 3, same=True)
        self._floor = 0.01 * apart[:, 0].mean() + 1e-9
        codes, logs = self.labelled.codes, 0.5 * np.log(apart[:, 0] + self._floor)
        around = 0.5 * np.log(apart.mean(axis=1) + self._floor)
        self._usual_nearby = around + np.mean(logs - around[neighbours[:, 0]])
        by_class = np.bincount(codes, logs, self.labelled.n_classes) + logs.mean()
        self._usual = (by_class / (np.bincount(codes, minlength=len(by_class)) + 1))[codes]
        self._variance = 2 * np.var(logs - self._usual) / len(logs)

    def mismatch(self, field: Array) -> Mismatch:
        return self._mixture.compare(self.frozen.encoding.points(field[:COMPARED_ROWS]))

    def gaps(self, points: Array) -> tuple[Array, Array]:
        """Each point's distance to the nearest labelled row, and its log ratio to what is usual in that row's class."""
        found, apart, logs = self._nearest(points)
        return apart, logs - self._usual[found]

    def distance(self, points: Array) -> Distance:
        found, _, logs = self._nearest(points[:COMPARED_ROWS])
        excess, local = logs - self._usual[found], logs - self._usual_nearby[found]
        # A handful of rows says little of its own spread, so the labelled rows' stands in.
        spread = max(excess.var(), self._variance * len(self.points) / 2)
        error = np.sqrt(self._variance + spread / len(excess) + 1e-9)
        return Distance(float(excess.mean()), float(error), float(local.mean()), found, excess)

    def reverse_distance(self, points: Array) -> tuple[Array, Array]:
        """For the first labelled rows, the nearest of these points and the log ratio of its distance to the usual."""
        found, squared = nearest(self.points[:_REVERSED_ROWS], points[:COMPARED_ROWS], 1)
        return found[:, 0], 0.5 * np.log(squared[:, 0] + self._floor) - self._usual[:_REVERSED_ROWS]

    def spreads(self, points: Array, chosen: Array) -> tuple[Array, Array]:
        """The scatter within each class of each set of one-hot decisions, and that of as many labelled rows."""
        counts, sums = chosen.sum(axis=1), chosen.mT @ points
        scatter = np.vecdot(points, points) @ chosen - np.vecdot(sums, sums) / np.maximum(counts, 1)
        return np.maximum(scatter, 0), np.maximum(counts - 1, 0) * self._spreads

    def overshoot(self, points: Array, decided: Array) -> float:
        """The surplus share of rows that lie well beyond their decided class, on the side away from the other classes.

        A drift that carries the rows of one class past it carries as many of another class into it, and those look
        flawless.
        """
        axes, limits, usual = self._far_sides
        return max(float(np.mean(np.einsum("ij,ij->i", points, axes[decided]) > limits[decided])) - usual, 0.0)

    def _nearest(self, points: Array) -> tuple[Array, Array, Array]:
        """Each point's nearest labelled row, the distance to it, and the log of that."""
        found, squared = (column[:, 0] for column in self._search.nearest(points, 1))
        return found, np.sqrt(squared), 0.5 * np.log(squared + self._floor)

    @cached_property
    def _spreads(self) -> Array:
        counts = self.labelled.counts
        scatter = Moments.of(self.points, self.labelled.members, diagonal=True).scatter.sum(axis=1)
        return (scatter + 2 * scatter.sum() / max(len(self.labelled) - len(counts), 1)) / (counts + 1)

    @cached_property
    def _far_sides(self) -> tuple[Array, Array, float]:
        """Each class's axis away from the others, where on it the class ends, and the labelled share beyond that."""
        codes, n_classes = self.labelled.codes, self.labelled.n_classes
        means, counts = class_means(self.points, self.labelled.members), np.bincount(codes, minlength=n_classes)
        residuals = self.points - means[codes]
        scale = np.sqrt((residuals**2).mean(axis=0) + 0.1)
        axes = directions((means - means[counts > 0].mean(axis=0)) / scale) / scale
        along = np.einsum("ij,ij->i", residuals, axes[codes])
        pooled = along @ along / max(len(codes) - n_classes, 1)
        reach = _OVERSHOOT * np.sqrt((np.bincount(codes, along**2, n_classes) + 4 * pooled) / (counts + 3)) + 1e-9
        return axes, np.einsum("ij,ij->i", means, axes) + reach, float(np.mean(along > reach[codes]))


@dataclass(frozen=True)
class View:
    """Sampled field rows, perhaps realigned, as the frozen model and the shift test see them."""

    test: ShiftTest
    points: Array
    proba: Array
    mismatch: Mismatch
    distance: Distance
    expert_weights: Array
    expert_decisions: Array

    @classmethod
    def of(cls, test: ShiftTest, values: Array, mismatch: Mismatch | None = None) -> "View":
        points, (proba, *votes) = test.frozen.encoding.points(values), test.frozen.votes(values)
        return cls(test, points, proba, mismatch or test.mismatch(values), test.distance(points), *votes)

    def features(self, decided: Array) -> dict[str, Any]:
        """For the meta-model, given some candidates' decisions on these rows."""
        test, near = self.test, self.distance.nearest
        codes, n_classes, n_rows = test.labelled.codes, test.labelled.n_classes, len(near)
        chosen, (back, back_excess) = one_hot(decided[:, :n_rows], n_classes), self._reverse
        counts, labels = chosen.sum(axis=1), one_hot(codes[: len(back)], n_classes)
        confirmed, (scatter, usual) = decided[:, back] == codes[: len(back)], test.spreads(self.points[:n_rows], chosen)
        by_class = (confirmed @ labels + 0.5) / (labels.sum(axis=0) + 1)
        support = (chosen * self.proba[:n_rows]).sum(axis=1)
        return (self._features | self._disagreement(chosen)) | {
            "support": support.sum(axis=1, keepdims=True) / n_rows,
            "class support": (support + 0.5) / (counts + 1),
            "class excess distance": (self.distance.by_row @ chosen + self.distance.excess) / (counts + 1),
            "class coverage": back_excess @ labels / (labels.sum(axis=0) + 1),
            "agreement with nearest label": (decided[:, :n_rows] == codes[near]).mean(axis=1, keepdims=True),
            "labels confirmed": confirmed.mean(axis=1, keepdims=True),
            "labels confirmed in these shares": (by_class * counts).sum(axis=1, keepdims=True) / n_rows,
            "class labels confirmed": by_class,
            "spread": log_ratio(scatter.sum(axis=1, keepdims=True), usual.sum(axis=1, keepdims=True)),
            "class spread": np.log((scatter + 0.02 * usual.mean() + 1e-6) / (usual + 0.02 * usual.mean() + 1e-6)),
        }

    def _disagreement(self, chosen: Array) -> dict[str, Any]:
        """Among the experts, which foretells their errors under shift (Jiang and others, 2022)."""
        if len(weights := self.expert_weights) < 2:
            return {}
        own = one_hot(self.expert_decisions[:, : chosen.shape[1]], chosen.shape[2])
        votes, shares = np.tensordot(weights, own, 1), own.mean(axis=1)
        backing, mean = (chosen * votes).sum(axis=1), weights @ shares
        return {
            "experts: support": backing.sum(axis=1, keepdims=True) / len(votes),
            "experts: class support": (backing + 0.5) / (chosen.sum(axis=1) + 1),
            "experts: agreement": np.square(votes).sum(axis=1).mean(),
            "experts: effective number": -np.log(weights @ weights),
            "experts: decided share": log_ratio(mean, self.test.labelled.shares),
            "experts: spread of the share": np.sqrt(weights @ (shares - mean) ** 2 / (mean * (1 - mean) + 0.01)),
        }

    @cached_property
    def _reverse(self) -> tuple[Array, Array]:
        return self.test.reverse_distance(self.points)

    @cached_property
    def _features(self) -> dict[str, Any]:
        """Those that hold whatever is decided."""
        test, distance, near = self.test, self.distance, self.distance.nearest
        codes, usual, hits = test.labelled.codes, test.labelled.shares, np.bincount(near)
        right, confidence = test.held_out.argmax(axis=1) == codes, test.held_out.max(axis=1)
        return self.mismatch.features(usual) | {
            "excess distance": np.arcsinh(4 * distance.excess),
            "excess distance in errors": np.arcsinh(distance.excess / distance.standard_error / 2),
            "local excess distance": np.arcsinh(4 * distance.local_excess),
            "excess distance's spread": distance.by_row.std(),
            "coverage": self._reverse[1].mean(),
            "nearest labels' share": log_ratio(np.bincount(codes[near], minlength=len(usual)) / len(near), usual),
            "nearest labels' crowding": np.log((hits @ hits / len(near) ** 2) / (1 / len(near) + 1 / len(codes))),
            "nearest labels' accuracy": right[near].mean() - right.mean(),
            "nearest labels' underconfidence": np.mean(right[near] - confidence[near]),
            "overshoot": np.sqrt(test.overshoot(self.points, self.proba.argmax(axis=1))),
            "frozen share": log_ratio(self.proba.mean(axis=0), usual),
            "frozen confidence drop": confidence.mean() - self.proba.max(axis=1).mean(),
        }
