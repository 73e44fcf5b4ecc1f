"""Read a page with no labels at all, by clustering its glyphs and deciphering the clusters.

The options are `fonts`, a folder whose first face is used; `text`, a file of English; and `noise`.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.settings import require_number
from fieldwise.errors import InputError
from fieldwise.signals import find_typefaces, print_glyphs, read_unlabelled
from fieldwise.studies import Comparison, Study
from fieldwise.studies._pages import letter_error, pages

_LINES, _LINE = 6, 52


def run(quick: bool = False, fonts: Path | None = None, text: Path | None = None, noise: float = 0.15) -> Study:
    require_number("noise", noise, 0, 1)
    faces = find_typefaces(fonts)
    if not faces:
        raise InputError(f"{fonts} holds no .ttf or .otf font with the letters a to z.")
    table = []
    for length in (500,) if quick else (500, 1000, 2000):
        [true] = pages(text, 1, length)
        page = print_glyphs(faces[0], true, noise, random_state=0)
        reading = read_unlabelled(page, restarts=2 if quick else 16)
        error = round(letter_error(reading.text, true), 4)
        table.append(Comparison(f"letters wrong on a page of {length} characters", None, error, str(faces[0])))
    return Study(_figure(page, reading.text, true), table)


def _figure(page: Array, read: str, true: str) -> Figure:
    figure = Figure(figsize=(8.4, 3.2), layout="constrained")
    axes = figure.subplots()
    _, height, width = page.shape
    lines = np.pad(page[: _LINES * _LINE], ((0, 0), (0, height), (0, 0))).reshape(_LINES, _LINE, 2 * height, width)
    axes.imshow(np.block([list(line) for line in lines]), cmap="gray_r")
    for place, letter in enumerate(read[: _LINES * _LINE]):
        line, column = divmod(place, _LINE)
        colour = "tab:blue" if letter == true[place] else "tab:red"
        axes.text((column + 0.5) * width, (2 * line + 1.6) * height, letter, color=colour, ha="center", size=10)
    axes.set_axis_off()
    axes.set_title(f"The start of a page of {len(page):,} glyphs, and what was read below each (errors in red)")
    return figure
