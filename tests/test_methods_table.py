"""The table of methods names only things that exist."""

import re
from pathlib import Path
from pkgutil import resolve_name

from fieldwise.studies import study_names

PAGE = Path(__file__).parents[1] / "docs" / "papers.md"
ROWS = [line.split("|")[1:-1] for line in PAGE.read_text(encoding="utf-8").splitlines() if line.startswith("| ")][1:]


def test_every_name_resolves():
    names = [name for row in ROWS for name in re.findall(r"`(\w+(?:\.\w+)+)", row[2])]
    assert len(names) > 40
    assert all(resolve_name(f"fieldwise.{name}") for name in names)


def test_every_study_exists():
    assert {name for row in ROWS for name in re.findall(r"`(.+?)`", row[3])} <= set(study_names())
