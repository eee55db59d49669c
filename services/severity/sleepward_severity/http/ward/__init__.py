from fastapi import APIRouter

from sleepward_severity.http.ward import signals

routers: list[APIRouter] = [signals.router]
