"""A night's events and the time that they were looked for in, before any index is made of them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sleepward_severity.scoring.events import ScoredEvent, score_events
from sleepward_severity.scoring.hidden import HiddenHypopnoeas
from sleepward_shared.context import Context, Span, seconds_within
from sleepward_shared.summaries.breathing import BreathingSummary, PeriodicRun
from sleepward_shared.summaries.oximetry import Desaturation, OximetrySummary


@dataclass(frozen=True)
class EventScoring:
    """Over the whole recording, whether its time counts or not."""

    events: tuple[ScoredEvent, ...]
    silences: tuple[Span, ...]  # Taken for lost signal, as SpO2 did not fall.
    periodic_runs: tuple[PeriodicRun, ...]
    has_signal: NDArray[np.bool_]
    spo2: NDArray[np.float64]
    desaturations: tuple[Desaturation, ...]
    hidden: HiddenHypopnoeas
    is_imported: bool = False

    @classmethod
    def automatic(cls, breathing: BreathingSummary, oximetry: OximetrySummary, context: Context) -> "EventScoring":
        duration_s = math.ceil(breathing.duration_s)
        spo2 = spo2_for(oximetry, duration_s)
        events, silences = score_events(breathing.events, oximetry.desaturations, np.isfinite(spo2), context)
        return cls(
            tuple(events),
            tuple(silences),
            breathing.periodic_runs,
            seconds_within(breathing.valid_spans, duration_s),
            spo2,
            oximetry.desaturations,
            HiddenHypopnoeas(breathing, oximetry.desaturations, spo2, events, context),
        )

    @property
    def valid(self) -> NDArray[np.bool_]:
        return self.has_signal & ~seconds_within(self.silences, len(self.has_signal))


def spo2_for(oximetry: OximetrySummary, duration_s: int) -> NDArray[np.float64]:
    spo2 = oximetry.spo2_by_second()[:duration_s]
    return np.pad(spo2, (0, duration_s - len(spo2)), constant_values=np.nan)
