"""What a scene's bands are called, which of them are quality bands, and which are another scene's."""

import re
from collections.abc import Sequence

from fieldwise.errors import InputError
from fieldwise.tables.names import listed, name_key

_QUALITY = (  # and other layers that come with Landsat, Sentinel-2, HLS and Planet products, and measure no ground
    r"b?qa\d*|qa (pixel|radsat|aerosol)|sr aerosol|atmos opacity|st (atran|cdist|drad|emis|emsd|trad|urad)|[sv][az]a"
    r"|scl|aot|wvp|tci|pvi|msk .*|fmask|datamask|udm2?( clip)?"
)
_SENSORS = [  # Sentinel-2, Landsat 8 and 9, and Landsat 4 to 7, by STAC's common names
    dict(zip(names.split(), numbers.split(), strict=True))
    for names, numbers in [
        (
            "coastal blue green red rededge1 rededge2 rededge3 nir nir08 nir09 cirrus swir1 swir16 swir2 swir22",
            "b1 b2 b3 b4 b5 b6 b7 b8 b8a b9 b10 b11 b11 b12 b12",
        ),
        ("coastal blue green red nir nir08 swir1 swir16 swir2 swir22 lwir11", "b1 b2 b3 b4 b5 b5 b6 b6 b7 b7 b10"),
        ("blue green red nir nir08 swir1 swir16 lwir swir2 swir22", "b1 b2 b3 b4 b4 b5 b5 b6 b7 b7"),
    ]
]


def words(name: str) -> list[str]:
    """Without a resolution, such as 10m."""
    return [word for word in re.split(r"[\W_]+", name) if not re.fullmatch(r"\d+m", word)]


def ends_in(name: str, pattern: str = _QUALITY) -> bool:
    """By default, whether it is the name of a quality band."""
    return bool(re.search(rf"\b({pattern})$", " ".join(words(name)), re.I))


def numbered(count: int) -> tuple[str, ...]:
    return tuple(f"band {number + 1}" for number in range(count))


def band_key(name: str) -> str:
    """What B04, b4 and B_4 share."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", name_key(name))


def short_key(name: str) -> str:
    """The band's number or common name alone, if it has one among other words.

    >>> short_key("SR_B04"), short_key("2021 Red"), short_key("red edge 1")
    ('b4', 'red', 'rededge1')
    """
    keys = [band_key(name), *map(band_key, reversed(words(name)))]
    return next((key for key in keys if re.fullmatch(r"b\d+a?", key) or key in _SENSORS[0]), keys[0])


def match_bands(names: Sequence[str], measured: list[int], wanted: Sequence[str]) -> list[int] | None:
    """The position of each wanted band, by name. Of the `measured` ones, none that is a spectral band may be left."""
    spectral = {n for n in measured if re.fullmatch(r"b(and)?\d+a?", key := short_key(names[n])) or key in _SENSORS[0]}
    both = names, wanted
    spellings = [[list(map(band_key, each)) for each in both]] + [
        [[sensor.get(key, key) for key in map(short_key, each)] for each in both] for sensor in ({}, *_SENSORS)
    ]
    for ours, theirs in spellings:
        order = [ours.index(key) for key in theirs if ours.count(key) == 1]
        if len(set(order)) == len(wanted) and spectral <= set(order):
            return order
    return None


def in_order(names: Sequence[str], measured: list[int], wanted: Sequence[str], scene: str, source: str) -> list[int]:
    """Bands go by position if they are as many, and share no name."""
    ours, theirs = ({short_key(name): name for name in each} for each in ([names[n] for n in measured], wanted))
    shared = tuple(wanted) != numbered(len(wanted)) and set(map(band_key, names)) & set(map(band_key, wanted))
    for order in measured, list(range(len(names))):
        if len(order) == len(wanted) and not shared:
            return order
    lacks, adds = ([one[key] for key in one if key not in other] for one, other in ((theirs, ours), (ours, theirs)))
    parts = [f"{verb} {listed(each)}" for verb, each in (("lacks", lacks), ("adds", adds)) if each and shared]
    which = f": it {' and '.join(parts)}" if parts else ""
    raise InputError(f"{scene} has {len(measured)} bands and {source} has {len(wanted)}{which}. Give the same bands.")
