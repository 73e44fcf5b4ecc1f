"""Read a folder of images as a table: each file's name, its subfolder as the label, and the image."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import filetype
import numpy as np
import pyarrow as pa

from fieldwise.errors import InputError
from fieldwise.features.kinds.image import SUFFIXES, picture_cell
from fieldwise.features.kinds.recordings import FEATURES_INSTEAD, why_unread
from fieldwise.features.notation import Notation
from fieldwise.tables.folders import files_below
from fieldwise.tables.formats.parquet import has_parquet
from fieldwise.tables.names import counting_order
from fieldwise.tables.table import Table
from fieldwise.tables.text import Source, is_standard_input

FILE, LABEL, IMAGE = "file", "label", "image"
_CHUNK_ROWS = 10_000


def is_image_folder(source: Source) -> bool:
    if is_standard_input(source) or not (folder := Path(source)).is_dir():
        return False
    return not has_parquet(folder) and any(_is_image(file) or why_unread([file], 0) for file in files_below(folder))


def image_files(folder: Path) -> list[Path]:
    """A folder that is mostly recordings is refused, even if it has their covers."""
    images = list(filter(_is_image, files := list(files_below(folder))))
    if unread := why_unread(files, len(images)):
        raise InputError(f"The folder {folder} holds {unread}. {FEATURES_INSTEAD}")
    return sorted(images, key=counting_order)


def image_chunks(folder: Path, expect: Sequence[str], label: str | None) -> Iterator[Table]:
    """An image outside any subfolder has no label. If just one column is expected, the images take its name."""
    files, label = image_files(folder), label or LABEL
    names = [FILE, label, expect[0] if len(expect) == 1 and expect[0] not in (FILE, label) else IMAGE]
    for start in range(0, len(files), _CHUNK_ROWS):
        some = files[start : start + _CHUNK_ROWS]
        inside = [os.fsencode(file.relative_to(folder).as_posix()).decode(errors="backslashreplace") for file in some]
        labels = pa.array([name.partition("/")[0] if "/" in name else None for name in inside], pa.string())
        images = pa.array([picture_cell(file.absolute()) for file in some], pa.large_binary())
        cells, lines = pa.table([inside, labels, images], names), start + 1 + np.arange(len(some))
        yield Table(str(folder), cells, lines, lines, Notation(cells.select([0])))


def _is_image(file: Path) -> bool:
    """By its suffix, so that a damaged one is named. A file that has none goes by its first bytes."""
    if re.fullmatch(r"\.[A-Za-z]\w{0,6}", file.suffix):
        return file.suffix.lower() in SUFFIXES
    return file.is_file() and filetype.is_image(file)
