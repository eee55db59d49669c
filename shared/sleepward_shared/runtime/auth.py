"""The bearer token that every route but health asks for."""

import secrets
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request, Response, status
from fastapi.responses import JSONResponse

from sleepward_shared.errors import SleepwardError
from sleepward_shared.settings import Settings

_SHORTEST_TOKEN = 16
_ADVICE = "Send the header 'Authorization: Bearer TOKEN'. `sleepward token` prints the token."
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


class TokenCheck:
    """A FastAPI dependency that answers 401 unless the request carries the token."""

    def __init__(self, settings: Settings) -> None:
        self._token = settings.require("api_token").encode()
        if len(self._token) < _SHORTEST_TOKEN:
            raise SleepwardError(f"SLEEPWARD_API_TOKEN needs at least {_SHORTEST_TOKEN} characters.")

    def is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(), self._token)

    def passes(self, request: Request) -> bool:
        scheme, _, text = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and self.is_token(text.strip())

    def refusal(self) -> Response:
        return JSONResponse({"detail": _ADVICE}, status.HTTP_401_UNAUTHORIZED, _CHALLENGE)

    async def __call__(self, request: Request) -> None:
        if not self.passes(request):
            raise HTTPException(status.HTTP_401_UNAUTHORIZED, _ADVICE, _CHALLENGE)


class Permission(StrEnum):
    READ = "read"  # Studies, reports, signals and the ward.
    CARE = "care"  # Admit, enter intake, write notes, acknowledge alerts, end and reassign studies.
    SEND = "send"  # Publish recordings, samples and scoring.
    SCORE = "score"  # Edit a study's events.
    SIGN = "sign"  # Interpret, sign and amend.
    LABEL = "label"  # Label ECG strips.
    EXPORT = "export"  # Download data of many studies at once.
    ADMINISTER = "administer"  # Users, tokens, the audit log and erasure.
    MONITOR = "monitor"  # Metrics.


@dataclass(frozen=True)
class Caller:
    name: str
    full_name: str
    permissions: frozenset[Permission]


async def _caller(request: Request) -> Caller:
    return await request.app.state.identify(request)  # type: ignore[no-any-return]


CurrentCaller = Annotated[Caller, Depends(_caller)]


def needs(permission: Permission) -> Any:
    """The dependency that guards a route."""

    async def guard(request: Request, caller: CurrentCaller) -> None:
        request.state.caller = caller
        if permission not in caller.permissions:
            raise HTTPException(status.HTTP_403_FORBIDDEN, f"This needs the permission to {permission}.")

    return Depends(guard)
