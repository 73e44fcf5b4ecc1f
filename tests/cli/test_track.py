"""`track` on small streams: the outputs, resuming, corrections, and a process that is killed."""

import csv
import signal
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from fieldwise.cli import app
from fieldwise.field.tracker import Tracker
from fieldwise.jobs.track.stream import STATE, TrackedStream
from fieldwise.tables import csv_text

CLASSES = np.array(["01", "=1+1", "öwl"])
TRACK = "track labelled.csv {} --label Kind --id tag --max-error 0.03 --out {}"


def animals(n, seed, drift):
    rng = np.random.default_rng(seed)
    codes = rng.integers(3, size=n)
    values = (3 * np.eye(3)[codes] + rng.normal(size=(n, 3)) + np.linspace(0, 1, n)[:, None] * drift).round(3)
    columns = {"tag": [f"{number:04}" for number in range(n)], "kind": CLASSES[codes]}
    return columns | dict(zip("abc", values.T, strict=True)) | {"soil": rng.choice(["clay", "sand"], n)}


STREAM = animals(600, 1, [4, -3, 0])
HEADER, *LINES = csv_text(STREAM).splitlines(keepends=True)


def write(name, lines):
    Path(name).write_text("".join(lines), encoding="utf-8")


def rows(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))


def track(stream="stream.csv", more="", out="out", code=0, stdin=None):
    result = CliRunner().invoke(app, f"{TRACK.format(stream, out)} {more}".split(), input=stdin, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, request):
    """Work in a folder with the two files. Drawing is slow, so it is done only where it is looked at."""
    monkeypatch.chdir(tmp_path)
    write("labelled.csv", csv_text(animals(60, 0, 0)))
    write("stream.csv", [HEADER, *LINES])
    if "picture" not in request.node.name:
        blank = type("Blank", (), {"savefig": lambda self, path, dpi: path.touch()})
        monkeypatch.setattr("fieldwise.report.track_picture.track_figure", lambda tracker: blank())


@cache
def unbroken():
    """The decisions on the whole stream in one go."""
    write("whole.csv", [HEADER, *LINES])
    track("whole.csv", out="whole")
    return rows("whole/decisions.csv")


def assert_as_if_unbroken():
    found, expected = rows("out/decisions.csv"), [dict(row) for row in unbroken()]
    confidences = [[float(row.pop("confidence")) for row in each] for each in (found, expected)]
    assert found == expected
    assert confidences[0] == pytest.approx(confidences[1], abs=2e-4)


def test_the_outputs_and_the_picture():
    result = track(more="--echo")
    decided = rows("out/decisions.csv")
    assert result.stdout == Path("out/decisions.csv").read_text(encoding="utf-8-sig")
    assert [row["tag"] for row in decided] == STREAM["tag"]
    assert {row["decision"] for row in decided} == {"01", "'=1+1", "öwl"}
    right = np.mean([row["decision"].lstrip("'") for row in decided] == STREAM["kind"])
    assert right > 0.85
    assert f"Accuracy {right:.1%}, by 600 labels" in result.stderr
    assert [row["tag"] for row in rows("out/second_look.csv")] == [r["tag"] for r in decided if r["rejected"] == "true"]
    assert [row["row"] for row in rows("out/forecast.csv")] == [str(row) for row in range(50, 601, 50)]
    assert Path("out/forecast.png").read_bytes().startswith(b"\x89PNG")


def test_labels_in_the_stream_are_not_learned_from():
    write("bare.csv", csv_text({name: cells for name, cells in STREAM.items() if name != "kind"}))
    track("bare.csv")
    assert_as_if_unbroken()


def test_a_file_that_has_grown_is_carried_on():
    write("growing.csv", [HEADER, *LINES[:7]])
    track("growing.csv")
    track("growing.csv")
    track("-", stdin="".join([HEADER, *LINES]))
    assert_as_if_unbroken()


def test_new_rows_must_be_called_new_and_are_decided_once():
    for name, lines in [("monday", LINES[:230]), ("tuesday", LINES[230:410])]:
        write(name, [HEADER, *lines])
    track("monday")
    assert "--new-rows" in track("tuesday", code=2).stderr
    track("tuesday", "--new-rows")
    track("tuesday", "--new-rows")
    track("-", "--new-rows", stdin="".join([HEADER, *LINES[410:]]))
    assert_as_if_unbroken()


