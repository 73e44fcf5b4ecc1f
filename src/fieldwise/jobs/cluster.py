"""Decide a field of any size a chunk at a time: here, or by row groups on the workers of a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.errors import InputError
from fieldwise.field.predictor import Decider
from fieldwise.jobs.decisions import Decided, decide_rows
from fieldwise.jobs.rows.field import FieldFile
from fieldwise.tables.formats.parquet import Part, parquet_chunks, parquet_parts
from fieldwise.tables.reading import is_parquet, tidy
from fieldwise.tables.text import Source, source_name

WAIT_SECONDS = 30


def decide_field(model: Decider, source: FieldFile, scheduler: str | None) -> Iterator[Decided]:
    if scheduler is not None:
        return _decide_on_workers(model, source, scheduler)
    return source.map(partial(decide_rows, model, source))


def _decide_on_workers(model: Decider, source: FieldFile, address: str) -> Iterator[Decided]:
    """The same decisions as in one process, in order."""
    _require_parquet(source.source)
    parts, done = ((str(file), part) for file, part in parquet_parts(Path(source.source).resolve())), 0
    for chunks, size in on_workers(address, _decide_part, (model, replace(source, spool=None)), parts):
        yield from (chunk.moved(done) for chunk in chunks)
        done += size
    if not done:
        raise InputError(f"{source.source} has no rows below its header.")


def on_workers(address: str, work: Callable[..., Any], common: tuple[Any, ...], parts: Iterable[Any]) -> Iterator[Any]:
    """`work(common, *part)` for each part, in order. Only a few parts' results are held at a time."""
    with reach(address) as client:
        from dask import delayed
        from distributed import KilledWorker

        # A task rather than scattered data, so that the scheduler can hand it out again after a worker is lost.
        shared = client.compute(delayed(tuple)(delayed(common, traverse=False)))
        tasks = (client.submit(work, shared, *part, pure=False) for part in parts)
        running = deque(islice(tasks, 2 * sum(client.nthreads().values()) + 1))
        while running:
            try:
                result = running.popleft().result()
            except KilledWorker as error:
                raise InputError(f"Workers at {address} keep dying. See their logs; memory may be short.") from error
            running.extend(islice(tasks, 1))
            yield result


def connect(source: Source, address: str) -> Any:
    _require_parquet(source)
    return reach(address)


def _require_parquet(source: Source) -> None:
    if not is_parquet(source):
        raise InputError(f"--scheduler needs Parquet that the workers can read, and {source_name(source)} is not that.")


def reach(address: str) -> Any:
    """A client of a scheduler that has workers."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Install it with: pip install 'fieldwise[dask]'") from error
    try:
        client = Client(address, timeout=WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Check the address, as in tcp://HOST:8786."
        ) from error
    try:
        client.wait_for_workers(1, timeout=WAIT_SECONDS)
    except TimeoutError as error:
        client.close()
        raise InputError(f"The Dask scheduler at {address} has no workers. Start some.") from error
    return client


def _decide_part(shared: tuple[Decider, FieldFile], file: str, part: Part) -> tuple[list[Decided], int]:
    """The decisions on some row groups, with rows numbered from the part's start, and its number of rows."""
    model, source = shared
    chunks, size = [], 0
    for chunk in map(tidy, parquet_chunks(Path(file), part)):
        rows = source.select(replace(chunk, rows=np.arange(size + 1, size + len(chunk) + 1)))
        size += len(chunk)
        if len(rows):
            chunks.append(decide_rows(model, source, source.read(rows)))
    return chunks, size
