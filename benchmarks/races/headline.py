"""The commands that most people use: `run` and `predict`, beside plain trees and a script for the whole job."""

from collections.abc import Iterator
from functools import partial

from races.bench import Bench, Race
from races.commands import TREES, finished, run
from races.inputs import Shape, files, shapes


def races(bench: Bench) -> Iterator[Race]:
    small, large = (Shape(1000, n_rows, 24, 7, seed=bench.seed) for n_rows in (500, bench.scaled(2_000_000)))
    yield from on_file(bench, small, warm=True)
    first, script = bench.command(lambda: run(bench, small), first_time=True), peer(bench, small)
    yield Race("`run`, the first time", f"{small}, csv", first, TREES, script, warm=False)
    yield from on_file(bench, large, warm=False)
    for shape, suffix in zip((*shapes(bench), large), ("csv", "parquet", "csv"), strict=True):
        ours = bench.command(partial(run, bench, shape, suffix))
        theirs = bench.script("whole_job", partial(files, bench, shape, suffix), bench.nannyml)
        needs = None if bench.nannyml else "nannyml"
        yield Race("`run`", f"{shape}, {suffix}", ours, "the whole job", theirs, needs, warm=shape.field < 1000)


def on_file(bench: Bench, shape: Shape, warm: bool) -> Iterator[Race]:
    def predict() -> list[object]:
        return ["predict", finished(bench, shape) / "model.fieldwise", files(bench, shape)[1], "--out", "out.csv"]

    for work, arguments in ("`run`", lambda: run(bench, shape)), ("`predict`", predict):
        yield Race(work, f"{shape}, csv", bench.command(arguments), TREES, peer(bench, shape), warm=warm)


def peer(bench: Bench, shape: Shape):
    return bench.script("plain_trees", lambda: files(bench, shape))
