"""Open an image as a viewer would show it: upright, in eight-bit colour, and on white."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from fieldwise.features.levels import MAX_PIXELS, MAY_BE_DEEP, TOO_LARGE, Levels, Scales, Unreadable

Picture: TypeAlias = Path | bytes

_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "AVIF", "JPEG2000")  # none runs another program
_PNG_PICTURE = (b"IHDR", b"PLTE", b"tRNS", b"eXIf", b"IDAT", b"IEND")
_ORIENTATION = 274


def read_pixels(picture: Picture, least_side: int, scales: Scales = (), legacy: bool = False) -> Any:
    """A Pillow image. A large JPEG is decoded at a fraction of its size, down to `least_side`.

    `legacy` leaves every bit depth to Pillow, as release 0.2 did.
    """
    from PIL import Image, ImageOps

    levels = None if legacy else read_levels(picture)
    with _reading(picture) as file:
        try:
            image = levels or _decoded(file, least_side)
        except Exception:  # Pillow lacks some layouts of TIFF, and trips over some of its tags
            file.seek(0)
            if not (may_be_deep(picture) and (image := Levels.read(file.read(), any_depth=True))):
                raise
        if isinstance(image, Levels):
            image = image.image(scales)
            image.getexif()[_ORIENTATION] = _orientation(file)
        with suppress(Exception):  # it turns the image, and then fails to write an unusual tag out again
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            image = Levels(np.asarray(image)[None]).image(scales)
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert("RGB")


def read_levels(picture: Picture) -> Levels | None:
    """None unless the image has more than eight bits."""
    if not may_be_deep(picture):
        return None
    with _reading(picture) as file:
        return Levels.read(file.read())


def may_be_deep(picture: Picture) -> bool:
    """Whether its first bytes allow for more than eight bits."""
    with suppress(Unreadable), _reading(picture) as file:
        return bool(MAY_BE_DEEP.match(file.read(32)))
    return False


def thumbnail(picture: Picture, side: int, scales: Scales = ()) -> bytes:
    """A JPEG file that fits this square, with none of the original's tags, such as where it was taken."""
    with quietly():
        image = read_pixels(picture, side, scales)
    image.thumbnail((side, side))
    image.info.clear()
    image.save(file := io.BytesIO(), "JPEG", quality=80)
    return file.getvalue()


def quietly() -> warnings.catch_warnings:
    """Without Pillow's warnings on sizes and tags. This is for the whole process, so enter it outside any threads."""
    return warnings.catch_warnings(action="ignore")


@contextmanager
def _reading(picture: Picture) -> Iterator[BinaryIO]:
    """Pillow never gets a path: it would map the file, and scramble a TIFF that lies on its side."""
    from PIL import Image, UnidentifiedImageError

    try:
        if isinstance(picture, Path) and not picture.is_file():
            raise Unreadable("there is no such file")
        with picture.open("rb") if isinstance(picture, Path) else io.BytesIO(picture) as file:
            yield file
    except (Unreadable, MemoryError):
        raise
    except Exception as error:  # each format's decoder has errors of its own
        causes = {
            Image.DecompressionBombError: TOO_LARGE,
            UnidentifiedImageError: "it is no image of a format that is read",
            PermissionError: "it may not be read",
            ModuleNotFoundError: "its format needs pip install 'fieldwise[images]'",
        }
        raise Unreadable(causes.get(type(error), "it is cut short or damaged")) from error


def _decoded(file: BinaryIO, least_side: int, again: bool = True) -> Any:
    from PIL import Image

    try:
        Image.init()
        image = Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN])
        if image.width * image.height > MAX_PIXELS:
            raise Unreadable(TOO_LARGE)
        image.draft(None, (least_side, least_side))
        image.load()
    except (OSError, SyntaxError, ValueError):
        file.seek(0)
        if not (again and (signature := file.read(8)).startswith(b"\x89PNG")):
            raise
        return _decoded(io.BytesIO(signature + b"".join(_picture_chunks(file))), least_side, again=False)
    return image


def _picture_chunks(png: BinaryIO) -> Iterator[bytes]:
    """Pillow refuses a whole file for a large or damaged colour profile or comment."""
    while header := png.read(8):
        body = png.read(int.from_bytes(header[:4]) + 4)
        yield header + body if header[4:] in _PNG_PICTURE else b""


def _orientation(file: BinaryIO) -> int:
    """EXIF data is laid out as a TIFF file, so the tags of one are read even if Pillow cannot open it."""
    from PIL import Image

    with suppress(Exception):
        return Image.open(file, formats=["PNG", "TIFF"]).getexif().get(_ORIENTATION, 1)
    with suppress(Exception):
        file.seek(0)
        (tags := Image.Exif()).load(file.read())
        return tags[_ORIENTATION]
    return 1
