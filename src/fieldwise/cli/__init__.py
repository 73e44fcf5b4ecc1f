"""The command line: arguments, progress and exit codes."""

import pkgutil
import sys
from importlib import import_module

import typer

from fieldwise.cli import commands
from fieldwise.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def _about() -> None:
    """Classifiers that keep learning in the field, and tell you how well they are doing."""


for _module in pkgutil.iter_modules(commands.__path__):
    app.command(_module.name)(import_module(f"{commands.__name__}.{_module.name}").command)


def main() -> None:
    """Run a command. What the user can mend ends in one line and exit code 2."""
    try:
        app()
    except (InputError, OSError) as error:
        print(f"fieldwise: {error}", file=sys.stderr)
        sys.exit(2)
