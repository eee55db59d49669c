"""Hands a partition's records to a handler with none left out, whatever Faust delivers."""

import contextlib
import logging
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition

from sleepward_shared.messages import DeadLetter
from sleepward_shared.runtime import metrics
from sleepward_shared.runtime.handler import Handler, send_dead_letters
from sleepward_shared.runtime.kafka import Sender, connection_options
from sleepward_shared.runtime.ledger import Ledger, Position
from sleepward_shared.runtime.records import RawRecord, Source, decode
from sleepward_shared.settings import Settings

logger = logging.getLogger(__name__)

BATCH_RECORDS = 64

_QUIET_S = 3.0
_MOST_RECORDS_A_TICK = 16 * BATCH_RECORDS


class PartitionDelivery:
    """The ledger says what is done. Faust's own offsets only say where it starts to read."""

    def __init__(
        self,
        source: Source,
        new_handler: Callable[[], Handler[Any]],
        settings: Settings,
        ledger: Ledger,
        sender: Sender,
    ) -> None:
        self._source = source
        self._new_handler = new_handler
        self._settings = settings
        self._ledger = ledger
        self._sender = sender
        self._handler = new_handler()
        self._saved: Position | None = None
        self._handled = range(0)  # The offsets that this handler has had.
        self._newest_published_at_s = self._save_at_s = 0.0
        self._heard_at_s = self._checked_at_s = time.monotonic()
        metrics.start_counting(source.topic)

    async def deliver(self, records: Sequence[RawRecord]) -> None:
        """`records` have consecutive offsets."""
        if self._saved is None or records[0].offset != self._handled.stop:
            await self._follow_ledger()
        # Faust skips records after a rebalance, and starts past those that a killed worker had not saved.
        while records[0].offset > self._handled.stop:
            await self._fetch_until(records[0].offset)
        if fresh := [record for record in records if not self._is_repeat(record)]:
            await self._handle(fresh)
            await self._save_if_due()
        self._heard_at_s = time.monotonic()

    async def tick(self, end_offset: int | None) -> None:
        """`end_offset` is that of the partition, once the broker has told it."""
        if self._saved is None or time.monotonic() - self._checked_at_s > _QUIET_S:
            await self._follow_ledger()
        if end_offset is not None:
            lag_records = max(0, end_offset - self._handled.stop)
            metrics.LAG.labels(self._source.topic, self._source.partition).set(lag_records)
            if not lag_records:
                self._heard_at_s = time.monotonic()
            elif time.monotonic() - self._heard_at_s > _QUIET_S:
                # Faust is already past these, and no later record may ever come to show the jump.
                await self._fetch_until(min(end_offset, self._handled.stop + _MOST_RECORDS_A_TICK))
        await self._handler.tick()
        await self._save_if_due()

    def close(self) -> None:
        self._handler.close()
        with contextlib.suppress(KeyError):
            metrics.LAG.remove(self._source.topic, self._source.partition)

    def _is_repeat(self, record: RawRecord) -> bool:
        """A broker that has lost its data gives the same offsets to new records."""
        return record.offset in self._handled and record.published_at_s <= self._newest_published_at_s

    async def _follow_ledger(self) -> None:
        """Starts afresh from the ledger if another worker has moved it, or Redis was rolled back."""
        position = await self._ledger.read(self._source.topic, self._source.partition)
        self._checked_at_s = time.monotonic()
        if position != self._saved:
            self._handler.close()
            self._handler = self._new_handler()
            self._saved, self._handled = position, range(position.next_offset, position.next_offset)

    async def _handle(self, raw_records: Sequence[RawRecord]) -> None:
        records = [decode(self._source, raw, self._handler.message_type) for raw in raw_records]
        if letters := [record.message for record in records if isinstance(record.message, DeadLetter)]:
            await send_dead_letters(self._sender, letters)
        await self._handler.handle(records)
        # Records from before the ledger's offset are repeats, or those of a topic that was made anew.
        self._handled = range(min(self._handled.start, records[0].offset), records[-1].offset + 1)
        self._newest_published_at_s = max(self._newest_published_at_s, *(raw.published_at_s for raw in raw_records))

        topic, now_s = self._source.topic, time.time()
        metrics.RECORDS.labels(topic).inc(len(records))
        metrics.RECORD_BYTES.labels(topic).inc(sum(len(raw.value or b"") for raw in raw_records))
        delay = metrics.RECORD_DELAY.labels(topic)
        for record in records:
            delay.observe(max(0.0, now_s - record.published_at_s))

    async def _save_if_due(self) -> None:
        assert self._saved is not None
        if self._handled.stop == self._saved.next_offset or time.monotonic() < self._save_at_s:
            return
        if (writes := await self._handler.save()) is None:
            return
        topic, partition = self._source.topic, self._source.partition
        if saved := await self._ledger.commit(topic, partition, self._saved, self._handled.stop, writes):
            self._saved, self._save_at_s = saved, time.monotonic() + self._handler.save_interval_s
        else:
            await self._follow_ledger()

    async def _fetch_until(self, end_offset: int) -> None:
        """Stops early where another worker turns out to have the partition."""
        handler, place = self._handler, {"topic": self._source.topic, "partition": self._source.partition}
        logger.info("Fetching offsets %d to %d, which are not saved", self._handled.stop, end_offset, extra=place)
        async with contextlib.aclosing(self._fetch(self._handled.stop, end_offset)) as batches:
            async for records in batches:
                metrics.REFETCHED_RECORDS.labels(self._source.topic).inc(len(records))
                await self._handle(records)
                await self._save_if_due()
                if self._handler is not handler:
                    return
        self._handled = range(self._handled.start, end_offset)

    async def _fetch(self, first_offset: int, end_offset: int) -> AsyncGenerator[list[RawRecord], None]:
        """What Kafka still holds of a range. The handler notices what has expired, as samples are numbered."""
        partition = TopicPartition(self._source.topic, self._source.partition)
        async with AIOKafkaConsumer(**connection_options(self._settings), auto_offset_reset="earliest") as consumer:
            consumer.assign([partition])
            consumer.seek(partition, first_offset)
            while await consumer.position(partition) < end_offset:
                fetched = (await consumer.getmany(timeout_ms=1000, max_records=BATCH_RECORDS)).get(partition, [])
                if wanted := [each for each in fetched if each.offset < end_offset]:
                    yield [RawRecord(r.offset, r.key, r.value, r.timestamp / 1000) for r in wanted]
