"""Takes marked artefact out of the breathing and oximetry summaries. What cannot be made again is withheld."""

import math

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sleepward_severity.scoring.scored import EventScoring
from sleepward_shared.context import Context, Span, seconds_within, true_runs
from sleepward_shared.summaries.breathing import BreathingSummary
from sleepward_shared.summaries.loop_gain import LoopGainFindings
from sleepward_shared.summaries.mcgill import mcgill_score
from sleepward_shared.summaries.oximetry import OximetryPeriod, OximetrySummary, pack_spo2
from sleepward_shared.summaries.oximetry_indices import (
    counted_seconds_by_period,
    frozen,
    frozen_warnings,
    period_indices,
    starting_within,
)

_LOOP_GAIN = "Loop gain and the breath and CO2 statistics are withheld: they used breathing that is marked as artefact."
_HYPOVENTILATION = "Before that, end-tidal CO2 met the rule for hypoventilation."
_PREDICTION = "The oximetry prediction is withheld: it used SpO2 that is marked as artefact."
_PULSE = "The pulse statistics are withheld: they include time that is marked as artefact."


def breathing_without(
    spans: tuple[Span, ...], summary: BreathingSummary, context: Context
) -> tuple[BreathingSummary, list[str]]:
    """Also says what was withheld."""
    duration_s = math.ceil(summary.duration_s)
    marked, valid = seconds_within(spans, duration_s), seconds_within(summary.valid_spans, duration_s)
    if not (marked & valid).any():
        return summary, []
    valid_spans = tuple(Span(float(start), float(end - start)) for start, end in true_runs(valid & ~marked))
    edited = replace(
        summary,
        valid_spans=valid_spans,
        reason=None if valid_spans else "All of the breathing is marked as artefact.",
    )
    if not (marked & valid & context.counted_seconds(duration_s)).any():
        return edited, []
    withheld = [_LOOP_GAIN, *([_HYPOVENTILATION] if summary.co2 and summary.co2.hypoventilation else [])]
    loop_gain = LoopGainFindings(reason=_LOOP_GAIN) if summary.loop_gain.estimates else summary.loop_gain
    return replace(edited, breaths=None, co2=None, loop_gain=loop_gain), withheld


def spoils(marked: NDArray[np.bool_], start_s: float, end_s: float) -> bool:
    """An event goes with the second that it starts in, or with half of its length."""
    seconds = marked[int(start_s) : math.ceil(end_s)]
    return bool(seconds[:1].any() or 2 * seconds.sum() >= len(seconds) > 0)


def events_without(marked: NDArray[np.bool_], scoring: EventScoring) -> EventScoring:
    return scoring.with_events([event for event in scoring.events if not spoils(marked, event.start_s, event.end_s)])


def oximetry_without(
    spans: tuple[Span, ...], summary: OximetrySummary, context: Context
) -> tuple[OximetrySummary, list[str]]:
    """Also says what was withheld."""
    spo2 = summary.spo2_by_second()
    marked = seconds_within(spans, len(spo2))
    frozen_s = int((frozen(spo2) & ~marked).sum()) if summary.frozen_s else 0
    rejected_s = int(np.isfinite(spo2[marked]).sum())
    spo2[marked] = np.nan
    # A fall is as doubtful as any reading on its way down.
    desaturations = tuple(fall for fall in summary.desaturations if not marked[fall.start_s : fall.nadir_s + 1].any())
    counted = counted_seconds_by_period(context, len(spo2))
    periods = []
    for before in summary.periods:
        seconds = counted[before.period]
        if after := period_indices(before.period, seconds, spo2, np.full(len(spo2), np.nan), desaturations):
            periods.append(after if (seconds & marked).any() else replace(after, pulse=before.pulse))
    edited = replace(
        summary,
        packed_spo2=pack_spo2(spo2),
        desaturations=desaturations,
        periods=tuple(periods),
        artefact_s=summary.artefact_s + rejected_s,
        frozen_s=frozen_s,
        warnings=(
            *frozen_warnings(frozen_s),
            *(w for w in summary.warnings if w not in frozen_warnings(summary.frozen_s)),
        ),
        reason=summary.reason or (None if periods else "All of the SpO2 that counts is marked as artefact."),
    )
    withheld = []
    if summary.pulse and (marked & context.counted_seconds(len(spo2))).any():
        edited = replace(edited, pulse=None)
        withheld.append(_PULSE)
    if _untreated(summary) != _untreated(edited):
        untreated = starting_within(desaturations, counted[OximetryPeriod.DIAGNOSTIC])
        mcgill = mcgill_score(spo2, untreated) if summary.mcgill and _untreated(edited) else None
        edited = replace(edited, prediction=None, mcgill=mcgill, paediatric_features=None, model_inputs=None)
        if summary.prediction:
            edited = replace(edited, prediction_reason=_PREDICTION)
            withheld.append(_PREDICTION)
    return edited, withheld


def _untreated(summary: OximetrySummary) -> list[tuple[int, int]]:
    return [(p.analysed_s, p.desaturation_count) for p in summary.periods if p.period is OximetryPeriod.DIAGNOSTIC]
