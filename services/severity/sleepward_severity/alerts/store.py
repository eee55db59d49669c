"""Bed statuses and alerts in Redis."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, cast

import msgspec
from msgspec.structs import replace
from redis.asyncio import Redis

from sleepward_severity.alerts.alert import Alert, Hold
from sleepward_severity.alerts.status import BedStatus
from sleepward_shared.erasure import ERASED_KEY
from sleepward_shared.errors import NotFoundError

LIVE_KEY = "live"  # A set of the studies that are streaming in the live lane.
ALERTED_KEY = "alerted"  # A set of the studies that may have an open alert.

_ACKNOWLEDGE = """
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 0 then return 0 end
redis.call('HSETNX', KEYS[2], ARGV[1], ARGV[2])
return 1
"""
_SET_UNLESS_ERASED = "if redis.call('SISMEMBER', KEYS[1], ARGV[1]) == 0 then redis.call('SET', KEYS[2], ARGV[2]) end"


class _Acknowledgement(msgspec.Struct, frozen=True):
    """Kept apart from its alert, so that no later version of the alert can undo it."""

    by: str
    at: datetime
    format_version: Literal[1] = 1


@dataclass(frozen=True)
class WardView:
    statuses: dict[str, BedStatus]  # Of every live study. One that has sent nothing has an empty status.
    alerts: list[Alert]  # The open ones, of ended nights too: the unacknowledged first, then by priority and age.


def _key(study_id: str, name: str) -> str:
    return f"study:{study_id}:{name}"


class AlertStore:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def ward(self) -> WardView:
        live, alerted = await self._members(LIVE_KEY), await self._members(ALERTED_KEY)
        stored = await self._redis.mget([_key(study_id, "status") for study_id in live]) if live else []
        statuses = {
            study_id: msgspec.json.decode(status, type=BedStatus) if status else BedStatus(study=study_id)
            for study_id, status in zip(live, stored, strict=True)
        }
        alerts = [alert for alert in await self._alerts_of(alerted) if alert.is_open]
        alerts.sort(key=lambda alert: (alert.is_acknowledged, alert.priority.rank, alert.raised_at))
        return WardView(statuses, alerts)

    async def status(self, study_id: str) -> BedStatus | None:
        """None before a live bed's first data, after its night, and for a replay."""
        stored = await self._redis.get(_key(study_id, "status"))
        return msgspec.json.decode(stored, type=BedStatus) if stored else None

    async def history(self, study_id: str) -> list[Alert]:
        """Every alert of the study, the oldest first."""
        return sorted(await self._alerts_of([study_id]), key=lambda alert: (alert.raised_at, alert.fired_s, alert.id))

    async def acknowledge(self, study_id: str, alert_id: str, by: str) -> Alert:
        """The first acknowledgement stands."""
        keys = _key(study_id, "alerts"), _key(study_id, "acknowledgements")
        acknowledgement = msgspec.json.encode(_Acknowledgement(by, datetime.now(UTC)))
        await self._redis.eval(_ACKNOWLEDGE, 2, *keys, alert_id, acknowledgement)
        for alert in await self._alerts_of([study_id]):
            if alert.id == alert_id:
                return alert
        raise NotFoundError("The study has no such alert.")

    async def set_holds(self, study_id: str, holds: Sequence[Hold]) -> None:
        """Replaces the stretches in which the study's sensor alerts hold off."""
        keys = ERASED_KEY, _key(study_id, "holds")
        await self._redis.eval(_SET_UNLESS_ERASED, 2, *keys, study_id, msgspec.json.encode(holds))

    async def _members(self, key: str) -> list[str]:
        return sorted(member.decode() for member in cast(set[bytes], await self._redis.smembers(key)))

    async def _alerts_of(self, study_ids: Sequence[str]) -> list[Alert]:
        async with self._redis.pipeline(transaction=False) as reads:
            for study_id in study_ids:
                reads.hgetall(_key(study_id, "alerts"))
                reads.hgetall(_key(study_id, "acknowledgements"))
            stored = await reads.execute()
        return [
            _acknowledged(msgspec.json.decode(alert, type=Alert), acknowledgements.get(alert_id))
            for alerts, acknowledgements in zip(stored[::2], stored[1::2], strict=True)
            for alert_id, alert in alerts.items()
        ]


def _acknowledged(alert: Alert, stored: bytes | None) -> Alert:
    if stored is None:
        return alert
    acknowledgement = msgspec.json.decode(stored, type=_Acknowledgement)
    return replace(alert, acknowledged_by=acknowledgement.by, acknowledged_at=acknowledgement.at)
