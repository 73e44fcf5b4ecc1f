"""Read a list of classes, each with an optional description."""

import csv
import json
import re
from pathlib import Path

from fieldwise.errors import InputError
from fieldwise.tables.names import listed, name_key
from fieldwise.tables.reading import read_table
from fieldwise.tables.text import read_text

_TABLES = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".jsonl")
_NAME_HEADINGS = {"class", "classes", "classname", "classnames", "name", "names", "label", "labels", "category"}
_NAME_HEADINGS |= {"categories", "code", "intent", "topic"}
_DESCRIPTION_HEADINGS = {"description", "descriptions", "definition", "meaning", "explanation", "notes"}
_BULLET = re.compile(r"^([-*•]|\d+[.)])\s+")
_NAME_END = re.compile(r":(?:\s+|$)|\t|\s[-–—=]\s")  # noqa: RUF001


def read_class_list(path: Path, encoding: str | None = None) -> dict[str, str]:
    """Each class's description, or "", in the file's order.

    The file holds a name a line, lines of `name: description`, JSON, or a table of names and descriptions.
    """
    rows = [[" ".join(cell.split()) for cell in row] for row in _rows(Path(path), encoding)]
    pairs = _pairs([row for row in rows if any(row)])
    if any(not name for name, _ in pairs):
        raise InputError(f"{path} has a description with no class name before it.")
    keys = [name_key(name) for name, _ in pairs]
    if repeated := [name for i, (name, _) in enumerate(pairs) if keys[i] in keys[:i]]:
        raise InputError(f"{path} lists {listed(repeated)} more than once.")
    if len(pairs) < 2:
        raise InputError(f"{path} must list at least two classes: one a line, as `name` or `name: description`.")
    return dict(pairs)


def _rows(path: Path, encoding: str | None) -> list[list[str]]:
    if path.suffix.lower() in _TABLES:
        table = read_table(path, encoding=encoding)
        columns = [[cell or "" for cell in table.text(name).to_pylist()] for name in table.names]
        return [list(table.names), *map(list, zip(*columns, strict=True))]
    text = read_text(path, encoding)
    if path.suffix.lower() == ".json":
        return _json_rows(text, path)
    every = [line for line in text.splitlines(keepends=True) if not line.startswith("```")]
    text = "".join(every[next((i for i, line in enumerate(every) if _is_heading(line)), 0) :])
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("# ")]
    first = lines[0] if lines else ""
    mark = min(",;\t", key=lambda mark: (first + mark).index(mark))
    if len(lines) == 1:
        return [[name] for name in next(csv.reader(lines, delimiter=mark, skipinitialspace=True))]
    is_headed = name_key(first.partition(mark)[0].strip('"')) in _NAME_HEADINGS
    if is_headed or (path.suffix.lower() in (".csv", ".tsv") and ": " not in first.partition(mark)[0]):
        return list(csv.reader(text.splitlines(keepends=True), delimiter=mark, skipinitialspace=True))
    parts = (_NAME_END.split(_BULLET.sub("", line.strip()), maxsplit=1) for line in lines)
    return [[name.strip('*`" '), *rest] for name, *rest in parts]


def _is_heading(line: str) -> bool:
    """Of names and descriptions. Anything above it is a title."""
    keys = {name_key(cell.strip('" ')) for cell in re.split(r"[,;\t]", line.strip())}
    return bool(keys & _NAME_HEADINGS and keys & _DESCRIPTION_HEADINGS)


def _json_rows(text: str, path: Path) -> list[list[str]]:
    try:
        given = json.loads(text)
        if isinstance(given, dict):
            return [[name, description or ""] for name, description in given.items()]
        if isinstance(given[0], dict):
            return [list(given[0]), *([str(each.get(key) or "") for key in given[0]] for each in given)]
        return [[str(name)] for name in given]
    except (ValueError, TypeError, LookupError, AttributeError):
        raise InputError(f"{path} must hold a JSON list of names, or an object of names and descriptions.") from None


def _pairs(rows: list[list[str]]) -> list[tuple[str, str]]:
    """Names and descriptions, from the columns that a heading names or else from the first two."""
    heading = [name_key(cell) for cell in rows[0]] if rows else []
    names = [j for j, key in enumerate(heading) if key in _NAME_HEADINGS]
    descriptions = [j for j, key in enumerate(heading) if key in _DESCRIPTION_HEADINGS]
    name = names[0] if names else 0
    description = descriptions[0] if descriptions else int(name == 0)
    padded = ([*row, *[""] * (len(heading) + 1)] for row in rows[bool(names or descriptions) :])
    return [(row[name], row[description]) for row in padded]
