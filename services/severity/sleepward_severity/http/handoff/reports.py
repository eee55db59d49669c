"""One study's report as PDF, FHIR and EDF+ annotations."""

import asyncio
from typing import Annotated, Any, cast

import msgspec
from fastapi import APIRouter, Query, Response

from sleepward_severity.handoff.fhir import fhir_bundle
from sleepward_severity.handoff.paper import Paper, margins_of
from sleepward_severity.handoff.pseudonyms import Pseudonyms
from sleepward_severity.http.dependencies import AppResources, Resources
from sleepward_severity.http.handoff.downloads import download
from sleepward_severity.page.report_page import render_report
from sleepward_severity.review.document import Document
from sleepward_severity.study import Study
from sleepward_shared.archive import StudyArchive
from sleepward_shared.erasure import ERASED_KEY
from sleepward_shared.errors import ConflictError, NotFoundError
from sleepward_shared.runtime.auth import Permission, needs
from sleepward_shared.runtime.http import StudyId, found
from sleepward_shared.settings import Settings
from sleepward_shared.study_keys import UNCOPIED_KEY

router = APIRouter()

Version = Annotated[int | None, Query(ge=1, le=10**6)]


@router.get("/studies/{study_id}/report.pdf", dependencies=[needs(Permission.READ)])
@router.get("/api/studies/{study_id}/report.pdf", dependencies=[needs(Permission.READ)])
async def report_pdf(
    study_id: StudyId, resources: AppResources, version: Version = None, paper: Paper = Paper.A4
) -> Response:
    study, document = await _document(resources, study_id, version)
    return download(await _pdf(resources, study, document, paper), "application/pdf", _name(document, "pdf"))


@router.get("/studies/{study_id}/fhir.json", dependencies=[needs(Permission.READ)])
@router.get("/api/studies/{study_id}/fhir.json", dependencies=[needs(Permission.READ)])
async def report_fhir(
    study_id: StudyId, resources: AppResources, version: Version = None, paper: Paper = Paper.A4
) -> Response:
    study, document = await _document(resources, study_id, version)
    pdf, settings = await _pdf(resources, study, document, paper), resources.settings
    pseudonyms = await Pseudonyms.of_lab(resources.redis, resources.settings.archive_dir)
    bundle = fhir_bundle(document, pdf, pseudonyms, settings.time_zone, settings.fhir_patient_system)
    return download(msgspec.json.encode(bundle), "application/fhir+json", _name(document, "fhir.json"))


@router.get("/studies/{study_id}/events.edf", dependencies=[needs(Permission.READ)])
@router.get("/api/studies/{study_id}/events.edf", dependencies=[needs(Permission.READ)])
async def report_events(study_id: StudyId, resources: AppResources, version: Version = None) -> Response:
    from sleepward_severity.handoff.edf import events_edf

    study, document = await _document(resources, study_id, version)
    if study.scoring is None or document.run is None:
        raise NotFoundError("The study has no recording yet.")
    content = await asyncio.to_thread(events_edf, document, study.scoring)
    return download(content, "application/octet-stream", _name(document, "events.edf"))


async def _document(resources: Resources, study_id: str, version: int | None) -> tuple[Study, Document]:
    study = found(await resources.store.study(study_id))
    document = found(await resources.store.document(study_id, version), "signed version")
    signed_for, now_for = (intake.patient_id if intake else None for intake in (document.intake, study.intake))
    if version is None and document.signature and signed_for and signed_for != now_for:
        raise ConflictError(
            "The study was given to another patient after it was signed. Sign an amendment, or ask for"
            f" ?version={document.signature.version} to get the report that names the former patient."
        )
    return study, document


def _name(document: Document, ending: str) -> str:
    return f"{document.study}-{f'v{document.signature.version}' if document.signature else 'preliminary'}.{ending}"


async def _pdf(resources: Resources, study: Study, document: Document, paper: Paper) -> bytes:
    """A signed version is set once and then kept, as another release would set it differently."""
    if document.signature is None:
        return await asyncio.to_thread(_set_pdf, study, document, paper, resources.settings)
    key = f"study:{study.id}:pdf:{document.signature.version}:{paper}"
    if (kept := await resources.redis.get(key)) is None:
        content = await asyncio.to_thread(_set_pdf, study, document, paper, resources.settings)

        async def keep(transaction: Any) -> None:
            if not await transaction.sismember(ERASED_KEY, study.id):
                transaction.multi()
                transaction.set(key, content, nx=True).sadd(UNCOPIED_KEY, study.id)

        await resources.redis.transaction(keep, ERASED_KEY)
        kept = found(await resources.redis.get(key))
    return cast(bytes, kept)


def _set_pdf(study: Study, document: Document, paper: Paper, settings: Settings) -> bytes:
    from sleepward_severity.handoff.pdf.pages import pdf_of_page

    read_excerpt = StudyArchive(settings.archive_dir, document.run).excerpt if document.run else None
    signatures = study.review.signatures
    html = render_report(document.report(), document.study, read_excerpt, document=document, signatures=signatures)
    return pdf_of_page(html, margins_of(document, settings.lab_name), paper)
