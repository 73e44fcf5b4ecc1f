"""How likely each answer is to be wrong, by its author's record and by what the model makes of its row."""

from dataclasses import dataclass

from fieldwise.answers.consensus import SETTLED, is_disputed
from fieldwise.jobs.label.answers import Snapshot
from fieldwise.jobs.label.job import Lesson

_UNSUSPECTED = 0.8  # the probability that is assumed for a label which the model has no likelier class for
_SKIPPED = 0.5


@dataclass(frozen=True)
class Doubt:
    probability: float
    row: int
    n_votes: int
    """It holds for as long as the item has just so many."""


def doubts(given: Snapshot, lesson: Lesson) -> list[Doubt]:
    """For the items that one person has seen or that are disputed, the most doubtful first.

    The model has no say on an audit's answers. To check only those that contradict it would flatter it.
    """
    believed = {each.row: each.probability for each in lesson.suspects()}
    others, found = max(len({entry.label for entry in given.answers}) - 1, 1), []
    for row, entry in given.entries.items():
        if entry.label is None:
            found.append(Doubt(_SKIPPED, row, 1))
        elif is_disputed(entry.votes):
            found.append(Doubt(entry.doubt, row, len(entry.votes)))
        elif len(entry.votes) == 1 and SETTLED not in entry.votes:
            error = given.consensus.records[next(iter(entry.votes))].error
            belief = believed.get(row, _UNSUSPECTED)
            wrong, right = error * (1 - belief) / others, (1 - error) * belief
            found.append(Doubt(error if entry.probability else wrong / (wrong + right), row, 1))
    return sorted(found, key=lambda doubt: -doubt.probability)
