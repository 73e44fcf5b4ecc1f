"""The points to label, and the answers that come back on them. An entry's `row` is the number of its pixel."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fieldwise.answers import AnswerFile, Entry
from fieldwise.answers.entries import rows_of, signed, votes_text
from fieldwise.answers.history import OWNER
from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import category_key
from fieldwise.errors import InputError
from fieldwise.jobs.map.names import POINTS
from fieldwise.rasters.grid import Grid
from fieldwise.rasters.vectors import Vectors, write_points
from fieldwise.tables import Table, read_table
from fieldwise.tables.labelled import refuse_doubtful, typed_labels
from fieldwise.tables.names import name_key

_TAKEN = ("why", "chance", "round", "drawnfrom", "row", "column", "x", "y", "fid", "geom", "answeredby", "allanswers")


@dataclass(frozen=True)
class Sheets:
    """How the answers about one scene are read and written."""

    grid: Grid
    tag: str
    """A digest of the scene. An audit speaks only for the scene that it was drawn from."""
    names: dict[int, str]
    """The classes by their codes in the folder's maps."""
    label: str | None
    unlabelled: str | None = None
    follow_links: bool = False

    @property
    def column(self) -> str:
        return "class" if self.label is None or name_key(self.label) in _TAKEN else self.label

    def named(self, text: str) -> str:
        """The name of the class, if this is no name but its code."""
        is_code = text.isascii() and text.isdigit() and text not in self.names.values()
        return self.names.get(int(text), text) if is_code else text

    def read(self, path: Path, notes: list[str]) -> AnswerFile:
        """The points that have an answer, from a layer of points or a table with x and y."""
        if (log := path.with_name(f"{path.name}-wal")).exists() and log.stat().st_size:
            raise InputError(f"{path} is being edited in another program. Save it and close it there, and run again.")
        vectors = None if path.suffix.lower() == ".csv" else Vectors.read(path, None, self.follow_links)
        table = vectors.table if vectors else read_table(path, expect=["x", "y"], label=self.column)
        labels = typed_labels(table, table.find(self.column) or table.find("class") or self.column, self.unlabelled)
        wanted = labels.astype(bool)
        table, labels = table.take(wanted), labels[wanted]
        if not wanted.any():
            return AnswerFile(path, [], table.where)
        names = np.array(list(map(self.named, labels)), object)
        if self.unlabelled != "":
            refuse_doubtful(table, names, self.names.values())
        pixels = self._pixels(table, vectors.take(wanted) if vectors else None)
        probabilities = [each or None for each in self._probabilities(table, pixels, notes).tolist()]
        rounds = np.nan_to_num(_numbers(table, "round")).clip(0, 1e6).astype(int).tolist()
        frames = (each and self.tag for each in probabilities)
        entries = list(map(Entry, pixels.tolist(), names, probabilities, rounds, frames))
        authors = [OWNER] * len(table) if table.find("all_answers") else _texts(table, "answered_by")
        return AnswerFile(path, signed(entries, authors), table.where)

    def write_points(self, path: Path, entries: Sequence[Entry]) -> None:
        columns = self._columns(entries) | {"answered_by": np.full(len(entries), None)}
        write_points(path, Path(POINTS).stem, self.grid, rows_of(entries), columns)

    def kept_columns(self, entries: Sequence[Entry]) -> dict[str, Array]:
        x, y = self.grid.centres(rows_of(entries)).T
        votes = {"all_answers": np.array(list(map(votes_text, entries)), object)}
        return {"x": x, "y": y} | self._columns(entries) | (votes if any(entry.votes for entry in entries) else {})

    def _columns(self, entries: Sequence[Entry]) -> dict[str, Array]:
        """The map's own class is left out, so that it cannot sway an answer."""
        rows, columns = np.divmod(rows_of(entries), self.grid.shape[1])
        return {
            self.column: np.array([entry.label for entry in entries], object),
            "why": np.array(["audit" if entry.probability else "asked" for entry in entries], object),
            "chance": np.array([entry.probability for entry in entries], float),
            "round": np.array([entry.round for entry in entries], np.int32),
            "row": rows,
            "column": columns,
            "drawn_from": np.array([self.tag if entry.probability else None for entry in entries], object),
        }

    def _pixels(self, table: Table, vectors: Vectors | None) -> Array:
        if vectors is None:
            points = np.column_stack([table.numbers("x"), table.numbers("y")])
            if (lacking := ~np.isfinite(points).all(axis=1)).any():
                raise InputError(f"{table.where(int(lacking.argmax()))}: the answer lacks its x or y. Fill both in.")
            places = self.grid.places(points)
        else:
            places = vectors.answer_points(self.grid)
        if (outside := (pixels := self.grid.pixels(places)) < 0).any():
            raise InputError(
                f"{table.where(int(outside.argmax()))}: the point lies outside the scene's {self.grid}. Remove it."
            )
        return pixels

    def _probabilities(self, table: Table, pixels: Array, notes: list[str]) -> Array:
        """Each audit point's inclusion probability, and zero for any other, or for one that has been moved."""
        audit = np.array([category_key(why) == "audit" for why in _texts(table, "why")])
        probabilities = np.where(audit, _numbers(table, "chance"), 0)
        if (wrong := audit & ~((probabilities > 0) & (probabilities <= 1))).any():
            raise InputError(
                f"{table.where(int(wrong.argmax()))}: an audit point's chance must be above 0 and at most 1. "
                f"Restore it from {POINTS}, with all its decimals."
            )
        drawn = _numbers(table, "row") * self.grid.shape[1] + _numbers(table, "column")
        fair = (drawn == pixels) & (np.array(_texts(table, "drawn_from")) == self.tag)
        if unfair := int((audit & ~fair).sum()):
            notes.append(
                f"Audit points that were moved, or drawn from another scene, teach but are no audit ({unfair:,})."
            )
        return probabilities * fair


def _numbers(table: Table, name: str) -> Array:
    return table.try_numbers(name)[0] if table.find(name) else np.full(len(table), np.nan)


def _texts(table: Table, name: str) -> list[str | None]:
    return table.text(name).to_pylist() if table.find(name) else [None] * len(table)
