"""The API for studies."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Request, Response

from sleepward_severity.http.dependencies import AppResources
from sleepward_severity.patient import MAX_INTAKE_BYTES, parse_intake
from sleepward_shared.marks import Marks
from sleepward_shared.registration import Registration
from sleepward_shared.runtime.http import StudyId, found, json_response, read_body, read_json

router = APIRouter(prefix="/studies")

_REGISTRATION_LIMIT_BYTES = 8 << 20


@router.get("")
async def list_studies(
    resources: AppResources,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    count: Annotated[int, Query(ge=1, le=500)] = 100,
) -> Response:
    return json_response(await resources.store.newest(offset, count))


@router.get("/{study_id}")
async def get_progress(study: StudyId, resources: AppResources) -> Response:
    return json_response(found(await resources.store.progress(study)))


@router.get("/{study_id}/report")
async def get_report(study: StudyId, resources: AppResources) -> Response:
    return json_response(msgspec.Raw(found(await resources.store.report_json(study))))


@router.get("/{study_id}/intake")
async def get_intake(study: StudyId, resources: AppResources) -> Response:
    return json_response(found(found(await resources.store.study(study)).intake, "intake"))


@router.put("/{study_id}/intake")
async def put_intake(study: StudyId, request: Request, resources: AppResources) -> Response:
    intake = parse_intake(await read_body(request, MAX_INTAKE_BYTES))
    return json_response((await resources.store.update(study, lambda stored: stored.with_intake(intake))).progress)


@router.put("/{study_id}/recording")
async def put_recording(study: StudyId, request: Request, resources: AppResources) -> Response:
    registration = await read_json(request, Registration, _REGISTRATION_LIMIT_BYTES)
    intake = None if registration.intake is None else parse_intake(msgspec.json.encode(registration.intake))
    stored = await resources.store.update(study, lambda stored: stored.with_recording(registration, intake))
    return json_response(stored.admission)


@router.get("/{study_id}/recording")
async def get_recording(study: StudyId, resources: AppResources) -> Response:
    return json_response(found(found(await resources.store.study(study)).scoring, "recording").recording)


@router.put("/{study_id}/marks")
async def put_marks(study: StudyId, request: Request, resources: AppResources) -> Response:
    marks = await read_json(request, Marks, _REGISTRATION_LIMIT_BYTES)
    return json_response((await resources.store.update(study, lambda stored: stored.with_marks(marks))).progress)
