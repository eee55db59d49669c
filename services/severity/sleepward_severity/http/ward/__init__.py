from fastapi import APIRouter

from sleepward_severity.http.ward import admitting, desk_page, notes, recordings, signals, watching

routers: list[APIRouter] = [
    admitting.router,
    recordings.router,  # Ahead of the desk's forms, whose path would match an upload's.
    desk_page.router,
    notes.router,
    signals.router,
    watching.router,
    watching.care_router,
]
