"""The answers of a labelling page. Each change is on disk before it counts.

They go to kept_answers.csv, as a sheet's do. Each is a round of its own, which gives their order. The skipped items
and the target go to the folder's record.
"""

import json
from collections import Counter
from dataclasses import replace

from fieldwise.jobs.folder import KEPT
from fieldwise.jobs.label.job import Job
from fieldwise.jobs.label.kept import KeptLines
from fieldwise.jobs.sheet import Entry


class Store:
    def __init__(self, job: Job) -> None:
        self._job, record = job, job.folder.record
        skipped = json.loads(record.get("skipped", "{}")).get(record["job"], [])
        known = {row: Entry(row, None, chance, round, job.facts.drawn_from) for row, chance, round in skipped}
        known |= {entry.row: entry for entry in job.facts.answers}
        self.entries = {entry.row: entry for entry in sorted(known.values(), key=lambda entry: entry.round)}
        """By row, from the first. A skipped item has no label."""
        self.target = float(record["target"]) if record.get("target") else None
        self._lines = KeptLines(job.kept_columns, job.facts.label)
        self._lines.prepare(self.answers)
        rounds = Counter(entry.round for entry in self.entries.values())
        self._changes: list[tuple[int, Entry | None]] = [
            (row, None) for row, entry in self.entries.items() if entry.round and rounds[entry.round] == 1
        ]

    @property
    def answers(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.label is not None]

    @property
    def skipped(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.label is None]

    @property
    def last(self) -> Entry | None:
        """What `undo` would take back."""
        return self.entries[self._changes[-1][0]] if self._changes else None

    def expect(self, entry: Entry) -> None:
        """Get ready to `put` this one, whatever its label."""
        self._lines.prepare([self._placed(entry)])

    def put(self, entry: Entry) -> None:
        before = self.entries.get(entry.row)
        self._become(self.entries | {entry.row: self._placed(entry)})
        self._changes.append((entry.row, before))

    def undo(self) -> Entry | None:
        """Take back the last change. Return its entry if the row is then open again."""
        row, before = self._changes[-1]
        entry, others = self.entries[row], {key: each for key, each in self.entries.items() if key != row}
        self._become(self.entries | {row: before} if before else others)
        self._changes.pop()
        return None if before else replace(entry, label=None)

    def aim_at(self, target: float | None) -> None:
        with self._job.folder.writing(target=str(target or "")):
            pass
        self.target = target

    def _placed(self, entry: Entry) -> Entry:
        """A row that was passed before keeps its round, and its chance if it was drawn by lot.

        Any other leaves a round free, since a sheet that is still out has the one after the last answer's.
        """
        if before := self.entries.get(entry.row):
            return replace(before, label=entry.label)
        return replace(entry, round=2 + max((each.round for each in self.entries.values()), default=0))

    def _become(self, entries: dict[int, Entry]) -> None:
        folder, answers = self._job.folder, [entry for entry in entries.values() if entry.label is not None]
        skipped = [[entry.row, entry.chance, entry.round] for entry in entries.values() if entry.label is None]
        with folder.writing(skipped=json.dumps({folder.record["job"]: skipped})) as stage:
            if answers:
                stage(KEPT).write_bytes(self._lines.content(answers))
        if not answers:
            folder.remove(KEPT)
        self.entries = entries
