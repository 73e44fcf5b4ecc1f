"""Images of more than eight bits, of whose colours Pillow keeps only the high byte, and their scale."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fieldwise.core.arrays import Array

Scales: TypeAlias = tuple[tuple[str, float, float], ...]
"""For "int" and for "float" files, the levels of black and of white."""

MAY_BE_DEEP = re.compile(rb"(?s)II[*+]\0|MM\0[*+]|\x89PNG.{20}\x10|P[56]|\0\0\0\x0cjP|\xff\x4f\xff\x51")
_DRIVERS = ["GTiff", "PNG", "PNM", "JP2OpenJPEG"]
_WHITES = {"int": 4.0 ** np.arange(4, 33) - 1, "float": np.r_[64.0 ** np.arange(-6, 0), 4.0 ** np.arange(1, 64) - 1, 1]}
_HOT_PIXELS, _MOST_SATURATED = 1e-4, 0.1
MAX_PIXELS = 120_000_000
TOO_LARGE = f"it unpacks to over {MAX_PIXELS:,} pixels"


class Unreadable(Exception):
    """Says why, in a few words."""


@dataclass(frozen=True)
class Levels:
    bands: Array
    """Grey, RGB or CMYK, by rows by columns."""
    alpha: Array | None = None
    white_is_zero: bool = False

    @classmethod
    def read(cls, content: bytes, any_depth: bool = False) -> "Levels | None":
        """By GDAL, with zeros for no-data. None for a file of eight bits, or one that GDAL cannot open."""
        import rasterio

        with rasterio.MemoryFile(content) as file:
            try:
                raster = file.open(driver=_DRIVERS)
            except rasterio.RasterioIOError:
                return None
            with raster:
                roles = [role.name for role in raster.colorinterp]
                if "palette" in roles or (raster.dtypes[0] == "uint8" and not any_depth):
                    return None
                if raster.width * raster.height > MAX_PIXELS:
                    raise Unreadable(TOO_LARGE)
                count = {"red": 3, "cyan": 4}.get(roles[0], len(roles) - roles.count("alpha"))
                if count not in (1, 3) and roles[0] != "cyan":
                    raise Unreadable(f"its {count} bands are neither grey nor colour")
                keyed = raster.dataset_mask() if raster.driver == "PNG" else None
                alpha = raster.read(roles.index("alpha") + 1) if "alpha" in roles else keyed
                inverted = "MINISWHITE" in raster.tags(ns="IMAGE_STRUCTURE")
                return cls(raster.read(range(1, count + 1), masked=True).filled(0), alpha, inverted)

    @property
    def kind(self) -> str:
        return "float" if self.bands.dtype.kind == "f" else "int"

    def image(self, scales: Scales) -> Any:
        """As a Pillow image. With no scale for its kind, white is the top of 8, 12 or 16 bits: the least that fits."""
        from PIL import Image

        bands = np.nan_to_num(self.bands, posinf=0, neginf=0)
        scale = next((scale[1:] for scale in scales if scale[0] == self.kind), None)
        black, white = scale if scale and bands.dtype != np.uint8 else _own_scale(bands)
        if np.mean(bands > 2 * white) > _MOST_SATURATED:
            raise Unreadable(f"it is far brighter than the model's images, in which {white:,.10g} is white")
        bands = _eight_bits(bands, black, white)
        planes = map(Image.fromarray, 255 - bands if self.white_is_zero else bands)
        image = Image.merge({1: "L", 3: "RGB", 4: "CMYK"}[len(bands)], list(planes)).convert("RGB")
        if self.alpha is not None:
            image.putalpha(Image.fromarray(_eight_bits(self.alpha, *_own_scale(self.alpha))))
        return image


def common_scales(images: Iterable[Levels]) -> Scales:
    """Cameras fill 8, 10, 12, 14 or 16 bits. White is the top of the least that holds all but a few hot pixels."""
    ranges: dict[str, list[float]] = {}
    for each in images:
        levels = np.nan_to_num(each.bands, posinf=0, neginf=0)
        ranges.setdefault(each.kind, [0]).extend(np.quantile(levels, [_HOT_PIXELS, 1 - _HOT_PIXELS], method="nearest"))
    whites = {kind: _WHITES[kind][_WHITES[kind] >= max(ends)].min(initial=3e38) for kind, ends in ranges.items()}
    return tuple((kind, float(min(ranges[kind])), float(whites[kind])) for kind in sorted(ranges))


def _own_scale(levels: Array) -> tuple[float, float]:
    tops, high = [1] * (levels.dtype.kind == "f") + [2**bits - 1 for bits in (8, 12, 16)], float(levels.max())
    return min(float(levels.min()), 0.0), next((top for top in tops if high <= top), high)


def _eight_bits(levels: Array, black: float, white: float) -> Array:
    return np.rint((levels.astype(np.float32).clip(black, white) - black) * (255 / (white - black))).astype(np.uint8)
