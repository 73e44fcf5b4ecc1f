"""A small job to label: in this process, through the command, or in Chromium."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fieldwise.jobs import Listener
from fieldwise.jobs.label import labelling
from fieldwise.jobs.label_options import LabelOptions
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.run import run

OFFLINE = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="session")
def _made(tmp_path_factory, crops):
    folder = tmp_path_factory.mktemp("crops")
    (labelled, labels), (field, truth) = crops(30), crops(150, 1, kinds=(0, 1, 2) * 8 + (3,))
    pd.DataFrame(labelled).round(3).assign(crop=labels).to_csv(folder / "labelled.csv", index=False)
    owners = {"plot": [f"p{number}" for number in range(150)], "owner": "private"}
    pd.DataFrame(field).round(3).assign(**owners).to_csv(folder / "field.csv", index=False)
    files = {"labelled": folder / "labelled.csv", "field": folder / "field.csv", "out": folder / "out"}
    run(RunOptions(**files, label="crop", id="plot", ignore=["owner"]), Listener())
    return folder, np.r_[[""], truth]


@pytest.fixture
def truth(_made, tmp_path, monkeypatch):
    """The working folder has labelled.csv, field.csv and their run in `out`. Gives the classes by row number."""
    monkeypatch.chdir(shutil.copytree(_made[0], tmp_path / "job"))
    monkeypatch.setattr("fieldwise.jobs.table.round.write_report", lambda path, findings: path.write_text("page"))
    return _made[1]


@pytest.fixture
def opened():
    """Opens a loop, and closes the one before it."""
    with ExitStack() as stack:

        def open_(source="out", **options):
            stack.close()
            return stack.enter_context(labelling(LabelOptions(source=Path(source), **options), Listener()))

        open_.close = stack.close
        yield open_


@pytest.fixture
def server():
    """Starts `fieldwise label`. The process has the `address` that it printed."""
    with ExitStack() as stack:

        def start(*arguments, **environment):
            command = [sys.executable, "-m", "fieldwise", "label", *map(str, arguments)]
            command += ["--no-browser"] * ("BROWSER" not in environment)
            process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | environment)
            stack.enter_context(process)
            stack.callback(process.kill)
            process.address = process.stdout.readline().removeprefix("Label at ").strip()
            assert process.address.startswith("http://127.0.0.1:")
            return process

        yield start


@pytest.fixture(scope="session")
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "Install Chromium, or name it in CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


class Tab:
    """The page, worked by keyboard."""

    def __init__(self, page):
        self.page = page

    def __call__(self, selector):
        return self.page.locator(selector)

    @property
    def row(self):
        return int(self.page.get_attribute("#item", "data-row"))

    def press(self, key, typed=""):
        """Wait for the next item. What is `typed` after the key ends with Enter."""
        row = self.row
        self.page.keyboard.press(key)
        if typed:
            self.page.keyboard.type(f"{typed}\n")
        self.page.wait_for_selector(f'#item:not([data-row="{row}"])', state="attached")
        return row

    def answer(self, name):
        """By its key, or else as a new class."""
        pairs = self("#classes kbd").evaluate_all("keys => keys.map((key) => [key.nextSibling.data, key.innerText])")
        keys = dict(pairs)
        return self.press(keys[name]) if name in keys else self.press("+", name)

    def activate(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.press("Enter")

    def finish(self):
        self.activate("Finish")
        return self("#summary pre").inner_text(timeout=120_000)


@pytest.fixture
def tab(chromium):
    """Opens an address. In the end, no page may have thrown an error or asked another site for anything."""
    faults, context = [], chromium.new_context()

    def open_(address):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith((address, "data:")) or faults.append(request.url))
        page.goto(address)
        page.wait_for_selector("#item h2")
        return Tab(page)

    yield open_
    context.close()
    assert faults == []
