"""What a PDF needs besides the report page. Importing this does not load reportlab."""

from dataclasses import dataclass
from enum import StrEnum

from sleepward_severity.review.document import Document
from sleepward_severity.review.edits import Signature


class Paper(StrEnum):
    A4 = "a4"
    LETTER = "letter"


@dataclass(frozen=True)
class Margins:
    """What every page says, so that a loose one can be placed."""

    identity: list[str]
    standing: str
    notice: str


def standing_of(signature: Signature | None, *, simulated: bool) -> str:
    if signature is None:
        standing = "PRELIMINARY: not signed"
    else:
        kind = "Amended report" if signature.version > 1 else "Final report"
        signed = f"signed by {signature.by.full_name} on {signature.at:%Y-%m-%d %H:%M} UTC"
        standing = f"{kind}, version {signature.version}, {signed}"
    return f"SIMULATED NIGHT. {standing}" if simulated else standing


def margins_of(document: Document, lab_name: str | None) -> Margins:
    report = document.report()
    identity = [
        lab_name,
        f"Patient {report.patient.patient_id or 'not identified'}",
        f"Study {document.study}",
        document.started_at and f"Recorded from {document.started_at:%Y-%m-%d %H:%M}",
    ]
    standing = standing_of(document.signature, simulated=bool(report.recording.simulated))
    return Margins([part for part in identity if part], standing, report.notice)
