"""One owner, outputs that change together, typed text that is kept, and no leaks."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import fieldwise
from fieldwise.errors import InputError
from fieldwise.jobs import Listener
from fieldwise.jobs.folder import claim
from fieldwise.jobs.options import PredictOptions
from fieldwise.jobs.predict import predict

NAMES = ["a.csv", "b.csv", "c.csv"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs permission bits")


def contents(path):
    return {file.name: file.read_text() for file in path.glob("[!.]*")}


def write_all(path, text, inputs=()):
    with claim(path, NAMES, inputs, Listener()) as folder, folder.writing() as stage:
        for name in NAMES:
            stage(name).write_text(text)


def test_one_command_at_a_time_owns_a_folder(bench):
    with claim(bench.path / "out", NAMES, [], bench), pytest.raises(InputError, match="Another fieldwise command"):
        bench.run(bench.rows(30))
    assert bench.run().tally.rows == 30


@pytest.mark.parametrize("held", NAMES)
@pytest.mark.parametrize("has_links", [True, False])
def test_no_output_changes_if_one_is_held_open(held, has_links, tmp_path, monkeypatch):
    write_all(tmp_path, "old")
    replace = os.replace

    def as_on_windows(source, target):
        if held in (Path(source).name, Path(target).name):
            raise PermissionError(13, "Access is denied", source)
        replace(source, target)

    def no_links(source, target):
        raise OSError("not supported")

    with monkeypatch.context() as patch, pytest.raises(PermissionError, match="close it") as caught:
        patch.setattr(os, "replace", as_on_windows)
        patch.setattr(os, "link", os.link if has_links else no_links)
        write_all(tmp_path, "new")
    assert (caught.value.filename, contents(tmp_path)) == (str(tmp_path / held), dict.fromkeys(NAMES, "old"))
    write_all(tmp_path, "new")
    assert contents(tmp_path) == dict.fromkeys(NAMES, "new")


KILLED = f"""
import os, sys
from pathlib import Path
from fieldwise.jobs import Listener
from fieldwise.jobs.folder import claim

replace, left = os.replace, iter(range(int(sys.argv[2])))
os.replace = lambda *paths: os._exit(9) if next(left, None) is None else replace(*paths)
with claim(Path(sys.argv[1]), {NAMES}, [], Listener()) as folder, folder.writing() as stage:
    for name in {NAMES}:
        stage(name).write_text("new")
