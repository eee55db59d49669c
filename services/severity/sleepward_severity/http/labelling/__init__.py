from fastapi import APIRouter

from sleepward_severity.http.labelling import export, reading, results

routers: list[APIRouter] = [reading.router, results.router, export.router]
