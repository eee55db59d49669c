"""A report on disk."""

import secrets
from collections.abc import Mapping
from pathlib import Path

import msgspec

from sleepward_ingest.night.recording import Recording
from sleepward_severity.page.report_page import render_report
from sleepward_severity.report import Report

REPORT_JSON = "report.json"
REPORT_HTML = "report.html"


def write_report(folder: Path, report: Report, recording: Recording, title: str) -> bytes:
    """Returns the JSON."""
    document = msgspec.json.encode(report)
    page = render_report(report, title, recording.excerpt)
    write_together(folder, {REPORT_JSON: document + b"\n", REPORT_HTML: page.encode(errors="replace")})
    return document


def write_together(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Earlier files stay whole if the disk fills up."""
    folder.mkdir(parents=True, exist_ok=True)
    drafts = {name: folder / f".{name}.{secrets.token_hex(4)}" for name in contents}
    try:
        for name, draft in drafts.items():
            draft.write_bytes(contents[name])
        for name, draft in drafts.items():
            draft.replace(folder / name)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
