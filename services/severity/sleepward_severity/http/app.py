"""Puts the routers together, each behind its guard."""

from collections.abc import Awaitable, Callable

from fastapi import Depends, FastAPI, Request, Response, status
from fastapi.responses import HTMLResponse
from redis.asyncio import Redis

from sleepward_severity.http import (
    access,
    handoff,
    intake_forms,
    labelling,
    pages,
    review,
    sign_in,
    storage,
    studies,
    triage,
    ward,
)
from sleepward_severity.http.dependencies import Resources
from sleepward_severity.page.render import content_security_policy, render
from sleepward_severity.store import StudyStore
from sleepward_shared.runtime.auth import TokenCheck
from sleepward_shared.runtime.http import service_app
from sleepward_shared.settings import Settings


def create_app(settings: Settings, redis: Redis, store: StudyStore) -> FastAPI:
    app = service_app(settings, redis)
    token_check = TokenCheck(settings)
    app.state.resources = Resources(settings, redis, store, token_check)
    for router in (studies.router, sign_in.api_router, intake_forms.api_router, triage.api_router):
        app.include_router(router, prefix="/api")
    for router in (pages.router, intake_forms.router, triage.router):
        app.include_router(router, dependencies=[Depends(sign_in.require_browser_session)])
    app.include_router(sign_in.router)
    for area in (access, handoff, labelling, review, storage, ward):
        for router in area.routers:
            app.include_router(router)

    @app.middleware("http")
    async def add_headers(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        response = await call_next(request)
        response.headers["Cache-Control"] = "no-store"
        response.headers["Content-Security-Policy"] = f"{content_security_policy()}; frame-ancestors 'none'"
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    @app.exception_handler(sign_in.SignInRequiredError)
    async def ask_to_sign_in(_: Request, error: Exception) -> Response:
        return HTMLResponse(render("sign_in.html", problem=str(error)), status.HTTP_401_UNAUTHORIZED)

    return app
