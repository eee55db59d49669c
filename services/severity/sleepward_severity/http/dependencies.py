"""What routes ask FastAPI for."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from redis.asyncio import Redis

from sleepward_severity.store import StudyStore
from sleepward_shared.settings import Settings


@dataclass(frozen=True)
class Resources:
    settings: Settings
    redis: Redis
    store: StudyStore


async def _resources(request: Request) -> Resources:
    resources: Resources = request.app.state.resources
    return resources


AppResources = Annotated[Resources, Depends(_resources)]
