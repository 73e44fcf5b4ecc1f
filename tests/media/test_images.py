"""Images as folders, paths and bytes, and files that are odd or broken."""

import io
import json
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from fieldwise import FieldClassifier, InputError
from fieldwise.features.columns import Columns
from fieldwise.features.pixels import Unreadable, quietly, read_pixels
from fieldwise.tables import read_table

GREY = (np.arange(48).reshape(6, 8) * 5 + 20).astype(np.uint8)
RUN = "run labelled field --out out --ask 3 --audit 3"


def saved(image, form="PNG", **options):
    image.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(Image.fromarray(np.rot90(GREY)), exif=exif)


def bomb(side):
    """The start of a PNG file that claims to be this large."""
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    return saved(Image.new("L", (1, 1)))[:12] + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"


def decided(file="out/decisions.csv"):
    return pd.read_csv(file, index_col=0)


@pytest.mark.parametrize(
    "content",
    [
        saved(Image.fromarray(GREY)),
        saved(Image.fromarray(GREY).convert("P"), "GIF"),
        saved(Image.fromarray(GREY.astype(np.uint16) * 257)),
        saved(Image.fromarray(np.rint(GREY * (4095 / 255)).astype(np.uint16)), "TIFF"),
        saved(Image.fromarray(GREY.astype(np.float32) / 255), "TIFF"),
        saved(Image.fromarray(np.dstack([0 * GREY] * 3 + [255 - GREY]))),
        saved(Image.fromarray(GREY).convert("CMYK"), "TIFF"),
        turned(),
    ],
    ids=["grey", "palette", "16 bits", "12 of 16 bits", "fractions", "alpha", "CMYK", "EXIF"],
)
def test_every_way_to_store_a_picture_gives_the_same_pixels(content):
    with quietly():
        assert_array_equal(read_pixels(content, 8), np.dstack([GREY] * 3))


