"""What the HTTP side of every service has in common."""

from collections.abc import Awaitable, Callable
from typing import Annotated, TypeVar

import msgspec
from fastapi import Depends, FastAPI, HTTPException, Request, Response, status
from fastapi.responses import JSONResponse
from redis.asyncio import Redis
from redis.exceptions import RedisError

from sleepward_shared.errors import ConflictError, NotFoundError, OutageError, SleepwardError
from sleepward_shared.messages import check_study_id
from sleepward_shared.runtime.auth import Caller, Permission, TokenCheck
from sleepward_shared.settings import Settings

T = TypeVar("T")

_STATUS_CODES: dict[type[Exception], int] = {ConflictError: 409, NotFoundError: 404, OutageError: 503}


def service_app(settings: Settings, redis: Redis) -> FastAPI:
    """An app in which all of /api needs the token. It has no generated documentation, which would need none."""
    app = FastAPI(title="Sleepward", openapi_url=None, redirect_slashes=False)
    token_check = TokenCheck(settings)

    async def identify(request: Request) -> Caller:
        await token_check(request)
        return Caller("stack", "The stack's own token", frozenset(Permission))

    app.state.identify = identify

    @app.middleware("http")
    async def guard(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        # Ahead of routing, so that a caller without the token cannot tell which paths or methods exist.
        if f"{request.scope['path']}/".startswith("/api/") and not token_check.passes(request):
            return token_check.refusal()
        return await call_next(request)

    @app.exception_handler(SleepwardError)
    async def refuse(_: Request, error: Exception) -> Response:
        return JSONResponse(
            {"detail": str(error)}, next((code for kind, code in _STATUS_CODES.items() if isinstance(error, kind)), 422)
        )

    @app.exception_handler(RedisError)
    async def report_outage(_: Request, __: Exception) -> Response:
        return JSONResponse({"detail": "Redis does not answer. Try again."}, status.HTTP_503_SERVICE_UNAVAILABLE)

    return app


async def _study_id(study_id: str) -> str:
    return check_study_id(study_id)


StudyId = Annotated[str, Depends(_study_id)]


async def read_body(request: Request, limit_bytes: int) -> bytes:
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > limit_bytes:
            raise HTTPException(413, f"The request's body is larger than {limit_bytes >> 10} KiB.")
    return bytes(body)


async def read_json(request: Request, into: type[T], limit_bytes: int) -> T:
    try:
        return msgspec.json.decode(await read_body(request, limit_bytes), type=into)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise SleepwardError(f"The request's body is not valid: {error}.") from error


def json_response(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


def found(value: T | None, what: str = "study") -> T:
    if value is None:
        raise NotFoundError(f"There is no such {what}.")
    return value
