"""sleepward analyze"""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from sleepward.commands.options import IntakeFile, NightFiles, RowStep, read_intake
from sleepward.console import messages, progress_bars
from sleepward_shared.errors import SleepwardError


def analyze(
    files: NightFiles,
    intake: IntakeFile = None,
    step_s: RowStep = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where report.json and report.html go.", show_default="FILE-report, here"),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report alone on standard output.")] = False,
) -> None:
    """Analyse one night with no server."""
    import msgspec

    from sleepward.digest import digest
    from sleepward.embedded import analyze_recording
    from sleepward_ingest.recording import open_recording
    from sleepward_severity.page.report_page import render_report
    from sleepward_shared.settings import load_settings

    if out and out.exists() and not out.is_dir():
        raise SleepwardError(f"{out} is a file, and --out takes a folder.")
    answers = read_intake(intake)
    recording = open_recording(files, step_s)
    with progress_bars() as progress:
        task = progress.add_task("Analysing", total=1)
        report = analyze_recording(
            recording, answers, load_settings().models, lambda done: progress.advance(task, done)
        )

    document = msgspec.json.encode(report)
    page = render_report(report, files[0].stem, recording.excerpt, served=False)
    folder = out or _unused_folder(f"{files[0].stem}-report")
    _write_together(folder, {"report.json": document + b"\n", "report.html": page.encode(errors="replace")})
    if as_json:
        typer.echo(document)
        messages.print(f"Report: {folder / 'report.html'}")
    else:
        typer.echo(f"{digest(report)}\nReport: {folder / 'report.html'}")


def _unused_folder(name: str) -> Path:
    """Labs give many nights the same file name, so a report never replaces another unasked."""
    folder, number = Path(name), 1
    while folder.exists():
        number += 1
        folder = Path(f"{name}-{number}")
    return folder


def _write_together(folder: Path, contents: Mapping[str, bytes]) -> None:
    """An earlier report stays whole if the disk fills up."""
    folder.mkdir(parents=True, exist_ok=True)
    drafts = {name: folder / f".{name}.{secrets.token_hex(4)}" for name in contents}
    try:
        for name, draft in drafts.items():
            draft.write_bytes(contents[name])
        for name, draft in drafts.items():
            draft.replace(folder / name)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
