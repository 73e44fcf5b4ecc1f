"""Pretrained image encoders, on PyTorch."""

import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.features.encoders.pretrained import SAFETENSORS, Pretrained, load_transformer, read_settings
from fieldwise.features.pixels import Picture, Unreadable, quietly, read_pixels

_BATCH = 4
_PREPARATION = "preprocessor_config.json"


@dataclass(frozen=True)
class ImageEncoder(Pretrained):
    """A vision transformer's class token, or the mean of a convolutional network's last map.

    The whole image is scaled to the square that the model was trained on. A short batch is filled up, so that
    every image meets the same arithmetic.
    """

    takes: ClassVar = "images"
    extra: ClassVar = "images"
    weight_files: ClassVar = (SAFETENSORS,)
    setting_files: ClassVar = (_PREPARATION, "config.json")

    def encode(self, items: Sequence[Picture]) -> Array:
        from fieldwise.core.kernels.compiled import map_blocks  # reading a file should not cost Numba's import

        side, network = _opened(self)

        def batch(rows: slice) -> Array:
            pixels, readable = np.zeros((_BATCH, side, side, 3), np.float32), np.zeros(rows.stop - rows.start, bool)
            for place, picture in enumerate(items[rows]):
                with suppress(Unreadable):
                    pixels[place], readable[place] = read_pixels(picture, 2 * side).resize((side, side)), True
            vectors = network(pixels)[: len(readable)]
            return np.where(readable[:, None], vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.nan)

        with quietly(), self.one_thread():
            return np.concatenate(map_blocks(batch, len(items), _BATCH))

    @staticmethod
    def example() -> bytes:
        from PIL import Image

        Image.linear_gradient("L").save(file := io.BytesIO(), "PNG")
        return file.getvalue()


DINO = ImageEncoder(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    (SAFETENSORS, _PREPARATION, "config.json"),
    "ee2ce5153d2dd699273968f159cbc3a2797722bb0dccede6cac97cb449a57a4c",
    384,
)


@lru_cache(2)
def _opened(encoder: ImageEncoder) -> tuple[int, Callable[[Array], Array]]:
    """The side of the square, and the function from a batch of pixels to its vectors."""
    with encoder.opening() as folder:
        import torch

        whole, settings = load_transformer(folder), read_settings(folder / _PREPARATION)
        model = getattr(whole, "vision_model", whole)
        mean, spread = (np.float32(settings.get(name, 0.5)) for name in ("image_mean", "image_std"))
        side = _side(settings.get("crop_size") or settings.get("size") or 224)

        def network(pixels: Array) -> Array:
            states = model(torch.from_numpy((pixels / 255 - mean) / spread).permute(0, 3, 1, 2)).last_hidden_state
            return (states[:, 0] if states.ndim == 3 else states.mean(dim=(2, 3))).numpy()

        network(np.zeros((1, side, side, 3), np.float32))
    return side, network


def _side(size: int | dict[str, int]) -> int:
    return min(filter(None, size.values())) if isinstance(size, dict) else size