@pytest.mark.parametrize(
    ("picture", "why"),
    [
        (bomb(12_000), "unpacks to over"),
        (bomb(50_000), "unpacks to over"),
        (saved(Image.linear_gradient("L"), "JPEG")[:-200], "cut short"),
        (saved(Image.fromarray(GREY), "EPS"), "no image of a format that is read"),
        (b"", "no image of a format"),
        (Path("absent.png"), "no such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_says_why(picture, why):
    with quietly(), pytest.raises(Unreadable, match=why):
        read_pixels(picture, 8)


def test_paths_and_bytes_give_the_same_values_and_are_encoded_once(pictures, seen, frame):
    contents, paths = pictures(6)[0], [Path(f"{number}.png") for number in range(6)]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    values = Columns.learn(paths).read(paths)
    for cells in contents, list(map(str, paths)), [{"bytes": content, "path": None} for content in contents]:
        assert_array_equal(Columns.learn(X := frame({"photo": cells})).read(X), values)
    assert len(seen) == 6
    paths[0].write_bytes(contents[1])
    assert_array_equal(Columns.learn(paths).read(paths)[0], values[1])


def test_a_broken_image_is_named_and_rejected_in_python(pictures, seen):
    (contents, labels), field = pictures(9), [*pictures(3, 1)[0], "absent.png"]
    with pytest.warns(UserWarning, match="cannot be read"):
        model = FieldClassifier().fit([*contents, contents[0][:60]], [*labels, "red"])
    assert len(model._model.training.rows) == 9
    with pytest.warns(UserWarning, match="absent.png cannot be read: there is no such file"):
        decisions = model.decide(field)
    assert decisions["decision"][:3].tolist() == labels[:3].tolist()
    assert decisions[3].tolist()[1:] == (0.0, True, "the image cannot be read")


def test_images_beside_other_columns_need_their_files_and_the_extra(pictures, monkeypatch):
    X = pd.DataFrame({"size": np.sqrt(range(12)), "photo": pictures(12)[0], "old": [f"{n}.jpg" for n in range(12)]})
    monkeypatch.setattr("fieldwise.features.kinds.image.find_spec", lambda module: None)
    left_out = Columns.learn(X, np.arange(12) % 3).left_out
    assert "fieldwise[images]" in left_out["photo"]
    assert "images that are not there" in left_out["old"]
    monkeypatch.setattr("fieldwise.features.kinds.image.find_spec", lambda module: True)
    assert Columns.learn(X, np.arange(12) % 3).names == ("size", "photo")


def test_folders_need_no_label_and_answers_follow_a_move(folders, seen, command):
    Path("field/broken.png").write_bytes(b"not yet uploaded")
    Path("field/huge.png").write_bytes(bomb(50_000))
    result = command(RUN)
    decisions, notes = decided(), json.loads(Path("out/summary.json").read_text())["notes"]
    assert decisions.index.name == "file"
    assert decisions["decision"][list(folders)].to_dict() == folders
    assert decisions["reason"][["broken.png", "huge.png"]].tolist() == ["the image cannot be read"] * 2
    assert result.stderr.count("broken.png cannot be read") == 1
    assert any("huge.png cannot be read: it unpacks" in note for note in notes)

    sheet = pd.read_csv("out/to_label.csv")
    assert set(sheet["file"][sheet["why"] == "asked"]) <= set(folders)
    sheet.assign(label=sheet["file"].map(folders).fillna("red")).to_csv("answers.csv", index=False)
    Path("field").rename("moved")
    assert "6 answers" in command(f"{RUN} --answers answers.csv".replace("field", "moved")).stdout
    command("predict out/model.fieldwise moved --out again.csv")
    command("track labelled moved --out stream")
    for file in "again.csv", "stream/decisions.csv":
        assert decided(file)["decision"][list(folders)].to_dict() == folders
        assert decided(file)["rejected"]["broken.png"]
    assert len(seen) == 9 + 36


def test_subfolders_of_the_field_score_it_only_if_they_are_classes(folders, seen, command):
    for name, label in folders.items():
        for folder in Path("sorted", label.upper()), Path("by_day", f"day {len(name)}"):
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(Path("field", name), folder)
    assert "100.0%  (the truth" in command("run labelled sorted --out one").stdout
    assert "the truth" not in command("run labelled by_day --out two").stdout


def test_a_folder_is_listed_as_people_see_it(folders):
    shutil.copy("field/0.png", "labelled/red/no suffix")
    shutil.copy("field/1.png", "labelled/10.PNG")
    for junk in "labelled/red/._2.png", "labelled/red/Thumbs.db", "labelled/notes.txt":
        Path(junk).write_bytes(b"junk")
    Path("labelled/red/circle").symlink_to("..")
    table = read_table("labelled")
    assert table.text("file").to_pylist()[:3] == ["10.PNG", "blue/0.png", "blue/3.png"]
    assert table.text("label").to_pylist() == [None, *["blue"] * 3, *["green"] * 3, *["red"] * 4]
    Path("empty").mkdir()
    with pytest.raises(InputError, match="no Parquet file and no image"):
        read_table("empty")


def test_a_file_names_images_from_its_own_folder_or_holds_them(folders, pictures, seen, command):
    files = sorted(Path("labelled").rglob("*.png"))
    rows = {"photo": [f"{file.parent.name}\\{file.name}" for file in files], "y": [file.parent.name for file in files]}
    pd.DataFrame(rows).to_csv("labelled/list.csv", index=False)
    contents, truth = pictures(12, 1)
    pq.write_table(pa.table({"photo": [{"bytes": each, "path": "x"} for each in [*contents, b"?"]]}), "field.parquet")
    result = command("run labelled/list.csv field.parquet --label y --out out")
    assert decided()["decision"][:12].tolist() == truth.tolist()
    assert "field.parquet, line 13: the image cannot be read" in result.stdout
    command("predict out/model.fieldwise field --out again.csv")
    assert decided("again.csv")["decision"].to_dict() == folders


def test_folders_that_cannot_serve_are_refused(folders, seen, command):
    assert "Put the labelled images in one for each class" in command("run field field --out out", code=2).stderr
    for file in [*Path("field").iterdir()]:
        file.write_bytes(b"")
    assert "No image in field can be read" in command(RUN, code=2).stderr
    for file in Path("labelled/red").iterdir():
        file.write_bytes(b"")
    assert "No image of the class 'red' can be read" in command(RUN, code=2).stderr


@pytest.mark.parametrize("sides", [(8, 8), (8, 9)])
def test_decoded_images_are_refused_with_the_remedy(sides):
    pictures = [Image.new("RGB", (side, side)) for side in sides]
    for X in pictures, list(map(np.asarray, pictures)), np.zeros((2, 8, 8)):
        with pytest.raises(InputError, match="as paths or as files' bytes"):
            FieldClassifier().fit(X, ["a", "b"])
