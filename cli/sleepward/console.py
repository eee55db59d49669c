"""The terminal. Results go to standard output; progress and remarks go to standard error."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

# Paths and labels are the user's text, and never markup.
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def progress_bars() -> Progress:
    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    return Progress(*columns, console=messages, transient=True, disable=not messages.is_terminal)
