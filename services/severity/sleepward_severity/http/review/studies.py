"""The list of studies."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse
from msgspec import Meta

from sleepward_severity.http.dependencies import AppResources, Resources
from sleepward_severity.http.responses import page
from sleepward_severity.http.uploads import read_form
from sleepward_severity.review.shelves import Shelf
from sleepward_severity.review.worklist import MAX_SEARCH_CHARACTERS, list_studies
from sleepward_shared.errors import SleepwardError
from sleepward_shared.runtime.audit import Action
from sleepward_shared.runtime.auth import Permission, audit_entry, needs

router = APIRouter(dependencies=[needs(Permission.READ)])

_LAST_PAGE = 10**6


class _Search(msgspec.Struct, frozen=True):
    text: Annotated[str, Meta(max_length=MAX_SEARCH_CHARACTERS)] = ""
    shelf: Shelf = Shelf.ALL
    page: Annotated[int, Meta(ge=1, le=_LAST_PAGE)] = 1


@router.get("/")
async def list_page(
    request: Request,
    resources: AppResources,
    shelf: Shelf = Shelf.ALL,
    number: Annotated[int, Query(alias="page", ge=1, le=_LAST_PAGE)] = 1,
) -> HTMLResponse:
    return await _list_page(request, resources, _Search("", shelf, number))


@router.post("/")
async def search_page(request: Request, resources: AppResources) -> HTMLResponse:
    """The text comes in the body, as an address ends up in the logs of proxies."""
    try:
        search = msgspec.convert(await read_form(request), _Search, strict=False)
    except msgspec.ValidationError as error:
        raise SleepwardError(f"That search is not valid: {error}.") from error
    return await _list_page(request, resources, search)


async def _list_page(request: Request, resources: Resources, search: _Search) -> HTMLResponse:
    listing = await list_studies(resources.redis, resources.store, search.shelf, search.text, search.page)
    if listed := [headline.study for headline, _ in listing.rows]:
        # A search is posted, but it only reads.
        entry = audit_entry(request, Action.READ, request.state.route_name, listed)
        await request.app.state.audit.write_unless_recent(entry)
    return page(
        request,
        "review/studies.html",
        listing=listing,
        text=search.text,
        shelf=search.shelf,
        page_number=search.page,
        max_search=MAX_SEARCH_CHARACTERS,
    )