@pytest.mark.parametrize("torn", ["decisions.csv", ".fieldwise-journal"])
def test_a_write_that_was_cut_short_is_mended(torn, monkeypatch):
    write("start.csv", [HEADER, *LINES[:130]])
    track("start.csv")
    length = Path("out/decisions.csv").stat().st_size
    with monkeypatch.context() as patch:
        patch.setattr(TrackedStream, "publish", lambda self, stage: sys.exit(9))
        track(code=9)
    Path("out", torn).write_bytes(Path("out", torn).read_bytes()[:-333])
    if torn != "decisions.csv":
        Path("out/decisions.csv").write_bytes(Path("out/decisions.csv").read_bytes()[:length])
    track()
    assert_as_if_unbroken()


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL and file locks")
def test_a_killed_process_loses_no_row_that_it_took_from_a_pipe():
    command = [sys.executable, "-m", "fieldwise", *TRACK.format("-", "out").split(), "--echo"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            for lines in [[HEADER, *LINES[:1]], LINES[1:2], LINES[2:170], LINES[170:333]]:
                process.stdin.write("".join(lines))
                process.stdin.flush()
                echoed = [process.stdout.readline() for _ in lines]
            assert echoed[-1].startswith("0332,")
            assert "Another fieldwise command" in track(code=2).stderr
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
    track("-", "--new-rows", stdin="".join([HEADER, *LINES[333:]]))
    assert_as_if_unbroken()


def test_a_silent_pipe_is_a_time_for_answers_and_a_second_look(monkeypatch):
    def blocks(source):
        if str(source) != "-":
            yield Path(source).read_bytes()
            return
        yield "".join([HEADER, *LINES[:200]]).encode()
        for lines, awaited in [(["tag,kind\n"], 0), (["tag,kind\n", "0007,öwl\n"], 1)]:
            write("answers.csv", lines)
            deadline = time.monotonic() + 60
            while not Path("out/second_look.csv").exists() or len(Tracker.load(state).note_["taught"]) < awaited:
                assert time.monotonic() < deadline
                time.sleep(0.05)

    state = Path("out", STATE)
    write("answers.csv", "tag,kind\n")
    monkeypatch.setattr("fieldwise.tables.text._byte_blocks", blocks)
    monkeypatch.setattr("fieldwise.jobs.track.job.POLL_SECONDS", 0.02)
    assert "Answers taken: 1" in track("-", "--answers answers.csv").stdout


def test_answers_name_a_row_or_carry_it():
    track()
    first, second = (row["tag"] for row in rows("out/second_look.csv")[:2])
    write("answers.csv", ["Tag;KIND\n", f"{first};ÖWL \n", "0001;n/a\n", "9999;1\n", "0002;\n"])
    result = track(more="--answers answers.csv")
    assert "line 3: 'n/a' may mean no label" in result.stderr
    assert "such as for '9999'" in result.stdout
    assert rows("out/second_look.csv")[0]["tag"] == second
    write("answers.csv", [line.partition(",")[2] for line in (HEADER, LINES[int(second)])])
    assert "Answers taken: 2" in track(more="--answers answers.csv").stdout
    assert second not in [row["tag"] for row in rows("out/second_look.csv")]
    assert_as_if_unbroken()


def test_a_correction_names_a_new_class_until_its_line_is_mended():
    odd = [f"{600 + n:04},yew,{-9 + n / 100},-9,9,clay\n" for n in range(20)]
    write("stream.csv", [HEADER, *LINES, *odd[:5]])
    write("answers.csv", "tag,kind\n0601,yew\n")
    assert "line 2: 'yew' is a new class" in track(more="--answers answers.csv").stderr
    write("stream.csv", [HEADER, *LINES, *odd[:15]])
    assert "yew 2%" in track(more="--answers answers.csv").stdout
    assert [(row["decision"], row["rejected"]) for row in rows("out/decisions.csv")[605:]] == [("yew", "false")] * 10
    write("answers.csv", "tag,kind\n0601,öwl\n")
    write("stream.csv", [HEADER, *LINES, *odd])
    track(more="--answers answers.csv")
    assert {row["decision"] for row in rows("out/decisions.csv")[615:]} == {"öwl"}


def test_a_bad_cell_stops_the_stream_and_mending_it_resumes():
    write("bad.csv", [HEADER, *LINES[:99], "0099,01,high,0,0,clay\n"])
    assert "line 101" in track("bad.csv", code=2).stderr
    track()
    assert_as_if_unbroken()


def test_row_priors_and_order():
    priors = {f"p_{name}": np.where(np.arange(600) % 2, np.nan, name == "01") for name in CLASSES}
    write("priors.csv", csv_text(STREAM | priors))
    track("priors.csv", "--row-priors p_ --ordered")
    decided = [row["decision"] for row in rows("out/decisions.csv")]
    assert (set(decided[::2]), len(set(decided[1::2]))) == ({"01"}, 3)
    assert "no column 'p_01'" in track(more="--row-priors p_", out="other", code=2).stderr


def test_nothing_in_a_folder_is_overwritten():
    Path("mine").mkdir()
    write("mine/decisions.csv", "precious")
    assert "no tracker" in track(out="mine", code=2).stderr
    track()
    before = Path("out/decisions.csv").read_bytes()
    assert "--seed" in track(more="--seed 1", code=2).stderr
    assert "is an input" in track(more="--answers out/second_look.csv", code=2).stderr
    assert Path("out/decisions.csv").read_bytes() == before
    Path("out/decisions.csv").write_bytes(before.replace(b",", b";"))
    assert "was changed" in track(code=2).stderr
    assert Path("mine/decisions.csv").read_text() == "precious"


def test_a_half_written_line_is_decided_once_it_is_whole():
    text = csv_text({name: STREAM[name] for name in ["tag", "soil", "kind", "a", "b", "c"]}).encode()
    line = next(number for number in range(40, 600) if STREAM["kind"][number] == "öwl")
    start = text.index(f"\n{line:04},".encode())
    end = text.index(b"\n", start + 1)
    for cut, decided in [(start + 3, 0), (text.index("ö".encode(), start) + 1, 0), (end - 3, 1), (end, 1)]:
        Path("log.csv").write_bytes(text[:cut])
        track("log.csv")
        assert len(rows("out/decisions.csv")) == line + decided
    Path("log.csv").write_bytes(text.rstrip())
    assert "Decided 600 rows" in track("log.csv").stdout
    assert not list(Path("out").glob("*edited*"))
    assert_as_if_unbroken()


def test_files_with_no_final_line_end_lose_no_row():
    for lines in [LINES[:230], LINES[230:231], LINES[230:231], LINES[231:232], LINES[232:]]:
        write("day.csv", "".join([HEADER, *lines]).rstrip())
        track("day.csv", "--new-rows")
    assert_as_if_unbroken()


def test_what_was_typed_into_a_stream_s_outputs_is_kept():
    write("start.csv", [HEADER, *LINES[:130]])
    track("start.csv")
    typed = {name: Path(f"out/{name}.csv").read_bytes() + b"seen\n" for name in ("decisions", "second_look")}
    for name, content in typed.items():
        Path(f"out/{name}.csv").write_bytes(content)
    track()
    assert {name: Path(f"out/{name}.edited-1.csv").read_bytes() for name in typed} == typed
    assert_as_if_unbroken()


def test_a_correction_reaches_its_own_row_and_twins_all_count(monkeypatch):
    write("stream.csv", csv_text(STREAM | {"tag": ["same"] * 2 + STREAM["tag"][2:]}))
    track()
    taught = []
    monkeypatch.setattr(Tracker, "teach", lambda self, X, y: taught.extend(zip(X["a"].to_pylist(), y, strict=True)))
    write("answers.csv", "tag,kind\nsame,01\n7,öwl\n")
    assert "2 rows have the tag 'same'" in track(more="--answers answers.csv").stderr
    carried = ["same,01,1,0,0,clay\n", "same,öwl,2,0,0,clay\n", "0009,01,3,0,0,clay\n"]
    write("answers.csv", [HEADER, *carried, ",01,4,0,0,clay\n", ",öwl,4,0,0,clay\n"])
    track(more="--answers answers.csv")
    assert taught == [(STREAM["a"][7], "öwl"), (1, "01"), (2, "öwl"), (3, "01"), (4, "01"), (4, "öwl")]


@pytest.mark.skipif(sys.platform == "win32", reason="needs permission bits")
def test_a_private_stream_has_private_outputs():
    Path("stream.csv").chmod(0o600)
    track()
    assert {path.stat().st_mode & 0o777 for path in Path("out").iterdir()} == {0o600}
