"""Check a path before anything is written to it."""

from collections.abc import Iterable
from pathlib import Path

from fieldwise.errors import InputError


def refuse_overwrite(out: Path, inputs: Iterable[Path | str | None]) -> None:
    """Refuse an output path that is one of the inputs, or a folder or a device."""
    if not out.exists():
        return
    if not out.is_file():
        raise InputError(f"{out} is not a plain file, so it cannot be written. Choose another --out.")
    if any(path is not None and Path(path).exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is an input, and would be overwritten. Choose another --out.")
