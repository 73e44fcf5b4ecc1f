"""Files of more than eight bits, files with odd tags, and recordings."""

import base64
import io
import re
import struct
import wave
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import rasterio
from numpy.testing import assert_array_equal
from PIL import Image, PngImagePlugin

import fieldwise
from fieldwise import FieldClassifier, InputError
from fieldwise.features.columns import Columns
from fieldwise.features.encoders.vision import DINO
from fieldwise.features.kinds.image import Image as ImageKind
from fieldwise.features.pixels import Unreadable, read_pixels

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
RGB = np.random.default_rng(0).integers(0, 256, (3, 32, 40), np.uint8)
GREY = RGB[:1]
TURNS = {2: np.fliplr, 3: lambda a: np.rot90(a, 2), 5: np.transpose, 6: lambda a: np.rot90(a, -1), 8: np.rot90}


def written(bands, driver="GTiff", **options):
    with rasterio.MemoryFile() as file:
        with file.open(driver, *bands.shape[:0:-1], len(bands), dtype=bands.dtype, **options) as raster:
            raster.write(bands)
        return file.read()


def saved(pixels, form, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def deep(bands, bits):
    return np.rint(bands * ((2**bits - 1) / 255)).astype(np.uint16)


def shown(picture, scales=()):
    return np.asarray(read_pixels(picture, 64, scales)).transpose(2, 0, 1)


def spots(levels, seed=0):
    """One camera's pictures, which differ in little but their brightness."""
    rng = np.random.default_rng(seed)
    return [written((level * rng.uniform(0.8, 1, (1, 8, 8))).astype(np.uint16)) for level in levels]


LAYOUTS = {
    "grey PNG": (GREY, lambda bits: written(deep(GREY, bits), "PNG")),
    "colour PNG": (RGB, lambda bits: written(deep(RGB, bits), "PNG")),
    "colour TIFF": (RGB, lambda bits: written(deep(RGB, bits), photometric="RGB", compress="lzw")),
    "three plain planes": (RGB, lambda bits: written(deep(RGB, bits), interleave="band", endianness="big")),
    "white is zero": (GREY, lambda bits: written(deep(255 - GREY, bits), photometric="MINISWHITE", endianness="big")),
    "CMYK": (RGB, lambda bits: written(deep(np.r_[255 - RGB, 0 * GREY], bits), photometric="CMYK")),
    "opaque alpha": (RGB, lambda bits: written(np.r_[deep(RGB, bits), deep(GREY | 255, 16)], "PNG")),
    "JPEG 2000": (RGB, lambda bits: written(deep(RGB, bits), "JP2OpenJPEG", reversible="yes", quality=100)),
    "PPM": (RGB, lambda bits: b"P6 40 32 65535\n" + np.moveaxis(deep(RGB, bits), 0, 2).astype(">u2").tobytes()),
    "fractions": (RGB, lambda bits: written(RGB / 255)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_a_deep_file_gives_the_pixels_of_its_eight_bit_twin(layout, bits):
    bands, write = LAYOUTS[layout]
    assert_array_equal(shown(write(bits), DINO.scaled_for([write(bits)]).scales), np.broadcast_to(bands, RGB.shape))


def test_no_data_and_hot_pixels_set_no_scale():
    hot, void = np.tile(deep(GREY, 12), (1, 4, 4)), GREY.astype(np.float32) / 255
    hot[0, 0, 0], void[0, :9], void[0, 9] = 65535, -9999, np.nan
    scales = DINO.scaled_for([written(hot), written(void, nodata=-9999), saved(GREY[0], "TIFF"), b"II*\0"]).scales
    assert scales == (("float", 0, 1), ("int", 0, 4095))
    assert shown(written(hot), scales)[0, 0, 0] == 255
    assert_array_equal(shown(written(void, nodata=-9999), scales)[0], np.where(void[0] >= 0, GREY[0], 0))
    with pytest.raises(Unreadable, match="its 6 bands are neither grey nor colour"):
        shown(written(deep(np.r_[RGB, RGB], 16)))


def test_one_scale_holds_for_a_model_and_its_file_and_the_cache_tells_scales_apart(seen):
    labels, field = ["dim", "bright"] * 4, spots([250, 4000] * 3, 1)
    FieldClassifier().fit(spots([250, 4000] * 4), labels).save("model")
    model = fieldwise.load("model")
    assert model.columns_.encoders["x0"].endswith("with 4,095 as white")
    assert [model.predict([each])[0] for each in field] == labels[:6]
    assert [round(pixels.max() / 8) for pixels in seen[-2:]] == [2, 31]
    Columns.learn(field[:1]).read(field[:1])
    assert seen[-1].max() > 240
    with pytest.warns(UserWarning, match="far brighter than the model's images, in which 4,095 is white"):
        assert model.decide(spots([60_000]))["reason"].tolist() == ["the image cannot be read"]


def test_the_field_shares_the_scale_and_so_do_the_report_s_thumbnails(seen, command):
    for folder, levels in {"labelled/dim": [60] * 3, "labelled/bright": [250] * 3, "field": [60, 1000] * 9}.items():
        Path(folder).mkdir(parents=True)
        for number, content in enumerate(spots(levels, len(folder))):
            Path(folder, f"{number}.tif").write_bytes(content)
    assert "with 1,023 as white" in command("run labelled field --out out").stdout
    found = re.findall(r'base64,(.*?)" alt="(\d+).tif"', Path("out/report.html").read_text())
    means = {(int(name) % 2, round(np.mean(Image.open(io.BytesIO(base64.b64decode(url)))) / 15)) for url, name in found}
    assert means == {(0, 1), (1, 15)}
    Path("field/1.tif").write_bytes(spots([1500])[0])
    assert "with 1,023 as white" in command("run labelled field --out next --after out").stdout


def test_a_model_of_release_0_2_sees_deep_files_as_it_did_and_shares_no_vector_of_them(seen):
    files = [written(deep(RGB, 12), "PNG"), spots([250])[0], saved(GREY[0], "PNG")]
    ImageKind(replace(DINO, legacy=True)).encode(files)
    assert sorted(pixels.max() < 16 for pixels in seen) == [False, False, True]
    ImageKind(DINO).encode(files)
    assert [pixels.max() > 100 for pixels in seen[3:]] == [True, True]


@pytest.mark.parametrize("orientation", TURNS)
@pytest.mark.parametrize("form", ["TIFF", "PNG"])
@pytest.mark.parametrize("levels", [GREY[0], deep(GREY, 16)[0]], ids=["8 bits", "16 bits"])
def test_a_turned_image_stands_upright_from_a_path_too(orientation, form, levels):
    (tags := Image.Exif())[274] = orientation
    (path := Path("turned")).write_bytes(saved(levels, form, exif=tags))
    assert_array_equal(shown(path)[0], TURNS[orientation](GREY[0]))


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP"])
def test_tags_of_an_unusual_type_or_no_tags_at_all_cost_no_picture(form):
    plain, start = shown(saved(GREY[0], form))[0], b"Exif\0\0MM\0*" + struct.pack(">IH", 8, 2)
    tags = struct.pack(">HHIHH", 274, 3, 1, 8, 0) + struct.pack(">HHI4sI", 283, 2, 4, b"300", 0)
    assert_array_equal(shown(saved(GREY[0], form, exif=start + tags))[0], np.rot90(plain))
    assert_array_equal(shown(saved(GREY[0], form, exif=b"Exif\0\0nothing of the kind"))[0], plain)


def test_a_png_s_large_or_damaged_extras_cost_no_picture():
    (comment := PngImagePlugin.PngInfo()).add_text("notes", "x" * 2**21, zip=True)
    (tags := Image.Exif())[274] = 3
    for extras in {"icc_profile": bytes(2**21)}, {"pnginfo": comment}, {"dpi": (72, 72)}:
        content = saved(GREY[0], "PNG", exif=tags, **extras).replace(b"pHYs\0", b"pHYs\1")
        assert_array_equal(shown(content)[0], np.rot90(GREY[0], 2))
    for content in saved(GREY[0], "PNG"), written(deep(RGB, 16), "PNG"), written(deep(RGB, 16)):
        with pytest.raises(Unreadable, match="cut short or damaged"):
            shown(content[: len(content) // 2])


def test_what_is_transparent_in_a_deep_file_is_white():
    levels, clear = deep(GREY, 16), GREY[0, 0, 0] == GREY
    for content in (
        written(np.r_[levels, deep(255 * ~clear, 16)], "PNG"),
        saved(levels[0], "PNG", transparency=int(levels[0, 0, 0])),
    ):
        assert_array_equal(shown(content)[:1], np.where(clear, 255, GREY))


def recording():
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(160))
    return file.getvalue()


def test_recordings_are_refused_as_what_they_are(command):
    names = [f"{label}/the {label} in the yard {take}.WAV" for label in ("cat", "dog") for take in "abcdef"]
    labels = [name[:3] for name in names]
    for file in map(Path("calls").joinpath, names):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(recording())
    Path("calls/cat/cover.png").write_bytes(saved(GREY[0], "PNG"))
    pd.DataFrame({"clip": names, "y": labels}).to_csv("calls.csv", index=False)
    pq.write_table(pa.table({"clip": [{"bytes": recording(), "path": None}] * 12, "y": labels}), "calls.parquet")
    for inputs in "calls calls", "calls.csv calls.csv --label y", "calls.parquet calls.parquet --label y":
        assert "audio, which is not read" in " ".join(command(f"run {inputs} --out out", code=2).stderr.split())
    for X in names, list(map(Path, names)), [recording()] * 12:
        with pytest.raises(InputError, match="audio, which is not read"):
            FieldClassifier().fit(X, labels)
    X = pd.DataFrame({"clip": names, "film": [f"{n}.mp4" for n in range(12)], "pitch": np.sqrt(range(12))})
    assert Columns.learn(X).left_out == {"clip": "audio, which is not read", "film": "video, which is not read"}
    X["format"] = [".mp3", ".wav"] * 6
    assert Columns.learn(X, kinds={"clip": "text"}).names == ("clip", "pitch", "format")
