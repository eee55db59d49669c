"""The sleepward command."""

import sys

import typer

from sleepward_shared.errors import SleepwardError

app = typer.Typer(
    help="Streaming analysis of overnight polysomnography.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    try:
        app()
    except SleepwardError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}.")
