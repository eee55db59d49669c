from fastapi import APIRouter

from sleepward_severity.http.handoff import cohort, reports

routers: list[APIRouter] = [reports.router, cohort.router]
