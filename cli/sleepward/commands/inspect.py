"""sleepward inspect"""

from pathlib import Path
from typing import Annotated

import typer

from sleepward.commands.options import ChannelOption, RowStep, SalvageOption, read_options


def inspect(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    channel: ChannelOption = None,
    step_s: RowStep = None,
    salvage: SalvageOption = False,
) -> None:
    """Show a file's channels, the role that each one gets, and why."""
    from rich.console import Console
    from rich.table import Table

    from sleepward_ingest.night.marks import marks_from
    from sleepward_ingest.night.montage import choose_channels, require_assigned
    from sleepward_ingest.readers import read_source

    source, options = read_source(file, step_s, salvage=salvage), read_options(channel)
    montage = choose_channels(source, options)
    require_assigned([(source, montage)], options)
    verdicts = {number: ("not used", why) for number, why in montage.left_out.items()}
    verdicts |= {number: (each.channel.role, each.why) for each in montage.choices for number in each.numbers}
    if montage.position is not None:
        verdicts[montage.position] = ("position", "its label")
    table = Table("Signal", "Label", "Hz", "Unit", "Transducer", "Role", "Why", box=None)
    for number, track in enumerate(source.tracks):
        verdict = verdicts.get(number, ("not used", ""))
        table.add_row(str(number + 1), track.label, f"{track.rate_hz:g}", track.unit, track.transducer, *verdict)

    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    console.width = console.width if console.is_terminal else 250
    duration_s = source.segments[-1].end_s if source.segments else float("inf")
    if source.tracks:
        kind = "Simulated recording" if source.simulated else "Recording"
        console.print(f"{kind} of {duration_s:g} s. Pauses: {len(source.segments) - 1}.")
        console.print(table)
    if source.annotations:
        marks = marks_from(source.annotations, duration_s)
        staged_s: dict[str, float] = {}
        for span in marks.context.stages:
            staged_s[span.stage] = staged_s.get(span.stage, 0) + span.duration_s
        stages = ", ".join(f"{stage} {seconds:g} s" for stage, seconds in sorted(staged_s.items())) or "none"
        console.print(
            f"Stages: {stages}. Arousals: {len(marks.context.arousals)}. Respiratory events: {len(marks.events)}."
        )
    for note in (*source.notes, *montage.notes):
        console.print(f"Note: {note}")
