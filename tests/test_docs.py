"""The manual's links lead somewhere, and every page and picture can be reached."""

import re
import tomllib
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "benchmarks/README.md"]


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


def test_links_lead_from_the_readme_to_every_page():
    reached, waiting = set(), [ROOT / "README.md"]
    while waiting:
        reached.add(page := waiting.pop())
        waiting += [target for target, _ in links(page) if target in PAGES and target not in reached]
    assert set(ROOT.glob("docs/**/*.md")) - reached == set()


def test_the_site_lists_every_page():
    nav = tomllib.loads((ROOT / "zensical.toml").read_text(encoding="utf-8"))["project"]["nav"]
    assert {ROOT / "docs" / name for name in re.findall(r"[\w/-]+\.md", str(nav))} == set(ROOT.glob("docs/**/*.md"))


def test_the_reference_has_every_public_name():
    text = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/reference/api*.md"))
    listed = [resolve_name(name) for name in re.findall(r"^::: (.*)", text, re.MULTILINE)]
    packages = ["", ".classifiers", ".estimation", ".planning", ".signals", ".theory"]
    modules = [import_module(f"fieldwise{package}") for package in packages]
    assert [name for module in modules for name in module.__all__ if getattr(module, name) not in listed] == []


def test_every_picture_is_shown():
    assert set(ROOT.glob("docs/figures/*")) - {target for page in PAGES for target, _ in links(page)} == set()


def test_every_benchmark_that_a_page_names_exists():
    named = {name for page in PAGES for name in re.findall(r"benchmarks/\w+\.py", page.read_text(encoding="utf-8"))}
    named |= {f"benchmarks/{name}" for name in re.findall(r"`(\w+\.py)", prose(ROOT / "docs/results.md"))}
    assert len(named) > 20
    assert [name for name in named if not (ROOT / name).exists()] == []
