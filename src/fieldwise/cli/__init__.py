"""The command line: arguments, progress and exit codes."""

import io
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from fieldwise import __version__
from fieldwise.cli import classify, export, label, maps, papers, scores
from fieldwise.cli.startup import own_process
from fieldwise.cli.terminal import Reminders
from fieldwise.errors import InputError
from fieldwise.features.listening import listening

_OF_PAPERS = {command.__name__: command for command in (papers.decipher, papers.equalize, papers.morse, papers.study)}


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """Run a command. What the user can mend ends in one line and exit code 2."""
        try:
            with listening(Reminders()):
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # the reader of our output has seen enough, and Typer ends quietly
        except OSError as error:
            message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        except MemoryError:
            message = "Out of memory. Use fewer labelled rows or columns."
        except InputError as error:
            message = str(error)
        print("fieldwise:", *message.splitlines(), file=sys.stderr)
        raise typer.Exit(2)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """List the papers' commands apart, after the others."""
        width = max(map(len, self.commands))
        for title, of_papers in ("Commands", False), ("From the papers", True):
            rows = [
                (name.ljust(width), command.get_short_help_str(formatter.width - 6 - width))
                for name, command in self.commands.items()
                if (name in _OF_PAPERS) == of_papers
            ]
            with formatter.section(title):
                formatter.write_dl(rows)


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"fieldwise {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Classifiers that keep learning in the field, and tell you how well they are doing."""


for _command in (classify.demo, classify.run, label.label, classify.predict, classify.outcomes, scores.check):
    app.command()(_command)
for _tool in (export.export, classify.plan, classify.track, maps.map, *_OF_PAPERS.values()):
    app.command()(_tool)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows would use a code page and its own line ends
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    with own_process():
        app()
