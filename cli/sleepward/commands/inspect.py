"""sleepward inspect"""

from pathlib import Path
from typing import Annotated

import typer

from sleepward.commands.options import RowStep


def inspect(file: Annotated[Path, typer.Argument(metavar="FILE")], step_s: RowStep = None) -> None:
    """Show a file's channels and the role that each one gets."""
    from rich.console import Console
    from rich.table import Table

    from sleepward_ingest.marks import context_from
    from sleepward_ingest.montage import choose_channels
    from sleepward_ingest.readers import read_source

    source = read_source(file, step_s)
    choices, notes = choose_channels(source)
    roles = {id(choice.track): choice.channel.role for choice in choices}
    table = Table("Signal", "Label", "Rate (Hz)", "Unit", "Transducer", "Role", box=None)
    for number, track in enumerate(source.tracks, start=1):
        role = roles.get(id(track), "not used")
        table.add_row(str(number), track.label, f"{track.rate_hz:g}", track.unit, track.transducer, role)

    ends_s = [span.end_s for span in source.segments] or [a.start_s + a.duration_s for a in source.annotations]
    duration_s = max(ends_s, default=0.0)
    context = context_from(source.annotations, duration_s)
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(
        f"{'Simulated recording' if source.simulated else 'Recording'} of {duration_s:g} s."
        f" Pauses: {max(0, len(source.segments) - 1)}. Annotations: {len(source.annotations)}."
        f" Staged: {sum(span.duration_s for span in context.stages):g} s. Arousals: {len(context.arousals)}."
    )
    if source.tracks:
        console.print(table)
    for note in (*source.notes, *notes):
        console.print(f"Note: {note}")
