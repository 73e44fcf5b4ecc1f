"""Redraw pictures in docs/figures, from the manual's own examples where it has them.

    python benchmarks/pictures.py [NAME ...] [--data DATA] [--fonts FONTS --text FILE]

With no NAME, it redraws all but the studies and those that need files. Pages are photographed with Chromium.
"""

import argparse
import doctest
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_breast_cancer

from fieldwise.signals import transmit
from fieldwise.studies import study_names

DOCS = Path(__file__).resolve().parents[1] / "docs"
WIDTH, MARGIN = 1060, 12
OFFLINE = ["--disable-background-networking", "--disable-component-update"]


def fieldwise(arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "fieldwise", *shlex.split(arguments)], check=True)


def photograph(report: Path, first: str, last: str) -> Path:
    """The part of a page from one element to another."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": WIDTH, "height": 800})
        page.goto(report.resolve().as_uri())
        top, bottom = (page.locator(each).bounding_box() for each in (first, last))
        y, height = top["y"] - MARGIN, bottom["y"] + bottom["height"] - top["y"] + 2 * MARGIN
        page.screenshot(path="page.png", full_page=True, clip={"x": 0, "y": y, "width": WIDTH, "height": height})
    return Path("page.png")


def report(_: argparse.Namespace) -> Path:
    fieldwise("demo")
    return photograph(Path("fieldwise-demo/report.html"), "header", "#changes .note >> nth=-2")


def label(_: argparse.Namespace) -> Path:
    """The demo after 40 answers, which are its field's own labels."""
    fieldwise("demo")
    truth = pd.read_csv("fieldwise-demo/field.csv", dtype=str)["digit"]
    command = [sys.executable, "-m", "fieldwise", "label", "fieldwise-demo", "--no-browser", "--target-accuracy", "0.9"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
            page = browser.new_page(viewport={"width": WIDTH, "height": 680})
            page.goto(server.stdout.readline().split()[-1])
            for done in range(1, 41):
                page.keyboard.press(truth[int(page.wait_for_selector("#item:has(h2)").get_attribute("data-row")) - 1])
                page.wait_for_selector(f"#forecast h2:has-text('after {done} answer')")
            page.wait_for_selector(".along:has-text('40 answers')")
            page.screenshot(path="page.png")
        finally:
            server.kill()
    return Path("page.png")


def batches(_: argparse.Namespace) -> Path:
    tutorial, names = (DOCS / "batches-tutorial.md").read_text(encoding="utf-8"), {}
    for language, block in re.findall(r"```(\w+)\n(.*?)\n```", tutorial, re.DOTALL):
        exec(block, names) if language == "python" else fieldwise(block.removeprefix("fieldwise"))
    return photograph(Path("mar/report.html"), "#batches", "#batches")


def history(_: argparse.Namespace) -> Path:
    tutorial = (DOCS / "outcomes-tutorial.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)\n```", tutorial, re.DOTALL)), {})
    return photograph(Path("month-6/history.html"), "header", "#batches")


def scene(_: argparse.Namespace) -> Path:
    *examples, _cleanup = doctest.DocTestParser().get_examples((DOCS / "maps.md").read_text(encoding="utf-8"))
    exec("".join(example.source for example in examples), names := {})
    with names["scratch"]:
        return photograph(names["folder"] / "pines/report.html", "header", "#map")


def plan(_: argparse.Namespace) -> Path:
    cells = load_breast_cancer(as_frame=True)
    rows = np.r_[np.flatnonzero(cells.target == 0)[::7][:30], np.flatnonzero(cells.target == 1)[::11][:30]]
    cells.data.iloc[rows, :2].assign(diagnosis=cells.target_names[cells.target[rows]]).to_csv("pilot.csv", index=False)
    fieldwise("plan pilot.csv --label diagnosis --target-error 0.1 --alarm malignant --max-false-alarms 0.1")
    return Path("plan.png")


def eye(_: argparse.Namespace) -> Path:
    sent = np.random.default_rng(0).integers(4, size=20_000)
    np.save("samples.npy", transmit(sent, 4, [0.15, 1, -0.3, 0.1], snr_db=35, random_state=0))
    fieldwise("equalize samples.npy --out symbols.csv --eye eye.png")
    return Path("eye.png")


def track(given: argparse.Namespace) -> Path:
    """The first batch of gas_drift is labelled. The others are shuffled, as their order gives labels away."""
    table = pd.read_parquet(given.data / "gas_drift.parquet").sample(frac=1, random_state=0)
    table = table.sort_values("domain", kind="stable")
    first = table.pop("domain") == "batch01"
    table[first].to_csv("labelled.csv", index=False)
    table[~first].to_csv("stream.csv", index=False)
    fieldwise("track labelled.csv stream.csv --label label --max-error 0.1 --out tracked")
    return Path("tracked/forecast.png")


def typefaces(given: argparse.Namespace) -> Path:
    options = (f"--option {shlex.quote(each)}" for each in (f"fonts={given.fonts}", f"text={given.text}", "noise=0.2"))
    return study("unseen-typefaces", *options)


def study(name: str, *options: str) -> Path:
    fieldwise(" ".join(["study", name, "--out .", *options]))
    return Path(f"{name}.png")


def main() -> None:
    plain = {each.__name__: each for each in (report, label, batches, history, plan, eye)} | {"map": scene}
    drawers = plain | {"track": track, "typefaces": typefaces}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", default=list(plain), help=f"{', '.join(drawers)}, or a study"
    )
    for option, picture in {"--data": "track", "--fonts": "typefaces", "--text": "typefaces"}.items():
        parser.add_argument(
            option, type=lambda path: Path(path).resolve(), required=picture in sys.argv, help=f"for {picture}"
        )
    given = parser.parse_args()
    if unknown := set(given.names) - {*drawers, *study_names()}:
        parser.error(f"there is no picture called {unknown.pop()}")
    for name in given.names:
        with TemporaryDirectory() as folder, chdir(folder):
            with Image.open(drawers[name](given) if name in drawers else study(name)) as picture:
                small = picture.convert("RGB").quantize(method=Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
            small.save(DOCS / "figures" / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main()
