"""Where each consumer stands in each partition. It is kept in Redis, and moves together with the work done."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from redis.asyncio import Redis

Write = tuple[Literal["SET", "RPUSH"], str, bytes] | tuple[Literal["DEL"], str]

# KEYS: the ledger, then a key for each write. ARGV: the stamp that was read, a new stamp, the next offset, then a
# command and a value for each write.
_COMMIT = """
if (redis.call('HGET', KEYS[1], 'stamp') or '') ~= ARGV[1] then return 0 end
for i = 2, #KEYS do
    local command, value = ARGV[2 * i], ARGV[2 * i + 1]
    if command == 'DEL' then redis.call(command, KEYS[i]) else redis.call(command, KEYS[i], value) end
end
redis.call('HSET', KEYS[1], 'stamp', ARGV[2], 'next_offset', ARGV[3])
return 1
"""


@dataclass(frozen=True)
class Position:
    next_offset: int
    stamp: str  # New with every commit, so that a worker sees when another one has been at its partition.


class Ledger:
    def __init__(self, redis: Redis, service: str) -> None:
        self._redis = redis
        self._service = service
        self._commit = redis.register_script(_COMMIT)

    async def read(self, topic: str, partition: int) -> Position:
        next_offset, stamp = await self._redis.hmget(self._key(topic, partition), ["next_offset", "stamp"])
        return Position(int(next_offset or 0), stamp.decode() if isinstance(stamp, bytes) else "")

    async def commit(
        self, topic: str, partition: int, since: Position, next_offset: int, writes: Sequence[Write]
    ) -> Position | None:
        """Applies the writes and moves the offset, or does nothing if the partition has moved `since`."""
        position = Position(next_offset, secrets.token_hex(8))
        keys = [self._key(topic, partition)]
        arguments: list[str | int | bytes] = [since.stamp, position.stamp, next_offset]
        for write in writes:
            keys.append(write[1])
            arguments += [write[0], b"" if write[0] == "DEL" else write[2]]
        return position if await self._commit(keys, arguments) else None

    def _key(self, topic: str, partition: int) -> str:
        return f"ledger:{self._service}:{topic}:{partition}"
