"""What routes ask FastAPI for."""

from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, HTTPException, Request, status
from redis.asyncio import Redis

from sleepward_severity.store import StudyStore
from sleepward_shared.messages import check_study_id
from sleepward_shared.runtime.auth import TokenCheck
from sleepward_shared.settings import Settings

T = TypeVar("T")


@dataclass(frozen=True)
class Resources:
    settings: Settings
    redis: Redis
    store: StudyStore
    token_check: TokenCheck


async def _resources(request: Request) -> Resources:
    resources: Resources = request.app.state.resources
    return resources


async def _study_id(study_id: str) -> str:
    return check_study_id(study_id)


AppResources = Annotated[Resources, Depends(_resources)]
StudyId = Annotated[str, Depends(_study_id)]


async def read_body(request: Request, limit_bytes: int) -> bytes:
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > limit_bytes:
            raise HTTPException(413, f"The request's body is larger than {limit_bytes >> 10} KiB.")
    return bytes(body)


def found(value: T | None, what: str = "study") -> T:
    if value is None:
        raise HTTPException(status.HTTP_404_NOT_FOUND, f"There is no such {what}.")
    return value
