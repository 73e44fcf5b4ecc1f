"""Open an image as a viewer would show it: upright, in eight-bit colour, and on white."""

import io
import warnings
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

Picture: TypeAlias = Path | bytes

MAX_PIXELS = 120_000_000
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "AVIF", "JPEG2000")  # none runs another program


class Unreadable(Exception):
    """Says why, in a few words."""


def read_pixels(picture: Picture, least_side: int) -> Any:
    """A Pillow image. A large JPEG is decoded at a fraction of its size, down to `least_side`."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    if isinstance(picture, Path) and not picture.is_file():
        raise Unreadable("there is no such file")
    try:
        Image.init()
        formats = [name for name in _FORMATS if name in Image.OPEN]
        with Image.open(picture if isinstance(picture, Path) else io.BytesIO(picture), formats=formats) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.draft(None, (least_side, least_side))
            return _in_colour(ImageOps.exif_transpose(image))
    except Image.DecompressionBombError as error:
        raise Unreadable(f"it unpacks to over {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        raise Unreadable("it is no image of a format that is read") from error
    except PermissionError as error:
        raise Unreadable("it may not be read") from error
    except MemoryError:
        raise
    except Exception as error:  # each format's decoder has errors of its own
        raise Unreadable("it is cut short or damaged") from error


def thumbnail(picture: Picture, side: int) -> bytes:
    """A JPEG file that fits this square, with none of the original's tags, such as where it was taken."""
    with quietly():
        image = read_pixels(picture, side)
    image.thumbnail((side, side))
    image.info.clear()
    image.save(file := io.BytesIO(), "JPEG", quality=80)
    return file.getvalue()


def quietly() -> warnings.catch_warnings:
    """Without Pillow's warnings on sizes and tags. This is for the whole process, so enter it outside any threads."""
    return warnings.catch_warnings(action="ignore")


def _in_colour(image: Any) -> Any:
    from PIL import Image

    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_eight_bits(np.nan_to_num(np.asarray(image), posinf=0, neginf=0), image.mode == "F"))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _eight_bits(levels: Any, fractions: bool) -> Any:
    """Cameras often fill only 8 or 12 of a file's 16 bits. White is the top of the least range that fits."""
    low, high = min(float(levels.min()), 0.0), float(levels.max())
    tops = [1] * fractions + [2**bits - 1 for bits in (8, 12, 16)]
    white = next((top for top in tops if high <= top), high)
    return np.rint((levels.astype(np.float32) - low) * (255 / (white - low))).astype(np.uint8)
