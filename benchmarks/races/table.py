"""Run a race, and give its row of the table."""

import math
from ctypes.util import find_library
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain

from races.bench import Race, Run, Side

HEADER = """\
| Work | Input | Time | Memory | Peer | Its time | Times as fast |
|---|---|--:|--:|---|--:|--:|"""
ENOUGH_SECONDS, ENOUGH_RUNS = 0.5, 5


@dataclass(frozen=True)
class Result:
    race: Race
    ours: Run
    theirs: Run | None

    @classmethod
    def of(cls, race: Race, repeats: int) -> "Result":
        present = not race.needs or find_spec(race.needs) or find_library(race.needs)
        ours, *theirs = _fastest([race.ours, race.theirs] if present else [race.ours], race.warm, repeats)
        return cls(race, ours, theirs[0] if theirs else None)

    @property
    def ratio(self) -> float:
        return self.theirs.seconds / self.ours.seconds if self.theirs else math.inf

    @property
    def agreed(self) -> bool:
        return not (self.race.agree and self.theirs) or self.race.agree(self.ours.result, self.theirs.result)

    @property
    def accuracies(self) -> str:
        ours, theirs = (self.race.accuracy(run.result) for run in (self.ours, self.theirs))
        return f"On {self.race.input}, fieldwise is {ours:.1%} right and {self.race.peer} {theirs:.1%}."

    def __str__(self) -> str:
        race, peak = self.race, self.ours.peak_bytes
        cells = [race.work, race.input, _duration(self.ours.seconds), f"{peak / 1e9:.2f} GB" if peak else "", race.peer]
        if self.theirs:
            cells += [_duration(self.theirs.seconds), _figure(self.ratio)]
        else:
            cells += [f"no {race.needs}", ""]
        return f"| {' | '.join(cells)} |"


def _fastest(sides: list[Side], warm: bool, repeats: int) -> list[Run]:
    """The sides take turns, so that a slow spell of the machine falls on both."""
    for side in sides * warm:
        side()
    turns = [[_turn(side) for side in sides] for _ in range(repeats)]
    return [min(chain(*own), key=lambda run: run.seconds) for own in zip(*turns, strict=True)]


def _turn(side: Side) -> list[Run]:
    """Short work is repeated, since the other side's idle threads go on spinning for a while."""
    runs = [side()]
    while len(runs) < ENOUGH_RUNS and sum(run.seconds for run in runs) < ENOUGH_SECONDS:
        runs.append(side())
    return runs


def _figure(number: float) -> str:
    return f"{number:,.{0 if number >= 100 else 1 if number >= 10 else 2}f}"


def _duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{_figure(seconds / size)} {unit}"
