"""The points to label, and the answers that come back on them. An entry's `row` is the number of its pixel."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import category_key
from fieldwise.errors import InputError
from fieldwise.jobs.folder import KEPT, Folder
from fieldwise.jobs.map import POINTS
from fieldwise.jobs.sheet import Entry
from fieldwise.rasters.grid import Grid
from fieldwise.rasters.legend import Legend
from fieldwise.rasters.vectors import Vectors, write_points
from fieldwise.tables import Table, read_table
from fieldwise.tables.labelled import refuse_doubtful, respell, typed_labels
from fieldwise.tables.names import name_key

_TAKEN = ("why", "chance", "round", "drawnfrom", "row", "column", "x", "y", "fid", "geom")


@dataclass(frozen=True)
class Sheets:
    """How the answers about one scene are read and written."""

    grid: Grid
    tag: str
    """A digest of the scene. An audit speaks only for the scene that it was drawn from."""
    legend: Legend
    label: str | None
    unlabelled: str | None = None
    follow_links: bool = False

    @property
    def column(self) -> str:
        return "class" if self.label is None or name_key(self.label) in _TAKEN else self.label

    def gather(self, folder: Folder, files: Sequence[Path]) -> tuple[list[Entry], list[str]]:
        """The folder's answers and those in these files, and sentences on what is new."""
        notes: list[str] = []
        points = folder.path / POINTS
        if (log := points.with_name(f"{POINTS}-wal")).exists() and log.stat().st_size:
            raise InputError(f"{points} is being edited in another program. Save it and close it there, and run again.")
        kept = self.read(folder.path / KEPT, notes) if KEPT in folder.present else []
        sheets = [self.read(file, notes) for file in files]
        blank = [file for file, sheet in zip(files, sheets, strict=True) if not sheet]
        if blank and not (kept or any(sheets)):
            raise InputError(f"{blank[0]} has no answer in column {self.column!r}. Fill some in, and save the layer.")
        notes += [f"{file} has no answer in column {self.column!r}, so it added nothing." for file in blank]
        answers = self.merged([*kept, *(entry for sheet in sheets for entry in sheet)], notes)
        self._refuse_loss(folder, answers)
        return answers, notes

    def merged(self, entries: Sequence[Entry], notes: list[str]) -> list[Entry]:
        """One answer a pixel, spelled as its class is. A later one corrects an earlier."""
        answers: dict[int, Entry] = {}
        labels = respell([self.legend.named(str(entry.label)) for entry in entries], self.legend.names)
        for entry, label in zip(entries, labels, strict=True):
            if (earlier := answers.get(entry.row)) and earlier.label != label:
                notes.append(f"The answer {self._place(entry.row)} was changed from {earlier.label!r} to {label!r}.")
            answers[entry.row] = replace(earlier if earlier and earlier.chance else entry, label=label)
        return list(answers.values())

    def read(self, path: Path, notes: list[str]) -> list[Entry]:
        """The points that have an answer, from a layer of points or a table with x and y."""
        vectors = None if path.suffix.lower() == ".csv" else Vectors.read(path, None, self.follow_links)
        table = vectors.table if vectors else read_table(path, expect=["x", "y"], label=self.column)
        labels = typed_labels(table, table.find(self.column) or table.find("class") or self.column, self.unlabelled)
        wanted = labels.astype(bool)
        table, labels = table.take(wanted), labels[wanted]
        if not wanted.any():
            return []
        if self.unlabelled is None:
            refuse_doubtful(table, labels, self.legend.names)
        pixels = self._pixels(table, vectors.take(wanted) if vectors else None)
        chances, rounds = self._chances(table, pixels, notes), np.nan_to_num(_numbers(table, "round")).clip(0, 1e6)
        given: dict[int, str] = {}
        for line, (pixel, label) in enumerate(zip(pixels.tolist(), labels, strict=True)):
            if category_key(given.setdefault(pixel, label)) != category_key(label):
                raise InputError(
                    f"{table.where(line)}: its pixel is answered twice, as {given[pixel]!r} and {label!r}. Keep one."
                )
        cells = zip(pixels.tolist(), labels, chances.tolist(), rounds.astype(int).tolist(), strict=True)
        return [Entry(pixel, label, chance or None, round) for pixel, label, chance, round in cells]

    def write_points(self, path: Path, entries: Sequence[Entry]) -> None:
        write_points(path, Path(POINTS).stem, self.grid, pixels_of(entries), self._columns(entries))

    def kept_columns(self, entries: Sequence[Entry]) -> dict[str, Array]:
        x, y = self.grid.centres(pixels_of(entries)).T
        return {"x": x, "y": y} | self._columns(entries)

    def _columns(self, entries: Sequence[Entry]) -> dict[str, Array]:
        """The map's own class is left out, so that it cannot sway an answer."""
        rows, columns = np.divmod(pixels_of(entries), self.grid.shape[1])
        return {
            self.column: np.array([entry.label for entry in entries], object),
            "why": np.array(["audit" if entry.chance else "asked" for entry in entries], object),
            "chance": np.array([entry.chance for entry in entries], float),
            "round": np.array([entry.round for entry in entries], np.int32),
            "row": rows,
            "column": columns,
            "drawn_from": np.array([self.tag if entry.chance else None for entry in entries], object),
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

    def _chances(self, table: Table, pixels: Array, notes: list[str]) -> Array:
        """Each audit point's chance, and zero for any other, or for one that is no longer where the lot fell."""
        audit = np.array([category_key(why) == "audit" for why in _texts(table, "why")])
        chances = np.where(audit, _numbers(table, "chance"), 0)
        if (wrong := audit & ~((chances > 0) & (chances <= 1))).any():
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
        return chances * fair

    def _refuse_loss(self, folder: Folder, answers: list[Entry]) -> None:
        points = folder.path / POINTS
        typed = self.read(points, []) if folder.is_edited(POINTS) else []
        if len(unused := np.setdiff1d(pixels_of(typed), pixels_of(answers))):
            raise InputError(
                f"{points} holds answers that are not kept yet ({len(unused)}). "
                f"Add --answers {points}, or choose another --out."
            )

    def _place(self, pixel: int) -> str:
        return "at row {}, column {}".format(*divmod(pixel, self.grid.shape[1]))


def pixels_of(entries: Iterable[Entry]) -> Array:
    return np.array([entry.row for entry in entries], np.int64)


def _numbers(table: Table, name: str) -> Array:
    return table.try_numbers(name)[0] if table.find(name) else np.full(len(table), np.nan)


def _texts(table: Table, name: str) -> list[str | None]:
    return table.text(name).to_pylist() if table.find(name) else [None] * len(table)
