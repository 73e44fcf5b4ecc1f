"""A class keeps its code in a folder's maps, whatever classes come and go, since answers may be typed as codes."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fieldwise.answers import Ledger
from fieldwise.answers.history import LABELS
from fieldwise.rasters.legend import Legend, free_code

_CODES = "codes"


def adopt_codes(ledger: Ledger, summary: Path) -> None:
    """Those of the last map in a folder that had no ledger."""
    with suppress(FileNotFoundError, KeyError, TypeError, ValueError):
        areas = json.loads(summary.read_bytes())["areas"]
        keep_codes(ledger, areas["class"], areas["code"])


def keep_codes(ledger: Ledger, names: Iterable[str], codes: Iterable[int]) -> None:
    known, pairs = ledger.facts.get(_CODES, []), zip(names, codes, strict=True)
    taken = {code for _, code in known}
    ledger.note(_CODES, known + [(ledger.class_id(name, LABELS), code) for name, code in pairs if code not in taken])


def names_by_code(ledger: Ledger) -> dict[int, str]:
    return {code: ledger.history.names[class_id] for class_id, code in ledger.facts.get(_CODES, [])}


def with_kept_codes(legend: Legend, ledger: Ledger) -> Legend:
    """A new class has its own code if no other has ever had that."""
    names = names_by_code(ledger)
    kept, codes = {name: code for code, name in reversed(names.items())}, list[int]()
    for name, own in zip(legend.names, legend.codes, strict=True):
        codes.append(kept[name] if name in kept else free_code(own, {*names, *codes}))
    return replace(legend, codes=tuple(codes))
