"""Each physician's unsigned interpretation of a study. It is their own, so two at once overwrite nothing."""

from typing import Literal

import msgspec
from redis.asyncio import Redis

from sleepward_shared.erasure import ERASED_KEY
from sleepward_shared.study_keys import study_key

_SAVE_IF_STORED = """
if redis.call('SISMEMBER', KEYS[1], ARGV[1]) == 1 or redis.call('EXISTS', KEYS[2]) == 0 then return 0 end
redis.call('HSET', KEYS[3], ARGV[2], ARGV[3])
return 1
"""


class Draft(msgspec.Struct, frozen=True):
    interpretation: str = ""
    amendment_reason: str = ""
    format_version: Literal[1] = 1


class Drafts:
    def __init__(self, redis: Redis, study_id: str) -> None:
        self._redis, self._study_id, self._key = redis, study_id, study_key(study_id, "drafts")

    async def of(self, user: str) -> Draft | None:
        stored = await self._redis.hget(self._key, user)
        return msgspec.json.decode(stored, type=Draft) if stored else None

    async def save(self, user: str, draft: Draft) -> bool:
        """False where there is no such study."""
        keys = ERASED_KEY, study_key(self._study_id), self._key
        return bool(await self._redis.eval(_SAVE_IF_STORED, 3, *keys, self._study_id, user, msgspec.json.encode(draft)))

    async def discard(self, user: str) -> None:
        await self._redis.hdel(self._key, user)
