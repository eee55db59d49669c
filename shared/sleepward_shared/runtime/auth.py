"""The bearer token that every route but health asks for."""

import secrets

from fastapi import HTTPException, Request, Response, status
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
