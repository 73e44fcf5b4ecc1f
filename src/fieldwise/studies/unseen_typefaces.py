"""Nagy and Shelton's self-correction: read a page in a typeface that the classifier never saw.

The options are `fonts`, a folder (Matplotlib's own fonts by default); `text`, a file of English; and `noise`.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.settings import require_number
from fieldwise.errors import InputError
from fieldwise.signals import FontReader, Typeface, find_typefaces, print_glyphs
from fieldwise.studies import Comparison, Study
from fieldwise.studies._pages import letter_error, pages
from fieldwise.studies._trials import run_trials

WAYS = ("frozen", "frozen, in context", "self-corrected", "self-corrected, in context")
PAIRS = ((3, 0), (2, 0), (3, 1))
_FOLDS = 5
_MANY_FAMILIES = 20  # with fewer, bold and italic count as faces too


def run(quick: bool = False, fonts: Path | None = None, text: Path | None = None, noise: float = 0.2) -> Study:
    require_number("noise", noise, 0, 1)
    faces = find_typefaces(fonts)
    if len(faces) < _MANY_FAMILIES and not quick:
        faces = find_typefaces(fonts, every_style=True)
    errors = measure(faces, pages(text, len(faces), 400 if quick else 2000), noise, most=2 if quick else None)
    medians = np.median(errors, axis=0)
    table = [Comparison("typefaces read", None, len(errors), "each by a reader that saw none of its family")]
    table += [Comparison(f"median error, {way}", None, round(medians[i], 4)) for i, way in enumerate(WAYS)]
    for after, before in PAIRS:
        worse = round(float(np.mean(errors[:, after] > errors[:, before])), 4)
        table.append(Comparison(f"share of faces worse, {WAYS[after]}", None, worse, f"than {WAYS[before]}"))
    return Study(_figure(errors, noise), table)


def measure(faces: list[Typeface], texts: list[str], noise: float, most: int | None = None) -> Array:
    """Each face's error in each of the `WAYS`, with related families held out together."""
    clans = sorted({face.clan for face in faces})
    if len(clans) < 3:
        raise InputError(f"The study takes Latin fonts of three or more unrelated families, but found {len(clans)}.")
    folds = np.array([clans.index(face.clan) % _FOLDS for face in faces])

    def read(reader: FontReader, i: int) -> list[float]:
        page = print_glyphs(faces[i], texts[i], noise, random_state=1 + i)
        readings = reader.read(page, adapt=False), reader.read(page)
        return [letter_error(found, texts[i]) for each in readings for found in (each.by_shape, each.text)]

    held_out, quick = np.unique(folds)[: 1 if most else None], bool(most)
    seen = [([faces[i] for i in np.flatnonzero(folds != fold)], noise) for fold in held_out]
    readers = zip(held_out, run_trials(_trained, seen, quick), strict=True)
    unseen = [(reader, i) for fold, reader in readers for i in np.flatnonzero(folds == fold)[:most]]
    return np.array(run_trials(read, unseen, quick))


def _trained(faces: list[Typeface], noise: float) -> FontReader:
    return FontReader().fit_typefaces(faces, noise)


def _figure(errors: Array, noise: float) -> Figure:
    figure = Figure(figsize=(8.4, 4.5), layout="constrained")
    titles = ("Each glyph on its own", "With the letters around it")
    for before, (axes, title) in enumerate(zip(figure.subplots(1, 2), titles, strict=True)):
        axes.plot([0, 1], [0, 1], color="0.3", linewidth=1, label="no change")
        halved = np.geomspace(1e-4, 1)
        axes.plot(halved, halved / 2, color="0.3", linewidth=1, linestyle=":", label="halved")
        axes.scatter(errors[:, before], errors[:, before + 2], s=14, alpha=0.7, clip_on=False, label="a typeface")
        axes.set_xscale("symlog", linthresh=0.002, linscale=0.4)
        axes.set_yscale("symlog", linthresh=0.002, linscale=0.4)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_ticks([0, 0.01, 0.1, 1])
            axis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.set(title=title, xlabel="letters wrong, frozen", ylabel="self-corrected", xlim=(0, 1), ylim=(0, 1))
    figure.axes[0].legend(frameon=False, loc="upper left")
    figure.suptitle(f"Pages in unseen typefaces, at noise {noise:g}")
    return figure
