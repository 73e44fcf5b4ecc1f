"""The commands for tables, with categories and gaps."""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import mkdtemp

import joblib
import pandas as pd

from races.bench import Bench, Race
from races.classifier import forest, scores
from races.inputs import Shape, draw, files, shapes, write

TREES = "pandas and extra trees"


def races(bench: Bench) -> Iterator[Race]:
    demo = bench.command(lambda: ["demo"])
    yield Race("`demo`", "1,767 x 64", demo, "extra trees and a picture", bench.script("demo", list))
    small, large = shapes(bench)
    yield from commands(bench, small, "csv", warm=True)
    yield from commands(bench, large, "parquet", warm=False)


def commands(bench: Bench, shape: Shape, suffix: str, warm: bool) -> Iterator[Race]:
    def race(work, arguments, peer, script, given, input=f"{shape}, {suffix}", **more) -> Race:
        return Race(work, input, bench.command(arguments), peer, bench.script(script, given), warm=warm, **more)

    table, by_site = partial(files, bench, shape, suffix), partial(files, bench, shape, suffix, True)
    last = replace(shape, field=1500)
    yield race("`run`", lambda: run(bench, shape, suffix), TREES, "run", lambda: table()[::-1])
    yield race(
        "`run --groups`",
        lambda: [*run(bench, shape, suffix, True), "--groups", "site"],
        TREES,
        "run",
        lambda: by_site()[::-1],
    )
    yield race(
        "`run --after`",
        lambda: [*run(bench, shape, suffix), "--after", answered(bench, last)[0]],
        TREES,
        "run",
        lambda: (*table()[::-1], answered(bench, last)[1]),
    )
    yield race(
        "`predict`",
        lambda: ["predict", finished(bench, shape, suffix) / "model.fieldwise", table()[1], "--out", "out.csv"],
        "saved extra trees",
        "predict",
        lambda: (joblib.dump(forest(shape), bench.folder / "trees.joblib")[0], table()[1]),
    )
    yield race(
        "`check`",
        lambda: ["check", *score_files(bench, shape, suffix), "--label", "label", "--out", "out.csv"],
        "QuaPy's EM",
        "check",
        lambda: score_files(bench, shape, suffix),
        f"{shape.field:,} x {shape.classes}, {suffix}",
        needs="quapy",
    )
    yield race(
        "`plan`",
        lambda: ["plan", table()[0], "--label", "label"],
        "`learning_curve`",
        "plan",
        lambda: table()[:1],
        shape.of_labels,
    )


def run(bench: Bench, shape: Shape, suffix: str = "csv", by_site: bool = False) -> list[object]:
    return ["run", *files(bench, shape, suffix, by_site), "--label", "label", "--out", "out"]


def outputs(bench: Bench, *arguments: object, place: Path | None = None) -> Path:
    """Run a command that ends in `--out out`, untimed, and return that folder."""
    place = place or Path(mkdtemp(dir=bench.folder))
    subprocess.run([sys.executable, "-m", "fieldwise", *arguments], cwd=place, check=True, capture_output=True)
    return place / "out"


@cache
def finished(bench: Bench, shape: Shape, suffix: str = "csv") -> Path:
    return outputs(bench, *run(bench, shape, suffix))


@cache
def answered(bench: Bench, shape: Shape) -> tuple[Path, Path]:
    """A run whose sheet has been filled in, and those answers as labelled rows."""
    folder, job = finished(bench, shape), draw(shape)
    sheet = pd.read_csv(folder / "to_label.csv", dtype=str, keep_default_na=False)
    rows = sheet["row"].astype(int).to_numpy() - 1
    sheet.assign(label=job.truth[rows]).to_csv(folder / "to_label.csv", index=False)
    return folder, write(folder.parent / "answers.csv", job.field.iloc[rows].assign(label=job.truth[rows]))


@cache
def score_files(bench: Bench, shape: Shape, suffix: str) -> tuple[Path, Path]:
    (held_out, codes, field), classes = scores(shape), forest(shape).classes_
    held_out, field = (pd.DataFrame(each, columns=[f"p_{name}" for name in classes]) for each in (held_out, field))
    name = bench.folder / f"scores-{len(field)}"
    return write(name.with_suffix(".held.csv"), held_out.assign(label=classes[codes])), write(
        name.with_suffix(f".{suffix}"), field
    )
