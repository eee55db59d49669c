"""The marks of a night, from the annotations in its signal files and from files of annotations alone."""

import re
from collections import Counter
from collections.abc import Sequence

import msgspec

from sleepward_ingest.night.alignment import place_annotations
from sleepward_ingest.night.marks import is_understood, marks_from
from sleepward_ingest.readers.source import Annotation, Origin, Source
from sleepward_shared.errors import SleepwardError
from sleepward_shared.marks import Marks
from sleepward_shared.registration import NightClock

_FAR_S = 6 * 3600
_SOUNDS_RELEVANT = re.compile(r"stag|stadi|pn[oeé]|arous", re.IGNORECASE)


def marks_of_files(sources: Sequence[Source], clock: NightClock, duration_s: float) -> Marks:
    """From files without signals."""
    annotations: list[Annotation] = []
    notes: list[str] = []
    staged_by: Source | None = None
    for source in sources:
        placed, doubts = place_annotations(source, clock, duration_s)
        own = marks_from(placed, duration_s)
        if own == Marks():
            _require_excuse(source, placed, duration_s)
        if own.context.stages and staged_by:
            raise SleepwardError(f"{staged_by.path} and {source.path} both hold a hypnogram. Leave one of them out.")
        staged_by = source if own.context.stages else staged_by
        annotations += placed
        notes += [*source.notes, *doubts, *_unknown_kinds(source)]
    return msgspec.structs.replace(marks_from(annotations, duration_s), notes=tuple(dict.fromkeys(notes)))


def _unknown_kinds(source: Source) -> list[str]:
    """A spelling that is not known loses stages or events, which must not go unseen."""
    unknown = Counter(
        a.text for a in source.annotations if _SOUNDS_RELEVANT.search(a.text) and not is_understood(a.text)
    )
    return [
        f"{count} marks named {text[:40]!r} were not understood, and are left out."
        for text, count in unknown.most_common(5)
    ]


def _require_excuse(source: Source, placed: Sequence[Annotation], duration_s: float) -> None:
    """A file that adds nothing is a mistake, unless it is a device's event log of a quiet night."""
    says_something = marks_from(source.annotations, float("inf")) != Marks()
    is_far = placed and all(not -_FAR_S < mark.start_s < duration_s + _FAR_S for mark in placed)
    if says_something or is_far:
        raise SleepwardError(f"The annotations of {source.path} lie outside the recording. Check its date and clock.")
    if source.origin is not Origin.OWN_START:
        raise SleepwardError(
            f"{source.path} holds no stage, arousal, respiratory event, position, therapy or lights mark."
        )
