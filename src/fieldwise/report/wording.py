"""Numbers and names as a reader wants them. Everything here is plain text; the templates escape it."""

import math
import shlex
from collections.abc import Iterable, Mapping
from typing import Any


def percent(share: float) -> str:
    """A whole percentage that never rounds to all or nothing.

    >>> [percent(share) for share in (0, 0.0002, 0.004, 0.874, 0.996, 0.99999, 1)]
    ['0%', '<0.1%', '0.4%', '87%', '99.6%', '>99.9%', '100%']
    """
    if math.isnan(share):
        return "\N{EN DASH}"
    edge = min(share, 1 - share)
    if edge < 1e-9 or edge >= 0.0095:
        return f"{abs(share):.0%}"
    return f"{share:.1%}" if edge >= 0.0005 else "<0.1%" if share < 0.5 else ">99.9%"


def span(interval: Any) -> str:
    low, high = map(percent, interval)
    return f"close to {low}" if low == high else f"{low} to {high}"


def number(value: float | str | None) -> str:
    """A typical cell of a column, to four figures."""
    if value is None or isinstance(value, str):
        return "empty" if value is None else short(value)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def short(name: Any, longest: int = 40) -> str:
    """A name cut in the middle, since long names tend to differ at one end."""
    text, tail = str(name), longest // 3
    return text if len(text) <= longest else f"{text[: longest - tail - 1]}…{text[-tail:]}"


def quoted(name: Any) -> str:
    return f"“{short(name)}”"


def listed(names: Iterable[Any], most: int = 4) -> str:
    """The first few names, in a sentence.

    >>> listed("ab"), listed("abcdef", most=2)
    ('“a” and “b”', '“a”, “b” and 4 more')
    """
    words = [quoted(name) for name in names]
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def label_command(folder: Any) -> str:
    return f"fieldwise label {shlex.quote(str(folder))}"


def flagged_lines(team: Mapping[str, Any] | None) -> list[str]:
    return [
        f"The answers of {quoted(person['name'])} are clearly wrong more often than the others': about "
        f"{percent(1 - person['accuracy'])} of the {person['checked']:,} that were checked."
        for person in (team["people"] if team else ())
        if person["is_flagged"]
    ]


def counted(count: float, thing: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "class")
    ('1 row', '1,200 classes')
    """
    return f"{round(count):,} {thing}{'' if round(count) == 1 else 'es' if thing.endswith(('s', 'ch')) else 's'}"
