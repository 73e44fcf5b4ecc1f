"""A map's classes: their names, their codes in the raster, and their colours."""

import colorsys
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rasterio.shutil
from rasterio.io import MemoryFile

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import typed_key
from fieldwise.errors import InputError
from fieldwise.tables.names import counting_order, name_key

MOST_CLASSES, MOST_CODE = 250, 65_534
_EXPECTED = {  # a reader takes blue for water, whatever the legend says
    "water|lake|river|sea|ocean": "2f6fc4",
    "forests?|wood(s|land)?|trees?": "1e6b36",
    "grass(land)?|pasture|meadow": "a5cf63",
    "s(ch|h|c)rub(s|land)?": "9a8a3c",
    "crops?|cropland|cultivated|arable|agriculture": "ecc94b",
    "urban|built|buildings?|village|settlement|artificial": "d0453e",
    "bare|soil|sand|rock": "c8b29a",
    "snow|ice|clouds?": "e6eef5",
}
_DISTINCT = "ee8430 9467d0 35c4d6 ea8fcb 2fa56f 9b6b4a 8fb4f0 7d2a5c 5b6672 f7c59f 27346b b8b8c4 0f7f86 c7e9c0 5c3a1e"


@dataclass(frozen=True)
class Legend:
    names: tuple[str, ...]
    codes: tuple[int, ...]
    colours: tuple[str, ...]
    """As in "1e6b36"."""

    @classmethod
    def of(cls, names: Iterable[str], source: str) -> "Legend":
        """Whole numbers are their own codes. Other names are numbered from 1, in order."""
        ordered = sorted(names, key=lambda name: (counting_order(name.casefold()), name))
        if len(ordered) > MOST_CLASSES:
            raise InputError(
                f"{source} has {len(ordered):,} values, over the limit of {MOST_CLASSES} classes. Name another column."
            )
        own = [_code(name) for name in ordered]
        numbered = None not in own and len(set(own)) == len(own)
        return cls((), (), ()).adding(ordered, own if numbered else range(1, len(own) + 1))

    def adding(self, names: Sequence[str], codes: Iterable[int | None] | None = None) -> "Legend":
        """With more classes. The earlier ones keep their codes and colours."""
        taken, colours = self.codes, self.colours
        for name, code in zip(names, map(_code, names) if codes is None else codes, strict=True):
            taken += (free_code(code, taken),)
            colours += (_colour(name, colours),)
        return Legend((*self.names, *names), taken, colours)

    def positions(self, names: Iterable[Any]) -> Array:
        places = {name: position for position, name in enumerate(self.names)}
        return np.array([places[name] for name in names], np.intp)

    @property
    def blank(self) -> int:
        """The code for no data."""
        return 0 if 0 not in self.codes else 255 if max(self.codes) < 255 else MOST_CODE + 1

    @property
    def rgba(self) -> Array:
        """By class, and last a clear one for no data."""
        return np.array([*([*bytes.fromhex(colour), 255] for colour in self.colours), [0, 0, 0, 0]], np.uint8)

    @property
    def tags(self) -> dict[str, str]:
        return {f"CLASS_{code}": name for code, name in zip(self.codes, self.names, strict=True)}

    def added_to(self, sidecar: bytes | None) -> bytes:
        """A GeoTIFF's .aux.xml file with the class names, which is where GDAL and a GIS look for them."""
        root, names = ElementTree.fromstring(sidecar or "<PAMDataset/>"), dict(zip(self.codes, self.names, strict=True))
        if (band := root.find("PAMRasterBand")) is None:
            band = ElementTree.SubElement(root, "PAMRasterBand", band="1")
        listing = ElementTree.SubElement(band, "CategoryNames")
        for code in range(max(names) + 1):
            ElementTree.SubElement(listing, "Category").text = names.get(code)
        ElementTree.indent(root)
        return ElementTree.tostring(root, encoding="unicode").encode()


def free_code(wanted: int | None, taken: Collection[int]) -> int:
    """The wanted one if it is free, or else the one after the highest, or else the lowest."""
    codes = chain([wanted, max(taken, default=0) + 1], range(1, MOST_CODE))
    return next(code for code in codes if code is not None and code <= MOST_CODE and code not in taken)


def stored_legend(raster: Any, codes: Array) -> Legend:
    """That of a raster with these codes, with any names and colours that it holds."""
    listed, tags, numbers = _class_names(raster), raster.tags(1), codes.tolist()
    names = [(listed.get(code) or tags.get(f"CLASS_{code}", "")).strip() or str(code) for code in numbers]
    keys = [typed_key(name) for name in names]
    names = [
        name if keys.count(key) == 1 else f"{name} {code}" for name, key, code in zip(names, keys, numbers, strict=True)
    ]
    legend = Legend((), (), ()).adding(names, numbers)
    with suppress(ValueError, KeyError):  # it has no colour table
        table = raster.colormap(1)
        return Legend(legend.names, legend.codes, tuple(bytes(table[code][:3]).hex() for code in numbers))
    return legend


def _class_names(raster: Any) -> dict[float, str | None]:
    """From GDAL's category names or its attribute table. Rasterio shows neither, but a copy as a VRT lists both."""
    with MemoryFile(ext=".vrt") as copy:
        rasterio.shutil.copy(raster, copy.name, driver="VRT")
        band = ElementTree.fromstring(copy.read().decode(errors="replace")).findall("VRTRasterBand")[0]
    names: dict[float, str | None] = dict(enumerate(node.text for node in band.iter("Category")))
    columns = [(name_key(each.findtext("Name", "")), each.findtext("Usage")) for each in band.iter("FieldDefn")]
    name = next((n for n, (key, use) in enumerate(columns) if use == "2" or re.fullmatch("class(names?)?", key)), None)
    value = next((n for n, (key, use) in enumerate(columns) if use == "5" or key == "value"), None)
    for number, row in enumerate(band.iter("Row")):
        with suppress(TypeError, ValueError):
            names[number if value is None else float(row[value].text or "")] = row[name].text  # type: ignore[index]
    return names


def _code(name: str) -> int | None:
    return int(name) if re.fullmatch(r"[0-9]{1,5}", name) and int(name) <= MOST_CODE else None


def _colour(name: str, taken: tuple[str, ...]) -> str:
    spaced = name.replace("_", " ")
    expected = [colour for words, colour in _EXPECTED.items() if re.search(rf"\b({words})\b", spaced, re.I)]
    rgb = colorsys.hsv_to_rgb(0.618 * len(taken) % 1, 0.6, 0.9 - len(taken) % 3 / 5)
    spare = bytes(round(255 * part) for part in rgb).hex()
    return next((colour for colour in (*expected, *_DISTINCT.split()) if colour not in taken), spare)
