"""A small job to label: in this process, through the command, or in a browser."""

import json
import os
import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import uvicorn

from fieldwise.jobs import Listener
from fieldwise.jobs.label import labelling
from fieldwise.jobs.label_options import LabelOptions
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.run import run
from fieldwise.web import serve
from fieldwise.web.site import Site

OFFLINE = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(autouse=True)
def _quick(shared_fits):
    """Most of these tests learn from the same few rows."""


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
    """Starts `fieldwise label`. The process has the owner's `address`, and `links` by name for so many `people`."""
    with ExitStack() as stack:

        def start(*arguments, people=0, **environment):
            command = [sys.executable, "-m", "fieldwise", "label", *map(str, arguments)]
            command += ["--no-browser"] * ("BROWSER" not in environment)
            process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | environment)
            stack.enter_context(process)
            stack.callback(process.kill)
            process.address = process.stdout.readline().removeprefix("Label at ").strip()
            assert process.address.startswith(("http://127.0.0.1:", "https://"))
            process.links = dict(process.stdout.readline().split() for _ in range(people))
            return process

        yield start


@pytest.fixture
def served(opened, monkeypatch):
    """Serves a job from this process, which is sooner. Gives the loop, with the `links` by name."""
    servers, make = [], uvicorn.Server
    monkeypatch.setattr(uvicorn, "Server", lambda config: servers.append(make(config)) or servers[-1])
    with ExitStack() as stack:

        def start(source="out", site=None, **options):
            stack.close()
            site = site or Site()
            loop, links, listening = opened(source, **options), queue.Queue(), stack.enter_context(site.listen(0))
            (thread := threading.Thread(target=serve, args=[loop, site, listening, links.put, False])).start()
            loop.links, loop.port = links.get(timeout=60), listening.getsockname()[1]
            stack.callback(thread.join)
            stack.callback(setattr, servers[-1], "should_exit", True)
            return loop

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
        pairs = self("#classes kbd").evaluate_all(
            "keys => keys.map((key) => [key.nextSibling.textContent, key.innerText])"
        )
        keys = dict(pairs)
        return self.press(keys[name]) if name in keys else self.press("+", name)

    def activate(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.press("Enter")

    def finish(self):
        self.activate("Finish")
        self.activate("Write the results")
        return self("#summary pre").text_content(timeout=120_000)

    def click(self, selector, **options):
        """Not so soon after the last that it would be a double click."""
        self.page.wait_for_timeout(400)
        self(selector).click(**options)

    def settle(self):
        """Leave time for any answer that should not have been given to arrive."""
        self.page.wait_for_timeout(500)


@pytest.fixture
def tab(chromium):
    """Opens an address. In the end, no page may have thrown an error or asked another site for anything."""
    faults, pages = [], []

    def open_(address, **device):
        pages.append(page := chromium.new_page(**device))
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on(
            "request", lambda request: request.url.startswith((address, "data:", "blob:")) or faults.append(request.url)
        )
        page.goto(address)
        page.wait_for_selector("#item h2")
        return Tab(page)

    yield open_
    for page in pages:
        page.context.close()
    assert faults == []


class Firefox:
    """Firefox as it is installed, by its Marionette protocol. Playwright drives only a build of its own."""

    def __init__(self, port):
        self._stream = socket.create_connection(("127.0.0.1", port), 120).makefile("rwb")
        self._read()
        self.send("NewSession")
        self.send("SetTimeouts", implicit=60_000, script=60_000)

    def send(self, command, **arguments):
        message = json.dumps([0, 0, f"WebDriver:{command}", arguments]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._read()
        assert not error, error
        return result["value"] if isinstance(result, dict) and "value" in result else result

    def _read(self):
        return json.loads(self._stream.read(int(b"".join(iter(lambda: self._stream.read(1), b":")))))

    def find(self, selector):
        """It waits for the element."""
        return next(iter(self.send("FindElement", using="css selector", value=selector).values()))

    def text(self, selector):
        return self.send("GetElementText", id=self.find(selector))

    def click(self, selector):
        time.sleep(0.4)
        self.send("ElementClick", id=self.find(selector))

    @property
    def row(self):
        return int(self.send("GetElementAttribute", id=self.find("#item[data-row]"), name="data-row"))

    def type(self, keys):
        """Wait for the next item."""
        row, presses = self.row, [{"type": way, "value": key} for key in keys for way in ("keyDown", "keyUp")]
        self.send("PerformActions", actions=[{"type": "key", "id": "keys", "actions": presses}])
        self.find(f'#item:not([data-row="{row}"])')
        return row


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which(os.environ.get("FIREFOX", "firefox-esr"))
    assert program, "Install firefox-esr, or name another Firefox in FIREFOX."
    (profile := tmp_path / "firefox").mkdir()
    offline = {"marionette.port": 0, "network.dns.disabled": True, "network.connectivity-service.enabled": False}
    (profile / "user.js").write_text("".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in offline.items()))
    command, port = (
        [program, "--headless", "--marionette", "--no-remote", "--profile", profile],
        profile / "MarionetteActivePort",
    )
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=os.environ | {"HOME": str(profile)}
    ) as process:
        try:
            deadline = time.monotonic() + 120
            while not (port.exists() and port.read_text()):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            yield Firefox(int(port.read_text()))
        finally:
            process.terminate()
