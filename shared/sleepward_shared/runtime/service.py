"""Runs a service: its consumers, its background jobs, and HTTP with health and metrics."""

import asyncio
import contextlib
import logging
import signal
import socket
from collections.abc import Callable, Coroutine, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import uvicorn
from fastapi import Depends, FastAPI, Response, status
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from redis.asyncio import Redis
from redis.exceptions import RedisError

from sleepward_shared.errors import SleepwardError
from sleepward_shared.runtime.auth import TokenCheck
from sleepward_shared.runtime.consumer import Consumer, Subscription
from sleepward_shared.runtime.http import service_app
from sleepward_shared.runtime.kafka import Sender, create_topics, open_sender
from sleepward_shared.runtime.ledger import Ledger
from sleepward_shared.settings import Settings


@dataclass(frozen=True)
class Connections:
    settings: Settings
    redis: Redis
    sender: Sender


@dataclass(frozen=True)
class Service:
    subscriptions: Sequence[Subscription]
    jobs: Sequence[Callable[[], Coroutine[Any, Any, None]]] = ()
    app: FastAPI | None = None


def serve(name: str, settings: Settings, port: int, build: Callable[[Connections], Service]) -> None:
    """Returns on SIGINT or SIGTERM, and raises on a fault, for the supervisor to start the service again."""
    logging.basicConfig(level=logging.WARNING, format=f"%(asctime)s {name} %(levelname)s %(name)s: %(message)s")
    for package in ("sleepward_shared", f"sleepward_{name}"):
        logging.getLogger(package).setLevel(logging.INFO)
    # It would be said for every connection; docs/operations.md says it once.
    logging.getLogger("aiokafka.conn").addFilter(lambda record: "in the clear" not in str(record.msg))
    try:
        asyncio.run(_serve(name, settings, port, build))
    except RedisError as error:
        raise SleepwardError(f"Redis cannot be used: {error}") from None


async def _serve(name: str, settings: Settings, port: int, build: Callable[[Connections], Service]) -> None:
    token_check = TokenCheck(settings)
    async with Redis.from_url(settings.require("redis_url")) as redis, open_sender(settings) as sender:
        await redis.ping()
        await create_topics(settings)
        service = build(Connections(settings, redis, sender))
        consumers = [Consumer(name, each, settings, Ledger(redis, name)) for each in service.subscriptions]
        app = service.app or service_app(settings)
        _add_monitoring(app, consumers, redis, token_check)
        # Paths name studies, so requests are not logged.
        server = _Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=2))
        listener = socket.create_server((settings.http_host, port))

        def stop() -> None:
            server.should_exit = True

        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop)
        work = [*(consumer.run() for consumer in consumers), *(job() for job in service.jobs), server.serve([listener])]
        done, pending = await asyncio.wait(map(asyncio.create_task, work), return_when=asyncio.FIRST_COMPLETED)
        for task in pending:
            task.cancel()
        await asyncio.gather(*pending, return_exceptions=True)
        for task in done:
            task.result()


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would raise the signal again as it ends, before the consumers have left their groups."""
        yield


def _add_monitoring(app: FastAPI, consumers: Sequence[Consumer], redis: Redis, token_check: TokenCheck) -> None:
    @app.get("/health")
    async def health() -> Response:
        checks = {"kafka": all(consumer.ready for consumer in consumers), "redis": False}
        with contextlib.suppress(RedisError, TimeoutError):
            checks["redis"] = await asyncio.wait_for(redis.ping(), timeout=2)
        healthy = all(checks.values())
        return JSONResponse(checks, status.HTTP_200_OK if healthy else status.HTTP_503_SERVICE_UNAVAILABLE)

    @app.get("/metrics", dependencies=[Depends(token_check)])
    async def metrics() -> Response:
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
