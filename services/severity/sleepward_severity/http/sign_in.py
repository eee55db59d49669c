"""Lets a browser in. It trades the token, or a one-time link, for a session cookie that opens pages and no API."""

import hashlib
import secrets
from urllib.parse import parse_qs, urlsplit

from fastapi import APIRouter, HTTPException, Request, Response, status
from fastapi.responses import RedirectResponse

from sleepward_severity.http.dependencies import AppResources, Resources
from sleepward_shared.runtime.http import read_body

router = APIRouter()
api_router = APIRouter()

_COOKIE = "sleepward_session"
_SESSION_S = 14 * 3600  # A night shift.
_LINK_S = 3600
_FORM_LIMIT_BYTES = 4 << 10


class SignInRequiredError(Exception):
    """Answered with 401 and the sign-in form. Its text, if any, is shown there."""


def _key(kind: str, secret: str, resources: Resources) -> str:
    """Redis holds no secret that could be used, and a new token ends every session."""
    digest = hashlib.sha256(f"{resources.settings.require('api_token')} {secret}".encode()).hexdigest()
    return f"{kind}:{digest}"


async def require_browser_session(request: Request, resources: AppResources) -> None:
    if resources.token_check.passes(request):
        return
    if not await resources.redis.exists(_key("session", request.cookies.get(_COOKIE, ""), resources)):
        raise SignInRequiredError
    # SameSite does not tell this server from another port of the same host.
    if request.method != "GET" and urlsplit(request.headers.get("origin", "")).netloc != request.headers.get("host"):
        raise HTTPException(status.HTTP_403_FORBIDDEN, "The form was sent from another site.")


@api_router.post("/sign-in-links")
async def create_link(resources: AppResources) -> dict[str, str]:
    code = secrets.token_urlsafe(24)
    await resources.redis.set(_key("link", code, resources), 1, ex=_LINK_S)
    return {"path": f"/sign-in?code={code}"}


@router.get("/sign-in")
async def follow_link(request: Request, resources: AppResources, code: str = "") -> Response:
    if not await resources.redis.delete(_key("link", code, resources)):
        raise SignInRequiredError("That link was used or has expired." if code else "")
    return await _start_session(request, resources)


@router.post("/sign-in")
async def submit_token(request: Request, resources: AppResources) -> Response:
    form = parse_qs((await read_body(request, _FORM_LIMIT_BYTES)).decode(errors="replace"))
    if not resources.token_check.is_token(form.get("token", [""])[0].strip()):
        raise SignInRequiredError("That is not the token.")
    return await _start_session(request, resources)


async def _start_session(request: Request, resources: Resources) -> Response:
    session = secrets.token_urlsafe(32)
    await resources.redis.set(_key("session", session, resources), 1, ex=_SESSION_S)
    response = RedirectResponse("/", status.HTTP_303_SEE_OTHER)
    is_https = request.url.scheme == "https"
    response.set_cookie(_COOKIE, session, max_age=_SESSION_S, httponly=True, samesite="lax", secure=is_https)
    return response