"""


@pytest.mark.parametrize("moves", range(5))
def test_a_kill_midway_is_finished_or_dropped_by_the_next_command(moves, tmp_path):
    write_all(tmp_path, "old")
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path, str(moves)]).returncode == 9
    with claim(tmp_path, NAMES, [], Listener()) as folder:
        assert contents(tmp_path) == dict.fromkeys(NAMES, "new" if moves else "old")
        assert not any(map(folder.is_edited, NAMES))
    assert not list(tmp_path.glob("*partial*"))


def test_what_was_typed_into_any_output_is_kept(bench):
    field, out = bench.rows(60), bench.path / "out"
    bench.run(field)
    bench.run(answers=bench.filled(field))
    assert not list(out.glob("*edited*"))
    typed = {
        name: bench.save(bench.read(f"out/{name}.csv").assign(review="checked twice"), f"out/{name}.csv").read_bytes()
        for name in ("decisions", "kept_answers")
    }
    for _ in range(2):
        bench.run()
    assert {path.name.partition(".")[0]: path.read_bytes() for path in out.glob("*edited*")} == typed
    assert "decisions.edited-1.csv" in bench.notes[0]

    record = json.loads((out / ".fieldwise-job.json").read_text())
    (out / ".fieldwise-job.json").write_text(json.dumps({"job": record["job"], "to_label": record["to_label.csv"]}))
    (out / "decisions.csv").write_text("typed under 0.1")
    bench.run()
    assert (out / "decisions.edited-2.csv").read_text() == "typed under 0.1"

    again = bench.path / "again.csv"
    for id in (None, "id"):
        predict(PredictOptions(model=out / "model.fieldwise", field=bench.path / "field.csv", out=again, id=id), bench)
    mended = bench.save(bench.read("again.csv").assign(decision="b"), "again.csv").read_bytes()
    predict(PredictOptions(model=out / "model.fieldwise", field=bench.path / "field.csv", out=again), bench)
    assert [path.read_bytes() for path in bench.path.glob("again.*.csv")] == [mended]


def test_ignored_columns_and_groups_stay_off_the_sheets(bench):
    bench.save(bench.rows(40).assign(ssn="555", ward=list("uvwx") * 10), "labelled.csv")
    field, options = bench.rows(60).assign(SSN="555", ward="u", phone="556"), {"ignore": ["ssn", "phone", "x2"]}
    bench.run(field, groups="ward", **options)
    first = bench.read("out/to_label.csv")
    bench.run(answers=bench.filled(field), groups="ward", **options)
    for sheet in (first, bench.read("out/kept_answers.csv")):
        assert set(sheet) & set(field) == {"x0", "x1", "id", "y"}
    bench.run(field.assign(SSN="777", x2=0), out="other", groups="ward", show=["ssn"], **options)
    shown = bench.read("other/to_label.csv")
    assert set(shown["SSN"]) == {777}
    pd.testing.assert_frame_equal(shown.drop(columns="SSN"), first)  # so no digest tells of a hidden cell
    with pytest.raises(InputError, match="no column 'fone'"):
        bench.run(out="slip", ignore=["fone"])


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@posix
@pytest.mark.parametrize(
    ("file", "folder", "expected"),
    [(0o644, 0o755, 0o644), (0o640, 0o755, 0o640), (0o600, 0o755, 0o600), (0o644, 0o700, 0o600)],
)
def test_outputs_are_no_more_readable_than_the_inputs(file, folder, expected, tmp_path, usual_umask):
    source, out = tmp_path / "in" / "rows.csv", tmp_path / "out"
    source.parent.mkdir(folder)
    source.touch(file)
    write_all(out, "old")
    (out / "a.csv").write_text("typed")
    with claim(out, NAMES, [source], Listener()) as owned, owned.writing() as stage:
        assert {stage(name).stat().st_mode & 0o777 for name in NAMES} == {expected}
    assert {path.stat().st_mode & 0o777 for path in out.iterdir()} == {expected}


@posix
def test_private_rows_give_a_private_run_and_private_predictions(bench, usual_umask):
    bench.save(bench.rows(30), "field.csv").chmod(0o600)
    bench.run()
    predict(
        PredictOptions(
            model=bench.path / "out/model.fieldwise", field=bench.path / "labelled.csv", out=bench.path / "out/more.csv"
        ),
        bench,
    )
    assert {path.stat().st_mode & 0o777 for path in (bench.path / "out").iterdir()} == {0o600}


def test_piped_output_is_utf8_under_a_windows_code_page(tmp_path):
    rows = pd.DataFrame({"x": [0.1, 0.2, 0.3, 5.1, 5.2, 5.3]})
    fieldwise.FieldClassifier().fit(rows, ["żółw"] * 3 + ["猫"] * 3).save(tmp_path / "model")
    command = [sys.executable, "-m", "fieldwise", "predict", tmp_path / "model", "-", "--out", "-", "--label", "猫"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, input=b"x\n0.2\n5.2\n", capture_output=True, env=environment)
    assert [line.split(",")[1] for line in done.stdout.decode().splitlines()] == ["decision", "żółw", "猫"]
    assert "猫" in done.stderr.decode()


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks_is_named(code, bench, monkeypatch):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    with pytest.raises(InputError, match="cannot lock files"), claim(bench.path / "out", NAMES, [], bench):
        pass
