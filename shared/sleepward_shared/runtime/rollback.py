"""Notices a Redis that has lost data.

Each time that the severity service copies from Redis to the archive, it takes a stamp, the time in microseconds, which
goes into Redis and then into the archive. So an archive whose stamp is the greater holds what Redis has lost.
"""

import contextlib
from pathlib import Path

from fastapi import status
from fastapi.responses import JSONResponse
from redis.asyncio import Redis
from redis.exceptions import RedisError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

STAMP_KEY = "copied"
STAMP_FILE = ".copied"

_FORGETFUL_CODES = (status.HTTP_401_UNAUTHORIZED, status.HTTP_404_NOT_FOUND, status.HTTP_409_CONFLICT)


def archive_stamp(archive_dir: Path) -> int:
    try:
        return int((archive_dir / STAMP_FILE).read_bytes())
    except FileNotFoundError:
        return 0


async def redis_stamp(redis: Redis) -> int:
    return int(await redis.get(STAMP_KEY) or 0)


async def is_rolled_back(redis: Redis, archive_dir: Path) -> bool:
    # In this order, as a stamp reaches Redis first.
    return archive_stamp(archive_dir) > await redis_stamp(redis)


class RetryUntilRebuilt:
    """A device that was told that its token or its night is unknown would give up, so it is told to try again."""

    def __init__(self, app: ASGIApp, redis: Redis, archive_dir: Path) -> None:
        self._app, self._redis, self._archive_dir = app, redis, archive_dir

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_withheld = False

        async def send_unless_forgetful(message: Message) -> None:
            nonlocal is_withheld
            if message.get("status") in _FORGETFUL_CODES:
                with contextlib.suppress(RedisError):
                    is_withheld = await is_rolled_back(self._redis, self._archive_dir)
            if not is_withheld:
                await send(message)

        await self._app(scope, receive, send_unless_forgetful)
        if is_withheld:
            detail = "Redis has lost data, which the severity service is putting back. Try again."
            await JSONResponse({"detail": detail}, status.HTTP_503_SERVICE_UNAVAILABLE)(scope, receive, send)
