"""Weigh spatial context on labelled pixels that are held out by whole polygons.

A small forest stands in for the classifier, since smoothing needs probabilities for hundreds of pixels around each one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fieldwise.adaptation.diagnosis import Step
from fieldwise.core.arrays import Array, one_hot
from fieldwise.core.boxes import Box, Pixels, near_each_other
from fieldwise.frozen.experts.forest import Forest
from fieldwise.frozen.labelled import FOLDS
from fieldwise.guard import judge
from fieldwise.meta.calibration import temperature_scaled
from fieldwise.spatial.features import Features

SMOOTHINGS = ((1, 2, 4, 1, 2, 4), (1, 2), ())
"""The steps of the filter, the widest first."""
CONTEXT, SMOOTH = "describe each pixel's surroundings", "smooth within edges"
_CHECKED = 500
_FEWEST_GROUPS = 5
_NEGLIGIBLE = 0.01  # in the Brier score of a pixel
_FOR_CONTEXT = 1.0  # standard errors of gain: wide features may learn where a class lies, not what it looks like
_FOR_SMOOTHING = -2.0  # so it takes proof of harm


class LabelledPixels(NamedTuple):
    """In random order."""

    pixels: Array
    values: Array
    """Of the features with context."""
    codes: Array
    groups: Array


@dataclass(frozen=True)
class Choice:
    context: bool
    smoothing: tuple[int, ...]
    steps: tuple[Step, ...]


def choose_context(scene: Pixels, features: Features, labelled: LabelledPixels, seed: int) -> Choice:
    pixels, values, codes, groups = labelled
    folds = _folds(codes, groups)
    elsewhere = np.array([np.bincount(codes[folds != fold], minlength=codes.max() + 1) for fold in range(FOLDS)])
    checked = np.flatnonzero(elsewhere[folds, codes])[:_CHECKED]
    if len(np.unique(groups[checked])) < _FEWEST_GROUPS:
        reason = "Too few polygons or points share a class to hold any out."
        light = Step(SMOOTH, True, f"Only lightly. {reason}")
        return Choice(False, SMOOTHINGS[1], (Step(CONTEXT, False, reason), light))
    members, widths = one_hot(codes, codes.max() + 1), (values.shape[1] // 3, values.shape[1])
    forests = {
        (fold, width): Forest.fit(values[folds != fold, :width], members[folds != fold], seed)
        for fold in np.unique(folds[checked])
        for width in widths
    }
    held = _HeldOut(members[checked], np.unique(groups[checked], return_inverse=True)[1])
    proba = _held_out_proba(scene, features, pixels[checked], folds[checked], forests, widths)
    levels = [
        next(n for n, each in enumerate(by_level) if held.favours(by_level[-1], each, _FOR_SMOOTHING))
        for by_level in proba
    ]
    alone, with_context = proba[0, levels[0]], proba[1, levels[1]]
    context = held.favours(alone, with_context, _FOR_CONTEXT)
    smoothed, smoothing = proba[int(context)], SMOOTHINGS[level := levels[context]]
    reach = f"It reaches {sum(smoothing)} pixels. " if smoothing else ""
    steps = (
        Step(CONTEXT, context, held.comparison(alone, with_context)),
        Step(SMOOTH, bool(smoothing), reach + held.comparison(smoothed[-1], smoothed[min(level, 1)])),
    )
    return Choice(context, smoothing, steps)


@dataclass(frozen=True)
class _HeldOut:
    truth: Array
    groups: Array

    def favours(self, before: Array, after: Array, caution: float) -> bool:
        """By so many standard errors, and by enough to matter."""
        slack = float(-np.sign(caution) * _NEGLIGIBLE * np.bincount(self.groups).mean())
        return judge(self._losses(before), self._losses(after), caution=caution, tolerance=slack).kept

    def _losses(self, proba: Array) -> Array:
        """Each group's Brier score, so that it counts as one draw. Votes and means are too flat, and are sharpened."""
        losses = (((temperature_scaled(proba, power) - self.truth) ** 2).sum(axis=1) for power in (1, 2, 4, 8))
        return np.bincount(self.groups, min(losses, key=np.sum))

    def comparison(self, before: Array, after: Array) -> str:
        without, with_it = (np.mean(proba.argmax(axis=1) == self.truth.argmax(axis=1)) for proba in (before, after))
        held = f"In {self.groups.max() + 1} polygons or points that were held out"
        return f"{held}, {with_it:.0%} of the pixels were right with it, and {without:.0%} without."


def _folds(codes: Array, groups: Array) -> Array:
    """Deal the groups round the folds, class by class. No group is ever split."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.lexsort((first, codes[first])))[group_of] % FOLDS


def _held_out_proba(
    scene: Pixels,
    features: Features,
    pixels: Array,
    folds: Array,
    forests: dict[tuple[int, int], Forest],
    widths: tuple[int, int],
) -> Array:
    """Without and with context, by smoothing, by pixels, by classes."""
    n_classes, margin = next(iter(forests.values())).n_classes, sum(SMOOTHINGS[0])
    proba = np.empty((len(widths), len(SMOOTHINGS), len(pixels), n_classes))
    for positions, rows, columns in near_each_other(pixels, scene.shape[1]):
        around = features.read(scene, Box.holding(rows, columns).grown(margin, scene.shape))
        for fold in np.unique(folds[positions]):
            own = folds[positions] == fold
            patch = around.within(Box.holding(rows[own], columns[own]).grown(margin, scene.shape))
            neighbours, table = patch.neighbours(), patch.layers.reshape(len(patch.layers), -1).T
            for kind, width in enumerate(widths):
                votes = forests[fold, width].shares(table[:, :width]).T.reshape(-1, *patch.valid.shape)
                for level, steps in enumerate(SMOOTHINGS):
                    smoothed = neighbours.mean(votes, steps)
                    proba[kind, level, positions[own]] = patch.box.pick(smoothed, rows[own], columns[own]).T
    return proba
