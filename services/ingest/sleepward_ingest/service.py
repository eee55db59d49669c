"""The ingest service: archives every stream, and publishes an archived night again when it must be rescored."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from sleepward_ingest.chunking import full_chunk_s, night_messages
from sleepward_shared.archive import StudyArchive
from sleepward_shared.context import Span
from sleepward_shared.messages import RESCORE_TOPIC, Finding, Lane, Rescore, SignalMessage
from sleepward_shared.runtime.consumer import Subscription
from sleepward_shared.runtime.delivery import Handler, Record
from sleepward_shared.runtime.ledger import Write
from sleepward_shared.runtime.service import Connections, Service
from sleepward_shared.signals import Stream

# The analysers can finish a night before the archive has caught up with it.
_ARCHIVE_WAIT_S = 60


def ingest_service(connections: Connections) -> Service:
    archive_dir = connections.settings.archive_dir
    archiving = [
        Subscription(lane, {lane.topic(stream): partial(Archiver, archive_dir, stream) for stream in Stream})
        for lane in Lane
    ]
    return Service([*archiving, Subscription("rescore", {RESCORE_TOPIC: partial(Rescorer, connections)})])


class Archiver(Handler):
    def __init__(self, archive_dir: Path, stream: Stream) -> None:
        self._archive_dir = archive_dir
        self._stream = stream

    async def handle(self, records: Sequence[Record]) -> list[Write]:
        await asyncio.to_thread(self._store, records)
        return []

    def _store(self, records: Sequence[Record]) -> None:
        for record in records:
            if message := record.decode(SignalMessage):
                StudyArchive(self._archive_dir, message.run).store(self._stream, message)


class Rescorer(Handler):
    def __init__(self, connections: Connections) -> None:
        self._archive_dir = connections.settings.archive_dir
        self._sender = connections.sender

    async def handle(self, records: Sequence[Record]) -> list[Write]:
        for record in records:
            if request := record.decode(Rescore):
                for stream in request.streams:
                    await self._publish(request, stream)
        return []

    async def _publish(self, request: Rescore, stream: Stream) -> None:
        archive = StudyArchive(self._archive_dir, request.run)
        deadline_s = time.monotonic() + _ARCHIVE_WAIT_S
        while not (whole := archive.is_whole(stream)) and time.monotonic() < deadline_s:  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        index = archive.index(stream)
        if not whole or index is None or index.duration_s is None:
            reason = "The night must be scored again, but the archive does not hold all of it. Replay the recording."
            await self._sender.send([(Lane.REPLAY.findings_topic, Finding.failed(request.run, stream, reason))])
            return
        chunk_s = full_chunk_s(index.channels)
        recorded = [Span(0, index.duration_s)]
        for _, messages in night_messages(
            request.run, request.context, index.channels, recorded, archive.read, lambda _: chunk_s
        ):
            await self._sender.send([(Lane.REPLAY.topic(stream), messages[stream])])
