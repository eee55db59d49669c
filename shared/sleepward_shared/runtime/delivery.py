"""Hands a partition's records to a handler with none left out, whatever Faust delivers.

A record may be handed over more than once, so handlers are idempotent.
"""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition

from sleepward_shared import codec
from sleepward_shared.runtime import metrics
from sleepward_shared.runtime.kafka import connection_options
from sleepward_shared.runtime.ledger import Ledger, Write
from sleepward_shared.settings import Settings

logger = logging.getLogger(__name__)

BATCH_RECORDS = 64


@dataclass(frozen=True)
class Record:
    topic: str
    offset: int
    key: bytes | None
    value: bytes | None
    published_at_s: float

    def decode(self, into: Any) -> Any | None:
        """The message, or None where the record does not hold one of that type."""
        try:
            return codec.decode(self.value or b"", into)
        except msgspec.DecodeError as error:
            metrics.MALFORMED_RECORDS.labels(self.topic).inc()
            logger.error("The record at offset %d of %s is malformed: %s", self.offset, self.topic, error)
            return None


class Handler(ABC):
    """Works on one partition. It may cache what it saved: it is replaced when another worker has moved on."""

    @property
    def is_due(self) -> bool:
        """Whether it has put off work, and wants to be called even if no record comes."""
        return False

    @abstractmethod
    async def handle(self, records: Sequence[Record]) -> Sequence[Write]:
        """Finishes all other effects, then returns the Redis writes that must be saved with the offset."""


class PartitionDelivery:
    def __init__(
        self, settings: Settings, ledger: Ledger, topic: str, partition: int, new_handler: Callable[[], Handler]
    ) -> None:
        self._settings = settings
        self._ledger = ledger
        self._topic = topic
        self._partition = partition
        self._new_handler = new_handler
        self._handler = new_handler()
        self._stamp: str | None = None

    async def deliver(self, records: Sequence[Record]) -> None:
        """Returns once the records' work is saved. `records` have consecutive offsets."""
        next_offset = (await self._ledger.read(self._topic, self._partition)).next_offset
        # Faust can skip records after a rebalance, and Redis can be restored to an earlier state.
        if records[0].offset > next_offset:
            logger.warning(
                "Fetching %s[%d] from offset %d, which was skipped", self._topic, self._partition, next_offset
            )
            async for skipped in self._fetch(next_offset, records[0].offset):
                metrics.REFETCHED_RECORDS.labels(self._topic).inc(len(skipped))
                await self._commit(skipped)
        await self._commit(records)

    async def catch_up(self) -> None:
        if self._handler.is_due:
            await self._commit([])

    async def _commit(self, records: Sequence[Record]) -> None:
        saved = None
        while saved is None:
            position = await self._ledger.read(self._topic, self._partition)
            if position.stamp != self._stamp:
                self._handler = self._new_handler()
            self._stamp = None  # Until the commit, the handler's cache is ahead of Redis.
            writes = await self._handler.handle(records)
            if not records and not writes:
                return  # The partition has gone to another worker, which is left undisturbed.
            next_offset = records[-1].offset + 1 if records else position.next_offset
            saved = await self._ledger.commit(self._topic, self._partition, position, next_offset, writes)
        self._stamp = saved.stamp
        metrics.RECORDS.labels(self._topic).inc(len(records))
        metrics.RECORD_BYTES.labels(self._topic).inc(sum(len(record.value or b"") for record in records))
        for record in records:
            metrics.RECORD_DELAY.labels(self._topic).observe(max(0.0, time.time() - record.published_at_s))

    async def _fetch(self, first_offset: int, end_offset: int) -> AsyncIterator[list[Record]]:
        """What Kafka still holds of a range. The handler notices what has expired, as samples are numbered."""
        partition = TopicPartition(self._topic, self._partition)
        async with AIOKafkaConsumer(**connection_options(self._settings), auto_offset_reset="earliest") as consumer:
            consumer.assign([partition])
            consumer.seek(partition, first_offset)
            while await consumer.position(partition) < end_offset:
                fetched = (await consumer.getmany(timeout_ms=1000, max_records=BATCH_RECORDS)).get(partition, [])
                if wanted := [each for each in fetched if each.offset < end_offset]:
                    yield [Record(self._topic, r.offset, r.key, r.value, r.timestamp / 1000) for r in wanted]
