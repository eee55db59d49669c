"""The breathing analyser's second half: a night's features and its context in, the summary out."""

import numpy as np

from sleepward_loopgain import statistics
from sleepward_loopgain.breaths.gases import read_gases
from sleepward_loopgain.breaths.montage import APNOEA_ORDER, VENTILATION_ORDER, read_montage
from sleepward_loopgain.events import periodic
from sleepward_loopgain.events.scoring import Scorer
from sleepward_loopgain.extraction.features import BELT_ROLES, FLOW_ROLES, BreathingFeatures, wave_roles
from sleepward_shared.analyser import Night
from sleepward_shared.context import Span, true_runs
from sleepward_shared.signals import Role
from sleepward_shared.summaries.breathing import BreathingSummary
from sleepward_shared.summaries.loop_gain import LoopGainFindings

_SHORTEST_S = 60  # Of duty, for a sensor to be named.


def summarise(night: Night[BreathingFeatures]) -> BreathingSummary:
    features, context = night.features, night.context
    seconds = len(features.highest)
    gases = read_gases(night.channels, features)
    co2 = gases[Role.END_TIDAL_CO2].by_second(seconds) if Role.END_TIDAL_CO2 in gases else np.full(seconds, np.nan)
    montage = read_montage(night.channels, features) if seconds else None
    if montage is None:
        reason = _why_no_breathing(night)
        return BreathingSummary(duration_s=night.duration_s, reason=reason, co2=statistics.co2_statistics(co2, context))

    amplitude, rate_per_min = statistics.by_second(montage)
    scorer = Scorer(montage, is_child=context.is_child)
    events = scorer.events()
    if context.is_child:
        runs = periodic.child_runs(scorer.short_pauses(), amplitude)
    else:
        runs = periodic.adult_runs(events, amplitude)
    events = periodic.with_doubt_about_lone_hypopnoeas(events, runs)

    def serving(order: tuple[Role, ...]) -> tuple[Role, ...]:
        duties = montage.duties(order)
        return tuple(sensor.role for sensor, on_duty in duties if on_duty.sum() >= min(_SHORTEST_S, seconds // 2))

    return BreathingSummary(
        duration_s=night.duration_s,
        apnoea_sensors=serving(APNOEA_ORDER),
        hypopnoea_sensors=serving(VENTILATION_ORDER),
        effort_sensors=tuple(belt.role for belt in montage.belts),
        valid_spans=tuple(Span(float(start), float(end - start)) for start, end in true_runs(montage.valid)),
        events=tuple(events),
        periodic_runs=tuple(runs),
        breaths=statistics.breath_statistics(montage, night.channels, context.counted_seconds(seconds)),
        co2=statistics.co2_statistics(co2, context),
        trend=statistics.trend(amplitude, rate_per_min, co2),
        loop_gain=LoopGainFindings(reason="This version estimates no loop gain."),
    )


def _why_no_breathing(night: Night[BreathingFeatures]) -> str:
    if not set(night.channels) & {*FLOW_ROLES, *BELT_ROLES}:
        return "The recording has no flow or belt channel."
    if not wave_roles(night.channels):
        return "The flow and belt channels are sampled too slowly to show breaths."
    if night.duration_s < _SHORTEST_S:
        return "The recording is too short to show a pattern of breathing."
    return "No flow or belt channel shows breathing: each is missing, flat or noise."
