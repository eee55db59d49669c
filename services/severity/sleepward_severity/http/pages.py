"""The list of studies, and each study's report as a page."""

import asyncio
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, status
from fastapi.responses import HTMLResponse

from sleepward_severity.http.dependencies import AppResources
from sleepward_severity.page.render import render
from sleepward_severity.page.report_page import render_report
from sleepward_severity.report import Report
from sleepward_shared.archive import StudyArchive
from sleepward_shared.runtime.auth import Permission, needs
from sleepward_shared.runtime.http import StudyId

router = APIRouter(dependencies=[needs(Permission.READ)])

_PAGE_STUDIES = 50


@router.get("/")
async def list_page(resources: AppResources, page: Annotated[int, Query(ge=1, le=10**6)] = 1) -> HTMLResponse:
    studies = await resources.store.newest((page - 1) * _PAGE_STUDIES, _PAGE_STUDIES + 1)
    return HTMLResponse(
        render("studies.html", studies=studies[:_PAGE_STUDIES], page=page, has_older=len(studies) > _PAGE_STUDIES)
    )


@router.get("/studies/{study_id}")
async def report_page(study_id: StudyId, resources: AppResources) -> HTMLResponse:
    study, stored = await resources.store.study(study_id), await resources.store.report_json(study_id)
    if study is None or stored is None:
        return HTMLResponse(render("not_found.html", study=study_id), status.HTTP_404_NOT_FOUND)
    report = msgspec.json.decode(stored, type=Report)
    read_excerpt = StudyArchive(resources.settings.archive_dir, study.scoring.run).excerpt if study.scoring else None
    return HTMLResponse(await asyncio.to_thread(render_report, report, study_id, read_excerpt, served=True))
