"""The page's changes to the ledger. Each is on the disk before it counts, and kept_answers.csv follows at once."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fieldwise.answers import Entry
from fieldwise.errors import InputError
from fieldwise.jobs.pipeline import SheetJob


class PageAnswers:
    def __init__(self, job: SheetJob[Any]) -> None:
        """Answers that wait on a sheet are taken in first."""
        self._job, self._edition, record = job, job.ledger.edition, job.folder.record
        self.target = float(record["target"]) if record.get("target") else None
        self.entries: dict[int, Entry] = {}
        """The answers and skips by row, from the first. Other threads may read it, as it is replaced whole."""
        self.last: Entry | None = None
        """What `undo` would take back."""
        self._change(job.take_answers)
        for note in job.notes:
            job.folder.listener.note(note)

    @property
    def answers(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.label is not None]

    def put(self, entry: Entry) -> None:
        """Each is a round of its own. It leaves one free, since a sheet that is still out has the next."""
        entry = replace(entry, round=2 + max((each.round for each in self.entries.values()), default=0), moved=0)
        self._change(lambda: self._job.ledger.add(entry, self._job.describe([entry.row])[0]))

    def undo(self) -> Entry | None:
        """Take back the last change. Return its entry if the row is then open again."""
        last = self.last
        assert last is not None
        self._change(lambda: self._job.ledger.undo(last.row))
        return None if last.row in self.entries else replace(last, label=None)

    def aim_at(self, target: float | None) -> None:
        with self._job.folder.writing(target=str(target or "")):
            pass
        self.target = target

    def _change(self, change: Callable[[], None]) -> None:
        job, ledger = self._job, self._job.ledger
        if ledger.edition != self._edition:
            raise InputError("The field's file has changed. Stop the command, and start it again.")
        with ledger.transaction():
            change()
        self.entries = entries = ledger.entries
        self.last = None if ledger.last_change is None else entries[ledger.last_change]
        try:
            with job.folder.writing() as stage:
                job.export_answers(stage)
        except OSError as error:
            job.folder.listener.note(
                f"The answer is kept, but its export is behind. {error.filename}: {error.strerror}."
            )
