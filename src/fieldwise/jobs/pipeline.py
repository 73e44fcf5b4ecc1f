"""The one way from a job's inputs to its outputs. A table, a scene or a stream supplies the items, and writes."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from fieldwise.answers import LEDGER, AnswerFile, Entry, Ledger, Place
from fieldwise.answers.authors import with_authors
from fieldwise.answers.classes import follow_classes
from fieldwise.answers.consensus import is_disputed
from fieldwise.answers.entries import rows_of
from fieldwise.answers.merging import Merger
from fieldwise.answers.migration import adopt_answers, adopt_classes
from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.jobs import Listener
from fieldwise.jobs.folder import KEPT, SUMMARY, Folder, claim, refuse_overwrite
from fieldwise.jobs.options import MapOptions, RunOptions
from fieldwise.jobs.privacy import restrict
from fieldwise.report.wording import label_command
from fieldwise.tables import write_csv
from fieldwise.tables.names import listed

Result = TypeVar("Result")
Stage = Callable[[str], Path]
"""Gives the scratch path for an output's name."""

_BEGUN = "begun"


class Round(ABC, Generic[Result]):
    """A model that has learned from the answers so far, at work on the field."""

    @abstractmethod
    def decide(self, stage: Stage) -> None: ...

    def draw_audit(self, round: int, answered: Array) -> list[Entry]:
        """A random sample of the other items."""
        return []

    def ask(self, passed: Array) -> list[int]:
        """The rows of the other items that it would learn the most from."""
        return []

    @abstractmethod
    def report(self, questions: list[Entry], stage: Stage) -> Result: ...


class Job(ABC, Generic[Result]):
    """Open inputs, and the folder that this process owns for them."""

    folder: Folder
    ledger: Ledger

    @abstractmethod
    def take_answers(self) -> None:
        """From the user's files into the ledger."""

    @abstractmethod
    def learn(self) -> Round[Result]:
        """From the labels, the field and the ledger."""

    def export_answers(self, stage: Stage) -> None:
        """From the ledger."""


def run_round(job: Job[Result]) -> Result:
    """Take in the answers, learn, decide, choose what to label next, and report. On an error, no output changes."""
    with job.ledger.transaction():
        job.take_answers()
        learned = job.learn()
        with job.folder.writing() as stage:
            learned.decide(stage)
            result = learned.report(_next_questions(learned, job.ledger.answers), stage)
            job.export_answers(stage)
            job.ledger.commit()
    return result


def _next_questions(learned: Round[Any], answers: list[Entry]) -> list[Entry]:
    """The audit is drawn first, so that the items most worth asking about can be audited too."""
    round, answered = 1 + max((entry.round for entry in answers), default=0), rows_of(answers)
    audit = learned.draw_audit(round, answered)
    return [Entry(row, round=round) for row in learned.ask(np.r_[answered, rows_of(audit)])] + audit


@contextmanager
def own_folder(
    out: Path, outputs: Sequence[str], inputs: Sequence[Path | None], answers: Sequence[Path], listener: Listener
) -> Iterator[tuple[Folder, Ledger]]:
    refuse_overwrite(out / LEDGER, [*inputs, *answers])
    with claim(out, outputs, inputs, listener) as folder:
        folder.in_place.append(out / LEDGER)
        folder.keep_as_private_as(answers)
        with closing(Ledger(restrict(out / LEDGER, folder.allowed))) as ledger:
            yield folder, ledger


