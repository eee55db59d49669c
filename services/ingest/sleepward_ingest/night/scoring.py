"""The marks of a night, from the annotations in its signal files and from files of annotations alone."""

from collections.abc import Sequence

import msgspec

from sleepward_ingest.night.alignment import place_annotations
from sleepward_ingest.night.marks import marks_from
from sleepward_ingest.readers.source import Annotation, Origin, Source
from sleepward_ingest.readers.stage_names import SCORING_EPOCH_S
from sleepward_shared.errors import SleepwardError
from sleepward_shared.marks import Marks
from sleepward_shared.registration import NightClock

_FAR_S = 6 * 3600
_LONGEST_OVERHANG_S = 3600


def marks_of_files(sources: Sequence[Source], clock: NightClock, duration_s: float) -> Marks:
    """From files without signals."""
    annotations: list[Annotation] = []
    notes: list[str] = []
    staged_by: Source | None = None
    own = Marks()
    for source in sources:
        placed, doubts = place_annotations(source, clock, duration_s)
        own = marks_from(placed, duration_s)
        if own.is_empty:
            _require_excuse(source, placed, duration_s)
        if source.origin is Origin.RECORDING_START:
            _require_fitting_length(source, placed, duration_s)
        if own.context.stages and staged_by:
            raise SleepwardError(f"{staged_by.path} and {source.path} both hold a hypnogram. Leave one of them out.")
        staged_by = source if own.context.stages else staged_by
        annotations += placed
        notes += [*source.notes, *doubts]
    # One file may switch off the lights or the therapy that another switched on.
    marks = marks_from(annotations, duration_s) if len(sources) > 1 else own
    return msgspec.structs.replace(marks, notes=tuple(dict.fromkeys((*notes, *marks.notes))))


def _require_fitting_length(source: Source, placed: Sequence[Annotation], duration_s: float) -> None:
    """With no clock of its own, its length is all that can show a scoring to be another night's."""
    if all(mark.start_s + (mark.duration_s or SCORING_EPOCH_S) <= duration_s + _LONGEST_OVERHANG_S for mark in placed):
        return
    marks = marks_from(placed, float("inf"))
    end_s = max((span.end_s for span in (*marks.context.stages, *marks.events)), default=0)
    if end_s > duration_s + _LONGEST_OVERHANG_S:
        raise SleepwardError(
            f"{source.path} scores {end_s / 3600:.1f} hours, but the recording lasts {duration_s / 3600:.1f}."
            " It seems to be another night's."
        )


def _require_excuse(source: Source, placed: Sequence[Annotation], duration_s: float) -> None:
    """A file that adds nothing is a mistake, unless it is a device's event log of a quiet night."""
    says_something = not marks_from(source.annotations, float("inf")).is_empty
    is_far = placed and all(not -_FAR_S < mark.start_s < duration_s + _FAR_S for mark in placed)
    if says_something or is_far:
        raise SleepwardError(f"The annotations of {source.path} lie outside the recording. Check its date and clock.")
    if source.origin is not Origin.OWN_START:
        raise SleepwardError(
            f"{source.path} holds no stage, arousal, respiratory event, position, therapy or lights mark."
        )
