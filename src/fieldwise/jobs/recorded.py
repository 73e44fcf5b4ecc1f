"""A job's options as its folder's record keeps them, so that `label` can take the job up again."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.errors import InputError
from fieldwise.jobs.options import MapOptions, RunOptions

_COMMANDS: dict[str, type[RunOptions | MapOptions]] = {"run": RunOptions, "map": MapOptions}
_FILES = ("labelled", "field", "costs", "classes", "scene", "labels")
# The folder has taken in the answers and the earlier batch. And a folder from someone else must reach no server.
_NOT_KEPT = ("out", "answers", "rename", "after", "scheduler", "follow_links")


def recorded(options: RunOptions | MapOptions) -> dict[str, str]:
    """Entries for the record. The page may set the target too."""
    kept = {name: value for name, value in asdict(options).items() if name not in _NOT_KEPT}
    for name in kept.keys() & _FILES:
        kept[name] = _each(kept[name], _absolute)
    command = next(name for name, kind in _COMMANDS.items() if isinstance(options, kind))
    target = {"target": str(rate)} if (rate := kept.pop("target_accuracy", None)) else {}
    job = {"command": command, "folder": _absolute(options.out), "options": kept}
    return {"options": json.dumps(job, default=np.generic.item)} | target


def restored(record: Mapping[str, str], folder: Path, **given: Any) -> RunOptions | MapOptions:
    """The options of the job in this folder. If it has moved, so may the job's files have."""
    try:
        job = json.loads(record["options"])
        options = job["options"]
        for name in options.keys() & _FILES:
            options[name] = _each(options[name], lambda file: _found(Path(file), Path(job["folder"]), folder))
        kept = {name: value for name, value in options.items() if name not in _NOT_KEPT}
        return _COMMANDS[job["command"]](out=folder, **kept | given)
    except (AttributeError, KeyError, TypeError, json.JSONDecodeError):
        raise InputError(
            f"{folder} does not say which files it came from, as no folder of release 0.1 does. "
            "Give its `fieldwise run` command once more, which keeps its answers, and then label it."
        ) from None


def _each(files: Any, change: Any) -> Any:
    return files and (list(map(change, files)) if isinstance(files, list | tuple) else change(files))


def _found(file: Path, was: Path, now: Path) -> Path:
    """The file in the same place beside the folder as it had, or else under its old path."""
    if file.anchor != was.anchor:
        return file
    moved = Path(_absolute(now / os.path.relpath(file, was)))
    return moved if moved.exists() else file


def _absolute(path: Path) -> str:
    """A link stays one, since the paths in a table start from the folder that it seems to be in."""
    return os.path.abspath(path)  # noqa: PTH100
