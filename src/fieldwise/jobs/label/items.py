"""Rows in the form in which a person can label them. Nothing here depends on the model."""

import base64
import io
import math
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.features.columns import Columns
from fieldwise.features.kinds.image import Image as ImageKind
from fieldwise.features.pixels import Unreadable
from fieldwise.jobs.rows.field import FieldRows

_PIXEL = re.compile(r"(?i)(?:pixel|pix|px)[\W_]?(\d+)(?:\D(\d+))?|(\d+)x(\d+)")
_LEAST_SIDE = 4
_LONG_CELL = 60  # characters, beyond which a cell is shown as a text


@dataclass(frozen=True)
class Picture:
    caption: str
    source: str
    """A data URL, so that the page asks the server for no file."""
    coarse: bool = False
    """Whether it has so few pixels that they should stay sharp when it is enlarged."""
    mark: float = 0.0
    """The share of its width that the pixel in question takes up, in the middle."""

    @classmethod
    def of_pixels(cls, caption: str, pixels: Array, mark: float = 0.0) -> "Picture":
        from PIL import Image

        Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=1)
        return cls(caption, _data_url("png", file.getvalue()), True, mark)


@dataclass(frozen=True)
class Item:
    name: str
    texts: dict[str, str] = field(default_factory=dict)
    pictures: list[Picture] = field(default_factory=list)
    cells: dict[str, str | None] = field(default_factory=dict)
    """The others, as they were typed."""
    features: dict[str, float | str | None] = field(default_factory=dict)
    """The numbers and categories among those, as the model reads them."""
    is_unreadable: bool = False
    """Whether all that the model goes by is an image that cannot be read."""


@dataclass(frozen=True)
class PixelGrid:
    """Number columns that are named as the pixels of one picture: pixel_0_0, pixel0 or 1x1, and so on."""

    names: list[str]
    shape: tuple[int, int]
    black: float
    white: float

    @classmethod
    def find(cls, features: pa.Table) -> "PixelGrid | None":
        numbers = [name for name in features.column_names if features[name].type == "double"]
        places = {
            tuple(int(number) for number in found.groups() if number): name
            for name in numbers
            if (found := _PIXEL.fullmatch(name))
        }
        shape = (math.isqrt(len(places)),) * 2
        if all(len(place) == 2 for place in places):
            shape = len({row for row, _ in places}), len({column for _, column in places})
        if min(shape) < _LEAST_SIDE or math.prod(shape) != len(places):
            return None
        names = [places[place] for place in sorted(places)]
        levels = np.nan_to_num([features[name][:1000].to_numpy() for name in names])
        return cls(names, shape, levels.min(), levels.max())

    def picture(self, row: dict[str, float]) -> Picture:
        levels = (np.array([row[name] for name in self.names], float) - self.black) / (self.white - self.black or 1)
        greys = np.rint(255 * np.nan_to_num(levels).clip(0, 1)).astype(np.uint8)
        return Picture.of_pixels("", greys.reshape(self.shape))


@dataclass(frozen=True)
class RowItems:
    """Shows the rows of one file."""

    rows: FieldRows
    columns: Columns
    shown: Sequence[str]
    id: str | None
    grid: PixelGrid | None

    def item(self, position: int, side: int) -> Item:
        row = self.rows.take(np.array([position]))
        table, (features,) = row.table, row.features.to_pylist()
        pictures, texts = [self.grid.picture(features)] if self.grid else [], {}
        unreadable = 0
        for name in self.columns.item_names:
            content = (kind := self.columns.kind_of(name)).item(features[name])
            if content is None or isinstance(content, str):
                texts[name] = content or ""
                unreadable += isinstance(kind, ImageKind)
            else:
                try:
                    pictures.append(Picture(name, _data_url("jpeg", kind.thumbnail(content, side))))
                except Unreadable as error:
                    texts[name] = f"The image cannot be read: {error}."
                    unreadable += 1
        drawn = {table.find(name) for name in (*self.columns.item_names, *(self.grid.names if self.grid else ()))}
        cells = {name: table.text(name)[0].as_py() for name in self.shown if name not in drawn and table.find(name)}
        texts |= {name: cell for name, cell in cells.items() if len(cell or "") > _LONG_CELL}
        cells = {name: cell for name, cell in cells.items() if name not in texts}
        plain = {found: value for name, value in features.items() if (found := table.find(name)) in cells}
        id = self.id and table.find(self.id) and table.text(self.id)[0].as_py()
        if pictures and id and re.search(r"[/\\]", id):  # its folder, its file's name and its row all hint at its class
            id = f"Image {zlib.crc32(id.encode()):08x}"
        is_unreadable = unreadable == len(self.columns.names)
        return Item(id or f"Row {table.rows[0]:,}", texts, pictures, cells, plain, is_unreadable)


def _data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
