"""The audit log: who did what to which study. It holds study ids and nothing else of a patient, and only grows."""

import time
from collections import OrderedDict
from collections.abc import AsyncGenerator, Sequence
from enum import StrEnum

import msgspec
from redis.asyncio import Redis

_LOG_KEY = "audit"
_REPEAT_S = 600
_BATCH_ENTRIES = 200
# The other keys are indices: lists of the positions of one caller's or one study's entries.
_APPEND = """
local position = redis.call('RPUSH', KEYS[1], ARGV[1]) - 1
for index = 2, #KEYS do redis.call('RPUSH', KEYS[index], position) end
"""


class Action(StrEnum):
    READ = "read"
    CHANGED = "changed"
    FAILED = "failed"
    REFUSED = "refused"
    SIGNED_IN = "signed in"
    SIGNED_OUT = "signed out"
    MANAGED = "managed"


class Entry(msgspec.Struct, frozen=True):
    caller: str
    action: Action
    what: str
    studies: tuple[str, ...] = ()
    address: str = ""
    at_s: float = msgspec.field(default_factory=time.time)
    format_version: int = 1


class AuditLog:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._written_at_s: OrderedDict[tuple[str, ...], float] = OrderedDict()

    async def write(self, entry: Entry) -> None:
        keys = [_LOG_KEY, _index("caller", entry.caller), *(_index("study", study) for study in entry.studies)]
        await self._redis.eval(_APPEND, len(keys), *keys, msgspec.json.encode(entry))

    async def write_unless_recent(self, entry: Entry) -> None:
        """For what repeats by itself, such as pushes and refreshes: one entry stands for the next ten minutes."""
        now_s, written = time.monotonic(), self._written_at_s
        while written and now_s - next(iter(written.values())) > _REPEAT_S:
            written.popitem(last=False)
        deed = (entry.caller, entry.action, entry.what, entry.address)
        if new := [study for study in entry.studies or ("",) if (*deed, study) not in written]:
            await self.write(msgspec.structs.replace(entry, studies=tuple(filter(None, new))))
            written.update({(*deed, study): now_s for study in new})

    async def newest_first(
        self, study: str = "", caller: str = "", before: int | None = None
    ) -> AsyncGenerator[tuple[int, Entry], None]:
        """Each entry comes with the value of `before` that goes on after it, under the same filter."""
        key = _index("study", study) if study else _index("caller", caller) if caller else _LOG_KEY
        length = await self._redis.llen(key)
        for end in range(length if before is None else min(before, length), 0, -_BATCH_ENTRIES):
            start = max(end - _BATCH_ENTRIES, 0)
            stored = await self._redis.lrange(key, start, end - 1)
            if key != _LOG_KEY:
                stored = await self._at(stored)
            for position, encoded in reversed(list(enumerate(stored, start))):
                entry = msgspec.json.decode(encoded, type=Entry)
                if caller in ("", entry.caller):
                    yield position, entry

    async def _at(self, positions: Sequence[bytes | str]) -> list[bytes | str]:
        async with self._redis.pipeline(transaction=False) as pipe:
            for position in positions:
                pipe.lindex(_LOG_KEY, int(position))
            return await pipe.execute()


def _index(kind: str, name: str) -> str:
    return f"{_LOG_KEY}:{kind}:{name}"
