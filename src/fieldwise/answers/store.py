"""The ledger's file: an SQLite database whose rows cannot be changed or deleted. schema.sql describes it."""

import errno
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from fieldwise.errors import InputError

VERSION = 1
_TABLES = ("events", "places", "facts", "decisions")
_WAIT_SECONDS = 30


class Store:
    """What is appended counts once it is committed. A file that was never committed to is removed again."""

    def __init__(self, path: Path | None) -> None:
        """With no path, it lives in memory."""
        self._path = path
        with self._reporting():
            self._database = sqlite3.connect(path or ":memory:", timeout=_WAIT_SECONDS, check_same_thread=False)
            self._database.row_factory = sqlite3.Row
        try:
            if self._version > VERSION:
                raise InputError(f"{path} is from a newer release. Upgrade fieldwise.")
        except InputError:
            self._database.close()
            raise

    def rows(self, table: str, **equal: Any) -> Iterator[dict[str, Any]]:
        """In the order in which they came."""
        where = " AND ".join(["1", *(f"{name} = :{name}" for name in equal)])
        with self._reporting():
            query = f"SELECT * FROM {table} WHERE {where} ORDER BY number"
            for row in self._database.execute(query, equal) if self._version else ():
                yield {name: row[name] for name in row.keys()[1:]}

    def append(self, table: str, row: Mapping[str, Any]) -> None:
        with self._reporting():
            if not (self._database.in_transaction or self._version):
                self._create()
            marks = ", ".join("?" * len(row))
            self._database.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()])

    def commit(self) -> None:
        with self._reporting():
            self._database.commit()

    def rollback(self) -> None:
        with self._reporting():
            self._database.rollback()

    def close(self) -> None:
        self._database.close()
        if self._path and self._path.exists() and not self._path.stat().st_size:
            self._path.unlink()

    @property
    def _version(self) -> int:
        with self._reporting():
            return self._database.execute("PRAGMA user_version").fetchone()[0]

    def _create(self) -> None:
        guards = [
            f"CREATE TRIGGER no_{change}_in_{table} BEFORE {change} ON {table} "
            "BEGIN SELECT RAISE(ABORT, 'The ledger is append-only.'); END;"
            for table in _TABLES
            for change in ("update", "delete")
        ]
        schema = (files("fieldwise.answers") / "schema.sql").read_text("utf-8")
        self._database.executescript("\n".join(["BEGIN;", schema, *guards, f"PRAGMA user_version = {VERSION};"]))

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:  # such as a full disk
            raise OSError(errno.EIO, str(error), str(self._path)) from error
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{self._path} is damaged ({error}). Restore it, or move it away to go on from kept_answers.csv."
            ) from error
