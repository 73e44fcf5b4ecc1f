"""The command line: arguments, progress and exit codes."""

import io
import pkgutil
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from fieldwise import __version__
from fieldwise.cli import commands
from fieldwise.errors import InputError

_FIRST = ("demo", "run", "predict")


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(self.commands, key=lambda name: (*_FIRST, name).index(name))

    def invoke(self, ctx: Any) -> Any:
        """Run a command. What the user can mend ends in one line and exit code 2."""
        try:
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


for _module in pkgutil.iter_modules(commands.__path__):
    app.command(_module.name)(import_module(f"{commands.__name__}.{_module.name}").command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may be in a script that the terminal lacks
    app()
