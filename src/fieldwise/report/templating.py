"""Fill in a page's template."""

import os
from functools import cache

import jinja2

from fieldwise import __version__
from fieldwise.atomic import replacing
from fieldwise.forecasting.metrics import shown
from fieldwise.report import wording


def write_page(path: str | os.PathLike[str], template: str, **values: object) -> None:
    page = _environment().get_template(template).render(values)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fieldwise.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # folding constants takes longer than one rendering gains from it
    )
    words = (wording.counted, wording.listed, wording.number, wording.percent, wording.short, wording.span)
    environment.filters |= {word.__name__: word for word in words} | {"at": lambda share: f"{100 * share:.1f}%"}
    environment.globals |= {
        "version": __version__,
        "figure": shown,
    }
    return environment
