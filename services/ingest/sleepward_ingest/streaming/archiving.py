"""Archives every stream, and publishes an archived night again when it must be rescored."""

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path

from sleepward_ingest.night.chunking import StreamWriter, addressed
from sleepward_shared.archive import StudyArchive
from sleepward_shared.context import Span
from sleepward_shared.messages import Finding, Lane, Rescore, SignalMessage
from sleepward_shared.runtime.handler import Handler, messages_of
from sleepward_shared.runtime.records import Record
from sleepward_shared.runtime.service import Connections
from sleepward_shared.signals import Stream

# The analysers can finish a night before the archive has caught up with it.
_ARCHIVE_WAIT_S = 60


async def archive_reaches(archive: StudyArchive, stream: Stream, time_s: float) -> bool:
    deadline_s = time.monotonic() + _ARCHIVE_WAIT_S
    while not (reached := archive.reaches(stream, time_s)) and time.monotonic() < deadline_s:  # noqa: ASYNC110
        await asyncio.sleep(0.2)
    return reached


class Archiver(Handler[SignalMessage]):
    message_type = SignalMessage

    def __init__(self, archive_dir: Path, stream: Stream) -> None:
        self._archive_dir = archive_dir
        self._stream = stream

    async def handle(self, records: Sequence[Record[SignalMessage]]) -> None:
        await asyncio.to_thread(self._store, records)

    def _store(self, records: Sequence[Record[SignalMessage]]) -> None:
        for message in messages_of(records):
            StudyArchive(self._archive_dir, message.run).store(self._stream, message)


class Rescorer(Handler[Rescore]):
    message_type = Rescore

    def __init__(self, connections: Connections) -> None:
        self._archive_dir = connections.settings.archive_dir
        self._sender = connections.sender

    async def handle(self, records: Sequence[Record[Rescore]]) -> None:
        for request in messages_of(records):
            for stream in request.streams:
                await self._publish(request, stream)

    async def _publish(self, request: Rescore, stream: Stream) -> None:
        archive = StudyArchive(self._archive_dir, request.run)
        if not await archive_reaches(archive, stream, request.duration_s) or not (index := archive.index(stream)):
            reason = "The night must be scored again, but the archive does not hold all of it. Replay the recording."
            await self._sender.send([(Lane.REPLAY.findings_topic, Finding.failed(request.run, stream, reason))])
            return
        writer = StreamWriter(request.run, index.channels)
        for _, messages in writer.night(request.context, [Span(0, request.duration_s)], archive.read):
            await self._sender.send(addressed(Lane.REPLAY, messages))
