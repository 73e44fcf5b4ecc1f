"""Who the server lets in, and how the command ends."""

import json
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import time
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import pandas as pd
import pytest
from typer.testing import CliRunner

from fieldwise.cli import app
from fieldwise.web.site import Site


def ask(address, path="", body=None, **headers):
    site = urlsplit(address)
    trusted = site.scheme == "https" and ssl.create_default_context(cafile="certificate.pem")
    connection = HTTPSConnection(site.netloc, context=trusted) if trusted else HTTPConnection(site.netloc)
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


def state(link):
    return json.loads(ask(link, "state").text)


def test_a_teams_links_and_answers_outlast_a_kill_and_a_link_can_be_revoked(truth, server):
    first, confirmed = server("out", "--team", "ann, Bob", "--team", "cy", people=3), []
    for name, link in [*first.links.items()] * 3:
        row = state(link)["row"]
        assert ask(link, "answer", json.dumps({"row": row, "label": "oats"})).status == 200
        confirmed.append((name, row))
    first.kill()
    first.wait()
    again = server("out", "--revoke", "CY", "--team", "bob", people=2)
    assert again.links == {name: first.links[name] for name in ("ann", "Bob")}
    assert ask(first.links["cy"], "state").status == ask(first.address, "state").status == 403
    kept = pd.read_csv("out/kept_answers.csv").set_index("row")["all answers"]
    assert all(f"{name}: oats" in kept[row] for name, row in confirmed) and kept.str.count(":").sum() == 9

    token, private = urlsplit(again.links["ann"]).path.strip("/").encode(), Path("out/.fieldwise-team.json")
    assert ask(again.address, "finish", "{}").status == 200 and again.wait() == 0
    assert [file for file in Path("out").iterdir() if token in file.read_bytes()] == [private]
    assert sys.platform == "win32" or private.stat().st_mode & 0o077 == 0


def test_only_the_owner_finishes_sets_the_target_and_changes_classes(truth, served):
    links = served(team=["ann", "bob"]).links
    ann, row = links["ann"], state(links["ann"])["row"]
    for path, body in {
        "finish": {},
        "target": {"target": 0.5},
        "class": {"old": "oats", "name": "rolled", "description": ""},
        "revoke": {"name": "bob"},
        "list/disputes/0": None,
        "list/suspects/0": None,
    }.items():
        assert "Only the owner" in ask(ann, path, None if body is None else json.dumps(body)).text
    assert "not one of the classes" in ask(ann, "answer", json.dumps({"row": row, "label": "x", "new": True})).text
    ask(ann, "answer", json.dumps({"row": row, "label": "oats", "settles": True}))
    assert json.loads(ask(links["owner"], f"item/{row}").text)["votes"] == [["ann", "oats"]]
    for path, body in (f"item/{row}", None), ("item/1?labelled", None), ("undo", json.dumps({"row": row})):
        assert ask(links["bob"], path, body).status == 409


@pytest.mark.skipif(not shutil.which("openssl"), reason="makes a certificate")
def test_another_host_is_served_over_tls(truth, served):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key.pem"
    subprocess.run([*make.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-out", "certificate.pem"], check=True)
    link = served(site=Site("127.0.0.1", Path("certificate.pem"), Path("key.pem"))).links["owner"]
    host = urlsplit(link).netloc
    assert link.startswith("https://127.0.0.1:") and ask(link, "state", Origin=f"https://{host}").status == 200
    assert ask(link, "state", Origin=f"http://{host}").status == ask(link, "/state").status == 403


def test_behind_a_proxy_the_links_and_the_origin_are_the_proxys(truth, served):
    loop = served(site=Site("127.0.0.1", proxy="https://Label.example:443/"), team=["ann"])
    assert loop.links["ann"].startswith("https://Label.example:443/")
    inner, own = f"http://127.0.0.1:{loop.port}{urlsplit(loop.links['ann']).path}", "https://label.example"
    assert ask(inner, "state", Host="label.example", Origin=own).status == ask(inner, "state", Origin=own).status == 200
    assert ask(inner, "state", Origin="https://other.example").status == 403


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--host 127.0.0.1", "in the clear"),
        ("--host 127.0.0.1 --proxy http://label.example", "--proxy needs an address"),
        ("--host 127.0.0.1 --certificate field.csv", "no certificate with its key"),
        ("--certificate nowhere.pem", "No such file"),
        ("--team ann,Owner", "has a link already"),
        ("--revoke ann", "no link to revoke"),
    ],
)
def test_what_cannot_be_served_is_refused(options, words, truth):
    result = CliRunner().invoke(app, ["label", "out", "--no-browser", *options.split()])
    assert result.exit_code == 2 and words in result.output
