"""The output folder of a run: whose it is, and how its files are replaced without losing anyone's work."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from fieldwise.atomic import replacing
from fieldwise.cli.outputs import DECISIONS, MARKER, refuse_overwrite
from fieldwise.errors import InputError
from fieldwise.tables.parquet import parquet_files

SUMMARY, REPORT, MODEL = "summary.json", "report.html", "model.fieldwise"
TO_LABEL, KEPT = "to_label.csv", "kept_answers.csv"
_OUTPUTS = (DECISIONS, SUMMARY, REPORT, MODEL, TO_LABEL, KEPT)


@dataclass(frozen=True)
class RunFolder:
    """A folder that is free for this job, or holds an earlier run of it."""

    path: Path
    job: str
    """A digest of the input files and the label column. Options may change from run to run."""
    blank_sheet: str | None
    """A digest of to_label.csv as it was written."""

    @classmethod
    def claim(cls, path: Path, inputs: Sequence[Path], label: str) -> "RunFolder":
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, and --out needs a folder.")
        for name in _OUTPUTS:
            refuse_overwrite(path / name, inputs)
        files = [file for each in inputs for file in parquet_files(each)]
        job = hashlib.sha256(" ".join([*map(_digest, files), label]).encode()).hexdigest()
        folder = cls(path, job, _marker(path).get("to_label"))
        folder._refuse_other_job()
        return folder

    @property
    def edited_sheet(self) -> Path | None:
        """to_label.csv, if someone has changed it."""
        sheet = self.path / TO_LABEL
        return sheet if sheet.exists() and not self.is_blank_sheet(sheet) else None

    def is_blank_sheet(self, path: Path) -> bool:
        return path.is_file() and _digest(path) == self.blank_sheet

    @property
    def kept_answers(self) -> list[Path]:
        return [self.path / KEPT] if (self.path / KEPT).exists() else []

    @contextmanager
    def writing(self) -> Iterator[Callable[[str], Path]]:
        """Yield a function that gives the scratch path for an output's name.

        No output is replaced until all are written. They then move in, in the reverse of the order asked for.
        """
        staged: dict[str, Path] = {}
        with ExitStack() as stack:

            def stage(name: str) -> Path:
                staged[name] = stack.enter_context(replacing(self.path / name))
                return staged[name]

            yield stage
            self._refuse_other_job()
            self._set_edited_sheet_aside()
            with replacing(self.path / MARKER) as scratch:
                scratch.write_text(json.dumps({"job": self.job, "to_label": _digest(staged[TO_LABEL])}))
        for name in _OUTPUTS:
            for left_by_a_kill in self.path.glob(f".*{Path(name).stem}.*.partial{Path(name).suffix}"):
                left_by_a_kill.unlink(missing_ok=True)

    def _refuse_other_job(self) -> None:
        present = [name for name in _OUTPUTS if (self.path / name).exists()]
        if present and (marker := _marker(self.path)).get("job") != self.job:
            what = "a run on other files or another label column" if marker else f"a {present[0]} that is not ours"
            carry = f", and bring the answers with --answers {self.path / KEPT}" if KEPT in present else ""
            raise InputError(f"{self.path} already holds {what}. Choose another --out{carry}.")

    def _set_edited_sheet_aside(self) -> None:
        """Keep the sheet byte for byte, as it may hold notes, or answers that were saved during the run."""
        if sheet := self.edited_sheet:
            copies = (self.path / f"to_label.filled-{number}.csv" for number in count(1))
            with replacing(next(copy for copy in copies if not copy.exists())) as scratch:
                shutil.copy(sheet, scratch)


def _marker(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / MARKER).read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        return {}


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
