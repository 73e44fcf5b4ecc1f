"""The doors that most people use: `run` and `predict` on a CSV file, one row from Python, and a round of teaching."""

from collections.abc import Iterator
from functools import cache
from itertools import count

from races.bench import RELEASE, Bench, Race
from races.classifier import adapted
from races.commands import finished, run
from races.inputs import Shape, draw, files

SCRIPT, ANSWERS, CALLS = "pandas and extra trees", 1000, 20


def races(bench: Bench) -> Iterator[Race]:
    small, large = (Shape(1000, n_rows, 24, 7, seed=bench.seed) for n_rows in (500, bench.scaled(2_000_000)))
    yield from on_file(bench, small, goals=(1 / 1.8, 1), warm=True)
    first, script = bench.command(lambda: run(bench, small), first_time=True), peer(bench, small)
    yield Race("`run`, the first time", f"{small}, CSV", first, SCRIPT, script, 1 / 3, warm=False)
    yield from on_file(bench, large, goals=(2.5, 3), warm=False)

    mixed, pool = Shape(1000, 2000, 29, 7, 8, bench.seed), Shape(1000, 5000, 24, 7, seed=bench.seed)
    one_row = bench.call(
        lambda model, rows: [model.decide(row) for row in rows],
        lambda: (adapted(mixed), [draw(mixed).field.iloc[[row]] for row in range(CALLS)]),
        times=1 / CALLS,
    )
    yield Race("`decide`", "1 x 37, mixed", one_row, RELEASE, bench.in_release(one_row), 8)
    again = bench.call(teach_and_ask, lambda: (*taught(pool), draw(pool)))
    work = f"`teach` one row and `ask`, after {ANSWERS:,} answers"
    yield Race(work, str(pool), again, RELEASE, bench.in_release(again), 5)


def on_file(bench: Bench, shape: Shape, goals: tuple[float, float], warm: bool) -> Iterator[Race]:
    def predict() -> list[object]:
        return ["predict", finished(bench, shape) / "model.fieldwise", files(bench, shape)[1], "--out", "out.csv"]

    for work, arguments, goal in zip(("`run`", "`predict`"), (lambda: run(bench, shape), predict), goals, strict=True):
        yield Race(work, f"{shape}, CSV", bench.command(arguments), SCRIPT, peer(bench, shape), goal, warm=warm)


def peer(bench: Bench, shape: Shape):
    return bench.script("plain_trees", lambda: files(bench, shape))


@cache
def taught(shape: Shape):
    """A model with its answers, and the rows that have none yet."""
    job = draw(shape)
    return adapted(shape).teach(job.field[:ANSWERS], job.truth[:ANSWERS]), count(ANSWERS)


def teach_and_ask(model, unanswered, job):
    row = [next(unanswered)]
    return model.teach(job.field.iloc[row], job.truth[row]).ask(job.field)
