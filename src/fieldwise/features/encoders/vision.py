"""Pretrained image encoders, on PyTorch."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.features.encoders.pretrained import (
    SAFETENSORS,
    WEIGHTS,
    Pretrained,
    load_transformer,
    read_settings,
    without_reports,
)
from fieldwise.features.levels import Levels, Scales, Unreadable, common_scales
from fieldwise.features.pixels import Picture, may_be_deep, quietly, read_levels, read_pixels

_BATCH = 4
_DECODED_SIDE = 1024
_SETTINGS = ("preprocessor_config.json", "config.json", "processor_config.json")


@dataclass(frozen=True)
class ImageEncoder(Pretrained):
    """A network's pooled vector, of the image as its own processor prepares it.

    The default's would crop the edges off, so that one gets the whole image, scaled to its square.
    """

    scales: Scales = ()
    """For files of more than eight bits."""

    takes: ClassVar = "images"

    def with_files(self, present: set[str]) -> Self:
        weights, settings = sorted(filter(WEIGHTS.fullmatch, present)), [file for file in _SETTINGS if file in present]
        if not weights or settings in ([], ["config.json"]):
            raise self.lacks(_SETTINGS[0] if weights else SAFETENSORS)
        return self.reading(weights + settings)

    def scaled_for(self, pictures: Iterable[Picture]) -> Self:
        with quietly():
            return replace(self, scales=common_scales(_deep_images(pictures)))

    @property
    def identity(self) -> str:
        return super().identity + " by its settings" * (not self._is_squared) + "".join(map(str, self.scales))

    def cache_tag(self, item: Picture) -> bytes:
        return b"deep" if not self.legacy and may_be_deep(item) else b""

    def encode(self, items: Sequence[Picture]) -> Array:
        from fieldwise.core.kernels.compiled import map_blocks  # reading a file should not cost Numba's import

        side, network = _opened(self) if self._is_squared else (0, _by_library(self))

        def batch(rows: slice) -> list[Array | None]:
            """A short one is filled up, so that every image meets the same arithmetic."""
            images = [self.pixels(picture, 2 * side or _DECODED_SIDE) for picture in items[rows]]
            if not side:
                return [image and network(image) for image in images]
            pixels = np.zeros((_BATCH, side, side, 3), np.float32)
            for place, image in enumerate(images):
                pixels[place] = image.resize((side, side)) if image else 0
            return [image and vector for image, vector in zip(images, network(pixels), strict=False)]

        with quietly(), self.blamed(), self.one_thread():
            found = [vector for some in map_blocks(batch, len(items), _BATCH if side else 1) for vector in some]
        vectors = np.array([np.full(self.width, np.nan, np.float32) if each is None else each for each in found])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def pixels(self, picture: Picture, least_side: int) -> Any:
        """None if it cannot be read."""
        with suppress(Unreadable):
            return read_pixels(picture, least_side, self.scales, self.legacy)
        return None

    def __str__(self) -> str:
        return super().__str__() + "".join(f", with {white:,.10g} as white" for *_, white in self.scales)

    @property
    def _is_squared(self) -> bool:
        return self.legacy or self.digest == DINO.digest

    @staticmethod
    def example() -> bytes:
        from PIL import Image

        Image.linear_gradient("L").save(file := io.BytesIO(), "PNG")
        return file.getvalue()


DINO = ImageEncoder(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    (SAFETENSORS, *_SETTINGS[:2]),
    "ee2ce5153d2dd699273968f159cbc3a2797722bb0dccede6cac97cb449a57a4c",
    384,
)


@lru_cache(2)
def _opened(encoder: ImageEncoder) -> tuple[int, Callable[[Array], Array]]:
    """The side of the square, and the function from a batch of pixels to its vectors."""
    with encoder.opening() as folder:
        import torch

        whole, settings = load_transformer(folder)[0], read_settings(folder / _SETTINGS[0])
        model = getattr(whole, "vision_model", whole)
        mean, spread = (np.float32(settings.get(name, 0.5)) for name in ("image_mean", "image_std"))
        side = _side(settings.get("crop_size") or settings.get("size") or 224)

        def network(pixels: Array) -> Array:
            states = model(torch.from_numpy((pixels / 255 - mean) / spread).permute(0, 3, 1, 2)).last_hidden_state
            return (states[:, 0] if states.ndim == 3 else states.mean(dim=(2, 3))).numpy()

        network(np.zeros((1, side, side, 3), np.float32))
    return side, network


@lru_cache(2)
def _by_library(encoder: ImageEncoder) -> Callable[[Any], Array]:
    """The function from a Pillow image to its vector."""
    with encoder.opening() as folder, without_reports():
        from transformers import AutoImageProcessor

        processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False, backend="pil")
        model, untrained = load_transformer(folder)
        if lacking := [name for name in untrained if "pooler" not in name and "mask_token" not in name]:
            raise ValueError(f"its files lack the weights {min(lacking)}")
    model.config.mask_ratio = 0.0  # a masked autoencoder would hide patches at random
    run, is_pooled = getattr(model, "get_image_features", model), not any("pooler" in name for name in untrained)
    has_class_token = any("cls_token" in name for name in model.state_dict())

    def network(image: Any) -> Array:
        output = run(**processor(images=image, return_tensors="pt"))
        if is_pooled and (pooled := getattr(output, "pooler_output", None)) is not None:
            return pooled.flatten().numpy()
        states = output.last_hidden_state[0]
        return (
            states.mean(dim=(1, 2)) if states.ndim == 3 else states[0] if has_class_token else states.mean(0)
        ).numpy()

    return network


def _deep_images(pictures: Iterable[Picture]) -> Iterator[Levels]:
    for picture in pictures:
        with suppress(Unreadable):
            yield from filter(None, [read_levels(picture)])


def _side(size: int | dict[str, int]) -> int:
    return min(filter(None, size.values())) if isinstance(size, dict) else size
