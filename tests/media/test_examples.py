"""The report's examples of each class."""

import base64
import io
import re
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image


def examples_in(folder):
    """For each class, the HTML of its typical, doubtful and unfamiliar rows."""
    classes = re.findall(r"(?s)<summary><bdi>(.*?)</bdi>(.*?)</details>", Path(folder, "report.html").read_text())
    return {name: parts.split("<h4>")[1:] for name, parts in classes}


def test_the_report_shows_texts_as_text_or_leaves_them_out(tickets, command):
    (texts, labels), field = tickets(15), tickets(45, 1)[0]
    field[:2] = "<script>alert(1)</script> zebra quagga okapi", "invoice password refund locked"
    pd.DataFrame({"ticket": texts, "topic": labels}).to_csv("labelled.csv", index=False)
    pd.DataFrame({"ticket": field}).to_csv("field.csv", index=False)
    command("run labelled.csv field.csv --label topic --out out")
    decided, shown = pd.read_csv("out/decisions.csv", index_col="row"), examples_in("out")
    assert list(shown) == ["billing", "login", "shipping"]
    for name, parts in shown.items():
        typical, doubtful, unfamiliar = ([int(row) for row in re.findall(r">row (\d+)<", part)] for part in parts)
        own = decided["confidence"][decided["decision"] == name]
        assert len({*typical, *doubtful, *unfamiliar} & set(own.index)) == 9
        assert own[doubtful].min() == own.min()
        assert own[typical].min() >= own.median()
        assert field[typical[0] - 1] in parts[0]
    assert "&lt;script&gt;alert(1)" in "".join(shown[decided["decision"][1]][1:])
    assert "<script" not in Path("out/report.html").read_text()

    command("run labelled.csv field.csv --label topic --out out --no-examples")
    assert not any(text in Path("out/report.html").read_text() for text in [*field, "zebra"])


def test_the_report_shows_thumbnails_without_their_tags(folders, seen, command):
    for file in Path("field").iterdir():
        exif = Image.Exif()
        exif[0x010E] = "taken at home"
        Image.open(file).resize((400, 300)).save(file, "JPEG", exif=exif, comment="taken at home")
    Path("field/broken.png").write_bytes(b"")
    command("run labelled field --out out")
    found = re.findall(r'src="data:image/jpeg;base64,(.*?)" alt="(.*?)"', "".join(examples_in("out")["red"]))
    assert [folders[name] for _, name in found] == ["red"] * 9
    content = base64.b64decode(found[0][0])
    assert Image.open(io.BytesIO(content)).size == (144, 108)
    assert b"taken at home" not in content


@pytest.mark.parametrize("noun", ["images", "texts"])
def test_the_report_and_terminal_speak_of_no_columns_and_have_no_empty_heading(noun, folders, tickets, seen, command):
    for file in Path("field").iterdir():
        Image.open(file).point(lambda level: level // 2 + 100).save(file)
    for name in [name for name, label in folders.items() if label == "red"][1:]:
        Path("field", name).unlink()
    pd.DataFrame(dict(zip(["ticket", "topic"], tickets(15), strict=True))).to_csv("labelled.csv", index=False)
    field = [f"{text} sent from my phone" for text in tickets(60, 1)[0]]
    pd.DataFrame({"ticket": [*field, "n/a"]}).to_csv("field.csv", index=False)
    inputs = {"images": "labelled field", "texts": "labelled.csv field.csv --label topic"}[noun]
    said, page = command(f"run {inputs} --out out").output, Path("out/report.html").read_text()
    assert f"by their {noun}" in said
    assert f"How much the {noun} differ" in page
    assert re.findall(r"(?i).{,60}column.{,60}", said + re.sub(r"(?s)<style>.*</style>|<.*?>", " ", page)) == []
    assert re.findall(r"</h\d>\s*(?:<ul>\s*</ul>\s*)?</(?:div|section)>", page) == []
