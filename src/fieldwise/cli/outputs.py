"""Check a path before anything is written to it."""

from collections.abc import Iterable
from pathlib import Path

from fieldwise.errors import InputError

DECISIONS = "decisions.csv"
COLUMNS = ("decision", "confidence", "rejected", "reason")
MARKER = ".fieldwise-job.json"


def refuse_overwrite(out: Path, inputs: Iterable[Path | str | None]) -> None:
    """Refuse an output path that is one of the inputs, or a folder or a device."""
    if not out.exists():
        return
    if not out.is_file():
        raise InputError(f"{out} is not a plain file, so it cannot be written. Choose another --out.")
    if any(path is not None and Path(path).exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is an input, and would be overwritten. Choose another --out.")


def refuse_other_content(out: Path) -> None:
    """Refuse a path for decisions unless it is free, or holds earlier decisions that belong to no run."""
    if out.suffix.lower() in (".xlsx", ".parquet", ".gz", ".json"):
        raise InputError(f"The decisions are written as CSV, so {out.name} would be misnamed. End it in .csv.")
    if out.name == DECISIONS and (out.parent / MARKER).exists():
        raise InputError(f"{out} belongs to the run in that folder. Choose another --out.")
    if out.exists():
        with out.open("rb") as stream:
            header = stream.readline(10_000).strip()
        if out.stat().st_size and not header.endswith(",".join(COLUMNS).encode()):
            raise InputError(f"{out} holds something other than decisions. Choose another --out, or remove it.")
