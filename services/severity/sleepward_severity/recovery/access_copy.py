"""A copy of the users and tokens, so that a lost Redis locks nobody out, and a rolled-back one lets nobody back in."""

from pathlib import Path

import msgspec
from msgspec.structs import replace
from redis.asyncio import Redis

from sleepward_severity.recovery.keys import READ_KEYS, StoredKey, stored_keys
from sleepward_severity.recovery.sealing import DamagedCopyError, seal, unseal
from sleepward_shared.durable import write_atomically

_KEYS = ("users", "tokens")  # Hashes, which hold only digests of passwords and tokens.


class _Copy(msgspec.Struct, frozen=True):
    stamp: int
    keys: list[StoredKey]


async def read_access(redis: Redis) -> list[StoredKey]:
    keys = stored_keys(await redis.eval(READ_KEYS, len(_KEYS), *_KEYS))
    return [replace(key, rows=sorted(key.rows)) for key in keys]


class AccessCopy:
    def __init__(self, archive_dir: Path) -> None:
        self.path = archive_dir / ".access"

    def holds(self, keys: list[StoredKey]) -> bool:
        return (copy := self._read()) is not None and copy.keys == keys

    def write(self, stamp: int, keys: list[StoredKey]) -> None:
        if not self.holds(keys):
            write_atomically(self.path, seal(_Copy(stamp, keys)))

    async def put_back(self, redis: Redis, redis_stamp: int) -> bool:
        """Only if it is newer than what Redis has. False where there is no usable copy."""
        if (copy := self._read()) and copy.stamp > redis_stamp:
            async with redis.pipeline() as transaction:
                transaction.delete(*_KEYS)
                for key in copy.keys:
                    key.write(transaction)
                await transaction.execute()
        return copy is not None

    def _read(self) -> _Copy | None:
        try:
            return unseal(self.path.read_bytes(), _Copy)
        except (FileNotFoundError, DamagedCopyError):
            return None
