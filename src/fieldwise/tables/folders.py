"""List the files in a folder."""

from collections.abc import Iterator
from pathlib import Path

_NOT_THE_USERS = ("__MACOSX", "@eaDir")  # what macOS and Synology leave beside files


def files_below(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Links are followed, but not in circles. Hidden names, and subfolders of our own results, are passed over."""
    entries = [] if folder.resolve() in above else list(folder.iterdir())
    if above and any(entry.name.startswith(".fieldwise-") for entry in entries):
        return
    for entry in entries:
        if not entry.name.startswith((".", *_NOT_THE_USERS)):
            yield from files_below(entry, above | {folder.resolve()}) if entry.is_dir() else [entry]
