"""Find the one field row that each answer was given for, or refuse.

A line names its row by id, or else by fingerprint, or else by number. Its cells never choose a row: they can only show
that it is the wrong one.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import category_key
from fieldwise.errors import InputError
from fieldwise.jobs.rows.field import FieldRows
from fieldwise.jobs.rows.fingerprints import read_fingerprint, row_check, row_hashes
from fieldwise.jobs.table.sheet import Sheet
from fieldwise.tables.features import is_images, without_guesses
from fieldwise.tables.table import Table

# Text that a spreadsheet may take for a date, a time or a long number, and write in another way.
_RETYPED = re.compile(r"(?i)(?!\d{1,11}$)(?=.*\d)([\d\W_et]|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)+")
_RIVALS, _MOST_ALIKE = 1000, 0.01
_OTHER_FILE = "Are the answers for another file, or were only some columns sorted?"


class Matcher:
    """Matches one sheet's lines with field rows."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self._id, self._numbers = sheet, sheet.field.id, sheet.numbers("row")
        read = [read_fingerprint(text, sheet.field.tag) for text in sheet.texts("fingerprint")]
        self._hashes = np.array([row_hash for _, row_hash in read], np.int64)
        for line, ((check, _), number) in enumerate(zip(read, self._numbers, strict=True)):
            if check and np.isfinite(number) and check != row_check(int(number)):
                raise self._refusal(
                    line, f"these are not the cells of row {number:.0f}. Were only some columns sorted?"
                )

    def mentions(self, rows: FieldRows, hashes: Array) -> Array:
        """The mask of the field rows that these answers may be for. Two of a kind are enough to show twins."""
        wanted, alike = np.isin(rows.table.rows, self._numbers), np.isin(hashes.astype(np.int64), self._hashes)
        for _ in range(2):
            first = np.flatnonzero(alike)[np.unique(hashes[alike], return_index=True)[1]]
            wanted[first], alike[first] = True, False
        if self._id:
            named = pc.is_in(id_keys(rows.table.text(self._id)), id_keys(self.sheet.ids()).drop_null())
            wanted |= named.to_numpy(zero_copy_only=False)
        return wanted

    def rows(self, found: FieldRows, sample: FieldRows) -> Array:
        """Each line's row number now, given the field rows that the lines mention."""
        if not len(self.sheet):
            return np.empty(0, np.int64)
        self._refuse_users_row_column(sample.table)
        index = _Index(found, self._id)
        typed, keys = self.sheet.ids().to_pylist(), id_keys(self.sheet.ids()).to_pylist()
        chosen = [self._choose(line, typed[line], keys[line], index) for line in range(len(self.sheet))]
        positions, by_id, twins = map(np.array, zip(*chosen, strict=True))
        rows = found.take(positions)
        moved = np.isfinite(self._numbers) & (rows.table.rows != self._numbers)
        if moved.any() and twins.any():
            raise self._refusal(
                twins.argmax(), "the field's rows have moved, and several are like this one. Remove the line."
            )
        self._refuse_other_cells(rows, sample, index.hashes[positions] == self._hashes, by_id, moved)
        return rows.table.rows

    def _choose(self, line: int, text: str | None, key: str | None, index: "_Index") -> tuple[int, bool, bool]:
        """A line's position in the index, whether its id alone told that, and whether only its number could."""
        numbered, alike = index.by_number[self._numbers[line]], index.by_hash[self._hashes[line]]
        named = index.by_id[key] if key else []
        if key:
            retyped = [at for at in numbered if at not in named and _RETYPED.fullmatch(index.ids[at] or "")]
            options = named + [at for at in retyped if at in alike or not named]
            if len(options) > 1 and not re.fullmatch(r"[1-9]\d*|0", str(text)):  # 7 may be what is left of 007
                options = [at for at in options if index.ids[at] == text] or options
            options = [at for at in options if at in alike] or options
        else:
            options = alike or numbered
        if len(options) == 1:
            return options[0], options == named, False
        if numbered and numbered[0] in options:
            return numbered[0], False, True
        if key:
            remedy = "Keep the columns 'row' and 'fingerprint' of to_label.csv." if options else _OTHER_FILE
            raise self._refusal(line, f"{len(options)} field rows have the {self._id} {text!r}. {remedy}")
        if options:
            raise self._refusal(
                line, "several field rows are like this one, and its number is none of theirs. Remove it."
            )
        raise self._refusal(line, f"the field in {index.source} has no row {self.sheet.texts('row')[line] or ''!r}.")

    def _refuse_other_cells(self, rows: FieldRows, sample: FieldRows, exact: Array, by_id: Array, moved: Array) -> None:
        """With the fingerprint, a person may have mended a cell. Without it, each must be the row's, if rounded."""
        lines = np.arange(len(rows))
        shown, differing, rounded = compare_cells(self.sheet, lines, rows.features, by_id)
        has_id = self.sheet.ids().is_valid().to_numpy(zero_copy_only=False)
        needs_proof = moved | (self._hashes >= 0) | (has_id & ~by_id & ~self._same_ids(rows))
        wrong = np.where(exact, 2 * differing > shown, (differing > 0) | (needs_proof & (shown == 0)))
        rivals = sample.features.take(np.linspace(0, len(sample) - 1, min(len(sample), _RIVALS)).astype(np.intp))
        for line in lines[~exact & ~wrong & rounded & (~by_id | (self._hashes >= 0))]:
            _, unlike, inexact = compare_cells(self.sheet, np.full(len(rivals), line), rivals)
            if (inexact & (unlike == 0)).sum() > 1 + _MOST_ALIKE * len(rivals):
                raise self._refusal(
                    line, "its cells are rounded too far to tell its row from others. Keep their decimals."
                )
        if wrong.any():
            row, source = rows.table.rows[wrong.argmax()], rows.table.source
            named = f"{self._numbers[wrong.argmax()]:.0f}" if moved[wrong.argmax()] else row
            raise self._refusal(wrong.argmax(), f"these are not the cells of row {named} in {source}. {_OTHER_FILE}")

    def _same_ids(self, rows: FieldRows) -> Array:
        theirs, ours = self.sheet.ids(), rows.table.text(self._id) if self._id else self.sheet.ids()
        return pc.equal(id_keys(theirs), id_keys(ours)).fill_null(False).to_numpy(zero_copy_only=False)

    def _refuse_users_row_column(self, sample: Table) -> None:
        """Bare numbers under `row` could count the rows, or be values of the field's own column of that name."""
        name, sheet = self.sheet.own("row"), self.sheet
        is_bare = not (sheet.own("why") or sheet.own("fingerprint") or any(sheet.ids().to_pylist()))
        if is_bare and name and sample.find(name) and not any(map(sheet.echo, sheet.field.columns.names)):
            values = sample.try_numbers(name)[0]
            if np.isin(self._numbers, values).all() and np.isin(self._numbers, values[values != sample.rows]).any():
                raise InputError(
                    f"{sheet.table.source}: is {name!r} the field's own column? If so, pass --id {name}. "
                    "If it counts the rows, call it 'fieldwise row'."
                )

    def _refusal(self, line: Any, why: str) -> InputError:
        return InputError(f"{self.sheet.table.where(int(line))}: {why}")


