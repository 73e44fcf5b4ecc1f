"""Find rows again in an edited field: by their ids and their features, and twins by their places."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fieldwise.answers import Place
from fieldwise.core.arrays import ranks_within
from fieldwise.jobs.rows.field import FieldFile, FieldRows
from fieldwise.jobs.rows.fingerprints import row_hashes
from fieldwise.jobs.rows.matching import positions_of

_TWINS = 100  # of a kind in each chunk, besides those that have kept their numbers


def places_of(rows: FieldRows, field: FieldFile, *, with_cells: bool = True) -> list[Place]:
    ids = rows.table.text(field.id).to_pylist() if field.id else [None] * len(rows)
    keys = [row_key(field.tag, row_hash) for row_hash in row_hashes(rows.features).tolist()]
    cells = rows.features.to_pylist() if with_cells else [{}] * len(rows)
    return list(map(Place, rows.table.rows.tolist(), ids, keys, cells))


def row_key(tag: str, row_hash: int) -> str:
    return f"{tag} {row_hash}"


def locate(field: FieldFile, places: Sequence[Place], by_id: bool) -> list[Place | None]:
    """Where each is now, or None if that cannot be told. A row that is known `by_id` may have other features."""
    found = _candidates(field, places, by_id)
    with_key, with_id = positions_of(each.key for each in found), positions_of(each.id for each in found)

    def options(place: Place) -> list[Place]:
        if not (by_id and place.id):
            return [found[at] for at in with_key[place.key]]
        named = [found[at] for at in with_id[place.id]]
        return [each for each in named if each.key == place.key] or named * (len(named) == 1 and place.id in lone)

    lone = {id for id, count in Counter(id for id, _ in {(each.id, each.row) for each in places}).items() if count == 1}
    every = list(map(options, places))
    moves = {place.row: own[0].row - place.row for place, own in zip(places, every, strict=True) if len(own) == 1}

    def among_twins(place: Place, twins: list[Place]) -> Place | None:
        move = moves[min(moves, key=lambda row: abs(row - place.row))] if moves and twins else 0
        return next((each for each in twins if each.row == place.row + move), None)

    return [own[0] if len(own) == 1 else among_twins(place, own) for place, own in zip(places, every, strict=True)]


def _candidates(field: FieldFile, places: Sequence[Place], by_id: bool) -> list[Place]:
    """In one pass over the field."""
    hashes = np.array([int(key.split()[1]) for place in places if (key := place.key or "").startswith(field.tag)])
    numbers, ids = [place.row for place in places], pa.array([place.id for place in places], pa.string()).drop_null()

    def among(rows: FieldRows) -> list[Place]:
        own = row_hashes(rows.features).astype(np.int64)
        wanted = np.isin(own, hashes)
        wanted[wanted] = (ranks_within(own[wanted]) < _TWINS) | np.isin(rows.table.rows[wanted], numbers)
        if by_id and field.id:
            wanted |= pc.is_in(rows.table.text(field.id), ids).to_numpy(zero_copy_only=False)
        return places_of(rows.take(np.flatnonzero(wanted)), field, with_cells=False)

    return [place for chunk in field.map(among) for place in chunk]
