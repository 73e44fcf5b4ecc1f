"""Recent and taught rows, which lend their beliefs to a new row as far as they are nearer to it than any label."""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import kernel
from fieldwise.core.keys import occurrences, row_keys
from fieldwise.core.neighbours import keep_nearest, nearest

WINDOW, MOST_TAUGHT = 400, 200
NEIGHBOURS = 5
LEAST_DISTANCE = 1e-3  # squared distances below this are rounding
_TAUGHT_STRENGTH = 8.0


@dataclass
class Memory:
    """Two rings of slots, one after the other: the last `window` rows, and the last answers."""

    values: Array
    placed: Array
    beliefs: Array
    strengths: Array
    window: int = WINDOW
    neighbours: int = NEIGHBOURS
    n_taught: int = 0

    def __post_init__(self) -> None:
        """The compiled loop takes arrays of one form, whatever a file held."""
        self.placed = np.require(self.placed, np.float32, ["C", "W"])
        self.beliefs, self.strengths = (
            np.require(each, np.float64, ["C", "W"]) for each in (self.beliefs, self.strengths)
        )

    @classmethod
    def empty(cls, n_columns: int, n_axes: int, n_classes: int) -> "Memory":
        slots = WINDOW + MOST_TAUGHT
        placed = np.zeros((slots, n_axes), np.float32)
        return cls(np.zeros((slots, n_columns)), placed, np.zeros((slots, n_classes)), np.zeros(slots))

    def consult(self, placed: Array, gaps: Array, proba: Array, first_slot: int | None = None) -> Array:
        """Each row's probabilities, averaged with the beliefs of its nearest remembered rows.

        `gaps` are the rows' squared distances to the nearest labelled row. Given a `first_slot`, the rows are
        remembered from there on, each in time for the next to draw on it.
        """
        found, rows = np.array(proba, np.float64, order="C"), (np.ascontiguousarray(placed), np.ascontiguousarray(gaps))
        room = np.zeros(self.neighbours, np.intp), np.empty(self.neighbours)
        start = -1 if first_slot is None else first_slot
        _recall(*rows, found, self.placed, self.beliefs, self.strengths, *room, start)
        return found

    def fade(self, kept: float) -> None:
        """Trust the guesses so far less. Answers keep their strength."""
        self.strengths[: self.window] *= kept

    @property
    def answers(self) -> Array:
        """The slots that hold one."""
        return self.window + np.flatnonzero(self.strengths[self.window :] > 0)

    def squared_distances(self, placed: Array) -> Array:
        """The squared distance from each placed row to the nearest answer."""
        return nearest(placed, self.placed[self.answers], 1)[1][:, 0]

    def forget(self, values: Array) -> None:
        self.strengths[np.isin(row_keys(self.values), row_keys(values))] = 0

    def teach(self, values: Array, placed: Array, truth: Array) -> None:
        """An answer takes the place of the guess at the same row, and of an earlier answer to it.

        Where several rows have its values, it may be for any of them, so it is averaged with their earlier answers.
        """
        keys, given = row_keys(self.values), row_keys(values)
        for row, (key, repeats) in enumerate(zip(given, occurrences(given, given) > 1, strict=True)):
            same = np.flatnonzero((keys == key) & (self.strengths > 0))
            if not len(same) or same[-1] < self.window:
                slot = self.window + self.n_taught % (len(self.values) - self.window)
                self.values[slot], self.placed[slot] = values[row], placed[row]
                self.strengths[slot], keys[slot] = 0, key
                same, self.n_taught = np.r_[same, slot], self.n_taught + 1
            twins = repeats or self.strengths[same[-1]] > _TAUGHT_STRENGTH or np.sum(keys[: self.window] == key) > 1
            earlier = self.strengths[same[-1]] * twins
            strength = self.strengths[same[-1]] = earlier + _TAUGHT_STRENGTH
            self.beliefs[same] = (earlier * self.beliefs[same[-1]] + _TAUGHT_STRENGTH * truth[row]) / strength


@kernel
def _recall(
    rows: Array,
    gaps: Array,
    found: Array,
    placed: Array,
    beliefs: Array,
    strengths: Array,
    slots: Array,
    distances: Array,
    first_slot: int,
) -> None:
    """A neighbour as far off as the nearest labelled row counts a sixteenth as much as the row itself, and a twin as
    much. Empty slots have no strength."""
    for row in range(len(rows)):
        for rank in range(len(slots)):
            distances[rank] = np.inf
        for slot in range(len(placed)):
            if strengths[slot] > 0:
                distance = np.float32(0)
                for axis in range(rows.shape[1]):
                    distance += (rows[row, axis] - placed[slot, axis]) ** 2
                if distance < distances[-1]:
                    keep_nearest(slots, distances, slot, distance)
        gap, total = gaps[row] + LEAST_DISTANCE, 1.0
        for rank in range(len(slots)):
            weight = strengths[slots[rank]] * (gap / (gap + distances[rank])) ** 4
            total += weight
            for code in range(found.shape[1]):
                found[row, code] += weight * beliefs[slots[rank], code]
        for code in range(found.shape[1]):
            found[row, code] /= total
        if first_slot >= 0:
            slot = first_slot + row
            strengths[slot] = 1.0
            for axis in range(rows.shape[1]):
                placed[slot, axis] = rows[row, axis]
            for code in range(found.shape[1]):
                beliefs[slot, code] = found[row, code]
