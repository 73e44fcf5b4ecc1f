"""The papers' experiments.

Each public module here is one study, named after the module with dashes for underscores. Its docstring's
first line describes it, and its `run(quick=False)` returns a `Study`. `quick` shrinks the sample sizes.
"""

from dataclasses import dataclass

from matplotlib.figure import Figure


@dataclass(frozen=True)
class Comparison:
    """One computed value, beside the published one where there is one."""

    quantity: str
    published: float | None
    computed: float
    note: str = ""


@dataclass(frozen=True)
class Study:
    """What an experiment found."""

    figure: Figure
    table: list[Comparison]
