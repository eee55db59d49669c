"""Interpreting, signing and amending."""

from functools import partial
from typing import Annotated
from urllib.parse import parse_qsl

import msgspec
from fastapi import APIRouter, Query, Request, Response, status
from fastapi.responses import HTMLResponse

from sleepward_severity.handoff.files import files_to_keep
from sleepward_severity.http.dependencies import AppResources, Resources
from sleepward_severity.http.responses import see_other
from sleepward_severity.http.review.reports import served_report
from sleepward_severity.review.drafts import Draft, Drafts
from sleepward_severity.review.edits import Author
from sleepward_severity.review.signing import MAX_INTERPRETATION_CHARACTERS, MAX_REASON_CHARACTERS, SignRequest
from sleepward_shared.errors import ConflictError, NotFoundError, SleepwardError
from sleepward_shared.runtime.auth import CurrentCaller, Permission, needs
from sleepward_shared.runtime.http import StudyId, found, json_response, read_body

router = APIRouter()

_FORM_LIMIT_BYTES = 256 << 10  # Escaped, a character takes up to 12.
_CHANGED_SINCE_SEEN = "The report below is not the one that you had open. Read it before you sign."


@router.get("/api/studies/{study_id}/signatures", dependencies=[needs(Permission.READ)])
async def list_signatures(study_id: StudyId, resources: AppResources) -> Response:
    return json_response(found(await resources.store.study(study_id)).review.signatures)


@router.get("/studies/{study_id}/sign", dependencies=[needs(Permission.SIGN)])
async def sign_page(
    study_id: StudyId,
    request: Request,
    resources: AppResources,
    caller: CurrentCaller,
    seen: Annotated[str | None, Query(max_length=64)] = None,
) -> HTMLResponse:
    draft = await Drafts(resources.redis, study_id).of(caller.name)
    return await _sign_page(request, resources, study_id, draft, seen=seen)


@router.post("/studies/{study_id}/draft", dependencies=[needs(Permission.SIGN, repeats=True)])
async def save_draft(study_id: StudyId, request: Request, resources: AppResources, caller: CurrentCaller) -> Response:
    if not await Drafts(resources.redis, study_id).save(caller.name, _draft(await _read_form(request))):
        raise NotFoundError("There is no such study.")
    return Response(status_code=status.HTTP_204_NO_CONTENT)


@router.post("/studies/{study_id}/sign", dependencies=[needs(Permission.SIGN)])
async def sign(study_id: StudyId, request: Request, resources: AppResources, caller: CurrentCaller) -> Response:
    typed, drafts = await _read_form(request), Drafts(resources.redis, study_id)
    draft, by = _draft(typed), Author(caller.name, caller.full_name)
    try:
        await resources.store.sign(
            study_id, _sign_request(typed), by, partial(files_to_keep, settings=resources.settings)
        )
    except SleepwardError as error:
        if draft != Draft():
            await drafts.save(caller.name, draft)
        code = status.HTTP_409_CONFLICT if isinstance(error, ConflictError) else 422
        return await _sign_page(request, resources, study_id, draft, problem=str(error), status_code=code)
    await drafts.discard(caller.name)
    return see_other(f"/studies/{study_id}")


async def _read_form(request: Request) -> dict[str, str]:
    body = await read_body(request, _FORM_LIMIT_BYTES)
    fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
    # A browser sends a line break as two characters, having counted it as one.
    return {name: value.replace("\r\n", "\n") for name, value in fields}


def _draft(typed: dict[str, str]) -> Draft:
    return Draft(typed.get("interpretation", ""), typed.get("amendment_reason", ""))


def _sign_request(typed: dict[str, str]) -> SignRequest:
    try:
        return msgspec.convert(typed, SignRequest, strict=False)
    except msgspec.ValidationError as error:
        raise SleepwardError("Not signed: the form was incomplete. Read the report below, then sign.") from error


async def _sign_page(
    request: Request,
    resources: Resources,
    study_id: str,
    draft: Draft | None,
    *,
    seen: str | None = None,
    problem: str | None = None,
    status_code: int = status.HTTP_200_OK,
) -> HTMLResponse:
    study, current = found(await resources.store.current(study_id))
    last = study.review.signature
    return await served_report(
        request,
        resources,
        "review/sign.html",
        study,
        current,
        current,
        status_code,
        draft=draft or Draft(last.interpretation if last else ""),
        problem=_CHANGED_SINCE_SEEN if seen and seen != current.digest else problem,
        max_interpretation=MAX_INTERPRETATION_CHARACTERS,
        max_reason=MAX_REASON_CHARACTERS,
    )
