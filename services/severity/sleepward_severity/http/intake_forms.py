"""Studies' intakes from a web form, or from a clinic's table."""

import asyncio
from functools import partial

import msgspec
from fastapi import APIRouter, Request, Response, status
from fastapi.responses import HTMLResponse, RedirectResponse

from sleepward_severity.http.dependencies import AppResources
from sleepward_severity.http.uploads import read_form, read_upload
from sleepward_severity.intake.reading.documents import intake_from_fields, parse_referrals
from sleepward_severity.intake.reading.referrals import Referrals, refuse_any
from sleepward_severity.page.render import render
from sleepward_severity.patient import Intake
from sleepward_severity.study import Study
from sleepward_shared.errors import SleepwardError
from sleepward_shared.messages import check_study_id
from sleepward_shared.runtime.http import StudyId

router = APIRouter()
api_router = APIRouter()

_FORM_NAMES = {"age_years": "age", "neck_cm": "neck"}


@router.get("/studies/{study_id}/intake")
async def intake_form(study: StudyId, resources: AppResources) -> HTMLResponse:
    stored = await resources.store.study(study)
    typed = _as_typed(stored.intake) if stored and stored.intake else {}
    return HTMLResponse(render("intake_form.html", study=study, typed=typed, problem=None))


@router.post("/studies/{study_id}/intake")
async def save_intake_form(study: StudyId, request: Request, resources: AppResources) -> Response:
    typed = await read_form(request)
    try:
        intake = intake_from_fields(typed.items())
    except SleepwardError as error:
        return HTMLResponse(render("intake_form.html", study=study, typed=typed, problem=str(error)), 422)
    await resources.store.update(study, partial(Study.with_intake, intake=intake))
    return RedirectResponse(f"/studies/{study}", status.HTTP_303_SEE_OTHER)


@api_router.post("/intakes")
async def save_table(request: Request, resources: AppResources) -> dict[str, list[str]]:
    """Each row's intake goes to the study that it names. If a row is refused, none is stored."""
    table = await asyncio.to_thread(parse_referrals, await read_upload(request))
    intakes = _by_study(table)
    for study, intake in intakes.items():
        await resources.store.update(study, partial(Study.with_intake, intake=intake))
    return {"studies": list(intakes), "notes": table.notes}


def _by_study(table: Referrals) -> dict[str, Intake]:
    if not any(referral.study for referral in table.referrals):
        raise SleepwardError("The table needs a column named study, with each row's study id.")
    intakes: dict[str, Intake] = {}
    problems = []
    for referral in table.referrals:
        try:
            study = check_study_id(referral.study or "")
        except SleepwardError:
            problems.append(f"row {referral.row}, study: is not a valid study id")
            continue
        if intakes.setdefault(study, referral.intake) != referral.intake:
            problems.append(f"row {referral.row}, study: an earlier row gives it other answers")
    refuse_any(problems)
    return intakes


def _as_typed(intake: Intake) -> dict[str, str]:
    def text(value: object) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return f"{value:g}" if isinstance(value, float) else str(value)

    answers = msgspec.structs.asdict(intake)
    typed = {_FORM_NAMES.get(name, name): text(value) for name, value in answers.items() if value is not None}
    return typed | ({"neck": f"{typed['neck']} cm"} if "neck" in typed else {})
