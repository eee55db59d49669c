"""Studies and their reports in Redis. A report is made when its study changes, so reading one costs nothing."""

import asyncio
import secrets
import time
from collections.abc import Callable, Sequence
from typing import cast

import msgspec
from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from sleepward_severity.headline import Headline, headline_of
from sleepward_severity.study import Study
from sleepward_shared import codec
from sleepward_shared.analyser import ModelPaths
from sleepward_shared.erasure import ERASED_KEY
from sleepward_shared.errors import ErasedError
from sleepward_shared.registration import StudyProgress

_INDEX_KEY = "studies"
_OUTBOX_KEY = "outbox"


def _key(study_id: str) -> str:
    return f"study:{study_id}"


class StudyStore:
    def __init__(self, redis: Redis, models: ModelPaths) -> None:
        self._redis = redis
        self._models = models

    async def update(self, study_id: str, step: Callable[[Study], Study]) -> Study:
        """Applies `step` atomically, again if another writer came between. If it raises, nothing is stored."""

        async def attempt(transaction: Pipeline) -> Study:
            stored = cast(bytes | None, await transaction.hget(_key(study_id), "study"))
            before = codec.decode(stored, Study) if stored else Study(study_id)
            study = step(before)
            if study == before:
                return study
            if await transaction.sismember(ERASED_KEY, study_id):
                raise ErasedError(f"The study {study_id} was erased, and its id cannot be used again.")
            report = await asyncio.to_thread(study.report, self._models)
            transaction.multi()  # type: ignore[no-untyped-call]
            views = {"report": report, "progress": study.progress, "headline": headline_of(study, report)}
            transaction.hset(
                _key(study_id),
                "study",
                codec.encode(study),
                {name: msgspec.json.encode(view) for name, view in views.items()},
            )
            transaction.zadd(_INDEX_KEY, {study_id: time.time()}, nx=True)
            if study.owed_messages():
                # Each entry is unique, so that settling one never clears a later change.
                transaction.sadd(_OUTBOX_KEY, f"{study_id} {secrets.token_hex(8)}")
            return study

        return cast(Study, await self._redis.transaction(attempt, _key(study_id), ERASED_KEY, value_from_callable=True))

    async def study(self, study_id: str) -> Study | None:
        stored = await self._field(study_id, "study")
        return codec.decode(stored, Study) if stored else None

    async def report_json(self, study_id: str) -> bytes | None:
        return await self._field(study_id, "report")

    async def progress(self, study_id: str) -> StudyProgress | None:
        stored = await self._field(study_id, "progress")
        return msgspec.json.decode(stored, type=StudyProgress) if stored else None

    async def headlines(self, study_ids: Sequence[str]) -> dict[str, Headline]:
        """Of those studies that exist."""
        async with self._redis.pipeline(transaction=False) as reads:
            for study_id in study_ids:
                reads.hget(_key(study_id), "headline")
            headlines = [msgspec.json.decode(stored, type=Headline) for stored in await reads.execute() if stored]
        return {headline.study: headline for headline in headlines}

    async def newest(self, offset: int, count: int) -> list[StudyProgress]:
        ids = cast(list[bytes], await self._redis.zrange(_INDEX_KEY, offset, offset + count - 1, desc=True))
        return [progress for study_id in ids if (progress := await self.progress(study_id.decode()))]

    async def outbox(self) -> dict[str, list[bytes]]:
        """The studies that may owe a message, each with its entries."""
        entries: dict[str, list[bytes]] = {}
        for entry in cast(set[bytes], await self._redis.smembers(_OUTBOX_KEY)):
            entries.setdefault(entry.decode().split()[0], []).append(entry)
        return entries

    async def settle(self, entries: list[bytes]) -> None:
        await self._redis.srem(_OUTBOX_KEY, *entries)

    async def _field(self, study_id: str, name: str) -> bytes | None:
        return cast(bytes | None, await self._redis.hget(_key(study_id), name))
