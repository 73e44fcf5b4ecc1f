"""Keep vectors for later calls and later runs, in a bounded store that says nothing of their items."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import platformdirs

from fieldwise.core.arrays import Array

STORED = np.dtype("<f2")
DISK_BYTES, MEMORY_BYTES = 2**30, 2**27
_TABLE = "CREATE TABLE IF NOT EXISTS vectors (name BLOB UNIQUE, vector BLOB)"


class Cache:
    """Vectors by their items' digests. The oldest go once it is full.

    Much of a text can be guessed from its vector. So each is enciphered with its digest, which is not stored: only
    someone who has the item can find or read its vector (convergent encryption).
    """

    def __init__(self, file: Path | str, most_bytes: int) -> None:
        self._db, self._lock = sqlite3.connect(file, timeout=30, check_same_thread=False), threading.Lock()
        self._db.executescript(f"PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; {_TABLE}")
        self._most_bytes = most_bytes

    def get(self, encoder: str, digests: Iterable[bytes]) -> dict[bytes, Array]:
        found = {}
        with self._lock, suppress(sqlite3.DatabaseError):
            for digest in digests:
                secret = encoder.encode() + digest
                if row := self._db.execute("SELECT vector FROM vectors WHERE name = ?", [_name(secret)]).fetchone():
                    found[digest] = _ciphered(row[0], secret).view(STORED)
        return found

    def put(self, encoder: str, vectors: dict[bytes, Array]) -> None:
        """A full disk or a damaged file costs time, but never a run."""
        secrets = {encoder.encode() + digest: vector.tobytes() for digest, vector in vectors.items()}
        rows = [(_name(secret), _ciphered(content, secret).tobytes()) for secret, content in secrets.items()]
        with self._lock, suppress(sqlite3.DatabaseError), self._db:
            self._db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
            while self._bytes_used() > self._most_bytes and self._drop_oldest(len(rows)):
                pass

    def _bytes_used(self) -> int:
        figures = ("page_count", "freelist_count", "page_size")
        pages, free, size = (self._db.execute(f"PRAGMA {name}").fetchone()[0] for name in figures)
        return int((pages - free) * size)

    def _drop_oldest(self, count: int) -> int:
        oldest = "SELECT rowid FROM vectors ORDER BY rowid LIMIT ?"
        return self._db.execute(f"DELETE FROM vectors WHERE rowid IN ({oldest})", [count]).rowcount


def open_cache(lasting: bool) -> Cache:
    """The user's cache on disk if the vectors should last, and it can be had. Otherwise one in memory."""
    folder = os.environ.get("FIELDWISE_CACHE", platformdirs.user_cache_dir("fieldwise")) if lasting else ""
    return _cache_in(folder, os.getpid())


@cache
def _cache_in(folder: str, process: int) -> Cache:
    """A forked process must not use its parent's connection."""
    if not folder:
        return Cache(":memory:", MEMORY_BYTES)
    try:
        file = Path(folder).expanduser() / "vectors.sqlite"
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        file.touch(0o600)
        return Cache(file, DISK_BYTES)
    except (OSError, sqlite3.DatabaseError):
        return _cache_in("", process)


def _name(secret: bytes) -> bytes:
    return hashlib.blake2b(secret, digest_size=16).digest()


def _ciphered(content: bytes, secret: bytes) -> Array:
    """Enciphers and deciphers."""
    return np.frombuffer(content, np.uint8) ^ np.frombuffer(hashlib.shake_128(secret).digest(len(content)), np.uint8)
