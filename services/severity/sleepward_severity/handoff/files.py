"""A report's PDF and EDF+ events. They draw on more than the report, so a signed version's are kept with it."""

from enum import StrEnum

from sleepward_severity.page.report_page import render_report
from sleepward_severity.review.document import Document
from sleepward_severity.study import Study
from sleepward_shared.archive import StudyArchive
from sleepward_shared.errors import NotFoundError
from sleepward_shared.settings import Settings


class File(StrEnum):
    PDF = "pdf"
    EVENTS = "events.edf"


def files_to_keep(study: Study, document: Document, settings: Settings) -> dict[str, bytes]:
    return {file: make_file(file, study, document, settings) for file in File}


def make_file(file: File, study: Study, document: Document, settings: Settings) -> bytes:
    if file is File.PDF:
        from sleepward_severity.handoff.pdf.pages import pdf_of_page

        read_excerpt = StudyArchive(settings.archive_dir, document.run).excerpt if document.run else None
        signatures = study.review.signatures
        html = render_report(document.report(), document.study, read_excerpt, document=document, signatures=signatures)
        return pdf_of_page(html, document, settings)

    from sleepward_severity.handoff.edf import events_edf

    if study.scoring is None:
        raise NotFoundError("The study has no recording yet.")
    return events_edf(document, study.scoring)
