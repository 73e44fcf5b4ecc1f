"""Who the server lets in, and how the command ends."""

import json
import signal
import socket
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import pytest
from typer.testing import CliRunner

from fieldwise.cli import app


def ask(address, path="", body=None, **headers):
    site = urlsplit(address)
    connection = HTTPConnection(site.netloc)
    connection.request("GET" if body is None else "POST", path if path[:1] == "/" else site.path + path, body, headers)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal, and uses a shell script as the browser")
def test_only_the_printed_address_is_served_and_only_to_its_own_page(truth, server):
    Path("browser").write_text('#!/bin/sh\necho "$1" > opened.new && mv opened.new opened\n')
    Path("browser").chmod(0o755)
    address = (process := server("out", BROWSER=str(Path("browser").absolute()))).address
    page, row = ask(address), json.loads(ask(address, "state").text)["row"]
    answer, own = json.dumps({"row": row, "label": "oats"}), f"http://{urlsplit(address).netloc}"
    assert page.status == 200 and "default-src 'none'" in page.getheader("content-security-policy")

    for path in "/", "/state", "/page.js", f"/{'x' * 24}/state", urlsplit(address).path[:-2] + "/state":
        assert ask(address, path).status == 403
    for headers in {"Host": "example.com"}, {"Host": "127.0.0.1.example.com"}, {"Origin": "http://example.com"}:
        assert ask(address, "state", **headers).status == ask(address, "answer", answer, **headers).status == 403
    for origin in "null", "http://127.0.0.1:1":
        assert ask(address, "answer", answer, Origin=origin).status == 403
    for path in "report.html", "../field.csv", "%2e%2e/field.csv", "page.html", "list/finish/0", "item/-1":
        assert ask(address, path).status == 404
    assert ask(address, "answer").status == 405 and ask(address, "item/9999").status == 409
    for body in "", "[]", '{"row": "1"}', json.dumps({"row": row, "label": 3}):
        assert ask(address, "answer", body).status == 400
    assert ask(address, "target", '{"target": NaN}').status == 409
    assert not Path("out/kept_answers.csv").exists()

    while not Path("opened").exists():
        time.sleep(0.01)
    once = Path("opened").read_text().strip()
    assert once != address and urljoin(once, ask(once).getheader("location")) == address and ask(once).status == 403

    assert json.loads(ask(address, "answer", answer, Origin=own).text)["answers"] == 1
    process.send_signal(signal.SIGINT)
    assert "The answers are kept (1). To go on, or to finish: fieldwise label out" in process.stdout.read()
    assert process.wait() == 0


def test_a_port_that_is_taken_is_refused_before_any_work(truth):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = CliRunner().invoke(app, ["label", "out", "--port", str(taken.getsockname()[1])])
    assert result.exit_code == 2 and "Choose another --port" in result.output
