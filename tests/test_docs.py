"""The manual's links lead somewhere, and every page and picture can be reached."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "benchmarks/README.md"]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_and_anchor_exists():
    found = [(page.name, target, anchor) for page in PAGES for target, anchor in links(page)]
    assert len(found) > 100
    assert [(page, target.name) for page, target, _ in found if not target.exists()] == []
    assert [(page, to.name, anchor) for page, to, anchor in found if anchor and anchor not in anchors(to)] == []


def test_the_readme_leads_to_every_page():
    assert set(ROOT.glob("docs/*.md")) - {target for target, _ in links(ROOT / "README.md")} == set()


def test_every_picture_is_shown():
    assert set(ROOT.glob("docs/figures/*")) - {target for page in PAGES for target, _ in links(page)} == set()


def test_every_benchmark_that_a_page_names_exists():
    named = {name for page in PAGES for name in re.findall(r"benchmarks/\w+\.py", page.read_text(encoding="utf-8"))}
    assert len(named) > 20
    assert [name for name in named if not (ROOT / name).exists()] == []
