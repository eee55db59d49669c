"""Which version of a study's report a request means."""

from typing import Annotated

from fastapi import Query

from sleepward_severity.review.document import Document
from sleepward_severity.store import StudyStore
from sleepward_severity.study import Study
from sleepward_shared.runtime.http import found

CURRENT = "current"

Version = Annotated[str | None, Query(pattern=f"^({CURRENT}|[1-9][0-9]{{0,5}})$")]


async def chosen_document(store: StudyStore, study: Study, current: Document, version: str | None) -> Document:
    """With no version, the latest signed one, else the current report."""
    if version == CURRENT or not (version or study.review.signatures):
        return current
    return found(await store.document(study.id, int(version or len(study.review.signatures))), "signed version")
