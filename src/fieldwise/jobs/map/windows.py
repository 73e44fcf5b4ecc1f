"""Decide a scene a window at a time: on threads, or on the workers of a Dask cluster."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.boxes import Box, tiles
from fieldwise.core.kernels.compiled import map_blocks, thread_count
from fieldwise.jobs import Listener
from fieldwise.jobs.cluster import on_workers
from fieldwise.rasters.maps import Decided
from fieldwise.rasters.scene import Scene, SceneFiles
from fieldwise.spatial.model import Mapper

_MOST_THREADS = 4  # each holds a window, and with more the process could pass 2 GB
_RUN = 24  # windows that are handed out, or held, at once


def decide_scene(mapper: Mapper, scene: Scene, scheduler: str | None, listener: Listener) -> Iterator[Decided]:
    """Every window's result, row by row."""
    rows = [list(row) for _, row in groupby(tiles(scene.shape, mapper.window), lambda box: box.top)]
    runs = [row[start : start + _RUN] for row in rows for start in range(0, len(row), _RUN)]
    results: Iterator[list[Decided]]
    if scheduler is None:
        results = (_decide(mapper, scene, run, min(thread_count(), _MOST_THREADS)) for run in runs)
    else:
        files = replace(scene.files, paths=tuple(path.absolute() for path in scene.files.paths))
        results = on_workers(scheduler, _decide_on_worker, (mapper, files), ((run,) for run in runs))
    with listener.progress("Mapping pixels", scene.grid.size) as advance:
        for decided in results:
            yield from decided
            advance(sum(box.height * box.width for box, _, _ in decided))


def with_answers(
    windows: Iterable[Decided], pixels: Array, classes: Array, width: int, said: dict[int, int]
) -> Iterator[Decided]:
    """Give these pixels these classes, unless they have no data. What the model `said` of each is filled in."""
    rows, columns = np.divmod(pixels, width)
    for box, decided, confidence in windows:
        down, across = rows - box.top, columns - box.left
        if (inside := (down >= 0) & (down < box.height) & (across >= 0) & (across < box.width)).any():
            decided, confidence, at = decided.copy(), confidence.copy(), (down[inside], across[inside])
            said.update(zip(pixels[inside].tolist(), decided[at].tolist(), strict=True))
            confidence[at] = np.where(decided[at] < 0, np.nan, 1)
            decided[at] = np.where(decided[at] < 0, -1, classes[inside])
        yield box, decided, confidence


def _decide(mapper: Mapper, scene: Scene, boxes: list[Box], threads: int) -> list[Decided]:
    def some(part: slice) -> list[Decided]:
        return [(box, *mapper.decide(scene, box)) for box in boxes[part]]

    return [each for part in map_blocks(some, len(boxes), -(-len(boxes) // threads)) for each in part]


def _decide_on_worker(shared: tuple[Mapper, SceneFiles], boxes: list[Box]) -> list[Decided]:
    mapper, files = shared
    with files.open() as scene:
        return _decide(mapper, scene, boxes, 1)
