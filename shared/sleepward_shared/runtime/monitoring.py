"""Runs an analyser's monitor on a live stream. Alerts depend on it, so no hole or fault ends it."""

import logging
import math
from collections.abc import Sequence
from typing import Any

from sleepward_shared import codec
from sleepward_shared.analyser import Extraction, join_features
from sleepward_shared.messages import Chunk, Ended, Gap, Run, SignalMessage, Vitals
from sleepward_shared.session import Session, SessionSnapshot
from sleepward_shared.signals import Channel

logger = logging.getLogger(__name__)

_REST_AFTER_FAULT_S = 10
_LONGEST_READ_GAP_S = 3600


class Monitoring:
    def __init__(
        self, monitor: Extraction[Any, Any], run: Run, channels: Sequence[Channel], start_s: float = 0
    ) -> None:
        self._monitor = monitor
        self._run = run
        self._channels = channels
        self._start_at(start_s)
        self._taken_s = start_s
        self.has_ended = False

    @classmethod
    def restore(cls, monitor: Extraction[Any, Any], run: Run, snapshot: SessionSnapshot) -> "Monitoring":
        monitoring = cls(monitor, run, snapshot.channels, snapshot.position_s)
        try:
            monitoring._session = Session.restore(monitor, snapshot)
        except Exception:
            logger.exception("A monitor's state could not be read, so it starts afresh")
        return monitoring

    def snapshot(self) -> SessionSnapshot | None:
        return None if self.has_ended else self._session.snapshot()

    def take(self, message: SignalMessage, published_at_s: float) -> Vitals | None:
        """None where the message brings nothing new."""
        readings: list[Any] = []
        if isinstance(message, Ended) and not self.has_ended:
            self.has_ended = True
        elif isinstance(message, Chunk | Gap) and message.end_s > self._taken_s and not self.has_ended:
            self._taken_s = message.end_s
            try:
                readings = self._read(message)
            except Exception:
                logger.exception("A monitor raised an exception, and starts afresh")
                self._start_at(message.end_s + _REST_AFTER_FAULT_S)
        else:
            return None
        start_s = round(self._session.position_s) - len(readings) * self._monitor.epoch_s
        encoded = codec.encode(join_features(readings)) if readings else None
        stream = self._channels[0].role.stream
        return Vitals(self._run, stream, start_s, encoded, self._taken_s, published_at_s, self.has_ended)

    def _read(self, message: Chunk | Gap) -> list[Any]:
        if isinstance(message, Gap):
            if message.end_s - self._session.position_s > _LONGEST_READ_GAP_S:
                self._start_at(message.end_s)
            return self._session.skip(0, message.end_s)
        if self._session.leaves_hole(message.blocks):
            self._start_at(max(message.blocks[c.role].first_index / c.rate_hz for c in self._channels))
        return self._session.add(message.blocks, message.end_s)

    def _start_at(self, time_s: float) -> None:
        self._session = Session(self._monitor, self._channels, position_s=float(math.ceil(time_s)))
