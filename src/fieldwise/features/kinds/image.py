"""Columns of images, as paths or as bytes."""

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

import filetype
import numpy as np
import pyarrow as pa

from fieldwise.atomic import file_digest
from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import MISSING_AMONG_WORDS, is_missing
from fieldwise.features.column import Column
from fieldwise.features.encoders.vision import DINO, ImageEncoder
from fieldwise.features.kinds.category import UNKNOWN
from fieldwise.features.kinds.items import Items
from fieldwise.features.left_out import EMPTY
from fieldwise.features.levels import Scales
from fieldwise.features.listening import LISTENER
from fieldwise.features.pixels import Picture, Unreadable, quietly, read_pixels, thumbnail

SUFFIXES = tuple(
    re.findall(r"\S+", ".jpg .jpeg .jpe .jfif .png .tif .tiff .webp .bmp .gif .ppm .pgm .avif .jp2 .heic .heif")
)
_FILE = b"file:"  # stands before a path among bytes
_LOOKED_AT, _SCALED_BY = 20, 200


@dataclass(frozen=True)
class Image(Items):
    """A relative path in a file starts from that file's folder or, if nothing is there, from the working folder."""

    encoder: ImageEncoder
    name: ClassVar[str] = "image"
    block: ClassVar[int] = 32
    unreadable: ClassVar[str] = "the image cannot be read"

    @staticmethod
    def suits(column: Column) -> bool:
        cells = column.first_cells(_LOOKED_AT)
        return 2 * sum(map(_looks_like_image, cells)) > len(cells) and not column.categorical

    @classmethod
    def learn(cls, column: Column, labels: Array | None) -> "Image":
        return cls(DINO)

    def encoded_by(self, name: str | None, column: Column, field: Column | None) -> "Image":
        """The labelled images and some of the field's set one scale for all that have more than eight bits."""
        others = _pictures(field) if field else []
        pictures = filter(None, _pictures(column) + others[:: 1 + len(others) // _SCALED_BY])
        encoder = DINO if not name or name == DINO.name else ImageEncoder.find(name)
        return replace(self, encoder=encoder.scaled_for(pictures))

    def following(self, earlier: "Image") -> "Image":
        return self if earlier.encoder.identity == self.encoder.identity else replace(self, encoder=earlier.encoder)

    def thumbnail(self, picture: Picture, side: int) -> bytes:
        return thumbnail(picture, side, self.encoder.scales)

    def item(self, cell: Any) -> Picture | None:
        return picture_of(cell)

    def digest(self, item: Picture) -> bytes:
        return picture_digest(item)

    def read(self, column: Column) -> Array:
        pictures = _pictures(column)
        values = self.values(pictures)
        for row in np.flatnonzero(values[:, 0] == UNKNOWN):
            LISTENER.get().note(unreadable_note(pictures[row], f"An image in {column.name!r}", self.encoder.scales))
        return values

    def convert(self, column: Column) -> Any:
        return pa.array(map(picture_cell, _pictures(column)), pa.large_binary())


def picture_of(cell: Any, folder: Path = Path()) -> Picture | None:
    """A cell's file or bytes. Hugging Face's data sets hold a pair of the two."""
    if isinstance(cell, dict):
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, bytes):
        return Path(os.fsdecode(cell.removeprefix(_FILE))) if cell.startswith(_FILE) else cell
    if is_missing(cell) or (text := str(cell).strip()).casefold() in MISSING_AMONG_WORDS:
        return None
    paths = [base / os.path.expanduser(name) for name in (text, text.replace("\\", "/")) for base in (folder, Path())]  # noqa: PTH111
    return next(filter(os.path.isfile, paths), paths[0]).absolute()


def picture_cell(picture: Picture | None) -> bytes | None:
    """The reverse of `picture_of`, in one type for files and bytes alike."""
    return _FILE + os.fsencode(picture) if isinstance(picture, Path) else picture


def picture_digest(picture: Picture) -> bytes:
    """Of its bytes, wherever they lie. All files that cannot be opened share that of no bytes."""
    if isinstance(picture, Path):
        with suppress(OSError, ValueError):
            if picture.is_file():
                status = picture.stat()
                return _digest_of_version(picture, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return hashlib.sha256(picture if isinstance(picture, bytes) else b"").digest()


def unreadable_note(picture: Any, otherwise: str, scales: Scales = ()) -> str:
    """A sentence that names a file, or `otherwise` says where the bytes are."""
    why = "its encoder gives no vector"
    try:
        with quietly():
            read_pixels(picture, 1, scales)
    except Unreadable as error:
        why = str(error)
    name = os.fsencode(picture).decode(errors="backslashreplace") if isinstance(picture, Path) else otherwise
    return f"{name} cannot be read: {why}."


def why_no_images(column: Column, alone: bool) -> str | None:
    """Why a column that suits is no feature. One that is `alone` stays, so that the error names what to install."""
    pictures = [picture_of(cell, column.folder) for cell in column.first_cells(None)]
    if not any(pictures):
        return EMPTY
    if not any(isinstance(picture, bytes) or os.path.isfile(picture) for picture in filter(None, pictures)):  # noqa: PTH113
        return f"the names of images that are not there, such as {pictures[0]!s}"
    return (
        None if alone or all(map(find_spec, DINO.needs[1:])) else "images, which need pip install 'fieldwise[images]'"
    )


def _pictures(column: Column) -> list[Picture | None]:
    cells = column.cells.to_pylist() if isinstance(column.cells, pa.Array) else column.cells
    return [picture_of(cell, column.folder) for cell in cells]


def _looks_like_image(cell: Any) -> bool:
    if isinstance(cell, dict):
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, bytes):
        return cell.startswith(_FILE) or filetype.is_image(cell)
    return (
        isinstance(cell, str | os.PathLike) and str(cell).strip().lower().endswith(SUFFIXES) and "://" not in str(cell)
    )


@lru_cache(2**16)
def _digest_of_version(file: Path, *version: int) -> bytes:
    return file_digest(file)
