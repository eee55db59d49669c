"""Puts the routers together, each behind its guard."""

from collections.abc import Awaitable, Callable

from fastapi import Depends, FastAPI, Request, Response, status
from fastapi.responses import HTMLResponse, JSONResponse
from redis.asyncio import Redis
from redis.exceptions import RedisError

from sleepward_severity.http import intake_forms, pages, sign_in, studies, triage
from sleepward_severity.http.dependencies import Resources
from sleepward_severity.page.render import content_security_policy, render
from sleepward_severity.store import StudyStore
from sleepward_severity.study import RecordingConflictError
from sleepward_shared.errors import SleepwardError
from sleepward_shared.runtime.auth import TokenCheck
from sleepward_shared.runtime.service import bare_app
from sleepward_shared.settings import Settings


def create_app(settings: Settings, redis: Redis, store: StudyStore) -> FastAPI:
    app = bare_app()
    token_check = TokenCheck(settings)
    app.state.resources = Resources(settings, redis, store, token_check)
    for router in (studies.router, sign_in.api_router, intake_forms.api_router, triage.api_router):
        app.include_router(router, prefix="/api")  # `guard` stands before all of /api.
    for router in (pages.router, intake_forms.router, triage.router):
        app.include_router(router, dependencies=[Depends(sign_in.require_browser_session)])
    app.include_router(sign_in.router)

    @app.middleware("http")
    async def guard(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        # Ahead of routing, so that a caller without the token cannot tell which paths or methods exist.
        if f"{request.scope['path']}/".startswith("/api/") and not token_check.passes(request):
            response = token_check.refusal()
        else:
            response = await call_next(request)
        response.headers["Cache-Control"] = "no-store"
        response.headers["Content-Security-Policy"] = f"{content_security_policy()}; frame-ancestors 'none'"
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    @app.exception_handler(sign_in.SignInRequiredError)
    async def ask_to_sign_in(_: Request, error: Exception) -> Response:
        return HTMLResponse(render("sign_in.html", problem=str(error)), status.HTTP_401_UNAUTHORIZED)

    @app.exception_handler(SleepwardError)
    async def refuse(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, 409 if isinstance(error, RecordingConflictError) else 422)

    @app.exception_handler(RedisError)
    async def report_outage(_: Request, __: Exception) -> Response:
        return JSONResponse({"detail": "Redis does not answer. Try again."}, status.HTTP_503_SERVICE_UNAVAILABLE)

    return app
