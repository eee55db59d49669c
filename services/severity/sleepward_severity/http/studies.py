"""The API for studies."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Request, Response

from sleepward_severity.http.dependencies import AppResources, StudyId, found, read_body
from sleepward_severity.patient import parse_intake
from sleepward_shared.errors import SleepwardError
from sleepward_shared.registration import Registration

router = APIRouter(prefix="/studies")

_INTAKE_LIMIT_BYTES = 64 << 10
_REGISTRATION_LIMIT_BYTES = 2 << 20


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


@router.get("")
async def list_studies(
    resources: AppResources,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    count: Annotated[int, Query(ge=1, le=500)] = 100,
) -> Response:
    return _json(await resources.store.newest(offset, count))


@router.get("/{study_id}")
async def get_progress(study: StudyId, resources: AppResources) -> Response:
    return _json(found(await resources.store.progress(study)))


@router.get("/{study_id}/report")
async def get_report(study: StudyId, resources: AppResources) -> Response:
    return _json(msgspec.Raw(found(await resources.store.report_json(study))))


@router.get("/{study_id}/intake")
async def get_intake(study: StudyId, resources: AppResources) -> Response:
    return _json(found(found(await resources.store.study(study)).intake, "intake"))


@router.put("/{study_id}/intake")
async def put_intake(study: StudyId, request: Request, resources: AppResources) -> Response:
    intake = parse_intake(await read_body(request, _INTAKE_LIMIT_BYTES))
    return _json((await resources.store.update(study, lambda stored: stored.with_intake(intake))).progress)


@router.put("/{study_id}/recording")
async def put_recording(study: StudyId, request: Request, resources: AppResources) -> Response:
    try:
        registration = msgspec.json.decode(await read_body(request, _REGISTRATION_LIMIT_BYTES), type=Registration)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise SleepwardError(f"The recording's description is not valid: {error}.") from error
    intake = None if registration.intake is None else parse_intake(msgspec.json.encode(registration.intake))
    stored = await resources.store.update(study, lambda stored: stored.with_recording(registration, intake))
    return _json(stored.admission)
