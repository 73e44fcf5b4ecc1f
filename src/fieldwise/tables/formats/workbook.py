"""Read the table in a spreadsheet's own file: xlsx, xls or ods."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.errors import InputError
from fieldwise.tables.formats.unsupported import refuse_binary
from fieldwise.tables.names import HEAD_ROWS, column_names, count_expected, find_header, listed
from fieldwise.tables.table import Table, cell_text, typed_table

MAX_WORKBOOK_BYTES = 2**29
MAX_SHEET_CELLS = 10_000_000
_ADDRESS = re.compile(rb"""\sr=["']([A-Z]{1,3})(\d+)["'][^<>]*(?<!/)>\s*<(?!/)""")  # of a cell that holds something


def workbook_table(path: Path, expect: Sequence[str]) -> Table:
    """The one sheet that holds a table with the expected columns."""
    sheets = {name: rows for name, rows in _sheets(path).items() if any(cell != "" for row in rows for cell in row)}
    if not sheets:
        raise InputError(f"{path} is empty.")
    heads = {name: _head(rows) for name, rows in sheets.items()}
    headers = {name: find_header(head, expect) for name, head in heads.items()}
    merits = {
        name: (count_expected(heads[name][headers[name]], expect), len(rows) > headers[name] + 1, len(rows[0]) > 1)
        for name, rows in sheets.items()
    }
    best = [name for name in sheets if merits[name] == max(merits.values())]
    if len(best) > 1:
        raise InputError(f"{path} has a table on each of the sheets {listed(best)}. Save the one to read on its own.")
    header = headers[best[0]]
    rows = _above_notes(sheets[best[0]], header)
    names = column_names(heads[best[0]][header], str(path))
    columns = [[row[j] for row in rows[header + 1 :]] for j in range(len(names))]
    return typed_table(str(path), names, columns, np.arange(header + 2, len(rows) + 1))


def _above_notes(rows: list[list[Any]], header: int) -> list[list[Any]]:
    """The rows without the sentences, such as on their source, that stand alone below an empty row at the end."""
    end = len(rows)
    for number in range(len(rows) - 1, header, -1):
        filled = [cell for cell in rows[number] if cell != ""]
        if (
            len(filled) > 1
            or len(rows[number]) < 3
            or any(not isinstance(cell, str) or " " not in cell for cell in filled)
        ):
            break
        end = end if filled else number
    return rows[:end]


def _head(rows: list[list[Any]]) -> list[list[str]]:
    start = next(number for number, row in enumerate(rows) if any(cell != "" for cell in row))
    return [[cell_text(cell) or "" for cell in row] for row in rows[: start + HEAD_ROWS]]


def _sheets(path: Path) -> dict[str, list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _refuse_huge(path)
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            return {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in shown
            }
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        if not _may_be_workbook(path):
            with path.open("rb") as stream:
                refuse_binary(stream.read(8192), str(path))
        raise InputError(f"{path} is no workbook, or is damaged or locked. Save it as xlsx or CSV.") from error


def _may_be_workbook(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return any(name.startswith("xl/") or name == "content.xml" for name in archive.namelist())
    return True


def _refuse_huge(path: Path) -> None:
    """A sheet is held as a full grid, so one stray cell in its far corner would take all memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV.")
        for name in archive.namelist():
            if "worksheets/" in name and _grid_size(archive, name) > MAX_SHEET_CELLS:
                raise InputError(f"{path} has a sheet over the limit of {MAX_SHEET_CELLS:,} cells. Save it as CSV.")


def _grid_size(archive: zipfile.ZipFile, name: str) -> int:
    width, height, tail = 0, 0, b""
    with archive.open(name) as member:
        for block in iter(partial(member.read, 2**22), b""):
            addresses = _ADDRESS.findall(tail + block)
            width = max([width, *map(_column_number, {letters for letters, _ in addresses})])
            height = max([height, *map(int, {digits for _, digits in addresses})])
            tail = block[-256:]
    return width * height


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