class SheetJob(Job[Result]):
    """A job whose answers come on sheets of questions, or from the labelling page."""

    options: RunOptions | MapOptions
    notes: list[str]
    """Sentences for the user."""
    sheet: str
    """The name of the output that holds the questions."""
    column: str
    """The one that holds the answers."""
    classes: Sequence[str]
    """Those that are known without any answer."""
    earlier_classes: Sequence[str] = ()
    """Those of an earlier batch, by the names that they had."""
    labelled_keys: Sequence[tuple[int, str]]
    """A lasting key for each labelled item, and its class."""
    files: Mapping[Path, AnswerFile]
    """What was read from each of `answer_paths`."""
    frame: str
    """The sampling frame of an audit of the whole field."""
    takes_typed: bool
    """Whether what is typed into the folder's own sheet counts without `--answers`."""

    @abstractmethod
    def describe(self, rows: Sequence[int]) -> list[Place]: ...

    @abstractmethod
    def name_of(self, row: int) -> str: ...

    @abstractmethod
    def kept_columns(self, answers: Sequence[Entry]) -> Mapping[str, Any]: ...

    @property
    def answer_paths(self) -> list[Path]:
        """The files that may hold something new: our own, if they were typed into, and those that the user names."""
        folder, has_begun = self.folder, _BEGUN in self.ledger.facts
        own = [name for name in (KEPT, self.sheet) if folder.is_edited(name) or (name == KEPT and not has_begun)]
        given = [path for path in self._given if path != folder.path / self.sheet]
        return list(dict.fromkeys([*(folder.path / name for name in own if name in folder.present), *given]))

    def take_answers(self) -> None:
        folder, ledger = self.folder, self.ledger
        if is_first := _BEGUN not in ledger.facts:
            adopt_classes(ledger, folder.path / SUMMARY)
            ledger.note(_BEGUN, True)
        typed = {str(entry.label) for file in self.files.values() for entry in file.entries}
        self.notes += follow_classes(
            ledger, self.labelled_keys, self.options.rename or {}, {*typed, *self.classes, *self.earlier_classes}
        )
        merger = Merger(ledger, self.classes, self.describe, self.name_of, self.notes)
        export, sheet = (self.files.get(folder.path / name) for name in (KEPT, self.sheet))
        if is_first:
            adopt_answers(merger, export, folder.record, self.frame)
        elif export:
            merger.take_edits(export, exported_classes(folder.record))
        files = list(filter(None, [*map(self.files.get, self._given), sheet if self.takes_typed else None]))
        for file in with_authors(merger, files, KEPT) if files else ():
            merger.take(file)
        if sheet and not self.takes_typed and (news := merger.news(sheet)):
            raise InputError(
                f"{sheet.path} holds typed answers that are not kept yet ({len(news)}). "
                f"Add --answers {sheet.path}, or choose another --out."
            )
        self.notes += self._remarks()

    def export_answers(self, stage: Stage) -> None:
        self.exporter()(stage)

    def exporter(self) -> Callable[[Stage], None]:
        """Writes the answers as they are now, with the classes against which any edits of the file will be read."""
        ledger, answers, standing = self.ledger, self.ledger.answers, self.ledger.history.standing
        items = (ledger.items[entry.row] for entry in answers)
        exported = json.dumps({item: standing[item].class_id for item in items})

        def export(stage: Stage) -> None:
            self.folder.remember(exported=exported)
            if answers:
                write_csv(stage(KEPT), self.kept_columns(answers))
            elif KEPT in self.folder.present:
                self.folder.discard(KEPT)

        return export

    @property
    def _given(self) -> list[Path]:
        """Our own files go by their usual paths. The export is read in any case."""
        own = [self.folder.path / name for name in (KEPT, self.sheet) if name in self.folder.present]
        given = (next((each for each in own if each.samefile(path)), path) for path in self.options.answers)
        return [path for path in given if path != self.folder.path / KEPT]

    def _remarks(self) -> Iterator[str]:
        answers = self.ledger.answers
        for path in (path for path in self._given if not (path in self.files and self.files[path].entries)):
            if not answers:
                raise InputError(f"{path} has no answer in column {self.column!r}. Fill some in, and save the file.")
            yield f"{path} has no answer in column {self.column!r}, so it added nothing."
        if self.classes and (new := sorted({str(entry.label) for entry in answers} - set(self.classes))):
            yield f"The answers name a class that no labelled row has: {listed(new)}."
        if disputed := sum(is_disputed(entry.votes) for entry in answers):
            yield (
                f"People disagree on some items ({disputed:,}), where the likelier answer stands, by their records. "
                f"To settle them: {label_command(self.folder.path)}"
            )
        if absent := self.ledger.n_absent:
            yield f"Answers whose rows have left the field ({absent:,}) are not used, until those rows return."


def exported_classes(record: Mapping[str, str]) -> dict[int, int]:
    return {int(item): class_id for item, class_id in json.loads(record.get("exported", "{}")).items()}
