"""Write a file whole or not at all, and no more readable than it should be."""

import errno
import glob
import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ANYONE = 0o777


@contextmanager
def replacing(path: str | os.PathLike[str], allowed: int = ANYONE) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block ends without an error.

    The scratch file keeps the suffix, for writers that choose a format by it. A file that is replaced keeps those of
    its permissions that are `allowed`, and a link keeps pointing at it. A pipe or a device is written to directly.
    """
    if Path(path).is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".{target.stem[:50]}.{secrets.token_hex(4)}.partial{target.suffix}")
    try:
        yield open_scratch(scratch, target, allowed)
        close_scratch(scratch, target, allowed)
        try:
            scratch.replace(target)
        except PermissionError as error:  # which names the scratch file
            raise held_open(path) from error
    finally:
        scratch.unlink(missing_ok=True)


def open_scratch(scratch: Path, target: Path, allowed: int) -> Path:
    """Make an empty file to replace `target`. What replaces a private file is private while it is written, too."""
    scratch.parent.mkdir(parents=True, exist_ok=True)
    scratch.touch((target.stat().st_mode if target.exists() else 0o666) & allowed | 0o600)
    return scratch


def close_scratch(scratch: Path, target: Path, allowed: int) -> None:
    with scratch.open("rb+") as written:
        os.fsync(written.fileno())
    if target.exists():
        scratch.chmod(target.stat().st_mode & allowed)


def file_digest(file: Path) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def leftovers(path: Path) -> Iterator[Path]:
    """The scratch files of `replacing` that a killed process left beside `path`."""
    target = path.resolve()
    return target.parent.glob(f".{glob.escape(target.stem[:50])}.????????.partial{glob.escape(target.suffix)}")


def held_open(path: str | os.PathLike[str]) -> PermissionError:
    """Windows does not replace a file that a program such as Excel has open."""
    advice = "cannot be replaced. If another program has it open, close it there and run again"
    return PermissionError(errno.EACCES, advice, os.fspath(path))
