"""What each person is shown next: a question, a row for the audit, or someone else's item for a second opinion."""

from collections.abc import Collection

import numpy as np

from fieldwise.answers import Entry
from fieldwise.answers.consensus import SETTLED
from fieldwise.jobs.label.answers import PageAnswers
from fieldwise.jobs.label.job import Items
from fieldwise.jobs.label.learner import Learned

_WORTH_CHECKING = 0.3  # the doubt from which a second opinion is worth more than a new answer
_LEAST_CHECKS, _MOST_CHECKS = 0.08, 0.7  # shares of a person's items. The first gives everyone a record


class Queues:
    """No row is in two of them until there is no other left. The order of a queue shows no pattern."""

    def __init__(self, items: Items, given: PageAnswers) -> None:
        self._items, self._given, self._random_rows = items, given, items.random_rows()
        self._waiting: dict[str, list[Entry]] = {}
        self.unreadable: set[int] = set()
        """Rows that no one is to be shown."""

    def of(self, person: str) -> list[Entry]:
        """The item on their page, and those to come."""
        return self._waiting.setdefault(person, [])

    def entry(self, person: str, row: int) -> Entry | None:
        return next((entry for entry in self.of(person) if entry.row == row), None)

    def drop(self, person: str, row: int) -> None:
        self._waiting[person] = [entry for entry in self.of(person) if entry.row != row]

    def fill(self, person: str, length: int, learned: Learned) -> list[Entry]:
        while len(queue := self.of(person)) < length and (entry := self._choose(person, learned)):
            queue.append(entry)
        return queue[:length]

    def _choose(self, person: str, learned: Learned) -> Entry | None:
        """With no question ready, it is a random row. A flagged person gets questions, which the model can check."""
        votes, waiting = self._given.votes, {entry.row for queue in self._waiting.values() for entry in queue}
        taken, is_flagged = votes.keys() | waiting, person in learned.flagged
        for_audit, for_check = np.random.default_rng(len(waiting) + sum(map(len, votes.values()))).random(2)
        doubt, doubted = (0.0, None) if is_flagged else self._most_doubtful(person, learned, waiting | self.unreadable)
        if doubted and for_check < (_MOST_CHECKS if doubt > _WORTH_CHECKING else _LEAST_CHECKS):
            return doubted
        asked = next((row for row in learned.questions if row not in taken), None)
        share = learned.progress.audit_share if learned.progress and learned.lesson.wants_audit else 0.0
        if asked is not None and (is_flagged or for_audit >= share):
            return Entry(asked)
        if (drawn := next((row for row in self._random_rows if row not in taken), None)) is None:
            return doubted if doubt > _WORTH_CHECKING else self._left_waiting(person)
        audited = Entry(drawn, None, 1 / (self._items.size - len(taken)), frame=self._items.job.frame)
        return audited if learned.lesson.wants_audit else Entry(drawn)

    def _most_doubtful(self, person: str, learned: Learned, passed: Collection[int]) -> tuple[float, Entry | None]:
        for doubt in learned.doubts:
            votes = self._given.votes.get(doubt.row, {})
            n_votes = sum(label is not None for label in votes.values()) or len(votes)
            if n_votes == doubt.n_votes and not (person in votes or SETTLED in votes or doubt.row in passed):
                return doubt.probability, Entry(doubt.row)
        return 0.0, None

    def _left_waiting(self, person: str) -> Entry | None:
        """Whoever holds the last items may have gone home."""
        entries = (entry for queue in self._waiting.values() for entry in reversed(queue))
        free = (entry for entry in entries if entry.row not in self._given.votes)
        return None if self.of(person) else next(free, None)
