"""What the classifier is told of a pixel: its own spectrum and, with context, two means of those around it."""

from dataclasses import dataclass, replace

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.boxes import Box, Pixels
from fieldwise.errors import InputError
from fieldwise.spatial.filters import Neighbours
from fieldwise.spatial.sampling import Sample, at_pixels
from fieldwise.spatial.spectra import Spectra, varying

CONTEXT_STEPS = (1, 2, 4, 1)


@dataclass(frozen=True)
class Patch:
    """The features of a box of pixels."""

    box: Box
    layers: Array
    """Features by rows by columns."""
    valid: Array
    guide: Array
    """What edges are found in."""

    def within(self, box: Box) -> "Patch":
        return Patch(box, *(box.cut(cells, self.box) for cells in (self.layers, self.valid, self.guide)))

    def neighbours(self) -> Neighbours:
        return Neighbours(self.valid, np.ascontiguousarray(self.guide))


@dataclass(frozen=True)
class Features:
    bands: tuple[str, ...]
    used: Array
    """The positions of the bands that vary."""
    labelled: Spectra
    """Those of the scene with the labels. If the bands are many, their components stand in for them."""
    mapped: Spectra
    """Those of the scene that is read."""
    gains: Array
    offsets: Array
    """Bring its bands to the levels of the labelled scene."""
    steps: tuple[int, ...] = CONTEXT_STEPS
    """Of the filter for the two means. Without any, there is no context."""

    @classmethod
    def learn(cls, bands: tuple[str, ...], labelled: Sample, field: Sample) -> "Features":
        used = np.flatnonzero(varying(labelled) & varying(field))
        if not len(used):
            raise InputError("No band of the scene holds more than one value, so there is nothing to map by.")
        spectra = Spectra.learn(labelled.values[used])
        return cls(bands, used, spectra, spectra, np.ones(len(used)), np.zeros(len(used)))

    @property
    def names(self) -> list[str]:
        components = [f"component {n + 1}" for n in range(len(self.labelled.axes))]
        own = components if self._reduced else [self.bands[n] for n in self.used]
        means = ("within edges", "around") if self.steps else ()
        return own + [f"{name} {mean}" for mean in means for name in own]

    def read(self, scene: Pixels, box: Box) -> Patch:
        outer = box.grown(sum(self.steps), scene.shape)
        values = scene.read(outer).reshape(len(self.bands), -1)
        values, valid = self.mapped.imputed(values if len(self.used) == len(values) else values[self.used])
        guide = self.mapped.components(values)
        if (self.gains != 1).any() or self.offsets.any():
            values = values * self.gains[:, None].astype(np.float32) + self.offsets[:, None].astype(np.float32)
        own = self.labelled.components(values) if self._reduced else values
        own, guide = (cells.reshape(-1, outer.height, outer.width) for cells in (own, guide))
        patch = Patch(outer, own, valid.reshape(own.shape[1:]), guide)
        if self.steps:
            means = [each.mean(own, self.steps) for each in (patch.neighbours(), Neighbours(patch.valid))]
            patch = replace(patch, layers=np.vstack([own, *means]))
        return patch.within(box)

    def at(self, scene: Pixels, pixels: Array) -> Array:
        """Pixels by features, with NaN for a pixel that has no data."""

        def layers(box: Box) -> Array:
            patch = self.read(scene, box)
            return np.where(patch.valid, patch.layers, np.nan)

        return at_pixels(layers, len(self.names), pixels, scene.shape[1])

    @property
    def _reduced(self) -> bool:
        return len(self.used) > len(self.labelled.axes)
