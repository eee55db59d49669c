"""Publishes a growing file until its recording ends."""

import asyncio
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sleepward_ingest.night.chunking import StreamWriter, addressed
from sleepward_ingest.night.options import ReadOptions
from sleepward_ingest.readers.edf_header import UnfinishedFileError
from sleepward_ingest.streaming.client import SeverityClient
from sleepward_ingest.streaming.growing import GrowingFile
from sleepward_shared.errors import OutageError
from sleepward_shared.messages import Lane
from sleepward_shared.registration import Registration
from sleepward_shared.runtime.kafka import Sender, open_sender
from sleepward_shared.settings import Settings

_POLL_S = 0.25
_RETRY_S = 2
_REREAD_S = 60  # How often channels are chosen and marks are read again.


async def open_growing(path: Path, options: ReadOptions, idle_s: float) -> GrowingFile:
    """Waits for the first record."""
    deadline_s = time.monotonic() + idle_s
    while True:
        try:
            return await asyncio.to_thread(GrowingFile, path, options, idle_s)
        except UnfinishedFileError:
            if time.monotonic() > deadline_s:
                raise
        await asyncio.sleep(_POLL_S)


async def lane_for(file: GrowingFile) -> Lane:
    """Waits while that is in doubt, as an old night must alert nobody and a running one must be watched."""
    while file.may_be_over:
        await asyncio.sleep(_POLL_S)
        await asyncio.to_thread(file.poll)
    return Lane.REPLAY if file.is_closed else Lane.LIVE


def study_id_for(file: GrowingFile, bed: str) -> str:
    """File names often hold the patient's, so the id does not repeat one."""
    plain_bed = re.sub(r"[^A-Za-z0-9]+", "-", bed).strip("-")[:32] or "bed"
    started = f"{file.started_at:%Y%m%d-%H%M}-" if file.started_at else ""
    return f"{plain_bed}-{started}{file.fingerprint[:6]}"


@dataclass
class Follower:
    """Keeps no state of its own: after any interruption, the severity service says where to go on."""

    file: GrowingFile
    study: str
    bed: str
    lane: Lane = Lane.LIVE
    intake: dict[str, object] | None = None
    on_progress: Callable[[float], object] = lambda _: None
    on_outage: Callable[[OutageError], object] = lambda _: None
    _was_admitted: bool = False

    async def run(self, current_settings: Callable[[], Settings]) -> None:
        """Once admitted, it waits out any outage. Settings are read anew, as a restarted stack has new addresses."""
        while True:
            try:
                settings = current_settings()
                async with open_sender(settings) as sender, SeverityClient(settings) as severity:
                    return await self._publish(sender, severity)
            except OutageError as error:
                if not self._was_admitted:
                    raise
                self.on_outage(error)
                await asyncio.sleep(_RETRY_S)

    async def _publish(self, sender: Sender, severity: SeverityClient) -> None:
        writer: StreamWriter | None = None
        position_s = 0.0
        while True:
            recording = await asyncio.to_thread(self.file.read_whole)
            description, timeline = recording.description, recording.timeline
            # The intake goes once, or it would undo a correction made during the night.
            intake = None if self._was_admitted else self.intake
            admission = await severity.register(
                self.study,
                Registration(self.file.fingerprint, self.lane, description, intake, self.bed, self._was_admitted),
            )
            self._was_admitted = True
            if not admission.needs_signals:
                return None
            # A new run means that other channels turned out better, and the night is sent again with those.
            if writer is None or writer.run != admission.run:
                writer, position_s = StreamWriter(admission.run, list(timeline.channels.values())), admission.analysed_s
            await sender.send(addressed(admission.lane, writer.opened(admission.context)))

            reread_at_s = time.monotonic() + _REREAD_S
            while True:
                for end_s, messages in writer.stretch(timeline.recorded, timeline.read, position_s):
                    await sender.send(addressed(admission.lane, messages))
                    position_s = end_s
                    self.on_progress(position_s)
                if not description.growing:
                    return await sender.send(addressed(admission.lane, writer.ended(description.duration_s)))
                await asyncio.sleep(_POLL_S)
                await asyncio.to_thread(self.file.poll)
                if self.file.is_closed or time.monotonic() > reread_at_s:
                    break
                timeline = await asyncio.to_thread(self.file.extend, timeline)
