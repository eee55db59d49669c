"""Events that a technologist or a device scored, beside the automatic ones. A reviewer may grade by them."""

from collections import Counter
from collections.abc import Sequence

from sleepward_severity.scoring.events import ScoredEvent
from sleepward_severity.scoring.indices import SHORTEST_RATE_S
from sleepward_severity.scoring.night import ScoredNight
from sleepward_severity.sections.base import Section, Status
from sleepward_shared.marks import MarkedEvent


class ImportedScoringSection(Section, frozen=True, kw_only=True):
    """The figures cover the time that the headline index does or, with no breathing signal, all that counts."""

    analysed_s: int | None = None
    events_per_h: float | None = None
    automatic_per_h: float | None = None
    counts: dict[str, int] | None = None
    found_by_both: int | None = None
    imported_only: int | None = None
    automatic_only: int | None = None
    events: tuple[MarkedEvent, ...] = ()


def imported_scoring_section(night: ScoredNight, marked: Sequence[MarkedEvent]) -> ImportedScoringSection:
    events = [event for event in marked if 0 <= event.start_s < night.duration_s]
    if not events:
        return ImportedScoringSection(status=Status.UNAVAILABLE, reason="No scored events came with the night.")
    is_compared = night.respiration.status is Status.OK
    seconds = night.analysed if is_compared else night.counted
    imported = [event for event in events if seconds[int(event.start_s)]]
    automatic = [event for event in night.respiration.events if seconds[int(event.start_s)]]
    analysed_s, both = int(seconds.sum()), _count_pairs(imported, automatic)
    return ImportedScoringSection(
        analysed_s=analysed_s,
        events_per_h=round(len(imported) * 3600 / analysed_s, 1) if analysed_s >= SHORTEST_RATE_S else None,
        automatic_per_h=night.respiration.events_per_h,
        counts=dict(sorted(Counter(event.kind.value for event in imported).items())),
        found_by_both=both if is_compared else None,
        imported_only=len(imported) - both if is_compared else None,
        automatic_only=len(automatic) - both if is_compared else None,
        events=tuple(MarkedEvent(round(e.start_s, 2), round(e.duration_s, 2), e.kind) for e in events),
    )


def _count_pairs(imported: Sequence[MarkedEvent], automatic: Sequence[ScoredEvent]) -> int:
    """Events that overlap, each in one pair at most. Both lists are in order of time."""
    pairs = at = 0
    for event in imported:
        while at < len(automatic) and automatic[at].end_s < event.start_s:
            at += 1
        if at < len(automatic) and automatic[at].start_s <= event.end_s:
            pairs, at = pairs + 1, at + 1
    return pairs
