"""Puts a night's files on one clock, and refuses files that belong to different nights or people."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta

from sleepward_ingest.readers.source import Annotation, Origin, Source
from sleepward_shared.errors import SleepwardError
from sleepward_shared.registration import NightClock

_DAY_S = 86400
_CLOCKS_AGREE_S = 60


def identity_of(sources: Sequence[Source], known: dict[str, str], *, same_patient: bool) -> dict[str, str]:
    """Digests of the patient's code and name, which are enough to notice another patient's file."""
    identity = dict(known)
    for source in sources:
        for kind, text in (("code", source.patient_code), ("name", source.patient_name)):
            if text:
                digest = hashlib.sha256(text.casefold().encode()).hexdigest()[:16]
                if identity.setdefault(kind, digest) != digest and not same_patient:
                    raise SleepwardError(
                        f"The header of {source.path} names another patient than the rest of the night."
                        " If it is the same person, say so with --same-patient."
                    )
    return identity


def align_signals(sources: Sequence[Source]) -> tuple[datetime | None, list[float]]:
    """When the first of them starts, and how long after that each one does."""
    if len(sources) == 1:
        return sources[0].started_at, [0.0]
    starts = [_start_of(source) for source in sources]
    return min(starts), [(start - min(starts)).total_seconds() for start in starts]


def place_annotations(source: Source, clock: NightClock, duration_s: float) -> tuple[list[Annotation], list[str]]:
    """The annotations of a file without signals, in the night's own time, and notes on doubts."""
    if not source.annotations:
        return [], []
    notes = []
    if source.origin is Origin.RECORDING_START:
        offset_s = clock.main_start_s
        if source.stated_start_s is not None and clock.started_at:
            apart_s = _nearest(source.stated_start_s - _time_of_day_s(clock.started_at) - offset_s)
            if abs(apart_s) > _CLOCKS_AGREE_S:
                notes.append(
                    f"The scoring's start time is {abs(apart_s) / 60:.0f} minutes from the recording's."
                    " Its events were counted from the recording's start: check that it is this night's."
                )
    elif clock.started_at is None:
        raise SleepwardError(f"{source.path} goes by the clock, but the recording has no readable start time.")
    elif source.origin is Origin.MIDNIGHT:
        offset_s = _midnight_offset_s(source, clock.started_at, duration_s)
    else:
        offset_s = (_start_of(source) - clock.started_at).total_seconds()

    placed = [replace(mark, start_s=mark.start_s + offset_s) for mark in source.annotations]
    return placed, notes


def _start_of(source: Source) -> datetime:
    if source.started_at is None:
        raise SleepwardError(f"{source.path} has no certain start time, so it cannot be aligned with the other files.")
    return source.started_at


def _midnight_offset_s(source: Source, started_at: datetime, duration_s: float) -> float:
    """Takes the day that puts the first annotation nearest to the night."""
    first_s = source.annotations[0].start_s
    middle_s = min(duration_s, _DAY_S / 2) / 2
    offset_s = middle_s + _nearest(first_s - _time_of_day_s(started_at) - middle_s) - first_s
    if not source.possible_dates:
        return offset_s
    dated = [(datetime.combine(day, time()) - started_at).total_seconds() for day in source.possible_dates]
    return min(dated, key=lambda each: abs(each - offset_s))


def _time_of_day_s(moment: datetime) -> float:
    return (moment - datetime.combine(moment.date(), time())) / timedelta(seconds=1)


def _nearest(apart_s: float) -> float:
    """The same difference of clocks, between minus and plus half a day."""
    return (apart_s + _DAY_S / 2) % _DAY_S - _DAY_S / 2
