"""The stored samples of job folders, each as a user might have left it."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from make_rows import DRIFT, cycle, draw

from fieldwise.jobs import Listener
from fieldwise.jobs.label import labelling
from fieldwise.jobs.label_options import LabelOptions

FIELDWISE = [sys.executable, "-m", "fieldwise"]
RUN = ["run", "labelled.csv", "field.csv", "--label", "crop", "--id", "plot", "--out", "out", "--ask", "6"]
TRACK = ["--label", "crop", "--id", "plot", "--out", "out", "--answers", "answers.csv", "--max-error", "0.05"]


def command(folder, *arguments):
    subprocess.run([*FIELDWISE, *arguments], cwd=folder, check=True, capture_output=True)


def write_table(path, rows, crops):
    rows.assign(plot=[f"{path.stem[0]}{row:03}" for row in range(len(rows))], crop=crops).to_csv(path, index=False)


def write_run(folder, rng):
    """Two rounds of answers are kept. Those of the third are typed into to_label.csv, and not yet passed."""
    folder.mkdir()
    field, truth = draw(rng, rng.choice(4, 150, p=[0.3, 0.3, 0.3, 0.1]), DRIFT)
    write_table(folder / "labelled.csv", *draw(rng, cycle(24)))
    write_table(folder / "field.csv", field, truth)
    for answers in [], ["--answers", "out/to_label.csv"], ["--answers", "out/to_label.csv"]:
        command(folder, *RUN, "--audit", "10", *answers)
        sheet = pd.read_csv(folder / "out/to_label.csv", dtype=str)
        sheet.assign(crop=truth[sheet["row"].astype(int) - 1]).to_csv(folder / "out/to_label.csv", index=False)


def write_track(folder, rng):
    """The process is killed with 120 rows in its saved state, and 40 more in its journal alone."""
    folder.mkdir()
    stream, truth = draw(rng, rng.choice(3, 220), np.linspace([0, 0], [3, -2], 220))
    write_table(folder / "labelled.csv", *draw(rng, cycle(24)))
    write_table(folder / "stream.csv", stream, truth)
    (folder / "answers.csv").write_text(f"plot,crop\ns100,{truth[100]}\ns101,{truth[101]}\n")
    lines, out = (folder / "stream.csv").read_bytes().splitlines(keepends=True), folder / "out"
    tracking = [*FIELDWISE, "track", "labelled.csv", "-", *TRACK]
    with subprocess.Popen(tracking, cwd=folder, stdin=subprocess.PIPE, bufsize=0) as process:
        for start, stop in (0, 121), (121, 161):
            process.stdin.write(b"".join(lines[start:stop]))
            while not (out / "second_look.csv").exists() or (out / "decisions.csv").read_text().count("\n") < stop:
                time.sleep(0.1)
            time.sleep(3 if not start else 0.2)
        process.kill()
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(folder, scratch, dirs_exist_ok=True)
        command(scratch, "track", "labelled.csv", "stream.csv", *TRACK)
        shutil.copy(Path(scratch, "out/decisions.csv"), folder / "expected.csv")


def write_batches(folder, rng):
    """The second batch, after a first that was given answers. That one's folder has since been thrown away."""
    folder.mkdir()
    write_table(folder / "labelled.csv", *draw(rng, cycle(24)))
    field, truth = draw(rng, cycle(90), DRIFT)
    write_table(folder / "field.csv", field, truth)
    (folder / "answers.csv").write_text("plot,crop\n" + "".join(f"f{row:03},{truth[row]}\n" for row in range(12)))
    command(folder, *RUN[:-3], "first", "--answers", "answers.csv")
    write_table(folder / "field.csv", *draw(rng, cycle(90), 1.5 * DRIFT))
    command(folder, *RUN, "--after", "first")
    shutil.rmtree(folder / "first")
    (folder / "answers.csv").unlink()


def write_page(folder, rng):
    folder.mkdir()
    field, truth = draw(rng, cycle(120), DRIFT)
    write_table(folder / "labelled.csv", *draw(rng, cycle(24)))
    write_table(folder / "field.csv", field, truth)
    command(folder, *RUN)
    label(folder, LabelOptions(source=folder / "out"), lambda row: truth[row - 1])


def write_cold(folder, rng):
    folder.mkdir()
    field, truth = draw(rng, cycle(120))
    field.to_csv(folder / "field.csv", index=False)
    label(folder, LabelOptions(source=folder / "field.csv", out=folder / "out"), lambda row: truth[row - 1])


def write_outcomes(folder, rng):
    """Half of the outcomes have come. The others are in later.csv."""
    folder.mkdir()
    field, truth = draw(rng, cycle(90), DRIFT)
    write_table(folder / "labelled.csv", *draw(rng, cycle(24)))
    write_table(folder / "field.csv", field, "")
    command(folder, *RUN)
    for name, rows in ("first.csv", range(45)), ("later.csv", range(45, 90)):
        (folder / name).write_text("plot,crop\n" + "".join(f"f{row:03},{truth[row]}\n" for row in rows))
    command(folder, "outcomes", "out", "first.csv")


def write_team(folder, rng):
    """Two people have links, and have answered twelve items each."""
    folder.mkdir()
    field, truth = draw(rng, cycle(120), DRIFT)
    write_table(folder / "labelled.csv", *draw(rng, cycle(24)))
    write_table(folder / "field.csv", field, "")
    command(folder, *RUN)
    with labelling(LabelOptions(source=folder / "out", team=["day", "night"]), Listener()) as loop:
        for person in ["day", "night"] * 12:
            loop.wait()
            loop.answer(row := loop.state(person)["row"], str(truth[row - 1]), person=person)
            loop.prepare()
        (folder / "expected.json").write_text(json.dumps({"answers": loop.n_answers, "links": loop.team.tokens}))


def write_map(folder, rng):
    folder.mkdir()
    rows, columns = np.indices((24, 36)) // 12
    truth = (rows + columns) % 3
    bands = np.moveaxis(rng.uniform(500, 3000, (3, 4))[truth] + 300 * rng.standard_normal((24, 36, 4)), 2, 0)
    known = np.where(rng.random(truth.shape) < 0.05, truth + 1, 0)[None]
    grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 5_000_000)}
    for name, cells in ("scene.tif", bands.clip(1)), ("labels.tif", known):
        with rasterio.open(folder / name, "w", "GTiff", 36, 24, len(cells), dtype="uint16", nodata=0, **grid) as file:
            file.write(cells.astype(np.uint16))
    command(folder, "map", "scene.tif", "labels.tif", "--out", "out")
    label(folder, LabelOptions(source=folder / "out"), lambda row: str(truth.flat[row - 1] + 1))


def label(folder, options, truth_of):
    """On the page, 25 items are answered and one is skipped. It is closed without being finished."""
    with labelling(options, Listener()) as loop:
        loop.aim_at(0.9)
        for turn in range(26):
            loop.wait()
            loop.answer(row := loop.state()["row"], None if turn == 10 else str(truth_of(row)))
            loop.prepare()


def write_folders(out):
    """A folder's record says where it was made, and the samples say /job."""
    for write in write_run, write_track, write_batches, write_page, write_cold, write_outcomes, write_team, write_map:
        write(folder := out.absolute() / write.__name__.removeprefix("write_"), np.random.default_rng(0))
        for record in folder.glob("out/*.json"):
            record.write_text(record.read_text().replace(str(folder), "/job"))