class _Index:
    """Some field rows' positions, by each thing that can name them."""

    def __init__(self, rows: FieldRows, id: str | None) -> None:
        self.source, self.hashes = rows.table.source, row_hashes(rows.features).astype(np.int64)
        self._ids = rows.table.text(id) if id else pa.nulls(len(rows), pa.string())
        self.by_number, self.by_hash = positions_of(rows.table.rows.tolist()), positions_of(self.hashes.tolist())
        self.by_id = positions_of(id_keys(self._ids).to_pylist())

    @cached_property
    def ids(self) -> list[str | None]:
        return self._ids.to_pylist()


def positions_of(keys: Iterable[Any]) -> dict[Any, list[int]]:
    positions = defaultdict(list)
    for position, key in enumerate(keys):
        positions[key].append(position)
    return positions


def id_keys(ids: pa.Array) -> pa.Array:
    """Ids without what a spreadsheet changes: leading zeros, a decimal zero and the case of TRUE."""
    return pc.replace_substring_regex(pc.utf8_lower(ids), r"^0*(\d+)(\.0+)?$", r"\1")


def compare_cells(sheet: Sheet, lines: Array, features: pa.Table, by_id: Any = False) -> tuple[Array, Array, Array]:
    """For these lines and their rows: how many cells each shows, how many differ, and whether any was rounded.

    On a line that is known `by_id`, a cell that was emptied is no difference.
    """
    filled, shown, differing, rounded = np.zeros((4, len(lines)), int)
    distinct, repeat = np.unique(lines, return_inverse=True)
    table = sheet.table.take(distinct)
    features = without_guesses(features)
    for name, ours in zip(features.column_names, features.columns, strict=True):
        if not (echo := sheet.echo(name)) or is_images(ours):
            continue
        texts = table.text(echo)
        if pa.types.is_floating(ours.type):
            numbers, unread = table.try_numbers(echo)
            theirs, values = numbers[repeat], ours.to_numpy()
            margins = np.array([_half_last_digit(number) for number in numbers])[repeat]
            same = (theirs == values) | ~(np.isfinite(theirs) | np.isfinite(values)) | unread[repeat]
            same |= by_id & ~np.isfinite(theirs)
            with np.errstate(invalid="ignore"):
                near = ~same & (np.abs(theirs - values) <= margins + _lost_in_parsing(np.abs(values)))
            rounded += near
            differing += ~(same | near)
        else:
            pairs = zip(id_keys(texts).take(repeat).to_pylist(), id_keys(ours.cast("string")).to_pylist(), strict=True)
            unlike = np.array(
                [bool(b) and category_key(a) != category_key(b) and not _RETYPED.fullmatch(b) for a, b in pairs], bool
            )
            differing += unlike & ~(by_id & texts.is_null().to_numpy(zero_copy_only=False)[repeat])
        filled += texts.is_valid().to_numpy(zero_copy_only=False)[repeat]
        shown += 1
    return shown * (filled > 0), differing * (filled > 0), rounded > 0


def _lost_in_parsing(sizes: Array) -> Array:
    """pandas before 3.1 cuts a number off after 16 decimals, however many of them are zeros."""
    return np.clip(1e-16, 1e-14 * sizes, 1e-10 * sizes)


def _half_last_digit(number: float) -> float:
    """How far rounding can have moved a number. Zeros before the point count as digits, but in 1.23E+11."""
    if not np.isfinite(number):
        return 0.0
    place = int(Decimal(f"{number:.15g}").normalize().as_tuple().exponent)
    return 0.5 * 10.0 ** (place if abs(number) >= 1e11 else min(place, 0))
