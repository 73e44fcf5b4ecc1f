"""Scenes, text and images. The encoders are downloaded on first use."""

import textwrap
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy import ndimage

from races import peers
from races.bench import Bench, Race
from races.commands import outputs
from races.inputs import prose

FOREST, SENTENCES = "rasterio and a random forest", "sentence-transformers"
BANDS, COVERS, TOPICS = 10, 6, 8


def races(bench: Bench) -> Iterator[Race]:
    for side, warm in ((200, True), (round(2000 * bench.scale**0.5), False)):
        yield from mapping(bench, side, warm)
    for n_texts, length in ((150, 60), (bench.scaled(600), 240)):
        yield from reading(bench, n_texts, length)
    if find_spec("transformers"):
        yield from (seeing(bench, n_images) for n_images in (4, bench.scaled(32)))


def mapping(bench: Bench, side: int, warm: bool) -> Iterator[Race]:
    def map_() -> list[object]:
        return ["map", *scene(bench, side), "--out", "out"]

    size, theirs = f"{side:,} x {side:,} pixels", bench.script("map_scene", lambda: scene(bench, side))
    yield Race("`map`", size, bench.command(map_), FOREST, theirs, warm=warm)
    model = cache(lambda: outputs(bench, "map", *scene(bench, 200), "--out", "out") / "model.fieldwise")
    saved = cache(lambda: joblib.dump(peers.forest(*scene(bench, 200)), bench.folder / "forest.joblib")[0])
    ours = bench.command(lambda: ["predict", model(), scene(bench, side)[0], "--out", "map.tif"])
    theirs = bench.script("predict_scene", lambda: (saved(), scene(bench, side)[0]))
    yield Race("`predict`", size, ours, FOREST, theirs, warm=False)


def reading(bench: Bench, n_texts: int, length: int) -> Iterator[Race]:
    from fieldwise.features.encoders.sentences import MINILM

    def given() -> tuple[Path, Path]:
        return text_files(bench, n_texts, length)

    def texts() -> list[str]:
        return list(peers.read(given()[1])["text"][:150])

    size, more = f"texts of {length} letters", {"needs": "sentence_transformers"}
    ours = bench.command(lambda: ["run", *given(), "--label", "label", "--out", "out"])
    yield Race("`run`", f"{n_texts:,} {size}", ours, SENTENCES, bench.script("text", given), warm=False, **more)
    ours, theirs = (
        bench.call(lambda encoder, texts: encoder.encode(texts), lambda make=make: (make(), texts()))
        for make in (lambda: MINILM, cache(peers.sentence_encoder))
    )
    yield Race("Encoding alone", f"{min(n_texts, 150)} {size}", ours, SENTENCES, theirs, agree=alike, **more)


def alike(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return np.sum(ours * theirs, axis=1).min() > 0.98


def seeing(bench: Bench, n_images: int) -> Race:
    ours = bench.command(lambda: ["run", *image_folders(bench, n_images), "--out", "out"])
    theirs = bench.script("images", lambda: image_folders(bench, n_images))
    return Race("`run`", f"{n_images} images", ours, "transformers, the same model", theirs, warm=False)


@cache
def scene(bench: Bench, side: int) -> tuple[Path, Path]:
    """Patches of land cover whose spectra overlap, and 60 labelled pixels of each."""
    import rasterio

    rng = np.random.default_rng(bench.seed)
    spectra, coarse = 250 * rng.normal(size=(BANDS, COVERS)), rng.normal(size=(COVERS, *[side // 20 + 1] * 2))
    cover = np.argmax([ndimage.zoom(each.astype("f4"), 20, order=1)[:side, :side] for each in coarse], axis=0)
    bands = [(3000 + band[cover] + 250 * rng.standard_normal(cover.shape, "f4")).astype("uint16") for band in spectra]
    labels = np.zeros(cover.shape, "uint16")
    for code in range(COVERS):
        labels.flat[rng.choice(np.flatnonzero(cover == code), 60, replace=False)] = code + 1
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 5_000_000)}
    layout = {"dtype": "uint16", "tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    paths = bench.folder / f"scene-{side}.tif", bench.folder / f"labels-{side}.tif"
    for path, layers in zip(paths, (bands, [labels]), strict=True):
        with rasterio.open(path, "w", "GTiff", side, side, len(layers), **place, **layout) as file:
            file.write(np.array(layers))
    return paths


@cache
def text_files(bench: Bench, n_texts: int, length: int) -> tuple[Path, Path]:
    """Passages, labelled by their topics."""
    rng, longest = np.random.default_rng(bench.seed), sorted(prose(), key=lambda name: -len(prose()[name]))[:TOPICS]
    labels = np.resize(longest, 5 * TOPICS + n_texts)
    rests = (prose()[name][rng.integers(len(prose()[name]) - 2 * length) :] for name in labels)
    texts = [textwrap.shorten(rest[: 2 * length].partition(" ")[2], length, placeholder="") for rest in rests]
    table, name = pd.DataFrame({"text": texts, "label": labels}), bench.folder / f"texts-{length}"
    table[:-n_texts].to_csv(labelled := name.with_suffix(".labelled.csv"), index=False)
    table[["text"]][-n_texts:].to_csv(field := name.with_suffix(".csv"), index=False)
    return labelled, field


@cache
def image_folders(bench: Bench, n_images: int) -> tuple[Path, Path]:
    """Fine and coarse textures, four of each labelled."""
    from PIL import Image

    rng, root = np.random.default_rng(bench.seed), bench.folder / f"images-{n_images}"
    for number in range(8 + n_images):
        name, grain = [("fine", 60), ("coarse", 8)][number % 2]
        (folder := root / "labelled" / name if number < 8 else root / "field").mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(grain, grain, 3), dtype="uint8")).resize((640, 480)).save(
            folder / f"{number}.jpg"
        )
    return root / "labelled", root / "field"
