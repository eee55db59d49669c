"""What reviewers did to a study. It is a layer on top of the analysers' findings, which it never alters."""

import hashlib
from datetime import datetime
from enum import StrEnum
from typing import Literal

import msgspec

from sleepward_shared.context import Span
from sleepward_shared.messages import Seconds
from sleepward_shared.signals import Stream
from sleepward_shared.summaries.breathing import EventKind


class Action(StrEnum):
    REJECT_EVENT = "reject_event"
    RETYPE_EVENT = "retype_event"
    ADD_EVENT = "add_event"
    REJECT_AF = "reject_af"
    MARK_ARTEFACT = "mark_artefact"
    USE_IMPORTED_SCORING = "use_imported_scoring"


class Outcome(StrEnum):
    APPLIED = "applied"
    UNMATCHED = "unmatched"  # What it was about is not there, as after the night was scored again.
    NOT_COUNTED = "not_counted"  # An added event lies in wake, lights-on time or lost signal.


class Change(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """It names a stretch of time and no event, so that it still means something when the night is scored again."""

    action: Action
    start_s: Seconds = 0.0
    duration_s: Seconds = 0.0
    kind: EventKind | None = None  # Of an event that is retyped or added.
    streams: tuple[Stream, ...] = ()  # That an artefact spoils.

    @property
    def span(self) -> Span:
        return Span(self.start_s, self.duration_s)

    @property
    def id(self) -> str:
        content = (self.action, float(self.start_s), float(self.duration_s), self.kind, sorted(self.streams))
        return hashlib.sha256(msgspec.json.encode(content)).hexdigest()[:16]


class Author(msgspec.Struct, frozen=True):
    user: str
    full_name: str


class Edit(msgspec.Struct, frozen=True):
    change: Change
    by: Author
    at: datetime


class Signature(msgspec.Struct, frozen=True, kw_only=True):
    version: int  # From 1. Each later one is an amendment.
    by: Author
    at: datetime
    interpretation: str
    amendment_reason: str | None = None
    digest: str  # Of what was signed.


class Review(msgspec.Struct, frozen=True):
    edits: tuple[Edit, ...] = ()  # In the order in which they were made.
    signatures: tuple[Signature, ...] = ()
    format_version: Literal[1] = 1

    @property
    def signature(self) -> Signature | None:
        return self.signatures[-1] if self.signatures else None


def overlap_s(one: Span, other: Span) -> float:
    """Negative where they are apart."""
    return min(one.end_s, other.end_s) - max(one.start_s, other.start_s)
