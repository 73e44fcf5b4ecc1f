"""All the papers' experiments, at their full sizes."""

from collections.abc import Iterator

from races.bench import RELEASE, Bench, Race


def races(bench: Bench) -> Iterator[Race]:
    for size, options in (("`--quick`", ["--quick"]), ("the papers' sizes", [])):
        ours, theirs = (bench.command(lambda o=options: ["study", "all", *o], release=old) for old in (False, True))
        yield Race("`study all`", size, ours, RELEASE, theirs, warm=bool(options))
