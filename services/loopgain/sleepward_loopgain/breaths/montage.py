"""Which sensor speaks for each second of the night."""

from dataclasses import dataclass

import numpy as np

from sleepward_loopgain.arrays import Flags, cover, range_means
from sleepward_loopgain.breaths.envelope import Envelope, find_envelope
from sleepward_loopgain.breaths.segmentation import Breaths, find_breaths, rhythmless_seconds
from sleepward_loopgain.extraction.features import BELT_ROLES, FLOW_ROLES, BreathingFeatures, wave_roles
from sleepward_shared.analyser import Channels
from sleepward_shared.context import run_edges
from sleepward_shared.signals import Role

_BELTS_AS_FLOW = (Role.BELT_SUM, Role.THORAX, Role.ABDOMEN)
VENTILATION_ORDER = (*FLOW_ROLES, *_BELTS_AS_FLOW)
APNOEA_ORDER = (Role.PAP_FLOW, Role.THERMAL_FLOW, Role.AIRFLOW, Role.NASAL_PRESSURE, *_BELTS_AS_FLOW)
_FLOW_FAILED_SHARE = 0.1  # With flow for less of the belts' time than this, the belts stand in.
_CONTRADICTING_SHARE = 0.4  # Of a silence, in which another sensor shows normal breaths.


@dataclass(frozen=True)
class Sensor:
    envelope: Envelope
    breaths: Breaths

    @property
    def role(self) -> Role:
        return self.envelope.role


@dataclass(frozen=True)
class Montage:
    sensors: list[Sensor]  # Of flow, or of what stands in for it.
    belts: list[Envelope]  # Of effort. Belts that stand in for flow count only as a pair.

    @property
    def valid(self) -> Flags:
        valid: Flags = np.any([sensor.envelope.valid for sensor in self.sensors], axis=0)
        return valid

    def duties(self, order: tuple[Role, ...]) -> list[tuple[Sensor, Flags]]:
        """Each sensor with the seconds in which it is the first valid one in `order`."""
        duties = []
        open_seconds = self.valid
        for sensor in sorted(self.sensors, key=lambda each: order.index(each.role)):
            seconds = open_seconds & sensor.envelope.valid
            open_seconds = open_seconds & ~seconds
            if seconds.any():
                duties.append((sensor, seconds))
        return duties


def read_montage(channels: Channels, features: BreathingFeatures) -> Montage | None:
    """None where no wave shows breathing."""
    roles = wave_roles(channels) if len(features.highest) else []

    def envelopes(wanted: tuple[Role, ...]) -> list[Envelope]:
        smooth = [found for role in wanted if role in roles and (found := find_envelope(role, channels, features))]
        rhythmic = [envelope.without(rhythmless_seconds(envelope, features)) for envelope in smooth]
        return [envelope for envelope in rhythmic if envelope.valid.any()]

    def sensors(found: list[Envelope]) -> list[Sensor]:
        return [Sensor(envelope, breaths) for envelope in found if (breaths := find_breaths(envelope, features))]

    flows = envelopes(FLOW_ROLES)
    flow_sensors = sensors([_without_contradicted_silences(envelope, flows) for envelope in flows])
    belts = envelopes(tuple(role for role in BELT_ROLES if role in channels))
    belt_s = max((int(belt.valid.sum()) for belt in belts), default=0)
    if flow_sensors and (by_flow := Montage(flow_sensors, belts)).valid.sum() >= _FLOW_FAILED_SHARE * belt_s:
        return by_flow

    pair = [belt for belt in belts if belt.role is not Role.BELT_SUM]
    if len(pair) == 2 and Role.BELT_SUM not in channels:
        belts = belts + [total.without(~(pair[0].valid & pair[1].valid)) for total in envelopes((Role.BELT_SUM,))]
    if belt_sensors := sensors(belts):
        has_sum = any(sensor.role is Role.BELT_SUM for sensor in belt_sensors)
        return Montage(belt_sensors, pair if has_sum and len(pair) == 2 else [])
    return Montage(flow_sensors, []) if flow_sensors else None


def _without_contradicted_silences(envelope: Envelope, flows: list[Envelope]) -> Envelope:
    """Silence on one sensor while another shows normal breaths is a sensor out of place, or an open mouth."""
    others = [other.relative > 0.7 for other in flows if other is not envelope]
    if not others:
        return envelope
    starts, ends = run_edges(envelope.relative <= envelope.apnoea_share)
    contradicted = (range_means(np.any(others, axis=0), starts, ends) > _CONTRADICTING_SHARE) & (ends - starts > 4)
    return envelope.without(cover(starts[contradicted] - 2, ends[contradicted] + 2, len(envelope.relative)))
