"""`track` and the Tracker's methods, on columns of numbers, since river's GaussianNB takes no others."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial

from fieldwise import Tracker
from races import peers
from races.bench import Bench, Race
from races.classifier import TREES, forest, told_apart
from races.inputs import Shape, draw, files

RIVER, CALLS = "river's GaussianNB", 50


def races(bench: Bench) -> Iterator[Race]:
    yield from tracking(bench, Shape(240, 900, 11, 3, seed=bench.seed))
    large = Shape(2000, bench.scaled(12_000), 36, 9, seed=bench.seed)
    yield from (replace(race, warm=False) for race in tracking(bench, large))


def tracking(bench: Bench, shape: Shape) -> Iterator[Race]:
    def river(n_rows: int, times: float = 1):
        def given() -> tuple:
            return peers.bayes(draw(shape).X, draw(shape).y), draw(shape).field[:n_rows].to_dict("records")

        return bench.call(peers.follow, given, times)

    def rows() -> list:
        return list(draw(shape).field[:CALLS].to_numpy()[:, None])

    ours = bench.command(lambda: ["track", *files(bench, shape), "--label", "label", "--out", "out"])
    yield Race("`track`", str(shape), ours, RIVER, bench.script("track", lambda: files(bench, shape)), needs="river")
    ours = bench.call(Tracker.track, lambda: (deepcopy(started(shape)), draw(shape).field))
    some = min(shape.field, 3000)
    yield Race("`Tracker.track`", str(shape), ours, RIVER, river(some, shape.field / some), needs="river")
    ours = bench.call(lambda t, rows: list(map(t.track, rows)), lambda: (deepcopy(started(shape)), rows()), 1 / CALLS)
    yield Race("`Tracker.track`", f"1 x {shape.numbers}", ours, RIVER, river(CALLS, 1 / CALLS), needs="river")

    later = partial(bench.call, given=lambda: (live(shape), draw(shape)))
    trees = partial(bench.call, given=lambda: (forest(shape), draw(shape).field))
    yield Race("`Tracker.decide`", str(shape), later(lambda t, job: t.decide(job.field)), TREES, trees(probabilities))
    ours, theirs = later(lambda t, job: t.is_own_field(job.field)), trees(lambda _, rows: told_apart(rows))
    yield Race("`Tracker.is_own_field`", str(shape), ours, f"{TREES} that tell the fields apart", theirs)


def probabilities(model, rows):
    return model.predict_proba(rows)


@cache
def started(shape: Shape) -> Tracker:
    return Tracker(reject_cost=0.2).fit(draw(shape).X, draw(shape).y)


def live(shape: Shape) -> Tracker:
    """A copy leaves out what a running tracker has at hand. One decision brings that back."""
    (tracker := deepcopy(under_way(shape))).decide(draw(shape).field[:1])
    return tracker


@cache
def under_way(shape: Shape) -> Tracker:
    (tracker := deepcopy(started(shape))).track(draw(shape).field[:900])
    return tracker
