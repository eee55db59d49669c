"""An alert, as it is stored and shown."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

import msgspec


class Kind(StrEnum):
    CHECK_PATIENT = "check_patient"
    DESATURATION = "desaturation"
    APNOEA = "apnoea"
    HEART_RATE = "heart_rate"
    PAUSE = "pause"
    AF = "af"
    SILENT_BED = "silent_bed"
    ANALYSIS_STALLED = "analysis_stalled"
    SENSOR_OFF = "sensor_off"
    SPLIT_NIGHT = "split_night"


class Priority(StrEnum):
    CRITICAL = "critical"  # Go to the patient now.
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"

    @property
    def rank(self) -> int:
        """Zero is the most urgent."""
        return list(Priority).index(self)


class Alert(msgspec.Struct, frozen=True, kw_only=True):
    """One condition of one night. Times in seconds count from the recording's start."""

    format_version: Literal[1] = 1
    id: str  # Lower-case letters, digits, dashes and underscores. Unique within the study.
    study: str
    kind: Kind
    priority: Priority
    text: str
    onset_s: float  # When the condition began.
    fired_s: float  # When it met its criterion.
    end_s: float | None = None  # None while it lasts. A recurrence takes the end away again.
    occurrences: int = 1
    superseded: bool = False  # A worse alert took its place, or a note or a late stream explained it.
    raised_at: datetime
    acknowledged_by: str | None = None
    acknowledged_at: datetime | None = None

    @property
    def is_active(self) -> bool:
        return self.end_s is None

    @property
    def is_acknowledged(self) -> bool:
        return self.acknowledged_at is not None

    @property
    def is_open(self) -> bool:
        """Whether the ward still shows it."""
        return not self.superseded and (self.is_active or not self.is_acknowledged)

    def ended_at(self, time_s: float) -> "Alert":
        return msgspec.structs.replace(self, end_s=max(time_s, self.onset_s)) if self.is_active else self
