"""Find typefaces, and print noisy glyphs in them as a scanner would see them."""

import os
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.ft2font import FT2Font, LoadFlags
from scipy import ndimage

from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.signals.language import LATIN

HEIGHT, WIDTH = 20, 16
_X_HEIGHT, _BASELINE = 8, 15  # in pixels; the baseline is counted from the top
_FINE = 4  # outlines are drawn this many times finer than they are scanned
_PLAIN_STYLES = {"regular": -5, "book": -4, "roman": -3, "normal": -2, "medium": -1}


@dataclass(frozen=True)
class Typeface:
    """One font file that has the letters a to z."""

    path: Path
    family: str
    style: str

    @property
    def clan(self) -> str:
        """What related families share, such as DejaVu Sans and DejaVu Serif. Hold these out together."""
        return self.family.split()[0].casefold()

    def __str__(self) -> str:
        return f"{self.family} {self.style}"


def find_typefaces(folder: str | os.PathLike[str] | None = None, *, every_style: bool = False) -> list[Typeface]:
    """The TrueType and OpenType faces in and below `folder`, by default Matplotlib's own: the plainest of each family.

    Files that cannot be read, and fonts of symbols or other scripts, are passed over.

    >>> str(find_typefaces()[0])
    'DejaVu Sans Book'
    """
    root = Path(matplotlib.get_data_path(), "fonts", "ttf") if folder is None else Path(folder)
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Name one that holds .ttf or .otf files.")
    files = (path for path in sorted(root.rglob("*")) if path.suffix.casefold() in (".ttf", ".otf", ".ttc"))
    faces = sorted(
        filter(None, map(_latin_face, files)),
        key=lambda face: (face.family, _PLAIN_STYLES.get(face.style.casefold(), len(face.style)), face.style),
    )
    chosen: dict[str, Typeface] = {}
    for face in faces:
        chosen.setdefault(str(face) if every_style else face.family, face)
    return list(chosen.values())


def print_glyphs(
    face: Typeface, text: str, noise: float = 0.15, random_state: int | np.random.Generator | None = None
) -> Array:
    """A black-and-white picture, 20 pixels by 16, of each character of `text`, which holds a to z and spaces.

    The face is scaled to a standard x-height. Each glyph is shifted, stretched and slanted a little, blurred, given
    noise whose standard deviation is `noise` times full ink, and cut at its own threshold. A space is blank.

    >>> page = print_glyphs(find_typefaces()[0], "to be", random_state=0)
    >>> page.shape, page.any(axis=(1, 2)).tolist()
    ((5, 20, 16), [True, True, False, True, True])
    """
    if unknown := set(text) - set(LATIN + " "):
        raise InputError(f"Only a to z and the space can be printed, not {min(unknown)!r}.")
    rng = np.random.default_rng(random_state)
    codes = np.array([LATIN.find(letter) for letter in text], dtype=np.intp)

    def vary(spread: float) -> Array:
        return rng.normal(0, spread, (len(codes), 1, 1))

    rows, columns = np.ogrid[-_BASELINE : HEIGHT - _BASELINE, -WIDTH // 2 : WIDTH // 2]
    down = (rows + 0.5) * (1 + vary(0.03)) + vary(0.3) + _BASELINE
    across = (columns + 0.5) * (1 + vary(0.03)) + rows * vary(0.02) + vary(0.3) + WIDTH // 2
    ink = _outlines(face.path)[
        codes[:, None, None],
        np.clip(down * _FINE, 0, HEIGHT * _FINE - 1).astype(np.intp),
        np.clip(across * _FINE, 0, WIDTH * _FINE - 1).astype(np.intp),
    ]
    return (ink + rng.normal(0, noise, ink.shape) > 0.45 + vary(0.04)) & (codes >= 0)[:, None, None]


def _latin_face(path: Path) -> Typeface | None:
    try:
        font = FT2Font(str(path))
        for letter in LATIN:
            index = font.get_char_index(ord(letter))
            # Symbol fonts put other shapes at the letters' codes, but their glyphs keep their own names.
            if not index or not re.fullmatch(rf"{letter}(\..*)?|(uni|glyph|cid).*", font.get_glyph_name(index)):
                return None
            _draw(font, letter, 8)
    except (OSError, RuntimeError, ValueError):
        return None
    return Typeface(path, font.family_name.strip() or path.stem, font.style_name)


def _draw(font: FT2Font, letter: str, size: float) -> tuple[Array, float]:
    """A letter's ink at `size` pixels to the em, and how far its top stands above the baseline."""
    font.clear()
    font.set_size(size, 72)
    font.set_text(letter, 0, flags=LoadFlags.NO_HINTING)
    font.draw_glyphs_to_bitmap(antialiased=True)
    ink = font.get_image() / 255
    rows = np.flatnonzero(ink.any(axis=1))
    if not len(rows):
        raise ValueError(f"{letter} has no ink")
    return ink[rows[0] : rows[-1] + 1], font.load_char(ord(letter), flags=LoadFlags.NO_HINTING).horiBearingY / 64


@lru_cache(maxsize=256)
def _outlines(path: Path) -> Array:
    """The 26 letters, finely drawn on their baseline, centred and blurred, with the strongest ink at 1."""
    font = FT2Font(str(path))
    size = 100 * _X_HEIGHT * _FINE / len(_draw(font, "x", 100)[0])
    drawn = np.zeros((len(LATIN), HEIGHT * _FINE, WIDTH * _FINE), np.float32)
    for code, letter in enumerate(LATIN):
        ink, top = _draw(font, letter, size)
        centre = np.average(np.arange(ink.shape[1]), weights=ink.sum(axis=0))
        corner = round(top) - _BASELINE * _FINE, round(centre) - WIDTH * _FINE // 2
        ndimage.affine_transform(ink, np.ones(2), corner, drawn.shape[1:], drawn[code], order=0)
    blurred = ndimage.gaussian_filter(drawn, (0, 0.5 * _FINE, 0.5 * _FINE))
    return blurred / np.median(blurred.max(axis=(1, 2)))
