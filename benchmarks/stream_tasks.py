"""Streams beyond those of the task files: other sources and data sets, and drifts made to order."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from tasks import Task, cut

ROWS = 2000
MADE = ("steady", "runs", "gradual", "sudden", "classes", "shares")


def natural_streams(data: Path, seed: int) -> Iterator[Task]:
    """For each data set with domains: labels from one of them, then the others in turn, thinned to `ROWS` rows."""
    for path in sorted(data.glob("*.parquet")):
        sizes = pd.read_parquet(path, columns=["domain"])["domain"].value_counts().sort_index()
        sources = sizes.index[sizes >= 100]
        if len(sizes) > 1 and len(sources):
            line = {"data": path.stem, "source": [sources[(seed + 1) % len(sources)]], "rows": 400}
            task = cut("stream", line, data, seed)
            kept = np.sort(np.random.default_rng(seed).permutation(len(task.truth))[:ROWS])
            if len(kept) >= 300 and len(set(task.y)) > 1:
                yield replace(_rows(task, kept), kind="natural")


def made_streams(data: Path, seed: int) -> Iterator[Task]:
    """Each large data set with no drift, with classes in runs or in other shares, and with three drifts."""
    for path in sorted(data.glob("*.parquet")):
        task = cut("same", {"data": path.stem, "rows": 300}, data, seed, field_rows=ROWS * 3 // 4)
        if len(task.truth) >= 600:
            rng = np.random.default_rng([seed, zlib.crc32(path.stem.encode())])
            yield from (replace(_made(task, kind, rng), kind=kind) for kind in MADE)


def _made(task: Task, kind: str, rng: np.random.Generator) -> Task:
    codes, time = np.unique(task.truth, return_inverse=True)[1], np.linspace(0, 1, len(task.truth))[:, None]
    if kind == "steady":
        return task
    if kind == "runs":
        spells = rng.random((codes.max() + 1, 3))
        return _rows(task, np.argsort(spells[codes, rng.integers(3, size=len(codes))], kind="stable"))
    if kind == "shares":
        kept = rng.permutation(0.1 ** np.linspace(0, 1, codes.max() + 1))
        return _rows(task, np.flatnonzero(rng.random(len(codes)) < kept[codes]))
    numbers = task.field.select_dtypes("number").astype(float)
    gain, offset = rng.normal(size=(2, numbers.shape[1]))
    own = rng.normal(size=(codes.max() + 1, numbers.shape[1]))[codes]
    size = time > 0.3 if kind == "sudden" else time
    offset = 0.5 * offset + 0.7 * own if kind == "classes" else offset + 0.15 * own
    centre, spread = numbers.mean().to_numpy(), numbers.std().to_numpy()
    moved = centre + (numbers - centre) * np.exp(0.25 * size * gain) + size * spread * offset
    return replace(task, field=task.field.assign(**moved))


def _rows(task: Task, rows: np.ndarray) -> Task:
    return replace(task, field=task.field.iloc[rows].reset_index(drop=True), truth=task.truth[rows])
