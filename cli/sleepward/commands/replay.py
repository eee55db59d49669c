"""sleepward replay"""

import logging
from typing import TYPE_CHECKING, Annotated

import typer

from sleepward.commands.options import IntakeFile, NightFiles, RowStep, read_intake
from sleepward.console import messages, progress_bars
from sleepward_shared.errors import SleepwardError

if TYPE_CHECKING:
    from sleepward_ingest.publish import Playback
    from sleepward_ingest.recording import Recording
    from sleepward_shared.settings import Settings


def replay(
    files: NightFiles,
    study: Annotated[str, typer.Option(metavar="ID", help="The study's id. It enters topics, so use no name.")],
    intake: IntakeFile = None,
    step_s: RowStep = None,
    speed: Annotated[
        float | None, typer.Option(metavar="N", help="Play at N times real time.", show_default="full speed")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the final report.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Wait, and print the report on standard output.")] = False,
) -> None:
    """Publish a recorded night to the running stack."""
    import asyncio

    import msgspec

    from sleepward.digest import digest
    from sleepward_ingest.publish import Playback
    from sleepward_ingest.recording import open_recording
    from sleepward_severity.report import Report
    from sleepward_shared.messages import check_study_id
    from sleepward_shared.registration import State
    from sleepward_shared.settings import load_settings

    if speed is not None and not speed > 0:
        raise SleepwardError("--speed must be above 0.")
    playback = Playback(check_study_id(study), speed=speed, intake=msgspec.to_builtins(read_intake(intake)))
    recording, settings = open_recording(files, step_s), load_settings()
    # The client logs every attempt to reach a broker that is down; the error says it once.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    document = asyncio.run(_play(recording, playback, settings, wait or as_json))

    if document is not None:
        report = msgspec.json.decode(document, type=Report)
        typer.echo(document if as_json else digest(report))
        if report.state is State.FAILED:
            raise SleepwardError("An analyser could not finish the night. The report says which, and why.")
    messages.print(f"Report: {settings.api_url}/studies/{study}")


async def _play(recording: "Recording", playback: "Playback", settings: "Settings", wait: bool) -> bytes | None:
    from sleepward_ingest.client import SeverityClient
    from sleepward_ingest.publish import publish

    total_s = recording.description.duration_s
    with progress_bars() as progress:
        task = progress.add_task("Publishing", total=total_s)
        admission = await publish(recording, playback, settings, lambda at_s: progress.update(task, completed=at_s))
        if not admission.needs_signals:
            messages.print(f"Study {playback.study} already holds this recording.")
        if not wait:
            return None
        progress.reset(task, description="Analysing")
        async with SeverityClient(settings) as severity:
            await severity.wait_until_settled(playback.study, lambda at_s: progress.update(task, completed=at_s))
            return await severity.report(playback.study)
